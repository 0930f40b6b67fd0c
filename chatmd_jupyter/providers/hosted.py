"""The `anthropic` and `openai` providers: one request through the SDK, read by one of three wire protocols.

The SDK signs and sends the request. Its events are read here as plain JSON, because its own iterator hides the pings
that tell a thinking model from a stalled one, and spends more time on typed objects than we do on everything else.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

from chatmd_jupyter.config import Model
from chatmd_jupyter.config.keys import Key, find_key
from chatmd_jupyter.errors import ProviderError
from chatmd_jupyter.messages import ProviderEvent, Request
from chatmd_jupyter.providers import clients, faults
from chatmd_jupyter.providers.faults import ErrorInStream, PassingError
from chatmd_jupyter.providers.mending import mended
from chatmd_jupyter.providers.wire.anthropic_messages import AnthropicMessages
from chatmd_jupyter.providers.wire.chat_completions import ChatCompletions
from chatmd_jupyter.providers.wire.exchange import Exchange
from chatmd_jupyter.providers.wire.responses import Responses
from chatmd_jupyter.stream_json.framing import Events, Frame

if TYPE_CHECKING:
    import httpx2

_DRAIN_SECONDS = 1
_BODY_SAMPLE = 16_384


def warm(model: Model) -> None:
    key = find_key(model)
    clients.prepare(model, key.value if key else None)


def protocol(model: Model) -> type[Exchange]:
    if model.provider == "anthropic":
        return AnthropicMessages
    api = model.entry.api or ("responses" if model.at_home else "chat")
    return Responses if api == "responses" else ChatCompletions


def stream(model: Model, request: Request) -> AsyncGenerator[ProviderEvent | None, None]:
    """`model` comes with its key, if it has one."""
    return mended(model, request, protocol, _stream)


async def _stream(exchange: Exchange) -> AsyncGenerator[ProviderEvent | None, None]:
    model = exchange.model
    key = Key(model.key, model.key_source) if model.key else None
    async with clients.lent(model, key.value if key else None) as client:
        response = await _send(model, key, client, exchange)
        try:
            async with (
                aclosing(response.aiter_bytes()) as chunks,
                aclosing(_read(model, client, chunks, response.headers.get("content-type", ""), exchange)) as events,
            ):
                async for event in events:
                    yield event
            if not exchange.is_whole:
                raise faults.ended_early(model)
        except (ErrorInStream, PassingError) as error:
            for event in exchange.tags.flush() if exchange.tags.held.strip() else ():
                yield event
            fault = faults.explain(model, key, None, error.body) if isinstance(error, ErrorInStream) else error
            # The tokens of a call make no event until it is whole, but they are paid for, so there is no retry.
            raise (ProviderError(str(fault), fault.fault) if exchange.calls or exchange.is_calling else fault) from None
        finally:
            await response.aclose()
    for event in exchange.finish():
        yield event


async def _send(model: Model, key: Key | None, client: clients.Client, exchange: Exchange) -> "httpx2.Response":
    import httpx2

    # Encoded here because the SDK's encoder refuses the lone surrogates that a tool's arguments can hold.
    content = json.dumps(exchange.body, separators=(",", ":"), default=plain).encode("ascii")
    options = {"headers": client.headers_with(model.entry.headers)}
    try:
        response: httpx2.Response = await client.api.post(
            model.endpoint(exchange.path), cast_to=httpx2.Response, content=content, options=options, stream=True
        )
    except client.sdk.APIStatusError as error:
        raise faults.explain(model, key, error.status_code, error.body, error.response.headers) from None
    except (client.sdk.APIConnectionError, httpx2.HTTPError) as error:
        raise faults.unreachable(model, key, error) from None
    return response


async def _read(
    model: Model, client: clients.Client, chunks: AsyncIterator[bytes], content_type: str, exchange: Exchange
) -> AsyncGenerator[ProviderEvent | None, None]:
    import httpx2

    decoder = Events(model.limits.line_bytes)
    sample: bytes | None = b""
    try:
        async for chunk in chunks:
            if frames := decoder.feed(chunk):
                sample = None
            elif sample is not None and len(sample) < _BODY_SAMPLE:
                sample += chunk
            event = None
            for event in _events(model, exchange, frames):
                yield event
            if exchange.ended:
                # A connection can serve the next turn only when this body has been read to its end.
                with suppress(TimeoutError):
                    async with asyncio.timeout(_DRAIN_SECONDS):
                        async for _ in chunks:
                            pass
                return
            if event is None:
                yield None
    except (client.sdk.APIConnectionError, httpx2.HTTPError, OSError):
        if not exchange.is_whole:
            raise PassingError(f"The connection to {model.label} was cut", "Ask again.", "cut") from None
    with suppress(ProviderError):  # An event that was cut short is not the server's nonsense.
        for event in _events(model, exchange, decoder.finish()):
            yield event
    if sample and "event-stream" not in content_type:
        raise _not_a_stream(model, sample)


def _events(model: Model, exchange: Exchange, frames: list[Frame]) -> Iterator[ProviderEvent]:
    for _, data in frames:
        if data is None:
            raise ProviderError(f"{model.label} sent an event larger than limits.line_bytes in chatmd.toml.", "server")
        if data.startswith(b"[DONE]"):
            exchange.done()
        elif data.strip() and not exchange.ended:
            try:
                event = json.loads(data.decode("utf-8", "replace"))
                yield from exchange.read(event) if isinstance(event, dict) else ()
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                cause = f"The server of {model.label} sent an event that cannot be read"
                raise PassingError(cause, "Ask again, or check the base URL.", "server") from None


def _not_a_stream(model: Model, sample: bytes) -> ProviderError:
    text = sample.decode("utf-8", "replace")
    if text.lstrip().startswith("<"):
        return faults.explain(model, find_key(model), 200, text)
    with suppress(ValueError, TypeError, LookupError):
        return faults.explain(model, find_key(model), None, json.loads(text)["error"])
    return ProviderError(f"{faults.address(model.url)} did not answer with a stream of events. Check the base URL.")


def plain(value: Any) -> Any:
    """Read-only mappings, and the dates that TOML allows in `extra`."""
    return dict(value) if hasattr(value, "keys") else str(value)
