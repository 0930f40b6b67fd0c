"""Writes several files or none, and keeps the way back. That outlives the card or the variable that made the change."""

import secrets
import threading
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.atomic import move_into_place, require_writable, staged, write_atomically

DEPTH = 100

LOCK = threading.RLock()
"""Held from reading a file to writing it, so that two changes cannot both start from the same bytes."""

Source = tuple[tuple[str | None, str], ...]
"""The path and the content of each block that made a change."""


@dataclass(frozen=True, slots=True)
class Write:
    """None is a file that is not there. `mode` is for one that is moved, or brought back."""

    path: Path
    name: str
    before: bytes | None = field(repr=False)
    after: bytes | None = field(repr=False)
    mode: int | None = field(repr=False)

    @property
    def is_current(self) -> bool:
        return self.path.resolve() == self.path and read_if_there(self.path) == self.after


@dataclass(frozen=True, slots=True, repr=False)
class Applied:
    writes: tuple[Write, ...]
    source: Source
    new_folders: tuple[Path, ...]
    folder: Path | None = None
    key: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def paths(self) -> list[Path]:
        return [write.path for write in self.writes]

    @property
    def is_current(self) -> bool:
        """Whether the files are as Apply left them."""
        return all(write.is_current for write in self.writes)

    def undo(self) -> None:
        """Bring back every file's earlier bytes, and remove the new files; or nothing, if one was changed since."""
        with LOCK:
            if self.writes and all(read_if_there(write.path) == write.before for write in self.writes):
                raise ChatError("This is undone already.")
            if changed := [write.name for write in self.writes if not write.is_current]:
                raise ChatError(
                    f"{', '.join(changed)} {'were' if changed[1:] else 'was'} changed after Apply, and Undo would lose "
                    "that. Take the later change back first, or mend the file by hand."
                )
            _write_all([replace(write, before=write.after, after=write.before) for write in self.writes])
            _remove_if_empty(self.new_folders)
            _entries.pop(self.key, None)

    def __repr__(self) -> str:
        return f"Applied({', '.join(write.name for write in self.writes)})"


_entries: dict[str, Applied] = {}


def write(writes: tuple[Write, ...], source: Source, folder: Path) -> Applied:
    with LOCK:
        applied = Applied(writes, source, _write_all(writes), folder)
        _entries[applied.key] = applied
        if len(_entries) > DEPTH:
            del _entries[next(iter(_entries))]
        return applied


def changes_to(paths: Collection[Path]) -> list[Applied]:
    """The latest first."""
    with LOCK:
        return [applied for applied in reversed(_entries.values()) if any(path in paths for path in applied.paths)]


def still_made(source: Source, folder: Path) -> Applied | None:
    """What these blocks wrote there, if the files are still as they were left."""
    with LOCK:
        own = (one for one in reversed(_entries.values()) if one.source == source and one.folder == folder)
        return next((one for one in own if one.is_current), None)


def undo(key: str) -> None:
    with LOCK:
        if key not in _entries:
            raise ChatError(
                "The kernel no longer has the file's earlier text: it was restarted, or this is undone already."
            )
        _entries[key].undo()


def read_if_there(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ChatError(f"Cannot read {path.name}: {error.strerror}.") from error


def _write_all(writes: Sequence[Write]) -> tuple[Path, ...]:
    """Every copy is on the disk before any file is touched, and deletions come last. Gives the folders it made."""
    missing = {parent for one in writes for parent in one.path.parents if not parent.exists()}
    new_folders = tuple(sorted(missing, reverse=True))
    done: list[Write] = []
    try:
        with ExitStack() as stack:
            copies = {}
            for one in writes:
                if one.after is None:
                    require_writable(one.path)
                else:
                    one.path.parent.mkdir(parents=True, exist_ok=True)
                    copies[one.path] = stack.enter_context(staged(one.path, one.after))
                    _give_mode(copies[one.path], one.mode if one.before is None else None)
            for one in sorted(writes, key=lambda one: one.after is None):
                done.append(one)
                move_into_place(copies[one.path], one.path) if one.path in copies else one.path.unlink()
    except BaseException as error:
        stuck = [earlier.name for earlier in done if not _put_back(earlier)]
        _remove_if_empty(new_folders)
        if not isinstance(error, OSError):
            raise
        outcome = f"{', '.join(stuck)} could not be put back." if stuck else "Nothing was changed."
        raise ChatError(f"Cannot write {one.name}: {error.strerror}. {outcome}") from error
    return new_folders


def _put_back(write: Write) -> bool:
    try:
        if write.before is None:
            if write.path.is_file():
                write.path.unlink()
        elif read_if_there(write.path) != write.before:
            write_atomically(write.path, write.before)
            _give_mode(write.path, write.mode)
    except (OSError, ChatError):
        return False
    return True


def _give_mode(path: Path, mode: int | None) -> None:
    if mode is not None:
        with suppress(OSError):  # Some network and FAT mounts have no modes.
            path.chmod(mode)


def _remove_if_empty(folders: tuple[Path, ...]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
