"""A conversation kept in the browser: in a text editor's buffer, or in the cells of a chat notebook.

The page saves while the file's lock is held, so that a watcher never finds a trigger that has been dealt with here.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

from chatmd_jupyter import config
from chatmd_jupyter.context.snapshots import LINKED, OF_ERROR
from chatmd_jupyter.document.lines import well_formed
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.text import dumps, loads
from chatmd_jupyter.document.turns import OpenTurn, joined
from chatmd_jupyter.engine.events import Ended, Started, StepEnded, ToolEnded, TurnEvent
from chatmd_jupyter.engine.job import FIRST_PAUSE, Stopped
from chatmd_jupyter.engine.reply import Reply
from chatmd_jupyter.engine.store import Home, Store
from chatmd_jupyter.errors import ChatError, size_in_words
from chatmd_jupyter.storage.lock import awaited_lock
from chatmd_jupyter.stores.edits import Edit, EditedStore
from chatmd_jupyter.stores.frames import Lane
from chatmd_jupyter.stores.triggers import Outline


class Page(Protocol):
    def send(self, message: Any) -> None: ...

    def request(self, kind: str, **args: Any) -> Future[Any]:
        """Its result is None if the page is gone."""


def document_of(text: str) -> Document:
    """A page's text, which ends in the block to answer."""
    text = well_formed(text)
    if len(text.encode()) > (limit := config.load().limits.file_bytes):
        raise ChatError(
            f"This chat is larger than the limit of {size_in_words(limit)}. "
            "Split it, or raise file_bytes under [limits] in chatmd.toml."
        )
    document = loads(text)
    if document.blocks and document.blocks[-1].role == "tool_execute" and document.blocks[-1].is_empty:
        return document
    return document.with_blocks([*document.blocks, Block.new("assistant")])


class BufferStore(EditedStore):
    """`labextension/src/editor/chat.ts` is the other end."""

    def __init__(self, page: Page, path: Path, text: str) -> None:
        self.home, self._page, self._path, self._document = Home.of(path), page, path, loads(well_formed(text))

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        async with awaited_lock(self._path) as held:
            if not await asyncio.wrap_future(self._page.request("save")):
                raise Stopped
            try:
                yield
            finally:
                await asyncio.wrap_future(self._page.request("finish"))
                held.note_tried(Outline.of(self._document).trigger)

    async def read(self) -> Document:
        return self._document

    async def write(self, edits: Sequence[Edit]) -> None:
        if edits:
            self._page.send({"edits": [asdict(edit) for edit in edits]})

    async def is_reworded(self) -> bool:
        return bool(await asyncio.wrap_future(self._page.request("reworded")))


class NotebookStore(Store):
    """`labextension/src/notebook/turn/turn.ts` is the other end.

    The page gets the reply's frames and each block as it is finished, so a dying kernel loses no call and no result.
    """

    def __init__(self, page: Page, path: Path) -> None:
        self.home, self._page, self._path = Home.of(path), page, path
        self._lanes: dict[int, Lane] = {}
        self._pauses: dict[int, asyncio.TimerHandle] = {}
        self._continued: list[Block] = []
        self._transcript: defaultdict[int, list[Block]] = defaultdict(list)
        self._outcomes: dict[int, dict[str, Any]] = {}

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        async with awaited_lock(self._path):
            yield
            outcomes = [outcome for _, outcome in sorted(self._outcomes.items())]
            await asyncio.wrap_future(self._page.request("finish", outcomes=outcomes))

    async def read(self) -> Document:
        """The text as it is now that its turn has come, with the replies that were queued before it."""
        if (given := await asyncio.wrap_future(self._page.request("text"))) is None:
            raise Stopped
        self._document = await asyncio.to_thread(document_of, given["text"])
        self.notices = given["notices"]
        return self._document

    async def begin(self, asked: OpenTurn, fingerprint: str, stop: Callable[[], None]) -> None:
        pairs = enumerate(zip(self._document.blocks, asked.whole.blocks, strict=False))
        changed = {at: new.record for at, (old, new) in pairs if old != new}
        snapshots = {key: {at: one[key] for at, one in changed.items() if key in one} for key in (LINKED, OF_ERROR)}
        self._page.send({"begun": {"fingerprint": fingerprint, **snapshots}})
        # The page puts the whole of a continued block in its place.
        if asked.document.has_open_turn:
            self._continued = [block for block in asked.earlier[-1:] if block.role == "assistant"]

    def take(self, lane: int, event: TurnEvent) -> None:
        if lane not in self._lanes:
            self._lanes[lane] = Lane(lane, self._page.send)
        frames = self._lanes[lane]
        frames.take(event)
        if lane in self._pauses:
            self._pauses[lane].cancel()
        self._pauses[lane] = asyncio.get_running_loop().call_later(FIRST_PAUSE, frames.flush)
        if isinstance(event, StepEnded | ToolEnded):
            self._transcript[lane].append(event.block)
        elif not (isinstance(event, Started) and self._continued):
            return
        frames.flush()
        blocks = self._transcript[lane]
        self._page.send({"lane": lane, "finished": self._text(blocks), "continuing": not blocks})

    async def end(self, lane: int, reply: Reply) -> Reply:
        self.take(lane, Ended(reply))
        text, error = self._text(reply.transcript), reply.error and str(reply.error)
        self._outcomes[lane] = {"model": reply.model, "text": text, "error": error, "whole": reply.whole}
        return reply

    async def insert(self, above: Sequence[Block], block: Block) -> None:
        inserted = self._page.request("insert", above=len(above), text=well_formed(block.source))
        if not await asyncio.wrap_future(inserted):
            raise ChatError("The page was closed before it took the summary. Compact again.")

    def _text(self, transcript: Sequence[Block]) -> str:
        return well_formed(dumps(Document().with_blocks(joined([*self._continued, *transcript]))))
