"""Puts back the magics and `!` lines that a model dropped, since models take them for mistakes."""

import re
from difflib import SequenceMatcher, get_close_matches

from chatmd_jupyter.cell_edit.syntax import MAGIC, cell_magic, is_plainly_code, is_python, magic_lines, parsed

_WRAPS_A_STATEMENT = re.compile(r"([ \t]*)(%(?:time|timeit|prun)(?: +-[nr] ?\d+| +-\w)* +)(.+)")
_ANY = {"magic", "magics", "shell"}


def with_magics(old: str, new: str, asked: str, quoted: bool = False) -> tuple[str, list[str]]:
    """`new` with the magics of `old`, and what there is to say.

    A magic stays out if its name was `asked` about, if a diff `quoted` it, or if its removal is the whole change.
    """
    if not quoted:
        source, notes = _with_magics(old, new, set(re.findall(r"\w+", asked.lower())))
        if source.split() != old.split():
            return source, notes
    return _with_magics(old, new, _ANY)


def _with_magics(old: str, new: str, words: set[str]) -> tuple[str, list[str]]:
    before, lines, notes = old.split("\n"), new.split("\n"), []
    for at in magic_lines(old) if is_python(old) else [before.index(next(filter(str.strip, before)))]:
        if not (magic := MAGIC.fullmatch(before[at])) or _survives(magic, before, lines):
            continue
        is_meant = words & {*_ANY, *re.findall(r"\w+", magic["command"].lower())}
        is_outgrown = magic["command"].startswith("%%") and _is_another_kind(old, new)
        restored = None if is_meant or is_outgrown else _restored(magic, at, before, lines)
        if restored is None or (is_python(old) and parsed("\n".join(lines)) and not parsed("\n".join(restored))):
            notes.append(f"This removes `{magic[0].strip()}`.")
        else:
            lines = restored
            wrapping = _WRAPS_A_STATEMENT.fullmatch(magic[0])
            kept = wrapping[2] if wrapping and magic[0] not in lines else magic[0]
            notes.append(f"The reply left out `{kept.strip()}`, which is kept.")
    if cell_magic(old) and not cell_magic("\n".join(lines)):  # It works only as the first line.
        lines.sort(key=lambda line: line.strip() != (cell_magic(old) or "").strip())
    return "\n".join(lines), notes


def _is_another_kind(old: str, new: str) -> bool:
    """Whether `new` has a cell magic of its own, or is Python where `old` held another language."""
    if cell_magic(new):
        return True
    is_now_python = is_plainly_code(new) or bool(parsed(new) and magic_lines(new))
    return is_now_python and not is_python(old) and not is_plainly_code(old.lstrip().partition("\n")[2])


def _survives(magic: re.Match[str], before: list[str], lines: list[str]) -> bool:
    """As it was, or with other arguments."""
    others = {line.strip() for line in before} - {magic[0].strip()}
    found = (MAGIC.fullmatch(line) for line in lines if line.strip() not in others)
    return any(one and one["command"] == magic["command"] for one in found)


def _restored(magic: re.Match[str], at: int, before: list[str], lines: list[str]) -> list[str] | None:
    """None where the model has written the same work in another way, which must not be done twice."""
    line, name = magic[0], magic["command"].lstrip("%! ")
    own = [line]
    while own[-1].endswith("\\") and at + len(own) < len(before):
        own.append(before[at + len(own)])
    added = [one for one in lines if one not in before]
    for one in added:
        if one.strip().lstrip("# ") == line.strip() or (one.lstrip().startswith("get_ipython()") and name in one):
            return _replaced(lines, one, own)
    if wrapping := _WRAPS_A_STATEMENT.fullmatch(line):
        statement = wrapping[1] + wrapping[3]
        gone = [statement, *(one for one in before if one not in lines and one != line)]
        if heirs := [one for one in added if one.strip() and get_close_matches(one, gone, 1, 0) == [statement]]:
            if not (close := get_close_matches(statement, heirs, 1, 0.5)):
                return None
            code = close[0].lstrip()
            return _replaced(lines, close[0], [close[0].removesuffix(code) + wrapping[2] + code])
    if magic["target"] and any(one.lstrip().startswith(magic["target"].strip()) for one in added):
        return None
    place = 0 if line.startswith("%%") else _place(at, before, lines)
    return [*lines[:place], *own, *lines[place:]]


def _replaced(lines: list[str], line: str, own: list[str]) -> list[str]:
    at = lines.index(line)
    return [*lines[:at], *own, *lines[at + 1 :]]


def _place(at: int, before: list[str], lines: list[str]) -> int:
    """Under what has become of the lines that stood above it."""
    opcodes = SequenceMatcher(None, before, lines, autojunk=False).get_opcodes()
    return next(min(first + at - start, last) for _, start, end, first, last in opcodes if start <= at < end)
