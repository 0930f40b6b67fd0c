"""Line ends. A line ends at CRLF, LF or CR and nowhere else, so `str.splitlines` is never right here."""

import re

BOM = "\ufeff"
BLANKS = " \t\r\n"
LINE_END = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def lines_of(text: str) -> list[str]:
    """Each with its own line end."""
    return _LINE.findall(text)


def count_line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def first_line_end(text: str) -> str | None:
    return found[0] if (found := LINE_END.search(text)) else None


def filled_range(text: str) -> tuple[int, int]:
    """From the start of the first line that is not blank to the end of the last, less its line end."""
    last = len(text.rstrip(BLANKS))
    if not last:
        return 0, 0
    first = len(text) - len(text.lstrip(BLANKS))
    start = max(text.rfind("\n", 0, first), text.rfind("\r", 0, first)) + 1
    end = LINE_END.search(text, last)
    return start, end.start() if end else len(text)


def without_blank_edges(text: str) -> str:
    start, end = filled_range(text)
    return text[start:end]


def well_formed(text: str) -> str:
    """JSON lets a stream carry half of a surrogate pair, which no file can hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
