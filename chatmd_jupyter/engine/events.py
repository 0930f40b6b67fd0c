"""The events of a turn. Every door consumes these and nothing else.

A turn yields `Started` first and `Ended` last, whatever goes wrong between them. Each `TextDelta` is followed by the
streaming parser's events for it, so a consumer reads one kind or the other. A step is one assistant block: its text,
`StepEnded`, then for each of its calls `ToolStarted` and `ToolEnded`.
"""

from dataclasses import dataclass

from chatmd_jupyter.document.model import Block
from chatmd_jupyter.engine.reply import Reply
from chatmd_jupyter.markdown.events import ParserEvent
from chatmd_jupyter.messages import Notice, Status, TextDelta, ThinkingDelta, ToolCall, ToolResult


@dataclass(frozen=True, slots=True)
class Started:
    """`earlier` is the parser's reading of the text that this turn continues, which is not sent as deltas again."""

    model: str
    origin: str | None = None
    earlier: tuple[ParserEvent, ...] = ()


@dataclass(frozen=True, slots=True)
class Idle:
    """Nothing has come for a moment: time to flush what was batched."""


@dataclass(frozen=True, slots=True)
class StepEnded:
    """`block` is the step as a file holds it, with calls and record. A step that produced nothing has no such event."""

    block: Block
    calls: tuple[ToolCall, ...]


@dataclass(frozen=True, slots=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ToolEnded:
    result: ToolResult
    block: Block


@dataclass(frozen=True, slots=True)
class Ended:
    reply: Reply


TurnEvent = (
    Started
    | Idle
    | Status
    | Notice
    | ThinkingDelta
    | TextDelta
    | ParserEvent
    | StepEnded
    | ToolStarted
    | ToolEnded
    | Ended
)
