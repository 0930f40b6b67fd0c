"""Another program's conversation on its way to blocks, whose text stays text."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from chatmd_jupyter.context.links import links_in
from chatmd_jupyter.document.calls import assistant_block, result_block
from chatmd_jupyter.document.lines import with_lf
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.record import time_text
from chatmd_jupyter.messages import Image, Text, ToolCall, ToolResult
from chatmd_jupyter.storage import assets
from chatmd_jupyter.stream_json.models import at

Json = dict[str, Any]
#: The image that an export holds under one of these names.
FindImage = Callable[..., Image | None]

ABANDONED = "messages on abandoned branches"
UNKNOWN = "content that is neither text nor an image"
_MISSING = "attached files, and images that the export does not hold"
_NO_RESULT = (Text("The export does not hold this call's result."),)
_GAP = rf"\*\(Left out: .*\)\*|{re.escape(_NO_RESULT[0].text)}"
#: The line in the place of a file or a result that the export does not hold. In a result it is fenced.
GAP = re.compile(rf"^(?:```\n(?:{_GAP})\n```|{_GAP})$", re.MULTILINE)


@dataclass
class _Step:
    record: Json
    text: list[str | Image] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: dict[str, ToolResult] = field(default_factory=dict)


@dataclass
class Talk:
    """`updated` is the time of its last message, and `size` their number, so that a later export can be told."""

    source: str
    id: str
    title: str
    date: str
    updated: str = ""
    size: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    _items: list[_Step | Sequence[Text | Image]] = field(default_factory=list)
    _record: Json = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not self._items

    @property
    def opening(self) -> str:
        """The first words that the user wrote."""
        parts = (part for item in self._items if not isinstance(item, _Step) for part in item)
        return next((part.text for part in parts if isinstance(part, Text)), "")

    def amounts(self) -> tuple[int, int]:
        """Its characters, whichever files the export held, and its images."""
        parts: list[str | Text | Image] = []
        for item in self._items:
            if isinstance(item, _Step):
                parts += *item.thinking, *item.text, *(part for one in item.results.values() for part in one.parts)
            else:
                parts += item
        texts = [part.text if isinstance(part, Text) else part for part in parts if not isinstance(part, Image)]
        return sum(len(text) for text in texts if not GAP.fullmatch(text)), len(parts) - len(texts)

    def begin(self, time: str, model: str = "", stop: str = "end") -> None:
        """A message begins. What is said until the next one is by `model`."""
        self.size += 1
        self.updated = max(self.updated, time)
        if model:
            self._record = {"model": model, "stop": stop} | ({"time": time or self.date} if time or self.date else {})

    def ask(self, parts: Iterable[Text | Image]) -> None:
        if filled := [part for part in parts if isinstance(part, Image) or part.text.strip()]:
            self._items.append(filled)

    def say(self, part: str | Image) -> None:
        if isinstance(part, Image) or part.strip():
            self._step().text.append(part)

    def think(self, text: str) -> None:
        if text.strip():
            self._step().thinking.append(text)

    def call(self, name: str, arguments: object) -> None:
        plain = json.loads(
            json.dumps(arguments if isinstance(arguments, dict) else {"input": arguments}, default=_json)
        )
        # No provider takes any other name.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
        calls = self._step(adds_call=True).calls
        calls.append(ToolCall(f"call_{len(self._items)}_{len(calls) + 1}", name, plain))

    def answer(self, parts: Sequence[Text | Image], is_error: bool = False) -> bool:
        """False where no call waits for a result."""
        step = self._items[-1] if self._items else None
        if not isinstance(step, _Step) or len(step.results) == len(step.calls):
            return False
        call = step.calls[len(step.results)]
        step.results[call.id] = ToolResult(call.id, tuple(parts), is_error)
        return True

    def missing(self, name: str) -> str:
        """What stands in the place of a file."""
        self.left_out[_MISSING] += 1
        return f"*(Left out: {' '.join(name.split()) or 'a file'})*"

    def blocks(self, folder: Path | None) -> list[Block]:
        """No reply block is empty, since that would ask for a reply or a call."""
        blocks: list[Block] = []
        for item in self._items:
            if not isinstance(item, _Step):
                blocks += prompt_blocks(item, folder)
                continue
            text = "\n\n".join(part if isinstance(part, str) else _link(part, folder) for part in item.text)
            record = item.record | ({"stop": "tool_use"} if item.calls else {})
            blocks.append(assistant_block(text, thinking="\n\n".join(item.thinking), calls=item.calls, record=record))
            results = (item.results.get(call.id, ToolResult(call.id, _NO_RESULT)) for call in item.calls)
            blocks += (result_block(result, folder) for result in results)
        return blocks

    def _step(self, *, adds_call: bool = False) -> _Step:
        step = self._items[-1] if self._items else None
        if not isinstance(step, _Step) or step.results or (step.calls and not adds_call):
            self._items.append(step := _Step({}))
        step.record = self._record or {"model": self.source, "stop": "end"}
        return step


def prompt_blocks(parts: Sequence[Text | Image], folder: Path | None) -> Iterator[Block]:
    """The text's links attach nothing. The images' must, so beside a text that has links they get their own block."""
    text = with_lf("\n\n".join(part.text for part in parts if isinstance(part, Text)))
    images = "\n".join(_link(part, folder) for part in parts if isinstance(part, Image))
    if images and not links_in(text):
        yield Block.new("user", f"{images}\n\n{text}")
        return
    if images:
        yield Block.new("user", images)
    yield Block.new("user", text, record={"literal": True})


def utc(value: object) -> str:
    """Seconds since 1970, or ISO 8601, as a record holds a time. Empty where it is neither."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        elif isinstance(value, int | float | Decimal) and value > 1:
            moment = datetime.fromtimestamp(float(value), UTC)
        else:
            return ""
        return time_text(moment)
    return ""


def text_at(value: object, path: str) -> str:
    return at(value, path, str) or ""


def objects_at(value: object, path: str) -> list[Json]:
    return [item for item in at(value, path, list) or () if isinstance(item, dict)]


def path_to(leaf: str, parents: dict[str, str]) -> list[str]:
    """From the root on. A damaged tree may go round in a circle."""
    path: dict[str, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def in_words(left_out: Counter[str]) -> str:
    return f"Left out: {'; '.join(f'{what} ({count:,})' for what, count in left_out.most_common() if count)}."


def _link(image: Image, folder: Path | None) -> str:
    return f"![image]({assets.link_to(image.data, image.media_type, folder)})"


def _json(number: Decimal) -> float | str:
    return float(number) if abs(number) < 1e308 else str(number)
