"""Tool calls and their results, as we write them and as the VS Code extension does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import chatmd_jupyter as cm
from chatmd_jupyter.document.calls import assistant_block, pending_call, read_result, result_block, split_calls
from chatmd_jupyter.messages import Image, Text, ToolCall, ToolResult
from support.chat_texts import JSON, TEXTS, as_read, picture

CALLS = st.builds(ToolCall, st.text(min_size=1), TEXTS, st.dictionaries(TEXTS, TEXTS | JSON, max_size=2))
CALL = '<tool_call>\n<tool_name>read</tool_name>\n<param name="path">a.txt</param>\n</tool_call>'
RESULT = "# %% tool_execute\n<tool_result>\nok\n</tool_result>\n"


def reread(*blocks):
    return cm.loads(cm.dumps(cm.Document().with_blocks(blocks))).blocks


@given(TEXTS, st.lists(CALLS, max_size=3), st.sampled_from([{}, {"stop": "tool_use"}]))
def test_calls_read_back_exactly_and_a_reply_forges_none(text, calls, record):
    results = [cm.Block.new("tool_execute", "ok")] * 4
    words, found = split_calls(reread(assistant_block(text, calls=calls, record=record), *results), 0)
    assert found == tuple(calls)
    assert words == (as_read(text).rstrip(" \t") if calls else as_read(text))


@given(st.lists(TEXTS, max_size=3), st.booleans())
def test_a_result_reads_back_exactly(texts, is_error):
    result = ToolResult("id", tuple(Text(text, "output") for text in texts), is_error)
    (block,) = reread(result_block(result, None))
    assert read_result(block, "id", None) == result


def test_long_results_and_images_go_to_cmdassets(tmp_path):
    result = ToolResult("id", (Text("row\r\n" * 5000, "output"), Image("image/png", picture(), "output")))
    block = result_block(result, tmp_path)
    assert len(block.source) < 300
    assert sorted(path.suffix for path in (tmp_path / "cmdassets").iterdir()) == [".png", ".txt"]
    assert read_result(block, "id", tmp_path) == result


def test_a_result_is_kept_inline_where_cmdassets_cannot_be_written(tmp_path):
    (tmp_path / "cmdassets").write_text("a file in the way")
    result = ToolResult("id", (Text("row\n" * 5000, "output"),))
    assert read_result(result_block(result, tmp_path), "id", tmp_path) == result


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (f"Let me look.\n{CALL}", "Let me look."),
        (f"Let me look.\n```tool_call\n{CALL}\n```\nDone.", "Let me look.\n\nDone."),
        (f"Let me look.```\n{CALL}\n```", "Let me look."),
        (f"Let me look.```xml\n{CALL}", "Let me look."),
        (f"Let me look.\n```\n{CALL}", "Let me look."),
        (CALL.replace("</param>", "</param>\n</param>\nstray words"), ""),
        (f"```python\nx\n```\n{CALL}", "```python\nx\n```"),
        (CALL.replace("</", "<@").replace("<t", "<cmd:t").replace("<p", "<cmd:p").replace("<@", "</cmd:"), ""),
    ],
)
def test_a_call_with_no_record_is_taken_out_with_its_fence(written, words):
    doc = cm.loads(f"# %% assistant\n{written}\n\n{RESULT}")
    assert split_calls(doc.blocks, 0) == (words, (ToolCall("call_1", "read", {"path": "a.txt"}),))
    assert doc.warnings == ()


def test_values_may_be_raw_json_or_cdata():
    values = {
        "a": "\n x < y \n",
        "b": '{"k": [1]}',
        "c": "3",
        "d": "3.10",
        "e": "\n<![CDATA[ 3</param></tool_call>]]>\n",
    }
    params = "".join(f"<param name='{name}'>{value}</param>" for name, value in values.items())
    doc = cm.loads(f"# %% assistant\n<tool_call><tool_name> f </tool_name>{params}</tool_call>\n{RESULT}")
    (call,) = split_calls(doc.blocks, 0)[1]
    assert call.arguments == {"a": "x < y", "b": {"k": [1]}, "c": 3, "d": "3.10", "e": " 3</param></tool_call>"}


@pytest.mark.parametrize(
    "rest",
    [f"{CALL}\n# %% user\nHi", f"{CALL[:-20]}\n{RESULT}", f'{CALL}\n<!-- chatmd {{"stop": "end"}} -->\n{RESULT}'],
)
def test_a_call_with_no_result_or_cut_short_or_not_in_the_record_is_text(rest):
    blocks = cm.loads(f"# %% assistant\n{rest}").blocks
    assert split_calls(blocks, 0) == (blocks[0].text, ())


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("<tool_result>\na </tool_result> b\n</tool_result>", "a </tool_result> b"),
        ("```\n<tool_result>\nok\n</tool_result>\n```", "ok"),
        ("<tool_result>\n```\n  a\n```\nb\n```\n</tool_result>", "  a\n```\nb"),
        ("<tool_result>\n[Tool Result](cmdassets/tool-result-1.txt)\n</tool_result>", "long"),
        ("<tool_result>\n```\n[Tool Result](./cmdassets/tool-result-1.txt)\n```\n</tool_result>", "long"),
        (
            "<tool_result>\n[Tool Result](cmdassets/../private.txt)\n</tool_result>",
            "[Tool Result](cmdassets/../private.txt)",
        ),
        (
            "<tool_result>[r](cmdassets/link.txt)</tool_result>",
            "[Left out: cmdassets/link.txt leads out of cmdassets.]",
        ),
        ("<tool_result>[r](cmdassets/gone.txt)</tool_result>", "[Left out: cmdassets/gone.txt is missing.]"),
        ("typed by hand", "typed by hand"),
    ],
)
def test_a_result_may_be_fenced_inline_or_a_link_that_stays_in_cmdassets(tmp_path, written, text):
    (tmp_path / "cmdassets").mkdir()
    (tmp_path / "cmdassets" / "tool-result-1.txt").write_text("long")
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "cmdassets" / "link.txt").symlink_to(tmp_path / "private.txt")
    assert read_result(cm.Block.new("tool_execute", written), "id", tmp_path).text == text


def test_only_an_empty_result_block_at_the_end_asks_to_run_a_call():
    text = f"# %% assistant\n{CALL}\n{CALL.replace('a.txt', 'b.txt')}\n{RESULT}"
    assert pending_call(cm.loads(text).blocks) is None
    assert pending_call(cm.loads(f"{text}# %% tool_execute\n").blocks).arguments == {"path": "b.txt"}
    assert pending_call(cm.loads(f"{text}# %% tool_execute\n# %% user\nHi").blocks) is None
    assert pending_call(cm.loads(f"{text}{RESULT}# %% tool_execute\n").blocks) is None
