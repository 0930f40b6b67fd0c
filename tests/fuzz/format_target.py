"""Any bytes are a chat that is written back unchanged, or a ChatError; and any text survives being a block's text."""

import json
from contextlib import suppress
from pathlib import Path

from chatmd_jupyter.convert.handout import to_html
from chatmd_jupyter.convert.notebooks import from_notebook
from chatmd_jupyter.convert.notebooks.block_cells import to_notebook
from chatmd_jupyter.document.calls import steps
from chatmd_jupyter.document.escaping import Escaper, escape
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.preamble import settings_of
from chatmd_jupyter.document.text import decode, dumps, encode, loads
from chatmd_jupyter.errors import ChatError
from support.markdown import cut

CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "format-cases.json").read_bytes())["cases"]
WORDS = [f"\n# %% {role}\n" for role in ("user", "assistant", "python", "python_output", "tool_execute", "note")]
WORDS += ["<!-- chatmd ", "thinking -->", " -->", '{"calls": [', '"notices"', '"stop"', "```", "\r\n", "maxTokens="]
WORDS += ["<tool_call>", "</tool_call>", "<tool_name>", '<param name="a">', "<![CDATA[", "<tool_result>", "![a](", "$$"]
SEEDS = [case["text"] for case in CASES] + [
    '# %% assistant\n<tool_call>\n<tool_name>f</tool_name>\n<param name="a">1</param>\n</tool_call>\n'
    "# %% tool_execute\n<tool_result>\n2\n</tool_result>\n"
]


def check(data):
    try:
        text, encoding = decode(data, "input")
    except ChatError:
        return
    doc = loads(text, encoding)
    assert encode(doc) == data
    assert all(warning.line > 0 for warning in doc.warnings)
    assert dumps(from_notebook(to_notebook(doc))) == text
    list(steps(doc.blocks))
    with suppress(ChatError):
        settings_of(doc.preamble)
    if len(data) % 8 == 0:  # It is slow.
        assert "<script" not in to_html(doc, None)

    block = Block.new("assistant", text, thinking=text, record={"stop": "end"})
    [read] = loads(dumps(Document().with_blocks([block]))).blocks
    assert (read.text, read.record) == (Block.new("user", text).text, {"stop": "end"})
    escaper = Escaper()
    assert "".join(map(escaper.feed, cut(text, 1 + len(data) % 5))) + escaper.finish() == escape(text)
