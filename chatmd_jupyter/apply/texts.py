"""A file as lines. Those that an edit does not change keep their bytes."""

import difflib
import io
import re
import tokenize
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from chatmd_jupyter.apply.hunks import Refused, Splice
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.decoding import BOM, decoded

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class FileText:
    """`lines` have their line ends, and `bare` do not."""

    name: str
    lines: tuple[str, ...] = ()
    encoding: str = "utf-8"
    bom: str = ""

    @classmethod
    def of(cls, name: str, data: bytes) -> "FileText":
        text, encoding = decoded(data, _declared(name, data)) or ("", "utf-8")
        if "\0" in text or text.encode(encoding, "replace") != data:
            raise ChatError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text. Copy the code by hand.")
        return cls(name, tuple(_LINE.findall(text.removeprefix(BOM))), encoding, BOM * text.startswith(BOM))

    @property
    def data(self) -> bytes:
        try:
            return (self.bom + "".join(self.lines)).encode(self.encoding)
        except UnicodeEncodeError as error:
            lacking = error.object[error.start]
            raise Refused(f"{self.name} is in {self.encoding}, which cannot hold the edit's {lacking!r}.") from error

    @cached_property
    def bare(self) -> list[str]:
        return [line.rstrip("\r\n") for line in self.lines]

    @property
    def text(self) -> str:
        """With LF line ends."""
        return "".join(line + "\n" for line in self.bare)

    def spliced(self, splices: Sequence[Splice], open_end: bool | None = None) -> "FileText":
        """The last line keeps or lacks its line end, unless `open_end` says which."""
        ends = Counter(line[len(text) :] for line, text in zip(self.lines, self.bare, strict=True) if line != text)
        newline = max(ends, key=ends.__getitem__, default="\n")
        result: list[str] = []
        done = 0
        for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
            if splice.start < done:
                raise Refused(f"Two parts of the edit change the same lines of {self.name}. Ask for it as one.")
            new = [text + newline for text in splice.lines]
            if len(ends) > 1:
                matcher = difflib.SequenceMatcher(None, self.bare[splice.start : splice.end], splice.lines)
                for was, now, size in matcher.get_matching_blocks():
                    new[now : now + size] = self.lines[splice.start + was : splice.start + was + size]
            result += [*self.lines[done : splice.start], *new]
            done = splice.end
        result = [line if line.endswith(("\n", "\r")) else line + newline for line in (*result, *self.lines[done:])]
        if result and (self.lines[-1:] == tuple(self.bare[-1:]) != () if open_end is None else open_end):
            result[-1] = result[-1].rstrip("\r\n") or result[-1]
        return replace(self, lines=tuple(result))


def unified(name: str, old: FileText | None, new: FileText | None) -> str:
    """None is a file that is not there."""
    names = (f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null")
    lines = [*difflib.unified_diff(old.lines if old else (), new.lines if new else (), *names)]
    if not (lines or (old and new)):
        lines = [f"--- {names[0]}\n", f"+++ {names[1]}\n"]
    return "".join(
        line.rstrip("\r\n") + ("\n" if line.endswith(("\r", "\n")) else "\n\\ No newline at end of file\n")
        for line in lines
    )


def _declared(name: str, data: bytes) -> str | None:
    """The encoding in a Python file's first lines."""
    with suppress(SyntaxError, UnicodeError):
        return tokenize.detect_encoding(io.BytesIO(data).readline)[0] if name.endswith(".py") else None
    return None
