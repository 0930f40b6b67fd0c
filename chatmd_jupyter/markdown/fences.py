"""Writes a fence around any text, and reads a fence's info string."""

import re
from dataclasses import dataclass

from chatmd_jupyter.markdown.languages import language_of_path

_NAME = re.compile(r"\{?\.?([^\s:{},]*)")
_TITLE = re.compile(r"(?:^|[\s{,])(?:title|file|filename|path)=")
_DRIVE = re.compile(r"[A-Z]:[\\/]|[a-z]:\\")
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>"|?*:\u202a-\u202e\u2066-\u2069]')
_LONGEST = 4096


@dataclass(frozen=True, slots=True)
class Info:
    """`name` is the language as it was written. `problem` says why a path that was given cannot be used."""

    name: str | None = None
    path: str | None = None
    problem: str | None = None


def fenced(text: str, info: str = "") -> str:
    """`text` in a fence longer than any inside it, with no line end after it. The block's content is `text` again."""
    mark = "~" if "`" in info else "`"
    fence = mark * (max(map(len, re.findall(f"{mark}{{3,}}", text)), default=2) + 1)
    return f"{fence}{info}\n{text}\n{fence}" if text else f"{fence}{info}\n{fence}"


def read_info(info: str) -> Info:
    info = info.strip()[:_LONGEST]
    if not info or info.isalnum():
        return Info(info or None)
    if _DRIVE.match(info):
        return _with_path(None, info)
    word = _NAME.match(info)
    assert word is not None
    name, rest = word[1] or None, info[word.end() :]
    if rest.startswith(":"):
        return _with_path(name, rest[1:].lstrip())
    if title := _TITLE.search(info):
        return _with_path(None if title.start() == 0 else name, info[title.end() :].rstrip("}"))
    if _is_file_name(info):
        return _with_path(None, info)
    if _is_file_name(rest := rest.strip()):
        return _with_path(name, rest)
    return Info(name)


def _is_file_name(word: str) -> bool:
    return "." in word and len(word.split()) == 1 and "=" not in word and language_of_path(word) is not None


def _with_path(name: str | None, text: str) -> Info:
    if text.startswith(("'", '"')):
        path, quote, _ = text[1:].partition(text[0])
        if not quote:
            return Info(name, problem=f"The path {text} lacks its closing quote.")
    else:
        path = text.split(maxsplit=1)[0] if text.strip() else ""
        if "." not in path and "=" not in text and language_of_path(text):
            path = text  # Blanks in a path that the model did not quote.
    if not path.strip():
        return Info(name, problem="The fence announces a path and gives none.")
    if bad := _FORBIDDEN.search(path, 2 if re.match(r"[A-Za-z]:[\\/]", path) else 0):
        return Info(name, problem=f"The path {path!r} holds {bad[0]!r}, which a file name cannot.")
    if path.endswith(("/", "\\")):
        return Info(name, problem=f"The path {path} names a folder, not a file.")
    return Info(name, path)
