"""The report as CSV. It has no row of totals, which a spreadsheet would sort and add up with the others."""

import csv
import io
from collections.abc import Sequence

from chatmd_jupyter.document.record import time_text
from chatmd_jupyter.report import wording
from chatmd_jupyter.report.survey import Row
from chatmd_jupyter.rows.tables.files import harmless

_COUNTS = ("turns", "live", "recorded", "other", "input_tokens", "output_tokens", "unpriced")
COLUMNS = (
    *("file", "folder", "turns", "live", "recorded", "other", "models", "input_tokens", "output_tokens"),
    *("cost", "unpriced", "first", "last", "system_prompt", "notes"),
)


def to_csv(rows: Sequence[Row]) -> str:
    writer = csv.DictWriter(text := io.StringIO(), COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: harmless(cell) for name, cell in _cells(row).items()} for row in rows)
    return text.getvalue()


def _cells(row: Row) -> dict[str, object]:
    cells: dict[str, object] = {"file": wording.one_line(row.file), "folder": wording.one_line(row.folder)}
    cells |= {"system_prompt": wording.verdict(row.differs), "notes": wording.remarks(row)}
    if (tally := row.tally) is None:
        return cells
    return cells | {
        **{name: getattr(tally, name) for name in _COUNTS},
        "models": wording.one_line(", ".join(tally.models)),
        "cost": None if tally.dollars is None else f"{tally.dollars:.8f}".rstrip("0").rstrip("."),
        "first": tally.first and time_text(tally.first),
        "last": tally.last and time_text(tally.last),
    }
