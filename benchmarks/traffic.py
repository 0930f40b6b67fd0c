"""All the bytes that the page gets on the kernel's socket for one reply, the saved output included."""

from collections.abc import Iterator

from benchmarks import texts
from benchmarks.results import Row
from benchmarks.stage import LOAD, Stage, check_cell, run_cell, settle

TOKENS_A_SECOND = 100


def measure(stage: Stage) -> Iterator[Row]:
    """Once each: a count of bytes hardly varies."""
    for tokens, target in ((300, 1 / 3), (5000, 1 / 50)):
        reply = texts.mixed(2 * tokens * texts.TOKEN)[: tokens * texts.TOKEN]
        ours = _count(stage, reply, [LOAD, "%%chat\nExplain."], peer=False)
        theirs = _count(stage, reply, [stage.chatlas, "chat.chat('Explain.');"], peer=True)
        yield Row(f"bytes to the browser, {tokens:,} tokens", ours, "chatlas", theirs, target, "bytes")


def _count(stage: Stage, reply: str, cells: list[str], peer: bool) -> int:
    with stage.notebook(cells, peer) as lab:
        lab.page.wait_for_timeout(2000)
        stage.model.say(reply, delay=1 / TOKENS_A_SECOND, chunk=texts.TOKEN)
        lab.page.evaluate("probe.bytes = 0")
        run_cell(lab, 1)
        settle(lab)
        shown = "".join("".join(output["data"].get("text/markdown", "")) for output in check_cell(lab, 1))
        assert shown.count("Step ") == reply.count("Step "), "Part of the reply is missing."
        return int(lab.page.evaluate("probe.bytes"))
