"""From running a cell to the reply's first word, when the model answers at once."""

from collections.abc import Iterator
from statistics import median

from benchmarks.results import Row, in_turns
from benchmarks.stage import LOAD, Stage, check_cell
from support.lab import Lab

LATER_CALLS = 7
REPLY = "Zinc is the first word of this reply, and some twenty more tokens come after it."
_TIME_IT = """async ([index, word]) => {
  jupyterapp.shell.currentWidget.content.activeCellIndex = index;
  // Runs must not keep in step with the screen's frames.
  await new Promise(resolve => setTimeout(resolve, 100 + 17 * Math.random()));
  let arrived;
  probe.onMessage = text => text.includes(word) && (arrived ??= probe.now());
  const output = probe.output(index);
  const drawn = probe.watch(output, () => output.textContent.includes(word)).then(() => probe.drawn());
  const start = probe.now();
  await probe.run(index);
  return [arrived - start, (await Promise.race([drawn, new Promise(resolve => setTimeout(resolve, 9000))])) - start];
}"""


def measure(stage: Stage) -> Iterator[Row]:
    ours, theirs = in_turns(
        stage.repeats,
        lambda: _session(stage, LOAD, "%%chat\nQuestion {}", peer=False),
        lambda: _session(stage, stage.chatlas, "chat.chat('Question {}');", peer=True),
    )
    names = [f"{call}: first text {where}" for call in ("first call", "later calls") for where in ("sent", "drawn")]
    for name, our, their in zip(names, ours, theirs, strict=True):
        yield Row(name, our, "chatlas", their, 1)


def _session(stage: Stage, setup: str, question: str, peer: bool) -> list[float]:
    with stage.notebook([setup, *map(question.format, range(1 + LATER_CALLS))], peer) as lab:
        lab.page.wait_for_timeout(1900)  # With the pause before each run, the first comes 2 s after loading.
        first, *later = (_call(stage, lab, index) for index in range(1, 2 + LATER_CALLS))
        return [*first, *map(median, zip(*later, strict=True))]


def _call(stage: Stage, lab: Lab, index: int) -> list[float]:
    stage.model.say(REPLY, delay=0.01)
    times = lab.page.evaluate(_TIME_IT, [index, REPLY[:4]])
    assert all(time > 0 for time in times), "The first word never came."
    assert REPLY in str(check_cell(lab, index))
    assert len(stage.model.requests[-1].turns) == 2 * index - 1, "The request lacks the earlier turns."
    lab.page.wait_for_timeout(300)
    return [time / 1000 for time in times]
