"""A Document as a notebook with a cell for each block, and back.

A cell's metadata holds its `role` and its `frame`: the block's source around the text, with the marker's spelling,
thinking, the record and the blank lines. An edited text goes back into its frame, so nothing else changes.
"""

import base64
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chatmd_jupyter.convert.cell_records import cell_metadata, is_raw, kernel_of, with_cell_record
from chatmd_jupyter.document.cells import joined, output_block, outputs_of, outputs_text, python_block, source_of
from chatmd_jupyter.document.escaping import escape, unescape
from chatmd_jupyter.document.lines import BOM, without_blank_edges
from chatmd_jupyter.document.markers import MARKER, ROLES
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.text import ENCODINGS, loads
from chatmd_jupyter.storage import assets

if TYPE_CHECKING:
    from nbformat import NotebookNode

PREAMBLE = "preamble"
_RAW_ROLES = ("tool_execute", "settings", "python_output")
_GAP = "…"

Cell = Mapping[str, Any]


def to_notebook(doc: Document, folder: Path | None = None) -> "NotebookNode":
    """With the chat's `folder`, plots are read from `cmdassets/`; without it they stay links."""
    cells = [preamble_cell(doc)] if preamble_text(doc.preamble) else []
    for block, output in with_outputs(doc.blocks):
        cell = block_cell(block, output, folder)
        cell["metadata"]["chatmd"] |= {"frame": _frame(block, cell["source"])}
        if output:
            cell["metadata"]["chatmd"]["output_frame"] = output.source
        cells.append(cell)
    return new_notebook(cells, doc, "blocks")


def has_block_cells(nb: Mapping[str, Any]) -> bool:
    return ours(nb).get("cells") == "blocks" or any("frame" in ours(cell) for cell in nb["cells"])


def from_block_notebook(nb: Mapping[str, Any], folder: Path | None) -> Document:
    empty, cells = with_preamble(nb)
    return empty.with_blocks([block for cell in cells for block in cell_blocks(cell, folder)], newline_of(nb))


def new_notebook(cells: Sequence[Cell], doc: Document, kind: str) -> "NotebookNode":
    kept = {"cells": kind, "preamble": doc.preamble, "newline": doc.newline, "encoding": doc.encoding}
    kernel = kernel_of(doc.blocks)
    metadata = {"chatmd": kept, "kernelspec": kernel, "language_info": {"name": kernel["language"]}}
    numbered = [{**cell, "id": f"cell-{number}"} for number, cell in enumerate(cells, 1)]
    import nbformat  # It takes over a second, which reading a notebook can do without.

    notebook: NotebookNode = nbformat.from_dict(
        {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": numbered}
    )
    return notebook


def new_cell(cell_type: str, source: str, outputs: Sequence[object] = (), **metadata: object) -> dict[str, Any]:
    code = {"execution_count": None, "outputs": list(outputs)} if cell_type == "code" else {}
    kept = {key: value for key, value in metadata.items() if value}
    return {"cell_type": cell_type, "source": source, "metadata": {"chatmd": kept}, **code}


def block_cell(block: Block, output: Block | None, folder: Path | None) -> dict[str, Any]:
    if block.role == "python":
        outputs = outputs_of(output, folder) if output else []
        cell = new_cell("code", source_of(block), outputs, role=block.role, hidden=block.hidden)
    else:
        cell_type = "raw" if block.role in _RAW_ROLES or is_raw(block) else "markdown"
        cell = new_cell(cell_type, block.text, role=block.role, hidden=block.hidden)
    cell["metadata"] |= cell_metadata(block)
    return cell


def preamble_cell(doc: Document) -> dict[str, Any]:
    return new_cell("markdown", preamble_text(doc.preamble), role=PREAMBLE)


def preamble_text(preamble: str) -> str:
    return without_blank_edges(unescape(preamble.removeprefix(BOM)))


def with_outputs(blocks: Sequence[Block]) -> Iterator[tuple[Block, Block | None]]:
    """Each block, with the output block that belongs to it if it is code."""
    paired = {
        at for at in range(1, len(blocks)) if (blocks[at - 1].role, blocks[at].role) == ("python", "python_output")
    }
    for at, block in enumerate(blocks):
        if at not in paired:
            yield block, blocks[at + 1] if at + 1 in paired else None


def ours(cell_or_notebook: Cell) -> Mapping[str, Any]:
    metadata = cell_or_notebook.get("metadata", {}).get("chatmd")
    return metadata if isinstance(metadata, Mapping) else {}


def with_preamble(nb: Mapping[str, Any]) -> tuple[Document, list[Cell]]:
    """A document with no blocks yet, and the cells that are not its preamble."""
    kept = ours(nb)
    preamble = loads(str(kept.get("preamble", ""))).preamble
    text = "\n\n".join(joined(cell["source"]) for cell in nb["cells"] if ours(cell).get("role") == PREAMBLE)
    if text != preamble_text(preamble):
        lines = f"{without_blank_edges(escape(text))}\n\n" if text.strip() else ""
        preamble = (BOM if preamble.startswith(BOM) else "") + lines.replace("\n", newline_of(nb))
    encoding = kept["encoding"] if kept.get("encoding") in ENCODINGS else "utf-8"
    return Document(preamble, (), encoding), [cell for cell in nb["cells"] if ours(cell).get("role") != PREAMBLE]


def cell_blocks(cell: Cell, folder: Path | None) -> list[Block]:
    kept, source = ours(cell), joined(cell["source"])
    hidden = kept.get("hidden") is True
    if cell["cell_type"] != "code":
        role = kept["role"] if kept.get("role") in ROLES and kept["role"] != "python" else "note"
        text = _with_pasted_images(source, cell.get("attachments") or {}, folder)
        block = with_hidden((_unframed(kept.get("frame"), role) or Block.new(role)).replace(text=text), hidden)
        return [with_cell_record(block, cell, raw=role == "note" and cell["cell_type"] == "raw")]
    code = _unframed(kept.get("frame"), "python")
    if code is None or source_of(code) != source:
        code = (code or Block.new("python")).replace(text=python_block(source).text)
    outputs = cell.get("outputs") or []
    output = _unframed(kept.get("output_frame"), "python_output")
    if output is None or not _shows(output, outputs, folder):
        new = output_block(outputs, folder)
        output = output.replace(text=new.text) if output and new else new
    return [with_cell_record(with_hidden(code, hidden), cell), *filter(None, [output])]


def with_hidden(block: Block, hidden: bool) -> Block:
    if block.hidden == hidden:
        return block
    record = {key: value for key, value in block.record.items() if key != "hidden"}
    return block.replace(record=record | ({"hidden": True} if hidden else {}))


def _frame(block: Block, source: str) -> str:
    """Where the text could not be put back exactly, as with mixed line ends, the frame keeps it."""
    frame = block.replace(text=_GAP)
    text = python_block(source).text if block.role == "python" else source
    fits = source != _GAP and frame.replace(text=text) == block
    return frame.source if fits else block.source


def _unframed(frame: object, role: str) -> Block | None:
    if not isinstance(frame, str) or not MARKER.match(frame):
        return None
    block = loads(frame).blocks[0]
    return block if block.role == role else None


def _shows(block: Block, outputs: Sequence[Cell], folder: Path | None) -> bool:
    shown = outputs_text(outputs, None)
    return any(shown == outputs_text(outputs_of(block, place), None) for place in {None, folder})


def newline_of(nb: Mapping[str, Any]) -> str:
    newline = ours(nb).get("newline")
    return newline if newline in ("\r\n", "\r") else "\n"


def _with_pasted_images(text: str, attachments: Mapping[str, Cell], folder: Path | None) -> str:
    for name, data in attachments.items():
        for media_type in assets.SUFFIXES.keys() & data.keys() - {"text/plain"}:
            link = assets.link_to(base64.b64decode(joined(data[media_type])), media_type, folder)
            for spelling in (name, name.replace(" ", "%20")):
                text = text.replace(f"attachment:{spelling}", link)
    return text
