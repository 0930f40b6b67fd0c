"""Opening a chat of 1,000 cells in JupyterLab, beside the same cells as an ordinary notebook."""

from collections.abc import Iterator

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


def measure(stage: Stage) -> Iterator[Row]:
    chat = texts.chat(CELLS)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(block.text) for block in chat.blocks])
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
    ours, theirs = in_turns(
        stage.repeats,
        lambda: _open(stage, "long.chat.md", dumps(chat)),
        lambda: _open(stage, "long.ipynb", nbformat.writes(notebook)),
    )
    for what, our, their in zip(("a reply is drawn", "browser time until idle"), ours, theirs, strict=True):
        yield Row(f"opening 1,000 cells: {what}", our, "the same as `.ipynb`", their, 1.1)


def _open(stage: Stage, name: str, text: str) -> list[float]:
    with stage.lab() as lab:
        (lab.folder / name).write_text(text, encoding="utf-8")
        settle(lab)
        clock = BrowserClock(lab)
        busy = clock()
        milliseconds, cells = lab.page.evaluate(_OPEN, lab.path(name))
        assert cells >= CELLS
        lab.kernel_idle()
        settle(lab)
        return [milliseconds / 1000, clock() - busy]
