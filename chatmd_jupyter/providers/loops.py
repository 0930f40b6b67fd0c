"""The background event loops: one for every request, and one for the user's async code.

Cancelling a task is the only prompt way to end a blocked read, and clients that stay on one loop keep their
connections between turns. A tool that blocks must not hold up the streams, so it gets the other loop.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, Literal, TypeVar

T = TypeVar("T")
Name = Literal["requests", "tools"]

_loops: dict[tuple[int, Name], asyncio.AbstractEventLoop] = {}  # By process id: a forked child has no loop thread.
_starting = threading.Lock()


def loop(name: Name = "requests") -> asyncio.AbstractEventLoop:
    with _starting:
        if (running := _loops.get((os.getpid(), name))) is None:
            running = _loops[os.getpid(), name] = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[running], name=f"chatmd-{name}", daemon=True).start()
    return running


def _serve(running: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these ends its loop, and the user's code may. Its caller still gets it.
        with suppress(SystemExit, KeyboardInterrupt):
            running.run_forever()


def submit(work: Coroutine[Any, Any, T], name: Name = "requests") -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop(name))


async def in_its_round(begin: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """One begins in each round of the loop, in order.

    Many that began in one round would take each step together, so the first request would leave with the last, and
    the streams under way would stand still meanwhile.
    """
    async with _entrance(asyncio.get_running_loop()):
        await asyncio.sleep(0)
    return await begin()


@cache
def _entrance(_: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()


def is_request_thread() -> bool:
    return threading.current_thread().name == "chatmd-requests"


def awaited(value: Any, is_stopped: Callable[[], bool] = lambda: False) -> Any:
    """What the user's function gave, run to its end if it is a coroutine. A stop raises KeyboardInterrupt."""
    if not inspect.iscoroutine(value):
        return value
    future = submit(value, "tools")
    try:
        while not wait([future], timeout=0.05).done:
            if is_stopped():
                raise KeyboardInterrupt
        return future.result()
    finally:
        future.cancel()
