"""Ctrl+C and kernel interrupts as Stop.

A KeyboardInterrupt can strike between any two lines, also while a reply is being saved. So while a turn runs the
signal only cancels it, and is raised just where the user's own code runs or the user is being asked.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

_raising = ContextVar("raising", default=False)


class Cancellable(Protocol):
    def cancel(self) -> None: ...


@contextmanager
def stop_on_interrupt(*turns: Cancellable) -> Iterator[None]:
    """Within this, an interrupt ends `turns` as stopped."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(*_: object) -> None:
        for turn in turns:
            turn.cancel()
        if _raising.get():
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def interruptible() -> Iterator[None]:
    token = _raising.set(True)
    try:
        yield
    finally:
        _raising.reset(token)
