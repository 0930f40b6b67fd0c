"""Blocks to the messages that a model is sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from chatmd_jupyter.context.attachments import Policy, typed_text
from chatmd_jupyter.context.failures import own_frames
from chatmd_jupyter.context.files.attaching import Files, Parts, attached
from chatmd_jupyter.document.calls import UNFINISHED, Step, steps, with_white_space
from chatmd_jupyter.document.cells import language_of, source_of
from chatmd_jupyter.document.fenced_parts import AssetLink, read_pieces
from chatmd_jupyter.document.lines import well_formed
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.native import native_parts
from chatmd_jupyter.document.results import asset_part, read_result
from chatmd_jupyter.document.turns import turn_start
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.messages import Message, Part, Text, Thinking, ToolCall, ToolResult

NO_RESULT = "This call has no result. It may have begun, and its outcome is unknown: check before you repeat it."

Speaker = Literal["user", "assistant"]


@dataclass(frozen=True, slots=True)
class History:
    """`linked` lists the files that the prompt being asked attaches, and `standing` the texts that system blocks do."""

    messages: tuple[Message, ...]
    warnings: tuple[str, ...] = ()
    linked: tuple[Path, ...] = ()
    standing: tuple[str, ...] = ()


def history_of(
    blocks: Sequence[Block], folder: Path, policy: Policy, *, begun: bool = False, files: Files | None = None
) -> History:
    """Raises ChatError where the turn being asked attaches something that cannot be sent, unless it has `begun`."""
    links = attached(blocks, files or Files(folder), policy, len(blocks) if begun else turn_start(blocks))
    reader = _Reader(blocks, folder, warnings=links.warnings)
    # No provider takes a picture or a document in a system prompt.
    reader.add("user", *(part for part in links.standing if not isinstance(part, Text)))
    reader.read(links.before)
    last = len(reader.turns) - 1
    messages = tuple(_message(speaker, parts, at == last) for at, (speaker, parts) in enumerate(reader.turns))
    standing = tuple(part.text for part in links.standing if isinstance(part, Text))
    return History(messages, tuple(dict.fromkeys(reader.warnings)), links.linked, standing)


@dataclass
class _Reader:
    blocks: Sequence[Block]
    folder: Path
    turns: list[tuple[Speaker, list[Part]]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def read(self, before: dict[int, Parts]) -> None:
        replies = dict(steps(self.blocks))
        answers = {at for step in replies.values() for _, at in step.calls}
        last_reply = -1
        for at, block in enumerate(self.blocks):
            if not _is_sent(block) or at in answers:
                continue
            self.add("user", *before.get(at, ()))
            match block.role:
                case "assistant":
                    self._add_reply(at, replies[at], last_reply)
                    last_reply = at
                case "user":
                    self.add("user", Text((block.text if block.is_literal else typed_text(block.text)).rstrip()))
                case "python" if source := source_of(block).rstrip():
                    self.add("user", Text(f"Notebook cell:\n{fenced(source, language_of(block))}", "code"))
                case "python_output" if not (
                    at and self.blocks[at - 1].role == "python" and self.blocks[at - 1].hidden
                ):
                    self.add("user", *self._outputs(block))
                case "tool_execute":
                    parts = read_result(block, "", self.folder, self.warnings.append).parts
                    self.add("user", Text("Tool result:", "output"), *parts)

    def _outputs(self, block: Block) -> Iterator[Part]:
        for piece in read_pieces(block.text):
            if isinstance(piece, AssetLink):
                yield asset_part(piece, self.folder, "output", self.warnings.append)
            else:
                info, text = ("stdout", piece) if isinstance(piece, str) else (piece.info, piece.content)
                yield Text(fenced(own_frames(text) if info == "error" else text, info), "output")

    def _add_reply(self, at: int, step: Step, last_reply: int) -> None:
        follows = bool(self.turns) and self.turns[-1][0] == "assistant"
        continues = follows and (last_reply == at - 1 or self.blocks[last_reply].record.get("stop") in UNFINISHED)
        text = with_white_space(step.text, self.blocks[at], continues=continues)
        if follows and not continues:
            text = f"\n\n{text}"
        said: list[Part] = [*([Text(text)] if text.strip() else []), *(call for call, _ in step.calls)]
        self.add("assistant", *(native_parts(self.blocks[at], self.folder) if said else ()), *said)
        self.add("user", *(self._result(call, place) for call, place in step.calls))

    def _result(self, call: ToolCall, place: int | None) -> ToolResult:
        if place is None or not _is_sent(self.blocks[place]):
            return ToolResult(call.id, (Text(NO_RESULT, "output"),), is_error=True)
        return read_result(self.blocks[place], call.id, self.folder, self.warnings.append)

    def add(self, speaker: Speaker, *parts: Part) -> None:
        if self.turns and self.turns[-1][0] == speaker:
            self.turns[-1][1].extend(parts)
        elif parts:
            self.turns.append((speaker, list(parts)))


def _is_sent(block: Block) -> bool:
    return not (block.hidden or block.is_rejected) and bool(block.text.strip())


def _message(speaker: Speaker, parts: list[Part], is_last: bool) -> Message:
    """Neighbouring typed texts become one. White space at the end matters only to a reply that is to be continued."""
    merged: list[Part] = []
    typed: list[str] = []
    for part in [*parts, None]:
        if isinstance(part, Text) and part.origin == "typed":
            typed.append(part.text)
            continue
        if isinstance(part, Thinking):  # It must not part a reply from its continuation.
            merged.append(part)
            continue
        if typed:
            text = well_formed(("\n\n" if speaker == "user" else "").join(typed))
            merged.append(Text(text if is_last else text.rstrip()))
            typed = []
        if part is not None:
            merged.append(part)
    return Message(speaker, tuple(merged))
