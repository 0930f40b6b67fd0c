"""One assistant block in the making."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chatmd_jupyter.document.calls import assistant_block
from chatmd_jupyter.document.lines import filled_range
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.record import now
from chatmd_jupyter.markdown.parser import StreamingParser
from chatmd_jupyter.messages import Finished, Message, Part, Text, Thinking, ToolCall


@dataclass
class Step:
    folder: Path
    continues: bool = False
    pieces: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    #: The share of the model's context that its request and its reply take.
    full: float | None = None
    #: Whether its answer did not fit the schema, and was asked for again.
    rejected: bool = False
    began: float = field(default_factory=time.monotonic)
    _parts: list[Part] = field(default_factory=list)
    _placed: int = 0

    def __post_init__(self) -> None:
        self.parser = StreamingParser(folder=self.folder)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.calls or "".join(self.thoughts).strip())

    def add(self, part: Thinking | ToolCall) -> None:
        """Signed thinking must go back in the very order in which it came among text and calls."""
        self._place_text()
        self._parts.append(part)
        if isinstance(part, ToolCall):
            self.calls.append(part)

    def message(self) -> Message:
        self._place_text()
        return Message("assistant", tuple(self._parts))

    def block(self, record: dict[str, Any], finished: Finished, ended: float) -> Block:
        record = {**record, "stop": finished.stop_reason}
        if finished.usage is not None:
            record |= {"input_tokens": finished.usage.input_tokens, "output_tokens": finished.usage.output_tokens}
        if finished.cost is not None:
            record["cost"] = round(finished.cost, 8)
        if self.full is not None:
            record["full"] = self.full
        record["seconds"] = round(max(0, ended - self.began), 2)
        record["time"] = now()
        if self.rejected:
            record["rejected"] = True
        if self.notices:
            record["notices"] = self.notices
        # Blank lines before a reply mean nothing, but a continuation must meet the earlier text exactly.
        text = self.text if self.continues else self.text[filled_range(self.text)[0] :]
        return assistant_block(text, thinking="".join(self.thoughts), calls=tuple(self.calls), record=record)

    @property
    def kept(self) -> list[Thinking]:
        return [part for part in self._parts if isinstance(part, Thinking) and (self.calls or part.lasting)]

    def _place_text(self) -> None:
        if (text := "".join(self.pieces[self._placed :])).strip():
            self._parts.append(Text(text))
        self._placed = len(self.pieces)
