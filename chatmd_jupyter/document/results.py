"""A tool's result as a `tool_execute` block."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from chatmd_jupyter import images
from chatmd_jupyter.document.fenced_parts import AssetLink, Fence, asset_link, read_pieces
from chatmd_jupyter.document.lines import well_formed
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.messages import Image, Text, ToolResult
from chatmd_jupyter.storage import assets

MAX_INLINE_CHARACTERS = 4000
MAX_INLINE_LINES = 60
_START, _END = "<tool_result>", "</tool_result>"
_ID = re.compile(r"\s*+<cmd:tool_id>([^<]*+)</cmd:tool_id>\s*+")
_WHOLE_FENCE = re.compile(r"(`{3,}+)[^\n`]*+\n(.*)\n\1", re.DOTALL)

Warn = Callable[[str], object]


def result_block(result: ToolResult, folder: Path | None) -> Block:
    lines = [_START, *(_piece(part, folder) for part in result.parts), _END]
    return Block.new("tool_execute", "\n".join(lines), record={"error": result.is_error})


def read_result(block: Block, call_id: str, folder: Path | None, warn: Warn = id) -> ToolResult:
    """`warn` hears of each linked file that could not be read. The result then says so in its place."""
    text = result_text(block.text)
    pieces = read_pieces(text) if "error" in block.record else _foreign_pieces(text)
    parts = [
        asset_part(piece, folder, "output", warn)
        if isinstance(piece, AssetLink)
        else Text(piece if isinstance(piece, str) else piece.content, "output")
        for piece in pieces
    ]
    return ToolResult(call_id, tuple(parts), block.record.get("error") is True)


def result_text(text: str) -> str:
    """Without its wrapping."""
    start, end = text.find(_START), text.rfind(_END)
    if start >= 0:
        text = text[start + len(_START) : end if end > start else None].strip()
    return text[named.end() :] if (named := _ID.match(text)) else text


def result_id(text: str) -> str:
    """The call that a result of VS Code's says that it answers, if it does, before its wrapping or just inside."""
    return named[1].strip() if (named := _ID.match(text.lstrip().removeprefix(_START))) else ""


def asset_part(
    piece: AssetLink, folder: Path | None, origin: Literal["variable", "output"], warn: Warn
) -> Text | Image:
    try:
        data = assets.load(piece.link, folder)
        if piece.is_image and images.is_svg(data):
            return Text(_svg_in_words(data.decode("utf-8", "replace")), origin)
        if piece.is_image or images.media_type_of(data):
            return images.prepare(data, origin)
        return Text(data.decode("utf-8", "replace"), origin)
    except ChatError as error:
        warn(f"A saved {origin} was left out: {error}.")
        return Text(f"[Left out: {error}.]", origin)


def _svg_in_words(svg: str) -> str:
    """No model takes SVG as an image. A small one reads well as source, and a plot's is mostly coordinates."""
    if len(svg) <= MAX_INLINE_CHARACTERS:
        return fenced(svg, "svg")
    # Matplotlib draws letters as paths, and gives the words in comments.
    found = re.findall(r"<!-- ([^<>]*+)>|>([^<>]++)</(?:text|tspan)>", svg)
    words = " | ".join((comment.removesuffix("--") or text).strip() for comment, text in found)
    return f"[An SVG image was left out, since it is too large to send as text. Its words: {words[:2000] or 'none'}]"


def _piece(part: Text | Image, folder: Path | None) -> str:
    if isinstance(part, Image):
        media_type = part.media_type if part.media_type in assets.SUFFIXES else "image/png"
        return f"![image]({assets.link_to(part.data, media_type, folder)})"
    text = well_formed(part.text)
    is_long = len(text) > MAX_INLINE_CHARACTERS or text.count("\n") > MAX_INLINE_LINES
    # A block cannot hold a carriage return, since it would read as a line end.
    if "\r" in text or "\0" in text or (is_long and folder is not None):
        return f"[result]({assets.link_to(text.encode(), 'text/plain', folder)})"
    return fenced(text)


def _foreign_pieces(text: str) -> list[Fence | AssetLink | str]:
    """The VS Code extension's fence is no longer than those inside it, and may stand around a link."""
    if whole := _WHOLE_FENCE.fullmatch(text):
        text = whole[2]
    if link := asset_link(text.strip()):
        return [link]
    pieces: list[Fence | AssetLink | str] = []
    lines: list[str] = []
    for line in text.split("\n"):
        if (link := asset_link(line.strip())) and link.is_image:
            pieces += "\n".join(lines).strip(), link
            lines = []
        else:
            lines.append(line)
    rest = "\n".join(lines)
    return [piece for piece in [*pieces, rest.strip() if pieces else rest] if piece]
