"""The folder that an export goes to. Each chat's front matter says what it came from, so its name is free to change."""

import hashlib
import json
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Literal

from chatmd_jupyter.convert.imports.merging import merged
from chatmd_jupyter.convert.imports.talk import Talk
from chatmd_jupyter.document.lines import well_formed, with_lf
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.results import Warn
from chatmd_jupyter.document.text import decode, encode, loads, read_bytes
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.atomic import move_into_place, remove_leftovers, staged
from chatmd_jupyter.storage.finding import chats_under
from chatmd_jupyter.storage.lock import BusyError, turn_lock
from chatmd_jupyter.storage.swap import replace_unless_changed
from chatmd_jupyter.storage.versions import version_of

Outcome = Literal["new", "known", "extended", "beside"]

_ORIGIN = re.compile(
    r"^imported: (\S+) (\S+) (\S+) (\d{1,9}) (\w+)(?: (\d{1,12}) (\d{1,9}))?[ \t]*(?=[\r\n])", re.MULTILINE
)
_CHANGED = "you changed the file"
# Every new chat is staged under this name, so one look finds what a killed import left.
_STAGE = ".importing"
_HEAD_BYTES = 16384
_NAME_BYTES = 120
_DEVICES = re.compile(r"(?i:con|prn|aux|nul|com\d|lpt\d)(?= *(?:\.|$))")


@dataclass(frozen=True, order=True)
class _Copy:
    """`extent` is the time of the last message, and the messages and characters. `digest` is of the written blocks."""

    extent: tuple[str, int, int]
    images: int
    digest: str = ""
    path: Path = field(default_factory=Path)

    @classmethod
    def of(cls, talk: Talk) -> "_Copy":
        characters, images = talk.amounts()
        return cls((talk.updated or "-", talk.size, characters), images)

    def origin(self, talk: Talk) -> str:
        updated, size, characters = self.extent
        return f"imported: {talk.source} {_id(talk)} {updated} {size} {self.digest} {characters} {self.images}"


class _Kept(Exception):
    """Why an earlier copy cannot take in what an export adds."""


@contextmanager
def shelf_in(folder: Path, warn: Warn) -> Iterator["Shelf"]:
    """One import at a time has the folder, and the next one then sees what it wrote."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(turn_lock(folder))
        except BusyError:
            warn(f"Waiting for another import into {folder} to end.")
            stack.enter_context(turn_lock(folder, wait=math.inf))
        remove_leftovers(folder / _STAGE)
        yield Shelf(folder, warn)


def document_of(talk: Talk, folder: Path | None) -> Document:
    return _first_copy(talk, folder)[0]


class Shelf:
    def __init__(self, folder: Path, warn: Warn) -> None:
        self._folder, self._warn = folder, warn
        self._copies: dict[tuple[str, str], _Copy] = {}
        self._names = {_folded(path.name) for path in folder.iterdir()}
        for path in chats_under(folder, [".md"]):
            if found := _origin_in(path):
                source, name, updated, size, digest, characters, images = found.groups("0")
                copy = _Copy((updated, int(size), int(characters)), int(images), digest, path)
                self._copies[source, name] = max(copy, self._copies.get((source, name), copy))

    def put(self, talk: Talk) -> Outcome:
        if (earlier := self._copies.get((talk.source, _id(talk)))) is None:
            self._add(talk)
            return "new"
        offered = _Copy.of(talk)
        # Even an older export may hold an image that the file lacks.
        if offered.extent <= earlier.extent and not offered.images:
            return "known"
        try:
            return self._extend(earlier, offered, talk)
        except _Kept as why:
            if (offered.extent, offered.images) <= (earlier.extent, earlier.images):
                return "known"
            self._warn(f"{earlier.path} is left as it is: the export has more, but {why}.")
        self._warn(f"{self._add(talk)} holds all of it.")
        return "beside"

    def _add(self, talk: Talk) -> Path:
        doc, copy = _first_copy(talk, self._folder)
        with staged(self._folder / _STAGE, encode(doc)) as written:
            while not _created(path := self._free_path(_title(talk)), written):
                pass
        self._copies[talk.source, _id(talk)] = replace(copy, path=path)
        return path

    def _extend(self, earlier: _Copy, offered: _Copy, talk: Talk) -> Outcome:
        """Only a file whose blocks are still those of the import."""
        path = earlier.path
        try:
            version, data = version_of(path), read_bytes(path)
            doc = loads(*decode(data, str(path)))
            kept = [block for block in doc.blocks if not (block.is_empty and block.role == "user")]
            if _digest(kept) != earlier.digest:
                raise _Kept(_CHANGED)
            if (blocks := merged(kept, talk.blocks(path.parent))) is None:
                raise _Kept("the conversation went on in another branch")
            if (digest := _digest(blocks)) == earlier.digest:
                return "known"
            copy = _Copy(max(earlier.extent, offered.extent), max(earlier.images, offered.images), digest, path)
            doc = replace(doc, preamble=_ORIGIN.sub(copy.origin(talk), doc.preamble, count=1))
            with turn_lock(path):
                remove_leftovers(path)
                if not replace_unless_changed(path, data, encode(doc.with_blocks(_closed(blocks))), version):
                    raise _Kept(_CHANGED)
        except (ChatError, OSError) as error:
            raise _Kept(f"the file cannot be updated ({str(error).rstrip('.')})") from None
        self._copies[talk.source, _id(talk)] = copy
        if offered.extent > earlier.extent:
            self._warn(f"{path}: the conversation has grown, and what is new was added.")
        else:
            self._warn(f"{path}: the images that it lacked were added.")
        return "extended"

    def _free_path(self, title: str) -> Path:
        """Distinct also where a file system ignores letter case, or stores an accent apart from its letter."""
        stem = " ".join(re.sub(r'[<>:"/\\|?*#%]', " ", title).split()).lstrip(". -~")
        stem = stem.encode()[:_NAME_BYTES].decode(errors="ignore").rstrip(". ") or "Untitled"
        stem = f"{device[0]}_{stem[device.end() :]}" if (device := _DEVICES.match(stem)) else stem
        names = (f"{stem}{f' ({number})' * (number > 1)}.chat.md" for number in count(1))
        name = next(one for one in names if _folded(one) not in self._names and not os.path.lexists(self._folder / one))
        self._names.add(_folded(name))
        return self._folder / name


def _first_copy(talk: Talk, folder: Path | None) -> tuple[Document, _Copy]:
    blocks = talk.blocks(folder)
    copy = replace(_Copy.of(talk), digest=_digest(blocks))
    title = json.dumps(_title(talk), ensure_ascii=False)
    lines = ["---", f"title: {title}", talk.date and f"date: {talk.date}", copy.origin(talk), "---\n"]
    return Document("\n".join(filter(None, lines))).with_blocks(_closed(blocks)), copy


def _created(path: Path, written: Path) -> bool:
    """False where the name was taken meanwhile, as by another machine, which the lock does not reach."""
    try:
        os.link(written, path)
    except OSError:  # Some file systems have no links.
        if os.path.lexists(path):
            return False
        move_into_place(written, path)
    return True


def _id(talk: Talk) -> str:
    """One without an id is known by how it began."""
    if re.fullmatch(r"[\w-]{1,80}", talk.id, re.ASCII):
        return talk.id
    return hashlib.sha256(json.dumps(talk.id or [talk.date, talk.title, talk.opening]).encode()).hexdigest()[:16]


def _origin_in(path: Path) -> re.Match[str] | None:
    with suppress(OSError, ChatError):
        if path.is_file():
            with path.open("rb") as file:
                head = b"".join(file.readlines(_HEAD_BYTES))
            text = head.decode(errors="replace") if b"\0" not in head[:4] else decode(path.read_bytes(), "")[0]
            return _ORIGIN.search(text.partition("\n# %%")[0])
    return None


def _title(talk: Talk) -> str:
    """One line, so that it can hold no marker and no setting."""
    title = talk.title.strip() or talk.opening.strip().partition("\n")[0][:60]
    shown = "".join(c if c.isprintable() or c == "\u200d" else " " for c in well_formed(title[:300]))
    return " ".join(shown.split()) or "Untitled"


def _closed(blocks: list[Block]) -> list[Block]:
    return blocks if blocks[-1].role == "user" else [*blocks, Block.new("user")]


def _digest(blocks: Iterable[Block]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(f"{well_formed(with_lf(block.source)).rstrip()}\n".encode())
    return digest.hexdigest()[:16]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
