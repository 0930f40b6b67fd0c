"""A chat file as values. Each block keeps its own source, so writing is joining, and a body is read when asked for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, Literal

from chatmd_jupyter.document.body import Body, read_body, sorted_lines, write_body
from chatmd_jupyter.document.lines import BLANKS, BOM, LINE_END, count_line_ends, filled_range, first_line_end, with_lf
from chatmd_jupyter.document.markers import ROLES
from chatmd_jupyter.document.record import record_line
from chatmd_jupyter.document.sections import may_have_marks
from chatmd_jupyter.errors import ChatError, FormatWarning


@dataclass(frozen=True)
class Block:
    """`source` runs from the marker to the next one.

    `awaits` is what the block has yet to take from the document that it is put into.
    """

    role: str
    source: str
    awaits: Literal["nothing", "line ends", "line ends and spacing"] = field(
        default="nothing", compare=False, repr=False
    )

    @classmethod
    def new(cls, role: str, text: str = "", *, thinking: str = "", record: Mapping[str, Any] | None = None) -> "Block":
        if role not in ROLES:
            raise ChatError(f"{role!r} is not a role. Use one of: {', '.join(ROLES)}.")
        body = write_body(Body(text, thinking, record), role)
        return cls(role, f"# %% {role}\n{body}\n" if body else f"# %% {role}\n", "line ends and spacing")

    @property
    def text(self) -> str:
        return self._body.text

    @property
    def thinking(self) -> str:
        return self._body.thinking

    @property
    def record(self) -> Mapping[str, Any]:
        return self._body.record or {}

    @property
    def has_record(self) -> bool:
        return self._body.record is not None

    @property
    def is_rejected(self) -> bool:
        """An answer that did not fit its schema, and was asked for again. It is kept, and not sent."""
        return self.role == "assistant" and self.record.get("rejected") is True

    @property
    def hidden(self) -> bool:
        return self.record.get("hidden") is True

    @property
    def is_literal(self) -> bool:
        """Its links attach nothing."""
        return self.record.get("literal") is True

    @property
    def is_empty(self) -> bool:
        """Nothing at all stands under the marker, not even thinking or a record."""
        return not self.raw_body.strip()

    @property
    def raw_body(self) -> str:
        """The source after the marker's line."""
        end = LINE_END.search(self.source)
        return self.source[end.end() :] if end else ""

    def replace(
        self, *, text: str | None = None, thinking: str | None = None, record: Mapping[str, Any] | None = None
    ) -> "Block":
        """Keeps the marker's spelling, the line ends and the blank lines around the body. `record={}` removes it."""
        old = self._body
        new = Body(
            old.text if text is None else text,
            old.thinking if thinking is None else thinking,
            old.record if record is None else record or None,
            old.damaged,
        )
        if new == old:
            return self
        newline = first_line_end(self.source)
        if newline is None:
            ended = Block(self.role, f"{self.source}\n", "line ends")
            return ended.replace(text=text, thinking=thinking, record=record)
        raw = self.raw_body
        start, end = filled_range(raw)
        # A first record, or the loss of one, changes how sections and their escapes are read.
        rereads = may_have_marks(raw) and (new.record is None) != (old.record is None)
        if (new.text, new.thinking) == (old.text, old.thinking) and not rereads:
            filled = _with_record(raw[start:end], new.record, newline)
        else:
            filled = write_body(new, self.role).replace("\n", newline)
        after = raw[end:]
        if not end:
            after = newline + after
        if not filled:
            after = LINE_END.sub("", after, count=1)
        return Block(self.role, self.source[: len(self.source) - len(raw) + start] + filled + after, self.awaits)

    @cached_property
    def _body(self) -> Body:
        return read_body(self.raw_body, self.role)


@dataclass(frozen=True)
class Document:
    """`preamble` is all that stands above the first marker, a byte order mark included."""

    preamble: str = ""
    blocks: tuple[Block, ...] = ()
    encoding: str = "utf-8"

    @cached_property
    def newline(self) -> str:
        """The file's first line end, which new text takes."""
        sources = chain([self.preamble], (block.source for block in self.blocks))
        return next(filter(None, map(first_line_end, sources)), "\n")

    @cached_property
    def warnings(self) -> tuple[FormatWarning, ...]:
        from chatmd_jupyter.document.lint import warnings_of

        bodies = [(block.role, block.raw_body, self.line_of(at) + 1) for at, block in enumerate(self.blocks)]
        return warnings_of(self.preamble, bodies, self.encoding)

    @property
    def has_open_turn(self) -> bool:
        return bool(self.blocks) and self.blocks[-1].role == "assistant" and self.blocks[-1].is_empty

    def line_of(self, index: int) -> int:
        """The line of a block's marker, counting from 1."""
        return self._marker_lines[index]

    def with_blocks(self, blocks: Iterable[Block], newline: str | None = None) -> "Document":
        """Blocks that were read keep their bytes. New ones take this file's line ends, and a blank line each side."""
        preamble, newline = self.preamble, newline or self.newline
        placed: list[Block] = []
        after_new = False
        for block in blocks:
            new = block.awaits == "line ends and spacing"
            spaced, after_new = new or after_new, new
            if not placed:
                preamble = _ended(preamble, newline, spaced) if preamble not in ("", BOM) else preamble
            elif (ended := _ended(placed[-1].source, newline, spaced)) != placed[-1].source:
                placed[-1] = Block(placed[-1].role, ended)
            settled = block.awaits == "nothing"
            placed.append(block if settled else Block(block.role, block.source.replace("\n", newline)))
        return replace(self, preamble=preamble, blocks=tuple(placed))

    @cached_property
    def _marker_lines(self) -> list[int]:
        lengths = (count_line_ends(block.source) for block in self.blocks)
        return list(accumulate(lengths, initial=1 + count_line_ends(self.preamble)))[:-1]


def _with_record(lines: str, record: Mapping[str, Any] | None, newline: str) -> str:
    others = "".join(line for kind, line in sorted_lines(lines) if kind != "record").rstrip("\r\n")
    return newline.join(filter(None, [others, record_line(record) if record else ""]))


def _ended(source: str, newline: str, spaced: bool) -> str:
    """With a last line end, so that a marker can follow, and if `spaced` with a blank line."""
    if not source.endswith(("\n", "\r")):
        source += newline
    if spaced and with_lf(source[len(source.rstrip(BLANKS)) :]).count("\n") < 2:
        source += newline
    return source
