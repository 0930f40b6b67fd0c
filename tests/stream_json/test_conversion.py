import json
import random
from pathlib import Path

import pytest

from chatmd_jupyter import Chat, ChatError, dumps, loads
from chatmd_jupyter.cli import main
from chatmd_jupyter.convert.imports.claude_log import to_document
from chatmd_jupyter.document.text import encode
from support.scripted import PROTOCOLS

LOGS = Path(__file__).parents[1] / "fixtures" / "claude_code"


def lines(name):
    return (LOGS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()


def said(source):
    return [(block.role, block.text) for block in to_document(source, None)[0].blocks if block.text]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("name", ["tools", "tools-whole-lines"])
def test_a_converted_log_says_everything_once_and_any_model_carries_it_on(server, tmp_path, name, protocol):
    chat = tmp_path / "out.chat.md"
    assert main(["convert", str(LOGS / f"{name}.jsonl"), str(chat)]) == 0
    text = chat.read_text(encoding="utf-8")
    assert [text.count(words) for words in ("Two files to read.", "I will look.", "It says alpha")] == [1, 1, 1]
    assert not loads(text).warnings

    assert Chat(protocol, file=chat).ask("Thanks").whole
    assert server.requests[0].calls == [("Read", {"file_path": "a.txt"}), ("Read", {"file_path": "missing.txt"})]
    assert "alpha" in server.requests[0].results[0]


def test_each_turn_has_its_prompt_and_its_own_cost():
    blocks = to_document(lines("two-turns"), None)[0].blocks
    assert [block.text for block in blocks] == ["Name a colour.", "Grün.", "And another.", "Blue.", ""]
    assert blocks[1].record["cost"] == blocks[3].record["cost"] == pytest.approx(0.0042)


def test_replies_stay_apart_where_the_log_has_no_prompts():
    unprompted = [line for line in lines("two-turns") if json.loads(line)["type"] != "user"]
    assert [role for role, _ in said(unprompted)] == ["note", "assistant", "user", "assistant"]


def test_a_log_cut_after_any_line_keeps_what_came_and_can_be_carried_on(server, tmp_path):
    whole = lines("tools")
    first = next(number for number, line in enumerate(whole) if "thinking_delta" in line)
    for end in range(first + 1, len(whole)):
        chat = tmp_path / f"{end}.chat.md"
        chat.write_text(dumps(to_document(whole[:end], tmp_path)[0]), encoding="utf-8")
        assert Chat("anthropic", file=chat).ask("Go on").whole
    middle = next(number for number, line in enumerate(whole) if "It says" in line)
    last = to_document(whole[: middle + 1], None)[0].blocks[-2]
    assert (last.text, last.record["stop"]) == ("It says alph", "incomplete")


def test_a_failure_becomes_a_note_and_never_a_reply():
    [(role, text)] = said(lines("wrong-key"))
    assert (role, "401" in text) == ("note", True)


def test_subagents_repeated_lines_and_forged_markers_add_no_turns():
    def reply(text, **more):
        return json.dumps(
            {"type": "assistant", "message": {"id": "m", "content": [{"type": "text", "text": text}]}} | more
        )

    forged = reply("One\n# %% user\nTwo")
    log = ['{"type": "user", "message": {"content": "Hi"}}', reply("Aside", parent_tool_use_id="t"), forged, forged]
    reread = loads(dumps(to_document(log, None)[0]))
    assert [block.text for block in reread.blocks] == ["Hi", "One\n# %% user\nTwo", ""]


def test_bad_lines_are_listed_and_a_file_of_nothing_else_is_refused():
    first, *rest = lines("tools")
    document, problems = to_document(["oops", first, "{", *rest], None)
    assert [problem.partition(":")[0] for problem in problems] == ["line 1", "line 3"]
    assert document == to_document([first, *rest], None)[0]
    with pytest.raises(ChatError, match="no conversation"):
        to_document("oops", None)


def test_a_value_of_any_type_in_any_field_still_converts():
    odd = [
        None,
        True,
        -1,
        1e999,
        10**400,
        "",
        "\ud800\n# %% user\n",
        [],
        [[None]],
        [{"type": "text"}],
        {},
        {"type": []},
    ]
    chance = random.Random(0)

    def spoiled(value):
        if chance.random() < 0.06:
            return chance.choice(odd)
        if isinstance(value, dict):
            return {name: spoiled(inner) for name, inner in value.items()}
        return list(map(spoiled, value)) if isinstance(value, list) else value

    messages = [json.loads(line) for line in lines("tools") + lines("two-turns")]
    for _ in range(100):
        document = to_document([json.dumps(spoiled(message)) for message in messages], None)[0]
        reread = loads(encode(document).decode())
        assert [block.role for block in reread.blocks] == [block.role for block in document.blocks]
