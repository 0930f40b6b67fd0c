"""Compares the outline of two Markdown texts: what a correction of spelling has no reason to change."""

import re
from collections import defaultdict

from chatmd_jupyter.markdown.protected import block_reader

_PARTS = {
    "heading_open": "headings",
    "list_item_open": "list items",
    "tr_open": "tables",
    "blockquote_open": "quotes",
    "paragraph_open": "paragraphs",
}


def changed_part(before: str, after: str) -> str | None:
    """The first of headings, list items, tables, quotes and paragraphs whose number or nesting differs."""
    old, new = _shape(before), _shape(after)
    return next((part for part in _PARTS.values() if old[part] != new[part]), None)


def _shape(text: str) -> defaultdict[str, list[object]]:
    lines = re.split(r"\r\n?|\n", text)
    shape = defaultdict[str, list[object]](list)
    for token in block_reader().parse(text):
        if token.type == "tr_open" and token.map:
            # The reader pads and cuts rows to the header's width, which would hide a lost cell.
            shape["tables"].append(len(re.split(r"(?<!\\)\|", lines[token.map[0]].strip().strip("|"))))
        elif token.type in _PARTS:
            shape[_PARTS[token.type]].append((token.tag, token.level, bool(token.info)))
    return shape
