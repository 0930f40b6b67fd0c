"""Blocks for a chat in another folder, with their attachments and assets still found."""

import os
from collections.abc import Sequence
from pathlib import Path

from chatmd_jupyter.document import assets
from chatmd_jupyter.document.attachments import file_links
from chatmd_jupyter.document.model import Block


def relocated(blocks: Sequence[Block], source: Path, target: Path) -> tuple[Block, ...]:
    """Copies the assets, and points relative links at the same files. A missing asset is told when it is sent."""
    if source.resolve() == target.resolve():
        return tuple(blocks)
    assets.copy_used(blocks, source, target)
    return tuple(_relinked(block, source, target) if block.role == "user" else block for block in blocks)


def _relinked(block: Block, source: Path, target: Path) -> Block:
    text = block.text
    for link, path in reversed(list(file_links(text, source))):
        if path is None or assets.is_asset(link.target) or link.target.startswith("~") or os.path.isabs(link.target):
            continue
        try:
            written = Path(os.path.relpath(path, target)).as_posix()
        except ValueError:  # Another drive.
            written = path.as_posix()
        text = text[: link.start] + written.replace(" ", "%20") + text[link.end :]
    return block.replace(text=text)
