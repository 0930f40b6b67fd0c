"""One `%%chat` turn in a real kernel, with a reply, a file and a history of the usual size and of ten times that."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

from benchmarks import texts
from benchmarks.results import Row, in_turns
from benchmarks.stage import LOAD, Stage
from chatmd_jupyter.document.text import dumps
from support.kernel import Kernel

# The meter counts from the end of the last cell, so that reading the request and its metadata is part of a turn.
_METER = """
import gc, time, tracemalloc

def start(memory):
    global began
    gc.collect()
    if memory:
        tracemalloc.start()
    began = time.process_time()

def stop():
    used = tracemalloc.get_traced_memory()[1] if tracemalloc.is_tracing() else time.process_time() - began
    tracemalloc.stop()
    return used
"""

#: Prepares a turn of the given size, and returns its cell, the cells above, and how many messages it must send.
Case = Callable[[Stage, Kernel, int], tuple[str, list[dict[str, Any]], int]]


def measure(stage: Stage) -> Iterator[Row]:
    cases: list[tuple[str, Case, int, str]] = [
        ("a reply of {:,} tokens", _reply, 5000, "{:,} tokens"),
        ("a file of {:,} blocks", _file, 1000, "{:,} blocks"),
        ("a turn after {:,} others", _turns, 50, "after {:,}"),
    ]
    kernel = Kernel(stage.home, stage.environment)
    try:
        assert kernel.run(LOAD).status == kernel.run(_METER).status == "ok"
        for what, case, size, beside in cases:
            sides = [partial(_cost, stage, kernel, case, times * size) for times in (10, 1)]
            what, beside = what.format(10 * size), beside.format(size)
            (large,), (usual,) = in_turns(stage.repeats, *sides)
            yield Row(f"{what}: kernel time", large, beside, usual, 15)
            # Tracing slows a turn, so memory has a turn of its own. It hardly varies.
            (large,), (usual,) = (side(memory=True) for side in sides)
            yield Row(f"{what}: peak memory", large, beside, usual, 15, "bytes")
    finally:
        kernel.stop()


def _cost(stage: Stage, kernel: Kernel, case: Case, size: int, memory: bool = False) -> list[float]:
    cell, above, messages = case(stage, kernel, size)
    kernel.run(f"start({memory})")
    ran = kernel.run(cell, "asking", _request(above))
    cost = float(kernel.value("stop()"))
    assert ran.status == "ok" and ran.reply["record"]["stop"] == "end", ran.error
    assert ran.streamed.strip() == ran.reply["steps"][0]["text"].strip()
    assert len(stage.model.requests.pop().turns) == messages
    return [cost]


def _request(above: list[dict[str, Any]]) -> dict[str, Any]:
    """What the extension sends with a cell."""
    return {"version": 1, "path": "n.ipynb", "above": above}


def _reply(stage: Stage, kernel: Kernel, tokens: int) -> tuple[str, list[dict[str, Any]], int]:
    stage.model.say(texts.mixed(tokens * texts.TOKEN), chunk=texts.TOKEN)
    return "%%chat\nExplain.", [], 1


def _file(stage: Stage, kernel: Kernel, blocks: int) -> tuple[str, list[dict[str, Any]], int]:
    (stage.home / "long.chat.md").write_text(dumps(texts.chat(blocks)), encoding="utf-8")
    return "%%chat --file long.chat.md\nAnd now?", [], blocks + 1


def _turns(stage: Stage, kernel: Kernel, turns: int) -> tuple[str, list[dict[str, Any]], int]:
    """The last of the turns above is really asked, as it has been in a notebook that is in use."""
    blocks = texts.chat(2 * turns).blocks
    stage.model.say(blocks[-1].text)
    pattern = kernel.run("%%chat\nExplain.", "asking", _request([])).turn
    above: list[dict[str, Any]] = []
    for prompt, reply in zip(blocks[::2], blocks[1::2], strict=True):
        turn = deepcopy(pattern)
        turn["prompt"]["text"], turn["replies"][0]["steps"][0]["text"] = prompt.text, reply.text
        above.append({"id": f"cell {len(above)}", "type": "code", "source": f"%%chat\n{prompt.text}", "turn": turn})
    stage.model.say(blocks[-1].text)
    above[-1]["turn"] = kernel.run(above[-1]["source"], above[-1]["id"], _request(above[:-1])).turn
    return "%%chat\nAnd now?", above, 2 * turns + 1
