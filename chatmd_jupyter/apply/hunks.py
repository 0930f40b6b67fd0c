"""What every way of writing an edit is read into."""

from dataclasses import dataclass, field
from typing import Literal

from chatmd_jupyter.errors import ChatError


@dataclass(slots=True)
class Hunk:
    """Each line has a sign: a blank, `+`, `-`, or a backslash for "no newline at end of file"."""

    lines: list[tuple[str, str]] = field(default_factory=list)
    #: The line that heads its function or class, where the edit gives one.
    under: str = ""
    #: The same lines, if the model left out the blank before each line of context.
    unprefixed: list[tuple[str, str]] = field(default_factory=list)

    @property
    def old(self) -> list[str]:
        return [text for sign, text in self.lines if sign in " -"]

    @property
    def new(self) -> list[str]:
        return [text for sign, text in self.lines if sign in " +"]


@dataclass(slots=True)
class FileEdit:
    """All the hunks are placed in the file as it is before any of them."""

    path: str | None
    hunks: list[Hunk] = field(default_factory=list)
    action: Literal["change", "create", "delete"] = "change"
    moved_from: str | None = None
    #: Another name on the `---` line than on the `+++` line. Only the files tell whether that is a rename.
    old_path: str | None = None
    #: What a refusal calls it, where that is not a hunk.
    title: str = ""


@dataclass(frozen=True, slots=True)
class Splice:
    """`lines`, without line ends, take the place of those from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


class Refused(ChatError):
    """An edit that its model could write again. `nearest` is the numbered lines of the file that come closest."""

    def __init__(self, reason: str, nearest: str = "") -> None:
        super().__init__(f"{reason}\n\n{nearest}" if nearest else reason)
        self.reason, self.nearest = reason, nearest
        self.is_private = False
