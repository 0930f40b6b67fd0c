"""Claude Code's stream-json: typed messages, and readers for JSON lines and server-sent events."""

from chatmd_jupyter.stream_json.models import (
    AssistantMessage,
    ContentBlock,
    Message,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)
from chatmd_jupyter.stream_json.readers import BadLine, BadLineError, JsonLinesReader, SseReader, parse_line, read

__all__ = [
    "AssistantMessage",
    "BadLine",
    "BadLineError",
    "ContentBlock",
    "JsonLinesReader",
    "Message",
    "ResultMessage",
    "SseReader",
    "StreamEvent",
    "SystemMessage",
    "TextBlock",
    "ThinkingBlock",
    "ToolResultBlock",
    "ToolUseBlock",
    "UserMessage",
    "parse_line",
    "read",
]
