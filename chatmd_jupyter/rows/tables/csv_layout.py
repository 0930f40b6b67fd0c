"""How a CSV is laid out, judged from its first lines: the delimiter, the header's place and the decimal mark."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chatmd_jupyter.context.descriptions.tables.files import separator_of
from chatmd_jupyter.context.descriptions.tables.grids import header_position

_FRACTION = re.compile(r" *[-+]?(?:\d+|\d{1,3}(?:[., ]\d{3})+)([.,])(?:\d\d?|\d{4,}) *")
_DATE = re.compile(r" *\d\d?\.\d\d?\.")


@dataclass(frozen=True)
class Layout:
    """`start` counts the rows above the header. `is_spaced` is for a blank after each delimiter."""

    delimiter: str
    is_spaced: bool = False
    start: int = 0

    def reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=True)

    def head(self, lines: Sequence[str]) -> list[list[str]]:
        """Up to where the lines end within quotes, or make no sense with this delimiter."""
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(self.reader(lines))
        return rows

    def has_decimal_comma(self, lines: Sequence[str]) -> bool:
        """Where the cells do not tell: spreadsheets save semicolons just where the comma is taken."""
        cells = (cell for row in self.head(lines) for cell in row if not _DATE.match(cell))
        marks = {found[1] for found in map(_FRACTION.fullmatch, cells) if found}
        return self.delimiter != "," and ("," in marks if marks else self.delimiter == ";")


def layout_of(lines: list[str], delimiter: str | None, names: Collection[str]) -> Layout:
    """The header is the row with the most of the prompt's `names`, since by shape alone it can look like a title."""

    def fit(found: tuple[Layout, list[str]]) -> int:
        return len({cell.strip() for cell in found[1]}.intersection(names))

    delimiters = [delimiter] if delimiter else dict.fromkeys([separator_of(lines), *"\t;|,"])
    layout, header = max((found for one in delimiters for found in _headers(lines, one)), key=fit)
    if len(header) == 1 and not delimiter:  # Nothing parts one column, so its commas or its semicolons are text.
        lone = (Layout(one, start=layout.start) for one in ",;")
        layout = min(lone, key=lambda one: sum(len(row) > 1 for row in one.head(lines)[one.start :]))
    return layout


def _headers(lines: list[str], delimiter: str) -> Iterator[tuple[Layout, list[str]]]:
    """The likeliest first, then each row that fills more cells than all above it."""
    is_spaced = lines[0].count(delimiter) == lines[0].count(f"{delimiter} ") > 0
    head = Layout(delimiter, is_spaced).head(lines)
    if not any(map(any, head)):
        yield Layout(delimiter, is_spaced), []
        return
    has_index = len(head[0]) > 1 and head[0][0] == "" != head[0][-1]
    start, most = 0 if has_index else header_position(head), 0
    yield Layout(delimiter, is_spaced, start), head[start]
    for at, row in enumerate(head):
        if (filled := sum(map(bool, row))) > most:
            most = filled
            yield Layout(delimiter, is_spaced, at), row
