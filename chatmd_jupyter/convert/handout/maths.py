"""Typesets TeX ahead of time with the reply view's own KaTeX, so that a hand-out needs no script and nothing remote."""

import json
import re
import threading
from functools import cache, lru_cache
from html import escape
from importlib.resources import files
from xml.etree.ElementTree import Element, ParseError, fromstring

import quickjs

from chatmd_jupyter.document.lines import well_formed
from chatmd_jupyter.storage import assets

_KATEX = files("chatmd_jupyter") / "static" / "katex"
# The view's options. Without trust, TeX can ask for no link, image or style.
_OPTIONS = {"trust": False, "strict": "ignore", "maxSize": 50}
_FONT_SOURCES = re.compile(r"src:url\(fonts/([\w-]+\.woff2)\)[^;}]*")
_MATHML = re.compile(r"<semantics>(.*?)<annotation", re.DOTALL)
# An engine belongs to the thread that made it.
_local = threading.local()


@lru_cache(maxsize=4096)
def formula_html(tex: str, *, display: bool) -> str:
    """TeX that cannot be read is shown as it was written."""
    if not hasattr(_local, "engine"):
        _local.engine = quickjs.Context()
        _local.engine.eval(f"var self = globalThis; {(_KATEX / 'katex.min.js').read_text(encoding='utf-8')}; null")
    arguments = json.dumps([well_formed(tex), _OPTIONS | {"displayMode": display}])
    try:
        # As JSON both ways, since the binding takes no null character and no half of a surrogate pair.
        drawn = well_formed(json.loads(_local.engine.eval(f"JSON.stringify(katex.renderToString(...{arguments}))")))
    except quickjs.JSException:
        return f"<code>{escape(tex)}</code>"
    return f'<span class="formula{" display" if display else ""}" style="--ems:{_ems(drawn):.0f}">{drawn}</span>'


@cache
def maths_styles() -> str:
    """With the fonts inside."""

    def embedded(found: re.Match[str]) -> str:
        return f"src:url({assets.data_url((_KATEX / 'fonts' / found[1]).read_bytes(), 'font/woff2')})"

    return _FONT_SOURCES.sub(embedded, (_KATEX / "katex.min.css").read_text(encoding="utf-8"))


def _ems(drawn: str) -> float:
    """A generous guess at the widest part that cannot wrap, by which the style sheet shrinks a formula to the page."""
    found = _MATHML.search(drawn)
    try:
        row = fromstring(found[1] if found else "")
    except ParseError:
        return 1
    # A row wraps between its terms, but not inside a pair of growing brackets.
    wraps = row.tag == "mrow" and not any(part.get("fence") for part in row)
    return 1 + (max(map(_width, row), default=0) if wraps else _width(row))


def _width(node: Element) -> float:
    if node.tag == "mtable":
        rows = [[_width(cell) + 1 for cell in row] for row in node]
        columns = range(max(map(len, rows), default=0))
        return sum(max(row[at] for row in rows if at < len(row)) for at in columns)
    parts = [_width(part) for part in node]
    match node.tag:
        case "mfrac" | "mover" | "munder" | "munderover":
            return 0.3 + max(parts, default=0)
        case "msub" | "msup" | "msubsup":
            return parts[0] + 0.75 * max(parts[1:])
        case "mo":
            return 0.5 if node.text in tuple("()[]{}|∣,") else 1.3
        case "mspace" | "msqrt" | "mroot":
            return 1 + sum(parts)
    return sum(parts) + sum(1 if c >= "\u2e80" else 0.8 if c.isupper() else 0.56 for c in node.text or "")
