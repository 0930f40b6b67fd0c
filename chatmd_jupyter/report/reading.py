"""Reads the files of a report. They are other people's: nothing is written beside them, and no link is followed out."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chatmd_jupyter.context.instructions import system_prompt, with_system_first
from chatmd_jupyter.convert.notebooks import from_notebook
from chatmd_jupyter.convert.notebooks.block_cells import has_block_cells
from chatmd_jupyter.convert.notebooks.opening import opened_notebook
from chatmd_jupyter.document.lines import BLANKS, BOM, with_lf
from chatmd_jupyter.document.model import Document
from chatmd_jupyter.document.text import read
from chatmd_jupyter.engine.recording import is_recording
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.report.notebooks import asked_in, of_turns
from chatmd_jupyter.report.tally import Tally, of_blocks

NOTEBOOK = ".ipynb"
SUFFIXES = (".chat.md", NOTEBOOK)


@dataclass(frozen=True)
class Reading:
    """`tally` is None for a recording. `systems` are the system prompts of its threads, and `document` is to show."""

    tally: Tally | None
    systems: frozenset[str]
    document: Callable[[], Document]
    notes: list[str] = field(default_factory=list)


def read_chat(path: Path, listed: Collection[Path]) -> Reading | None:
    """None for a notebook that has no chat. `listed` are the real paths of the files that have rows of their own."""
    if path.suffix.lower() != NOTEBOOK:
        return _of_document(read(path))
    reading, is_chat = _read_notebook(path, listed)
    return reading if is_chat else None


def original_systems(path: Path) -> frozenset[str]:
    """Those of a chat or a notebook. Any other text is itself the prompt."""
    if path.suffix.lower() == NOTEBOOK:
        return _read_notebook(path, ())[0].systems
    document = read(path)
    if document.blocks or path.name.lower().endswith(SUFFIXES):
        return _of_document(document).systems
    return _comparable([document.preamble.removeprefix(BOM)])


def real(path: Path) -> Path:
    """Unlike `resolve`, this takes links that go round in a circle."""
    return Path(os.path.realpath(path))


def _of_document(document: Document) -> Reading:
    if not document.blocks and document.preamble.strip(BOM + BLANKS):
        raise ChatError('No line is a marker such as "# %% user", so this is not a chat.')
    systems = _comparable([system_prompt(with_system_first(document.blocks, None))])
    if is_recording(document):
        return Reading(None, systems, lambda: document, ["A recording. Its replies count where they are used."])
    count = len(document.warnings)
    notes = [f"{count} format warning{'s' * (count > 1)}: see chatmd check."] if count else []
    return Reading(of_blocks(document.blocks), systems, lambda: document, notes)


def _read_notebook(path: Path, listed: Collection[Path]) -> tuple[Reading, bool]:
    with opened_notebook(path) as notebook:
        if has_block_cells(notebook):
            return _of_document(from_notebook(notebook)), True
        return _of_magic_notebook(notebook, path.parent, listed)


def _of_magic_notebook(notebook: Any, folder: Path, listed: Collection[Path]) -> tuple[Reading, bool]:
    unread: list[str] = []

    def load(name: str) -> Document:
        # From any other folder, showing the file would copy its assets to the notebook's.
        path = folder / name
        if real(path).parent == real(path.parent) == real(folder) and os.path.isfile(path) and name[:1] != "~":
            try:
                return read(path)
            except ChatError:
                pass
        unread.append(name)
        return Document()

    def is_listed(saved: Any) -> bool:
        return bool(saved.get("file")) and real(folder / saved["file"]) in listed

    asked, last_system = asked_in(notebook, load)
    systems = [one.system for one in asked if not (one.saved.get("aside") or one.saved.get("file"))]
    filed = dict.fromkeys(one.saved["file"] for one in asked if is_listed(one.saved))
    reading = Reading(
        of_turns([one.saved for one in asked if not is_listed(one.saved)]),
        _comparable(systems or ([] if filed else [last_system])),
        lambda: from_notebook(notebook, source=None if unread else folder, every_thread=True),
        [
            *(f"Turns that went to {name} count there." for name in filed),
            *(f"It loads {name}, which is no chat beside it, and was not read." for name in dict.fromkeys(unread)),
        ],
    )
    return reading, bool(asked)


def _comparable(prompts: Iterable[str]) -> frozenset[str]:
    """Without what an editor changes unasked: line ends, and blanks at the end of a line or around the whole."""
    return frozenset("\n".join(map(str.rstrip, with_lf(prompt).strip().split("\n"))) for prompt in prompts)
