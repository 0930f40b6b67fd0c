"""An export on disk, as JSON or a zip, read one conversation at a time. No name in a zip ever becomes a path."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import ijson

from chatmd_jupyter import config, images
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Image

# The last two are zipfile's words for a password and for an unknown compression.
_DAMAGE = (ijson.JSONError, ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError)
_TELLING_KEYS = ("mapping", "chat_messages")
_LISTS = ("", "item", "conversations.item")
_MOST_EVENTS = 100_000
_FILE_ID = re.compile(r"file[-_][A-Za-z0-9]++|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BESIDE = ("file[-_]*", "dalle-generations/*", "user-*/*")
_ESCAPE = re.compile(rb"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)")
_LONGEST_ESCAPE = 12


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes]]


class ExportFile(ExitStack):
    """`problems` gathers what could not be read. `done` counts up to `size`, in bytes."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.problems: list[str] = []
        self.done = 0
        self._path, self._limit = path, config.load().limits.attachment_bytes
        self._is_zip = _is_zip(path)
        if self._is_zip:
            try:
                archive = self.enter_context(zipfile.ZipFile(path))
            except _DAMAGE:
                raise ChatError(f"{path} is a damaged or unfinished zip. Download the export again.") from None
            files = sorted((one for one in archive.infolist() if not one.is_dir()), key=lambda one: one.filename)
            self._members = [_Member(one.filename, one.file_size, partial(archive.open, one)) for one in files]
        else:
            self._members = [_on_disk(path)]
        self._lists = [(member, place) for member in self._members if (place := _place_in(member)) is not None]
        self.size = sum(member.size for member, _ in self._lists)
        inner = (member.name for member in self._members if re.search(r"conversations[^/]*\.zip$", member.name, re.I))
        self.problems += (f"{path} holds another zip, {name}. Unpack that, and convert it too." for name in inner)

    def conversations(self) -> Iterator[Any]:
        for member, place in self._lists:
            count, before = 0, self.done
            try:
                with member.open() as file:
                    for conversation in ijson.items(reader := _Json(file), place):
                        count, self.done = count + 1, before + reader.done
                        yield conversation
            except _DAMAGE:
                name = f"{member.name} in {self._path}" if self._is_zip else self._path
                self.problems.append(
                    f"{name} is damaged or cut short after conversation {count:,}. Download the export again."
                )
            self.done = before + member.size

    def find_image(self, *names: str) -> Image | None:
        """By a file's id, or in a zip by a name that only one file has."""
        for name in names:
            found = self._files.get(name, [])
            for member in found if len(found) == 1 or _FILE_ID.fullmatch(name) else ():
                with suppress(OSError, *_DAMAGE), member.open() as file:
                    data = file.read(self._limit + 1)
                    if len(data) <= self._limit and (media_type := images.media_type_of(data)):
                        return Image(media_type, data)
        return None

    @cached_property
    def _files(self) -> dict[str, list[_Member]]:
        """An export that was unpacked has its images beside its JSON."""
        members = self._members
        if not self._is_zip:
            beside = (path for pattern in _BESIDE for path in self._path.parent.glob(pattern))
            members = [_on_disk(path) for path in beside if path.is_file() and not path.is_symlink()]
        files: dict[str, list[_Member]] = {}
        for member in members:
            name = PurePosixPath(member.name).name
            for key in {*_FILE_ID.findall(name)[:1], *([name] if self._is_zip else [])}:
                files.setdefault(key, []).append(member)
        return files


def is_export(path: Path) -> bool:
    """By its content. Any zip counts, since nothing else that can be converted is one."""
    try:
        return path.is_file() and (_is_zip(path) or _place_in(_on_disk(path)) is not None)
    except OSError:
        return False


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\3\4", b"PK\5\6")


def _on_disk(path: Path) -> _Member:
    return _Member(path.name, path.stat().st_size, lambda: path.open("rb"))


def _place_in(member: _Member) -> str | None:
    """Where in this JSON the conversations stand, as ijson names it."""
    with suppress(*_DAMAGE), member.open() as file:
        events = ijson.parse(_Json(file), buf_size=2048)
        for _, (place, event, value) in zip(range(_MOST_EVENTS), events, strict=False):
            if event == "map_key" and value in _TELLING_KEYS and place in _LISTS:
                return str(place)
            if event == "map_key" and (place, value) == ("", "cells"):
                break
    return None


class _Json:
    """Without a byte order mark or half a surrogate pair, either of which would end the parse.

    The services cut texts, such as titles, in the middle of an emoji.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.done = file, 0

    def read(self, size: int) -> bytes:
        pieces = [self._file.read(size)]
        while b"\\" in pieces[-1][-_LONGEST_ESCAPE:]:
            pieces.append(self._file.read(4 * _LONGEST_ESCAPE))
        data = b"".join(pieces)
        is_first, self.done = not self.done, self.done + len(data)
        data = data.removeprefix(codecs.BOM_UTF8) if is_first else data
        if b"\\ud" in data or b"\\uD" in data:
            return _ESCAPE.sub(lambda found: b"\\ufffd" if found[1] else found[0], data)
        return data
