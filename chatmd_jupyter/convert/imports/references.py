"""Citations and cards, which the services keep apart from a reply's text, as Markdown in it."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from chatmd_jupyter.convert.imports.talk import Json, Talk, objects_at, text_at
from chatmd_jupyter.stream_json.models import at

_LOST = "cards, and citations with no address"
_NUMBERED = re.compile(r"【\d[^【】†]*+†[^【】]*+】")
_MARKER = re.compile(f"\ue200([^\ue200\ue201]*+)\ue201|{_NUMBERED.pattern}|[\ue203\ue204\ue206]")
_ADDRESS = re.compile(r"https?://([^/?#\s]+)\S*")


def with_chatgpt_references(text: str, message: Json, talk: Talk) -> str:
    """A marker becomes the Markdown that the export gives for it, or else its sources, or else its own words."""
    given = {text_at(one, "matched_text"): one for one in objects_at(message, "metadata.content_references")}
    older = objects_at(message, "metadata.citations")
    starts = [found.start() for found in _NUMBERED.finditer(text)]
    # The export's offsets count an emoji in another way than Python does, so the order is the better guide.
    places = starts if len(starts) == len(older) else [at(one, "start_ix", int) for one in older]
    cited = {place: at(one, "metadata", dict) or {} for place, one in zip(places, older, strict=True)}
    talk.left_out[_LOST] += 0 if starts or given else len(older)

    def written(found: re.Match[str]) -> str:
        if len(found[0]) == 1:
            return ""
        reference = given.get(found[0], {})
        sources = [reference, *objects_at(reference, "items"), cited.get(found.start(), {})]
        words = text_at(reference, "alt") or _own_words(*(found[1] or "").split("\ue202"))
        if not words and (words := _cited((text_at(one, "title"), text_at(one, "url")) for one in sources)):
            return words if text[found.start() - 1 : found.start()].isspace() else f" {words}"
        talk.left_out[_LOST] += not words
        return words

    return _MARKER.sub(written, text)


def with_claude_citations(block: Json, talk: Talk) -> str:
    """Each follows the words that it supports, or the whole block where the export does not say which those are."""
    text = text_at(block, "text")
    last = len(text.rstrip())
    sources: dict[int, list[tuple[str, str]]] = {}
    for one in objects_at(block, "citations"):
        url, end = text_at(one, "details.url") or text_at(one, "url"), at(one, "end_index", int) or 0
        is_placed = 0 < end < last and not text[end - 1 : end + 1].isalnum()
        sources.setdefault(end if is_placed else last, []).append((text_at(one, "title"), url))
        talk.left_out[_LOST] += not _link("", url)
    for end in sorted(sources, reverse=True):
        if links := _cited(sources[end]):
            gap = "\n\n" if text[:end].endswith("```") else " "
            text = f"{text[:end]}{gap}{links}{text[end:]}"
    return text


def _own_words(kind: str, first: str = "", second: str = "", *_: str) -> str:
    if kind in ("url", "video"):
        return _link(first, second or first) or first
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        if kind.endswith("entity"):
            return str(json.loads(first)[1])
        if kind == "genui":
            formulas = (text_at(widget, "content") for name, widget in json.loads(first).items() if "math" in name)
            return " ".join(f"$${formula}$$" for formula in formulas if formula)
    return ""


def _cited(sources: Iterable[tuple[str, str]]) -> str:
    links = dict.fromkeys(filter(None, (_link(title, url) for title, url in sources)))
    return f"({', '.join(links)})" if links else ""


def _link(title: str, url: str) -> str:
    """Empty unless it leads to the web."""
    if not (address := _ADDRESS.fullmatch(url)):
        return ""
    label = re.sub(r"[\\\[\]]", r"\\\g<0>", " ".join(title.split()) or address[1])
    return f"[{label}]({re.sub(r'[()<>]', lambda found: quote(found[0]), url)})"
