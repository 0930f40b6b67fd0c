"""The `<tool_call>` element: written so that it reads back exactly, and read as loosely as models have written it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from chatmd_jupyter.document.record import json_without, strict_json
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.messages import ToolCall

# Later versions of the VS Code extension put "cmd:" before each tag's name.
_OPEN = re.compile(r"<(?:cmd:)?tool_call>")
_ID = r"(?:\s*+<cmd:tool_id>([^<]*+)</cmd:tool_id>)?"
_HEAD = re.compile(
    rf"{_ID}\s*+<(?:cmd:)?tool_name>([^<]*+)</(?:cmd:)?tool_name>{_ID}"
    r"(?:\s*+<cmd:arguments>((?:[^<]++|<(?!/?cmd:))*+)</cmd:arguments>)?"
)
# Models leave stray tags and words between the values.
_PARAM_OR_EDGE = re.compile(r"""<(?:cmd:)?param\s++name=(?:"([^"<]*+)"|'([^'<]*+)')\s*+>|</?(?:cmd:)?tool_call>""")
_IN_VALUE = re.compile(r"<!\[CDATA\[|</(?:cmd:)?param>")
_IN_CMD_VALUE = re.compile(r"<!\[CDATA\[|</cmd:param>")
_FENCE_BEFORE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t]*+([\w-]*+)\s*+\Z")
_FENCE_AFTER = re.compile(r"\s*+(?:`{3,}+|~{3,}+)[ \t]*+(?=\n|\Z)")

_NEEDS_JSON = re.compile(r"</?(?:cmd:)?(?:tool_call|param)|<!\[CDATA\[|\]\]>|[\0\r\ud800-\udfff]")
_UNSAFE_IN_VALUE = re.compile(r"[<\ud800-\udfff]")
_UNSAFE_IN_NAME = re.compile(r"[\s<>\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Element:
    """A call as it stands in a text. Each value comes with whether CDATA marked it as a string.

    VS Code's may have an `id`, and `arguments`, which is XML-escaped JSON, in place of values.
    """

    start: int
    end: int
    name: str
    values: dict[str, tuple[str, bool]]
    id: str = ""
    arguments: str | None = None


def calls_text(calls: Sequence[ToolCall]) -> str:
    """What follows a step's text, after a blank line."""
    return "\n\n".join(fenced(_element(call), "tool_call") for call in calls)


def json_names(call: ToolCall) -> list[str]:
    """The arguments whose values are written as JSON."""
    return [name for name, value in call.arguments.items() if not isinstance(value, str) or _NEEDS_JSON.search(value)]


def elements(text: str) -> Iterator[Element]:
    """From the start on, so that a value may hold any tag inside CDATA."""
    position = 0
    while opening := _OPEN.search(text, position):
        element, position = _read_element(text, opening, len(text))
        if element:
            yield element


def own_elements(text: str) -> list[Element]:
    """Our values never hold an opening tag, so whatever a reply left open cannot swallow the calls after it."""
    openings = list(_OPEN.finditer(text))
    ends = [opening.start() for opening in openings[1:]] + [len(text)]
    found = (_read_element(text, opening, end)[0] for opening, end in zip(openings, ends, strict=False))
    return [element for element in found if element]


def read_name(written: str) -> str:
    try:
        return str(json.loads(f'"{written}"'))
    except ValueError:
        return written


def guessed_value(text: str, is_string: bool) -> Any:
    """With no record to say what is JSON. A number that would not be written back the same, like 3.10, is a string."""
    try:
        value = text if is_string else strict_json(text)
    except ValueError:
        return text
    return (
        value if isinstance(value, dict | list) or (not isinstance(value, str) and json.dumps(value) == text) else text
    )


def spans_with_fences(text: str, found: Sequence[Element]) -> list[tuple[int, int]]:
    """Where the calls stand, each run of them with the fence around it."""
    runs: list[tuple[int, int]] = []
    for element in found:
        adjoins = runs and not text[runs[-1][1] : element.start].strip()
        runs.append((runs.pop()[0] if adjoins else element.start, element.end))
    spans: list[tuple[int, int]] = []
    for start, end in runs:
        floor = spans[-1][1] if spans else 0
        before, after = _FENCE_BEFORE.search(text, floor, start), _FENCE_AFTER.match(text, end)
        # A bare fence before the call may also be the end of a code block.
        if before and (before[2] or after or text.count(before[1], floor, start) % 2):
            start, end = before.start(), after.end() if after else end
        spans.append((start, end))
    return spans


def without(text: str, found: Sequence[Element]) -> str:
    if not found:
        return text
    edges = [(0, 0), *spans_with_fences(text, found), (len(text), len(text))]
    first, *others = (text[start:end].rstrip(" \t\n") for (_, start), (end, _) in pairwise(edges))
    return "\n\n".join(filter(None, [first, *(other.lstrip("\n") for other in others)]))


def _element(call: ToolCall) -> str:
    as_json = set(json_names(call))
    lines = ["<tool_call>", f"<tool_name>{_name(call.name)}</tool_name>"]
    for name, value in call.arguments.items():
        if name in as_json:
            value = json_without(_UNSAFE_IN_VALUE, value)
        elif value != value.strip():
            value = f"<![CDATA[{value}]]>"
        lines.append(f'<param name="{_name(name)}">{value}</param>')
    return "\n".join([*lines, "</tool_call>"])


def _name(name: str) -> str:
    return json_without(_UNSAFE_IN_NAME, name)[1:-1].replace('\\"', "\\u0022")


def _read_element(text: str, opening: re.Match[str], end: int) -> tuple[Element | None, int]:
    """Also returns how far it read: going on from there keeps the whole search linear."""
    head = _HEAD.match(text, opening.end(), end)
    if not head:
        return None, opening.end()
    name, call_id = head[2].strip(), (head[1] or head[3] or "").strip()
    values: dict[str, tuple[str, bool]] = {}
    position = head.end()
    while tag := _PARAM_OR_EDGE.search(text, position, end):
        if tag[0].startswith("</"):
            return Element(opening.start(), tag.end(), name, values, call_id, head[4]), tag.end()
        if tag.lastindex is None:
            return None, tag.start()
        value, position = _read_value(text, tag, end)
        if value is None:
            break
        values[tag[tag.lastindex].strip()] = value
    return None, end


def _read_value(text: str, opening: re.Match[str], end: int) -> tuple[tuple[str, bool] | None, int]:
    parts, position = [], opening.end()
    marks = _IN_CMD_VALUE if opening[0].startswith("<cmd:") else _IN_VALUE
    while mark := marks.search(text, position, end):
        parts.append(text[position : mark.start()])
        if mark[0].startswith("</"):
            parts[0] = parts[0].lstrip()
            parts[-1] = parts[-1].rstrip()
            return ("".join(parts), len(parts) > 1), mark.end()
        if (cdata_end := text.find("]]>", mark.end(), end)) < 0:
            break
        parts.append(text[mark.end() : cdata_end])
        position = cdata_end + len("]]>")
    return None, end
