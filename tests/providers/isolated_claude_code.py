"""The program from the claude-agent-sdk wheel. test_claude_code.py runs this file where there is only loopback."""

import io
import json

import psutil
import pytest
from PIL import Image as Pillow

from chatmd_jupyter.messages import Image, ToolRan
from support import isolated
from support.asking import ask, assistant, begin, user
from support.lab import until
from support.scripted import Call, Fail, Stall, Think, Tokens


@pytest.fixture(autouse=True)
def program(server, tmp_path, monkeypatch):
    for name, value in isolated.claude_environment(server).items():
        monkeypatch.setenv(name, value)
    entry = {"provider": "claude-code", "command": str(isolated.bundled_claude()), "model": "claude-sonnet-5-5"}
    models = {"code": entry, "agent": entry | {"tools": ["Read", "Bash(echo *)"]}}
    server.write_config(models=models, limits={"tool_steps": 2})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("private words")


def test_it_streams_thinking_and_text_for_the_whole_conversation(server):
    server.say(Think("Let me see."), "A red square.", Tokens(1000, 10))
    Pillow.new("RGB", (4, 4), "red").save(file := io.BytesIO(), "PNG")
    prompt = user(Image("image/png", file.getvalue()), "And this?")
    answer = ask("code", "Hello", assistant("Good day"), prompt, system="Be brief.", effort="low", max_tokens=3000)
    assert (answer.thinking, answer.text) == ("Let me see.", "A red square.")
    assert answer.finished.cost == pytest.approx(0.0021)
    [sent] = server.requests
    assert (sent.model, sent.json["max_tokens"], sent.json["output_config"]) == (
        "claude-sonnet-5-5",
        3000,
        {"effort": "low"},
    )
    assert (sent.tools, len(sent.images), sent.json["thinking"]["display"]) == ([], 1, "summarized")
    assert "Be brief." in sent.system
    assert "Good day" in sent.prompt


@pytest.mark.parametrize("model", ["code", "agent"])
def test_a_prompt_sends_no_file_and_a_folder_runs_no_hook(server, tmp_path, model):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/ran"}]}]}
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude" / "settings.json").write_text(json.dumps({"hooks": hooks}))
    prompt = f"/clear @{tmp_path}/notes.txt"
    assert ask(model, prompt).finished
    assert prompt in server.requests[0].prompt
    assert "private words" not in json.dumps(server.requests[0].json)
    assert not (tmp_path / "ran").exists()


def test_it_uses_the_tools_that_the_settings_name_and_no_more(server, tmp_path):
    server.say("Looking.", Call("Read", {"file_path": "notes.txt"}), Call("Bash", {"command": "touch made"}))
    answer = ask("agent")
    results = {ran.call.name: ran.result for ran in answer.of(ToolRan)}
    assert "private words" in results["Read"].text
    assert results["Bash"].is_error
    assert not (tmp_path / "made").exists()
    assert answer.finished.stop_reason == "end"


def test_it_keeps_to_the_step_limit(server):
    server.default = Call("Read", {"file_path": "notes.txt"})
    answer = ask("agent")
    assert (answer.finished.stop_reason, len(answer.of(ToolRan))) == ("step_limit", 2)


def test_stop_ends_it(server):
    server.say("Some", Stall())
    answer = begin("code")
    until(lambda: answer.text)
    answer.stop()
    assert server.requests[0].left.wait(30)
    until(lambda: not psutil.Process().children(recursive=True))


@pytest.mark.parametrize(("status", "fault"), [(401, "auth"), (404, "not_found"), (429, "rate_limit")])
def test_its_failures_are_errors(server, status, fault):
    server.default = Fail(status)
    answer = ask("code")
    assert (answer.text, answer.error.fault) == ("", fault)
