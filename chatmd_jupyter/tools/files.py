"""The built-in tools that list, read and search the chat's folder. They see what attaching that folder would send."""

import glob
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from chatmd_jupyter.config.schema import Limits
from chatmd_jupyter.context.file_parts import table_kind, table_part
from chatmd_jupyter.context.file_text import text_of
from chatmd_jupyter.context.files.folders import listing, why_withheld
from chatmd_jupyter.context.files.notebooks import notebook_items
from chatmd_jupyter.document.lines import with_lf
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.tools.functions import ToolFailed

MOST_NAMES, MOST_HITS, MOST_CHARACTERS, WIDEST_HIT = 500, 100, 40_000, 200


@lru_cache(maxsize=64)
def file_tools(folder: Path, limits: Limits, private: bool) -> tuple[Callable[..., str], ...]:
    """The same functions for each turn, so that an "Always" holds."""
    project = _Project(folder, limits, private)
    return project.list_files, project.read_file, project.search_files


@dataclass(frozen=True)
class _Project:
    folder: Path
    limits: Limits
    #: Whether a table goes only as its private description.
    private: bool

    def list_files(self, path: str = ".") -> str:
        """List the project's text files.

        Args:
            path: A folder of the project, or a glob such as src/**/*.py.
        """
        return _first(MOST_NAMES, self._files(path), "files") or f"No text file matches {path}."

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file of the project. A long one comes in parts.

        Args:
            path: The file's path, from the project's folder.
            first_line: The line to start at, counted from 1.
        """
        name = "/".join(self._parts(path))
        try:
            if why := why_withheld(self.folder, name, self.limits):
                raise ToolFailed(f"{path} cannot be read: {why}.")
            lines = self._lines(name)
        except (ChatError, OSError) as error:
            raise ToolFailed(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error
        if not 1 <= first_line <= len(lines):
            raise ToolFailed(f"The lines of {name} run from 1 to {len(lines)}.")
        text = "\n".join(lines[first_line - 1 :])
        if len(text) > MOST_CHARACTERS:
            text = text[:MOST_CHARACTERS].rpartition("\n")[0] or f"{text[:MOST_CHARACTERS]} [the line is cut]"
        last = first_line + text.count("\n")
        more = f"; first_line={last + 1} gives more" * (last < len(lines))
        return f"{name}, lines {first_line}-{last} of {len(lines)}{more}:\n{text}"

    def search_files(self, text: str, path: str = ".") -> str:
        """Find the lines of the project's files that hold some text, in any case.

        Args:
            text: Plain text, not a regular expression.
            path: A file or folder of the project, or a glob such as src/**/*.py.
        """
        if not text.strip():
            raise ToolFailed("Give some text to search for.")
        hits, wanted = [], text.lower()
        for name in self._files(path):
            try:
                lines = self._lines(name)
            except (ChatError, OSError):
                continue
            for number, line in enumerate(lines, 1):
                if (at := line.lower().find(wanted)) >= 0:
                    start = max(at - WIDEST_HIT // 2, 0)
                    hits.append(f"{name}:{number}: {line[start : start + WIDEST_HIT]}")
        return _first(MOST_HITS, hits, "lines") or f"No file under {path} holds that text."

    def _parts(self, path: str) -> tuple[str, ...]:
        given = PurePosixPath(path.replace("\\", "/"))
        if given.is_relative_to(self.folder.as_posix()):
            given = given.relative_to(self.folder.as_posix())
        if given.is_absolute() or ".." in given.parts or path.startswith("~"):
            raise ToolFailed(f"{path} is outside the project's folder. Give a path from that folder.")
        # A user who writes a dot means the hidden files; a model has no such say.
        if any(part.startswith(".") for part in given.parts):
            raise ToolFailed(f"{path} cannot be read: hidden.")
        return given.parts

    def _files(self, path: str) -> list[str]:
        """The caps on what an attachment may send do not apply, since only names and hits are sent."""
        most = self.limits.folder_entries
        limits = replace(self.limits, folder_files=most, folder_bytes=most * self.limits.attachment_bytes)
        parts = self._parts(path)
        if os.path.lexists(self.folder.joinpath(*parts)):
            parts = tuple(map(glob.escape, parts))
        try:
            inside = listing(self.folder, (*parts, "**"), limits).files
            return sorted({*inside, *(listing(self.folder, parts, limits).files if parts else ())})
        except ChatError as error:
            raise ToolFailed(f"{path} has more than {most:,} entries. Name a folder inside it.") from error

    def _lines(self, name: str) -> list[str]:
        if self.private and (kind := table_kind(self.folder / name, 0)):
            return table_part(name, self.folder / name, kind, True, id).text.split("\n")
        text = text_of((self.folder / name).read_bytes(), lambda _: None)
        if text is None:
            raise ChatError("not text")
        if name.lower().endswith(".ipynb"):  # As its cells, less those that are hidden from models.
            text = str(notebook_items(name, name, text, lambda _: None, with_plots=False)[0].content[0])
        return with_lf(text).removesuffix("\n").split("\n")


def _first(most: int, rows: list[str], what: str) -> str:
    more = [f"… and {len(rows) - most:,} more {what}. Narrow it down."] * (len(rows) > most)
    return "\n".join(rows[:most] + more)
