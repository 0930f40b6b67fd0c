"""Reading and writing 10,000 blocks, beside jupytext with the same cells as Markdown, its fastest text format here."""

import subprocess
import time
from collections.abc import Iterator

import nbformat

from benchmarks import texts
from benchmarks.results import Row, in_turns
from benchmarks.stage import Stage
from chatmd_jupyter.document.text import dumps, loads

BLOCKS = 10_000
_JUPYTEXT = """
import sys, time, jupytext
notebook = jupytext.read(sys.argv[1])
notebook.metadata["jupytext"] = {"main_language": "python"}
text = jupytext.writes(notebook, "md")
while sys.stdin.readline():
    start = time.process_time()
    read = jupytext.reads(text, "md")
    written = jupytext.writes(read, "md")
    seconds = time.process_time() - start
    assert written == text and [cell.source for cell in read.cells] == [cell.source for cell in notebook.cells]
    print(seconds, flush=True)
"""


def measure(stage: Stage) -> Iterator[Row]:
    chat = texts.chat(BLOCKS)
    text, bodies = dumps(chat), [block.text for block in chat.blocks]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(body) for body in bodies])
    (path := stage.home / "cells.ipynb").write_text(nbformat.writes(notebook), encoding="utf-8")

    def ours() -> list[float]:
        start = time.process_time()
        document = loads(text)
        written = dumps(document)
        lazily = time.process_time() - start
        read = [block.text for block in document.blocks]
        wholly = time.process_time() - start
        assert written == text and read == bodies
        return [lazily, wholly]

    command = [str(stage.peer_python), "-c", _JUPYTEXT, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def theirs() -> list[float]:
            assert peer.stdin and peer.stdout
            print(file=peer.stdin, flush=True)
            return [float(peer.stdout.readline())]

        (lazily, wholly), (their,) = in_turns(stage.repeats, ours, theirs)
    yield Row("`loads` and `dumps` of 10,000 blocks", lazily, "jupytext", their, 1 / 20)
    yield Row("the same, and reading each block's `.text`", wholly, "jupytext", their, None)
