"""Where the server's files are on the kernel's disk."""

import json
import os
from pathlib import Path, PurePosixPath

from IPython.core.interactiveshell import InteractiveShell
from jupyter_core.paths import jupyter_runtime_dir


def locate(shell: InteractiveShell, server_path: str) -> Path:
    """The working folder does not tell: the user may have changed it, or moved the file since the kernel started."""
    drive, colon, rest = server_path.partition(":")
    relative = PurePosixPath(rest if colon and drive == "RTC" else server_path)
    start = Path(shell.starting_dir or Path.cwd())
    root = _server_root()
    if root is not None and start.resolve().is_relative_to(root.resolve()):
        return root / relative
    candidates = [folder / relative for folder in (start, *start.parents)]
    beside = [path for path in candidates if path.parent == start]
    return next((path for path in (*beside, *candidates) if path.exists()), start / relative.name)


def notebook_path(shell: InteractiveShell, server_path: str | None) -> Path | None:
    """The running notebook, by our extension's word or else by the server's at the kernel's start."""
    if server_path:
        return locate(shell, server_path)
    named = Path(os.environ.get("JPY_SESSION_NAME", ""))
    # A program that a notebook started inherits the variable, but has its own folder.
    return named if named.is_absolute() and str(named.parent) == shell.starting_dir and named.is_file() else None


def _server_root() -> Path | None:
    try:
        described = Path(jupyter_runtime_dir(), f"jpserver-{os.environ['JPY_PARENT_PID']}.json")
        return Path(json.loads(described.read_bytes())["root_dir"])
    except (KeyError, OSError, ValueError):
        return None
