"""The one conversation behind every door. A door chooses its store and its host, and shows its events."""

import asyncio
import secrets
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from chatmd_jupyter.context.consent import Consents
from chatmd_jupyter.context.files.copies import Copies
from chatmd_jupyter.context.fingerprint import freshness, still_holds
from chatmd_jupyter.context.instructions import with_system
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.turns import (
    OpenTurn,
    carried_on,
    checked_prompt,
    open_turn,
    with_literal_prompt,
    with_prompt,
)
from chatmd_jupyter.engine import compaction
from chatmd_jupyter.engine.answering.loop import Answering
from chatmd_jupyter.engine.events import Ended, Started, TurnEvent
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.job import Job, Line, Stopped
from chatmd_jupyter.engine.options import NO, YES, Options, Question
from chatmd_jupyter.engine.preparing.describing import IsMissed, with_variables
from chatmd_jupyter.engine.preparing.prepare import Prepared, is_unrecorded, prepare
from chatmd_jupyter.engine.preparing.preview import Preview
from chatmd_jupyter.engine.preparing.secrets import fetch_secret
from chatmd_jupyter.engine.reply import Reply
from chatmd_jupyter.engine.store import MemoryStore, Store
from chatmd_jupyter.engine.turn import News, Turn, waited_for
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import TextDelta, ToolCall, ToolResult
from chatmd_jupyter.spending.budget import Budget
from chatmd_jupyter.spending.ledger import account_of
from chatmd_jupyter.storage.assets import fetch_missing
from chatmd_jupyter.tools.approval import Approval
from chatmd_jupyter.tools.toolbox import failed

Opener = Callable[[Document], OpenTurn]


class Conversation:
    """Owns its settings, approvals, consents and folder. It answers one turn at a time, and the others queue.

    `overrides` are fields of Options.
    """

    def __init__(self, store: Store, host: Host, options: Options) -> None:
        self.store, self.host, self.options = store, host, options
        self._line = Line()
        self._consents, self._copies = Consents(), Copies()
        self._always: set[Hashable] = set()
        #: The steps of a summary that has not reached the chat, as after a page's reload. They are not paid for again.
        self._summary_steps: dict[Hashable, Reply] = {}
        #: Stands beside its requests in the ledger.
        self.id = secrets.token_hex(8)

    def ask(self, prompt: str | None = None, **overrides: Any) -> Turn:
        """With no prompt, answer the turn that stands open in the chat."""
        return self._turns(self._opener(prompt), replace(self.options, **overrides))[0]

    def carry_on(self, **overrides: Any) -> Turn:
        """Continue the last reply, with its own model unless the options name one."""
        return self._turns(carried_on, replace(self.options, **overrides))[0]

    def compare(self, models: Sequence[str], prompt: str | None = None, **overrides: Any) -> list[Turn]:
        """Ask the models at once, without tools: several of them must not each act on the user's kernel and files."""
        return self._turns(self._opener(prompt), replace(self.options, **overrides), models)

    def compact(self, **overrides: Any) -> Turn:
        """Add a summary, from which the chat carries on. It is the reply's text, and its transcript's one block."""
        turn = Turn(Job(lambda _: self._compact(turn, replace(self.options, **overrides)), self._line))
        return turn

    def preview(self, prompt: str | None = None, **overrides: Any) -> Preview:
        """What `ask` would send. Nothing is written and nobody is asked; MCP servers start, to list their tools."""
        options = replace(self.options, **overrides, dry_run=True)

        async def look(job: Job[News]) -> Preview:
            prepared = await self._prepared(await self._opened(job, self._opener(prompt), options), options, True)
            problems = await prepared.toolbox.start_servers()
            request, notices = prepared.first.request, (*prepared.notices, *problems)
            preview = Preview(request.messages, request.system, prepared.toolbox.specs, prepared.model, notices)
            return replace(preview, temperature=request.temperature, schema=request.schema)

        return waited_for(look)

    async def prepared(self, job: Job[Any], prompt: str | None) -> Prepared:
        """All that `ask` would need, for a caller who sends requests of its own. The chat is left as it is."""
        options = replace(self.options, dry_run=True)
        return (await self._ready(job, await self._opened(job, self._opener(prompt), options), options, ()))[0]

    def is_stale(self, record: Mapping[str, Any], prompt: str | None = None) -> bool:
        """Whether the reply with that record answered something else than `prompt` would ask now."""

        def differs(asked: OpenTurn) -> bool:
            return not still_holds(record, freshness(asked.document.blocks, self.store.home.folder))

        async def look(job: Job[News]) -> bool:
            asked = await self._opened(job, self._opener(prompt), replace(self.options, dry_run=True), differs)
            return await asyncio.to_thread(differs, asked)

        return waited_for(look)

    def forget_approvals(self) -> None:
        """Take every "Always" back."""
        self._always.clear()

    def record(self, prompt: str, transcript: Sequence[Block]) -> None:
        """Add to the recording a reply that the door had kept, as if it had just been given."""
        options = replace(self.options, dry_run=True)

        async def look(job: Job[News]) -> None:
            asked = await self._opened(job, self._opener(prompt), self.options)
            prepared = await self._prepared(asked, options, False)
            await asyncio.to_thread(prepared.record, transcript, transcript[-1].record.get("stop", "end"))

        waited_for(look)

    def fork(self, document: Document | None = None, **overrides: Any) -> "Conversation":
        """A conversation in memory that starts from this one's text, or from `document`, and its consents."""
        if document is None:
            document = waited_for(lambda _: self.store.read())
        store = MemoryStore(document, self.store.home.folder.absolute())
        forked = Conversation(store, self.host, replace(self.options, **overrides))
        forked._consents, forked._copies, forked.id = self._consents, self._copies, self.id
        return forked

    def through(self, store: Store, host: Host, options: Options) -> "Conversation":
        """This very conversation, with its queue and approvals, as another cell, page or save reaches it."""
        same = copy(self)
        same.store, same.host, same.options = store, host, options
        return same

    def _opener(self, prompt: str | None) -> Opener:
        if prompt is None:
            path = self.store.home.path
            return partial(open_turn, name=path.name if path else "The conversation")
        return partial(with_prompt, prompt=checked_prompt(prompt))

    def _turns(self, opener: Opener, options: Options, models: Sequence[str] = ()) -> list[Turn]:
        job: Job[News] = Job(lambda _: self._answer(turns, opener, options, models), self._line)
        turns = [Turn(job) for _ in models or [""]]
        return turns

    async def _answer(self, turns: list[Turn], opener: Opener, options: Options, models: Sequence[str]) -> None:
        job, running = turns[0].job, list(turns)
        answers: list[Answering] = []

        async def run(lane: int, turn: Turn) -> None:
            turn.outcome = await self.store.end(lane, await answers[lane].run())
            if len(running) > 1:
                running.remove(turn)
                job.post((turn, Ended(turn.outcome)))

        try:
            async with AsyncExitStack() as held:
                await self._take_turn(job, held)
                async with job.stoppable():
                    every = await self._ready(job, await self._opened(job, opener, options), options, models)
                await self.store.begin(every[0].asked, every[0].freshness["fingerprint"], job.stop)
                answers += map(self._answering, range(len(turns)), turns, every)
                await asyncio.gather(*map(run, range(len(turns)), turns))
        except Stopped:
            for turn in turns:
                turn.outcome = Reply("", [], "stopped", "")
                job.post((turn, Started("")))
        # The last to end waits until the chat is free again, for a caller who asks anew at this event.
        for turn in running:
            job.post((turn, Ended(turn.reply)))
        if raised := next((answer.raised for answer in answers if answer.raised), None):
            raise raised

    async def _compact(self, turn: Turn, options: Options) -> None:
        job = turn.job

        async def ask(request: OpenTurn, max_tokens: int) -> Reply:
            (one,) = await self._ready(
                job, request, replace(options, literal=True, system=None, schema=None, max_tokens=max_tokens), ()
            )
            key = one.label, *(block.text for block in request.document.blocks)
            if not (reply := self._summary_steps.get(key)):
                reply = await Answering(one, job, budget.confirmed, lambda _: None, no_tool).run()
            if reply.whole and reply.text.strip():
                self._summary_steps[key] = reply
            return reply

        async def no_tool(call: ToolCall) -> ToolResult:
            return failed(call, "There are no tools. Write the summary.")

        turn.outcome = Reply("", [], "stopped", "")
        job.post((turn, Started("")))
        with suppress(Stopped):
            async with AsyncExitStack() as held:
                await self._take_turn(job, held)
                asked = compaction.answered(await self.store.read())
                prepared = await self._prepared(asked, replace(options, dry_run=True), False)
                budget = self._budget(job, prepared)
                turn.outcome, end = await compaction.summarise(
                    prepared, budget, ask, lambda status: job.post((turn, status))
                )
                for summary in turn.outcome.transcript:
                    job.post((turn, TextDelta(summary.text)))
                    try:
                        await self.store.insert(asked.document.blocks[:end], summary)
                        self._summary_steps.clear()
                    except ChatError as error:
                        turn.outcome = replace(turn.outcome, error=error, stop_reason="error")
        job.post((turn, Ended(turn.reply)))

    async def _take_turn(self, job: Job[News], held: AsyncExitStack) -> None:
        async with job.stoppable():
            await held.enter_async_context(job.first_in_line())
            await held.enter_async_context(self.store.held())

    async def _opened(
        self, job: Job[News], opener: Opener, options: Options, is_missed: IsMissed | None = None
    ) -> OpenTurn:
        """The turn as it will be kept: with the call's system prompt, and the snapshots of its variables."""
        asked = opener(await self.store.read())
        if (home := self.store.home).path and not options.literal:
            await asyncio.to_thread(fetch_missing, [block.source for block in asked.document.blocks], home.folder)
        if not options.links:
            asked = with_literal_prompt(asked)
        if options.system:
            asked = with_system(asked, options.system)
        if options.literal:
            return asked
        return await with_variables(
            asked,
            options.describe or self.host.describe,
            lambda work: job.errand(partial(self.host.run, work)),
            None if options.dry_run else home.assets,
            is_missed or partial(is_unrecorded, home=home, call=options, host=self.host),
            options.variables,
        )

    async def _ready(self, job: Job[News], asked: OpenTurn, options: Options, models: Sequence[str]) -> list[Prepared]:
        """What each model is to be sent, once the user has had a say on files from outside the folder."""
        lanes = [replace(options, model=model) for model in models] or [options]
        for lane in lanes:
            await fetch_secret(job, asked, lane, self.host)
        every = [await self._prepared(asked, lane, not models) for lane in lanes]
        path, agreed = self.store.home.path, []
        for file in every[0].withheld:
            text = f"Text above your prompt links {file}, which is outside this chat's folder. Send it to the model?"
            if await self._question(job, options, Question(text, ((YES, "Send"), (NO, "Leave out")))) == YES:
                agreed.append(file)
        if linked := [*agreed, *(every[0].first.linked if any(one.model for one in every) else ())]:
            await asyncio.to_thread(self._consents.add, path, linked)
        return [await self._prepared(asked, lane, not models) for lane in lanes] if agreed else every

    async def _prepared(self, asked: OpenTurn, options: Options, tools: bool) -> Prepared:
        prepared = await asyncio.to_thread(
            prepare, asked, self.store.home, options, self.host, self._consents, self._copies, tools
        )
        return replace(prepared, notices=(*self.store.notices, *prepared.notices))

    async def _question(self, job: Job[News], options: Options, question: Question) -> str:
        answer = await job.errand(partial(options.ask or self.host.ask, question))
        if answer and answer not in (values := [value for value, _ in question.choices]):
            warnings.warn(f"The answer {answer!r} counts as a no. Return one of {values}.", stacklevel=1)
        return str(answer)

    def _answering(self, lane: int, turn: Turn, prepared: Prepared) -> Answering:
        job, take, turn.asked = turn.job, self.store.take, prepared.asked
        approval = Approval(prepared.options.allow, self._always, partial(self._question, job, prepared.options))

        def tell(event: TurnEvent) -> None:
            take(lane, event)
            job.post((turn, event))

        async def run_call(call: ToolCall) -> ToolResult:
            await self.store.flush()
            async with job.stoppable():
                await job.caught_up()
                return await prepared.toolbox.run(call, approval, job.errand, self.host.run)

        return Answering(prepared, job, self._budget(job, prepared), tell, run_call)

    def _budget(self, job: Job[News], prepared: Prepared) -> Budget:
        account = account_of(self.id, self.store.home.path, prepared.options.thread, prepared.asked.document)
        return Budget(account, prepared.caps, self._always, partial(self._question, job, prepared.options))
