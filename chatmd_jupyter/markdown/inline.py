"""Finds what must not be reworded inside prose: code spans, maths, link targets, addresses and HTML."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

Found = tuple[int, int, str]
"""Start, end and what it is."""

INLINE_MATHS = r"\$(?:(?![\s$])(?:[^$\\`]|\\.)++(?<!\s)| (?:[^$\\`\n]|\\.)++(?<=\S ))\$(?!\d)"
"""`$x$` and `$ x $`, but not `$5 and $10`."""

_PARENTHESES = r"\((?:[^()]|\([^()]*+\))*+\)"
_TARGET = rf"""(?:<[^<>\n]*+>|(?<=\s)"[^"]{{0,999}}+"|\\.|[^()]|{_PARENTHESES})++"""
_NEXT = re.compile(r"""[\\`$<\[\]]|\b(?:https?://|www\.)""")
_ESCAPE = re.compile(r"\\[^\w\s]")
_BACKTICKS = re.compile(r"`+")
_BLANK_LINE = re.compile(r"(?:\r\n|\n|\r(?!\n))[ \t>]*+[\r\n]")
_ENCLOSING = re.compile(r"\$\$|\\\[|\\\(|\\begin\{([A-Za-z]{1,20}\*?)\}|<!--|<(pre|code|script|style|tool_call)\b")
_CLOSERS = {"$$": "$$", "\\[": "\\]", "\\(": "\\)", "<!--": "-->"}
_LABEL = re.compile(r"\[((?:[^\[\]\\]|\\.){1,999}+)\]")
_PATTERNS = [
    ("maths", re.compile(f"({INLINE_MATHS})", re.DOTALL)),
    ("link", re.compile(rf"(\[#(?:file|var)\]\({_TARGET}\)|\[\^[^\s\[\]]++\])")),
    ("link", re.compile(rf"\]\(({_TARGET})\)")),
    ("link", re.compile(r"""((?:https?://|www\.)[^\s<>`\[\]]*[^\s<>`\[\].,;:!?'")*_])""")),
    ("html", re.compile(r"""(</?[A-Za-z](?:[^<>"'`]|"[^"]{0,9999}+"|'[^']{0,999}+')*+>)""")),
]


def label_key(label: str) -> str:
    return " ".join(label.split()).casefold()


def inline_pieces(text: str, start: int, end: int, cuts: Sequence[int], labels: set[str]) -> Iterator[Found]:
    """The pieces in `text[start:end]`. `cuts` are the sorted offsets where blocks meet, with the text's end last;
    `labels` are those of the link definitions."""
    runs = defaultdict(list)
    for run in _BACKTICKS.finditer(text, start, end):
        runs[len(run[0])].append(run.start())
    closers = _Closers(text, end)
    at = start
    while mark := _NEXT.search(text, at, end):
        at = mark.start()
        limit = min(cuts[bisect_right(cuts, at)], end)
        found: Found | None = None
        skip = mark.end()
        if ticks := _BACKTICKS.match(text, at, end):
            skip, same = ticks.end(), runs[len(ticks[0])]
            index = bisect_left(same, skip)
            if index < len(same) and same[index] < limit:
                found = (at, same[index] + len(ticks[0]), "code")
        elif opening := _ENCLOSING.match(text, at, end):
            skip = opening.end()
            found = closers.enclosed(opening) or _matched(text, at, limit, labels)
        elif escape := _ESCAPE.match(text, at, end):
            skip = escape.end()
        else:
            found = _matched(text, at, limit, labels)
        if found:
            yield found
        at = found[1] if found else skip


def _matched(text: str, at: int, limit: int, labels: set[str]) -> Found | None:
    for what, pattern in _PATTERNS:
        if match := pattern.match(text, at, limit):
            return (*match.span(1), what)
    label = _LABEL.match(text, at, limit)
    if label and label_key(label[1]) in labels and not text.startswith("(", label.end()):
        return (*label.span(1), "link")
    return None


class _Closers:
    """Remembers where each closing mark comes next, so that many unclosed openings cost one search."""

    def __init__(self, text: str, end: int) -> None:
        self._text, self._end = text, end
        self._next: dict[re.Pattern[str] | str, int] = {}

    def enclosed(self, opening: re.Match[str]) -> Found | None:
        environment, element = opening.groups()
        closer = _CLOSERS.get(opening[0]) or (f"</{element}>" if element else f"\\end{{{environment}}}")
        close = self._find(closer, opening.end())
        starts_line = opening.start() == 0 or self._text[opening.start() - 1] in "\r\n"
        if close == self._end or not (starts_line or environment or close < self._find(_BLANK_LINE, opening.end())):
            return None
        return opening.start(), close + len(closer), "html" if opening[0][0] == "<" else "maths"

    def _find(self, wanted: re.Pattern[str] | str, start: int) -> int:
        if self._next.get(wanted, -1) < start:
            if isinstance(wanted, str):
                at = self._text.find(wanted, start, self._end)
            else:
                at = match.start() if (match := wanted.search(self._text, start, self._end)) else -1
            self._next[wanted] = self._end if at < 0 else at
        return self._next[wanted]
