"""Claude Code's saved transcripts, and notebooks of Jupyter AI."""

import json
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

from chatmd_jupyter.document.text import read


def line(uuid, parent, role, content, reply=None, **more):
    message = {"role": role, "content": content, "id": reply or uuid, "model": "sonnet"}
    return {"type": role, "uuid": uuid, "parentUuid": parent, "message": message, **more}


def convert(chatmd, *lines):
    stamped = (json.dumps(one | {"timestamp": "2026-02-03T04:05:06.789Z"}) for one in lines)
    Path("t.jsonl").write_text("\n".join(stamped))
    status, told = chatmd("convert", "t.jsonl", "t.chat.md")
    assert status == 0
    return [block for block in read("t.chat.md").blocks if block.text], told


def test_only_the_branch_on_screen_is_kept_with_all_its_parallel_calls(chatmd):
    def use(name):
        return [{"type": "tool_use", "id": name, "name": "Read", "input": {"path": name}}]

    def result(name):
        return [{"type": "tool_result", "tool_use_id": name, "content": f"In {name}"}]

    blocks, told = convert(
        chatmd,
        line("u1", None, "user", "Read [both](a.txt)"),
        line("a1", "u1", "assistant", use("a"), "m1"),
        line("a2", "a1", "assistant", use("b"), "m1"),
        line("r2", "a2", "user", result("b")),
        line("r1", "a1", "user", result("a")),
        line("a3", "r1", "assistant", "Read."),
        line("x1", "a3", "user", "Rewound"),
        line("x2", "x1", "assistant", "Rewound too"),
        {"type": "system", "subtype": "compact_boundary", "uuid": "c", "parentUuid": None, "logicalParentUuid": "a3"},
        line("s", "c", "user", "Two files were read.", isCompactSummary=True),
        line("u2", "s", "user", "Next"),
        line("a4", "a lost line", "assistant", "Done."),
        line("side", None, "user", "A subagent's task", isSidechain=True),
    )
    prompt, _, first, second, *rest = blocks
    assert prompt.is_literal and "In a" in first.text and "In b" in second.text
    assert [block.text for block in rest] == ["Read.", "Two files were read.", "Next", "Done."]
    assert rest[1].record == {"summary": True}
    assert rest[3].record == {"model": "claude-code:sonnet", "stop": "end", "time": "2026-02-03T04:05:06Z"}
    assert "t.jsonl: Left out: messages on abandoned branches (2); " in told and "messages of subagents (1)" in told
    assert "perhaps into another branch (1)" in told


def test_commands_read_as_they_were_typed(chatmd):
    said = [
        ("user", "<local-command-caveat>Do not answer these.</local-command-caveat>"),
        ("user", "<command-name>/model</command-name>\n  <command-message>model</command-message>"),
        ("user", "<local-command-stdout>Now \x1b[1msonnet\x1b[22m</local-command-stdout>"),
        ("user", "<bash-input>ls</bash-input>"),
        ("user", "<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>"),
        ("user", "<command-name>/review</command-name><command-args>a.py</command-args>"),
        ("assistant", "It looks"),
        ("user", "[Request interrupted by user]"),
        ("user", "<system-reminder>\nBe good.\n</system-reminder>\nWhat is <command-name>x</command-name>?"),
    ]
    blocks, told = convert(chatmd, *(line(str(at + 1), at and str(at), *one) for at, one in enumerate(said)))
    assert [(block.role, block.text.strip("`\n")) for block in blocks] == [
        *(("note", text) for text in ("/model", "Now sonnet", "! ls", "a.py")),
        ("user", "/review a.py"),
        ("assistant", "It looks"),
        ("note", "The user interrupted."),
        ("user", "What is <command-name>x</command-name>?"),
    ]
    assert blocks[5].record["stop"] == "stopped" and "added for the model (2)" in told


def test_a_queued_prompt_is_a_prompt_and_replies_to_the_program_stay_apart(chatmd):
    def queued(uuid, parent, prompt, mode="prompt"):
        attachment = {"type": "queued_command", "commandMode": mode, "prompt": prompt}
        return {"type": "attachment", "uuid": uuid, "parentUuid": parent, "attachment": attachment}

    blocks, told = convert(
        chatmd,
        line("1", None, "user", "Go"),
        line("2", "1", "assistant", "A tag"),
        line("3", "2", "user", "<task-notification>Done</task-notification>"),
        line("4", "3", "assistant", "Noted"),
        queued("5", "4", "Ended", "task-notification"),
        queued("6", "5", "And this"),
        line("7", "6", "assistant", "Yes"),
        queued("8", "7", [{"type": "text", "text": "And that"}]),
    )
    assert [block.text for block in blocks] == ["Go", "A tag\n\nNoted", "And this", "Yes", "And that"]
    assert blocks[2].role == blocks[4].role == "user" and "added for the model (2)" in told


def test_ai_cells_become_turns_with_their_replies(chatmd):
    def cell(source, data, metadata=None):
        data = {"text/plain": "<IPython.core.display object>"} | data
        return new_code_cell(source, outputs=[new_output("execute_result", data, metadata=metadata or {})])

    named = {"text/markdown": {"jupyter_ai": {"provider_id": "openai-chat", "model_id": "gpt-4"}}}
    failure = new_output("error", ename="KeyError", evalue="no key", traceback=[])
    cells = [
        cell("%%ai gpt4\nWhy [this](a.txt)?", {"text/markdown": "So.\n# %% user"}, named),
        cell("%%ai -f code claude\nAdd them", {"text/html": "AI generated code inserted below &#11015;"}),
        new_code_cell("a + b"),
        cell("%%ai m --format math\nEuler", {"text/latex": "$e^x$"}),
        cell("%%ai m -f json\nA list", {"application/json": {"a": 1}}),
        cell("%%ai m -f text\nA word", {"text/plain": "Word"}),
        new_code_cell("%%aim\nnot this"),
        new_code_cell("%%ai m\nFailed", outputs=[failure]),
    ]
    nbformat.write(new_notebook(cells=cells), "a.ipynb")
    assert chatmd("convert", "a.ipynb", "a.chat.md") == chatmd("check", "a.chat.md") == (0, "")
    blocks = read("a.chat.md").blocks
    assert [(block.record["model"], block.text) for block in blocks if block.role == "assistant"] == [
        ("openai-chat:gpt-4", "So.\n# %% user"),
        ("claude", "```python\na + b\n```"),
        ("m", "$e^x$"),
        ("m", '```json\n{\n  "a": 1\n}\n```'),
        ("m", "Word"),
    ]
    assert (blocks[0].text, blocks[0].is_literal) == ("Why [this](a.txt)?", True)
    assert [block.role for block in blocks[-3:]] == ["python", "user", "note"]
