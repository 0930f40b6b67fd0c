"""Whether a token costs the browser more at the end of a long reply than at its start."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import texts
from benchmarks.results import Row, in_turns
from benchmarks.stage import LOAD, BrowserClock, Stage, check_cell
from support.chat_notebook import ChatNotebook
from support.lab import Lab
from support.steps import Gate

SECONDS_A_TOKEN = 0.001
REPLIES = {
    "mixed text": texts.mixed(200_000),
    "a 5,000-line fence": texts.fence(5000),
    "one list": texts.one_block("", "1. Item {n} is **read once**, and then kept.\n"),
    "one table": texts.one_block("| row | file | time |\n|---|---|--:|\n", "| Row {n} | `part_{n}.csv` | 0.9 s |\n"),
    "one paragraph": texts.one_block("", "Sentence {n} is **read once**, and then kept. "),
}
_SHOWS = """word => {
  const node = document.querySelector('.chatmd-reply[data-state=streaming] .chatmd-prose');
  return node && probe.tail(node, 60).includes(word);
}"""


def measure(stage: Stage) -> Iterator[Row]:
    for door, stream in (("`%%chat`", _magic), ("chat notebook", _chat)):
        for name, reply in REPLIES.items():
            ((first, last),) = in_turns(stage.repeats, partial(stream, stage, reply), warm=False)
            yield Row(f"browser time a token, last tenth of {name}: {door}", last, "its first tenth", first, 1.5)


def _magic(stage: Stage, reply: str) -> list[float]:
    with stage.notebook([LOAD, "%%chat\nWarm up.", "%%chat\nExplain."]) as lab:

        def ask(index: int) -> None:
            lab.page.evaluate("index => { probe.running = probe.run(index) }", index)

        costs = _stream(stage, lab, reply, ask, lambda: lab.page.evaluate("probe.running.then(() => null)"))
        assert "Mark3" in str(check_cell(lab, 2))
        return costs


def _chat(stage: Stage, reply: str) -> list[float]:
    with stage.lab() as lab:
        chat = ChatNotebook.open(lab)
        costs = _stream(stage, lab, reply, lambda _: chat.ask("Explain."), chat.answered)
        lab.until(lambda: b"Mark3" in chat.file.read_bytes())
        return costs


def _stream(stage: Stage, lab: Lab, reply: str, ask: Callable[[int], None], wait: Callable[[], None]) -> list[float]:
    """The two tenths come at 1,000 tokens a second, and the rest in larger tokens, to save time."""
    lines = reply.splitlines(keepends=True) if "\n" in reply else re.findall(r"[^.]*\. ", reply)
    cuts = [0, _cut(lines, len(lines) // 10), _cut(lines, len(lines) * 9 // 10), _cut(lines, len(lines) - 1)]
    # A blank line after a mark would end the one block that the reply is.
    gap = "\n\n" if "```" in reply else "\n" if "\n" in reply else " "
    first, middle, last = ("".join(lines[cuts[n] : cuts[n + 1]]) + f"Mark{n + 1}{gap}" for n in range(3))
    # A first reply loads the fonts and grammars and warms the compiler, or the first tenth would pay for them.
    stage.model.say(first, warm := Gate(), delay=SECONDS_A_TOKEN / 2)
    ask(1)
    _shown(lab, "Mark1")
    warm.open()
    wait()
    gates = [Gate() for _ in range(4)]
    steps = [gates[0], texts.tokens(first), gates[1], texts.tokens(middle, 100), gates[2], texts.tokens(last), gates[3]]
    stage.model.say(steps, "".join(lines[cuts[-1] :]), delay=SECONDS_A_TOKEN, chunk=100)
    ask(2)
    lab.until(gates[0].reached.is_set)
    clock, costs = BrowserClock(lab), []
    for number, (gate, part) in enumerate(zip(gates, (first, middle, last), strict=False), 1):
        lab.page.wait_for_timeout(1000)
        busy, start = clock(), time.monotonic()
        gate.open()
        _shown(lab, f"Mark{number}")
        busy, elapsed = clock() - busy, time.monotonic() - start
        # A page that is always busy would show the same time a token however slow it had become.
        assert part is middle or busy < 0.9 * elapsed, "The browser cannot keep up with 1,000 tokens a second."
        costs.append(busy / (len(part) / texts.TOKEN))
    gates[-1].open()
    wait()
    return [costs[0], costs[2]]


def _cut(lines: list[str], near: int) -> int:
    """The start of a section, where there are any, so that both tenths hold the same mixture."""
    return next((index for index in range(near, near - 40, -1) if lines[index].startswith("## ")), near)


def _shown(lab: Lab, word: str) -> None:
    lab.page.wait_for_function(_SHOWS, arg=word, polling=100)
