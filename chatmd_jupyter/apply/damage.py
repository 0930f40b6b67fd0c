"""Compares a file with what a block would make of it, for the signs that the block was never meant to replace it."""

import difflib
import re
from collections import Counter
from itertools import pairwise

from chatmd_jupyter.apply.syntax import breakage
from chatmd_jupyter.markdown.kinds import gaps
from chatmd_jupyter.markdown.languages import language_of_path

_ONE_LINE = 200  # Any edit of one line of code up to this length may replace all of it.
_GAP_LINES = 3

_WORD = re.compile(r"\w+|[^\w\s]{4,}")
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|pub|async|public|static) )*(?:def|class|function|fn|func) (\w*)", re.MULTILINE
)
_PARTS = {
    "markdown": ("headings", re.compile(r"^#{1,6} (.*)", re.MULTILINE)),
    "json": ("keys", re.compile(r'"([^"\n]{0,200})"[ \t]*:')),
    "toml": ("tables", re.compile(r"^\[.*", re.MULTILINE)),
    "yaml": ("top-level keys", re.compile(r"^[\w-]+:", re.MULTILINE)),
}
_EDIT_MARK = re.compile(
    r"(?:<{5,9}|>{5,9})(?: \w.*)?|[-+]{5,9} (?:SEARCH|REPLACE)|@@ .*@@.*|\*\*\* \w+ (?:Patch|File:.*)"
)
_COMMENT = re.compile(r"(?:#|//|--|;|%)(?:\s|$)|//|/\*|<!--|\{/\*")
_DOTS = re.compile(r"\W*(?:\.\.\.|…)\W*|pass")
_FENCE = re.compile(r"```|~~~")
_HAS_LISTS = (None, "markdown", "text", "yaml", "csv", "diff")
_LINE_AN_ITEM = (*_HAS_LISTS, "dotenv", "ini", "properties", "toml")
_NUMBER = re.compile(r"\d[\w.+-]*")


def damage(name: str, old: str, new: str, quoted: bool = False) -> str | None:
    """Why the change from `old` to `new`, both with LF line ends, looks like an accident: a phrase after the name.

    An edit that `quoted` what it removes may reword any amount.
    """
    language = language_of_path(name, common_only=True)
    was, now = ([line.strip() for line in text.split("\n") if line.strip()] for text in (old, new))
    return (
        _edit_marks(was, new, language)
        or (None if quoted and 2 * len(now) >= len(was) else _loss(old, new, was, now, language))
        or _gap(was, now, new, language)
        or breakage(name, old, new)
        or (_cut_at_fence(was, now, old, new) if language == "markdown" else None)
    )


def has_diff_lines(name: str, old: str, new: str) -> bool:
    """Whether `new` has `-` or `+` lines that cannot be a list's items."""
    language = language_of_path(name, common_only=True)
    found = _edit_marks([line.strip() for line in old.split("\n")], new, language)
    return language not in _HAS_LISTS and found is not None


def _edit_marks(was: list[str], new: str, language: str | None) -> str | None:
    there = set(was)
    added = [line.rstrip() for line in new.split("\n") if line.strip() not in there]
    if language != "diff" and (mark := next(filter(_EDIT_MARK.fullmatch, added), None)):
        return f"would hold the marks of an edit, such as {mark[:80]!r}, and not its result"
    plus = [line for line in added if line.startswith("+")]
    minus = [line for line in added if line.startswith("-") and not line.startswith("--") and line[1:].strip() in there]
    if was and ((plus and minus) if language in _HAS_LISTS else (plus or minus)):
        return f"would hold the lines of a diff, such as {(minus or plus)[0][:80]!r}, and not its result"
    return None


def _loss(old: str, new: str, was: list[str], now: list[str], language: str | None) -> str | None:
    if was and not now:
        return "would be empty"
    # Words, since a change of indent, of wrapping or of one name in each line loses nothing.
    words = Counter(_WORD.findall(old))
    whole, lost = (sum(map(len, some.elements())) for some in (words, words - Counter(_WORD.findall(new))))
    if 2 * lost > whole and not _is_one_value(was, now, language):
        lines = f"{len(was):,} {'line' if len(was) == 1 else 'lines'} of text, and would have {len(now):,}"
        return f"would lose {100 * lost // whole}% of its content (it has {lines})"
    parts, pattern = _PARTS.get(language or "", ("functions and classes", _DEFINITION))
    before, after = pattern.findall(old), pattern.findall(new)
    kept = (Counter(before) & Counter(after)).total()
    # Parts that were only renamed leave the lines under them as they were.
    bodies = Counter(line for line in was if not pattern.search(line))
    if len(after) >= len(before) and 4 * (bodies - Counter(now)).total() <= bodies.total():
        return None
    return f"would keep {kept} of its {len(before)} {parts}" if len(before) > 2 * max(kept, 1) else None


def _is_one_value(was: list[str], now: list[str], language: str | None) -> bool:
    """The one line of a `.gitignore` or a `requirements.txt` is an item of a list. That of a `VERSION` is not."""
    if len(was) != 1 or len(was[0]) > _ONE_LINE:
        return False
    return language not in _LINE_AN_ITEM or _NUMBER.sub("", was[0]) == _NUMBER.sub("", "\n".join(now))


def _gap(was: list[str], now: list[str], new: str, language: str | None) -> str | None:
    """A comment or dots where lines were, in whatever words."""
    there = set(was)
    found = [gap for gap in map(str.strip, gaps(new, language)) if gap not in there]

    def is_remark(line: str) -> bool:
        return bool(_COMMENT.match(line)) and not (language == "markdown" and line.startswith("#"))

    if language == "markdown" or any(_DOTS.fullmatch(line) or is_remark(line) for line in Counter(now) - Counter(was)):
        for _, start, end, first, last in difflib.SequenceMatcher(None, was, now).get_opcodes():
            added = now[first:last]
            missing = sum(not is_remark(line) for line in was[start:end]) - len(added)
            if added and missing >= 0:
                found += [line for line in added if _DOTS.fullmatch(line) and (missing or line != "pass")]
            # A comment above new code is about that code. One with nothing below it stands for what is gone.
            if added and missing >= _GAP_LINES - 1 and is_remark(added[-1]):
                found.append(added[-1])
            # So does one line of prose in place of whole sections.
            sections = sum(line.startswith("#") for line in was[start:end]) if language == "markdown" else 0
            if sections > 1 and 0 < len(added) < _GAP_LINES and not any(line.startswith("#") for line in added):
                found.append(added[-1])
    return f"would have {found[0][:80]!r} in place of lines that the block leaves out" if found else None


def _cut_at_fence(was: list[str], now: list[str], old: str, new: str) -> str | None:
    """An inner fence with no language closes the block, and leaves no trace but the place where the text stops."""
    if not now or now[-1:] == was[-1:]:
        return None
    led_to_fence = any(line == now[-1] and _FENCE.match(after) for line, after in pairwise(was))
    if led_to_fence or now[-1].endswith((":", "：")) or (new.endswith("\n\n") and not old.endswith("\n\n")):
        return f"would stop after {now[-1][:80]!r}, where an inner fence seems to have ended the block early"
    return None
