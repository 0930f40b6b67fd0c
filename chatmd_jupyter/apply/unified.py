"""Reads unified diffs as models write them, and `*** Begin Patch` ones. Line numbers and counts are ignored."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

from chatmd_jupyter.apply.hunks import FileEdit, Hunk, Refused
from chatmd_jupyter.markdown.languages import language_of_path
from chatmd_jupyter.markdown.paths import diff_targets

_OPENING = re.compile(r"diff -|Index: \S+$")
_NOISE = re.compile(
    r"index [0-9a-f]+\.\.|(?:old|new) mode \d|={20}|(?:dis)?similarity index "
    r"|\*\*\* (?:Begin Patch|End Patch|End of File)"
)
_ENVELOPE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_MOVE = re.compile(r"(rename from|rename to|\*\*\* Move to:) (.+)")
_HUNK = re.compile(r"@@(?:[^@]*@@)? ?(.*)")
_UNWRITABLE = re.compile(r"Binary files .* differ|GIT binary patch|copy from |(?:new file|new) mode 1[26]0000")
_AGAIN = "Ask for a new diff, or for the whole file."


def read(diff: str, path: str | None) -> list[FileEdit]:
    """`path` is the block's, which counts where the headers name no file."""
    edits = _sections(diff.split("\n"))
    for edit in edits:
        for hunk in edit.hunks:
            while hunk.lines and hunk.lines[-1] == (" ", ""):
                del hunk.lines[-1], hunk.unprefixed[-1]
            if edit.action == "create":  # Models leave the sign off a blank line.
                hunk.lines = [("+", "") if line == (" ", "") else line for line in hunk.lines]
        edit.hunks = [hunk for hunk in edit.hunks if any(sign in "+-" for sign, _ in hunk.lines)]
    headless, *headed = edits
    if headless.hunks and headed:
        raise Refused(f"The diff has changes above its first header, so their file is not known. {_AGAIN}")
    edits = headed or edits
    if len({edit.path for edit in edits}) == 1:
        for edit in edits:
            edit.path = _agreed(edit.path, path)
    edits = [edit for edit in edits if edit.hunks or edit.action != "change" or edit.moved_from or edit.old_path]
    if not edits:
        raise Refused(f"The diff has no line that starts with + or -. {_AGAIN}")
    return edits


def _sections(lines: list[str]) -> list[FileEdit]:
    """The first holds what stands above any header."""
    edits = [FileEdit(None)]
    skip = opened = False  # `opened`: a `diff --git` line waits for its `---` and `+++`.
    for at, line in enumerate(lines):
        edit, following = edits[-1], "".join(lines[at + 1 : at + 2])
        if skip or _NOISE.match(line):
            skip = False
        elif line.startswith("--- ") and following.startswith("+++ "):
            name = _target(f"{line}\n{following}")
            if not opened or not (edit.path is None or name is None or _is_same(edit.path, name)):
                edits.append(edit := FileEdit(name))
            edit.path, skip, opened = edit.path or name, True, False
            if line.startswith("--- /dev/null") or following.startswith("+++ /dev/null"):
                edit.action = "create" if line.startswith("--- /dev/null") else "delete"
            elif name:
                edit.old_path = _other_name(line, following, name)
        elif _OPENING.match(line) or (line.startswith("+++ b/") and not opened):
            edits.append(FileEdit(_target(line)))
            opened = not line.startswith("+")
        elif envelope := _ENVELOPE.match(line):
            edits.append(edit := FileEdit(envelope[2].strip()))
            edit.action = "create" if envelope[1] == "Add" else "delete" if envelope[1] == "Delete" else "change"
        elif not edit.hunks and _UNWRITABLE.match(line):
            raise Refused(f"The diff has a binary file, a copy or a link, which Apply cannot write. {_AGAIN}")
        elif not edit.hunks and line.startswith(("new file mode ", "deleted file mode ")):
            edit.action = "create" if line.startswith("new") else "delete"
        elif not edit.hunks and (move := _MOVE.match(line)):
            name = _unquoted(move[2].strip().strip('"'))
            if move[1] == "rename from":
                edit.moved_from = name
            else:
                edit.moved_from, edit.path = edit.moved_from or edit.path, name
        elif not line.startswith("+++ b/"):
            _add(edit, line)
            opened = False
    return edits


def _add(edit: FileEdit, line: str) -> None:
    if (header := _HUNK.match(line)) or line in ("...", "…"):
        edit.hunks.append(Hunk(under=header[1].strip() if header else ""))
        return
    if not edit.hunks:
        edit.hunks.append(Hunk())
    signed = (line[0], line[1:]) if line.startswith(("+", "-", "\\ ")) else None
    edit.hunks[-1].lines.append(signed or (" ", line.removeprefix(" ")))
    edit.hunks[-1].unprefixed.append(signed or (" ", line))


def _target(header: str) -> str | None:
    return next(map(_unquoted, diff_targets(header)), None)


def _other_name(minus: str, plus: str, name: str) -> str | None:
    """`+++ app.py.new` is no new name. Nor is a folder more or less, unless both headers are as git writes them."""
    old = _target(f"{minus}\n+++ /dev/null")
    as_git = minus.startswith("--- a/") and plus.startswith("+++ b/")
    return old if old and not name.startswith(old) and (as_git or not _is_same(old, name)) else None


def _unquoted(name: str) -> str:
    """Git writes the bytes of a name that is not ASCII in octal."""
    if re.search(r"\\[23][0-7]{2}\\[23][0-7]{2}", name):
        with suppress(UnicodeError):
            return name.encode().decode("unicode_escape").encode("latin-1").decode()
    return name


def _is_same(one: str, other: str) -> bool:
    """Either may leave out leading folders."""
    first, second = (reversed(PurePosixPath(name.replace("\\", "/")).parts) for name in (one, other))
    return all(a == b for a, b in zip(first, second, strict=False))


def _agreed(named: str | None, own: str | None) -> str | None:
    if named is None or own is None:
        return named or own
    if _unquoted(own) == named:
        return named
    # Headers such as `+++ after` and `+++ app.py.new` name no other file.
    if not _is_same(named, own) and language_of_path(named):
        raise Refused(f"The diff is for {named}, and its block for {own}. Ask for one that names one file.")
    return own
