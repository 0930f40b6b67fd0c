"""A real stream-json log with odd values anywhere in it still converts to a chat that reads back."""

import json
from pathlib import Path

from chatmd_jupyter.convert.imports.claude_log import to_document
from chatmd_jupyter.document.text import dumps, encode, loads

LOG = (Path(__file__).parents[1] / "fixtures" / "claude_code" / "tools.jsonl").read_text(encoding="utf-8").splitlines()
ODD = [
    None,
    True,
    -1,
    1e999,
    10**30,
    "",
    "\ud800",
    "\n# %% user\n",
    "tool_use",
    "image",
    [],
    [None],
    {},
    [{"type": []}],
]
WORDS = ["abc"]
SEEDS = ["", "any three bytes do some damage"]


def check(data):
    doc, _ = to_document(_damaged_log(data), None)
    assert [block.role for block in loads(dumps(doc)).blocks] == [block.role for block in doc.blocks]
    encode(doc)


def _damaged_log(data):
    """Random bytes are seldom JSON, so each three of them put an odd value somewhere in a real log."""
    messages = [json.loads(line) for line in LOG]
    for line, place, value in zip(data[::3], data[1::3], data[2::3], strict=False):
        if places := list(_places(messages[line % len(messages)])):
            parent, key = places[place % len(places)]
            parent[key] = json.loads(json.dumps(ODD[value % len(ODD)]))
    return "\n".join(map(json.dumps, messages))


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
