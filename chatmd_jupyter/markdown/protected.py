"""Finds every piece of a Markdown text or a chat file that a change of wording must leave alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from chatmd_jupyter.markdown.blocks import Span
from chatmd_jupyter.markdown.inline import Found, inline_pieces, label_key
from chatmd_jupyter.markdown.parser import code_blocks

PLACEHOLDER = re.compile(r"⟦[0-9]+⟧")

_LINE_START = r"(?<![^\r\n])"
_LINE_END = r"(?![^\r\n])"
_MARKER = re.compile(
    rf"{_LINE_START}(?:#[ \t]*%%[ \t]*(?i:user|assistant)|# %% (?:(?i:system)|note)"
    rf"|# %% (?P<verbatim>(?i:tool_execute|settings)|python|python_output))[ \t]*{_LINE_END}",
    re.ASCII,
)
_RESERVED = re.compile(
    rf"{_LINE_START}(?:<!-- chatmd thinking -->(?s:.*?)(?:[\r\n]<!-- chatmd /thinking -->|\Z)"
    r"|\\*+<!-- chatmd[^\r\n]*|\\++#[ \t]*%%[^\r\n]*|Attached file at [^\r\n]*|\[image content\])"
)
_SETTING = re.compile(rf"{_LINE_START}[ \t]*+\w++[ \t]*+=[^\r\n]*")
_FRONT_MATTER = re.compile(
    rf"(---|\+\+\+)[ \t]*+(?:\r\n?|\n)(?![\r\n])(?s:.*?){_LINE_START}(?:\1|\.\.\.)[ \t]*{_LINE_END}"
)


@dataclass(frozen=True, slots=True)
class Piece:
    span: Span
    what: str


@cache
def block_reader() -> MarkdownIt:
    """Reads blocks, tables among them, and leaves their inline content as text."""
    return MarkdownIt("commonmark", {"inline_definitions": True, "maxNesting": 140}).enable("table").disable("inline")


def protected_pieces(text: str) -> list[Piece]:
    """In order, and none overlapping another."""
    skip = int(text.startswith("\ufeff"))
    found = [(0, 1, "byte order mark")] * skip
    found += [(start + skip, end + skip, what) for start, end, what in _in_file(text[skip:])]
    # Text that looks like a placeholder is hidden too, so that every placeholder in a masked text is a real one.
    found += [(*match.span(), "placeholder") for match in PLACEHOLDER.finditer(text)]
    pieces: list[Piece] = []
    for start, end, what in sorted(found, key=lambda piece: (piece[0], -piece[1])):
        while end > start and text[end - 1] in "\r\n":
            end -= 1
        if pieces and start < (last := pieces[-1]).span.end:
            pieces[-1] = Piece(Span(last.span.start, max(end, last.span.end)), last.what)
        elif start < end:
            pieces.append(Piece(Span(start, end), what))
    return pieces


def _in_file(text: str) -> Iterator[Found]:
    markers = list(_MARKER.finditer(text))
    # A text whose first marker stands in a closed fence is about chats, and is not one.
    if markers and any(markers[0].start() in block.span and not block.truncated for block in code_blocks(text)):
        markers = []
    ends = [marker.start() for marker in markers] + [len(text)]
    start = 0
    if front := _FRONT_MATTER.match(text, 0, ends[0]):
        yield 0, (start := front.end()), "front matter"
    if markers:
        yield from ((*setting.span(), "setting") for setting in _SETTING.finditer(text, start, ends[0]))
    yield from _in_body(text, start, ends[0])
    for marker, end in zip(markers, ends[1:], strict=True):
        yield marker.start(), end if marker["verbatim"] else marker.end(), "marker"
        if not marker["verbatim"]:
            yield from _in_body(text, marker.end(), end)


def _in_body(text: str, start: int, end: int) -> Iterator[Found]:
    """A block's Markdown is what remains without its reserved lines, so a fence left open in its thinking is void."""

    def blank_out(reserved: re.Match[str]) -> str:
        found.append((*reserved.span(), "record"))
        return re.sub(r"[^\r\n]", " ", reserved[0]) if reserved[0].startswith("<") else reserved[0]

    found: list[Found] = []
    found += _in_markdown(_RESERVED.sub(blank_out, text[start:end]))
    return ((first + start, last + start, what) for first, last, what in found)


def _in_markdown(text: str) -> Iterator[Found]:
    lines = [0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text)), len(text)]
    blocks = [(block.span.start, block.span.end, "fence") for block in code_blocks(text)]
    cuts, labels = {len(text)}, set()
    for token in block_reader().parse(text):
        if token.map:
            start, end = lines[token.map[0]], lines[token.map[1]]
            cuts |= {start, end}
            if token.type == "code_block":
                yield start, end, "indented code"
            elif token.type == "definition":
                labels.add(label_key(token.meta["label"]))
                yield start, end, "link"
    yield from blocks
    ordered, at = sorted(cuts), 0
    for start, end, _ in [*blocks, (len(text), len(text), "")]:
        yield from inline_pieces(text, at, start, ordered, labels)
        at = end
