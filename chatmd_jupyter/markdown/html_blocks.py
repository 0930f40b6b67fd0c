"""Where CommonMark's HTML blocks start and end. A fence inside one is not a fence."""

import re

BLANK_LINE = re.compile(r"\A\Z")

_RAW = "script|pre|style|textarea"
_BLOCK = (
    "address|article|aside|base|basefont|blockquote|body|caption|center|col|colgroup|dd|details|dialog|dir|div|dl|dt|"
    "fieldset|figcaption|figure|footer|form|frame|frameset|h[1-6]|head|header|hr|html|iframe|legend|li|link|main|menu|"
    "menuitem|nav|noframes|ol|optgroup|option|p|param|search|section|summary|table|tbody|td|tfoot|th|thead|title|tr|"
    "track|ul"
)
_ATTRIBUTE = r"""[ \t]++[a-zA-Z_:][a-zA-Z0-9:._-]*+(?:[ \t]*+=[ \t]*+(?:[^"'=<>`\x01-\x20]++|'[^']*+'|"[^"]*+"))?"""
_TAG = "[A-Za-z][A-Za-z0-9-]*+"
_LONE_TAG = re.compile(rf"(?:<{_TAG}(?:{_ATTRIBUTE})*+[ \t]*+/?>|</{_TAG}[ \t]*+>)\s*+\Z")
_STARTS_AND_ENDS = [
    (re.compile(rf"<(?ai:{_RAW})(?:\s|>|\Z)"), re.compile(rf"</(?ai:{_RAW})>")),
    (re.compile("<!--"), re.compile("-->")),
    (re.compile(r"<\?"), re.compile(r"\?>")),
    (re.compile("<![A-Za-z]"), re.compile(">")),
    (re.compile(r"<!\[CDATA\["), re.compile(r"\]\]>")),
    (re.compile(rf"</?(?ai:{_BLOCK})(?:\s|/?>|\Z)"), BLANK_LINE),
]


def html_block_end(line: str, at: int, *, in_paragraph: bool) -> re.Pattern[str] | None:
    """If an HTML block starts at `line[at]`, the pattern that its last line holds."""
    for start, end in _STARTS_AND_ENDS:
        if start.match(line, at):
            return end
    return BLANK_LINE if not in_paragraph and _LONE_TAG.match(line, at) else None
