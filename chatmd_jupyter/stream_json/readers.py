"""Read stream-json from one line, from chunks that are cut anywhere, or from a whole log."""

import codecs
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

from chatmd_jupyter.config.schema import MB, Limits
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.stream_json.framing import Events, Frame, Lines
from chatmd_jupyter.stream_json.models import Message, at, message_of

Source = str | bytes | Iterable[str | bytes]

_SSE_STARTS = (b"data:", b"event:", b"id:", b"retry:", b":")
_PIECE = 1 << 20


class BadLineError(ChatError, ValueError):
    """A line is not a stream-json message."""


@dataclass(frozen=True, slots=True)
class BadLine:
    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


def parse_line(line: str | bytes) -> Message | None:
    """The line's message, or None for a blank line. Raises BadLineError."""
    if not line.strip():
        return None
    try:
        raw = json.loads(line if isinstance(line, str) else line.decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError:
        raise BadLineError("it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise BadLineError(f"it is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})") from None
    except (ValueError, RecursionError):
        raise BadLineError("its JSON is nested too deeply, or holds too long a number") from None
    if at(raw, "type", str) is None:
        raise BadLineError('it is not a JSON object with a "type"')
    return message_of(raw)


class JsonLinesReader:
    """Feed it chunks, and call `finish` at the end. A bad line comes out as a BadLine, and reading goes on."""

    _framing: ClassVar[type[Lines | Events]] = Lines

    def __init__(self, limit: int = Limits.line_bytes) -> None:
        self._limit = limit
        self._frames = self._framing(limit)

    def feed(self, chunk: str | bytes) -> list[Message | BadLine]:
        return list(self._parse(self._frames.feed(_as_bytes(chunk))))

    def finish(self) -> list[Message | BadLine]:
        return list(self._parse(self._frames.finish()))

    def _parse(self, frames: list[Frame]) -> Iterator[Message | BadLine]:
        for number, data in frames:
            if data is None:
                size = f"{self._limit / MB:g} MB" if self._limit >= MB else f"{self._limit} bytes"
                yield BadLine(number, f"it is longer than {size} (limits.line_bytes in chatmd.toml)")
            elif data != b"[DONE]":
                try:
                    if message := parse_line(data):
                        yield message
                except BadLineError as error:
                    yield BadLine(number, str(error))


class SseReader(JsonLinesReader):
    """The same messages, each as the data of a server-sent event."""

    _framing = Events


def read(source: Source, limit: int = Limits.line_bytes) -> Iterator[Message | BadLine]:
    """A whole log in either framing: its text, its bytes, an open file, or its lines."""
    chunks = _utf8(_chunks(source))
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head.lstrip()) > 16 or len(head) > _PIECE:
            break
    is_sse = head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(_SSE_STARTS)
    reader = (SseReader if is_sse else JsonLinesReader)(limit)
    for chunk in chain([head], chunks):
        yield from reader.feed(chunk)
    yield from reader.finish()


def _chunks(source: Source) -> Iterator[bytes]:
    if isinstance(source, str | bytes):
        yield from (_as_bytes(source[start : start + _PIECE]) for start in range(0, len(source), _PIECE))
    elif read_some := getattr(source, "read", None):
        # Not line by line: a file would hold all of a line that is over the limit.
        while piece := read_some(_PIECE):
            yield _as_bytes(piece)
    else:
        yield from (line if line.endswith(b"\n") else line + b"\n" for line in map(_as_bytes, source))


def _utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Windows PowerShell writes `claude ... > log.jsonl` as UTF-16."""
    first = next(chunks, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return map(_as_bytes, codecs.iterdecode(chain([first], chunks), "utf-16", "replace"))
    return chain([first], chunks)


def _as_bytes(chunk: str | bytes) -> bytes:
    return chunk.encode("utf-8", "surrogatepass") if isinstance(chunk, str) else chunk
