"""Several exports into one folder: in any order, at once, and after a kill."""

import os
import signal
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import pytest

from chatmd_jupyter.convert.imports.exports import import_export
from chatmd_jupyter.document.text import read
from chatmd_jupyter.storage.lock import turn_lock
from support.chat_texts import picture
from support.command import CHATMD
from support.exports import chatgpt, message, pointer, write_json, write_zip

IMAGES = {f"file-{name}.png": picture(size=(size, 5)) for size, name in enumerate("ABC", 5)}
START = [
    message("user", pointer("file-A"), "See [this](a.txt)"),
    message("assistant", "plot()", recipient="python"),
    message("tool", "Done", pointer("file-B"), name="python"),
    message("tool", pointer("file-C"), name="image_gen"),
]


def test_exports_with_more_or_less_give_one_whole_chat_in_any_order(chatmd):
    older = [chatgpt("T", *START, message("assistant", "It is"), id="t")]
    newer = [chatgpt("T", *START, message("assistant", "It is red."), message("user", "Thanks"), id="t")]
    exports = [write_json("old.json", older), write_zip("old.zip", {"c.json": older, **IMAGES})]
    exports.append(write_json("new.json", newer))
    for number, order in enumerate(permutations(exports)):
        for export in order:
            assert chatmd("convert", export, number)[0] == 0
        (path,) = Path(str(number)).glob("*.md")
        text = path.read_text()
        assert text.count("](cmdassets/") == 3 and "It is red." in text and read(path).blocks[-1].text == "Thanks"
        assert "Left out" not in text
        assert chatmd("convert", *exports, number)[1].count("1 there already") == 3 and path.read_text() == text


def test_a_reply_that_grew_in_place_is_updated_and_another_branch_gets_a_file(chatmd):
    def convert(*said):
        return chatmd("convert", write_json("c.json", [chatgpt("T", *said, id="t")]), "out")[1]

    convert("Why?", "Beca")
    assert "1 extended" in convert("Why?", "Because.") and "1 there already" in convert("Why?", "Beca")
    assert "another branch" in convert("Why?", "For no reason.")
    replies = [read(f"out/{name}.chat.md").blocks[1].text for name in ("T", "T (2)")]
    assert replies == ["Because.", "For no reason."]


def test_images_for_a_changed_file_go_to_a_second_one_once(chatmd):
    talks = [chatgpt("T", *START, id="t")]
    chatmd("convert", write_json("c.json", talks), "out")
    (path := Path("out/T.chat.md")).write_text(mine := f"{path.read_text()}My draft\n")
    export = write_zip("c.zip", {"c.json": talks, **IMAGES})
    assert "you changed the file" in chatmd("convert", export, "out")[1] and path.read_text() == mine
    assert chatmd("convert", export, "c.json", "out")[1].count("1 there already") == 2


def test_imports_at_once_take_turns(chatmd):
    for name in "PQ":
        write_json(f"{name}.json", [chatgpt("Same", "Hi", "Ho", id=f"{name}{at}") for at in range(20)])
    with turn_lock(Path("out")):
        runs = [subprocess.Popen([*CHATMD, "convert", f"{name}.json", "out"], stderr=subprocess.PIPE) for name in "PQP"]
        said = [run.stderr.readline() for run in runs]
    assert [run.communicate() and run.returncode for run in runs] == [0, 0, 0]
    assert all(b"Waiting for another import" in line for line in said)
    assert len({path.read_text() for path in Path("out").iterdir()}) == len(os.listdir("out")) == 40


def test_a_file_that_appears_during_an_import_is_not_replaced(chatmd):
    export, mine = Path(write_json("c.json", [chatgpt("T", "Hi")])), Path("out/T.chat.md")
    import_export(export, Path("out"), print, lambda *_: mine.write_text("Mine"))
    assert mine.read_text() == "Mine" and read("out/T (2).chat.md").blocks[0].text == "Hi"


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("target", ["out", "out/T.chat.md"])
def test_a_rerun_removes_what_a_killed_run_left(chatmd, target):
    Path("out").mkdir()
    words = ["convert", write_json("c.json", [chatgpt("T", "Hi")]), target]
    dying = "import os, chatmd_jupyter.cli as cli; os.fsync = lambda _: os.kill(os.getpid(), 9); cli.main()"
    assert subprocess.run([sys.executable, "-c", dying, *words], check=False).returncode == -signal.SIGKILL
    assert [Path(name).suffix for name in os.listdir("out")] == [".tmp"]
    assert chatmd(*words)[0] == 0 and os.listdir("out") == ["T.chat.md"]
