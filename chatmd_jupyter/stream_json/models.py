"""The messages and content blocks of stream-json, each a typed view of the JSON object that it was read from.

The format gains types and fields with every release. Keeping the object whole, in `raw`, is what lets the unknown ones
survive encoding. A field that is absent, or of another type than expected, reads as None or as empty.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from chatmd_jupyter.messages import Usage

T = TypeVar("T")
Json = dict[str, Any]


def at(value: Any, path: str, kind: type[T]) -> T | None:
    """The value at a dotted path, if it is a `kind`."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    if kind is float and type(value) is int and abs(value) < 2**53:
        value = float(value)
    return value if type(value) is kind else None


class _Optional(Generic[T]):
    """The first of several paths that holds a value: fields have moved between releases."""

    def __init__(self, kind: type[T], *paths: str) -> None:
        self._kind, self._paths = kind, paths

    def __get__(self, view: Any, owner: object = None) -> T | None:
        values = (at(view.raw, path, self._kind) for path in self._paths) if view else ()
        return next((value for value in values if value is not None), None)


class _OrEmpty(Generic[T]):
    def __init__(self, kind: type[T], path: str) -> None:
        self._kind, self._path = kind, path

    def __get__(self, view: Any, owner: object = None) -> T:
        return (at(view.raw, self._path, self._kind) if view else None) or self._kind()


@dataclass(frozen=True)
class ContentBlock:
    """A block of a type that has no class of its own is a plain ContentBlock. `place` is where it stands in the log."""

    raw: Json
    place: str = ""

    type = _OrEmpty(str, "type")

    @property
    def id(self) -> str:
        """The same each time that the line is read, and different for each block of a log."""
        identity = json.dumps([self.place, self.raw], sort_keys=True)
        return f"{self.type}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


class TextBlock(ContentBlock):
    text = _OrEmpty(str, "text")


class ThinkingBlock(ContentBlock):
    thinking = _OrEmpty(str, "thinking")
    signature = _Optional(str, "signature")


class ToolUseBlock(ContentBlock):
    name = _OrEmpty(str, "name")

    @property
    def input(self) -> Any:
        return self.raw.get("input")

    @property
    def id(self) -> str:
        return at(self.raw, "id", str) or super().id


class ToolResultBlock(ContentBlock):
    tool_use_id = _OrEmpty(str, "tool_use_id")
    is_error = _OrEmpty(bool, "is_error")

    @property
    def content(self) -> tuple[ContentBlock, ...]:
        return _blocks(self.raw.get("content"), self.id)

    @property
    def text(self) -> str:
        return _text(self.content)

    @property
    def id(self) -> str:
        return f"{self.tool_use_id}_result" if self.tool_use_id else super().id


@dataclass(frozen=True)
class Message:
    """One line of the stream. A line of a type that has no class of its own is a plain Message."""

    raw: Json

    type = _OrEmpty(str, "type")
    uuid = _Optional(str, "uuid")
    session_id = _Optional(str, "session_id", "sessionId")
    parent_tool_use_id = _Optional(str, "parent_tool_use_id")

    def to_json(self) -> str:
        return json.dumps(self.raw, separators=(",", ":"))


class SystemMessage(Message):
    subtype = _OrEmpty(str, "subtype")
    model = _Optional(str, "model")
    cwd = _Optional(str, "cwd")
    tools: _OrEmpty[list[str]] = _OrEmpty(list, "tools")
    plugins: _OrEmpty[list[Json]] = _OrEmpty(list, "plugins")
    slash_commands: _OrEmpty[list[str]] = _OrEmpty(list, "slash_commands")


class _Spoken(Message):
    @cached_property
    def blocks(self) -> tuple[ContentBlock, ...]:
        """The content as blocks; content that is a string is one TextBlock."""
        message = self.raw.get("message")
        content = message.get("content") if isinstance(message, dict) else message
        return _blocks(content, self.uuid or at(message, "id", str) or "")

    @property
    def text(self) -> str:
        return _text(self.blocks)


class AssistantMessage(_Spoken):
    """There is one for each content block of a reply. They share `id`, and `usage` is as of the reply's start."""

    id = _Optional(str, "message.id")
    model = _Optional(str, "message.model")
    stop_reason = _Optional(str, "message.stop_reason")
    cost_usd = _Optional(float, "cost_usd", "costUSD", "message.cost_usd")
    duration_ms = _Optional(float, "duration_ms", "durationMs", "message.duration_ms")

    @property
    def content(self) -> tuple[ContentBlock, ...]:
        return self.blocks

    @property
    def usage(self) -> Usage | None:
        return usage_of(at(self.raw, "message.usage", dict))

    @property
    def is_synthetic(self) -> bool:
        """The program's own words about a failure, dressed as a model's."""
        return self.model == "<synthetic>"


class UserMessage(_Spoken):
    @property
    def content(self) -> str | tuple[ContentBlock, ...]:
        text = at(self.raw, "message.content", str)
        return self.blocks if text is None else text


class ResultMessage(Message):
    """The last line of a turn. A failure can have the subtype "success": go by `is_error`."""

    subtype = _OrEmpty(str, "subtype")
    is_error = _OrEmpty(bool, "is_error")
    result = _Optional(str, "result")
    errors: _OrEmpty[list[str]] = _OrEmpty(list, "errors")
    api_error_status = _Optional(int, "api_error_status")
    stop_reason = _Optional(str, "stop_reason")
    duration_ms = _Optional(float, "duration_ms")
    duration_api_ms = _Optional(float, "duration_api_ms")
    num_turns = _Optional(int, "num_turns")
    total_cost_usd = _Optional(float, "total_cost_usd", "cost_usd")

    @property
    def usage(self) -> Usage | None:
        return usage_of(at(self.raw, "usage", dict))

    @property
    def failure(self) -> str:
        return self.result or "; ".join(map(str, self.errors)) or self.subtype


class StreamEvent(Message):
    """An event of Anthropic's Messages stream. A later AssistantMessage says the same again."""

    event: _OrEmpty[Json] = _OrEmpty(dict, "event")
    event_type = _OrEmpty(str, "event.type")
    index = _Optional(int, "event.index")
    text = _Optional(str, "event.delta.text")
    thinking = _Optional(str, "event.delta.thinking")


_MESSAGES: Mapping[str, type[Message]] = {
    "system": SystemMessage,
    "assistant": AssistantMessage,
    "user": UserMessage,
    "result": ResultMessage,
    "stream_event": StreamEvent,
}
_BLOCKS: Mapping[str, type[ContentBlock]] = {
    "text": TextBlock,
    "thinking": ThinkingBlock,
    "tool_use": ToolUseBlock,
    "tool_result": ToolResultBlock,
}


def message_of(raw: Json) -> Message:
    return _MESSAGES.get(at(raw, "type", str) or "", Message)(raw)


def usage_of(counts: Json | None) -> Usage | None:
    """Anthropic's `input_tokens` leaves out the cached tokens, and ours counts them."""
    if not counts:
        return None
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    fresh, output, read, written = (at(counts, name, int) or 0 for name in names)
    return Usage(fresh + read + written, output, read, written)


def _blocks(content: object, place: str) -> tuple[ContentBlock, ...]:
    items = content if isinstance(content, list) else [content]
    raws = [{"type": "text", "text": item} if isinstance(item, str) else item for item in items]
    return tuple(
        _BLOCKS.get(at(raw, "type", str) or "", ContentBlock)(raw, f"{place}/{index}")
        for index, raw in enumerate(raws)
        if isinstance(raw, dict)
    )


def _text(blocks: tuple[ContentBlock, ...]) -> str:
    return "\n\n".join(block.text for block in blocks if isinstance(block, TextBlock))
