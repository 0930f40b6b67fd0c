"""A run's figures, and the line that shows them. A carriage return redraws it in terminals and in every notebook."""

import builtins
import shutil
import sys
import time
from dataclasses import dataclass, field
from datetime import timedelta

from chatmd_jupyter.control_codes import visible
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.messages import Usage

_CELLS, _REDRAW_SECONDS = 16, 0.2


@dataclass
class Tally:
    """`known` rows needed no request. `usage` and `cost` are this run's own; the cost is None where unknown."""

    #: Who is paid. None where only a recording answers.
    model: str | None = None
    rows: int = 0
    known: int = 0
    done: int = 0
    errors: int = 0
    #: Whether any row has an answer, from this run or an earlier one.
    has_answer: bool = False
    usage: Usage = field(default_factory=Usage)
    cost: float | None = 0
    status: str = ""
    notices: dict[str, None] = field(default_factory=dict)
    #: Why rows were left unasked.
    stopped: str | None = None
    #: When the first request left.
    began: float | None = None

    def add(self, usage: Usage | None, cost: float | None) -> None:
        self.usage += usage or Usage()
        self.cost = None if cost is None or self.cost is None else self.cost + cost

    def __str__(self) -> str:
        return f"{self.done:,}/{totals(self.rows, self.errors, self.cost, self.model)}"


def totals(rows: int, errors: int, cost: float | None, model: str | None) -> str:
    paid = "cost unknown" if cost is None else price(cost)
    return " · ".join(filter(None, [f"{rows:,} rows", f"{errors:,} error{'s' * (errors != 1)}", paid, model]))


class Bar:
    """`shown` is None for wherever somebody may be watching."""

    def __init__(self, tally: Tally, shown: bool | None) -> None:
        self._tally, self._drawn, self._length = tally, 0.0, 0
        in_kernel = getattr(builtins.input, "__module__", "builtins") != "builtins"
        self._out = sys.stdout if in_kernel else sys.stderr
        self._width = 110 if in_kernel else shutil.get_terminal_size().columns - 1
        self.shown = (in_kernel or bool(self._out and self._out.isatty())) if shown is None else shown

    def draw(self) -> None:
        tally, now = self._tally, time.monotonic()
        if tally.began is None or now - self._drawn < _REDRAW_SECONDS:
            return
        self._drawn, left = now, ""
        if (asked := tally.done - tally.known) > 0:
            left = f"{timedelta(seconds=round((now - tally.began) / asked * (tally.rows - tally.done)))} left"
        self._write(left, tally.status)

    def end(self) -> None:
        if self._tally.began is not None:
            self._write(end="\n")

    def _write(self, *more: str, end: str = "") -> None:
        if self.shown:
            full = _CELLS * self._tally.done // max(self._tally.rows, 1)
            line = visible(" · ".join([str(self._tally), *filter(None, more)]))
            line = f"{'█' * full:░<{_CELLS}} {line}" if _CELLS + len(line) < self._width else line[: self._width]
            print(f"\r{line:<{self._length}}", end=end, file=self._out, flush=True)
            self._length = len(line)
