"""The built package in two environments of its own: one with Colab's versions, and one with a kernel alone."""

import json
import os
import sys
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name
from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.classic_notebook import ClassicNotebook, ClassicServer
from support.environments import ROOT, run
from support.kernel import Kernel
from support.lab import Lab, LabServer
from support.magic_notebook import MagicNotebook
from support.scripted import Call, Gate, Stall

pytestmark = pytest.mark.environment

COLAB = ROOT / "tests/fixtures/colab-versions.txt"
TOOLS = Path(os.environ.get("COLAB_PYTHON") or ROOT / ".cache/colab/bin/python").parent
DATA = """import pandas as pd
df = pd.DataFrame({"city": ["Oslo", "Lima"], "rain": [763, 6]})
print("rows:", len(df))
df.plot.bar(figsize=(3, 1.5))
df.rain.sum()"""
TOOL = 'def look() -> str:\n    "Look."\n    return "looked"'


def uv(*arguments):
    assert (TOOLS / "uv").exists(), "Run: make .cache/colab"
    return run(TOOLS / "uv", *arguments, "--cache-dir", TOOLS.parent / "uv-cache")


def new_environment(folder):
    uv("venv", "--python", TOOLS / "python", folder)
    return folder / "bin" / "python"


def versions(python):
    listed = json.loads(uv("pip", "list", "--python", python, "--format", "json"))
    return {canonicalize_name(package["name"]): package["version"] for package in listed}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """It takes the extension as it is built in the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def colab(wheel, tmp_path_factory):
    """uv sets Colab's versions up, for its speed. The package is then installed as on Colab, with pip."""
    python = new_environment(tmp_path_factory.mktemp("colab"))
    uv("pip", "install", "--python", python, "-r", COLAB, "pip")
    before = versions(python)
    run(python, "-m", "pip", "install", "--no-compile", wheel)
    assert before.items() <= versions(python).items()
    return python


@pytest.fixture
def served(colab, context, server, tmp_path):
    """Starts a Jupyter server with Colab's versions, and gives a page for it."""
    page, started = context.new_page(), []

    def start(kind):
        started.append(jupyter := kind(tmp_path, str(colab)))
        server.write_config(jupyter.config)
        return page, jupyter

    yield start
    page.close()
    for jupyter in started:
        jupyter.stop()


def test_notebook_6_with_colabs_versions_has_the_whole_magic(served, server):
    notebook = ClassicNotebook.open(*served(ClassicServer))

    def views_sent():
        return sum("chatmd-card" in str(message) for message in notebook.received)

    def ask(source):
        server.say("Like so:\n```python\nimport os\n", gate := Gate(), "```")
        cell = notebook.start(source)
        expect(cell.locator(".chatmd-card [data-token=keyword]")).to_have_text("import")
        gate.open()
        expect(output := notebook.finished(cell).locator(".output_markdown")).to_contain_text("Like so")
        return output

    notebook.run("%%capture\n%load_ext chatmd_jupyter")
    notebook.run(DATA)
    notebook.run("df['snow']")
    expect(ask("%%chat --context\nWhere is it wet?")).to_contain_text("--file")
    sent = server.requests[-1]
    assert all(word in sent.prompt for word in ["df.rain.sum()", "rows: 2", "769", "KeyError: 'snow'"])
    assert len(sent.images) == 1

    expect(ask("%%chat -m anthropic\nAnd dry?")).not_to_contain_text("--file")
    assert server.requests[-1].turns[0] == sent.turns[0] and len(server.requests[-1].turns) == 3
    assert views_sent() == 1

    notebook.run("%chat insert")
    assert notebook.sources()[-2:] == ["%chat insert", "import os"]

    notebook.run(TOOL)
    server.say(Call("look"))
    server.say("Cut short", Stall())
    cell = notebook.start("%%chat --tool look\nLook")
    cell.locator(".raw_input").fill("y")
    cell.locator(".raw_input").press("Enter")
    expect(cell.locator(".chatmd-turn")).to_contain_text("Cut short")
    notebook.interrupt()
    expect(notebook.finished(cell).locator(".output_markdown")).to_contain_text("Cut short")
    assert ("user", "looked") in server.requests[-1].turns

    notebook.reload()
    ask("%%chat\nAfter a reload")
    assert server.requests[-1].turns[0] == sent.turns[0]
    once_more = views_sent()
    ask("%%chat\nAgain")
    assert views_sent() == once_more

    notebook.forget_widgets()
    server.say("Some **plain** text", gate := Gate())
    expect((cell := notebook.start("%%chat\nWith no view")).locator(".output")).to_contain_text("Some **plain**")
    gate.open()
    expect(notebook.finished(cell).locator("strong")).to_have_text("plain")

    notebook.restart_kernel()
    notebook.run("int('x1')")
    notebook.run("%load_ext chatmd_jupyter")
    expect(ask("%chat fix")).to_contain_text("no history")
    assert len(server.requests[-1].turns) == 1 and "ValueError" in server.requests[-1].prompt


def test_jupyterlab_with_a_kernel_that_has_no_subshells(served, server):
    page, jupyter = served(LabServer)
    (folder := jupyter.root / "t").mkdir()
    lab = Lab(page, jupyter, folder)
    chat = ChatNotebook.open(lab)
    chat.stream_a_first_reply(server)
    server.say("Cut short", Stall())
    chat.ask("More")
    expect(chat.of_role("assistant").last).to_contain_text("Cut short")
    chat.of_role("assistant").last.get_by_role("button", name="Stop").click()
    chat.until_saved(lambda blocks: blocks[3].record["stop"] == "stopped")

    notebook = MagicNotebook.open(lab, TOOL, "%%chat\nOne", "%%chat --tool look\nTwo")
    notebook.run(1)
    notebook.run(2)
    server.say(Call("look"))
    server.say("Streaming", Stall())
    cell = notebook.start(3)
    cell.locator(".jp-Stdin input").fill("y")
    page.keyboard.press("Enter")
    expect(cell).to_contain_text("Streaming")
    cell.get_by_role("button", name="Stop").click()
    expect(notebook.finished(3)).to_contain_text("Streaming")
    assert server.requests[-1].turns[0] == ("user", "One") and ("user", "looked") in server.requests[-1].turns


@pytest.mark.install
def test_the_kernel_only_install_has_no_server_and_answers_through_both_sdks(wheel, server, tmp_path):
    python = new_environment(tmp_path / "env")
    uv("pip", "install", "--python", python, "-r", ROOT / "requirements-kernel.txt")
    uv("pip", "install", "--python", python, "--no-deps", wheel)
    assert not {"jupyterlab", "jupyter-server", "nbconvert"} & versions(python).keys()
    kernel = Kernel(tmp_path, python=str(python))
    try:
        assert kernel.value("import sys; sys.prefix") == repr(str(tmp_path / "env"))
        kernel.run("%load_ext chatmd_jupyter")
        for model in ("anthropic", "responses"):
            assert "scripted reply" in kernel.run(f"%%chat -m {model}\nHi").streamed
    finally:
        kernel.stop()
    (tmp_path / "x.chat.md").write_text("# %% user\nIs $x^2$ even?\n")
    for arguments in (["run", "x.chat.md"], ["convert", "x.chat.md", "x.ipynb"], ["convert", "x.chat.md", "x.html"]):
        run(python.with_name("chatmd"), *arguments, cwd=tmp_path)
    assert 'class="katex"' in (tmp_path / "x.html").read_text()
