"""A time-out on each event of a stream, with one timer. `asyncio.timeout` would make a new one for every token."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")


class Silence:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._waiting: asyncio.Task[Any] | None = None
        self._deadline, self._is_over = 0.0, False

    async def within(self, seconds: float, event: Awaitable[T]) -> T:
        """Raises TimeoutError. The time between two calls is the reader's, and does not count."""
        self._deadline, self._waiting = self._loop.time() + seconds, (task := asyncio.current_task())
        if self._timer is None or self._timer.when() > self._deadline:
            self.close()
            self._timer = self._loop.call_at(self._deadline, self._look, self._deadline)
        try:
            return await event
        except asyncio.CancelledError:
            if self._is_over and task and not task.uncancel():
                raise TimeoutError from None
            raise
        finally:
            self._waiting = None

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _look(self, due: float) -> None:
        self._timer = None
        if self._waiting and self._deadline > due:
            self._timer = self._loop.call_at(self._deadline, self._look, self._deadline)
        elif self._waiting:
            self._is_over = self._waiting.cancel()
