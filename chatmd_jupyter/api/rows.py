"""One prompt over every row, from Python."""

import asyncio
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

from chatmd_jupyter.api.chat import FilePath, absolute
from chatmd_jupyter.context.variables import describe_variable
from chatmd_jupyter.document.model import Document
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.options import Ask, Options, ask_in_terminal
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.rows import held
from chatmd_jupyter.rows.fields import cells_of, fields_of
from chatmd_jupyter.rows.journal import journal_path, opened
from chatmd_jupyter.rows.order import INTERRUPTED, Asking, Order, prompt_or_file
from chatmd_jupyter.rows.result import SHOWN, RowError, Rows, in_words, remarks
from chatmd_jupyter.rows.tables.cluster import OnCluster
from chatmd_jupyter.rows.tables.frames import InMemory


class Settings(TypedDict, total=False):
    schema: Any
    model: str | None
    system: str | None
    max_tokens: int | None
    effort: str | None
    temperature: float | None
    images: Sequence[str] | str
    jobs: int
    journal: FilePath | None
    max_cost: float | None
    trial: int | None
    batch: bool
    progress: bool | None
    approve: Ask | None
    variables: Mapping[str, Any] | None
    record: FilePath | None
    replay: FilePath | None
    strict: bool


def ask_rows(data: Any, prompt: str | os.PathLike[str], **settings: Unpack[Settings]) -> Rows:
    """Ask `prompt` of each row of a data frame, a series or a list, with `{column}` or `{value}` filled in.

    The prompt may be a .chat.md file, whose turns are the examples.

    schema     the type of an answer; by default it is text
    images     the columns that hold pictures: paths, bytes or Pillow images
    jobs       the most requests in flight; by default 8
    journal    a file that keeps the answers, so that no run pays for them again
    max_cost   stop at this many US dollars, and return what is done
    trial      ask only this many rows, and estimate the cost of all
    batch      use the service's batch API: half the price, within a day
    progress   whether to show the bar; by default in a notebook or a terminal

    `model`, `system`, `max_tokens`, `effort`, `temperature`, `approve`, `variables`, `record`, `replay` and `strict`
    are as for `Chat`, but in a kernel the model is by default that of `%chat model`.

    An interrupt raises KeyboardInterrupt, which has the finished `rows`. The same call then asks only the others.
    """
    source = _source(data, settings)
    with _asking(_order(prompt, settings), source, settings) as asking:
        asking.wait()
        if asking.tally.stopped == INTERRUPTED:
            raise KeyboardInterrupt
        return _told(_result(asking, source))


async def ask_rows_async(data: Any, prompt: str | os.PathLike[str], **settings: Unpack[Settings]) -> Rows:
    """`ask_rows`, without blocking the event loop. If it is cancelled, the CancelledError has the finished `rows`."""
    source = _source(data, settings)
    with _asking(_order(prompt, settings), source, settings) as asking:
        await asking.wait_async()
        if asking.tally.stopped == INTERRUPTED:  # At the question about the cost.
            raise asyncio.CancelledError
        return _told(await asyncio.to_thread(_result, asking, source))


@contextmanager
def _asking(order: Order, source: InMemory | OnCluster, settings: Settings) -> Iterator[Asking]:
    with opened(journal_path(settings.get("journal"))) as journal:
        asking = Asking(order, source, journal)
        try:
            yield asking
        except (KeyboardInterrupt, asyncio.CancelledError) as interrupt:
            held.hold(journal)
            vars(interrupt)["rows"] = rows = asking.plan and _result(asking, source)
            if rows and asking.tally.has_answer:
                kept = "The same call carries on without paying again, and this exception's `rows` has them now."
                interrupt.add_note(f"{len(rows) - len(rows.left):,} of {len(rows):,} rows are done. {kept}")
            raise
        if journal.path or not (order.trial or asking.tally.stopped):
            held.release(asking.restored)


class _Session(Host):
    """The IPython session, if there is one that has loaded the magics."""

    def choices(self, document: Document) -> Options:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        state = shell and shell.meta.get("chatmd")
        return Options(model=state.model if state else None)


def _source(data: Any, settings: Settings) -> InMemory | OnCluster:
    if not (hasattr(type(data), "to_delayed") and hasattr(type(data), "map_partitions")):
        return InMemory(data)
    if settings.get("batch"):
        raise ChatError("A batch runs at the service, and needs no cluster. Call the frame's `compute()` first.")
    return OnCluster(data)


def _order(prompt: str | os.PathLike[str], settings: Settings) -> Order:
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"ask_rows has no argument {min(unknown)!r}, only {', '.join(Settings.__annotations__)}.")
    variables, images = settings.get("variables"), settings.get("images", ())
    options = Options(
        schema=settings.get("schema"),
        model=settings.get("model"),
        system=settings.get("system"),
        max_tokens=settings.get("max_tokens"),
        effort=settings.get("effort"),
        temperature=settings.get("temperature"),
        max_cost=settings.get("max_cost"),
        ask=settings.get("approve", ask_in_terminal),
        describe=partial(describe_variable, vars(sys.modules["__main__"]) if variables is None else variables),
        record=absolute(settings.get("record")),
        replay=absolute(settings.get("replay")),
        strict=settings.get("strict", False),
    )
    return Order(
        prompt_or_file(Path(prompt) if isinstance(prompt, os.PathLike) else prompt),
        options,
        images=(images,) if isinstance(images, str) else tuple(images),
        jobs=settings.get("jobs", Order.jobs),
        trial=settings.get("trial"),
        batch=settings.get("batch", False),
        progress=settings.get("progress"),
        host=_Session(),
    )


def _result(asking: Asking, source: InMemory | OnCluster) -> Rows:
    assert asking.plan is not None
    schema, tally, index = asking.plan.schema, asking.tally, source.index
    values, errors, left, prompts = [], [], [], dict[int, str]()
    for at, row in enumerate(asking.rows()):
        values.append((outcome := asking.outcome(row)).value)
        if outcome.error is not None:
            errors.append(RowError(at, at if index is None else index[at], outcome.error, outcome.text))
        elif outcome.is_left:
            left.append(at)
        if len(prompts) < SHOWN and (row.key or row.problem):
            prompts[at] = in_words(row.cells)
    build = source.framer()

    def frame() -> Any:
        return build(fields_of(schema), [cells_of(value, schema) for value in values])

    stopped, notices = tally.stopped if left else None, tuple(tally.notices)
    return Rows(
        values, errors, left, stopped, tally.usage, tally.cost, asking.estimate, notices, tally.model, prompts, frame
    )


def _told(rows: Rows) -> Rows:
    """A script must not take a part for the whole."""
    for remark in remarks(rows.stopped, len(rows.left), None, rows.model):
        print(remark, file=sys.stderr)
    return rows
