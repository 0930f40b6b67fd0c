"""From a student's request to the one that the provider gets: checked, with the course's prompt and a limit."""

import json
from dataclasses import dataclass
from typing import Any

from chatmd_jupyter.context.fitting import IMAGE_TOKENS, PDF_BYTES_A_TOKEN
from chatmd_jupyter.hub import allowed
from chatmd_jupyter.hub.models import Served
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.shapes import Media, NotAllowed, check
from chatmd_jupyter.providers.wire.anthropic_messages import SMALLEST_BUDGET, AnthropicMessages
from chatmd_jupyter.providers.wire.chat_completions import ChatCompletions
from chatmd_jupyter.providers.wire.exchange import Exchange, Json
from chatmd_jupyter.providers.wire.responses import Responses

_SHAPES = {AnthropicMessages: allowed.MESSAGES, ChatCompletions: allowed.CHAT, Responses: allowed.RESPONSES}
_TOKEN_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# The most tokens: of an image, of what a provider wraps around a chat, and of its instructions for tools or a schema.
_AN_IMAGE, _A_CHAT, _INSTRUCTIONS = 5000, 100, 1000


@dataclass(frozen=True)
class Asked:
    """`most` and `likely` are tokens of input, and `tokens` is the limit on the reply."""

    served: Served
    protocol: type[Exchange]
    body: Json
    tokens: int
    most: int
    likely: int
    has_pdf: bool
    #: Whether the last event of Chat Completions, which has no `choices`, is for the gateway alone.
    hides_usage: bool

    @property
    def is_stream(self) -> bool:
        return bool(self.body.get("stream"))

    def limited(self, tokens: int) -> Json:
        body: Json = self.body | dict.fromkeys(self.served.token_fields(self.protocol), tokens)
        if self.protocol is AnthropicMessages and (body.get("thinking", {}).get("budget_tokens") or 0) >= tokens:
            # The budget for thinking must be under the limit.
            thinking = body.pop("thinking") | {"budget_tokens": tokens * 3 // 4}
            body |= {"thinking": thinking} if thinking["budget_tokens"] >= SMALLEST_BUDGET else {}
        return body


def parsed(data: bytes) -> Json:
    try:
        body = json.loads(data.decode())
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Refused(400, "The request must be a JSON object, in UTF-8.")
    return body


def asked(served: Served, protocol: type[Exchange], given: Json, size: int) -> Asked:
    """`size` is the request's bytes. Raises Refused."""
    media: Media = []
    try:
        check(given, _SHAPES[protocol], media)
    except NotAllowed as error:
        what = f"`{'.'.join(error.path)}` {error}".rstrip()
        raise Refused(400, f"The class gateway does not allow {what}. Leave that out of the request.") from None
    body = {name: value for name, value in given.items() if value is not None}
    limits = {body.pop(name) for name in _TOKEN_FIELDS if name in body} or {served.max_tokens}
    if len(limits) > 1 or min(limits) < 1:
        raise Refused(400, "The class gateway takes one limit on a reply's tokens, of at least 1.")
    if served.system and _add_system(body, protocol, served.system):
        size += len(served.system.encode())
    hides_usage = False
    if protocol is ChatCompletions and body.get("stream"):
        options = body.get("stream_options", {})
        body["stream_options"], hides_usage = options | {"include_usage": True}, not options.get("include_usage")
    elif protocol is Responses:
        body["store"] = False
    body |= {**served.model.entry.extra, "model": served.model.name}

    # No tokeniser makes more than a token of a byte. A PDF's size says little about its pages.
    text = size - sum(length for _, length in media)
    files = [length * 3 // 4 // PDF_BYTES_A_TOKEN if kind == "pdf" else 0 for kind, length in media]
    is_instructed = body.keys() & {"tools", "output_config", "response_format", "text"}
    most = text + _A_CHAT + _INSTRUCTIONS * bool(is_instructed) + sum(max(_AN_IMAGE, tokens) for tokens in files)
    likely = text // 4 + sum(max(IMAGE_TOKENS, tokens) for tokens in files)
    has_pdf = any(kind == "pdf" for kind, _ in media)
    return Asked(served, protocol, body, min(int(*limits), served.max_tokens), most, likely, has_pdf, hides_usage)


def _add_system(body: Json, protocol: type[Exchange], fixed: str) -> bool:
    """Put it first, unless it is there: chatmd sends it, so that a student sees the whole request."""
    if protocol is ChatCompletions:
        messages = body.get("messages", [])
        if messages and messages[0].get("role") == "system":
            content = _led_by(fixed, messages[0].get("content"))
            body["messages"] = [messages[0] | {"content": content}, *messages[1:]]
            return content is not messages[0].get("content")
        body["messages"] = [{"role": "system", "content": fixed}, *messages]
        return True
    name = "instructions" if protocol is Responses else "system"
    own, body[name] = body.get(name), _led_by(fixed, body.get(name))
    return body[name] is not own


def _led_by(fixed: str, own: Any) -> Any:
    first = own[0].get("text") if own and isinstance(own, list) else own
    if f"{first or ''}\n\n".startswith(f"{fixed}\n\n"):
        return own
    if isinstance(own, list):
        return [{"type": "text", "text": fixed}, *own]
    return f"{fixed}\n\n{own}" if own else fixed
