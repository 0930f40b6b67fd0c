"""A turn's events as batches of edits to a chat's text, the same for a file on disk and for an editor's buffer."""

import asyncio
import os
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Literal

from chatmd_jupyter.document.escaping import Escaper
from chatmd_jupyter.document.lines import BLANKS, well_formed
from chatmd_jupyter.document.markers import THINKING_END, THINKING_START
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.record import now, record_line
from chatmd_jupyter.document.turns import OpenTurn
from chatmd_jupyter.engine.events import Ended, Started, StepEnded, ToolEnded, TurnEvent
from chatmd_jupyter.engine.reply import Reply
from chatmd_jupyter.engine.store import Store
from chatmd_jupyter.messages import TextDelta, ThinkingDelta

_BATCH_SECONDS = 0.05
# Where writing is slow, as in a large file that the user is editing, batches grow to keep it to this share of time.
_WRITING_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class Edit:
    """A change at the writer's own text, which is what it has written since the last `begin`. Line ends are LF.

    begin   `lead`, the line `mark` and `text` go after the own text, or at first into the block that triggered the
            turn. From here on the own text is `text`. `mark` is a record that calls the reply incomplete.
    append  `text` goes straight after the own text, and joins it.
    settle  `text` replaces the own text, and the mark is removed.
    close   a prompt block follows, unless the user has begun one.
    """

    kind: Literal["begin", "append", "settle", "close"]
    text: str = ""
    lead: str = ""
    mark: str = ""


class EditedStore(Store):
    """A chat's text, which a reply reaches in batches of edits."""

    async def write(self, edits: Sequence[Edit]) -> None:
        """While nothing comes, this is called with no edits."""
        raise NotImplementedError

    async def is_reworded(self) -> bool:
        """Whether the prompt that was sent no longer stands in the chat."""
        raise NotImplementedError

    async def begin(self, asked: OpenTurn, fingerprint: str, stop: Callable[[], None]) -> None:
        self._editing, self._writing, self._between_steps = _Editing(), asyncio.Lock(), False
        self._prompt = asked.prompt
        self._batches = asyncio.create_task(self._write_batches())

    def take(self, lane: int, event: TurnEvent) -> None:
        if lane == 0:
            self._editing.take(event)
            self._between_steps = isinstance(event, StepEnded)

    async def flush(self) -> None:
        async with self._writing:
            edits, self._editing.edits = self._editing.edits, []
            await self.write(edits)

    async def end(self, lane: int, reply: Reply) -> Reply:
        if lane == 0:
            async with self._writing:
                self._batches.cancel()
            if await self.is_reworded():
                prompt = textwrap.shorten(self._prompt[:1000], 200, placeholder="…")
                reply = reply.with_notice(f"The prompt was changed after it was sent. This is the answer to: {prompt}")
            self.take(lane, Ended(reply))
            await self.flush()
        return reply

    async def _write_batches(self) -> None:
        while True:
            began = monotonic()
            # A step's end waits for the next event, so that the last one is written together with the new prompt.
            if not self._between_steps:
                await self.flush()
            await asyncio.sleep(max(_BATCH_SECONDS, (monotonic() - began) / _WRITING_SHARE))


class _Prose:
    """Escapes streamed text, and holds back white space at its end, which editors trim when they save."""

    def __init__(self) -> None:
        self._escaper = Escaper()
        self._blanks: list[str] = []
        self.begun = False

    def feed(self, chunk: str) -> str:
        return self._release(self._escaper.feed(well_formed(chunk)))

    def finish(self) -> str:
        return self._release(self._escaper.finish())

    def _release(self, text: str) -> str:
        filled = text.rstrip(BLANKS)
        if not filled:
            self._blanks.append(text)
            return ""
        ready = "".join(self._blanks) + filled
        self._blanks = [text[len(filled) :]]
        if not self.begun:
            self.begun = True
            return ready[ready.rfind("\n", 0, len(ready) - len(ready.lstrip(BLANKS))) + 1 :]
        return ready


class _Editing:
    def __init__(self) -> None:
        self.edits: list[Edit] = []
        self._mark = ""
        self._blocks: list[Block] = []
        self._own_from = 0
        self._begun = False
        self._new_step()

    def take(self, event: TurnEvent) -> None:
        match event:
            case Started(model, origin):
                # It stays if we are killed. Its random part tells this reply from any older one.
                known = {"model": model, "origin": origin, "stop": "incomplete", "time": now()}
                known["turn"] = os.urandom(3).hex()
                self._mark = record_line({key: value for key, value in known.items() if value})
            # Thinking that comes after text has its place above it, so it waits until the step is settled.
            case ThinkingDelta(text) if not self._text.begun:
                opening = "" if self._thinking.begun else f"{THINKING_START}\n"
                if ready := self._thinking.feed(text):
                    self._stream(opening + ready)
            case TextDelta(text):
                after_thinking = self._thinking.begun and not self._text.begun
                if ready := self._text.feed(text):
                    self._stream(f"{self._thinking.finish()}\n{THINKING_END}\n{ready}" if after_thinking else ready)
            case StepEnded(block):
                if self._streaming:
                    self.edits.append(Edit("settle", _body([block])))
                else:
                    self._begin(_body([block]))
                self._blocks.append(block)
                self._new_step()
            case ToolEnded(_, block):
                if self._begun:
                    self._append(f"\n\n{_source(block)}")
                else:
                    self._begin(_body([block]))
                self._blocks.append(block)
            case Ended(reply) if self._begun:
                own = reply.transcript[self._own_from :]
                if own and list(own) != self._blocks[self._own_from :]:
                    self.edits.append(Edit("settle", _body(own)))
                self.edits.append(Edit("close"))

    def _new_step(self) -> None:
        self._thinking, self._text = _Prose(), _Prose()
        self._streaming = False

    def _stream(self, text: str) -> None:
        if self._streaming:
            self._append(text)
        else:
            self._begin(text, self._mark)
            self._streaming = True

    def _begin(self, text: str, mark: str = "") -> None:
        self.edits.append(Edit("begin", text, "\n\n# %% assistant\n" if self._begun else "", mark))
        self._begun, self._own_from = True, len(self._blocks)

    def _append(self, text: str) -> None:
        if self.edits:
            self.edits[-1] = replace(self.edits[-1], text=self.edits[-1].text + text)
        else:
            self.edits.append(Edit("append", text))


def _source(block: Block) -> str:
    return well_formed(block.source).rstrip("\n")


def _body(blocks: Sequence[Block]) -> str:
    """The blocks as a file holds them, less the first marker and the last line end."""
    return "\n\n".join(map(_source, blocks)).partition("\n")[2]
