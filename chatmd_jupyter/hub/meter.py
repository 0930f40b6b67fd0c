"""Count a reply as it passes, with the readers that chatmd itself uses."""

import json
import time
from contextlib import suppress
from dataclasses import replace

from chatmd_jupyter.config.schema import MB
from chatmd_jupyter.hub.asking import Asked
from chatmd_jupyter.messages import Message, Request, TextDelta, ThinkingDelta, Usage
from chatmd_jupyter.providers.faults import ErrorInStream
from chatmd_jupyter.providers.wire.anthropic_messages import AnthropicMessages
from chatmd_jupyter.providers.wire.exchange import Json
from chatmd_jupyter.providers.wire.responses import Responses
from chatmd_jupyter.stream_json.framing import Events

_A_QUESTION = Request((Message("user", ()),))
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
# A longer wait for the first text is taken for thinking, of which a stream shows little or nothing.
_PLAIN_WAIT_SECONDS, _THOUGHT_A_SECOND = 5, 50


class Meter:
    def __init__(self, asked: Asked, began: float) -> None:
        self._asked, self._events, self._began = asked, Events(64 * MB), began
        self._spoke: float | None = None
        self._thought = 0
        #: Whether the student left before the end.
        self.was_stopped = False
        self.exchange = asked.protocol(asked.served.model, _A_QUESTION)
        self._written, self._is_whole, self._has_failed = 0, False, False

    def feed(self, lines: bytes) -> bytes:
        """Returns what the student is to get of these lines."""
        kept = []
        for _, data in self._events.feed(lines):
            event = self._read(data or b"")
            if self._asked.hides_usage and data and not (event.get("usage") and not event.get("choices")):
                kept.append(b"data: %s\n\n" % data.replace(b"\n", b"\ndata: "))
        return b"".join(kept) if self._asked.hides_usage else lines

    def whole(self, data: bytes) -> None:
        """A reply that was not streamed is what one event of a stream would hold."""
        self._is_whole, self._written = True, len(data)
        if self._asked.protocol is AnthropicMessages:
            data = b'{"type":"message_start","message":%s}' % data
        elif self._asked.protocol is Responses:
            data = b'{"type":"response.completed","response":%s}' % data
        self._read(data)

    def usage(self, limit: int) -> Usage:
        """The provider's count. Where a stream ended before that, four bytes are a token."""
        told = self.exchange.usage or Usage()
        if (told.input_tokens or told.output_tokens) and (self._is_whole or self.exchange.stop or self.exchange.ended):
            return told
        written = self._written + sum(len(piece) for call in self.exchange.calls for piece in call.arguments)
        if self._has_failed and not (written or self._thought):
            return told
        silence = (self._spoke or time.monotonic()) - self._began - _PLAIN_WAIT_SECONDS
        thought = max((self._thought + 3) // 4, int(silence * _THOUGHT_A_SECOND) if self.was_stopped else 0)
        output = max(told.output_tokens, min(limit, (written + 3) // 4 + thought))
        return replace(told, input_tokens=told.input_tokens or self._asked.likely, output_tokens=output)

    def _read(self, data: bytes) -> Json:
        with suppress(*_UNREADABLE):
            event: Json = json.loads(data.decode("utf-8", "replace"))
            if event.get("type") == "response.function_call_arguments.delta":
                self._written += len(event["delta"])
            try:
                for read in self.exchange.read(event):
                    if isinstance(read, TextDelta):
                        self._written += len(read.text.encode(errors="replace"))
                    elif isinstance(read, ThinkingDelta):
                        self._thought += len(read.text.encode(errors="replace"))
            except ErrorInStream:
                self._has_failed = True
            if self._spoke is None and (self._written or self.exchange.calls):
                self._spoke = time.monotonic()
            return event
        return {}
