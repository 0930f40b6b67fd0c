"""Turn a stream-json log into a chat that can be read, and carried on with any model."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chatmd_jupyter import config
from chatmd_jupyter.document.calls import assistant_block, result_block
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Text, TextDelta, ThinkingDelta, ToolCall, ToolResult
from chatmd_jupyter.storage import assets
from chatmd_jupyter.stream_json.activity import Activity, Follower, Prompt, stop_reason
from chatmd_jupyter.stream_json.models import ResultMessage
from chatmd_jupyter.stream_json.readers import BadLine, Source, read

_NO_PROMPT = "The log does not hold the prompt that this reply answers."
_NO_RESULT = (Text("The log ends before this call's result."),)


@dataclass
class _Step:
    text: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)


def to_document(source: Source, folder: Path | None) -> tuple[Document, list[str]]:
    """The chat, and a message for each line that was passed over. Long results and images go to `folder`/cmdassets."""
    follower, log, problems = Follower(), _Log(), []
    for message in read(source, config.load().limits.line_bytes):
        if isinstance(message, BadLine):
            problems.append(str(message))
            continue
        for activity in follower.follow(message):
            log.add(activity, follower.model)
    if follower.is_cut and log.open:
        log.open.record["stop"] = "incomplete"
    if not log.items:
        first = f" ({problems[0]})" if problems else ""
        raise ChatError(
            f"The log holds no conversation{first}. Write one with `claude -p --output-format stream-json`."
        )
    return Document().with_blocks(log.blocks(folder)), problems


class _Log:
    """Results can come in any order, and after later text, so the blocks are made only at the end."""

    def __init__(self) -> None:
        self.items: list[Prompt | _Step | str] = []
        self.open: _Step | None = None
        self._results: dict[str, ToolResult] = {}
        self._answered = False
        self._spent = 0.0
        self._session: str | None = None

    def add(self, activity: Activity, model: str | None) -> None:
        match activity:
            case Prompt():
                self.items.append(activity)
                self.open, self._answered = None, False
            case TextDelta(text):
                self._step(model).text.append(text)
            case ThinkingDelta(text):
                self._step(model).thinking.append(text)
            case ToolCall():
                self._step(model).calls.append(activity)
            case ToolResult():
                self._results[activity.call_id] = activity
                self.open = None
            case ResultMessage():
                self._end_turn(activity)

    def _step(self, model: str | None) -> _Step:
        if self.open is None:
            if not self.items:
                self.items.append(_NO_PROMPT)
            elif self._answered:
                # Two assistant blocks in a row would be read as one reply and its continuation.
                self.items.append(Prompt((Text(f"({_NO_PROMPT})"),)))
            self.open = _Step(record={"model": f"claude-code:{model or 'default'}", "stop": "end"})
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
            self.items.append(f"Claude Code ended with an error: {result.failure}")
        self.open = None

    def blocks(self, folder: Path | None) -> list[Block]:
        blocks = []
        for item in self.items:
            match item:
                case str():
                    blocks.append(Block.new("note", item))
                case Prompt(parts):
                    pieces = (
                        p.text if isinstance(p, Text) else f"![image]({assets.link_to(p.data, p.media_type, folder)})"
                        for p in parts
                    )
                    blocks.append(Block.new("user", "\n\n".join(pieces)))
                case _Step(text, thinking, calls, record):
                    record = record | {"stop": "tool_use"} if calls and record["stop"] == "end" else record
                    blocks.append(
                        assistant_block("".join(text), thinking="".join(thinking), calls=calls, record=record)
                    )
                    results = (self._results.get(call.id, ToolResult(call.id, _NO_RESULT, True)) for call in calls)
                    blocks += [result_block(result, folder) for result in results]
        return blocks if blocks[-1].role == "user" else [*blocks, Block.new("user")]
