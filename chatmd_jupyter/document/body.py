"""What stands under a marker: text, thinking and the record, read out of a block's lines and written into them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from chatmd_jupyter.document.escaping import escape, unescape
from chatmd_jupyter.document.lines import lines_of, with_lf, without_blank_edges
from chatmd_jupyter.document.markers import RESERVED, THINKING_END, THINKING_START
from chatmd_jupyter.document.record import read_record, record_line
from chatmd_jupyter.document.sections import escape_sections, may_have_marks, read_sections

LineKind = Literal["text", "thinking", "thinking_edge", "record", "damaged"]


@dataclass(frozen=True, slots=True)
class Body:
    """`damaged` holds the reserved lines that mean nothing. They are not content, and an edit keeps them."""

    text: str = ""
    thinking: str = ""
    record: Mapping[str, Any] | None = None
    damaged: Sequence[str] = ()


def sorted_lines(raw: str) -> Iterator[tuple[LineKind, str]]:
    """Each line of a body, with its line end, and what it is."""
    content: LineKind = "text"
    for line in lines_of(raw):
        if not line.startswith(RESERVED):
            yield content, line
        elif (edge := line.rstrip()) in (THINKING_START, THINKING_END):
            content = "thinking" if edge == THINKING_START else "text"
            yield "thinking_edge", line
        else:
            yield "damaged" if read_record(line) is None else "record", line


def read_body(raw: str, role: str) -> Body:
    """A body with a reserved line was written here. Any other may have the sections and escapes of VS Code's."""
    if may_have_marks(raw) and all(kind == "text" for kind, _ in sorted_lines(raw)):
        said, thought = read_sections(with_lf(raw), role == "assistant")
        return Body(_content([said]), "\n\n".join(filter(None, (_content([one]) for one in thought))))
    if RESERVED not in raw:
        return Body(without_blank_edges(unescape(raw)))
    text: list[str] = []
    thoughts: list[list[str]] = []
    damaged: list[str] = []
    record: dict[str, Any] | None = None
    for kind, line in sorted_lines(raw):
        bare = line.rstrip("\r\n")
        match kind:
            case "text":
                text.append(bare)
            case "thinking":
                thoughts[-1].append(bare)
            case "thinking_edge":
                thoughts.append([])
            case "record":
                record = record or {}
                record.update(read_record(bare) or {})
            case "damaged":
                damaged.append(bare)
    return Body(_content(text), "\n\n".join(filter(None, map(_content, thoughts))), record, tuple(damaged))


def write_body(body: Body, role: str) -> str:
    """With LF line ends, and none after the last line."""
    thinking = without_blank_edges(escape(body.thinking))
    text = without_blank_edges(escape(body.text))
    if may_have_marks(text) and not (thinking or body.damaged or body.record):
        return escape_sections(text, role == "assistant")
    lines = [
        *((THINKING_START, thinking, THINKING_END) if thinking else ()),
        text,
        *body.damaged,
        record_line(body.record) if body.record else "",
    ]
    return "\n".join(filter(None, lines))


def _content(lines: list[str]) -> str:
    return without_blank_edges(unescape("\n".join(lines)))
