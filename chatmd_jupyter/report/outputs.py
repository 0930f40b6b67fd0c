"""Writes a report's files so that a later run can tell whether each is still byte for byte as it was written.

A page ends in its own digest. A CSV has no place for one, so its digest is kept in the user's data folder.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.atomic import remove_leftovers, write_atomically


def write_page(path: Path, page: str) -> None:
    _write(path, (data := page.encode()) + _seal(data))


def write_table(path: Path, table: str) -> None:
    # Excel takes UTF-8 for its own code page unless it has the mark.
    data = table.encode("utf-8" if table.isascii() else "utf-8-sig")
    with suppress(OSError):
        (note := _note(data)).parent.mkdir(parents=True, exist_ok=True)
        note.touch()
    _write(path, data)


def is_as_written(path: Path) -> bool:
    if not path.is_file():
        return False
    data, size = path.read_bytes(), len(_seal(b""))
    return data[-size:] == _seal(data[:-size]) or os.path.exists(_note(data))


def require_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not is_as_written(path):
        raise ChatError(f"{path} exists, and is not as this command wrote it. Rename it, or overwrite it with --force.")


def _write(path: Path, data: bytes) -> None:
    remove_leftovers(path)
    write_atomically(path, data)


def _seal(data: bytes) -> bytes:
    return f"<!-- chatmd report {hashlib.sha256(data).hexdigest()} -->\n".encode()


def _note(data: bytes) -> Path:
    return Path(jupyter_data_dir(), "chatmd", "reports", hashlib.sha256(data).hexdigest())
