"""Any notebook with `%%chat` or `%%ai` cells as a Document.

A file is one conversation, and a notebook may hold several. Turns that the notebook's next question would not send
(other threads, those before a restart, proofreading) are kept, but hidden from the model.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chatmd_jupyter.context.files.versions import AS_SEEN
from chatmd_jupyter.context.fingerprint import RICH
from chatmd_jupyter.convert.cell_records import with_cell_record
from chatmd_jupyter.convert.notebooks.ai_cells import ai_turn, is_ai_cell
from chatmd_jupyter.convert.notebooks.block_cells import Cell, cell_blocks, newline_of, ours, with_hidden, with_preamble
from chatmd_jupyter.convert.notebooks.magic_cells import is_set_up_only, original_blocks, saved_turns
from chatmd_jupyter.document.cells import as_shown, joined
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.results import Warn
from chatmd_jupyter.document.summary import summary_block
from chatmd_jupyter.document.turns import REPLY_ROLES
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.stores.cells import magic_line
from chatmd_jupyter.stores.cells.magic_line import MagicLine
from chatmd_jupyter.stores.cells.saved import MIME_TYPE, turn_blocks
from chatmd_jupyter.stores.cells.store import loaded
from chatmd_jupyter.stores.cells.threads import Restart, SetSystem, Statement, Summary, Threads, commands_in

# These commands are fully told by the blocks that they lead to.
_TOLD = re.compile(r"(?:\s*+%chat +(?:reset|continue|keep|fix)\b.*)++\s*")
_COMMANDS_ONLY = re.compile(r"(?:\s*+%(?:chat|load_ext +chatmd_jupyter)\b.*)++\s*")
_SMALL_PRINT = re.compile(r"\n\n<sub>.*</sub>(?=\n\n<sub>|\Z)")


@dataclass
class _Entry:
    """Blocks of the file. With a `statement`, they are sent only if that still counts at the notebook's end."""

    blocks: Sequence[Block]
    statement: Statement | None = None


class _Reader:
    def __init__(
        self, folder: Path | None, source: Path | None, newline: str, warn: Warn, is_for_reading: bool
    ) -> None:
        self._is_for_reading = is_for_reading
        self.entries: list[_Entry] = []
        self.threads = Threads()
        self._folder, self._source, self._newline, self._warn = folder, source, newline, warn
        #: Each system prompt that only adds to an earlier one, as a file's blocks do, with that one.
        self._extends: dict[SetSystem, SetSystem] = {}
        self._has_unsent_code = False

    def add(self, cell: Cell, below: Cell | None) -> None:
        if is_ai_cell(cell):
            self.entries.append(_Entry(list(ai_turn(cell, below, self._folder))))
            self._has_unsent_code = True
            return
        source = joined(cell["source"]) if cell["cell_type"] == "code" else ""
        start = len(self.entries)
        # Read even if its original is there: reading puts the cell's plots and results back into cmdassets/.
        if magic_line.cut_cell(source) is not None and ours(cell).get("role") != "python":
            self._add_prompt(cell, source)
        else:
            self._add_other(cell, source)
        if (original := original_blocks(cell, self._newline)) is not None:
            self.entries[start:] = [_Entry(original, self.entries[-1].statement if self.entries[start:] else None)]

    def main_thread(self) -> str:
        asked = [entry.statement for entry in self.entries if isinstance(entry.statement, Mapping)]
        named = [str(saved.get("thread", "")) for saved in asked if self._is_in_thread(saved)]
        return "" if "" in named or not named else named[-1]

    def counting(self, name: str) -> set[int]:
        """The ids of the statements that the thread's next question would be sent with."""
        thread, systems = self.threads[name], [self.threads.system_of(name)]
        while systems[-1] in self._extends:
            systems.append(self._extends[systems[-1]])
        return {
            *map(id, [thread.start, *systems, *thread.summaries.values(), *(asked.saved for asked in thread.turns)])
        }

    def _is_in_thread(self, saved: Mapping[str, Any]) -> bool:
        turns = self.threads[str(saved.get("thread", ""))].turns
        return bool(turns) and turns[-1].saved is saved

    def _add_prompt(self, cell: Cell, source: str) -> None:
        options, body = magic_line.cut_cell(source) or ("", "")
        try:
            line = magic_line.parse(options)
        except ChatError:
            line = MagicLine(question=options)
        if line.summary:
            self.threads.take(summary := Summary(line.prompt(body), line.name))
            self.entries.append(_Entry([summary_block(summary.text)], summary))
            return
        turn: Mapping[str, Any] = next(reversed(saved_turns(cell)), {})
        if line.context or turn.get("context"):
            self._has_unsent_code = False
        prompt, *reply = self._turn(turn) if turn else [Block.new("user"), *_shown_reply(cell)]
        hidden = ours(cell).get("hidden") is True
        prompt = with_cell_record(prompt.replace(text=line.prompt(body)), cell)
        if line.literal:
            prompt = prompt.replace(record={**prompt.record, "literal": True})
        blocks = [with_hidden(block, hidden) for block in (prompt, *reply)]
        earlier = self.threads[line.name].system
        self.threads.take(saved := line.saved_options | ({"aside": True} if line.dry_run else {}))
        if (system := self.threads[line.name].system) and system is not earlier:
            self._add_system(system, None if line.new else earlier)
        self.entries.append(_Entry(blocks, saved))

    def _add_other(self, cell: Cell, source: str) -> None:
        for statement in commands_in("" if ours(cell).get("role") == "python" else source, self._load):
            earlier = self.threads.system
            self.threads.take(statement)
            if isinstance(statement, SetSystem):
                self._add_system(statement, earlier)
            elif isinstance(statement, Restart) and statement.document.blocks:
                self.entries.append(_Entry(statement.document.blocks, statement))
        if joined(cell["source"]).strip() and not (is_set_up_only(source) or _TOLD.fullmatch(source)):
            others = [output for output in cell.get("outputs", ()) if MIME_TYPE not in output.get("data", {})]
            block, *output = cell_blocks({**cell, "outputs": others}, self._folder)
            block = with_hidden(block, True) if _COMMANDS_ONLY.fullmatch(source) else block
            self.entries.append(_Entry([block, *output]))
            self._has_unsent_code |= block.role == "python" and not block.hidden
        for saved in saved_turns(cell):
            self._add_turn(saved)

    def _add_turn(self, saved: Mapping[str, Any]) -> None:
        """One that `%chat fix` or `%chat continue` left, or a magic called from code."""
        thread, (prompt, *reply) = self.threads[str(saved.get("thread", ""))], self._turn(saved)
        earlier = thread.filed if saved.get("file") else thread.turns[-1].saved if thread.turns else thread.start
        entry = next((entry for entry in reversed(self.entries) if entry.statement is earlier), None)
        if saved.get("continues") and earlier is not None and entry:
            asked = list(entry.blocks)
            while asked and (asked[-1].role in REPLY_ROLES or asked[-1].is_empty):
                asked.pop()
            entry.blocks = [*asked, *reply]
        else:
            self.threads.take(saved)
            self.entries.append(_Entry([prompt, *reply], saved))

    def _turn(self, turn: Mapping[str, Any]) -> list[Block]:
        blocks = list(turn_blocks(turn, self._folder))
        if self._is_for_reading and len(turn["replies"]) > 1 and blocks[1:]:
            compared = [
                {"model": (reply.get("record") or {}).get("model"), "kept": at == turn.get("kept", 0)}
                for at, reply in enumerate(turn["replies"])
            ]
            blocks[1] = blocks[1].replace(record={**blocks[1].record, "compared": compared})
        if not self._has_unsent_code:
            return blocks
        # The file sends code that this reply never saw, so its fingerprint would call it stale for no reason.
        dropped = ("fingerprint", RICH, AS_SEEN)
        return [block.replace(record={k: v for k, v in block.record.items() if k not in dropped}) for block in blocks]

    def _add_system(self, system: SetSystem, earlier: SetSystem | None) -> None:
        """A notebook's new system prompt replaces the old one, while a file's are joined."""
        text = system.text
        if earlier and earlier.text and f"{text}\n\n".startswith(f"{earlier.text}\n\n"):
            self._extends[system], text = earlier, text[len(earlier.text) + 2 :]
        if text:
            self.entries.append(_Entry([Block.new("system", text)], system))

    def _load(self, file: str) -> Document:
        try:
            if self._source is None:
                raise ChatError("The notebook's folder is not known.")
            return loaded(self._source / Path(file).expanduser(), self._source)
        except ChatError as error:
            self._warn(f"The turns that `%chat load {file}` brings in were left out. {error}")
            return Document()


def from_magic_notebook(
    nb: Mapping[str, Any], folder: Path | None, warn: Warn, source: Path | None, every_thread: bool
) -> Document:
    empty, cells = with_preamble(nb)
    reader = _Reader(folder, source, newline := newline_of(nb), warn, every_thread)
    for cell, below in zip(cells, [*cells[1:], None], strict=False):
        reader.add(cell, below)
    counting = reader.counting(main := reader.main_thread())
    blocks, apart = [], 0
    for entry in reader.entries:
        is_over = not every_thread and entry.statement is not None and id(entry.statement) not in counting
        blocks += [with_hidden(block, True) if is_over and not block.is_empty else block for block in entry.blocks]
        apart += is_over and not isinstance(entry.statement, SetSystem)
    if apart:
        warn(f"Turns that are not part of the main conversation are kept, but hidden from the model: {apart}.")
    if (start := reader.threads[main].start) and not empty.preamble:
        empty = replace(empty, preamble=start.document.preamble)
    if blocks and blocks[-1].role == "assistant" and blocks[-1].awaits != "nothing":
        blocks.append(Block.new("user"))
    return empty.with_blocks(blocks, newline)


def _shown_reply(cell: Cell) -> Iterator[Block]:
    """Where a tool has stripped our own type from the output, what it shows is the reply."""
    shown = [joined(output.get("data", {}).get("text/markdown")) for output in cell.get("outputs", ())]
    text = _SMALL_PRINT.sub("", "\n\n".join(filter(None, shown)))
    if text.strip() and "--dry-run" not in joined(cell["source"]).partition("\n")[0]:
        yield Block.new("assistant", as_shown(text))
