"""A run: count what is left to ask, ask it a few rows at a time, and put each answer in the journal as it comes."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from chatmd_jupyter.errors import ChatError, ProviderError
from chatmd_jupyter.messages import Message, Usage
from chatmd_jupyter.rows.attempt import Attempt, ValidatorBug, attempt, limited, verdict, without_retries
from chatmd_jupyter.rows.journal import Answer, Journal
from chatmd_jupyter.rows.pace import Pace
from chatmd_jupyter.rows.plan import Plan, Row
from chatmd_jupyter.rows.progress import Tally
from chatmd_jupyter.spending.allowance import Allowance

#: Takes a row, the messages of a second try, and a limit on the reply.
Sender = Callable[[Row, Sequence[Message], int | None], Awaitable[Attempt]]

# No other row would fare better.
_FATAL = ("auth", "not_found", "rate_limit")
# A row's own text can cause a 403 or a dropped connection. After this many rows in a row, it was not the text.
_MOST_FORBIDDEN, _MOST_UNREACHABLE = 20, 3
_READ_AHEAD = 32


@dataclass(frozen=True)
class Work:
    """Different requests, and an estimate of their input."""

    requests: int = 0
    tokens: int = 0


class _NotSent(Exception):
    """The run was stopped while the row waited."""


def survey(rows: Iterable[Row], journal: Journal, tally: Tally, is_stopped: Callable[[], bool]) -> Work:
    """Count the rows, and return what has no answer yet. It reads files, so it belongs on a thread."""
    requests = tokens = 0
    for row in rows:
        if is_stopped():
            break
        tally.rows += 1
        if row.key is None:
            tally.known, tally.errors = tally.known + 1, tally.errors + (row.problem is not None)
        elif found := journal.find(row.key):
            tally.known, tally.errors = tally.known + 1, tally.errors + (found.error is not None)
            tally.has_answer |= found.error is None
        elif journal.is_first(row.key):
            requests, tokens = requests + 1, tokens + row.tokens
    tally.done = tally.known
    return Work(requests, tokens)


class Run:
    def __init__(self, plan: Plan, journal: Journal, tally: Tally, jobs: int, sender: Sender | None = None) -> None:
        assert plan.model is not None
        self.plan, self.journal, self.tally, self.model = plan, journal, tally, without_retries(plan.model)
        self.allowance = Allowance(self.model, plan.prepared.caps, plan.settings.lock.max_cost, jobs)
        #: What stopped it, if that was neither the user nor a cap.
        self.failure: ChatError | None = None
        self._jobs, self._send = jobs, sender or self._send_here
        self._limits = plan.model.limits
        self._pace = Pace(jobs, self._limits)
        #: The rows that wait for each request that is under way.
        self.waiting: Counter[str] = Counter()
        #: The failed first try of each request that is due a second.
        self.first_tries: dict[str, Answer] = {}
        self._faults_in_a_row: Counter[str] = Counter()

    async def price(self, work: Work, reply_tokens: float) -> float | None:
        rates = await self.allowance.rates(work.tokens // max(work.requests, 1))
        return rates and work.tokens * rates[0] + work.requests * reply_tokens * rates[1]

    async def unanswered(self, rows: Iterable[Row]) -> AsyncIterator[Row]:
        """Each request once, until the run is stopped. It counts as under way until it is kept."""
        left = (row for row in rows if row.key and self.journal.is_wanted(row.key))
        while self.tally.stopped is None and (some := await asyncio.to_thread(lambda: [*islice(left, _READ_AHEAD)])):
            for row in some:
                assert row.key is not None
                if row.key not in self.waiting and (found := self.journal.find(row.key)):
                    self._count(1, found)
                    continue
                self.waiting[row.key] += 1
                if self.waiting[row.key] == 1 and self.tally.stopped is None:
                    yield row

    async def ask(self, rows: Iterable[Row]) -> None:
        room = asyncio.Semaphore(self._jobs)
        async with asyncio.TaskGroup() as tasks:
            try:
                async for row in self.unanswered(rows):
                    await room.acquire()
                    tasks.create_task(self._answer(row)).add_done_callback(lambda _: room.release())
            except (ChatError, OSError) as error:  # The rows in flight are paid for, and may land.
                self.stop(ChatError(str(error)))

    def keep(self, key: str, answer: Answer) -> None:
        is_sound = isinstance(answer.error, ValidatorBug)
        self.journal.keep(key, replace(answer, error=None) if is_sound else answer, self.model.label)
        self.first_tries.pop(key, None)
        self._count(self.waiting.pop(key, 0), answer)

    def give_up(self) -> None:
        """A row whose second try never came was asked all the same, and has its first as its error."""
        for key, first in list(self.first_tries.items()):
            self.keep(
                key, replace(first, error=f"{first.error} It got no second try. {self.tally.stopped or ''}".strip())
            )

    def stop(self, error: ChatError) -> None:
        if self.tally.stopped is None:
            self.tally.stopped, self.failure = str(error), error

    def _count(self, rows: int, answer: Answer) -> None:
        self.tally.done += rows
        self.tally.has_answer |= answer.error is None
        self.tally.errors += rows * (answer.error is not None)

    async def _answer(self, row: Row) -> None:
        assert row.key is not None
        paid = Tally()
        try:
            tried = await self._patiently(row, (), paid)
            error, again = await self._verdict(tried)
            if again:
                self.first_tries[row.key] = Answer(tried.text, error, paid.usage, paid.cost)
                tried = await self._patiently(row, again, paid)
                self.tally.notices["Some answers did not fit the schema, and were asked for again."] = None
                error, _ = await self._verdict(tried)
            self.keep(row.key, Answer(tried.text, error, paid.usage, paid.cost))
        except _NotSent:
            pass
        except ChatError as failure:
            self.stop(failure)

    async def _verdict(self, tried: Attempt) -> tuple[str | None, tuple[Message, ...]]:
        # A schema's validators are the user's code, which must not hold up the request loop.
        schema = self.plan.schema
        return await asyncio.to_thread(verdict, tried, schema) if schema else verdict(tried, None)

    async def _patiently(self, row: Row, later: Sequence[Message], paid: Tally) -> Attempt:
        retries = 0
        while True:
            async with self._pace.place() as left_in:
                tried = await self._paid(row, later, paid)
                if tried.is_passing and tried.fault == "rate_limit":
                    if self._pace.slow_down(left_in, tried.retry_after):
                        self.tally.status = "slowed by a rate limit"
                        continue
                    retries = self._limits.retries
                elif tried.error is None:
                    self._pace.went_well()
                    self._faults_in_a_row.clear()
                    self.tally.status = self.tally.status if self._pace.is_slowed else ""
            pause = tried.retry_after or self._limits.retry_seconds * 2**retries * random.uniform(1, 1.25)
            if not tried.is_passing or retries >= self._limits.retries or pause > self._limits.longest_retry_seconds:
                if tried.fault and self._is_fatal(tried):
                    self.stop(ProviderError(str(tried.error), tried.fault))
                    raise _NotSent
                return tried
            retries += 1
            await asyncio.sleep(pause)

    def _is_fatal(self, tried: Attempt) -> bool:
        if tried.is_forbidden:
            # Once the key has worked, no number of these stops it: a resumed run meets all its refused rows first.
            self._faults_in_a_row["forbidden"] += 1
            return not self.tally.has_answer and self._faults_in_a_row["forbidden"] >= _MOST_FORBIDDEN
        if tried.fault == "unreachable":
            self._faults_in_a_row["unreachable"] += 1
            return not self.tally.has_answer or self._faults_in_a_row["unreachable"] >= _MOST_UNREACHABLE
        return tried.fault in _FATAL

    async def _paid(self, row: Row, later: Sequence[Message], paid: Tally) -> Attempt:
        if self.tally.stopped is not None:
            raise _NotSent
        tokens = row.tokens + sum(len(str(message.parts)) // 4 for message in later)
        grant = await self.allowance.admit(tokens)
        usage: Usage | None = None
        cost: float | None = None
        try:
            if self.tally.stopped is not None:
                raise _NotSent
            self.tally.began = self.tally.began or time.monotonic()
            # If it is cancelled, its input is paid for all the same.
            usage, cost = Usage(tokens), await self.price(Work(1, tokens), 0)
            tried = await self._send(row, later, grant.reply)
            usage, cost = tried.usage, tried.cost
        finally:
            self.allowance.settle(grant, usage, cost)
            for tally in (self.tally, paid) if usage else ():
                tally.add(usage, cost)
        self.tally.notices |= dict.fromkeys(tried.notices[: max(0, 10 - len(self.tally.notices))])
        return tried

    async def _send_here(self, row: Row, later: Sequence[Message], reply: int | None) -> Attempt:
        tried = await attempt(limited(self.model, reply), self.plan.form, row.cells, later, row.tokens, self.tally)
        if self.model.service.warm:  # Its imports are done, and each further call would cost a trip to a thread.
            self.model = replace(self.model, service=replace(self.model.service, warm=None))
        return tried
