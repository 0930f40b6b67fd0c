"""Any bytes are read the same however they are cut, survive encoding, and convert to a chat or to a plain refusal."""

from contextlib import suppress

from chatmd_jupyter import stream_json
from chatmd_jupyter.convert.imports.claude_log import to_document
from chatmd_jupyter.document.text import dumps, encode, loads
from chatmd_jupyter.errors import ChatError

SEEDS = [
    '{"type":"user","message":{"content":"Hi"}}\n{"type":"result","result":"Yes","total_cost_usd":1,"duration_ms":2}',
    '{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":"R","input":{"a":[1]}}]}}\n'
    '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":[{"type":"image"}]}]}}',
    'data: {"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"text":"a"}}}\r\n\r\n'
    'data: {"type":"assistant","message":{"content":[{"type":"text","text":"ab"},{"type":"thinking","thinking":"c"}]}}',
]
WORDS = ["null", "true", "1e999", "NaN", "[]", "{}", "\\ud800", "\\n# %% user\\n", '"is_error":', '"usage":', "data: "]


def _plain(items):
    return [item if isinstance(item, stream_json.BadLine) else item.to_json() for item in items]


def check(data):
    for kind in (stream_json.JsonLinesReader, stream_json.SseReader):
        whole, cut, size = kind(200), kind(200), 1 + len(data) % 7
        read = _plain([*whole.feed(data), *whole.finish()])
        pieces = [item for start in range(0, len(data), size) for item in cut.feed(data[start : start + size])]
        assert _plain([*pieces, *cut.finish()]) == read
        assert all(stream_json.parse_line(line).to_json() == line for line in read if isinstance(line, str))
    with suppress(ChatError):
        document, _ = to_document(data, None)
        assert encode(document)
        assert [block.role for block in loads(dumps(document)).blocks] == [block.role for block in document.blocks]
