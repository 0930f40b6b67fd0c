"""Ask a provider directly, on one long-lived event loop as the engine does."""

import asyncio
import threading
from dataclasses import dataclass, field
from functools import cache

from chatmd_jupyter import config, providers
from chatmd_jupyter.errors import ProviderError
from chatmd_jupyter.messages import Finished, Message, Request, Text, TextDelta, ThinkingDelta


@cache
def loop():
    running = asyncio.new_event_loop()
    threading.Thread(target=running.run_forever, daemon=True).start()
    return running


def start(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, loop())


def user(*parts):
    return Message("user", tuple(Text(part) if isinstance(part, str) else part for part in parts))


def assistant(*parts):
    return Message("assistant", user(*parts).parts)


@dataclass
class Answer:
    events: list = field(default_factory=list)
    error: ProviderError | None = None
    future: object = None
    over: threading.Event = field(default_factory=threading.Event)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def text(self):
        return "".join(event.text for event in self.of(TextDelta))

    @property
    def thinking(self):
        return "".join(event.text for event in self.of(ThinkingDelta))

    @property
    def finished(self):
        assert self.error is None, self.error
        assert isinstance(self.events[-1], Finished)
        return self.events[-1]

    def stop(self):
        self.future.cancel()
        assert self.over.wait(30)


def begin(model, *messages, system="", tools=(), **options):
    """Start a request, and return its Answer while that is still growing."""
    chosen = config.choose(config.load(), model, **options)
    request = Request(tuple(user(m) if isinstance(m, str) else m for m in messages or ["Hi"]), system, tuple(tools))
    answer = Answer()

    async def collect():
        try:
            async for event in providers.stream(chosen, request):
                answer.events.append(event)
        except ProviderError as error:
            answer.error = error
        finally:
            answer.over.set()

    answer.future = start(collect())
    return answer


def ask(model, *messages, **options):
    answer = begin(model, *messages, **options)
    answer.future.result()
    return answer
