"""What a door asks for, and the steps of doing it."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from chatmd_jupyter.document.footer import price
from chatmd_jupyter.document.turns import checked_prompt
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.job import Job, Line, Stopped
from chatmd_jupyter.engine.options import NO, YES, Options, Question
from chatmd_jupyter.engine.stopping import stop_on_interrupt
from chatmd_jupyter.errors import ChatError, InvalidAnswer
from chatmd_jupyter.messages import Usage
from chatmd_jupyter.rows import held, recorded
from chatmd_jupyter.rows.batching import SHARE_OF_PRICE, Batching, under_way
from chatmd_jupyter.rows.journal import Answer, Journal
from chatmd_jupyter.rows.plan import Plan, Row, plan
from chatmd_jupyter.rows.progress import Bar, Tally
from chatmd_jupyter.rows.run import Run, Sender, Work, survey
from chatmd_jupyter.spending.allowance import CapReached

INTERRUPTED = "It was interrupted."


class Source:
    """A table. Its rows are read several times, on threads, so that none need stay in memory."""

    columns: Sequence[str]

    def values(self, names: Sequence[str]) -> Iterable[Sequence[object]]:
        raise NotImplementedError

    def rows(self, plan: Plan) -> Iterable[Row]:
        return map(plan.form.row, self.values(plan.form.template.names))

    def sender(self, plan: Plan) -> Sender | None:
        """For a table whose rows are asked where they are."""
        return None


@dataclass(frozen=True)
class Order:
    prompt: str | Path
    options: Options
    images: Sequence[str] = ()
    jobs: int = 8
    trial: int | None = None
    progress: bool | None = None
    batch: bool = False
    host: Host = field(default_factory=Host)

    def __post_init__(self) -> None:
        for name, count in [("jobs", self.jobs), ("trial", 1 if self.trial is None else self.trial)]:
            if type(count) is not int or count < 1:
                raise ChatError(f"{name} must be a whole number above 0; {count!r} is not.")


def prompt_or_file(given: str | Path) -> str | Path:
    is_file = isinstance(given, Path) or (isinstance(given, str) and given.endswith(".chat.md") and "{" not in given)
    return Path(given).expanduser().absolute() if is_file else checked_prompt(given)


@dataclass(frozen=True, slots=True)
class Outcome:
    """`text` is the reply, also where it gave no value."""

    value: Any = None
    error: str | None = None
    text: str = ""
    is_left: bool = False


@dataclass
class Asking:
    """Wait for it or await it, and then read its `outcomes` while the journal is open."""

    order: Order
    source: Source
    journal: Journal
    tally: Tally = field(default_factory=Tally)
    #: After a trial, the dollars that the whole table would cost.
    estimate: float | None = None
    plan: Plan | None = None
    #: The keys of the answers that an interrupted run had left in this process.
    restored: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.order.batch and self.journal.path is None:
            raise ChatError("A batch can take a day, and needs a journal to outlast this process. Give journal too.")
        self._job: Job[None] = Job(self._work, Line())
        self.bar = Bar(self.tally, self.order.progress)

    def cancel(self) -> None:
        self._job.stop()

    def wait(self) -> None:
        try:
            with stop_on_interrupt(self):
                for _ in self._job:
                    self.bar.draw()
        finally:
            self.bar.end()
        if self.plan is None:
            raise KeyboardInterrupt
        if self._job.stopped:  # Also after the last answer, since the caller's next step may spend too.
            self.tally.stopped = INTERRUPTED

    async def wait_async(self) -> None:
        async def draw() -> None:
            while self.bar.shown:
                self.bar.draw()
                await asyncio.sleep(0.1)

        drawing = asyncio.create_task(draw())
        try:
            await self._job.wait()
        finally:
            drawing.cancel()
            self.bar.end()

    def rows(self) -> Iterator[Row]:
        """Those of a trial go as far as the last one that it asks, since empty ones do not count."""
        assert self.plan is not None
        asked = 0
        for row in self.source.rows(self.plan):
            yield row
            if (asked := asked + (row.key is not None)) == self.order.trial:
                return

    def outcome(self, row: Row) -> Outcome:
        assert self.plan is not None
        if row.key is None:
            return Outcome(error=row.problem)
        if (answer := self.journal.find(row.key)) is None:
            return Outcome(is_left=True)
        try:
            return Outcome(None if answer.error else self.plan.value_of(answer.text), answer.error, answer.text)
        except InvalidAnswer as error:  # A validator has changed since, which the schema's JSON does not show.
            return Outcome(None, str(error), answer.text)

    async def _work(self, job: Job[None]) -> None:
        order, tally, run, played = self.order, self.tally, None, set[str]()
        try:
            async with job.stoppable():
                self.plan = made = await plan(
                    job, order.prompt, self.source.columns, order.images, order.options, order.host
                )
            tally.notices |= dict.fromkeys(made.prepared.notices)
            if made.model:
                tally.model = label = made.model.label
                if restored := await self._read(partial(held.restore, journal=self.journal, model=label)):
                    self.restored = restored
                    tally.notices[f"Answers from the interrupted run: {len(restored):,}."] = None
            if made.prepared.options.replay and (
                played := await self._read(partial(recorded.replay, made, journal=self.journal))
            ):
                tally.notices[f"Answers from {made.prepared.options.replay.name}: {len(played):,}."] = None
            work = await self._read(lambda rows: survey(rows, self.journal, tally, lambda: job.stopped))
            async with job.stoppable():
                if made.model:
                    run = Run(made, self.journal, tally, order.jobs, self.source.sender(made))
                    await self._ask(job, run, work)
        except Stopped:
            tally.stopped = INTERRUPTED
        finally:
            if run:
                run.give_up()
                await run.allowance.close()
        if run is None:
            return
        tally.notices |= dict.fromkeys(filter(None, [run.allowance.notice]))
        if run.failure and not tally.has_answer and not isinstance(run.failure, CapReached):
            raise run.failure
        if run.failure:
            await self._read(self._recount)
        if run.plan.prepared.options.record:
            try:
                await self._read(partial(recorded.record, run.plan, journal=self.journal, played=played))
            except (ChatError, OSError) as error:
                tally.notices[f"The rows were not recorded: {error}"] = None
        if order.trial:
            self.estimate = await self._estimate(run)

    async def _read(self, look: Callable[[Iterator[Row]], Any]) -> Any:
        return await asyncio.to_thread(lambda: look(self.rows()))

    def _recount(self, rows: Iterable[Row]) -> None:
        """A row that the run never reached has an answer if an equal one was asked."""
        done = errors = 0
        for row in rows:
            found = self.journal.find(row.key) if row.key else Answer(error=row.problem)
            done, errors = done + bool(found), errors + bool(found and found.error)
        self.tally.done, self.tally.errors = done, errors

    async def _ask(self, job: Job[None], run: Run, work: Work) -> None:
        waited_for = sum(len(sent.keys) for sent in under_way(run).values())
        if (new := work.requests - waited_for) > 0:
            await self._confirm(job, run, Work(new, work.tokens * new // work.requests))
        try:
            # Half the price is not worth a day's wait for a trial.
            if self.order.batch and not self.order.trial:
                await Batching(run).ask(partial(self._read, iter))
            elif work.requests:
                if waited_for:
                    await Batching(run).collect()
                await run.ask(await self._read(iter))
        except ChatError as error:
            run.stop(error)

    async def _price(self, run: Run, work: Work, reply_tokens: float) -> float | None:
        cost = await run.price(work, reply_tokens)
        return cost * SHARE_OF_PRICE if cost and self.order.batch else cost

    async def _confirm(self, job: Job[None], run: Run, work: Work) -> None:
        """Whoever gave `max_cost` has said what it may cost."""
        options, cost = self.order.options, await self._price(run, work, run.allowance.usual_reply) or 0
        if options.ask is None or options.max_cost is not None or cost <= run.model.limits.confirm_cost:
            return
        text = f"These {work.requests:,} requests to {run.model.label} will cost about {price(cost)}. Send them?"
        question = Question(text, ((YES, "Send"), (NO, "Do not send")), unattended=YES)
        if await job.errand(partial(options.ask, question)) != YES:
            raise ChatError(
                f"Nothing was sent, since it would cost about {price(cost)}. Give max_cost, or try a trial."
            )

    async def _estimate(self, run: Run) -> float | None:
        """The trial shows what a row takes, failed tries included, and how far our count of the input is off."""

        def measure() -> tuple[list[tuple[int, Usage, float | None]], list[int]]:
            tried = {row.key: row.tokens for row in self.rows() if row.key}
            found = [(tokens, self.journal.find(key)) for key, tokens in tried.items()]
            self.journal.forget_seen()
            return (
                [(tokens, one.usage, one.cost) for tokens, one in found if one and one.usage and one.usage != Usage()],
                [row.tokens for row in self.source.rows(run.plan) if row.key and self.journal.is_first(row.key)],
            )

        known, sizes = ([], []) if self._job.stopped else await asyncio.to_thread(measure)
        if not known:
            return None
        counted, usages, costs = zip(*known, strict=True)
        used = sum(usages, Usage())
        work = Work(len(sizes), round(sum(sizes) * used.input_tokens / sum(counted)))
        if (cost := await self._price(run, work, used.output_tokens / len(known))) is None and None not in costs:
            return float(sum(costs) / len(known) * len(sizes))  # No price is listed, but the server told each cost.
        return cost
