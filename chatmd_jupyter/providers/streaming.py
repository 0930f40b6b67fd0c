"""What every provider shares: its key, retries before the first token, stall time-outs, and a last event."""

import asyncio
import random
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, closing, suppress
from dataclasses import replace
from typing import get_args

from chatmd_jupyter.config import Model, colab
from chatmd_jupyter.config.keys import with_key
from chatmd_jupyter.errors import ChatError, ProviderError
from chatmd_jupyter.messages import (
    Finished,
    Notice,
    ProviderEvent,
    Request,
    Status,
    StopReason,
    TextDelta,
    ThinkingDelta,
    ToolCall,
    ToolRan,
)
from chatmd_jupyter.providers import prices, tidying
from chatmd_jupyter.providers.abilities import within_abilities
from chatmd_jupyter.providers.faults import PassingError, ended_early, quotable, secrets_of
from chatmd_jupyter.providers.silence import Silence

_warmed: set[object] = set()


def warm(model: Model) -> None:
    """Do the slow imports of a first request ahead of it. Whatever is wrong is left for that request to report."""
    with suppress(Exception):
        if model.service.warm:
            model.service.warm(model)


def blame(model: Model, error: BaseException) -> ProviderError:
    """For what a provider's code raises without meaning to. A plug-in's words may hold the key."""
    said = quotable(f"{type(error).__name__}: {error}", secrets_of(model.url, model.entry.headers, model.key))
    return ProviderError(f"The provider {model.service.name} failed unexpectedly ({said}). Tell its author.")


async def stream(model: Model, request: Request) -> AsyncGenerator[ProviderEvent, None]:
    """Ends with Finished, or raises ProviderError."""
    limits = model.limits
    names = {tidying.tool_name(tool.name): tool.name for tool in request.tools}
    request, notices = within_abilities(model, tidying.tidy(request))
    model = with_key(model)
    for notice in notices:
        yield Notice(notice)
    cause = ""
    for attempt in range(limits.retries + 1):
        begun = False
        try:
            async with aclosing(_attempt(model, request)) as events:
                async for event in events:
                    if not begun and not isinstance(event, Status | Notice):
                        begun = True
                        prices.preload(model)
                        if attempt:
                            yield Notice(f"The request was sent {attempt + 1} times. {cause}.")
                    if isinstance(event, ToolCall):
                        event = replace(event, name=names.get(event.name, event.name))
                    elif isinstance(event, Finished) and event.usage and event.cost is None:
                        event = replace(event, cost=await prices.cost(model, event.usage))
                    yield event
            return
        except PassingError as error:
            if not (begun or limits.retries):
                raise  # As it is, for a caller who does its own waiting.
            wait = error.retry_after or limits.retry_seconds * 2**attempt * random.uniform(1, 1.25)
            if begun or attempt == limits.retries or wait > limits.longest_retry_seconds:
                raise ProviderError(str(error), error.fault) from None
            cause = error.cause
        except ProviderError as error:
            if error.fault == "auth":
                colab.forget(model.key)
            raise
        yield Status(f"{cause}. Trying again in {wait:.2g} s (retry {attempt + 1} of {limits.retries})")
        await asyncio.sleep(wait)


async def _attempt(model: Model, request: Request) -> AsyncGenerator[ProviderEvent, None]:
    # Before the clock starts: importing an SDK is not the model's silence.
    if (warmed := (model.service.warm, model.provider, model.url)) not in _warmed:
        await asyncio.to_thread(warm, model)
        _warmed.add(warmed)
    setting, seconds = "first_token_seconds", model.limits.first_token_seconds
    half = ""
    async with AsyncExitStack() as stack:
        events = await stack.enter_async_context(aclosing(_checked(model, request)))
        silence = stack.enter_context(closing(Silence()))
        while True:
            try:
                event = await silence.within(seconds, anext(events))
            except StopAsyncIteration:
                raise ended_early(model) from None
            except TimeoutError:
                message = f"{model.label} stalled: nothing came for {seconds:g} s (limits.{setting} in chatmd.toml)."
                raise ProviderError(message, "stalled") from None
            if isinstance(event, TextDelta | ThinkingDelta):
                if half or not event.text.isascii():
                    text, half = _whole_characters(half + event.text)
                    event = replace(event, text=text)
                if not event.text:
                    continue
                # Many models fall silent again between their thinking and their answer.
                if isinstance(event, TextDelta):
                    setting, seconds = "stall_seconds", model.limits.stall_seconds
            elif isinstance(event, Finished) and event.stop_reason not in get_args(StopReason):
                known = ", ".join(get_args(StopReason))
                raise ProviderError(f"{model.label} ended with {event.stop_reason!r}, which is not one of {known}.")
            elif isinstance(event, ToolRan):
                setting, seconds = "first_token_seconds", model.limits.first_token_seconds
            if event is not None:
                yield event
            if isinstance(event, Finished):
                return


async def _checked(model: Model, request: Request) -> AsyncGenerator[ProviderEvent | None, None]:
    try:
        events = model.service.stream(model, request)
        try:
            async for event in events:
                if not isinstance(event, ProviderEvent | None):
                    raise TypeError(f"it yielded a {type(event).__name__}, which is not an event such as TextDelta")
                yield event
        finally:
            if isinstance(events, AsyncGenerator):
                await events.aclose()
    except ChatError:
        raise
    except (Exception, SystemExit) as error:
        raise blame(model, error) from None


def _whole_characters(text: str) -> tuple[str, str]:
    """JSON can cut an emoji between two tokens, and half of one cannot be saved. Returns the text and a held half."""
    held = text[-1:] if "\ud800" <= text[-1:] <= "\udbff" else ""
    return tidying.encodable(text.removesuffix(held)), held
