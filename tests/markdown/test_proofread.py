import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from chatmd_jupyter import ChatError
from chatmd_jupyter.cli import main
from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.engine.proofread import revise
from support.scripted import Cut, Fail, Gate, Stop

TEXT = """\
# Teh loader

It calls `teh_load()` on [teh data](teh_missing.csv), in $teh^2$ steps.

- teh first
  ```python
  teh = 1  # teh
  ```
- second

| a | b |
|---|---|
| 1 | 2 |
"""
CORRECT = TEXT.replace("Teh", "The").replace("[teh", "[the").replace("- teh", "- the")
LONG = "".join(f"# Part {n}\n\n" + f"Fix teh `teh{n}` here. " * 150 + "End.\n\n" for n in range(3))


def corrected(request):
    return request.prompt.replace("teh", "the").replace("Teh", "The")


def spoiled(old, new):
    return lambda request: corrected(request).replace(old, new)


def test_prose_is_corrected_by_a_model_that_never_sees_the_code(server):
    server.say(corrected)
    revision = revise(TEXT, Options())
    assert (revision.text, revision.problems) == (CORRECT, ())
    [request] = server.requests
    assert request.prompt.startswith("# Teh loader\n\nIt calls ⟦1⟧ on [teh data](⟦2⟧), in ⟦3⟧ steps.")
    assert "teh =" not in str(request.json)
    assert revision.usage.output_tokens > 0


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([spoiled("⟦1⟧", "")], "dropped or altered the placeholder ⟦1⟧"),
        ([spoiled("⟦1⟧", "[1]")], "dropped or altered the placeholder ⟦1⟧"),
        ([spoiled("⟦3⟧", "⟦3⟧ ⟦3⟧")], "repeated the placeholder ⟦3⟧"),
        ([spoiled("steps", "⟦9⟧")], "made up the placeholder ⟦9⟧"),
        ([spoiled("⟦1⟧ on [the data](⟦2⟧)", "⟦2⟧ on [the data](⟦1⟧)")], "order"),
        ([spoiled("⟦1⟧", "`⟦1⟧`")], "disturb code"),
        ([spoiled("\n  ⟦4⟧", " ⟦4⟧")], "disturb code"),
        ([spoiled("- second", "# %% user")], "disturb code"),
        ([spoiled("# The", "## The")], "headings"),
        ([spoiled("- second", "second")], "list items"),
        ([spoiled("| 1 | 2 |", "| 1 2 |")], "tables"),
        (["Here you are:\n\n", corrected], "paragraphs"),
        ([spoiled("steps", "steps \x1b[2J")], "control codes"),
        ([corrected, Cut()], "cut off"),
        ([corrected, Stop("length")], "token limit"),
    ],
)
def test_an_unsound_answer_is_retried_once_and_then_the_original_is_kept(server, steps, cause):
    server.say(*steps)
    server.say(*steps)
    revision = revise(TEXT, Options())
    assert (revision.text, len(server.requests)) == (TEXT, 2)
    assert [cause in problem for problem in revision.problems] == [True]


def test_the_retry_says_what_was_wrong_and_a_wrapping_fence_is_removed(server):
    server.say(spoiled("⟦2⟧", ""))
    server.say("```markdown\n", corrected, "\n```\n")
    assert revise(TEXT, Options()).text == CORRECT
    assert "placeholder ⟦2⟧" in server.requests[1].system


def test_proofreading_does_not_take_an_answer_to_the_texts_question(server):
    server.default = ("The sky is blue because air scatters short waves far more than long ones.",)
    assert revise("Why is teh sky blue?", Options()).text == "Why is teh sky blue?"


def test_a_rewrite_may_change_the_outline(server):
    server.say("Usa ⟦1⟧.")
    assert revise("# Hint\n\n- Use `x`\n", Options(), "In Spanish").text == "Usa `x`.\n"
    assert "In Spanish" in server.requests[0].system


def test_nothing_is_asked_without_prose_or_without_an_instruction(server):
    assert not revise("```\nteh\n```\n\n---\n", Options()).changed
    with pytest.raises(ChatError, match="needs an instruction"):
        revise(TEXT, Options(), " ")
    assert server.requests == []


def test_a_long_text_goes_in_sections_and_a_bad_one_does_not_spoil_the_rest(server):
    for step in (corrected, "Lost.", "Lost.", corrected):
        server.say(step)
    revision = revise(LONG, Options())
    assert [request.prompt[:8] for request in server.requests] == ["# Part 0", "# Part 1", "# Part 1", "# Part 2"]
    assert revision.text == LONG.replace("teh `teh0", "the `teh0").replace("teh `teh2", "the `teh2")
    assert [problem[:22] for problem in revision.problems] == ["Lines 5 to 7 were kept"]


def test_a_failed_request_ends_the_work_and_keeps_what_was_paid_for(server):
    server.say(corrected)
    server.say(Fail(401))
    revision = revise(LONG, Options())
    assert (revision.text, len(server.requests)) == (LONG.replace("teh `teh0", "the `teh0"), 2)
    assert revision.error.fault == "auth"


def test_the_command_prints_or_saves_and_keeps_the_files_bytes(server, tmp_path, capsysbinary):
    server.default = (corrected,)
    path = tmp_path / "a.chat.md"
    chat = '\ufeffmodel="anthropic"\r\n\r\n# %% User\r\nFix teh\nbug\r\n\r\n# %% python\r\nteh = 1\r\n'
    path.write_bytes(chat.encode("utf-16-le"))
    assert main(["proofread", str(path)]) == 0
    assert capsysbinary.readouterr().out.decode() == chat.replace("Fix teh", "Fix the")
    assert path.read_bytes() == chat.encode("utf-16-le")
    assert main(["proofread", str(path), "--write"]) == 0
    assert path.read_bytes() == chat.replace("Fix teh", "Fix the").encode("utf-16-le")
    assert server.requests[0].path == "/v1/messages"


def test_the_command_fails_where_the_original_had_to_be_kept(server, tmp_path, capsys):
    server.default = ("No.",)
    (path := tmp_path / "a.md").write_text(TEXT)
    assert main(["proofread", str(path), "--write", "--instruction", "shorten"]) == 1
    assert path.read_text() == TEXT
    assert "original was kept: the model's answer dropped" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "told"), [("a.ipynb", "Proofread Cell"), ("a.PY", "is Python"), ("Makefile", "Makefile,")]
)
def test_a_file_of_code_is_refused_before_any_request(server, tmp_path, capsys, name, told):
    (path := tmp_path / name).write_text("teh = 1\n")
    assert main(["proofread", str(path), "--write"]) == 1
    assert told in capsys.readouterr().err and (path.read_text(), server.requests) == ("teh = 1\n", [])


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(server, tmp_path, capsys):
    (path := tmp_path / "a.md").write_text(TEXT)
    server.say(lambda request: path.write_text("mine") and corrected(request))
    assert main(["proofread", str(path), "--write"]) == 1
    assert (path.read_text(), capsys.readouterr().out) == ("mine", CORRECT)


def test_ctrl_c_saves_the_sections_that_are_done(server, tmp_path):
    (path := tmp_path / "a.md").write_text(LONG)
    server.say(corrected)
    server.say("# Part", gate := Gate())
    command = [sys.executable, "-m", "chatmd_jupyter", "proofread", "--write", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert gate.reached.wait(60)
        os.kill(process.pid, signal.SIGINT)
        assert "from line 5 on was kept: stopped" in process.stderr.read()
    assert (process.returncode, len(server.requests)) == (130, 2)
    assert path.read_text() == LONG.replace("teh `teh0", "the `teh0")


def test_writes_are_taken_back_one_by_one_and_never_over_an_edit(server, tmp_path, capsys):
    (path := tmp_path / "a.md").write_bytes(original := TEXT.replace("\n", "\r\n").encode("utf-16"))
    server.say(corrected)
    server.say(spoiled("second", "Second"))
    assert main(["proofread", str(path), "--write"]) == 0
    assert f"chatmd proofread --undo {path}" in capsys.readouterr().err
    first = path.read_bytes()
    assert main(["proofread", str(path), "--write"]) == 0
    second = path.read_bytes()

    path.write_text("mine")
    assert main(["proofread", str(path), "--undo"]) == 1
    assert path.read_text() == "mine"
    assert Path(capsys.readouterr().err.rpartition(" is in ")[2].strip()[:-1]).read_bytes() == first

    path.write_bytes(second)
    for earlier in (first, original):
        assert main(["proofread", str(path), "--undo"]) == 0
        assert path.read_bytes() == earlier
    assert main(["proofread", str(path), "--undo"]) == 1
    assert "no write" in capsys.readouterr().err
    assert (len(server.requests), len({original, first, second})) == (2, 3)


def test_nothing_is_saved_where_no_backup_can_be_kept(server, tmp_path, home, capsys):
    (home / "jupyter-data").write_text("not a folder")
    (path := tmp_path / "a.md").write_text(TEXT)
    server.say(corrected)
    assert main(["proofread", str(path), "--write"]) == 1
    assert (path.read_text(), capsys.readouterr().out) == (TEXT, CORRECT)


def test_the_text_of_a_key_comes_back_as_it_was(server):
    server.say(corrected)
    text = "Press teh <kbd>teh</kbd>, <KBD><kbd>teh</kbd> teh <kbd>C</kbd></KBD> or <b>teh</b> <kbd> teh."
    fixed = "Press the <kbd>teh</kbd>, <KBD><kbd>teh</kbd> teh <kbd>C</kbd></KBD> or <b>the</b> <kbd> the."
    assert revise(text, Options()).text == fixed
    assert server.requests[0].prompt.startswith("Press teh ⟦1⟧teh⟦2⟧")  # As recordings have it.
