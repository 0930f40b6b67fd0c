"""One request's way to the provider and back: reserve, pass the reply on as it comes, settle."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp
from aiohttp import web

from chatmd_jupyter.hub.asking import Asked
from chatmd_jupyter.hub.budgets import NANOS, Claim, Student
from chatmd_jupyter.hub.entries import Hold, Settlement
from chatmd_jupyter.hub.ledger import Ledger
from chatmd_jupyter.hub.meter import Meter
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.settings import Course
from chatmd_jupyter.providers import faults
from chatmd_jupyter.providers.hosted import plain
from chatmd_jupyter.providers.wire.anthropic_messages import AnthropicMessages
from chatmd_jupyter.providers.wire.mends import UNKNOWN

T = TypeVar("T")
log = logging.getLogger(__package__)

_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
_ABOUT_RETRYING = ("retry-after", "retry-after-ms", "x-should-retry")
_VERSION = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_encode = json.JSONEncoder(separators=(",", ":"), default=plain).encode


class _Stream(web.StreamResponse):
    # The headers go in one packet with the first event, which spares both ends a wake-up.
    _send_headers_immediately = False


class Relay:
    def __init__(self, course: Course, ledger: Ledger) -> None:
        self._course, self._ledger = course, ledger
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=120),
            timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=course.silence_seconds),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._tasks: set[asyncio.Task[Any]] = set()

    async def answer(self, request: web.Request, student: Student, asked: Asked) -> web.StreamResponse:
        """Cancelled when the student leaves. A reply that is not streamed is then still awaited, for its count."""
        read, write = await asked.served.rates(asked.most)
        claim = Claim(student, asked.served.model.label, asked.most * read, write, asked.tokens, asked.has_pdf)
        passing = self._pass(request, asked, await self._ledger.reserve(claim))
        return await (passing if asked.is_stream else self._to_its_end(passing))

    async def close(self) -> None:
        await self._session.close()
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _pass(self, request: web.Request, asked: Asked, hold: Hold) -> web.StreamResponse:
        meter, is_charged = Meter(asked, time.monotonic()), True
        try:
            try:
                reply = await self._send(request, asked, hold.tokens)
            except aiohttp.SocketTimeoutError:
                message = f"{asked.served.model.label} said nothing for {self._course.silence_seconds:g} s. Ask again."
                raise Refused(504, message) from None
            except Exception as error:
                is_charged = False
                if isinstance(error, aiohttp.ClientError | OSError):
                    raise self._unreachable(asked, error) from None
                raise
            async with reply:
                if reply.status != 200:
                    is_charged = False
                    return await self._failure(asked, reply)
                if asked.is_stream and reply.content_type != "application/json":
                    return await _stream(request, asked, reply, meter, self._course.contact)
                meter.whole(data := await reply.read())
                return web.Response(body=_without_key(asked, data), content_type="application/json")
        except aiohttp.ClientError as error:
            raise self._unreachable(asked, error, wait=None) from None
        except asyncio.CancelledError:
            meter.was_stopped = True
            raise
        finally:
            # Before the response ends, so that the student's next request finds the money back.
            await self._to_its_end(self._settle(asked, hold, meter if is_charged else None))

    async def _send(self, request: web.Request, asked: Asked, tokens: int) -> aiohttp.ClientResponse:
        served, body, headers = asked.served, asked.limited(tokens), asked.served.headers
        if asked.protocol is AnthropicMessages:
            version = request.headers.get("anthropic-version", "")
            headers = {"anthropic-version": version if _VERSION.fullmatch(version) else "2023-06-01"} | headers
        unwanted = set(served.unwanted)
        while True:
            sent = _less(body, unwanted)
            reply = await self._session.post(
                served.urls[asked.protocol],
                data=_encode(sent).encode(),
                headers=headers,
                proxy=served.proxy,
                allow_redirects=False,
            )
            # Only a success proves that the field was at fault: a refusal may repeat words of the student's.
            if reply.status == 200:
                served.unwanted = unwanted
            if reply.status not in (400, 422) or not (name := _refused_field(sent, await reply.text(errors="replace"))):
                return reply
            unwanted.add(name)

    async def _failure(self, asked: Asked, reply: aiohttp.ClientResponse) -> web.Response:
        """The provider's own words, since a client mends its request by them."""
        model, text = asked.served.model, await reply.text(errors="replace")
        if reply.status < 400 or reply.status in (401, 403) or faults.BAD_KEY.search(text):
            what = "answered from another address" if reply.status < 400 else "refused the class's key"
            log.error("The provider of %s %s (HTTP %d).", model.label, what, reply.status)
            raise Refused(502, f"The provider of {model.label} {what}. Tell {self._course.contact}.")
        if reply.status >= 500 or reply.status == 429:
            log.warning("The provider of %s answered HTTP %d.", model.label, reply.status)
        return web.Response(
            status=reply.status,
            text=faults.without_secrets(text, faults.secrets_of(model.url, model.entry.headers, model.key)),
            content_type="application/json" if reply.content_type == "application/json" else "text/plain",
            headers={name: reply.headers[name] for name in _ABOUT_RETRYING if name in reply.headers},
        )

    def _unreachable(self, asked: Asked, error: BaseException, wait: float | None = 1) -> Refused:
        model = asked.served.model
        why = faults.quotable(faults.root_cause(error), faults.secrets_of(model.url, model.entry.headers, model.key))
        log.error("%s cannot be reached: %s", faults.address(model.url), why)
        cure = f"If that lasts, tell {self._course.contact}."
        return Refused(502, f"The class gateway lost its connection to the provider of {model.label}. {cure}", wait)

    async def _settle(self, asked: Asked, hold: Hold, meter: Meter | None) -> None:
        settlement = Settlement(hold)
        if meter:
            usage, stated = meter.usage(hold.tokens), meter.exchange.cost
            nanos = round(stated * NANOS) if stated else await asked.served.cost(usage)
            settlement = Settlement(hold, max(0, nanos), usage.input_tokens, usage.output_tokens)
        await self._ledger.settle(settlement)

    def _to_its_end(self, work: Coroutine[Any, Any, T]) -> "asyncio.Future[T]":
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return asyncio.shield(task)


async def _stream(
    request: web.Request, asked: Asked, reply: aiohttp.ClientResponse, meter: Meter, contact: str
) -> web.StreamResponse:
    response, rest = _Stream(headers=_STREAM), b""
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            # Whole lines only, so that a key in an error cannot lie across two writes.
            lines, end, rest = (rest + chunk).rpartition(b"\n")
            if passed := meter.feed(lines + end):
                await response.write(_without_key(asked, passed))
        if passed := meter.feed(rest + b"\n\n").strip():
            await response.write(_without_key(asked, passed + b"\n\n"))
    except (aiohttp.ClientError, ConnectionError) as error:
        if isinstance(error, aiohttp.SocketTimeoutError | aiohttp.ClientPayloadError):
            what = "fell silent" if isinstance(error, TimeoutError) else "dropped the connection"
            log.warning(cause := f"The provider of {asked.served.model.label} {what} in the middle of a reply.")
            if not meter.exchange.is_whole:
                with suppress(ConnectionError):
                    await response.write(Refused(502, f"{cause} Ask again, and tell {contact} if that lasts.").event())
        # The SDKs take a stream that ends properly for a whole reply.
        if request.transport:
            request.transport.close()
    return response


def _without_key(asked: Asked, data: bytes) -> bytes:
    key = asked.served.model.key or ""
    return data.replace(key.encode(), b"[key]") if len(key) >= faults.SHORTEST_SECRET else data


def _less(body: dict[str, Any], unwanted: set[str]) -> dict[str, Any]:
    """A name of the limit goes only where the other one stays."""
    if not unwanted:
        return body
    if not {"max_tokens", "max_completion_tokens"} <= body.keys():
        unwanted = unwanted & {"stream_options"}
    return {name: value for name, value in body.items() if name not in unwanted}


def _refused_field(sent: dict[str, Any], words: str) -> str | None:
    """Of the fields that the gateway adds, and so no client could take out."""
    if not (re.search(UNKNOWN, words, re.IGNORECASE) or ("max_tokens" in words and "max_completion_tokens" in words)):
        return None
    names = ("stream_options", "max_tokens", "max_completion_tokens")
    return next((name for name in names if name in words and name in sent.keys() - _less(sent, {name}).keys()), None)
