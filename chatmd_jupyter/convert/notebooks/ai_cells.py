"""Jupyter AI's `%%ai` cells as turns. The reply is the cell's output, or with `-f code` the cell below."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from chatmd_jupyter.convert.cell_records import with_cell_record
from chatmd_jupyter.convert.notebooks.block_cells import Cell, ours
from chatmd_jupyter.document.calls import assistant_block
from chatmd_jupyter.document.cells import as_shown, joined, outputs_text
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.stream_json.models import at

_AI = re.compile(r"\s*+%%ai(?![^\s])(.*+)\n(?=\s*+\S)")
_OPTION = re.compile(r"""(?<!\S)-[\w-]++(?:=|\s++)(?:\{.*\}|"[^"]*+"|'[^']*+'|\S++)""")
_CODE_BELOW = "AI generated code inserted below"
_FROM_BELOW = "Jupyter AI put this reply in the next cell, which may have been edited since."


def is_ai_cell(cell: Cell) -> bool:
    return cell["cell_type"] == "code" and not ours(cell).get("role") and bool(_AI.match(joined(cell["source"])))


def ai_turn(cell: Cell, below: Cell | None, folder: Path | None) -> Iterator[Block]:
    _, options, prompt = _AI.split(joined(cell["source"]), maxsplit=1)
    yield with_cell_record(Block.new("user", prompt, record={"literal": True}), cell)
    outputs = cell.get("outputs") or []
    shown = [output for output in outputs if "data" in output]
    named = next(iter(_OPTION.sub("", options).split()), "jupyter-ai")
    record = {"model": next(filter(None, map(_model, shown)), named), "stop": "end"}
    if any(_CODE_BELOW in joined(output["data"].get("text/html")) for output in shown):
        code = joined(below["source"]) if below and below["cell_type"] == "code" and not is_ai_cell(below) else ""
        if code.strip() and not code.lstrip().startswith("%%chat"):
            yield assistant_block(fenced(code, "python"), record=record | {"notices": [_FROM_BELOW]})
    elif (text := "\n\n".join(_reply(output, folder) for output in shown)).strip():
        yield assistant_block(text, record=record)
    elif said := outputs_text(outputs, folder):
        yield Block.new("note", said)


def _model(output: Cell) -> str:
    """IPython files the metadata under the output's type, or beside it."""
    metadata = output.get("metadata", {})
    for place in (metadata, *metadata.values()):
        for key in ("jupyter_ai", "jupyter_ai_v3"):
            if model := at(place, f"{key}.model_id", str):
                return ":".join(filter(None, [at(place, f"{key}.provider_id", str), model]))
    return ""


def _reply(output: Cell, folder: Path | None) -> str:
    data = output["data"]
    if "application/json" in data:
        return fenced(json.dumps(data["application/json"], indent=2, ensure_ascii=False), "json")
    if text := joined(data.get("text/markdown") or data.get("text/latex")):
        return text
    if "text/html" in data:
        return fenced(joined(data["text/html"]), "html")
    if any(media_type.startswith("image/") for media_type in data):
        return outputs_text([output], folder)
    return as_shown(joined(data.get("text/plain")))
