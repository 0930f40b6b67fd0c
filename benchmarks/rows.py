"""`ask_rows` beside the bare async SDK and chatlas, and the command as its file grows."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.results import Row, in_turns
from benchmarks.stage import PEAK_MEMORY, Stage
from support.received import Received
from support.steps import Fail

_WHOLE = {
    "id": "1",
    "object": "chat.completion",
    "created": 0,
    "model": "scripted-chat",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "bug"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11},
}
_PROGRAM = """
import asyncio, sys, time
{side}
async def main():
    await ask(["warm"])
    wall, cpu = time.perf_counter(), time.process_time()
    assert await ask([f"{{sys.argv[1]}} {{n}}" for n in range({rows})]) == ["bug"] * {rows}
    print(time.perf_counter() - wall, (time.process_time() - cpu) / {rows})
asyncio.run(main())
"""
_OURS = """
import chatmd_jupyter as cm
async def ask(prompts):
    return (await cm.ask_rows_async(prompts, "{value}", jobs=32, journal="journal")).values
"""
_BARE = """
import openai
client, room = openai.AsyncOpenAI(base_url="URL", api_key="unused"), asyncio.Semaphore(32)
async def one(prompt):
    async with room:
        messages = [{"role": "user", "content": prompt}]
        chunks = await client.chat.completions.create(model="scripted-chat", messages=messages, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks if chunk.choices])
async def ask(prompts):
    return await asyncio.gather(*map(one, prompts))
"""
_CHATLAS = """
import chatlas
chat = chatlas.ChatOpenAICompletions(base_url="URL", api_key="unused", model="scripted-chat")
async def ask(prompts):
    return await chatlas.parallel_chat_text(chat, prompts, max_active=32, rpm=10**9)
"""
_COMMAND = f"""
import time
from chatmd_jupyter.cli import main
began = time.perf_counter()
assert main(["rows", "in.csv", "out.csv", "--prompt", "{{text}}", "--jobs", "32", "--force"]) == 0
{PEAK_MEMORY}
print(time.perf_counter() - began, time.process_time(), peak)
"""


def measure(stage: Stage, rows: int = 640) -> Iterator[Row]:
    usual, stage.model.default = stage.model.default, partial(_answer, stage)
    sides = [(sys.executable, _OURS), (sys.executable, _BARE), (str(stage.peer_python), _CHATLAS)]
    slow, fast = (
        in_turns(stage.repeats, *(partial(_side, stage, *side, rows, speed) for side in sides), warm=False)
        for speed in ("slow", "fast")
    )
    what = f"{rows} rows, 32 at a time, half a second each"
    yield Row(what, slow[0][0], "the bare async SDK", slow[1][0], 1.05)
    yield Row(what, slow[0][0], "chatlas", slow[2][0], 1)
    yield Row("processor time a row, with the journal on", fast[0][1], "the bare async SDK", fast[1][1], None)
    yield Row("processor time a row, with the journal on", fast[0][1], "chatlas", fast[2][1], 1)
    stage.model.default = usual


def measure_scale(stage: Stage, rows: int = 100_000) -> Iterator[Row]:
    """Once, since it takes minutes."""
    usual, stage.model.default = stage.model.default, partial(_answer, stage)
    with tempfile.TemporaryDirectory() as folder:

        def first_run(count: int) -> list[float]:
            Path(folder, "in.csv").write_text("id,text\n" + "".join(f"{n},Row {n} of {count}\n" for n in range(count)))
            return _figures(stage, folder, sys.executable, _COMMAND)

        small = first_run(few := rows // 10)
        large = first_run(rows)
        stage.model.requests.clear()
        resumed = _figures(stage, folder, sys.executable, _COMMAND)
    assert not stage.model.requests, "Resuming sent a request."
    what, beside = f"`chatmd rows`, {rows:,} rows", f"{few:,} rows"
    yield Row(what, large[0], beside, small[0], 12)
    yield Row(f"{what}, peak memory", large[2], beside, small[2], 1.15, "bytes")
    yield Row(f"{what}, resumed with no request, processor time", resumed[1], "the first run", large[1], 1 / 20)
    stage.model.default = usual


def _answer(stage: Stage, request: Received) -> object:
    """chatlas asks for the whole reply, and the others for a stream."""
    del stage.model.requests[:-1]
    time.sleep(0.5 * request.prompt.startswith("slow"))
    return "bug" if request.json.get("stream") else Fail(200, body=_WHOLE)


def _side(stage: Stage, python: str, side: str, rows: int, speed: str) -> list[float]:
    program = _PROGRAM.format(side=side.replace("URL", f"{stage.model.url}/v1"), rows=rows)
    with tempfile.TemporaryDirectory() as folder:
        return _figures(stage, folder, python, program, speed)


def _figures(stage: Stage, folder: str, python: str, program: str, *words: str) -> list[float]:
    said = subprocess.check_output([python, "-c", program, *words], cwd=folder, env={**os.environ, **stage.environment})
    return [float(figure) for figure in said.splitlines()[-1].split()]
