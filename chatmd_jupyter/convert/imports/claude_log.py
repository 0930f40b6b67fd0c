"""Turn a stream-json log or a saved transcript into a chat that can be read, and carried on with any model."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chatmd_jupyter import config
from chatmd_jupyter.convert.imports.talk import in_words, prompt_blocks, utc
from chatmd_jupyter.convert.imports.transcripts import as_typed, command_in, on_screen
from chatmd_jupyter.document.calls import assistant_block, result_block
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.summary import summary_block
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.messages import Image, Text, TextDelta, ThinkingDelta, ToolCall, ToolResult
from chatmd_jupyter.stream_json.activity import Activity, Follower, Prompt, stop_reason
from chatmd_jupyter.stream_json.models import ResultMessage, UserMessage
from chatmd_jupyter.stream_json.readers import BadLine, Source, read

_NO_PROMPT = "The log does not hold the prompt that this reply answers."
_NO_RESULT = (Text("The log ends before this call's result."),)
_INTERRUPTED = re.compile(r"\[Request interrupted by user[^\]]*\]")


@dataclass
class _Command:
    """A prompt if the model answers it, and otherwise a note."""

    typed: str


@dataclass
class _Step:
    """`text` and `thinking` hold the pieces of each reply. There are several where only the program spoke between."""

    text: list[list[str]] = field(default_factory=lambda: [[]])
    thinking: list[list[str]] = field(default_factory=lambda: [[]])
    calls: list[ToolCall] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)


def to_document(source: Source, folder: Path | None) -> tuple[Document, list[str]]:
    """The chat, and what to say of all that was passed over. Long results and images go to `folder`/cmdassets."""
    follower, log, problems = Follower(), _Log(), []
    messages = []
    for line in read(source, config.load().limits.line_bytes):
        if isinstance(line, BadLine):
            problems.append(str(line))
        else:
            messages.append(line)
    for message in on_screen(messages, log.left_out):
        log.time = utc(message.raw.get("timestamp")) or log.time
        if isinstance(message, UserMessage) and message.raw.get("isCompactSummary"):
            log.aside(summary_block(message.text))
            continue
        if isinstance(message, UserMessage) and not message.parent_tool_use_id and log.open:
            log.open.text.append([])
            log.open.thinking.append([])
        for activity in follower.follow(message):
            log.add(activity, follower.model)
    if follower.is_cut and log.open:
        log.open.record["stop"] = "incomplete"
    if not log.items:
        first = f" ({problems[0]})" if problems else ""
        raise ChatError(
            f"The log holds no conversation{first}. Write one with `claude -p --output-format stream-json`."
        )
    left_out = [in_words(log.left_out)] if log.left_out.total() else []
    return Document().with_blocks(log.blocks(folder)), problems + left_out


def _joined(replies: list[list[str]]) -> str:
    texts = [text for pieces in replies if (text := "".join(pieces))]
    return texts[0] if len(texts) == 1 else "\n\n".join(text.strip("\n") for text in texts)


class _Log:
    """Results can come in any order, and after later text, so the blocks are made only at the end."""

    def __init__(self) -> None:
        self.items: list[Prompt | _Step | _Command | Block] = []
        self.left_out: Counter[str] = Counter()
        self.time = ""
        self.open: _Step | None = None
        self._results: dict[str, ToolResult] = {}
        self._answered = False
        self._spent = 0.0
        self._session: str | None = None

    def add(self, activity: Activity, model: str | None) -> None:
        match activity:
            case Prompt(parts):
                self._prompt([Text(as_typed(p.text, self.left_out)) if isinstance(p, Text) else p for p in parts])
            case TextDelta(text):
                self._step(model).text[-1].append(text)
            case ThinkingDelta(text):
                self._step(model).thinking[-1].append(text)
            case ToolCall():
                self._step(model).calls.append(activity)
            case ToolResult():
                self._results[activity.call_id] = activity
                self.open = None
            case ResultMessage():
                self._end_turn(activity)

    def aside(self, item: _Command | Block) -> None:
        self.items.append(item)
        self.open = None

    def _prompt(self, parts: list[Text | Image]) -> None:
        parts = [part for part in parts if isinstance(part, Image) or part.text.strip()]
        text = "\n".join(part.text for part in parts if isinstance(part, Text))
        if command := command_in(text):
            typed, printed = command
            if typed:
                self.aside(_Command(typed))
            if printed:
                self.aside(Block.new("note", printed))
            parts = [part for part in parts if isinstance(part, Image)]
        elif _INTERRUPTED.fullmatch(text):
            if self.open:
                self.open.record["stop"] = "stopped"
            self.aside(Block.new("note", "The user interrupted."))
            return
        if parts:
            self.items.append(Prompt(tuple(parts)))
            self.open, self._answered = None, False

    def _step(self, model: str | None) -> _Step:
        if self.open is None:
            if not self.items:
                self.items.append(Block.new("note", _NO_PROMPT))
            elif isinstance(command := self.items[-1], _Command):
                self.items[-1] = Prompt((Text(command.typed),))
            elif self._answered:
                # Two assistant blocks in a row would be read as one reply and its continuation.
                self.items.append(Prompt((Text(f"({_NO_PROMPT})"),)))
            self.open = _Step(record={"model": f"claude-code:{model or 'default'}", "stop": "end"})
            self.open.record |= {"time": self.time} if self.time else {}
            self.items.append(self.open)
            self._answered = False
        return self.open

    def _end_turn(self, result: ResultMessage) -> None:
        if not self._answered and self.items and isinstance(step := self.items[-1], _Step):
            step.record["stop"] = stop_reason(result)
            if usage := result.usage:
                step.record |= {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
            if (total := result.total_cost_usd) and math.isfinite(total):
                # Within a session the figure runs on from turn to turn.
                earlier = self._spent if result.session_id == self._session and total >= self._spent else 0
                step.record["cost"] = round(total - earlier, 8)
                self._spent, self._session = total, result.session_id
            if result.duration_ms and math.isfinite(result.duration_ms):
                step.record["seconds"] = round(result.duration_ms / 1000, 2)
            self._answered = True
        if result.is_error:
            self.items.append(Block.new("note", f"Claude Code ended with an error: {result.failure}"))
        self.open = None

    def blocks(self, folder: Path | None) -> list[Block]:
        blocks = []
        for item in self.items:
            match item:
                case Block():
                    blocks.append(item)
                case _Command(typed):
                    blocks.append(Block.new("note", fenced(typed)))
                case Prompt(parts):
                    blocks += prompt_blocks(parts, folder)
                case _Step(text, thinking, calls, record):
                    record = record | {"stop": "tool_use"} if calls and record["stop"] == "end" else record
                    blocks.append(
                        assistant_block(_joined(text), thinking=_joined(thinking), calls=calls, record=record)
                    )
                    results = (self._results.get(call.id, ToolResult(call.id, _NO_RESULT, True)) for call in calls)
                    blocks += [result_block(result, folder) for result in results]
        return blocks if blocks[-1].role == "user" else [*blocks, Block.new("user")]
