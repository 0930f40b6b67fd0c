"""Work on the request loop, and the caller who waits for it: a blocked thread, or a coroutine.

The work hands the caller what must not happen on that loop, which is to run the user's code and to ask the user.
"""

import asyncio
import inspect
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from chatmd_jupyter.engine.stopping import interruptible
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.providers import loops

News = TypeVar("News")

FIRST_PAUSE, LATER_PAUSE = 0.016, 0.1
_OWN_TURN = (
    "This chat is still answering, and a new turn would wait here for ever. Let that turn end, or use another Chat."
)

# The jobs for which the running code is an errand.
_serving: ContextVar[tuple["Job[Any]", ...]] = ContextVar("serving", default=())


class Stopped(Exception):
    """The job was stopped while it waited."""


@dataclass(frozen=True)
class Line:
    """Jobs that take their turns, first come first served."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    jobs: set["Job[Any]"] = field(default_factory=set)


@dataclass(frozen=True)
class _Errand:
    work: Callable[[], Any]
    outcome: Future[Any] = field(default_factory=Future)


class Job(Generic[News]):
    """Nothing happens until it is iterated or awaited. Either raises what the work raised."""

    def __init__(self, work: Callable[["Job[News]"], Coroutine[Any, Any, None]], line: Line) -> None:
        self.stopped = False
        self._work, self._line = work, line
        self._loop = loops.loop()
        self._done: Future[None] | None = None
        self._scopes: set[asyncio.Timeout] = set()
        self._inbox: SimpleQueue[News | _Errand | None] = SimpleQueue()
        self._thread = 0
        #: Set where a coroutine waits, which reads no news.
        self._hand_over: Callable[[_Errand], object] | None = None

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self.stopped = True
        self._loop.call_soon_threadsafe(self._end_scopes)

    def __iter__(self) -> Iterator[News | None]:
        """The news, and None for each pause. Leaving early stops the work, and waits until it has kept what came."""
        done, pause = self._start(blocking=True), FIRST_PAUSE
        try:
            while not (done.done() and self._inbox.empty()):
                try:
                    item = self._inbox.get(timeout=pause)
                except Empty:
                    pause = LATER_PAUSE
                    yield None
                    continue
                if isinstance(item, _Errand):
                    self._run(item)
                elif item is not None:
                    pause = FIRST_PAUSE
                    yield item
        finally:
            if not done.done():
                self.stop()
                # The garbage collector may close this on the loop's own thread, or when that thread is gone.
                if not (loops.is_request_thread() or sys.is_finalizing()):
                    wait([done])
        done.result()

    async def wait(self) -> None:
        """Holds no thread. Cancelling it stops the work, and waits until that has kept what came."""
        here, context, errands = asyncio.get_running_loop(), copy_context(), set[asyncio.Task[None]]()
        if self._done is None:
            self._hand_over = lambda errand: here.call_soon_threadsafe(
                lambda: errands.add(here.create_task(self._run_async(errand))), context=context
            )
        done = asyncio.wrap_future(self._start(blocking=False))
        try:
            await asyncio.shield(done)
        except asyncio.CancelledError:
            self.stop()
            await asyncio.gather(done, return_exceptions=True)
            raise
        finally:
            for errand in errands:
                errand.cancel()

    # The rest is for the work.

    def post(self, news: News) -> None:
        if self._hand_over is None:
            self._inbox.put(news)

    async def errand(self, work: Callable[[], Any]) -> Any:
        """Have the caller do `work`, and await it too if it gives a coroutine."""
        errand = _Errand(work)
        (self._hand_over or self._inbox.put)(errand)
        return await asyncio.wrap_future(errand.outcome)

    async def caught_up(self) -> None:
        """Wait until the caller has seen all the news, and so has had the chance to leave before money is spent."""
        if self._hand_over is None:
            await self.errand(lambda: None)

    @asynccontextmanager
    async def stoppable(self) -> AsyncIterator[None]:
        """A stop ends what is awaited within, and raises Stopped."""
        if self.stopped:
            raise Stopped
        try:
            async with asyncio.timeout(None) as scope:
                self._scopes.add(scope)
                try:
                    yield
                finally:
                    self._scopes.discard(scope)
        except TimeoutError:
            if scope.expired():
                raise Stopped from None
            raise

    @asynccontextmanager
    async def first_in_line(self) -> AsyncIterator[None]:
        try:
            async with self._line.lock:
                yield
        finally:
            self._line.jobs.discard(self)

    def _start(self, blocking: bool) -> Future[None]:
        if self._done is None:
            self._thread = threading.get_ident()
            for other in tuple(self._line.jobs):
                holds_the_thread = other._thread == self._thread and (blocking or other._hand_over is None)
                if holds_the_thread or other in _serving.get():
                    raise ChatError(_OWN_TURN)
            self._line.jobs.add(self)
            # The work gets none of the caller's context, which in a kernel says whose cell is running.
            self._done = Context().run(loops.submit, loops.in_its_round(lambda: self._work(self)))
            self._done.add_done_callback(self._finish)
        return self._done

    def _finish(self, _: object) -> None:
        self._line.jobs.discard(self)
        self._inbox.put(None)

    def _end_scopes(self) -> None:
        while self._scopes:
            self._scopes.pop().reschedule(0)

    def _run(self, errand: _Errand) -> None:
        if self.stopped or not errand.outcome.set_running_or_notify_cancel():
            return
        token = _serving.set((*_serving.get(), self))
        try:
            with interruptible():
                value = loops.awaited(errand.work(), lambda: self.stopped)
            errand.outcome.set_result(value)
        except KeyboardInterrupt:
            self.stop()
        except Exception as error:
            errand.outcome.set_exception(error)
        finally:
            _serving.reset(token)

    async def _run_async(self, errand: _Errand) -> None:
        if self.stopped or not errand.outcome.set_running_or_notify_cancel():
            return
        _serving.set((*_serving.get(), self))
        try:
            value = await asyncio.to_thread(errand.work)
            errand.outcome.set_result(await value if inspect.iscoroutine(value) else value)
        except (KeyboardInterrupt, asyncio.CancelledError):
            self.stop()
        except Exception as error:
            errand.outcome.set_exception(error)
