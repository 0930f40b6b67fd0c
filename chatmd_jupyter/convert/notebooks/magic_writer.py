"""A Document as a notebook of `%%chat` cells, with the replies as their outputs, which runs in any Jupyter."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from chatmd_jupyter.convert.cell_records import cell_metadata, kernel_of
from chatmd_jupyter.convert.notebooks.block_cells import (
    block_cell,
    new_cell,
    new_notebook,
    preamble_cell,
    preamble_text,
)
from chatmd_jupyter.convert.notebooks.magic_cells import LOAD_LINE, stamped, system_source
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.preamble import settings_of
from chatmd_jupyter.document.summary import is_summary
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.stores.cells.magic_line import quote, summary_cell
from chatmd_jupyter.stores.cells.safe_markdown import safe_markdown
from chatmd_jupyter.stores.cells.saved import bundle, saved_turn, stored_reply

_REPLY = ("assistant", "tool_execute")


def to_magic_notebook(doc: Document, folder: Path | None) -> NotebookNode:
    cells = [preamble_cell(doc)] if preamble_text(doc.preamble) else []
    options, systems, has_new_code = _options(doc), [], False
    leading, *groups = _groups(doc.blocks)
    asks = any(block.role in ("user", "system") and not _is_blank(block) for block in doc.blocks)
    if leading or asks or kernel_of(doc.blocks)["language"] == "python":
        cells.append(stamped(new_cell("code", LOAD_LINE), leading, doc.newline))
    for group in groups:
        first, *others = (block for block in group if not _is_blank(block))
        if first.role == "user":
            cell = _prompt_cell([first, *others], options, has_new_code, folder)
            has_new_code = False
        elif first.role == "system" and not first.hidden:
            systems.append(first.text)
            cell = new_cell("code", system_source("\n\n".join(systems)))
        elif is_summary(first):
            cell = new_cell("code", summary_cell(first.text))
        elif first.role == "assistant":
            cell = new_cell("markdown", safe_markdown(first.text), role=first.role, hidden=first.hidden)
        else:
            cell = block_cell(first, others[0] if others else None, folder)
            has_new_code = has_new_code or (first.role == "python" and not first.hidden)
        cell["metadata"] |= cell_metadata(first)
        cells.append(stamped(cell, group, doc.newline))
    return new_notebook(cells, doc, "magic")


def _groups(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """The blocks of each cell. An empty block gets no cell, so the first group, the loading cell's, holds only such."""
    group: list[Block] = []
    first = last = None
    for block in blocks:
        if _is_blank(block):
            group.append(block)
        elif first and last and _belongs(block, first, last):
            group.append(last := block)
        else:
            yield group
            group = [first := (last := block)]
    yield group


def _belongs(block: Block, first: Block, last: Block) -> bool:
    if first.role == "user" and block.hidden == first.hidden:
        return block.role in _REPLY or block.role == last.role == "user"
    return (last.role, block.role) == ("python", "python_output")


def _is_blank(block: Block) -> bool:
    return block.is_empty or (block.role in ("user", "system") and not block.text.strip())


def _prompt_cell(blocks: list[Block], options: str, context: bool, folder: Path | None) -> dict[str, Any]:
    prompts = [block for block in blocks if block.role == "user"]
    text = "\n\n".join(prompt.text for prompt in prompts)
    outputs = []
    if reply := blocks[len(prompts) :]:
        record = {
            key: value for prompt in prompts for key, value in prompt.record.items() if key not in ("hidden", "tags")
        }
        turn = saved_turn(Block.new("user", text, record=record), [stored_reply(reply, folder)])
        turn |= {"context": True} if context else {}
        outputs.append({"output_type": "display_data", "data": bundle(turn), "metadata": {}})
    line = f"%%chat{options}{' --context' if context else ''}" + " --literal" * any(one.is_literal for one in prompts)
    return new_cell("code", f"{line}\n{text}", outputs, hidden=blocks[0].hidden)


def _options(doc: Document) -> str:
    with suppress(ChatError):  # A preamble that cannot be sent with can still be converted.
        settings = settings_of(doc.preamble)
        model = settings.model or settings.selected_config
        given = {"-m": model, "--max-tokens": settings.max_tokens, "--effort": settings.effort}
        given["--temperature"] = None if settings.temperature is None else f"{settings.temperature:g}"
        return "".join(f" {option} {quote(str(value))}" for option, value in given.items() if value)
    return ""
