"""Cut a stream of bytes, however it arrives, into numbered lines or server-sent events."""

import codecs
from typing import NamedTuple


class Frame(NamedTuple):
    """`line` is where the frame starts, counted from 1. `data` is None for a frame that was over the limit."""

    line: int
    data: bytes | None


class Lines:
    """Lines end in LF, CRLF or CR. What is over the limit is reported at once, and dropped as it comes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._number = 1
        self._held = bytearray()
        self._dropping = False
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Frame]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *whole, rest = chunk.split(b"\n")
        frames: list[Frame] = []
        for piece in whole:
            if self._held or self._dropping or self._number == 1 or len(piece) > self._limit:
                self._hold(piece, frames)
                self._end(frames)
            else:
                frames.append(Frame(self._number, piece))
                self._number += 1
        if rest:
            self._hold(rest, frames)
        return frames

    def finish(self) -> list[Frame]:
        frames: list[Frame] = []
        if self._held:
            self._end(frames)
        return frames

    def _hold(self, piece: bytes, frames: list[Frame]) -> None:
        if self._dropping:
            return
        if len(self._held) + len(piece) > self._limit:
            self._dropping = True
            self._held.clear()
            frames.append(Frame(self._number, None))
        else:
            self._held += piece

    def _end(self, frames: list[Frame]) -> None:
        if not self._dropping:
            data = bytes(self._held)
            frames.append(Frame(self._number, data.removeprefix(codecs.BOM_UTF8) if self._number == 1 else data))
        self._held.clear()
        self._dropping = False
        self._number += 1


class Events:
    """The data of each server-sent event. Comments and the other fields are passed over."""

    def __init__(self, limit: int) -> None:
        self._lines = Lines(limit)
        self._limit = limit
        self._data: list[bytes] = []
        self._size = 0
        self._start = 0

    def feed(self, chunk: bytes) -> list[Frame]:
        return self._gather(self._lines.feed(chunk))

    def finish(self) -> list[Frame]:
        """The last event, if the stream ended without the blank line after it."""
        return self._gather([*self._lines.finish(), Frame(0, b"")])

    def _gather(self, lines: list[Frame]) -> list[Frame]:
        frames = []
        for number, line in lines:
            if line == b"":
                if self._data:
                    frames.append(Frame(self._start, b"\n".join(self._data)))
                self._data, self._size = [], 0
            elif self._size <= self._limit and (line is None or line.startswith(b"data:")):
                self._start = self._start if self._size else number
                self._size += self._limit + 1 if line is None else len(line)
                if line is None or self._size > self._limit:
                    self._data = []
                    frames.append(Frame(self._start, None))
                else:
                    self._data.append(line[5:].removeprefix(b" "))
        return frames
