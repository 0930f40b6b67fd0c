"""Adds up records: of a reply, of a chat, of a class. Anybody may have edited them, so odd values are passed over."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any

from chatmd_jupyter.document.footer import is_amount
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.record import time_of
from chatmd_jupyter.document.text import loads
from chatmd_jupyter.document.turns import REPLY_ROLES, models_in

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Tally:
    """Tokens and cost are None where no record has any."""

    turns: int = 0
    live: int = 0
    recorded: int = 0
    #: Written examples, and replies whose record names no model.
    other: int = 0
    models: tuple[str, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    #: The replies and summaries that may have cost something, and have no price.
    unpriced: int = 0
    first: datetime | None = None
    last: datetime | None = None

    @property
    def dollars(self) -> float | None:
        """None where all that may have cost something has no price."""
        return None if self.cost is None and self.unpriced else round(self.cost or 0, 8)


def total(tallies: Iterable[Tally]) -> Tally:
    each = list(tallies)
    return Tally(
        turns=sum(one.turns for one in each),
        live=sum(one.live for one in each),
        recorded=sum(one.recorded for one in each),
        other=sum(one.other for one in each),
        models=tuple(dict.fromkeys(model for one in each for model in one.models)),
        input_tokens=_sum(one.input_tokens for one in each),
        output_tokens=_sum(one.output_tokens for one in each),
        cost=_sum(one.cost for one in each),
        unpriced=sum(one.unpriced for one in each),
        first=min((one.first for one in each if one.first), default=None),
        last=max((one.last for one in each if one.last), default=None),
    )


def of_blocks(blocks: Sequence[Block]) -> Tally:
    """Hidden replies and summaries count too, since they were paid for."""
    replies = [of_reply(records) for records in _replies(blocks)]
    notes = (block.record for block in blocks if block.role == "note" and block.record.get("summary") is True)
    return total([Tally(turns=len(replies)), *replies, *(_spent([note]) for note in notes if models_in(note))])


def of_reply(records: Sequence[Record]) -> Tally:
    """One reply, from the records of its steps and continuations, with the replies that it was compared with."""
    others = (reply for record in records for text in _compared(record) for reply in _replies(loads(text).blocks))
    return total(map(_alone, [records, *others]))


def _alone(records: Sequence[Record]) -> Tally:
    spent = _spent(records)
    # Only a live reply has a cost, though a saved output keeps the origin of a recorded one that it carried on.
    if spent.cost or any(models_in(record) and not record.get("origin") for record in records):
        return replace(spent, live=1)
    if any(record.get("origin") == "recorded" for record in records):
        return replace(spent, recorded=1)
    return replace(spent, other=1)


def _spent(records: Sequence[Record]) -> Tally:
    def amounts(key: str) -> list[float]:
        return [record[key] for record in records if is_amount(record.get(key))]

    # A step without tokens may have left its figures to the last one's record.
    charged = [record for record in records if "input_tokens" in record or record is records[-1]]
    written = (record for record in records if record.get("origin") != "example")
    times = [time for record in records if (time := time_of(record))]
    return Tally(
        models=tuple(dict.fromkeys(model for record in written for model in models_in(record))),
        input_tokens=_sum(map(int, amounts("input_tokens"))),
        output_tokens=_sum(map(int, amounts("output_tokens"))),
        cost=_sum(amounts("cost")),
        unpriced=int(any(not (record.get("origin") or is_amount(record.get("cost"))) for record in charged)),
        first=min(times, default=None),
        last=max(times, default=None),
    )


def _replies(blocks: Sequence[Block]) -> Iterator[list[Record]]:
    for is_reply, run in groupby(blocks, lambda block: block.role in REPLY_ROLES):
        if is_reply and (records := [one.record for one in run if one.role == "assistant" and not one.is_empty]):
            yield records


def _compared(record: Record) -> Iterator[str]:
    entries = record.get("compared")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and isinstance(text := entry.get("text"), str):
            yield text


def _sum(numbers: Iterable[Any]) -> Any:
    known = [number for number in numbers if number is not None]
    return sum(known) if known else None
