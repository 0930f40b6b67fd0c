"""A recording: turns kept in a .chat.md file, to answer the same requests again with no model.

The file holds conversations one after another, each opened by a note. A turn that carries a conversation on is added
to it. Any other starts a new one, with a copy of its history.
"""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from pathlib import Path

from chatmd_jupyter.context.fingerprint import file_digests
from chatmd_jupyter.context.matching import last_line, match_lines
from chatmd_jupyter.context.relinking import with_assets_stored
from chatmd_jupyter.context.snapshots import OF_EDIT, OF_ERROR
from chatmd_jupyter.document.fenced_parts import Fence, read_pieces
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.text import encode, read
from chatmd_jupyter.document.turns import REPLY_ROLES
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage import assets
from chatmd_jupyter.storage.atomic import write_atomically
from chatmd_jupyter.storage.lock import turn_lock

MOST_DIFF_LINES = 30
# Turns that end together add themselves one after another.
_LOCK_SECONDS = 30


@dataclass(frozen=True)
class Take:
    """One recorded turn. Among the file's blocks, its request begins at `first` and its reply at `start`."""

    first: int
    start: int
    end: int
    is_last: bool


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.document = read(path) if path.exists() else Document()
        self._lines = match_lines(self.document.blocks, path.parent, recorded=True)
        self._counts = list(accumulate(map(len, self._lines), initial=0))
        self.takes = list(self._takes())

    def reply_to(
        self, blocks: Sequence[Block], folder: Path, model: str | None, schema: str | None = None
    ) -> tuple[Block, ...] | None:
        """The latest reply that was recorded for this request: by `model` if there is one, so comparisons replay."""
        request = _flat(match_lines(blocks, folder))
        take = self._find(request, model, schema) or self._find(request, None, schema)
        return self.document.blocks[take.start : take.end] if take else None

    def difference(self, blocks: Sequence[Block], folder: Path) -> str:
        """How a request that has no reply here differs from the nearest one that has."""
        if not self.takes:
            return f"{self.path.name} holds no reply." if self.path.exists() else f"There is no file {self.path}."
        asked = _flat(match_lines(blocks, folder))
        nearest = min(self.takes, key=lambda take: _distance(self._request(take), asked))
        lines = [line[:200] for line in difflib.unified_diff(self._request(nearest), asked, n=1, lineterm="")][3:]
        shown = ["  ..." if line.startswith("@@") else line for line in lines[:MOST_DIFF_LINES]]
        more = ["  ..."] if len(lines) > MOST_DIFF_LINES else []
        where = f"{self.path.name}, line {self.document.line_of(nearest.start)}"
        if not lines:
            return f"The same words in {where} were asked with another schema, or only one of the two has a schema."
        return "\n".join([f"The nearest request (-) in {where}, and this one (+):", *shown, *more])

    def with_turn(self, blocks: Sequence[Block], reply: Sequence[Block], folder: Path, thread: str) -> Document:
        lines = match_lines(blocks, folder)
        stored = list(self.document.blocks)
        if blocks[-1].role == "assistant":
            reply = [reply[0].replace(record={**reply[0].record, "continues": True}), *reply[1:]]
        same = self._find(_flat(lines), reply[0].record.get("model"), _schema_of(reply))
        if same and [block.text for block in stored[same.start : same.end]] == [block.text for block in reply]:
            return self.document
        if same and same.is_last:
            stored[same.start : same.end] = reply
            return self.document.with_blocks(stored)
        history = max((at + 1 for at, block in enumerate(blocks) if block.role in REPLY_ROLES), default=0)
        earlier = _flat(lines[:history])
        for take in reversed(self.takes if history else []):
            if take.is_last and self._holds(take.first, take.end, earlier):
                stored[take.end : take.end] = [*_stamped(blocks[history:], folder), *reply]
                return self.document.with_blocks(stored)
        title = f"Conversation {1 + sum(map(_opens, stored))}" + (f", in the thread {thread}" if thread else "")
        note = Block.new("note", f"## {title}", record={"conversation": thread})
        return self.document.with_blocks([*stored, note, *_stamped(blocks, folder), *reply])

    def _request(self, take: Take) -> list[str]:
        return _flat(self._lines[take.first : take.start])

    def _holds(self, first: int, end: int, lines: list[str]) -> bool:
        """Counting first spares joining the history of every turn."""
        return self._counts[end] - self._counts[first] == len(lines) and _flat(self._lines[first:end]) == lines

    def _find(self, request: list[str], model: str | None, schema: str | None) -> Take | None:
        same = (take for take in reversed(self.takes) if self._holds(take.first, take.start, request))
        same = (take for take in same if _suits(self.document.blocks[take.start : take.end], schema))
        return next(
            (take for take in same if model in (None, self.document.blocks[take.start].record.get("model"))), None
        )

    def _takes(self) -> Iterator[Take]:
        blocks = self.document.blocks
        bounds = sorted({0, len(blocks), *(at for at, block in enumerate(blocks) if _opens(block))})
        for first, last in pairwise(bounds):
            replies = [at for at in range(first, last) if blocks[at].role in REPLY_ROLES and not blocks[at].is_empty]
            inner = {
                at for before, at in pairwise(replies) if at == before + 1 and "continues" not in blocks[at].record
            }
            for start in (at for at in replies if at not in inner):
                end = next(at for at in range(start + 1, last + 1) if at not in inner)
                if not blocks[start].record.get("copy"):
                    yield Take(first, start, end, end > replies[-1])


def record(path: Path, blocks: Sequence[Block], reply: Sequence[Block], folder: Path, thread: str) -> None:
    """Add the turn in which `blocks` got `reply`. Their assets lie in `folder`."""
    with turn_lock(path, wait=_LOCK_SECONDS):
        document = Recording(path).with_turn(blocks, reply, folder, thread)
        if problems := assets.copy_used((block.source for block in (*blocks, *reply)), folder, path.parent):
            raise ChatError(problems[0])
        stored = (
            with_assets_stored(block, path.parent) if "data:" in block.source else block for block in document.blocks
        )
        write_atomically(path, encode(document.with_blocks(stored)))


def is_recording(document: Document) -> bool:
    return any(map(_opens, document.blocks))


def _schema_of(reply: Sequence[Block]) -> str | None:
    return next((str(block.record["schema"]) for block in reply if "schema" in block.record), None)


def _suits(reply: Sequence[Block], schema: str | None) -> bool:
    """An example that somebody wrote names no schema, and is checked like any answer."""
    is_example = not reply[0].record.get("model") or reply[0].record.get("origin") == "example"
    return _schema_of(reply) in ((schema, None) if is_example else (schema,))


def _opens(block: Block) -> bool:
    return block.role == "note" and "conversation" in block.record


def _flat(lines: Sequence[list[str]]) -> list[str]:
    return list(chain.from_iterable(lines))


def _distance(recorded: list[str], asked: list[str]) -> tuple[int, float]:
    """Lines that only one of them has; among equals, how unlike their last lines are."""
    last_lines = difflib.SequenceMatcher(None, "".join(recorded[-1:])[:500], "".join(asked[-1:])[:500])
    return len(set(recorded) ^ set(asked)), -last_lines.ratio()


def _stamped(blocks: Sequence[Block], folder: Path) -> Iterator[Block]:
    """Prompts get their files' digests. Replies are marked as copies, which stand there as history only."""
    for block in blocks:
        text, record = block.text, {key: value for key, value in block.record.items() if key not in (OF_ERROR, OF_EDIT)}
        if block.role == "assistant":
            record["copy"] = True
        elif block.role == "user" and (digests := file_digests(block, folder)):
            record["files"] = digests
        elif block.role == "python_output":
            text = _without_frames(text)
        yield Block.new(block.role, text, thinking=block.thinking, record=record)


def _without_frames(output: str) -> str:
    """A traceback's frames count for no match, and would hand the teacher's paths to the class."""
    for piece in read_pieces(output):
        if isinstance(piece, Fence) and piece.info == "error":
            output = output.replace(piece.content, last_line(piece.content))
    return output
