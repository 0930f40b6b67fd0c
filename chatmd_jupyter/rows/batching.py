"""A run through a batch API. Each batch is in the journal before it is submitted, so none is submitted twice."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial

from chatmd_jupyter.errors import ChatError, ProviderError
from chatmd_jupyter.messages import Message
from chatmd_jupyter.providers import PassingError, prices
from chatmd_jupyter.providers.batches import MOST_BYTES, MOST_REQUESTS, Batches, Result
from chatmd_jupyter.rows.attempt import Attempt, verdict
from chatmd_jupyter.rows.journal import Answer
from chatmd_jupyter.rows.plan import Row
from chatmd_jupyter.rows.run import Run
from chatmd_jupyter.spending import ledger

SHARE_OF_PRICE = 0.5
_FIRST_POLL, _LAST_POLL = 0.2, 60.0


@dataclass
class Sent:
    """`id` is None until the service has answered. `reserved` is the ledger's row that holds its cost."""

    form: str
    keys: list[str] = field(default_factory=list)
    since: float = field(default_factory=time.time)
    reserved: int | None = None
    id: str | None = None


def under_way(run: Run) -> dict[str, Sent]:
    form = run.plan.form.digest.hex()
    return {name: Sent(**record) for name, record in run.journal.batches().items() if record["form"] == form}


class Batching:
    def __init__(self, run: Run) -> None:
        self._run, self._service = run, Batches(run.model)
        #: The requests that get a second try, each with the messages that it adds.
        self._again: dict[str, tuple[Message, ...]] = {}

    async def ask(self, rows: Callable[[], Awaitable[Iterable[Row]]]) -> None:
        run, tally, allowance = self._run, self._run.tally, self._run.allowance
        if (allowance.own or allowance.locked or allowance.day) and not run.model.max_tokens:
            raise ChatError("A batch cannot be stopped halfway, so under a cap it needs max_tokens. Give that too.")
        errors = tally.errors
        while tally.stopped is None:
            await self.collect()
            tally.done, tally.errors = tally.known, errors
            run.waiting.clear()
            await self._submit_all(await rows())
            if not under_way(run):
                return

    async def collect(self) -> None:
        """Wait for the batches that are under way, also those of an earlier run."""
        run, pause = self._run, _FIRST_POLL
        while batches := under_way(run):
            run.tally.began = run.tally.began or time.monotonic()
            run.tally.status = f"waiting for {len(batches)} batch{'es' * (len(batches) > 1)}"
            try:
                for name, sent in batches.items():
                    await self._look_at(name, sent)
            except PassingError as error:
                run.tally.status = error.cause
            await asyncio.sleep(pause if under_way(run) else 0)
            pause = min(pause * 1.5, _LAST_POLL)

    async def _submit_all(self, rows: Iterable[Row]) -> None:
        """As many as the caps have room for at their longest. The rest wait for what those leave."""
        run, allowance = self._run, self._run.allowance
        most_requests = min(MOST_REQUESTS, run.model.limits.batch_requests)
        lines: dict[str, bytes] = {}
        size, dollars = 0, 0.0
        await allowance.counted_rates(0)
        room, cap = await allowance.room()
        async for row in run.unanswered(rows):
            assert row.key is not None
            try:
                line = await asyncio.to_thread(self._line, row.key, row)
            except ChatError as error:
                run.keep(row.key, Answer(error=str(error)))
                continue
            read, write = await allowance.counted_rates(row.tokens)
            most = row.tokens * read + (run.model.max_tokens or 0) * write
            most *= SHARE_OF_PRICE if await allowance.rates(row.tokens) else 1
            if cap and (room := room - most) < 0:
                if not lines and not under_way(run):
                    run.stop(allowance.reached(cap))
                break
            if lines and (len(lines) == most_requests or size + len(line) > MOST_BYTES):
                await self._submit(lines, dollars)
                lines, size, dollars = {}, 0, 0
            lines[row.key], size, dollars = line, size + len(line) + 1, dollars + most
        if lines:
            await self._submit(lines, dollars)

    def _line(self, key: str, row: Row) -> bytes:
        return self._service.line(key, self._run.plan.form.request(row.cells, self._again.get(key, ())))

    async def _submit(self, lines: dict[str, bytes], dollars: float) -> None:
        run, name = self._run, secrets.token_hex(16)
        sent = Sent(run.plan.form.digest.hex(), list(lines), reserved=await run.allowance.set_aside(dollars))
        run.journal.keep_batch(name, asdict(sent))
        try:
            sent.id = await self._service.submit(list(lines.values()), name)
        except ProviderError as error:
            if error.fault not in ("unreachable", "server"):  # After those, the batch may exist all the same.
                await self._close(name, sent)
            raise
        run.journal.keep_batch(name, asdict(sent))

    async def _look_at(self, name: str, sent: Sent) -> None:
        service, known = self._service, [one["id"] for one in self._run.journal.batches().values()]
        ids = [sent.id] if sent.id else await service.candidates(name, len(sent.keys), sent.since, known)
        for batch_id in ids:
            try:
                results = await service.results(batch_id)
            except ProviderError as error:
                if error.fault == "not_found":
                    await self._close(name, sent)
                raise
            if results is None:
                return
            if isinstance(results, str):
                await self._close(name, sent)
                raise ProviderError(results)
            await self._take(results, set(sent.keys), is_sure=sent.id is not None)
        await self._close(name, sent)

    async def _take(self, results: Iterator[Result], keys: set[str], is_sure: bool) -> None:
        for result in results:
            if result.id in keys:
                keys.remove(result.id)
                await self._keep(result)
        for key in keys if is_sure else ():
            await self._keep(Result(key, error="The batch left this row out. Run it again.", is_passing=True))

    async def _keep(self, result: Result) -> None:
        run, cost = self._run, None
        if run.journal.find(result.id):
            return
        if result.usage:
            cost = (full := await prices.cost(run.model, result.usage)) and full * SHARE_OF_PRICE
            run.allowance.count(result.usage, cost)
            run.tally.add(result.usage, cost)
        tried = Attempt(result.text, result.stop, error=result.error)
        error, later = await asyncio.to_thread(verdict, tried, run.plan.schema)
        if (later or result.is_passing) and result.id not in self._again:
            self._again[result.id] = later
            run.first_tries[result.id] = Answer(result.text, error, result.usage, cost)
        else:
            run.keep(result.id, Answer(result.text, error, result.usage, cost))

    async def _close(self, name: str, sent: Sent) -> None:
        await self._run.allowance.close()
        self._run.journal.drop_batch(name)
        if sent.reserved is not None:
            await asyncio.to_thread(partial(ledger.settle, self._run.allowance.account, sent.reserved, None))
