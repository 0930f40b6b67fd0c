"""All three wire protocols against llama.cpp's own server, which this project did not write."""

import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from chatmd_jupyter import Chat
from chatmd_jupyter.messages import Text, ToolCall, ToolResult, ToolSpec
from support.asking import ask, assistant, begin, user
from support.lab import free_port, until
from support.scripted import PROTOCOLS
from support.small_model import small_gguf

pytestmark = [pytest.mark.real_server, pytest.mark.parametrize("protocol", PROTOCOLS)]
KEY = "key-of-the-test-server"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    in_checkout = Path(__file__).parents[2] / ".cache" / "llama" / "bin"
    program = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server") or in_checkout / "llama-server"
    assert Path(program).exists(), "Run: make .cache/llama"
    url, log = f"http://127.0.0.1:{(port := free_port())}", tmp_path_factory.mktemp("llama") / "log"
    options = f"--host 127.0.0.1 --port {port} --ctx-size 1024 --parallel 1 --temp 0 --threads 1 --api-key {KEY}"
    command = [program, "--model", small_gguf(), *options.split()]

    def is_ready():
        assert process.poll() is None, log.read_text()
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health").status == 200
        except OSError:
            return False

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            until(is_ready, timeout=120)
            yield url
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def entries(llama, server, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    urls = {"chat": f"{llama}/v1", "responses": f"{llama}/v1", "anthropic": llama}
    server.write_config(models={name: {"base_url": url, "api_key_env": "LLAMA_KEY"} for name, url in urls.items()})


def test_a_conversation_of_two_turns(protocol):
    chat = Chat(protocol, system="Answer in one short sentence.", max_tokens=60)
    first = chat.ask("What is the capital of France?")
    assert "Paris" in first.text
    assert first.stop_reason == "end"
    second = chat.ask("And of Italy?")
    assert "Rome" in second.text
    assert second.usage.input_tokens > first.usage.input_tokens + first.usage.output_tokens


def test_the_token_limit_is_kept_and_reported(protocol):
    finished = ask(protocol, "Tell me a very long story.", max_tokens=16).finished
    assert (finished.stop_reason, finished.usage.output_tokens) == ("length", 16)


def test_stop_frees_the_server_for_a_history_with_tools(protocol):
    story = begin(protocol, "Tell me a very long story.")
    until(lambda: story.text, timeout=60)
    story.stop()
    history = ["Add them.", assistant("Yes.", ToolCall("c1", "add", {"a": 1})), user(ToolResult("c1", (Text("2"),)))]
    add = ToolSpec("add", "Add one.", {"type": "object", "properties": {"a": {"type": "integer"}}})
    assert ask(protocol, *history, tools=[add], max_tokens=16).finished.usage.output_tokens


def test_too_long_a_context_and_a_wrong_key_are_named(protocol, monkeypatch):
    assert ask(protocol, "word " * 2000).error.fault == "context"
    monkeypatch.setenv("LLAMA_KEY", "another-key")
    assert ask(protocol).error.fault == "auth"
