"""Follows CommonMark's block structure line by line, as far as it decides where fences open and close."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from chatmd_jupyter.markdown.cursor import Cursor
from chatmd_jupyter.markdown.html_blocks import BLANK_LINE, html_block_end

_QUOTE = 0
_DEEPEST = 64  # Deeper marks are text, which bounds the work for one line.

_FENCE = re.compile(r"`{3,}+(?![^`]*+`)|~{3,}")
_ITEM = re.compile(r"(?:[-+*]|([0-9]{1,9})[.)])(?=[ \t]|\Z)")
_RULE_OR_HEADING = re.compile(r"(?:(?:\*[ \t]*+){3,}+|(?:-[ \t]*+){3,}+|(?:_[ \t]*+){3,}+)\Z|#{1,6}(?:[ \t]|\Z)")
_UNDERLINE = re.compile(r"(?:-++|=++)[ \t]*+\Z")
_BLANK = re.compile(r"[ \t]*+\Z")
_DEFINITION = re.compile(
    r"\[(?!\s*\])(?:[^\[\]\\]|\\.){1,999}+\]:\s*+(?:<(?:[^<>\n\\]|\\.)*+>|(?!<)(?:[^\s()\\]|\\\S|\([^\s()]*+\))++)"
    r"""(?:\s++(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\((?:[^()\\]|\\.)*+\)))?[ \t]*+""",
    re.DOTALL,
)
_MARKS = frozenset(" \t>-+*0123456789`~_#=<[\"'(")


class Verdict(Enum):
    """What a line inside a fenced block is, when it is not content."""

    UNDECIDED = auto()
    CLOSES = auto()
    OUTSIDE = auto()


@dataclass(frozen=True, slots=True)
class Fence:
    """An opening fence: its marks, their offset and column in the line, and whether a quote is around it."""

    marks: str
    at: int
    column: int
    info: str
    quoted: bool


class Structure:
    """Takes lines without their line ends: `read` those outside a fenced block, `read_code` those inside."""

    def __init__(self) -> None:
        self._containers: list[int] = []  # A list item's margin, or _QUOTE.
        self._paragraph = False
        self._empty_item = False
        self._html_end: re.Pattern[str] | None = None
        self._definition = ""  # The paragraph so far, while it may be a link definition.

    def read(self, line: str) -> Fence | None:
        """Take a whole line, and return the fence that it opens."""
        containers = self._containers
        if self._html_end is None and not self._definition:
            # Most lines are empty or begin with a word, and need no cursor.
            if not line:
                if not self._empty_item and _QUOTE not in containers:
                    self._paragraph = False
                    return None
            elif line[0] not in _MARKS:
                if not self._paragraph:
                    containers.clear()
                    self._paragraph, self._empty_item = True, False
                return None
        cursor = Cursor(line)
        depth = self._enter(cursor) if containers else 0
        blank = cursor.blank
        if self._empty_item:
            self._empty_item = False
            if blank:
                depth = min(depth, len(containers) - 1)
        if self._html_end is not None:
            if depth == len(containers):
                if self._html_end.search(line[cursor.at :]):
                    self._html_end = None
                return None
            self._html_end = None
        if self._paragraph and not blank:
            if depth == len(containers) and cursor.column - cursor.margin < 4 and _UNDERLINE.match(line, cursor.at):
                self._paragraph, self._definition = False, ""
                return None
            if not self._ends_paragraph(cursor, depth):
                if self._definition and cursor.column - cursor.margin < 4 and _ITEM.match(line, cursor.at):
                    self._definition = ""  # Any list marker ends a definition, though not every one ends a paragraph.
                if self._definition:
                    self._define(f"{self._definition}\n{line[cursor.at :]}")
                return None
        del containers[depth:]
        self._paragraph = False
        definition, self._definition = self._definition, ""
        return None if blank else self._open(cursor, definition)

    def read_code(self, line: str, fence: Fence, *, whole: bool) -> str | Verdict:
        """The content of a line in `fence`'s block. Of a line that is not whole yet, the content so far."""
        if not self._containers and not fence.column:
            # The usual block has nothing to strip from its lines, and few of them look like its closing fence.
            first = line[:4].lstrip(" ")[:1]
            if not first and not whole and len(line) < 4:
                return Verdict.UNDECIDED
            if first != fence.marks[0]:
                return line
        cursor = Cursor(line)
        inside = self._enter(cursor) == len(self._containers)
        indented = cursor.column - cursor.margin >= 4
        if not whole and cursor.blank and not (inside and indented):
            return Verdict.UNDECIDED
        if not inside:
            return Verdict.OUTSIDE
        if not indented and line.startswith(fence.marks[0], cursor.at):
            rest = line[cursor.at :].lstrip(fence.marks[0])
            if line.startswith(fence.marks, cursor.at) and _BLANK.match(rest):
                return Verdict.CLOSES if whole else Verdict.UNDECIDED
            if not rest and not whole:
                return Verdict.UNDECIDED
        return cursor.dedented(fence.column)

    def _enter(self, cursor: Cursor) -> int:
        """Move past the marks of the open containers, and count those that the line is in."""
        for depth, margin in enumerate(self._containers):
            if margin == _QUOTE:
                if not cursor.line.startswith(">", cursor.at):
                    return depth
                cursor.enter_quote()
            elif cursor.column >= margin or cursor.blank:
                cursor.margin = margin
            else:
                return depth
        return len(self._containers)

    def _ends_paragraph(self, cursor: Cursor, depth: int) -> bool:
        line, at = cursor.line, cursor.at
        if line[at] not in _MARKS:
            return False
        left = self._containers[depth:]
        # A line that has left its containers is judged at the first quote that it left, else at the paragraph.
        around = self._containers[: depth + left.index(_QUOTE)] if _QUOTE in left else self._containers
        margin = around[-1] if around else 0
        indent_counts = left.count(_QUOTE) < 2
        if indent_counts and cursor.column - margin >= 4:
            return False
        if item := _ITEM.match(line, at):
            if not left:
                if int(item[1] or 1) == 1 and not _BLANK.match(line, item.end()):
                    return True
            elif not (indent_counts and (around[-2] if len(around) > 1 else 0) + 4 <= cursor.column < margin):
                return True
        return bool(
            line[at] == ">"
            or _FENCE.match(line, at)
            or _RULE_OR_HEADING.match(line, at)
            or (line[at] == "<" and html_block_end(line, at, in_paragraph=True))
        )

    def _open(self, cursor: Cursor, definition: str) -> Fence | None:
        """Open the containers that start on this line, and then its block."""
        line, containers = cursor.line, self._containers
        while True:
            at = cursor.at
            if at == len(line):
                self._empty_item = containers[-1] != _QUOTE
                return None
            if cursor.column - cursor.margin >= 4:
                return None
            first = line[at]
            if first not in _MARKS or len(containers) >= _DEEPEST:
                break
            if first == ">":
                cursor.enter_quote()
                containers.append(_QUOTE)
            elif _RULE_OR_HEADING.match(line, at):
                return None
            elif item := _ITEM.match(line, at):
                cursor.enter_item(item.end())
                containers.append(cursor.margin)
            elif marks := _FENCE.match(line, at):
                return Fence(marks[0], at, cursor.column, line[marks.end() :], _QUOTE in containers)
            elif first == "<" and (end := html_block_end(line, at, in_paragraph=False)):
                self._html_end = end if end is BLANK_LINE or not end.search(line, at) else None
                return None
            else:
                break
            definition = ""
        self._paragraph = True
        if first == "[":
            self._define(line[at:])
        elif definition and first in "\"'(":
            self._define(f"{definition}\n{line[at:]}")
        return None

    def _define(self, text: str) -> None:
        """A link definition is no paragraph: anything may start straight after it."""
        self._definition = text if len(text) < 4096 and ("]:" in text or "]" not in text) else ""
        if self._definition and _DEFINITION.fullmatch(text):
            self._paragraph = False
