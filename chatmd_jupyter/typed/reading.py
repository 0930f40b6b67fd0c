"""The JSON in a reply, which a model that is asked in words may fence or introduce."""

import json
import re
from typing import Any

from chatmd_jupyter.typed.checks import Mismatch

# JSON cannot hold a line break within a string, so no line of it begins with a fence.
_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*([\w-]*)[ \t\r]*\n(.*?)\s*\1[`~]*[ \t\r]*$", re.MULTILINE | re.DOTALL)
_OPENING = re.compile(r"^[ \t]*[{\[]", re.MULTILINE)
# No list of the ways to refuse is whole, so this lists the words that are known to bring an answer.
_LEAD_IN = re.compile(
    r"(?:\W*\b(?:sure|ok|okay|certainly|of course|here|here.s|it|is|are|the|your|my|as|in|requested|final|extracted"
    r"|corrected|valid|json|format|object|answer|result|response|output|data|value)\b){0,12}\W*",
    re.IGNORECASE,
)


def json_in(text: str) -> Any:
    """Raises Mismatch. JSON beside other words, or other JSON, is not taken: it may be a draft or an example."""
    if not text.strip():
        raise Mismatch("it is empty")
    before = after = ""
    fences = [found for found in _FENCED.finditer(text) if found[2].lower() in ("", "json")]
    if len(fences) > 1:
        raise Mismatch(f"it holds {len(fences)} blocks where one JSON value was asked for")
    if fences:
        before, text, after = text[: fences[0].start()], fences[0][3], text[fences[0].end() :]
    elif opening := _OPENING.search(text):
        before, text = text[: opening.start()], text[opening.start() :]
    try:
        data = json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise Mismatch(f"it is not JSON ({error})") from None
    if after.strip() or not _LEAD_IN.fullmatch(before):
        raise Mismatch("it has words beside the JSON, which may thus be only an example")
    return data


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not a number")
