import io
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatmd_jupyter import Usage
from chatmd_jupyter import stream_json as sj

LOG = (Path(__file__).parents[1] / "fixtures" / "claude_code" / "tools.jsonl").read_bytes()
LINES = [*LOG.splitlines()[1:4], '{"type":"user","message":{"content":"Grüße\u2028👋"}}'.encode()]
leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters())
any_json = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


def of(kind, items=None):
    return [item for item in (sj.read(LOG) if items is None else items) if isinstance(item, kind)]


def blocks():
    return [block for message in of(sj.AssistantMessage | sj.UserMessage) for block in message.blocks]


def test_a_recorded_log_reads_as_typed_messages():
    start, [result] = of(sj.SystemMessage)[0], of(sj.ResultMessage)
    assert (start.subtype, start.tools, start.session_id) == ("init", ["Read"], result.session_id)
    assert "compact" in start.slash_commands
    assert "name" in start.plugins[0]
    assert (result.is_error, result.num_turns, result.usage) == (False, 3, Usage(2200, 52, 1000))
    assert result.total_cost_usd > 0 < result.duration_ms
    assert "".join(event.thinking or "" for event in of(sj.StreamEvent)) == "Two files to read."
    assert [block.thinking for block in of(sj.ThinkingBlock, blocks())] == ["Two files to read."]
    assert of(sj.ToolUseBlock, blocks())[0].input == {"file_path": "a.txt"}
    assert {b.tool_use_id: b.is_error for b in of(sj.ToolResultBlock, blocks())} == {"toolu_a": False, "toolu_b": True}


def test_each_block_has_an_id_of_its_own_that_is_the_same_at_every_reading():
    ids = [block.id for block in blocks()]
    assert len(set(ids)) == len(ids) == 7
    assert ids == [block.id for block in blocks()]


def test_user_content_is_a_string_or_blocks_and_an_assistants_cost_is_optional():
    assert sj.parse_line(LINES[-1]).content == "Grüße\u2028👋"
    assert isinstance(of(sj.UserMessage)[0].content[0], sj.ToolResultBlock)
    priced = sj.parse_line('{"type": "assistant", "cost_usd": 1, "duration_ms": 25}')
    assert (priced.cost_usd, priced.duration_ms, of(sj.AssistantMessage)[0].cost_usd) == (1, 25, None)


@given(any_json, any_json, st.sampled_from(["assistant", "user", "system", "result", "stream_event", "new_kind"]))
def test_any_json_in_an_input_and_unknown_types_and_fields_survive(value, more, kind):
    content = [{"type": "tool_use", "input": value}, {"type": "hologram", "more": more}]
    raw = {"type": kind, "message": {"content": content}, "usage": more, "tools": more, "novelty": more}
    message = sj.parse_line(json.dumps(raw))
    assert json.dumps(json.loads(message.to_json())) == json.dumps(raw)
    assert message.type == kind


@given(st.integers(1, 200), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans())
def test_either_framing_reads_the_same_wherever_it_is_cut(size, end, as_events):
    template = b": ping\n\nevent: message\ndata: %s\n\n" if as_events else b"%s\n\n"
    data = b"\xef\xbb\xbf" + b"".join(template % line for line in LINES).rstrip().replace(b"\n", end)
    reader = sj.SseReader() if as_events else sj.JsonLinesReader()
    got = [item for start in range(0, len(data), size) for item in reader.feed(data[start : start + size])]
    assert [*got, *reader.finish()] == list(sj.read(data)) == [sj.parse_line(line) for line in LINES]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"type": "user"', "not JSON"),
        (b"[1]", '"type"'),
        (b'{"type": 3}', '"type"'),
        (b'{"type": "\xff"}', "UTF-8"),
        pytest.param(b"[" * 100_000, "nested", id="deep"),
        pytest.param(b"x" * 300_000, "limits.line_bytes", id="long"),
    ],
)
def test_a_bad_line_is_reported_with_its_number_and_the_rest_is_read(line, reason):
    first, bad, last = sj.read(b"\n".join([LINES[0], b"", line, LINES[1]]), limit=200_000)
    assert (bad.line, reason in bad.reason) == (3, True)
    assert [first, last] == [sj.parse_line(line) for line in LINES[:2]]
    _, bad, last = sj.read(b"".join(b"data: %s\n\n" % data for data in (LINES[0], line, LINES[1])), limit=200_000)
    assert (bad.line, reason in bad.reason, last) == (3, True, sj.parse_line(LINES[1]))


def test_a_line_over_the_limit_is_refused_before_it_ends_and_is_not_held():
    reader, piece = sj.JsonLinesReader(limit=1_000_000), b"x" * 100_000
    tracemalloc.start()
    reported = [item for _ in range(500) for item in reader.feed(piece)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ([item.line for item in reported], peak < 3_000_000) == ([1], True)


def test_a_log_is_read_from_text_lines_files_and_powershells_utf16():
    text = LOG.decode()
    for source in (text, text.split("\n"), io.BytesIO(LOG), io.StringIO(text), text.encode("utf-16")):
        assert list(sj.read(source)) == list(sj.read(LOG))
