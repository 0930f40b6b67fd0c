"""Keeps content from reading as a marker or a reserved line: such a line gets one more leading backslash."""

import re

from chatmd_jupyter.document.lines import with_lf
from chatmd_jupyter.document.markers import AFTER_HASH, RESERVED, ROLES

_AHEAD = rf"(?=\\*+(?:#{AFTER_HASH}|{RESERVED}))"
_NEEDS_ESCAPE = re.compile(rf"^{_AHEAD}", re.ASCII | re.MULTILINE)
_ESCAPE = re.compile(rf"\\(?<![^\n]\\){_AHEAD}", re.ASCII)
_OUTLINES = (*(f"#%%{role}" for role in ROLES), RESERVED.replace(" ", ""))


def escape(text: str) -> str:
    """The text as a block holds it, with LF line ends."""
    text = with_lf(text)
    return _NEEDS_ESCAPE.sub(r"\\", text) if "%%" in text or RESERVED in text else text


def unescape(text: str) -> str:
    return _ESCAPE.sub("", with_lf(text))


class Escaper:
    """`escape` for text that comes in pieces. Only the start of a line that may still need escaping is held back."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._outline = ""  # What is held, without blanks, so that a long run of them is not read again and again.
        self._undecided = True
        self._after_cr = False

    def feed(self, chunk: str) -> str:
        if not chunk:
            return ""
        rest_of_crlf = self._after_cr and chunk[0] == "\n"
        self._after_cr = chunk[-1] == "\r"
        first, *others = with_lf(chunk[1:] if rest_of_crlf else chunk).split("\n")
        out = [self._extend_line(first)]
        for line in others:
            out += self.finish(), "\n"
            self._undecided = True
            out.append(self._extend_line(line))
        return "".join(out)

    def finish(self) -> str:
        held = "".join(self._held)
        self._held, self._outline, self._undecided = [], "", False
        return escape(held)

    def _extend_line(self, piece: str) -> str:
        if not self._undecided:
            return piece
        backslashes = ""
        if not self._held:
            # One more backslash can as well follow these as lead them, so they need not wait.
            rest = piece.lstrip("\\")
            backslashes, piece = piece[: len(piece) - len(rest)], rest
            if not piece:
                return backslashes
        self._held.append(piece)
        self._outline += piece.replace(" ", "").replace("\t", "").lower()
        if self._outline and any(outline.startswith(self._outline) for outline in _OUTLINES):
            return backslashes
        return backslashes + self.finish()
