"""Carrying a reply on with a model that refuses a prefilled one."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace

from chatmd_jupyter.messages import Message, ProviderEvent, Request, Status, Text, TextDelta, ThinkingDelta

TAIL = 60
# Shorter overlaps are left alone: "ha" may well be followed by "ha".
MIN_OVERLAP = 8
_REOPENED = re.compile(r"\s*(`{3,}|~{3,})[^\s`]+[^\n`]*\n")


def continued_text(request: Request) -> str:
    """The text that `request` asks to carry on; empty for an ordinary request."""
    if not request.messages or request.messages[-1].role != "assistant":
        return ""
    return "".join(part.text for part in request.messages[-1].parts if isinstance(part, Text))


def in_words(request: Request, in_code: bool) -> Request:
    """The model is asked to repeat its last words, since it cannot be trusted to start with the right white space."""
    fence = " You are inside a code fence: do not open it again, and close it when the code ends." if in_code else ""
    instruction = (
        "Your reply was cut off. Carry it on, with no preface or apology. Begin by repeating exactly its last "
        f"characters, given here between the tags, and go on from there.{fence}\n"
        f"<last>{continued_text(request)[-TAIL:].lstrip()}</last>"
    )
    return replace(request, messages=(*request.messages, Message("user", (Text(instruction),))))


async def without_repeat(
    events: AsyncIterator[ProviderEvent], earlier: str, in_code: bool
) -> AsyncIterator[ProviderEvent]:
    """Hold the first characters back until it is clear how much of them `earlier` already has."""
    held: str | None = ""
    try:
        async for event in events:
            if held is not None and isinstance(event, TextDelta):
                held += event.text
                if _undecided(held, earlier, in_code):
                    continue
                event, held = TextDelta(_new_part(held, earlier, in_code)), None
            elif held and not isinstance(event, Status | ThinkingDelta):
                yield TextDelta(_new_part(held, earlier, in_code))
                held = None
            yield event
    except Exception:
        if held:
            yield TextDelta(_new_part(held, earlier, in_code))
        raise


def _unwrapped(text: str, in_code: bool) -> str:
    reopened = _REOPENED.match(text) if in_code else None
    return text[reopened.end() :] if reopened else text


def _undecided(held: str, earlier: str, in_code: bool) -> bool:
    if in_code and held.lstrip()[:1] in "`~" and "\n" not in held.lstrip():
        return True
    return _unwrapped(held, in_code).lstrip() in earlier


def _new_part(text: str, earlier: str, in_code: bool) -> str:
    text = _unwrapped(text, in_code)
    least = max(1, min(MIN_OVERLAP, len(earlier.strip())))
    for start in (text, text.lstrip()):
        for size in range(min(len(start), len(earlier)), least - 1, -1):
            if start[size - 1] == earlier[-1] and earlier.endswith(start[:size]):
                return start[size:]
    return text
