"""Add an entry to the user's `chatmd.toml`, keeping its comments and layout."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from chatmd_jupyter.config.loading import read_text, user_file


def save_entry(name: str, table: Mapping[str, str] | None) -> None:
    """Make `name` the default. With no `table`, its entry stays as it is."""
    path = Path(os.path.realpath(user_file()))
    document = tomlkit.parse(read_text(path) or "")
    document["default"] = name
    if table is not None:
        document.setdefault("models", tomlkit.table(is_super_table=True))[name] = dict(table)
    path.parent.mkdir(parents=True, exist_ok=True)
    copy = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        copy.touch(0o600)
        if path.exists():
            shutil.copymode(path, copy)
        copy.write_bytes(tomlkit.dumps(document).encode())
        os.replace(copy, path)
    finally:
        copy.unlink(missing_ok=True)
