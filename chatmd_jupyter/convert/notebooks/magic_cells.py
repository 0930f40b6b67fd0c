"""The cells of a `%%chat` notebook: their saved turns, system prompts, and how one remembers the lines it came from."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from chatmd_jupyter.convert.notebooks.block_cells import Cell, ours
from chatmd_jupyter.document.cells import joined, outputs_text
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.text import loads
from chatmd_jupyter.stores.cells import magic_line
from chatmd_jupyter.stores.cells.saved import MIME_TYPE

LOAD_LINE = "%load_ext chatmd_jupyter"
LOAD = re.compile(r"^%(?:re)?load_ext +chatmd_jupyter[ \t]*(?:\n|$)", re.MULTILINE)
SYSTEM = re.compile(
    r"""^(?:%chat +system +(?!(?:on|off)[ \t]*$)(\S.*)|get_ipython\(\)\.run_line_magic\("chat", (['"]system .*)\))"""
    r"(?:\n|$)",
    re.MULTILINE,
)


def system_source(text: str) -> str:
    """A line magic cannot hold a line end, but the call that it stands for can."""
    line = 'system "' + text.replace('"', '""') + '"'
    return f"%chat {line}" if line.isprintable() else f'get_ipython().run_line_magic("chat", {line!r})'


def saved_turns(cell: Cell) -> list[Mapping[str, Any]]:
    return [data[MIME_TYPE] for output in cell.get("outputs", ()) if MIME_TYPE in (data := output.get("data", {}))]


def stamped(cell: dict[str, Any], blocks: Sequence[Block], newline: str) -> dict[str, Any]:
    """Adds `lines`: the source of the cell's blocks, with a number in place of each text that the cell holds anyway."""
    source = "".join(block.source for block in blocks)
    lines: list[str | int] = []
    position = 0
    for number, text in enumerate(_texts(cell, newline)):
        if text and (start := source.find(text, position)) >= 0:
            lines += source[position:start], number
            position = start + len(text)
    cell["metadata"]["chatmd"] |= {"lines": [*lines, source[position:]], "digest": _digest(cell)}
    return cell


def original_blocks(cell: Cell, newline: str) -> tuple[Block, ...] | None:
    """The blocks that the cell was made from, unless it has changed since."""
    if "digest" not in ours(cell) or ours(cell)["digest"] != _digest(cell):
        return None
    texts = _texts(cell, newline)
    return loads("".join(piece if isinstance(piece, str) else texts[piece] for piece in ours(cell)["lines"])).blocks


def is_set_up_only(source: str) -> bool:
    return bool(source.strip()) and not SYSTEM.sub("", LOAD.sub("", source)).strip()


def _texts(cell: Cell, newline: str) -> list[str]:
    source = joined(cell["source"])
    steps = [step for turn in saved_turns(cell) for reply in turn["replies"] for step in reply["steps"]]
    texts = [(magic_line.cut_cell(source) or ("", source))[1]]
    texts += (text for step in steps for text in (step["thinking"], step["text"]))
    return [text.replace("\n", newline) for text in [*texts, _other_outputs(cell)]]


def _other_outputs(cell: Cell) -> str:
    is_ours = saved_turns(cell) or is_set_up_only(joined(cell["source"]))
    return "" if is_ours else outputs_text(cell.get("outputs", ()), None)


def _digest(cell: Cell) -> str:
    # A browser saves 2.0 as 2.
    replies = json.loads(json.dumps([turn["replies"] for turn in saved_turns(cell)]), parse_int=float)
    content = [
        cell["cell_type"],
        joined(cell["source"]),
        ours(cell).get("hidden") is True,
        replies,
        _other_outputs(cell),
        *cell.get("metadata", {}).get("tags", ()),
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
