"""All the bytes that the page gets on the kernel's socket for one reply, the saved output included."""

from collections.abc import Callable, Iterator

from benchmarks import texts
from benchmarks.results import Row
from benchmarks.stage import LOAD, Stage, check_cell, run_cell, settle
from support.lab import Lab

TOKENS_A_SECOND = 100
_UNDRAWN = """async code => {
  let shown = '';
  const future = jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code });
  future.onIOPub = ({ content }) => void (shown = content.data?.['text/markdown'] ?? shown);
  await future.done;
  return shown;
}"""


def measure(stage: Stage) -> Iterator[Row]:
    """Once each: a count of bytes hardly varies."""
    for tokens, target in ((300, 1 / 3), (5000, 1 / 50)):
        reply = texts.mixed(2 * tokens * texts.TOKEN)[: tokens * texts.TOKEN]
        ours = _count(stage, reply, [LOAD, "%%chat\nExplain."], _run_ours, peer=False)
        theirs = _count(stage, reply, [stage.chatlas], _run_chatlas, peer=True)
        yield Row(f"bytes to the browser, {tokens:,} tokens", ours, "chatlas", theirs, target, "bytes")


def _count(stage: Stage, reply: str, cells: list[str], run: Callable[[Lab], str], peer: bool) -> int:
    with stage.notebook(cells, peer) as lab:
        lab.page.wait_for_timeout(2000)
        stage.model.say(reply, delay=1 / TOKENS_A_SECOND, chunk=texts.TOKEN)
        lab.page.evaluate("probe.bytes = 0")
        assert run(lab).count("Step ") == reply.count("Step "), "Part of the reply is missing."
        settle(lab)
        return int(lab.page.evaluate("probe.bytes"))


def _run_ours(lab: Lab) -> str:
    run_cell(lab, 1)
    return "".join(check_cell(lab, 1)[-1]["data"]["text/markdown"])


def _run_chatlas(lab: Lab) -> str:
    """On the notebook's socket but in no cell: drawing 5,000 versions of the reply would take many minutes."""
    return str(lab.page.evaluate(_UNDRAWN, "chat.chat('Explain.');"))
