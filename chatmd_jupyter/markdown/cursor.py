"""A place in one line, moved past the marks of quotes and list items. Tabs count as markdown-it counts them."""

import re

_BLANKS = re.compile(r"[ \t]*")


class Cursor:
    """Columns count from `start`, the first character after the innermost quote mark.

    `at` is the next character that is not blank and `column` its column. `margin` is the column where the innermost
    list item's content begins. `shift` is how far the quote marks have moved the tab stops.
    """

    __slots__ = ("at", "column", "line", "margin", "shift", "start")

    def __init__(self, line: str) -> None:
        self.line = line
        self.start = self.margin = self.shift = 0
        self._skip_blanks(0, 0, 0)

    @property
    def blank(self) -> bool:
        return self.at == len(self.line)

    def enter_quote(self) -> None:
        at, column = self.at + 1, self.column + 1
        following = self.line[at : at + 1]
        after_mark = column + (following in (" ", "\t"))
        split_tab = following == "\t" and (self.shift + column) % 4 != 3
        if after_mark > column and not split_tab:
            at, column = at + 1, column + 1
        self._skip_blanks(at, column, self.shift + split_tab)
        self.start, self.shift, self.margin = at, after_mark, 0
        self.column -= column

    def enter_item(self, marker_end: int) -> None:
        column = self.column + marker_end - self.at
        self._skip_blanks(marker_end, column, self.shift)
        self.margin = column + 1 if self.blank or self.column - column > 4 else self.column

    def dedented(self, columns: int) -> str:
        """The line after its quote marks, less up to `columns` of indent."""
        line, at, column = self.line, self.start, 0
        if self.column == self.at - at and "\t" not in line:
            return line[at + min(columns, self.column) :]
        while column < columns and at < self.at:
            column += 4 - (column + self.shift) % 4 if line[at] == "\t" else 1
            at += 1
        return " " * (column - columns) + line[at:]

    def _skip_blanks(self, at: int, column: int, shift: int) -> None:
        blanks = _BLANKS.match(self.line, at)[0]  # type: ignore[index]
        self.at = at + len(blanks)
        if "\t" in blanks:
            lead = (column + shift) % 4
            self.column = column + len((" " * lead + blanks).expandtabs(4)) - lead
        else:
            self.column = column + len(blanks)
