"""From the model's sending a token to its being drawn, at 1,000 tokens a second."""

import threading
import time
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles

from benchmarks.results import Row, in_turns
from benchmarks.stage import LOAD, Stage, settle
from support.chat_notebook import ChatNotebook
from support.lab import Lab
from support.steps import Gate

TOKENS, SECONDS_A_TOKEN, TOKENS_A_PARAGRAPH = 3000, 0.001, 60
_WATCH = """([selector, last]) => {
  const node = [...document.querySelectorAll(selector)].findLast(node => node.textContent.includes('Ready'));
  const seen = [];
  window.seen = probe.watch(node, () => {
    const number = Number(probe.tail(node, 16).match(/(\\d{4})\\D*$/)?.[1] ?? -1);
    seen.push(probe.drawn().then(time => [number, time]));
    return number === last;
  }).then(() => Promise.all(seen));
}"""


class _Metronome(threading.Event):
    """Opens a gate once for each token, when that is due, and notes the time."""

    def __init__(self) -> None:
        super().__init__()
        self.sent: list[float] = []

    def wait(self, timeout: float | None = None) -> bool:
        if self.sent:
            time.sleep(max(0, self.sent[0] + len(self.sent) * SECONDS_A_TOKEN - time.time()))
        self.sent.append(time.time())
        return True


def measure(stage: Stage) -> Iterator[Row]:
    (magic,), (chat,), (bare,) = in_turns(
        stage.repeats, lambda: [_magic(stage)], lambda: [_chat(stage)], lambda: [_bare(stage)], warm=False
    )
    yield Row("token sent to drawn, 95th percentile: `%%chat`", magic, "a bare anywidget", bare, 2)
    yield Row("token sent to drawn, 95th percentile: chat notebook", chat, "a bare anywidget", bare, 2)


def _magic(stage: Stage) -> float:
    with stage.notebook([LOAD, "%%chat\nCount."]) as lab:
        return _stream(stage, lab, ".chatmd-prose")


def _chat(stage: Stage) -> float:
    with stage.lab() as lab:
        return _stream(stage, lab, ".chatmd-prose", ChatNotebook.open(lab))


def _bare(stage: Stage) -> float:
    source = Path(__file__).with_name("bare_widget.py").read_text(encoding="utf-8")
    with stage.notebook([source, f"ask(openai.OpenAI(base_url='{stage.model.url}/v1', api_key='unused'))"]) as lab:
        return _stream(stage, lab, ".bare")


def _stream(stage: Stage, lab: Lab, selector: str, chat: ChatNotebook | None = None) -> float:
    """Each token is its own number, so the end of the page's text tells how far it has come."""
    start, beat = Gate(), Gate()
    beat.opened = metronome = _Metronome()
    tokens = (f"{n:04}" + (" " if (n + 1) % TOKENS_A_PARAGRAPH else "\n\n") for n in range(TOKENS))
    stage.model.say("Ready.\n\n", start, [(beat, token) for token in tokens], chunk=100)
    if chat:
        chat.ask("Count.")
    else:
        lab.page.evaluate("void probe.run(1)")
    lab.page.locator(selector, has_text="Ready").wait_for()
    lab.page.wait_for_timeout(1000)
    lab.page.evaluate(_WATCH, [selector, TOKENS - 1])
    ahead = _page_clock_ahead(lab)
    start.open()
    seen = lab.page.evaluate("window.seen")
    settle(lab)
    numbers = [number for number, _ in seen]
    assert numbers == sorted(numbers) and len(metronome.sent) == TOKENS
    assert metronome.sent[-1] - metronome.sent[0] < 1.1 * TOKENS * SECONDS_A_TOKEN, "The model fell behind its rate."
    delays = [seen[bisect_left(numbers, n)][1] / 1000 - ahead - sent for n, sent in enumerate(metronome.sent)]
    assert min(delays) > 0, "The clocks disagree."
    return float(quantiles(delays, n=20)[-1])


def _page_clock_ahead(lab: Lab) -> float:
    """The page's fine clock can drift from the system's, which is the one that `Date` and Python read."""
    ahead = "() => { const t = Date.now(); while (Date.now() === t); return probe.now() - Date.now(); }"
    return float(lab.page.evaluate(ahead)) / 1000
