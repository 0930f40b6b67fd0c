"""Opening a chat of 1,000 cells in JupyterLab, beside the same cells as an ordinary notebook."""

from collections.abc import Iterator
from functools import partial

import nbformat

from benchmarks import texts
from benchmarks.results import Row, in_turns
from benchmarks.stage import BrowserClock, Stage, settle
from chatmd_jupyter.document.text import dumps

CELLS = 1000
_OPEN = """async path => {
  const start = probe.now();
  const panel = await jupyterapp.commands.execute('docmanager:open', { path });
  await Promise.all([panel.context.ready, panel.revealed]);
  const inSight = node => node.checkVisibility() && node.getBoundingClientRect().top < innerHeight;
  const showsReply = () => [...panel.node.querySelectorAll('.jp-Cell h2')].some(inSight);
  while (!showsReply()) {
    await new Promise(requestAnimationFrame);
  }
  return [(await probe.drawn()) - start, panel.model.cells.length];
}"""
_ALL_BUILT = "jupyterapp.shell.currentWidget.content.widgets.every(cell => !cell.isPlaceholder())"


def measure(stage: Stage) -> Iterator[Row]:
    chat = texts.chat(CELLS)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(block.text) for block in chat.blocks])
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
    files = {"long.chat.md": dumps(chat), "long.ipynb": nbformat.writes(notebook)}
    (ours,), (theirs,) = in_turns(stage.repeats, *(partial(_open, stage, *file, False) for file in files.items()))
    yield Row("opening 1,000 cells, until a reply is drawn", ours, "the same as `.ipynb`", theirs, 1.1)
    # JupyterLab goes on building the other cells for a minute or so, which is too long to repeat.
    (ours,), (theirs,) = (_open(stage, *file, True) for file in files.items())
    yield Row("opening 1,000 cells, browser time until idle", ours, "the same as `.ipynb`", theirs, 1.1)


def _open(stage: Stage, name: str, text: str, wholly: bool) -> list[float]:
    with stage.lab() as lab:
        (lab.folder / name).write_text(text, encoding="utf-8")
        settle(lab)
        clock = BrowserClock(lab)
        busy = clock()
        milliseconds, cells = lab.page.evaluate(_OPEN, lab.path(name))
        assert cells >= CELLS
        if not wholly:
            return [milliseconds / 1000]
        lab.page.wait_for_function(_ALL_BUILT, polling=1000)
        settle(lab)
        return [clock() - busy]
