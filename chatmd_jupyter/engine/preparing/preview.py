"""A request for the user to see, before or instead of sending it."""

from dataclasses import dataclass
from typing import Any

from chatmd_jupyter.config import Model
from chatmd_jupyter.context.fitting import estimate
from chatmd_jupyter.messages import Image, Part, Pdf, Request, Text, Thinking, ToolCall, ToolResult


@dataclass(frozen=True, slots=True)
class Preview(Request):
    """A request, with whom it would go to and what there is to say about it."""

    model: Model | None = None
    notices: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model and self.model.label,
            "max_tokens": self.model and self.model.max_tokens,
            "effort": self.model and self.model.effort,
            "temperature": self.temperature,
            **({"schema": self.schema} if self.schema else {}),
            "system": self.system,
            "tools": [{"name": t.name, "description": t.description, "schema": dict(t.schema)} for t in self.tools],
            "messages": [{"role": one.role, "parts": list(map(_part, one.parts))} for one in self.messages],
            "estimated_tokens": estimate(self),
            "notices": list(self.notices),
        }


def _part(part: Part) -> dict[str, Any]:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(media_type, data):
            return {"type": "image", "media_type": media_type, "bytes": len(data)}
        case Pdf(name, data):
            return {"type": "pdf", "name": name, "media_type": "application/pdf", "bytes": len(data)}
        case ToolCall(call_id, name, arguments):
            return {"type": "tool_call", "id": call_id, "name": name, "arguments": dict(arguments)}
        case ToolResult(call_id, parts, is_error):
            return {"type": "tool_result", "id": call_id, "is_error": is_error, "parts": list(map(_part, parts))}
        case Thinking(native):
            return {"type": "thinking", "native": dict(native)}
