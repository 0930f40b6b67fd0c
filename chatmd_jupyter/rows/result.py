"""The outcome of `ask_rows`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import shorten
from typing import Any

from chatmd_jupyter.control_codes import visible
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.messages import Usage
from chatmd_jupyter.rows.progress import totals

SHOWN, _WIDTH = 10, 50


@dataclass(frozen=True)
class RowError:
    """`index` is the row's label in pandas, and else its position. `text` is what the model said, if anything."""

    position: int
    index: Any
    message: str
    text: str = ""


@dataclass(frozen=True, repr=False)
class Rows:
    """`values` has one item for each row, in order: None where the row was empty, failed, or is `left`."""

    values: list[Any]
    errors: list[RowError]
    #: The positions of the rows that were not asked, and in `stopped` the reason.
    left: list[int]
    stopped: str | None
    #: What this call spent. The cost is in US dollars, and None where the price is not known.
    usage: Usage
    cost: float | None
    #: After a trial, the cost of the whole table.
    estimate: float | None
    notices: tuple[str, ...]
    #: The model that was asked; None where only a recording answered.
    model: str | None
    #: Those of the first rows that are not empty, by position.
    _prompts: Mapping[int, str] = field(compare=False)
    _frame: Callable[[], Any] = field(compare=False)

    @cached_property
    def frame(self) -> Any:
        """A typed column for each field, in the input's library and with its index."""
        return self._frame()

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __repr__(self) -> str:
        said = {at: repr(self.values[at]) for at in self._prompts} | dict.fromkeys(self.left[:SHOWN], "not asked")
        said |= {error.position: f"error: {error.message}" for error in self.errors[:SHOWN]}
        lines = [beside(at, prompt, shorten(said[at], 100, placeholder="…")) for at, prompt in self._prompts.items()]
        lines += ["…"] * (len(lines) == SHOWN < len(self))
        lines.append(totals(len(self), len(self.errors), self.cost, self.model))
        lines += remarks(self.stopped, len(self.left), self.estimate, self.model)
        return "\n".join(map(visible, [*lines, *self.notices]))


def remarks(stopped: str | None, left: int, estimate: float | None, model: str | None) -> Iterator[str]:
    if stopped is not None and left:
        yield f"{left:,} {'row was' if left == 1 else 'rows were'} not asked. {stopped}"
    if estimate is not None:
        yield f"The whole table would cost about {price(estimate)} with {model}."


def in_words(cells: Iterable[object]) -> str:
    return " ".join(cell if isinstance(cell, str) else "[image]" for cell in cells)


def beside(number: int, row: str, answer: str) -> str:
    line = " ".join(row.split())
    return f"{number}  {line if len(line) <= _WIDTH else f'…{line[1 - _WIDTH :]}':<{_WIDTH}}  →  {answer}"
