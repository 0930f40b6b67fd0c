"""One model's answer to a turn: requests and tool calls, until the model is done."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from chatmd_jupyter.context.fitting import estimate
from chatmd_jupyter.context.stages import build
from chatmd_jupyter.document.calls import pending_call, result_block
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.native import with_native
from chatmd_jupyter.document.record import now
from chatmd_jupyter.engine.answering.step import Step
from chatmd_jupyter.engine.answering.typed_answer import Objection, TypedAnswer
from chatmd_jupyter.engine.continuation import continued_text
from chatmd_jupyter.engine.events import Started, StepEnded, ToolEnded, ToolStarted, TurnEvent
from chatmd_jupyter.engine.job import Job, Stopped
from chatmd_jupyter.engine.preparing import window
from chatmd_jupyter.engine.preparing.prepare import Prepared
from chatmd_jupyter.engine.reply import Reply
from chatmd_jupyter.errors import ChatError, ProviderError
from chatmd_jupyter.messages import (
    Finished,
    Message,
    Notice,
    ProviderEvent,
    Request,
    Status,
    StopReason,
    TextDelta,
    Thinking,
    ThinkingDelta,
    ToolCall,
    ToolRan,
    ToolResult,
    Usage,
)
from chatmd_jupyter.spending.budget import Budget
from chatmd_jupyter.tools.toolbox import failed

_NOT_RUN = {"step_limit": "Not run: the turn reached its limit of tool steps.", "stopped": "Stopped by the user."}


class Answering:
    """`tell` gets every event but `Ended`. Whatever goes wrong, `run` returns the text that came before it."""

    def __init__(
        self,
        prepared: Prepared,
        job: Job[Any],
        budget: Budget,
        tell: Callable[[TurnEvent], None],
        run_call: Callable[[ToolCall], Awaitable[ToolResult]],
    ) -> None:
        #: What the caller's own `approve` raised. It is the caller's to get, once the reply is kept.
        self.raised: Exception | None = None
        self._prepared, self._job, self._tell, self._run_call = prepared, job, tell, run_call
        self._sources, self._budget = prepared.sources, budget
        self._steps: list[Step] = []
        self._transcript: list[Block] = []
        self._finishes: list[Finished] = []
        self._told: set[str] = set()
        self._error: ChatError | None = None
        self._clock = time.monotonic()
        self._typed = TypedAnswer(prepared.options.schema, prepared.has_second_try) if prepared.options.schema else None

    async def run(self) -> Reply:
        prepared = self._prepared
        earlier = continued_text(prepared.first.request)
        first = self._begin_step(continues=bool(earlier))
        self._tell(Started(prepared.label, prepared.origin, tuple(first.parser.feed(earlier))))
        self._notice(*prepared.notices)
        try:
            reply = self._reply(await self._converse())
        except Stopped:
            reply = self._reply("stopped")
        if prepared.options.record is not None:
            try:
                await asyncio.to_thread(prepared.record, reply.transcript, reply.stop_reason)
            except (ChatError, OSError) as error:
                self._tell(notice := Notice(f"The turn was not recorded: {error}"))
                reply = replace(reply, notices=(*reply.notices, notice.text))
        return reply

    async def _converse(self) -> StopReason:
        prepared = self._prepared
        if prepared.toolbox.servers:
            self._tell(Status("Starting tools"))
            async with self._job.stoppable():
                self._notice(*await prepared.toolbox.start_servers())
            self._sources = replace(self._sources, tools=prepared.toolbox.specs)
        if (pending := pending_call(prepared.asked.document.blocks)) is not None:
            (result,) = await self._run_calls([pending], None)
            self._sources = replace(self._sources, late_result=result)
        tool_steps = 0
        while not self._job.stopped:
            finished = await self._ask()
            step = self._steps[-1]
            finished = replace(finished, stop_reason=(stop := self._stop_reason(step, finished, tool_steps)))
            if stop == "step_limit":
                self._notice(f"Stopped after {tool_steps} tool steps, the limit (limits.tool_steps in chatmd.toml).")
            if self._typed and stop == "end":
                if objection := await self._typed.objection(step):
                    self._ask_again(finished, objection)
                    continue
                finished = replace(finished, stop_reason=(stop := "error" if self._typed.has_failed else "end"))
            self._end_step(finished)
            excuse = None if stop == "tool_use" else _NOT_RUN.get(stop, "Not run: the reply was cut short.")
            results = await self._run_calls(step.calls, excuse)
            if stop != "tool_use":
                return stop
            tool_steps += 1
            steps = (*self._sources.steps, step.message(), Message("user", tuple(results)))
            self._sources = replace(self._sources, steps=steps)
            self._begin_step()
        return "stopped"

    def _ask_again(self, finished: Finished, objection: Objection) -> None:
        self._notice(objection.notice)
        self._steps[-1].rejected = True
        self._end_step(finished)
        steps = (*self._sources.steps, self._steps[-1].message(), objection.message)
        self._sources = replace(self._sources, steps=steps)
        self._begin_step()

    async def _ask(self) -> Finished:
        finished, is_second_try = None, any(step.rejected for step in self._steps)
        try:
            async with self._job.stoppable():
                request = await self._request()
                await self._job.caught_up()
                async for event in self._prepared.source(request, self._budget, is_second_try):
                    if isinstance(event, Finished):
                        self._finishes.append(finished := event)
                    else:
                        self._take(event)
                await self._gauge(request, finished)
            self._error = None if finished else ProviderError("The reply ended without its last event.", "cut")
        except Stopped:
            return finished or Finished("stopped")
        except ChatError as error:
            self._error = error
        except Exception as error:  # Even a bug must not lose the text that came before it.
            self._error = ChatError(f"The request failed unexpectedly: {type(error).__name__}: {error}")
            self._error.__cause__ = error
        return finished or Finished("error" if self._steps[-1].is_empty else "incomplete")

    async def _gauge(self, request: Request, finished: Finished | None) -> None:
        step, model = self._steps[-1], self._prepared.model
        if finished and model and not step.is_empty and (size := await window.window_of(model)):
            usage = finished.usage or Usage(estimate(request), len(step.text) // 4)
            step.full = round((usage.input_tokens + usage.output_tokens) / size, 3)
            if step.full >= window.WARN_AT and not step.calls and not self._prepared.options.literal:
                self._notice(window.warning(step.full))

    async def _request(self) -> Request:
        if self._sources is self._prepared.sources:
            return self._prepared.first.request
        built = await asyncio.to_thread(build, self._sources)
        self._notice(*built.notices)
        return built.request

    def _take(self, event: ProviderEvent) -> None:
        step = self._steps[-1]
        match event:
            case TextDelta(text):
                step.pieces.append(text)
                self._tell(event)
                for parsed in step.parser.feed(text):
                    self._tell(parsed)
            case ThinkingDelta(text):
                step.thoughts.append(text)
                self._tell(event)
            case Thinking() | ToolCall():
                step.add(event)
            case ToolRan(call, result):
                step.add(call)
                self._end_step(Finished("tool_use"))
                self._tell(ToolStarted(call))
                self._end_call(result)
                self._begin_step()
            case Notice(text):
                self._notice(text)
            case Status():
                self._tell(event)

    def _stop_reason(self, step: Step, finished: Finished, tool_steps: int) -> StopReason:
        stop = finished.stop_reason
        if step.calls and stop in ("end", "tool_use"):
            return "tool_use" if tool_steps < self._prepared.tool_steps else "step_limit"
        if self._typed and stop == "end":  # An empty answer does not fit, and gets its second try.
            return stop
        if step.is_empty and not step.continues and not self._transcript and stop not in ("stopped", "error"):
            self._error = self._error or ChatError(_why_empty(self._prepared.label, stop))
            return "error" if stop in ("end", "tool_use") else stop
        if stop == "end" and not (step.text.strip() or step.continues or self._transcript):
            self._notice(f"{self._prepared.label} only thought, and gave no answer. Ask again.")
            return "incomplete"
        return "end" if stop == "tool_use" else stop

    def _begin_step(self, continues: bool = False) -> Step:
        self._steps.append(Step(self._prepared.home.folder, continues))
        return self._steps[-1]

    def _end_step(self, finished: Finished) -> None:
        step, prepared = self._steps[-1], self._prepared
        self._clock = time.monotonic()
        for parsed in step.parser.finish():
            self._tell(parsed)
        if not step.is_empty:
            record = {"model": prepared.label, "origin": prepared.origin, **prepared.freshness}
            record["schema"] = prepared.options.schema and prepared.options.schema.digest
            block = step.block({key: value for key, value in record.items() if value}, finished, self._clock)
            if prepared.model:
                block = with_native(block, step.kept, prepared.model.spec, prepared.home.assets)
            self._transcript.append(block)
            self._tell(StepEnded(block, tuple(step.calls)))

    async def _run_calls(self, calls: list[ToolCall], excuse: str | None) -> list[ToolResult]:
        """Every call gets a result, whatever happens, or no provider would accept the history."""
        results = []
        for call in calls:
            self._tell(ToolStarted(call))
            results.append(await self._result_of(call) if excuse is None else failed(call, excuse))
            self._end_call(results[-1])
        return results

    async def _result_of(self, call: ToolCall) -> ToolResult:
        try:
            return await self._run_call(call)
        except Stopped:
            pass
        except Exception as error:
            self.raised = error
            self._job.stop()
        finally:
            self._clock = time.monotonic()
        return failed(call, _NOT_RUN["stopped"])

    def _end_call(self, result: ToolResult) -> None:
        block = result_block(result, self._prepared.home.assets)
        self._transcript.append(block)
        self._tell(ToolEnded(result, block))

    def _notice(self, *texts: str) -> None:
        for text in texts:
            if text not in self._told:
                self._told.add(text)
                self._steps[-1].notices.append(text)
                self._tell(Notice(text))

    def _reply(self, stop: StopReason) -> Reply:
        costs = [finished.cost for finished in self._finishes if finished.cost is not None]
        said = [step for step in self._steps if not (step.rejected and self._steps[-1].text)]
        reply = Reply(
            text="\n\n".join(text for step in said if (text := step.text)),
            blocks=[block for step in said for block in step.parser.blocks],
            stop_reason=stop,
            model=self._prepared.label,
            usage=Usage.total(finished.usage for finished in self._finishes),
            cost=sum(costs) if costs and len(costs) == len(self._finishes) else None,
            seconds=max(0, self._clock - self._steps[0].began),
            thinking="\n\n".join(text for step in self._steps if (text := "".join(step.thoughts))),
            notices=tuple(notice for step in self._steps for notice in step.notices),
            error=self._error,
            origin=self._prepared.origin,
            transcript=tuple(self._transcript),
            full=self._steps[-1].full,
            time=next((block.record["time"] for block in reversed(self._transcript) if "time" in block.record), now()),
        )
        return self._typed.added_to(reply) if self._typed else reply


def _why_empty(model: str, stop: StopReason) -> str:
    if stop == "refusal":
        return f"{model} refused to answer. Reword the prompt, or ask another model."
    if stop == "length":
        return f"{model} reached the token limit before it wrote anything. Raise max tokens, or lower the effort."
    return f"{model} sent an empty reply. Ask again, or ask another model."
