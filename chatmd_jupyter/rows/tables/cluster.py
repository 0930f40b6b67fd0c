"""A Dask data frame. Its rows are filled in and asked on the workers; the journal and the caps stay with the client.

So the machines need no shared disk, and a worker that dies takes nothing with it but its requests in flight.
"""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import accumulate, chain
from typing import Any

from chatmd_jupyter import config
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Message
from chatmd_jupyter.providers import loops
from chatmd_jupyter.rows.attempt import Attempt, attempt, limited, without_retries
from chatmd_jupyter.rows.fields import Field
from chatmd_jupyter.rows.order import Source
from chatmd_jupyter.rows.plan import Form, Plan, Row, identity
from chatmd_jupyter.rows.run import Sender
from chatmd_jupyter.rows.tables.frames import InMemory, frame_of


class OnCluster(Source):
    index = None

    def __init__(self, data: Any) -> None:
        try:
            self._client = import_module("distributed").get_client()
        except (ImportError, ValueError):
            raise ChatError("A Dask frame needs a cluster. Start a `dask.distributed.Client()` first.") from None
        self.columns = InMemory(data._meta).columns
        self._parts = data.to_delayed()
        self._no_index = data._meta.index
        self._outlines: list[list[Row]] | None = None
        self._places: dict[str | None, tuple[Any, int]] = {}

    def rows(self, plan: Plan) -> Iterable[Row]:
        """Without their text, which stays on the workers."""
        if self._outlines is None:
            if plan.prepared.options.replay or plan.prepared.options.record:
                raise ChatError("A recording cannot hold the rows of a Dask frame. Use a journal.")
            client = self._client
            # As a task, it is made again if its worker dies. Scattered data would be lost.
            self._form = client.submit(partial(replace, plan.form), pure=False)
            parts = client.compute(self._parts)
            filled = [client.submit(_filled, part, self._form) for part in parts]
            self._outlines = client.gather([client.submit(_outlined, rows) for rows in filled])
            self._indexes = [client.submit(getattr, part, "index") for part in parts]
            for rows, outline in zip(filled, self._outlines or (), strict=True):
                self._places |= {row.key: (rows, at) for at, row in enumerate(outline)}
        return chain.from_iterable(self._outlines or ())

    def sender(self, plan: Plan) -> Sender:
        model = plan.model
        assert model is not None
        chosen: dict[str, Any] = {"max_tokens": model.max_tokens, "effort": model.effort}
        chosen |= {"model": model.label, "max_thinking_tokens": model.max_thinking_tokens}

        async def send(row: Row, later: Sequence[Message], reply: int | None) -> Attempt:
            rows, at = self._places[row.key]
            ask = partial(_ask, at=at, later=later, reply=reply, chosen=chosen, digest=_digest(model))
            future = self._client.submit(ask, rows, self._form, key=f"ask_row-{secrets.token_hex(12)}")
            loop, ended = asyncio.get_running_loop(), asyncio.Event()
            future.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
            await ended.wait()
            return await asyncio.to_thread(_fetched, future)

        return send

    def framer(self) -> Callable[[Sequence[Field], Sequence[Sequence[Any]]], Any]:
        sizes, indexes, no_index = [len(rows) for rows in self._outlines or ()], self._indexes, self._no_index

        def frame(fields: Sequence[Field], cells: Sequence[Sequence[Any]]) -> Any:
            parts = [
                import_module("dask").delayed(partial(frame_of, fields, cells[end - size : end], "pandas"))(index)
                for size, end, index in zip(sizes, accumulate(sizes), indexes, strict=True)
            ]
            dask_frames = import_module("dask.dataframe")
            return dask_frames.from_delayed(parts, meta=frame_of(fields, [], "pandas", no_index))

        return frame


def _fetched(future: Any) -> Attempt:
    try:
        tried: Attempt = future.result()
    except Exception as error:
        return Attempt(error=f"The cluster failed ({type(error).__name__}: {error}).", fault="unreachable")
    return tried


def _digest(model: config.Model) -> str:
    return hashlib.sha256(repr(identity(model)).encode()).hexdigest()


# The rest runs on the workers.


def _filled(part: Any, form: Form) -> list[Row]:
    return [form.row(values) for values in InMemory(part).values(form.template.names)]


def _outlined(rows: list[Row]) -> list[Row]:
    return [replace(row, cells=()) for row in rows]


def _ask(
    rows: list[Row], form: Form, at: int, later: Sequence[Message], reply: int | None, chosen: Any, digest: str
) -> Attempt:
    """The worker finds the model and its key in its own settings, so that no key is in the task graph."""
    try:
        model = config.choose(config.load(), **chosen)
        if _digest(model) != digest:
            raise ChatError(f"{model.label} is set up differently there. Give the workers the same chatmd.toml.")
    except ChatError as error:
        return Attempt(error=f"On a worker: {error}", fault="not_found")
    with suppress(ValueError):  # Waiting for a model needs none of the worker's threads.
        import_module("distributed").secede()
    row = rows[at]
    return loops.submit(attempt(limited(without_retries(model), reply), form, row.cells, later, row.tokens)).result()
