"""The built-in `files` tools see what attaching the chat's folder would send, and nothing else."""

from pathlib import Path

import nbformat
import pytest

import chatmd_jupyter as cm
from support.files import furnish
from support.scripted import Call

WITHHELD = {
    ".env": "needle",
    "secrets.json": "needle",
    "key.py": "needle = 'ghp_" + "a" * 36 + "'",
    "build/out.txt": "needle",
    ".notes/a.txt": "needle",
    "talk.chat.md": "needle",
    "blob.bin": "needle\0",
    "../outside.txt": "needle",
}


@pytest.fixture
def use(server, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    hidden = nbformat.v4.new_code_cell("needle", metadata={"chatmd": {"hidden": True}})
    notebook = nbformat.writes(nbformat.v4.new_notebook(cells=[hidden, nbformat.v4.new_code_cell("shown")]))
    furnish(WITHHELD | {".gitignore": "build/", "src/[id].py": "a = 1\nNeedle = 2\n", "n.ipynb": notebook})
    Path("link.txt").symlink_to("../outside.txt")
    Path("up").symlink_to("..")

    def use(*calls, allow=("files",), prompt="Go"):
        server.say(*(Call(name, arguments) for name, arguments in calls))
        server.say("Done")
        cm.Chat("anthropic", tools=["files"], allow=allow).ask(prompt)
        results = server.requests[-1].json["messages"][-1]["content"]
        return [result["content"][0]["text"] for result in results]

    return use


@pytest.mark.parametrize("prompt", ["Go", "Clean [#file private](patients.csv)"])
def test_a_private_table_is_read_and_searched_as_its_description(use, server, prompt):
    furnish({"patients.csv": "age,city\n20,Boston\n31,Boston\n"})
    calls = ("read_file", {"path": "patients.csv"}), ("search_files", {"text": "Bost"})
    assert all("20,Boston" in result for result in use(*calls))
    server.write_config(private_data=prompt == "Go")
    read, found = use(*calls, prompt=prompt)
    assert "city" in read and found.startswith("No file") and "Boston" not in str(server.requests[-1].json)


def test_the_python_tool_outside_a_kernel_says_where_it_works(server):
    with pytest.raises(cm.ChatError, match="runs code in a kernel"):
        cm.Chat(tools=["python"]).ask("Go")


def test_files_are_listed_read_and_searched(use):
    furnish({"long.txt": ("x" * 99 + "\n") * 1000})
    listed, globbed, read, found, inside, long, notebook = use(
        ("list_files", {}),
        ("list_files", {"path": "**/*.py"}),
        ("read_file", {"path": "./src/[id].py", "first_line": 2}),
        ("search_files", {"text": "needle"}),
        ("search_files", {"text": "a =", "path": "src/[id].py"}),
        ("read_file", {"path": "long.txt"}),
        ("read_file", {"path": "n.ipynb"}),
    )
    assert (listed, globbed) == ("long.txt\nn.ipynb\nsrc/[id].py", "src/[id].py")
    assert read == "src/[id].py, lines 2-2 of 2:\nNeedle = 2"
    assert (found, inside) == ("src/[id].py:2: Needle = 2", "src/[id].py:1: a = 1")
    assert long.startswith("long.txt, lines 1-400 of 1000; first_line=401 gives more")
    assert "shown" in notebook
    assert "needle" not in notebook


def test_secrets_and_files_outside_are_not_given_even_by_name(use, tmp_path):
    paths = [*WITHHELD, "link.txt", "up/outside.txt", str(tmp_path / "outside.txt"), "build", "[.]env", "missing"]
    calls = [("read_file", {"path": path}) for path in paths]
    results = use(*calls, *(("search_files", {"text": "eedl", "path": path}) for path in [*paths, "[.]notes"]))
    assert [result for result in results if "needle" in result] == []
    assert results[1] == "secrets.json cannot be read: looks like a secret."
    assert results[3] == "build/out.txt cannot be read: ignored by git."


def test_a_call_waits_for_approval_like_any_other(use):
    assert use(("list_files", {}), allow=()) == ["The call was not approved, so it did not run."]
