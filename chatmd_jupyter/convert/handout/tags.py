"""The HTML that a block holds, rebuilt as in the reply view: a few tags, which close nothing but each other."""

import re
from html import escape, unescape

_KEPT = re.compile(
    "a|b|blockquote|br|caption|code|dd|del|details|div|dl|dt|em|h[1-6]|hr|i|img|ins|kbd|li|mark|ol|p|pre|s|small|span|"
    "strong|sub|summary|sup|table|tbody|td|tfoot|th|thead|tr|u|ul"
)
_TAG = re.compile(r"\s*<(/?)([a-z][a-z\d]*)(?=[\s/>])", re.IGNORECASE)
_SPAN = re.compile(r' (?:col|row)span="\d{1,3}"')
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_DEEPEST = 100


def kept_name(source: str) -> str:
    """Of the tag with which `source` begins. Empty for one that is shown as it was typed."""
    found = _TAG.match(source)
    return found[2].lower() if found and _KEPT.fullmatch(found[2].lower()) else ""


def attribute(tag: str, name: str) -> str:
    found = re.search(rf"""\s{name}\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", tag, re.IGNORECASE)
    return unescape("".join(found.groups(""))) if found else ""


def is_web(target: str) -> bool:
    return bool(_WEB.match(target))


def anchor(target: str) -> str:
    """A link to a file would lead nowhere on the reader's machine."""
    if is_web(target):
        return f'<a href="{escape(target)}" rel="noopener noreferrer">'
    return f'<a title="{escape(target)}">'


class OpenTags:
    def __init__(self) -> None:
        self.names: list[str] = []

    def rebuilt(self, source: str) -> str:
        name = kept_name(source)
        if not name or len(self.names) > _DEEPEST:
            return "" if source.startswith("<!--") else escape(source)
        if name in ("br", "hr"):
            return f"<{name}>"
        if source.startswith("</"):
            return self.close(len(self.names) - 1 - self.names[::-1].index(name)) if name in self.names else ""
        self.names.append(name)
        return anchor(attribute(source, "href")) if name == "a" else f"<{name}{''.join(_SPAN.findall(source))}>"

    def close(self, depth: int = 0) -> str:
        """Of all but the first `depth`."""
        closed, self.names[depth:] = self.names[depth:], []
        return "".join(f"</{name}>" for name in reversed(closed))
