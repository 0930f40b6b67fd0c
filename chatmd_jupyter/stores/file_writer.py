"""Puts a turn's edits into a file on disk, which the user's editor may save at any moment.

While the reply is the end of a file that nobody else has touched, tokens are appended, at a cost that does not depend
on the file's size. Otherwise the file is read, the place is found again, and a new copy replaces it. Neither way ever
writes over a byte of the user's.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from time import monotonic, sleep

from chatmd_jupyter.document.model import Document
from chatmd_jupyter.document.text import decode, encoded, loads, read
from chatmd_jupyter.document.turns import OpenTurn
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.atomic import require_writable
from chatmd_jupyter.storage.decoding import WINDOWS
from chatmd_jupyter.storage.swap import replace_unless_changed
from chatmd_jupyter.storage.versions import Version, moved_to, read_at_rest, version_of
from chatmd_jupyter.stores.edits import Edit
from chatmd_jupyter.stores.position import Cut, Position, opening

# In the middle of an editor's save the file is missing or empty, which must not be taken for a deletion.
_GRACE_SECONDS, _SAVE_SECONDS = 0.3, 2.0
_RETRY_SECONDS = 1.0


class Writer:
    """`gone` says that the user has taken the text away; `failure` why the last edits are not saved yet."""

    def __init__(self, path: Path, asked: OpenTurn, version: Version) -> None:
        self.gone = self.reworded = False
        self._is_blank = False
        self.failure: OSError | ChatError | None = None
        self.path = path
        self._position = Position(asked)
        self._written: list[Edit] = []
        self._pending: list[Edit] = []
        self._version: Version | None = version
        self._encoding, self._newline = asked.document.encoding, asked.document.newline
        last = asked.document.blocks[-1]
        self._at_end = not asked.rest and not last.raw_body and last.source.endswith(("\n", "\r"))
        self._retry_at = 0.0

    def write(self, edits: Sequence[Edit]) -> None:
        """With no edits, only looks whether the place is still there."""
        if self.gone:
            return
        self._pending += edits
        if self.failure and monotonic() < self._retry_at and not any(edit.kind == "close" for edit in edits):
            return
        try:
            if not self._appended():
                self._rewrite()
        except (OSError, ChatError) as error:
            self.failure, self._retry_at = error, monotonic() + _RETRY_SECONDS
        else:
            self.failure = None
            for edit in self._pending:
                self._position = self._position.after(edit)
            self._written += self._pending
            self._pending.clear()

    def mend(self) -> bool:
        """After the end: if the file holds an earlier state of the reply, make it whole again."""
        if not self._rewound(read(self.path)):
            return False
        self.write([])
        return not (self.gone or self.failure)

    def _rewound(self, document: Document) -> bool:
        """An editor has saved a buffer that it read in mid-reply. What came after that is to be written again."""
        if found := self._position.earlier(self._written, document):
            self._position, count = found
            self._written, self._pending = self._written[:count], self._written[count:] + self._pending
            self._version = None
        return found is not None

    def _appended(self) -> bool:
        if self._version is None or version_of(self.path) != self._version:
            return False
        if not self._pending:
            return True
        if not self._at_end or any(edit.kind not in ("begin", "append") for edit in self._pending):
            return False
        text = "".join(opening(edit, "\n") + edit.text for edit in self._pending)
        data = encoded(text.replace("\n", self._newline), self._encoding)
        try:
            require_writable(self.path)
            with open(self.path, "ab", buffering=0, opener=_open_existing) as file:
                return self._append(file.fileno(), data, self._version)
        except FileNotFoundError:
            return False

    def _append(self, descriptor: int, data: bytes, known: Version) -> bool:
        if Version.of(os.fstat(descriptor)) != known:
            return False
        written = 0
        try:
            while written < len(data):
                written += os.write(descriptor, data[written:])
        except OSError:
            # A full disk takes part of a write, which may end in half a character.
            if written and os.fstat(descriptor).st_size == known.size + written:
                os.ftruncate(descriptor, known.size)
            raise
        now = Version.of(os.fstat(descriptor))
        self._version = now if now.size == known.size + written else None
        return True

    def _rewrite(self) -> None:
        deadline = monotonic() + _GRACE_SECONDS
        while True:
            if found := self._find():
                cut, data, version = found
                position = self._position
                for edit in self._pending:
                    cut, position = cut.edited(edit, position.mark), position.after(edit)
                if not self._pending:
                    # Before the first tokens, the cut is not the file's text but what it will be round them.
                    self._version, self._at_end = version, bool(position.role) and not cut.rest
                    self._at_end &= self._encoding != WINDOWS  # The next tokens rewrite it as UTF-8.
                    return
                if new := replace_unless_changed(self.path, data, encoded(str(cut), self._encoding), version):
                    self._version, self._at_end = new, not cut.rest
                    return
                deadline = monotonic() + _GRACE_SECONDS
            elif monotonic() > deadline + (_SAVE_SECONDS if self._is_blank else 0):
                self.gone = True
                self._pending.clear()
                return
            else:
                sleep(0.05)

    def _find(self) -> tuple[Cut, bytes, Version] | None:
        try:
            data, version = read_at_rest(self.path, trusted=self._version)
        except (FileNotFoundError, NotADirectoryError):
            self._is_blank = True
            if self._version and (moved := moved_to(self.path, self._version)):
                self.path = moved
            return None
        self._is_blank = not data
        text, encoding = decode(data, str(self.path))
        document = loads(text)
        if not (cut := self._position.find(document) or (self._rewound(document) and self._position.find(document))):
            return None
        self._encoding, self._newline, self.reworded = encoding, cut.newline, cut.reworded
        return cut, data, version


def _open_existing(name: str, flags: int) -> int:
    return os.open(name, flags & ~os.O_CREAT)
