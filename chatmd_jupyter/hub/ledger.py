"""The database as the event loop sees it. Whatever arrives during one transaction goes together into the next."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from chatmd_jupyter.hub import entries
from chatmd_jupyter.hub.budgets import Claim
from chatmd_jupyter.hub.database import Database, DatabaseError
from chatmd_jupyter.hub.entries import Hold, Settlement
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.settings import Course

T = TypeVar("T")
log = logging.getLogger(__package__)


class Line:
    """One connection, on a thread of its own."""

    def __init__(self, course: Course) -> None:
        self._db, self._thread = Database(course), ThreadPoolExecutor(1, "chatmd-ledger")

    def run(self, work: Callable[[Database], T], alone: bool = True) -> "asyncio.Future[T]":
        def attempt() -> T:
            with self._db.transaction(alone):
                return work(self._db)

        def twice() -> T:
            try:
                return attempt()
            except DatabaseError:  # The server may have restarted since this connection was made.
                return attempt()

        return asyncio.get_running_loop().run_in_executor(self._thread, twice)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._db.close)
        self._thread.shutdown()


class Ledger:
    """Reading has a line of its own, so that a term's report holds up no request."""

    def __init__(self, course: Course) -> None:
        self._course, self._writing, self._reading = course, Line(course), Line(course)
        self._claims: list[tuple[Claim, asyncio.Future[Hold]]] = []
        self._settlements: list[tuple[Settlement, asyncio.Future[None]]] = []
        self._working: asyncio.Task[None] | None = None

    async def read(self, work: Callable[[Database], T]) -> T:
        return await self._reading.run(work, alone=False)

    async def write(self, work: Callable[[Database], T]) -> T:
        return await self._writing.run(work)

    async def reserve(self, claim: Claim) -> Hold:
        """Raises Refused. A caller who is cancelled meanwhile is charged nothing."""
        held: asyncio.Future[Hold] = asyncio.get_running_loop().create_future()
        self._claims.append((claim, held))
        self._wake()
        try:
            return await held
        except asyncio.CancelledError:
            if held.done() and not held.cancelled() and not held.exception():
                self.settle(Settlement(held.result()))
            raise

    def settle(self, settlement: Settlement) -> "asyncio.Future[None]":
        self._settlements.append((settlement, entered := asyncio.get_running_loop().create_future()))
        self._wake()
        return entered

    async def close(self) -> None:
        if self._working:
            await self._working
        await self._writing.close()
        await self._reading.close()

    def _wake(self) -> None:
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self._claims or self._settlements:
            claims, settlements, self._claims, self._settlements = self._claims, self._settlements, [], []
            batch = partial(self._enter, [claim for claim, _ in claims], [one for one, _ in settlements])
            try:
                results = await self._writing.run(batch)
            except Exception as error:  # Whatever it is, nobody may be left waiting.
                log.error("%s %d ended requests stay charged at their most.", error, len(settlements))
                results = [uncounted(self._course) for _ in claims]
            for _, entered in settlements:
                if not entered.cancelled():
                    entered.set_result(None)
            for (_, held), result in zip(claims, results, strict=True):
                if isinstance(result, Hold):
                    self.settle(Settlement(result)) if held.cancelled() else held.set_result(result)
                elif not held.cancelled():
                    held.set_exception(result)

    def _enter(self, claims: list[Claim], settlements: list[Settlement], db: Database) -> list[Hold | Refused]:
        entries.settle(db, settlements)
        return entries.reserve(db, self._course, claims) if claims else []


def uncounted(course: Course) -> Refused:
    return Refused(503, f"The class gateway cannot reach its database. If that lasts, tell {course.contact}.", wait=5)
