"""Anthropic's Messages protocol."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from chatmd_jupyter.config import Model
from chatmd_jupyter.messages import (
    Image,
    Part,
    Pdf,
    ProviderEvent,
    Request,
    StopReason,
    Text,
    Thinking,
    ThinkingDelta,
    ToolCall,
    ToolResult,
)
from chatmd_jupyter.providers.answer_formats import is_open
from chatmd_jupyter.providers.faults import ErrorInStream, quotable
from chatmd_jupyter.providers.tidying import base64_of
from chatmd_jupyter.providers.wire.exchange import Edit, Exchange, Json, PartialCall
from chatmd_jupyter.stream_json.models import usage_of

DEFAULT_MAX_TOKENS = 32_000
_STOPS: dict[str, StopReason] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_use": "tool_use",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}

_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?")
_FIRST_ADAPTIVE = (4, 6)
_FIRST_THINKING_UNASKED = (5, 0)
SMALLEST_BUDGET = 1024
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_000, "max": 30_000}
_THOUGHTS = ("thinking", "redacted_thinking")


class AnthropicMessages(Exchange):
    path = "/v1/messages"

    def __init__(self, model: Model, request: Request, edits: Sequence[Edit] = ()) -> None:
        found = _VERSION.search(model.name)
        self._version = (int(found[1]), int(found[2] or 0)) if found else None
        self._open: dict[int, PartialCall | Json] = {}
        self._counts: Json = {}
        super().__init__(model, request, edits)

    def can_prefill(self) -> bool:
        return self._version is None or self._version < _FIRST_ADAPTIVE

    def can_hold_to(self, request: Request) -> bool:
        return _format(request.schema or {}) is not None

    def fields(self) -> Json:
        model, request = self.model, self.request
        messages: list[Json] = [{"role": m.role, "content": content_blocks(m.parts)} for m in request.messages]
        _keep_thinking_that_holds(messages)
        if self.is_prefill and (last := messages[-1]["content"][-1])["type"] == "text":
            last["text"] = last["text"].rstrip()
        limit = model.max_tokens or max(DEFAULT_MAX_TOKENS, (model.max_thinking_tokens or 0) + 8192)
        body: Json = {"max_tokens": limit, "messages": messages, **self._thinking(limit, messages)}
        if request.system:
            body["system"] = request.system
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        if request.schema:
            body["output_config"] = body.get("output_config", {}) | {"format": _format(request.schema)}
        if model.entry.cache and (marked := _end_of_cache(body, request.own_parts)):
            marked["cache_control"] = {"type": "ephemeral"}
        return body

    def _thinking(self, limit: int, messages: list[Json]) -> Json:
        effort, budget = self.model.effort, self.model.max_thinking_tokens
        kind = "disabled" if effort == "none" or budget == 0 else self.model.entry.thinking or self._usual_thinking()
        if kind == "disabled":
            return {"thinking": {"type": "disabled"}}
        if kind is None or self.is_prefill:
            return {}
        if kind == "adaptive":
            level = {"output_config": {"effort": "low" if effort == "minimal" else effort}} if effort else {}
            return {"thinking": {"type": "adaptive", "display": "summarized"}, **level}
        # The budget is part of the limit, so a quarter is left for the answer.
        budget = min(max(budget or _BUDGETS[effort or "medium"], SMALLEST_BUDGET), limit * 3 // 4)
        if budget < SMALLEST_BUDGET or _answers_calls_made_without_thinking(messages):
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget, "display": "summarized"}}

    def _usual_thinking(self) -> str | None:
        effort, budget = self.model.effort, self.model.max_thinking_tokens
        if self._version is None:
            return "enabled" if budget else "adaptive" if effort else None
        if not (effort or budget or self._version >= _FIRST_THINKING_UNASKED):
            return None
        return "adaptive" if self._version >= _FIRST_ADAPTIVE else "enabled"

    def read(self, event: Json) -> Iterator[ProviderEvent]:
        match event.get("type"):
            case "content_block_delta":
                yield from self._delta(event.get("index", 0), event["delta"])
            case "content_block_start":
                yield from self._start(event.get("index", 0), event["content_block"])
            case "content_block_stop":
                match self._open.pop(event.get("index", 0), None):
                    case dict(thought):
                        yield Thinking(thought)
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                if reason := event["delta"].get("stop_reason"):
                    self.set_stop(reason, _STOPS)
                if why := (event["delta"].get("stop_details") or {}).get("explanation"):
                    self.notice = f"{quotable(why)}."
            case "message_stop":
                self.ended = True
            case "error" | None if "error" in event:
                raise ErrorInStream(event)

    def _start(self, index: int, block: Json) -> Iterator[ProviderEvent]:
        if block.get("type") == "tool_use":
            self._open[index] = call = PartialCall(block["id"], block["name"])
            self.calls.append(call)
            if block.get("input"):
                call.arguments.append(json.dumps(block["input"]))
        elif block.get("type") in _THOUGHTS:
            self._open[index] = dict(block)
        elif block.get("text"):
            yield from self.text(block["text"])

    def _delta(self, index: int, delta: Json) -> Iterator[ProviderEvent]:
        match delta.get("type"), self._open.get(index):
            case "text_delta", _:
                yield from self.text(delta["text"])
            case "input_json_delta", PartialCall() as call:
                call.arguments.append(delta["partial_json"])
            case "thinking_delta", dict(thought):
                thought["thinking"] = thought.get("thinking", "") + delta["thinking"]
                yield ThinkingDelta(delta["thinking"])
            case "signature_delta", dict(thought):
                thought["signature"] = (thought.get("signature") or "") + delta["signature"]

    def _count(self, counts: Json | None) -> None:
        if counts:
            self._counts |= {name: value for name, value in counts.items() if value is not None}
            self.usage = usage_of(self._counts)


def _format(schema: Mapping[str, Any]) -> Json | None:
    """The SDK moves the limits that the API cannot enforce into descriptions. None for a schema beyond it."""
    from anthropic import transform_schema

    try:
        return None if is_open(schema) else {"type": "json_schema", "schema": transform_schema(dict(schema))}
    except (ValueError, TypeError, AssertionError):
        return None


def _end_of_cache(body: Json, own_parts: int) -> Json | None:
    """A mark on the body caches all of it, and writing to the cache costs more than plain input."""
    if not own_parts:
        return body
    blocks: list[Json] = [block for message in body["messages"] for block in message["content"]][:-own_parts]
    if not blocks and "system" in body:
        blocks = body["system"] = [{"type": "text", "text": body["system"]}]
    return blocks[-1] if blocks else None


def content_blocks(parts: tuple[Part, ...]) -> list[Json]:
    return [block for part in parts if (block := _block(part))]


def _block(part: Part) -> Json | None:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {
                "type": "image",
                "source": {"type": "base64", "media_type": part.media_type, "data": base64_of(part)},
            }
        case Pdf():
            source = {"type": "base64", "media_type": "application/pdf", "data": base64_of(part)}
            return {"type": "document", "title": part.name, "source": source}
        case Thinking():
            return dict(part.native) if part.native.get("type") in _THOUGHTS else None
        case ToolCall():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
        case ToolResult():
            # The API takes only text in a result that is flagged as an error.
            flagged = part.is_error and all(isinstance(inner, Text) for inner in part.parts)
            content = content_blocks(part.parts)
            return {"type": "tool_result", "tool_use_id": part.call_id, "content": content, "is_error": flagged}


def _keep_thinking_that_holds(messages: list[Json]) -> None:
    """A signature is bound to all that preceded it, and is needed only inside its tool loop.

    So earlier turns, which may have been edited, go without. So does a step that carried a reply on: it was asked for
    in words that are not sent again.
    """
    start = _loop_start(messages)
    for at, message in enumerate(messages):
        if at < start or message["content"][0]["type"] not in _THOUGHTS:
            message["content"] = [block for block in message["content"] if block["type"] not in _THOUGHTS]


def _loop_start(messages: list[Json]) -> int:
    """The prompt of the tool loop that `messages` end in; the last message if they end in none."""
    start = len(messages) - 1
    while start >= 2 and messages[start]["content"][0]["type"] == "tool_result":
        start -= 2
    return start


def _answers_calls_made_without_thinking(messages: list[Json]) -> bool:
    """A tool loop may be another model's, or have lost its signed thinking, and a budget cannot begin in mid-loop."""
    start = _loop_start(messages)
    return start < len(messages) - 1 and messages[start + 1]["content"][0]["type"] not in _THOUGHTS
