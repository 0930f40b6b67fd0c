"""The claude-code provider: with a stand-in that plays recorded logs, and with the real program in isolation."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from chatmd_jupyter import Chat
from chatmd_jupyter.messages import Notice, ToolRan, Usage
from support import isolated
from support.asking import ask, assistant, begin
from support.lab import until

LOGS = Path(__file__).parents[1] / "fixtures" / "claude_code"
STAND_IN = """#!{python}
import json, os, sys, time
if sys.argv[1:] == ["--version"]:
    sys.exit(print("{version} (Claude Code)"))
json.dump({{"arguments": sys.argv[1:], "input": sys.stdin.read(), "pid": os.getpid()}}, open({seen!r}, "w"))
sys.stdout.buffer.write({output!r})
sys.stdout.flush()
{ending}
"""


@pytest.fixture
def program(server, tmp_path):
    """Installs the stand-in as the entry `code`, and returns a function that tells how it was run."""

    def install(output, ending="", version="2.1.358"):
        path, seen = tmp_path / "claude", tmp_path / "seen.json"
        values = {"python": sys.executable, "seen": str(seen), "version": version}
        path.write_text(STAND_IN.format(output=output, ending=ending, **values))
        path.chmod(0o755)
        server.write_config(models={"code": {"provider": "claude-code", "command": str(path)}})
        return lambda: json.loads(seen.read_text())

    return install


def log(name, until_line_with=None):
    data = (LOGS / f"{name}.jsonl").read_bytes()
    return data[: data.index(b"\n", data.index(until_line_with)) + 1] if until_line_with else data


@pytest.mark.parametrize("name", ["tools", "tools-whole-lines"])
def test_text_thinking_and_tool_activity_come_once_with_the_cost(program, name):
    program(b"A warning that is no JSON\n" + log(name))
    answer = ask("code")
    assert (answer.thinking, answer.text) == ("Two files to read.", "I will look.It says alpha:\n\n```text\nalpha\n```")
    assert {ran.call.arguments["file_path"]: ran.result.is_error for ran in answer.of(ToolRan)} == {
        "a.txt": False,
        "missing.txt": True,
    }
    assert (answer.finished.usage, answer.finished.cost) == (Usage(2200, 52, 1000), pytest.approx(0.00604))
    assert "line 1" in answer.of(Notice)[0].text


def test_tools_are_off_and_the_prompt_is_not_on_the_command_line(program):
    seen = program(log("tools"))
    ask("code", "First", assistant("Earlier reply"), "Second")
    assert {"--tools=", "--strict-mcp-config", "--setting-sources=user"} <= set(seen()["arguments"])
    assert "Second" not in str(seen()["arguments"])
    assert "Earlier reply" in seen()["input"]


def test_another_provider_carries_on_from_its_tool_activity(program, server, tmp_path):
    program(log("tools"))
    assert Chat("code", file=tmp_path / "a.chat.md").ask("What is in a.txt?").whole
    assert Chat("anthropic", file=tmp_path / "a.chat.md").ask("Thanks").whole
    assert [name for name, _ in server.requests[0].calls] == ["Read", "Read"]


def test_a_failure_is_an_error_and_not_the_models_words(program):
    program(log("wrong-key"), "sys.exit(1)")
    answer = ask("code")
    assert (answer.text, answer.error.fault) == ("", "auth")


def test_a_crash_keeps_the_text_and_quotes_the_program(program):
    program(log("tools", b"I will look"), "sys.exit('Out of memory')")
    answer = ask("code")
    assert (answer.text, answer.error.fault) == ("I will look.", "cut")
    assert "exit status 1: Out of memory" in str(answer.error)


def test_stop_ends_the_process(program):
    seen = program(log("tools", b"I will look"), "time.sleep(600)")
    answer = begin("code")
    until(lambda: answer.text)
    answer.stop()
    until(lambda: not psutil.pid_exists(seen()["pid"]))


def test_a_release_that_would_expand_an_at_sign_is_not_given_one(program):
    program(log("tools"), version="2.0.14")
    assert "claude update" in str(ask("code", "Show me @notes.txt").error)
    assert ask("code", "Write to me@example.org").finished


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no program 'claude'. Install it" in str(ask("claude-code").error)


@pytest.mark.real_server
def test_the_real_program_against_the_scripted_server(tmp_path):
    inner = Path(__file__).with_name("isolated_claude_code.py")
    command = isolated.command("-m", "pytest", inner, "-q", "--tb=short", f"--basetemp={tmp_path / 'inner'}")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
