"""A class that streams all at once through `chatmd gateway`, beside the same class asking the model directly.

The model and the students are as cheap as they can be made, so that their own work hides none of the gateway's.
`python -m benchmarks.gateway 20` tries it with twenty students.
"""

import asyncio
import json
import multiprocessing
import sys
import time
from collections.abc import Iterator
from decimal import Decimal
from statistics import median, quantiles
from types import SimpleNamespace

import aiohttp
import psutil  # type: ignore[import-untyped]
from aiohttp import web

from benchmarks.results import Row, in_turns
from benchmarks.stage import Stage
from support.asking import start
from support.gateway import PATHS, GatewayProcess, HubStandIn, course, question, token_of
from support.lab import free_port
from support.steps import Tokens
from support.wire import ChatCompletions

STUDENTS = 200
_THINKING_SECONDS, _TOKENS, _TOKEN_SECONDS = 0.3, 50, 0.02
_WORD, _PROMPT = "word ", "Why does this loop never end? " * 60
# By support.gateway.PRICES.
_USAGE, _COST = Tokens(450, _TOKENS), Decimal("0.00545")


def measure(stage: Stage, students: int = STUDENTS) -> Iterator[Row]:
    url, context = f"http://127.0.0.1:{(port := free_port())}", multiprocessing.get_context("spawn")
    (model := context.Process(target=_model, args=(port,), daemon=True)).start()
    settings = course(SimpleNamespace(url=url), requests_a_minute=1000, budgets={"class": {"total": 1000}})
    try:
        with HubStandIn() as hub, GatewayProcess(hub, stage.home / "gateway.toml", settings) as gateway:
            process = psutil.Process(gateway.command.process.pid)

            def side(address: str) -> list[float]:
                before = sum(process.cpu_times()[:2])
                together, spread = start(_lesson(address, students)).result()
                used = sum(process.cpu_times()[:2]) - before
                return [median(together), quantiles(together, n=20)[-1], median(spread), used / (3 * students)]

            # Not asyncio.run: once a row has used the browser, Playwright's loop has this thread.
            start(_until_up(url)).result()
            ours, theirs = in_turns(stage.repeats, lambda: side(gateway.url), lambda: side(url))
            each = 3 * (stage.repeats + 1) * _COST
            assert [Decimal(row["dollars"]) for row in gateway.rows()] == [each] * students, "The sums are not exact."
    finally:
        model.kill()
    what, beside = f"first text, {students} students through the gateway", "a direct connection"
    yield Row(f"{what}, asking in the same instant", ours[0], beside, theirs[0], 1.2)
    yield Row("the same, 95th percentile", ours[1], beside, theirs[1], None)
    yield Row(f"{what}, asking within one second", ours[2], beside, theirs[2], 1.2)
    whole = _THINKING_SECONDS + _TOKENS * _TOKEN_SECONDS
    yield Row(f"the gateway's processor time for a reply of {_TOKENS} tokens", ours[3], "that reply", whole, None)


async def _lesson(url: str, students: int) -> list[list[float]]:
    """The waits at two questions, on connections that an earlier one opened. In both, all streams overlap."""
    body = json.dumps(question("chat", _PROMPT, stream_options={"include_usage": True})).encode()

    async def ask(name: str, delay: float) -> float:
        await asyncio.sleep(delay)
        began, first, text = time.perf_counter(), None, b""
        headers = {"Authorization": f"Bearer {token_of(name)}"}
        async with session.post(url + PATHS["chat"], data=body, headers=headers) as response:
            async for chunk in response.content.iter_any():
                text += chunk
                first = first or (time.perf_counter() if _WORD.encode() in text else None)
        assert first and text.count(_WORD.encode()) == _TOKENS and b"[DONE]" in text, f"A stream was lost: {text!r}"
        return first - began

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        waits = [
            await asyncio.gather(*(ask(f"student{at}", seconds * at / students) for at in range(students)))
            for seconds in (0, 0, 1)
        ]
    return waits[1:]


async def _until_up(url: str) -> None:
    async with asyncio.timeout(60), aiohttp.ClientSession() as session:
        while True:
            try:
                return (await session.get(url)).close()
            except aiohttp.ClientError:
                await asyncio.sleep(0.1)


def _model(port: int) -> None:
    writer = ChatCompletions("scripted-chat")
    head, word, end = writer.start(_USAGE), writer.text(_WORD), writer.finish("end", _USAGE)

    async def answer(request: web.Request) -> web.StreamResponse:
        await request.read()
        await asyncio.sleep(_THINKING_SECONDS)
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        for at in range(_TOKENS):
            await response.write(word if at else head + word)
            await asyncio.sleep(_TOKEN_SECONDS)
        await response.write_eof(end)
        return response

    app = web.Application()
    app.router.add_post(PATHS["chat"], answer)
    web.run_app(app, host="127.0.0.1", port=port, backlog=1024, access_log=None, print=None)


if __name__ == "__main__":
    with Stage(1) as small:
        print(*measure(small, int(sys.argv[1])), sep="\n")
