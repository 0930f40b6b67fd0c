"""Reading and writing .chat.md text. The browser's reader is tested with the same file of cases."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import chatmd_jupyter as cm
from chatmd_jupyter.cli import main
from chatmd_jupyter.document.escaping import Escaper, escape, unescape
from chatmd_jupyter.document.markers import ROLES
from chatmd_jupyter.document.preamble import Preamble, settings_of
from chatmd_jupyter.document.text import encode, read
from support.chat_texts import JSON, TEXTS, as_read

FIXTURE = json.loads((Path(__file__).parents[1] / "fixtures" / "format-cases.json").read_text(encoding="utf-8"))
each_case = pytest.mark.parametrize("case", FIXTURE["cases"], ids=lambda case: case["name"])


@each_case
def test_a_case_reads_as_its_blocks_and_writes_back(case):
    doc = cm.loads(case["text"])
    blocks = [{"role": b.role, "text": b.text, "thinking": b.thinking, "record": b.record} for b in doc.blocks]
    assert blocks == case["blocks"]
    assert (doc.preamble, doc.newline, doc.has_open_turn) == (case["preamble"], case["newline"], case["open_turn"])
    assert cm.dumps(doc) == case["text"]


@pytest.mark.parametrize("case", FIXTURE["escapes"])
def test_lines_that_would_give_structure_are_escaped(case):
    assert escape(case["text"]) == case["escaped"]
    assert unescape(case["escaped"]) == case["text"]


@given(TEXTS)
def test_any_text_comes_back(text):
    assert cm.dumps(cm.loads(text)) == text


@given(TEXTS, st.lists(st.integers(0, 5), min_size=1).filter(any))
def test_escaping_does_not_depend_on_how_tokens_are_cut(text, sizes):
    escaper, written, rest = Escaper(), "", text
    while rest:
        for size in sizes:
            written, rest = written + escaper.feed(rest[:size]), rest[size:]
            so_far = cm.loads(f'# %% assistant\n<!-- chatmd {{"turn": "a"}} -->\n{written}').blocks
            assert [(block.record, block.thinking) for block in so_far] == [({"turn": "a"}, "")]
    assert written + escaper.finish() == escape(text)


def test_ordinary_text_is_not_held_back():
    escaper = Escaper()
    assert [escaper.feed(token) for token in ["Hi", "\n#", " Ti", "tle\n ", "#"]] == ["Hi", "\n", "# Ti", "tle\n ", "#"]


@given(TEXTS, st.sampled_from(ROLES), TEXTS, TEXTS, st.dictionaries(TEXTS, JSON, max_size=2))
def test_a_new_block_reads_back_and_forges_nothing(file, role, text, thinking, record):
    doc = cm.loads(file)
    added = doc.with_blocks([*doc.blocks, cm.Block.new(role, text, thinking=thinking, record=record)])
    *earlier, last = cm.loads(cm.dumps(added)).blocks
    assert cm.dumps(added).startswith(file)
    assert [(block.role, block.text) for block in earlier] == [(block.role, block.text) for block in doc.blocks]
    assert (last.role, last.text, last.thinking, last.record) == (role, as_read(text), as_read(thinking), record)


@given(TEXTS, st.none() | TEXTS, st.sampled_from([None, {}, {"hidden": True}]), st.integers(0))
def test_an_edit_changes_one_block_only(file, text, record, choice):
    doc = cm.loads(f"# %% user\n{file}")
    blocks, index = list(doc.blocks), choice % len(doc.blocks)
    old = blocks[index]
    blocks[index] = old.replace(text=text, record=record)
    after = list(cm.loads(cm.dumps(doc.with_blocks(blocks))).blocks)
    new = after.pop(index)
    assert new.text == (old.text if text is None else as_read(text))
    assert (new.thinking, new.record) == (old.thinking, old.record if record is None else record)
    assert after == [*doc.blocks[:index], *doc.blocks[index + 1 :]]


def test_an_edit_keeps_spelling_spacing_line_ends_and_a_damaged_record():
    doc = cm.loads("#%% User \r\n\r\nold\r\n<!-- chatmd { -->\r\n\r\n\r\n# %% assistant")
    edited = doc.with_blocks([doc.blocks[0].replace(text="a\nb"), doc.blocks[1].replace(text="c")])
    assert cm.dumps(edited) == "#%% User \r\n\r\na\r\nb\r\n<!-- chatmd { -->\r\n\r\n\r\n# %% assistant\r\nc\r\n"


def test_new_blocks_take_the_files_line_ends_and_a_blank_line():
    doc = cm.loads("# %% user\r\nHi")
    reply = cm.Block.new("assistant", "a\nb", record={"note": "-->"})
    assert cm.dumps(doc.with_blocks([*doc.blocks, reply, cm.Block.new("user")])) == (
        '# %% user\r\nHi\r\n\r\n# %% assistant\r\na\r\nb\r\n<!-- chatmd {"note": "--\\u003e"} -->\r\n\r\n# %% user\r\n'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_file_with_a_byte_order_mark_keeps_its_bytes(tmp_path, encoding):
    data = "\ufeff# %% user\r\nGrüße 👋\r\n".encode(encoding)
    (tmp_path / "a.chat.md").write_bytes(data)
    doc = read(tmp_path / "a.chat.md")
    assert doc.blocks[0].text == "Grüße 👋"
    assert encode(doc) == data


def test_windows_1252_is_read_with_a_warning_and_answered_in_utf_8(tmp_path, server):
    (path := tmp_path / "a.chat.md").write_bytes(
        "# %% user\r\nMüller;„Gruß“\r\n\r\n# %% assistant\r\n".encode("cp1252")
    )
    assert "Windows-1252" in read(path).warnings[0].message
    server.say("你好")
    assert main(["run", str(path)]) == 0
    assert server.requests[0].prompt == "Müller;„Gruß“"
    assert [block.text for block in cm.loads(path.read_bytes().decode()).blocks[:2]] == ["Müller;„Gruß“", "你好"]


@pytest.mark.parametrize("data", [b"# %% user\n\x81", b"#\0 \0%\0", b"\xff\xfe#\0 ", b"\xef\xbb\xbfcaf\xe9"])
def test_other_bytes_are_refused(tmp_path, data):
    (tmp_path / "a.chat.md").write_bytes(data)
    with pytest.raises(cm.ChatError, match="Save it as UTF-8"):
        read(tmp_path / "a.chat.md")


def test_half_a_surrogate_pair_in_a_reply_can_be_saved():
    doc = cm.Document().with_blocks([cm.Block.new("assistant", "a\ud83d")])
    assert encode(doc).decode() == "# %% assistant\na\ufffd\n"


def test_a_file_over_the_limit_is_refused_with_its_setting(tmp_path):
    with (tmp_path / "a.chat.md").open("wb") as file:
        file.truncate(60_000_000)
    with pytest.raises(cm.ChatError, match=r"50 MB.*file_bytes"):
        read(tmp_path / "a.chat.md")


def test_the_preamble_sets_what_it_names_and_nothing_else():
    doc = cm.loads(
        "\ufeff---\nmodel: front\n---\n# Title\nx = 3, they said.\n"
        "selectedConfig = \"my # work\" # why\nmodel=openai:a#b # why\r\nreasoningEffort=“high”\nmaxTokens='4,000'\n"
        "# maxTokens=1\nmaxThinkingTokens=0\n```\nmodel=example\n```\n# %% user\nmodel=text\n"
    )
    assert settings_of(doc.preamble) == Preamble("my # work", "openai:a#b", "high", 4000, 0)


@pytest.mark.parametrize("line", ["apiKey=SECRET", ' base_url = "SECRET"', "apiConfigs={SECRET}", "api_key: SECRET"])
def test_a_key_or_address_in_the_preamble_is_refused_and_not_repeated(line):
    with pytest.raises(cm.ChatError, match=r"Line 2: .*chatmd\.toml") as refusal:
        settings_of(f"# Title\n{line}\n")
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("value", ["many", "-1", "0", "4.000", "9" * 5000])
def test_a_token_limit_must_be_a_whole_number(value):
    with pytest.raises(cm.ChatError, match="Line 1: maxTokens must be a whole number"):
        settings_of(f"maxTokens={value}\n")
