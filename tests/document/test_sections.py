"""Files of newer releases of chat.md for VS Code. `labextension/test` reads the same file of cases."""

import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import chatmd_jupyter as cm
from chatmd_jupyter.cli import main
from chatmd_jupyter.convert.handout import to_html
from chatmd_jupyter.document.calls import pending_call
from chatmd_jupyter.stores.cells.saved import stored_reply

CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "section-cases.json").read_bytes())
TEXTS = {case["name"]: "\n".join(case["lines"]) for case in CASES}
ASKED = "# %% user\nWhy?\n\n"
OPENING = f'openaiApi="responses"\n\n{ASKED}'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_reply_reads_as_its_steps_and_is_written_back(case, newline):
    doc = cm.loads(text := newline.join(case["lines"]))
    steps = stored_reply(doc.blocks, None)["steps"]
    for step in steps:
        del step["blocks"]
        step["calls"] = [[one["name"], one["arguments"], one.get("result", {}).get("text")] for one in step["calls"]]
    assert (steps, doc.warnings) == (case["steps"], ())
    assert cm.dumps(doc) == cm.dumps(cm.from_notebook(cm.to_notebook(doc))) == text


@pytest.mark.parametrize("name", TEXTS)
def test_it_comes_back_from_a_magic_notebook_byte_for_byte(tmp_path, name):
    chat, notebook, back = (str(tmp_path / name) for name in ("a.chat.md", "a.ipynb", "b.chat.md"))
    Path(chat).write_bytes(data := (OPENING + TEXTS[name]).encode())
    assert main(["convert", chat, notebook]) == main(["convert", notebook, back]) == main(["check", chat]) == 0
    assert Path(back).read_bytes() == data


def test_the_model_gets_the_arguments_and_what_an_agent_did_but_no_thinking(server, tmp_path):
    names = ["thinking and a signature", "results out of order", "server sections"]
    (chat := tmp_path / "a.chat.md").write_text(text := "".join(f"{ASKED}{TEXTS[name]}\n" for name in names))
    cm.Chat("anthropic", file=chat).ask("Go on")
    (request,) = server.requests
    assert request.turns[1] == ("assistant", "First.\n\nSecond.")
    assert request.calls == [("find", {"query": "a < b & c", "limit": 2}), ("count", {})]
    assert request.results == ["found", "counted"]
    assert '"command": "ls"' in request.turns[-2][1] and "a.py" in request.turns[-2][1]
    assert chat.read_text().startswith(text)


def test_a_call_in_a_server_section_or_in_thinking_is_never_run():
    for name in ("a server call with no result", "a call in thinking"):
        assert pending_call(cm.loads(f"{TEXTS[name]}\n# %% tool_execute\n").blocks) is None
    first, _, _ = TEXTS["results out of order"].rpartition("# %% tool_execute")
    assert pending_call(cm.loads(f"{first}# %% tool_execute\n").blocks).name == "find"


def test_a_hand_out_folds_the_thinking_and_the_calls():
    page = BeautifulSoup(to_html(cm.loads(OPENING + TEXTS["server sections"]), None), "html.parser").main
    assert [summary.text for summary in page.select("summary")] == ["Thinking", "Tool call Bash", "Tool call Read"]
    assert not any(raw in page.text for raw in ("%% thinking", "%% server_tool_results", "cmd:", "::", "openaiApi"))
