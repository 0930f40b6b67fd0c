"""`chatmd convert` with folders and several files, and the command's other names."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import CHATMD

CHAT = "# %% user\nWhy?\n\n# %% assistant\nSo.\n"


def write(*names, text=CHAT):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_a_folder_keeps_its_shape_there_and_back(chatmd):
    write("in/a.chat.md", "in/sub/b.chat.md", "in/README.md", "in/data.json", "in/.ipynb_checkpoints/a.chat.md")
    Path("in/loop").symlink_to(Path("in").resolve())
    assert chatmd("convert", "in", "books") == (0, "Files written to books: 2.\n")
    assert under("books") == ["a.ipynb", "sub/b.ipynb"]
    assert chatmd("convert", "books", "back")[0] == 0
    assert Path("back/sub/b.chat.md").read_text() == CHAT


def test_a_broken_file_does_not_stop_the_rest(chatmd):
    write("a.chat.md", "broken.ipynb", "z.chat.md")
    status, told = chatmd("convert", "a.chat.md", "broken.ipynb", "gone.chat.md", "z.chat.md", "out", "--to", "html")
    assert (status, under("out")) == (1, ["a.html", "z.html"])
    assert "broken.ipynb, line 1" in told and "gone.chat.md does not exist" in told and "2. Failed: 2." in told


def test_only_force_overwrites_and_never_an_input_or_this_runs_output(chatmd):
    write("one/a.chat.md", "two/a.chat.md")
    write("out/a.html", text="mine")
    assert "--force" in chatmd("convert", "one", "out", "--to", "html")[1]
    assert Path("out/a.html").read_text() == "mine"
    status, told = chatmd("convert", "one", "two", "out", "--to", "html", "--force")
    assert status == 1 and "was just made from" in told and "So." in Path("out/a.html").read_text()
    assert chatmd("convert", "one/a.chat.md", "one")[0] == 0
    write("one/a.chat.md", text="# %% user\nEdited\n")
    status, told = chatmd("convert", "one", "one", "--force")
    assert status == 1 and "is one of the files to convert" in told and "Edited" in Path("one/a.chat.md").read_text()


def test_a_second_run_passes_over_an_output_folder_inside_the_input(chatmd):
    write("a.chat.md")
    assert chatmd("convert", ".", "out")[0] == chatmd("convert", ".", "out", "--force")[0] == 0
    assert under("out") == ["a.ipynb"]


def test_a_forgotten_folder_costs_no_file(chatmd):
    write("a.chat.md", "b.chat.md")
    write("c.chat.md", text="mine")
    status, told = chatmd("convert", "a.chat.md", "b.chat.md", "c.chat.md", "--force")
    assert (status, "with a folder" in told, Path("c.chat.md").read_text()) == (1, True, "mine")


def test_two_chats_with_no_folder_are_named_as_a_slip_which_can_be_taken_back(chatmd):
    write("a.chat.md")
    write("b.chat.md", text="mine")
    status, told = chatmd("convert", "a.chat.md", "b.chat.md")
    assert status == 1 and "end the command with a folder" in told
    status, told = chatmd("convert", "a.chat.md", "b.chat.md", "-f")
    assert status == 0 and Path("b.chat.md").read_text() == Path("a.chat.md").read_text()
    assert chatmd(*told.partition("back: chatmd")[2].split())[0] == 0 and Path("b.chat.md").read_text() == "mine"


@pytest.mark.parametrize("typed", ["chatmd", "chatmd-jupyter", "python -m chatmd_jupyter"])
def test_each_name_of_the_command_works_and_its_usage_says_that_name(chatmd, typed):
    command = CHATMD if " " in typed else [shutil.which(typed, path=Path(sys.executable).parent)]
    write("a.chat.md")
    subprocess.run([*command, "convert", "a.chat.md", "a.html"], check=True)
    assert "So." in Path("a.html").read_text()
    refused = subprocess.run([*command, "convert"], capture_output=True, text=True, check=False)
    assert refused.stderr.startswith(f"usage: {typed} convert")
