"""The local provider with the real 135M model. Downloads that must stall or fail come from a hub on loopback."""

import json
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal

import psutil
import pytest
from huggingface_hub import hf_hub_download

import chatmd_jupyter as cm
from chatmd_jupyter.messages import Image, Notice, Status
from support.asking import ask, assistant, begin, user
from support.lab import until
from support.small_model import REPO, small_gguf

MODEL = f"local:{REPO}"
QUESTION = "What is the capital of France?"


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` as any repository but `nobody/...`. A large file stops halfway until `go` is set."""

    def log_message(self, *args):
        pass

    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        listing = {"id": "x/y", "siblings": [{"rfilename": name} for name in self.server.files]}
        body = json.dumps(listing).encode() if self.path.startswith("/api/") else self.server.files[name].read_bytes()
        self.send_response(404 if "nobody/" in self.path else 200)
        for header in {"Content-Length": len(body), "ETag": f'"{len(body)}"', "X-Repo-Commit": "a" * 40}.items():
            self.send_header(*header)
        self.end_headers()
        return memoryview(body)

    def do_GET(self):
        body = self.do_HEAD()
        self.server.fetched.append(self.path.rpartition("/")[2])
        with suppress(OSError):
            self.wfile.write(body[: len(body) // 2])
            if len(body) > 1e8:
                self.server.go.wait()
            self.wfile.write(body[len(body) // 2 :])


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.files, hub.fetched, hub.go = {}, [], threading.Event()
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        small_gguf()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield hub
        hub.go.set()
        hub.shutdown()
        shutil.rmtree(tmp_path / "hf", ignore_errors=True)


def workers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if "local.worker" in " ".join(child.cmdline()) else []
    return found


def is_downloading(answer):
    assert answer.error is None
    return any("Downloading" in status.text and 0 < status.progress < 1 for status in answer.of(Status))


def test_the_real_model_answers_continues_stops_and_says_what_it_is(capfd):
    answer = ask(MODEL, user(Image("image/png", b""), QUESTION), max_tokens=12)
    assert answer.finished.usage.output_tokens <= 12
    assert answer.finished.cost == 0
    left_out, starter = answer.of(Notice)
    assert "images and PDFs were left out" in left_out.text
    assert "small starter model" in starter.text and "chatmd setup" in starter.text

    assert ask(MODEL, QUESTION, assistant("The capital of France is "), max_tokens=3).text.startswith("Paris")
    story = begin(MODEL, "Tell me a very long story.")
    until(lambda: story.text)
    story.stop()
    assert ask(MODEL, "word " * 9000).error.fault == "context"
    assert ask(MODEL, QUESTION, max_tokens=2).text
    assert cm.Chat(MODEL, max_tokens=30).ask(QUESTION, schema=Literal["x7", "q9"]).value in ("x7", "q9")
    assert len(workers()) == 1
    assert capfd.readouterr() == ("", "")


def test_the_runtimes_port_is_on_loopback_and_wants_a_key():
    ask(MODEL, max_tokens=1)
    [port] = [link.laddr for link in workers()[0].net_connections() if link.status == "LISTEN"]
    assert port.ip == "127.0.0.1"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        direct.open(f"http://127.0.0.1:{port.port}/v1/chat/completions", b"{}")


def test_a_gguf_path_works_and_its_process_dies_with_its_parent():
    program = (
        f"import chatmd_jupyter as cm; print(cm.Chat({f'local:{small_gguf()}'!r}, max_tokens=2).ask('Hi').notices)"
    )
    command = [sys.executable, "-u", "-c", f"{program}; input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        assert "starter" not in parent.stdout.readline()
        [worker] = psutil.Process(parent.pid).children()
        parent.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_a_gguf_download_shows_progress_can_be_stopped_and_is_not_repeated(hub):
    hub.files = dict.fromkeys(["m-F16.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf"], small_gguf())
    answer = begin("local:some/gguf")
    until(lambda: is_downloading(answer), timeout=60)
    answer.stop()
    until(lambda: not workers())

    hub.go.set()
    assert ask("local:some/gguf", max_tokens=2).text
    assert set(hub.fetched) & set(hub.files) == {"m-Q4_K_M.gguf"}
    assert "m-F16.gguf" in str(ask("local:some/gguf:Q2_K").error)
    hub.fetched.clear()
    assert ask("local:some/gguf", max_tokens=2).text
    assert hub.fetched == []


def test_two_processes_convert_a_model_once(hub, server):
    names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    hub.files = {name: Path(hf_hub_download(REPO, name, local_files_only=True)) for name in names}
    other = {"provider": "local", "model": "some/weights", "context_tokens": 512, "extra": {"temperature": 0}}
    server.write_config(models={"other": other})
    first = begin("local:some/weights", max_tokens=1)
    until(lambda: is_downloading(first), timeout=60)
    second = begin("other", QUESTION, max_tokens=10)
    until(lambda: any("another program" in status.text for status in second.of(Status)), timeout=60)
    hub.go.set()
    first.future.result(), second.future.result()
    assert "Paris" in second.text
    assert hub.fetched.count("model.safetensors") == 1
    assert [any("Converting" in status.text for status in a.of(Status)) for a in (first, second)] == [True, False]


def test_what_is_no_model_is_named(hub, tmp_path):
    (tmp_path / "text.gguf").write_text("hello")
    (tmp_path / "cut.gguf").write_bytes(b"GGUF" + bytes(20))
    for name, words in {
        tmp_path / "missing.gguf": "There is no file",
        tmp_path / "text.gguf": "is not a GGUF file",
        tmp_path / "cut.gguf": "whole GGUF model",
        "nobody/nothing": "Check its name",
        "some/empty": "holds no GGUF file",
    }.items():
        assert words in str(ask(f"local:{name}").error)
