"""A request's way past the question of its price and past the caps: reserve the most it can cost, then settle."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from chatmd_jupyter.config import Model, Settings, gateway
from chatmd_jupyter.context.fitting import estimate
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Finished, Notice, ProviderEvent, Request, TextDelta, ThinkingDelta, ToolCall, Usage
from chatmd_jupyter.providers import prices
from chatmd_jupyter.spending import ledger
from chatmd_jupyter.spending.ledger import Account, Charge, Spent
from chatmd_jupyter.spending.standing import standing
from chatmd_jupyter.tools.approval import ALWAYS, NO, YES, Question

#: What a dollar of a cap allows a model whose price is not known.
TOKENS_A_DOLLAR = 100_000
_USUAL_REPLY, LONG_REPLY, SHORTEST_REPLY = 1000, 16_000, 32
# Dollars a token. A request that would be cheap even at this price does not wait for the price list.
_DEAREST = 200 / 1e6
_DEAR_REQUESTS = "dear requests"
MAX_COST = "max_cost (--max-cost in a command)"


@dataclass(frozen=True)
class Cap:
    dollars: float
    name: str
    cure: str


@dataclass(frozen=True)
class Caps:
    chat: Cap | None
    day: Cap | None

    @classmethod
    def of(cls, settings: Settings, max_cost: float | None) -> "Caps":
        """`max_cost` is the caller's, and takes the place of the user's setting. A lock holds over both."""
        if max_cost is not None and not (isinstance(max_cost, int | float) and max_cost >= 0):
            raise ChatError(f"max_cost must be a number of dollars, from 0; {max_cost!r} is not.")
        limits, lock = settings.limits, settings.lock

        def cap(name: str, own: float | None, locked: float | None, cure: str) -> Cap | None:
            if locked is not None and (own is None or locked <= own):
                return Cap(locked, name, f"It is fixed in {lock.path}: ask whoever looks after that file.")
            return None if own is None or own == math.inf else Cap(own, name, cure)

        own = limits.max_cost if max_cost is None else max_cost
        return cls(
            cap("this conversation's cap", own, lock.max_cost, f"Raise {MAX_COST}, or start another conversation."),
            cap("the day's cap", limits.daily_cost, lock.daily_cost, "Raise daily_cost under [limits] in chatmd.toml."),
        )


@dataclass(frozen=True)
class Budget:
    """`always` is the conversation's own set of the things that need no more questions."""

    account: Account
    caps: Caps
    always: set[Hashable]
    ask: Callable[[Question], Awaitable[str]]

    async def paid(
        self, model: Model, request: Request, send: Callable[[Model, Request], AsyncIterator[ProviderEvent]]
    ) -> AsyncIterator[ProviderEvent]:
        """The events of `send`, whose reply is limited to what the caps leave."""
        tokens, reserved, short = estimate(request), None, None
        await self.confirm(model, tokens)
        caps = [cap for cap in (self.caps.chat, self.caps.day) if cap]
        if caps and (model.entry.prices or not model.service.is_free):
            rates = await prices.rates(model, tokens)
            most = partial(self._most, model, tokens, rates)
            reserved, charge = await asyncio.to_thread(ledger.reserve, self.account, most)
            if charge.output_tokens < (model.max_tokens or LONG_REPLY):
                model = replace(model, max_tokens=charge.output_tokens, token_lock=charge.output_tokens)
                short = Notice("The reply was cut at what the cap on spending has left.")
        finished, written = None, 0
        try:
            if reserved is not None and rates is None:
                yield Notice(unpriced(model, min(cap.dollars for cap in caps)))
            async for event in send(model, request):
                if isinstance(event, Finished):
                    finished = event
                elif isinstance(event, TextDelta | ThinkingDelta | ToolCall):
                    written += len(str(event.arguments) if isinstance(event, ToolCall) else event.text)
                yield event
            is_cut = finished and finished.stop_reason == "length"
            if finished and is_cut and (why := short or await _cut_by_the_class(model, finished)):
                yield why
        finally:
            await self._settle(model, reserved, finished, Usage(tokens, written // 4) if written or finished else None)

    async def confirm(self, model: Model, tokens: int, requests: int = 1) -> None:
        """Ask the user if that many `tokens`, sent in that many `requests`, are dear. A no raises ChatError."""
        usage = Usage(tokens, requests * min(model.max_tokens or _USUAL_REPLY, _USUAL_REPLY))
        threshold = model.limits.confirm_cost
        is_surely_cheap = not model.entry.prices and (tokens + usage.output_tokens) * _DEAREST <= threshold
        if (
            is_surely_cheap
            or _DEAR_REQUESTS in self.always
            or (cost := await prices.cost(model, usage) or 0) <= threshold
        ):
            return
        which = "This request" if requests == 1 else f"This job of {requests} requests"
        text = f"{which} to {model.label} holds about {tokens:,} tokens, and will cost about {price(cost)}."
        choices = ((YES, "Send"), (ALWAYS, "Always in this chat"), (NO, "Do not send"))
        answer = await self.ask(Question(f"{text} Send it?", choices, unattended=YES))
        if answer == ALWAYS:
            self.always.add(_DEAR_REQUESTS)
        elif answer != YES:
            raise ChatError(f"The request was not sent, since it would cost about {price(cost)}.")

    @property
    def confirmed(self) -> "Budget":
        """For the requests of a job that `confirm` has passed as a whole."""
        return replace(self, always={_DEAR_REQUESTS})

    def _most(self, model: Model, tokens: int, rates: tuple[float, float] | None, chat: Spent, day: Spent) -> Charge:
        read, write = rates or (1 / TOKENS_A_DOLLAR, 1 / TOKENS_A_DOLLAR)
        reply = model.max_tokens or LONG_REPLY
        for cap, spent in [(self.caps.chat, chat), (self.caps.day, day)]:
            if cap is None or not (read or write):
                continue
            used = spent.dollars + (0 if rates else spent.unpriced_tokens / TOKENS_A_DOLLAR)
            left = cap.dollars - used - tokens * read
            if left < min(reply, SHORTEST_REPLY) * write:
                counted = "" if rates else f" No price is known, so {TOKENS_A_DOLLAR:,} tokens count as a dollar."
                raise ChatError(
                    f"The request was not sent, since it would pass {cap.name} of {price(cap.dollars)}: "
                    f"{price(used)} is spent or under way, and its input would cost about {price(tokens * read)}."
                    f"{counted} {cap.cure}"
                )
            reply = min(reply, int(left / write)) if write else reply
        return Charge(model.label, tokens, reply, tokens * read + reply * write if rates else None)

    async def _settle(self, model: Model, reserved: int | None, end: Finished | None, guess: Usage | None) -> None:
        """A stream that was stopped or cut tells no usage, and is charged by the `guess`."""
        charge = None
        if usage := (end and end.usage) or guess:
            cost = end.cost if end and end.cost is not None else await prices.cost(model, usage)
            charge = Charge(model.label, usage.input_tokens, usage.output_tokens, cost)
        if charge or reserved is not None:
            with suppress(ChatError):  # The reply is paid for. Under a cap, the next request meets the fault.
                await asyncio.to_thread(ledger.settle, self.account, reserved, charge)


async def _cut_by_the_class(model: Model, finished: Finished) -> Notice | None:
    """A class gateway lowers the limit of a reply that the student's budget could not pay for."""
    limit = min(filter(None, [model.max_tokens, model.entry.max_tokens]), default=0)
    if not (gateway.serves(model.url) and finished.usage and finished.usage.output_tokens < limit):
        return None
    told = await asyncio.to_thread(standing)
    # It sets aside a token for each byte of the request.
    most = await prices.cost(model, Usage(8 * finished.usage.input_tokens, limit))
    if told and told.dollars is not None and told.dollars < (most or 0):
        return Notice(" ".join(["The reply was cut at what your budget could pay for.", *told.details]))
    return None


def unpriced(model: Model, dollars: float) -> str:
    return (
        f"No price is known for {model.label}, so the cap of {price(dollars)} cannot hold. It is held to "
        f"{int(dollars * TOKENS_A_DOLLAR):,} tokens instead. Give its entry `prices` to count in dollars."
    )
