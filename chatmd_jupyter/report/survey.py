"""A row for each chat under a folder. Whatever is wrong with one file, the others are still read."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.report.reading import Reading, read_chat, real
from chatmd_jupyter.report.tally import Tally, total

#: Writes the hand-out of a row's file, and gives the row back with its link.
HandOut = Callable[["Row", Path, Reading], "Row"]


@dataclass(frozen=True)
class Row:
    """`file` is a path from the report's folder. A broken file and a recording have no `tally`."""

    file: str
    tally: Tally | None = None
    #: Whether its system prompt differs from the original's; None where they were not compared.
    differs: bool | None = None
    is_broken: bool = False
    notes: tuple[str, ...] = ()
    link: str = ""

    @property
    def folder(self) -> str:
        """The first one on its path, which in a class is the student's."""
        return self.file.partition("/")[0] if "/" in self.file else ""

    def with_note(self, note: str) -> "Row":
        return replace(self, notes=(*self.notes, note))


def survey(
    folder: Path, paths: Sequence[Path], original: frozenset[str] | None, hand_out: HandOut | None
) -> Iterator[Row | None]:
    """For each path its row, or None for a notebook that has no chat. `original` are the system prompts to expect."""
    root = real(folder)
    listed = {place for place in map(real, paths) if place.is_relative_to(root)}
    for path in paths:
        name = path.relative_to(folder).as_posix()
        try:
            if real(path) not in listed:
                raise ChatError("This is a link that leads out of the folder, so it was not read.")
            if not os.path.isfile(path):
                raise ChatError("This is not a file, or is a link to one that is gone.")
            reading = read_chat(path, listed)
        except Exception as error:
            yield Row(name, is_broken=True, notes=(_cause(error, path),))
            continue
        if reading is None:
            yield None
            continue
        is_compared = reading.tally is not None and bool(reading.systems)
        differs = not reading.systems <= original if original is not None and is_compared else None
        row = Row(name, reading.tally, differs, notes=tuple(reading.notes))
        try:
            row = hand_out(row, path, reading) if hand_out else row
        except OSError:  # A full disk is not this file's fault.
            raise
        except Exception as error:
            row = row.with_note(f"No hand-out. {_cause(error, path)}")
        yield row


def passed_over(folder: Path) -> Iterator[Row]:
    """The folders straight under it that are not searched, lest a student seem to have done nothing."""
    for path in folder.iterdir():
        if os.path.isdir(path) and not path.name.startswith("."):
            if path.is_symlink():
                yield Row(f"{path.name}/", is_broken=True, notes=("This is a link to a folder, so it was not read.",))
            elif not os.access(path, os.R_OK | os.X_OK):
                yield Row(f"{path.name}/", is_broken=True, notes=("You have no permission to read this folder.",))


def total_of(rows: Iterable[Row]) -> Tally:
    return total(row.tally for row in rows if row.tally)


def _cause(error: Exception, path: Path) -> str:
    """The row names the file already, and a report that is passed on need not tell where its folder was."""
    if not isinstance(error, ChatError):
        return f"It could not be read ({type(error).__name__})."
    return str(error).replace(f"{path}, line", "Line").replace(str(path), "It")
