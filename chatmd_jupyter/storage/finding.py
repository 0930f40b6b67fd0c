"""Finding the chats that a folder holds."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from chatmd_jupyter.storage import assets


def chats_under(folder: Path, suffixes: Iterable[str]) -> Iterator[Path]:
    """The files at any depth under `folder` whose names end in one of `suffixes`, sorted by path.

    Hidden folders, asset folders and links to folders are not entered, nor is a subfolder that cannot be read.
    """
    endings = tuple(suffix.lower() for suffix in suffixes)
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            if path.name.lower().endswith(endings):
                yield path
        elif not (path.name.startswith(".") or path.name == assets.FOLDER or path.is_symlink()):
            try:
                yield from chats_under(path, endings)
            except PermissionError:
                continue
