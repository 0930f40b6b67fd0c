"""Tells the style sheet how wide each table needs to be, since paper cannot scroll."""

import re
from html import unescape

_TABLE = re.compile(r"<table>(?P<rows>(?:[^<]++|<(?!/?table>))*+)</table>")
_CELL = re.compile(r"<t[dh]\b[^>]*>")
# A formula says its own width, and holds its text three times.
_FORMULA = re.compile(r'<span class="formula[^>]*--ems:(\d+)">.*?</math>|<span class="katex-html"[^\n]*')
_EMS_A_CHARACTER = 0.66
_EMS_OF_PADDING = 1.7
# About what A4 holds at the smallest size of type. Beyond it, words must break.
_MOST_EMS = 80


def with_fitted_tables(html: str) -> str:
    return _TABLE.sub(_fitted, html)


def _fitted(table: re.Match[str]) -> str:
    widths: dict[int, float] = {}
    for row in table["rows"].split("<tr>"):
        for column, cell in enumerate(_CELL.split(row)[1:]):
            widths[column] = max(widths.get(column, 0), _least_ems(cell) + _EMS_OF_PADDING)
    ems = max(1, sum(widths.values()))
    return f'<div class="table{" crowded" if ems > _MOST_EMS else ""}" style="--ems:{ems:.0f}">{table[0]}</div>'


def _least_ems(cell: str) -> float:
    formulas = [2 * int(ems) for ems in _FORMULA.findall(cell) if ems]
    words = unescape(re.sub(r"<[^>]*>", " ", _FORMULA.sub(" ", cell))).split()
    return max([0, *formulas, *(_EMS_A_CHARACTER * len(word) for word in words)])
