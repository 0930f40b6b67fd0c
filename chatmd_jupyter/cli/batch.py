"""Runs turns in many files at once, while the main thread alone talks to the terminal."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.engine.conversation import Conversation
from chatmd_jupyter.engine.events import Started
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.options import NO, Options, Question
from chatmd_jupyter.engine.reply import Reply
from chatmd_jupyter.engine.stopping import interruptible
from chatmd_jupyter.engine.turn import Turn
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.stores.file import AlreadyTried, FileStore
from chatmd_jupyter.terminal.showing import say, summary


@dataclass(frozen=True)
class Began:
    store: FileStore
    model: str


@dataclass(frozen=True)
class Done:
    """With neither a reply nor an error, there was nothing to answer."""

    store: FileStore
    reply: Reply | None
    error: Exception | None
    prompt: str = ""

    @property
    def whole(self) -> bool:
        return bool(self.reply and self.reply.whole and not self.error)


@dataclass(frozen=True)
class _Asked:
    question: Question
    answer: Future[str]


class Batch:
    """`paused` is entered while the user is being asked something."""

    def __init__(self, options: Options, paused: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        self.cancelled = False
        self.running: dict[FileStore, Turn] = {}
        self._options, self._paused = options, paused
        self._conversations: dict[Path, Conversation] = {}
        self._news: SimpleQueue[object] = SimpleQueue()

    def start(self, store: FileStore) -> None:
        options = replace(self._options, ask=self._options.ask and partial(self._ask_in_turn, store.path))
        conversation = self._conversations.setdefault(store.path, Conversation(store, Host(), options))
        self.running[store] = turn = conversation.through(store, Host(), options).ask()
        if self.cancelled:
            turn.cancel()
        threading.Thread(target=self._run, args=(store, turn), daemon=True).start()

    def post(self, news: object) -> None:
        """From any thread."""
        self._news.put(news)

    def cancel(self) -> None:
        self.cancelled = True
        for turn in self.running.values():
            turn.cancel()

    def news(self, more_to_come: Callable[[], bool] = lambda: False) -> Iterator[object]:
        """What happens, until no turn is running and no more is to come."""
        while self.running or more_to_come():
            try:
                news = self._news.get(timeout=0.1)  # Windows delivers no Ctrl+C to an endless wait.
            except Empty:
                continue
            if isinstance(news, _Asked):
                news.answer.set_result(self._answer(news))
                continue
            if isinstance(news, Done):
                del self.running[news.store]
            yield news

    def _ask_in_turn(self, path: Path, question: Question) -> str:
        """The question names its file, and waits for the terminal to be free."""
        self.post(asked := _Asked(replace(question, text=f"{name_of(path)}: {question.text}"), Future()))
        return asked.answer.result()

    def _answer(self, asked: _Asked) -> str:
        if self._options.ask and not self.cancelled:
            with self._paused(), suppress(KeyboardInterrupt), interruptible():
                return self._options.ask(asked.question)
        return NO

    def _run(self, store: FileStore, turn: Turn) -> None:
        try:
            for event in turn:
                if isinstance(event, Started) and turn.asked:
                    self.post(Began(store, event.model))
        except AlreadyTried:
            self.post(Done(store, None, None))
        except Exception as error:  # Whatever it is, it is this file's alone.
            self.post(Done(store, turn.outcome, error))
        else:
            reply, prompt = (turn.reply, turn.asked.prompt) if turn.asked else (None, "")
            self.post(Done(store, reply, turn.reply.error, prompt))


def name_of(path: Path) -> str:
    with suppress(ValueError, OSError):
        return printable(str(path.relative_to(os.getcwd())))
    return printable(str(path))


def report(done: Done, print_reply: bool) -> None:
    """Say how a turn ended. A reply that is not in its file is printed in any case."""
    name, reply = name_of(done.store.path), done.reply
    if reply and reply.text and (print_reply or done.store.unsaved or done.store.gone):
        say(f"==> {name} <==\n{reply.text.rstrip()}\n", sys.stdout)
    lines = [*reply.notices, summary(reply)] if reply and (reply.transcript or not done.error) else []
    if error := done.error:
        lines.append(str(error) if isinstance(error, ChatError | OSError) else f"{type(error).__name__}: {error}")
    for line in lines:
        say(f"{name}: {line}", sys.stderr)
