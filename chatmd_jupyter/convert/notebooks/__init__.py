"""Any notebook as a Document."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chatmd_jupyter.convert.cell_records import in_language_of
from chatmd_jupyter.convert.notebooks.block_cells import from_block_notebook, has_block_cells
from chatmd_jupyter.convert.notebooks.magic_reader import from_magic_notebook
from chatmd_jupyter.document.model import Document
from chatmd_jupyter.document.results import Warn


def from_notebook(
    nb: Mapping[str, Any],
    folder: Path | None = None,
    warn: Warn = id,
    source: Path | None = None,
    *,
    every_thread: bool = False,
) -> Document:
    """With the chat's `folder`, new plots go to `cmdassets/`; without it they are embedded.

    `source` is the notebook's own folder, if that is another, in which `%chat load` finds its files.
    With `every_thread`, turns outside the main conversation are not hidden: the result is to be read, not sent.
    """
    if has_block_cells(nb):
        return from_block_notebook(nb, folder)
    doc = from_magic_notebook(nb, folder, warn, source or folder, every_thread)
    return in_language_of(nb, doc, warn)
