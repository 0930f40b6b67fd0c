"""The answers of an interrupted run that had no journal. They stay in this process until a later run has used them."""

from collections.abc import Iterable

from chatmd_jupyter.rows.journal import Answer, Journal
from chatmd_jupyter.rows.plan import Row

_HELD: dict[str, Answer] = {}


def hold(journal: Journal) -> None:
    if journal.path is None:
        _HELD.update(journal.answers())


def restore(rows: Iterable[Row], journal: Journal, model: str) -> list[str]:
    """Put what is held for these rows in the journal, and return the keys."""
    restored = []
    for row in rows if _HELD else ():
        if row.key and (answer := _HELD.get(row.key)) and not journal.find(row.key):
            journal.keep(row.key, answer, model)
            restored.append(row.key)
    return restored


def release(keys: Iterable[str]) -> None:
    for key in keys:
        _HELD.pop(key, None)
