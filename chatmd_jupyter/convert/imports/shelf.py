"""The folder that an export goes to. Each chat's front matter says what it came from, so its name is free to change."""

import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal

from chatmd_jupyter.convert.imports.talk import Talk
from chatmd_jupyter.document.lines import well_formed, with_lf
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.text import decode, encode, read
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.atomic import write_atomically
from chatmd_jupyter.storage.finding import chats_under

Outcome = Literal["new", "known", "extended", "beside"]

_ORIGIN = re.compile(r"^imported: (\S+) (\S+) (\S+) (\d{1,9}) (\w+)[ \t]*(?=[\r\n])", re.MULTILINE)
_HEAD_BYTES = 16384
_NAME_BYTES = 120
_DEVICES = re.compile(r"(?i:con|prn|aux|nul|com\d|lpt\d)(?= *(?:\.|$))")


@dataclass(frozen=True, order=True)
class _Copy:
    """`digest` is of the blocks as they were written."""

    updated: str
    size: int
    digest: str
    path: Path


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copies: dict[tuple[str, str], _Copy] = {}
        self._names = {_folded(path.name) for path in folder.iterdir()}
        for path in chats_under(folder, [".md"]):
            if found := _origin_in(path):
                key, copy = (found[1], found[2]), _Copy(found[3], int(found[4]), found[5], path)
                self._copies[key] = max(copy, self._copies.get(key, copy))

    def put(self, talk: Talk) -> tuple[Outcome, Path, Path | None]:
        """What was done, the conversation's file, and the earlier one that this stands beside."""
        key, updated = (talk.source, _id(talk)), talk.updated or "-"
        earlier = self._copies.get(key)
        if earlier and (updated, talk.size) <= (earlier.updated, earlier.size):
            return "known", earlier.path, None
        blocks = talk.blocks(self._folder)
        digest = _digest(blocks)
        if earlier and digest == earlier.digest:
            return "known", earlier.path, None
        origin = f"imported: {' '.join(key)} {updated} {talk.size} {digest}"
        outcome: Outcome = "beside" if earlier else "new"
        if earlier and self._extend(earlier, talk, blocks, origin):
            outcome, path = "extended", earlier.path
        else:
            title = _title(talk)
            lines = [f"title: {json.dumps(title, ensure_ascii=False)}", talk.date and f"date: {talk.date}", origin]
            preamble = "\n".join(["---", *filter(None, lines), "---\n"])
            write_atomically(path := self._free_path(title), encode(Document(preamble).with_blocks(_closed(blocks))))
        self._copies[key] = _Copy(updated, talk.size, digest, path)
        return outcome, path, earlier.path if earlier and outcome == "beside" else None

    def _extend(self, earlier: _Copy, talk: Talk, blocks: list[Block], origin: str) -> bool:
        """Only a file whose blocks are still those of the import, and all part of the longer conversation."""
        try:
            doc = read(earlier.path)
            kept = [block for block in doc.blocks if not block.is_empty]
            is_asking = any(block.is_empty and block.role != "user" for block in doc.blocks)
            if is_asking or not _digest(kept) == earlier.digest == _digest(blocks[: len(kept)]):
                return False
            added = talk.blocks(earlier.path.parent)[len(kept) :]
            doc = replace(doc, preamble=_ORIGIN.sub(origin, doc.preamble, count=1))
            write_atomically(earlier.path, encode(doc.with_blocks(_closed([*kept, *added]))))
        except (ChatError, OSError):
            return False
        return True

    def _free_path(self, title: str) -> Path:
        """Distinct also where a file system ignores letter case, or stores an accent apart from its letter."""
        stem = " ".join(re.sub(r'[<>:"/\\|?*#%]', " ", title).split()).lstrip(". -~")
        stem = stem.encode()[:_NAME_BYTES].decode(errors="ignore").rstrip(". ") or "Untitled"
        stem = f"{device[0]}_{stem[device.end() :]}" if (device := _DEVICES.match(stem)) else stem
        names = (f"{stem}{f' ({number})' * (number > 1)}.chat.md" for number in count(1))
        name = next(one for one in names if _folded(one) not in self._names and not os.path.lexists(self._folder / one))
        self._names.add(_folded(name))
        return self._folder / name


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
