"""The caps over a run of many requests, which cannot each afford a visit to the ledger.

The run's own cap is counted here. Of the day's cap, a share is reserved in the ledger and renewed when it is used up.
"""

import asyncio
import math
import secrets
import time
from dataclasses import dataclass
from functools import partial

from chatmd_jupyter.config import Model
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Usage
from chatmd_jupyter.providers import prices
from chatmd_jupyter.spending import ledger
from chatmd_jupyter.spending.budget import LONG_REPLY, MAX_COST, SHORTEST_REPLY, TOKENS_A_DOLLAR, Cap, Caps, unpriced
from chatmd_jupyter.spending.ledger import Account, Charge, Spent

_FIRST_GUESS, _ENTRY_SECONDS = 100, 2


class CapReached(ChatError):
    pass


@dataclass(frozen=True)
class Grant:
    """`reply` is the limit on tokens that must go with the request, if any. The others are dollars."""

    reply: int | None = None
    most: float = 0
    usual: float = 0


class Allowance:
    """`own` is `max_cost`, which the requests in flight may pass. A `locked` cap and the day's are never passed."""

    def __init__(self, model: Model, caps: Caps, locked: float | None, jobs: int) -> None:
        self.account = Account(owner := secrets.token_hex(8), owner)
        self.model, self._jobs = model, jobs
        is_free = model.service.is_free and not model.entry.prices
        self.own = self.locked = self.day = None
        if not is_free:
            self.day = caps.day
            if caps.chat and caps.chat.dollars != locked:
                cure = f"Raise {MAX_COST}, or run it again with its journal."
                self.own = Cap(caps.chat.dollars, "this run's cap", cure)
            if locked is not None:
                self.locked = Cap(locked, "the cap on a run", "It is fixed under [lock] in chatmd.toml.")
        self.spent, self.notice = 0.0, ""
        self._rates: dict[int, tuple[float, float] | None] = {}
        self._replies = self._reply_tokens = 0
        self._flying: list[Grant] = []
        self._unentered: list[Charge] = []
        self._reserved: int | None = None
        self._share, self._entered = 0.0, time.monotonic()
        self._line, self._ledger, self._landed = asyncio.Lock(), asyncio.Lock(), asyncio.Event()

    @property
    def usual_reply(self) -> float:
        guess = min(_FIRST_GUESS, self.model.max_tokens or _FIRST_GUESS)
        return self._reply_tokens / self._replies if self._replies else guess

    async def rates(self, tokens: int) -> tuple[float, float] | None:
        if (size := tokens // 1000) not in self._rates:
            self._rates[size] = await prices.rates(self.model, (size + 1) * 1000)
        return self._rates[size]

    async def counted_rates(self, tokens: int) -> tuple[float, float]:
        if (rates := await self.rates(tokens)) is None and (
            caps := [c for c in (self.own, self.locked, self.day) if c]
        ):
            self.notice = unpriced(self.model, min(cap.dollars for cap in caps))
        return rates or (1 / TOKENS_A_DOLLAR, 1 / TOKENS_A_DOLLAR)

    async def admit(self, tokens: int) -> Grant:
        """Waits while the requests in flight may yet leave room. Raises CapReached."""
        if self._unentered and time.monotonic() - self._entered > _ENTRY_SECONDS:
            await self._renew(self._share)
        if not (self.own or self.locked or self.day):
            self._flying.append(grant := Grant())
            return grant
        async with self._line:
            while True:
                self._landed.clear()
                is_alone = not self._flying
                found = await self._try(tokens, is_alone)
                if isinstance(found, Grant):
                    self._flying.append(found)
                    return found
                if is_alone:
                    raise self.reached(found)
                await self._landed.wait()

    def settle(self, grant: Grant, usage: Usage | None, cost: float | None) -> None:
        self._flying.remove(grant)
        self._landed.set()
        if usage:
            self.count(usage, cost)

    def count(self, usage: Usage, cost: float | None) -> None:
        self._unentered.append(charge := Charge(self.model.label, usage.input_tokens, usage.output_tokens, cost))
        self.spent, self._share = self.spent + _dollars(charge), self._share - _dollars(charge)
        self._replies, self._reply_tokens = self._replies + 1, self._reply_tokens + usage.output_tokens

    async def close(self) -> None:
        """Enter what is spent, and give the share back."""
        if self._unentered or self._reserved is not None:
            await self._renew(0)

    async def room(self) -> tuple[float, Cap | None]:
        """The dollars that the nearest cap leaves for requests which cannot be called back."""
        rooms = [(cap.dollars - self.spent, cap) for cap in (self.own, self.locked) if cap]
        if self.day:
            rooms.append((self.left_today(await asyncio.to_thread(ledger.today)), self.day))
        return min(rooms, key=lambda room: room[0]) if rooms else (math.inf, None)

    async def set_aside(self, dollars: float) -> int | None:
        """A reservation that outlasts this process, as a batch does. Raises CapReached."""

        def most(_: Spent, day: Spent) -> Charge:
            if self.day and dollars > self.left_today(day) + 1e-9:
                raise self.reached(self.day)
            return Charge(self.model.label, 0, 0, dollars)

        return (await asyncio.to_thread(ledger.reserve, self.account, most))[0] if self.day else None

    async def _try(self, tokens: int, is_alone: bool) -> Grant | Cap:
        read, write = await self.counted_rates(tokens)
        reply = self.model.max_tokens or LONG_REPLY
        usual, most = tokens * read + self.usual_reply * write, tokens * read + reply * write
        least = usual if self._replies or not is_alone else tokens * read
        if self.own and self.spent + sum(one.usual for one in self._flying) + least > self.own.dollars:
            return self.own
        if self.day and self._share < self._promised() + most:
            await self._renew(2 * self._jobs * most + self._promised())
        rooms = [(self.locked, self.locked.dollars - self.spent if self.locked else 0), (self.day, self._share)]
        for cap, room in rooms:
            if cap and (left := room - self._promised() - tokens * read) < reply * write:
                if not is_alone or left < max(SHORTEST_REPLY, 2 * self.usual_reply * bool(self._replies)) * write:
                    return cap
                reply = int(left / write)
        return Grant(reply if self.locked or self.day else None, tokens * read + reply * write, usual)

    def _promised(self) -> float:
        return sum(grant.most for grant in self._flying)

    async def _renew(self, wanted: float) -> None:
        def share(day: Spent) -> Charge:
            dollars = max(0, min(wanted, self.left_today(day)))
            is_priced = None not in self._rates.values()
            return Charge(
                self.model.label, 0, 0 if is_priced else int(dollars * TOKENS_A_DOLLAR), dollars if is_priced else None
            )

        async with self._ledger:
            self._share = min(self._share, wanted)
            charges, self._unentered, self._entered = self._unentered, [], time.monotonic()
            renew = partial(
                ledger.renew, self.account, self._reserved, charges, share if self.day and wanted > 0 else None
            )
            # Not to be cancelled: the ledger would then hold a reservation that nobody knows of.
            entering = asyncio.get_running_loop().run_in_executor(None, renew)
            try:
                await asyncio.wait([entering])
            finally:
                try:
                    self._reserved, charge = await entering
                    self._share = (_dollars(charge) if charge else 0) - sum(map(_dollars, self._unentered))
                except ChatError:
                    if self.day and wanted > 0:
                        raise

    def left_today(self, day: Spent) -> float:
        unpriced_dollars = day.unpriced_tokens / TOKENS_A_DOLLAR if None in self._rates.values() else 0
        return self.day.dollars - day.dollars - unpriced_dollars if self.day else math.inf

    def reached(self, cap: Cap) -> CapReached:
        has_passed = cap is not self.day and self.spent > cap.dollars
        what = f"The {price(self.spent)} spent has passed" if has_passed else "The next request would pass"
        return CapReached(f"{what} {cap.name} of {price(cap.dollars)}. {cap.cure}")


def _dollars(charge: Charge) -> float:
    return (charge.input_tokens + charge.output_tokens) / TOKENS_A_DOLLAR if charge.cost is None else charge.cost
