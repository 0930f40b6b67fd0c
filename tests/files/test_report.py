"""`chatmd report` and `chatmd check` over a class's folders."""

import base64
import csv
import io
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pexpect
import pytest
from bs4 import BeautifulSoup

import chatmd_jupyter as cm
from chatmd_jupyter.cli import main
from chatmd_jupyter.storage import assets
from support.chat_texts import picture
from support.command import CHATMD
from support.scripted import Tokens

RULES = "# %% system\nAsk, never tell.\nBe kind.\n\n"
PAID = {"model": "big", "stop": "end", "input_tokens": 100, "output_tokens": 10, "cost": 0.01}


@pytest.fixture
def chatmd(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(words), *capsys.readouterr())


def write(name, content):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def block(role, text, **record):
    return f"# %% {role}\n{text}\n" + (f"<!-- chatmd {json.dumps(record)} -->\n" if record else "") + "\n"


def turn(prompt="Why?", **record):
    return block("user", prompt) + block("assistant", "Because.", **record)


def notebook(*sources):
    return nbformat.writes(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))))


def rows(chatmd, *words):
    status, out, err = chatmd("report", "class", *words, "--csv")
    assert status == 0, err
    return {row["file"]: row for row in csv.DictReader(io.StringIO(out))}


def told(row, names):
    return " ".join(row[name] or "-" for name in names.split())


def hand_outs(page):
    links = BeautifulSoup(Path(page).read_text(), "html.parser").select("a")
    return {link.text: (Path(page).parent / unquote(link["href"])).read_text() for link in links}


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_row_adds_up_steps_continuations_comparisons_and_summaries(chatmd):
    compared = [
        {"model": "big", "kept": True},
        {"model": "small", "text": block("assistant", "No.", **PAID | {"model": "small"})},
        {"model": "down", "text": "", "error": "It failed."},
    ]
    parts = [
        turn(**PAID, time="2026-03-02T09:00:00Z", compared=compared),
        turn(**PAID | {"stop": "length"}, hidden=True) + block("assistant", "More.", **PAID),
        block("note", "So far.", summary=True, **PAID, time="2026-03-05T01:00:00+02:00"),
        turn(model="big", origin="recorded", input_tokens=7, output_tokens=1),
        turn(model="nobody", origin="example"),
        block("user", "Unanswered") + "# %% assistant\n",
    ]
    write("class/ada/a.chat.md", "".join(parts))
    (row,) = rows(chatmd).values()
    assert told(row, "folder turns live recorded other models") == "ada 4 3 1 1 big, small"
    assert told(row, "input_tokens output_tokens cost unpriced") == "507 51 0.05 0"
    assert told(row, "first last system_prompt notes") == "2026-03-02T09:00:00Z 2026-03-04T23:00:00Z - -"


def test_what_is_not_known_is_never_shown_as_zero(chatmd):
    write("class/bare.chat.md", turn(model="new", input_tokens=5, output_tokens=2))
    write("class/mixed.chat.md", turn(**PAID) + turn(model="new"))
    write("class/odd.chat.md", turn(model=[1], cost="9", input_tokens=-1, output_tokens=True, time=5, compared=[3]))
    write("class/replayed.chat.md", turn(model="big", origin="recorded", time="0001-01-01T00:00:00+09:00"))
    found = [told(row, "input_tokens cost unpriced first") for row in rows(chatmd).values()]
    assert found == ["5 - 1 -", "100 0.01 1 -", "- - 1 -", "- 0 0 -"]
    _, bare, mixed, *_, total, _, summary = chatmd("report", "class")[1].splitlines()
    assert "unknown" in bare and "$0.0100+" in mixed
    assert total.split() == ["Total", "5", "3", "1", "1", "105", "12", "$0.0100+", "-"]
    assert summary.startswith("4 chats. 3 replies have no price")


def test_a_model_on_the_users_own_machine_costs_nothing(chatmd, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    server.say("Because.", Tokens(12, 3))
    Path("class").mkdir()
    assert cm.Chat("ollama:small", file="class/ada.chat.md").ask("Why?").cost == 0
    (row,) = rows(chatmd).values()
    assert told(row, "live cost unpriced") == "1 0 0"


def test_a_replay_has_its_own_time_which_survives_conversion_and_makes_nothing_stale(chatmd, server):
    server.say("Because.", Tokens(12, 3))
    began = datetime.now(UTC).replace(microsecond=0)
    Path("class").mkdir()
    cm.Chat(file="class/live.chat.md", record="class/tape.chat.md").ask("Why?")
    cm.Chat(record="class/tape.chat.md").ask("And how?")
    live = cm.loads(Path("class/live.chat.md").read_text()).blocks[1].record["time"]
    assert began <= datetime.strptime(live, "%Y-%m-%dT%H:%M:%S%z") <= datetime.now(UTC) and live.endswith("Z")
    for path in map(Path, ["class/live.chat.md", "class/tape.chat.md"]):
        path.write_text(path.read_text().replace(live, old := "2020-01-01T00:00:00Z"))
    cm.Chat(file="class/replayed.chat.md", replay="class/tape.chat.md", strict=True).ask("Why?")
    assert chatmd("check", "class") == (0, "", "")
    assert chatmd("convert", "class/live.chat.md", "class/live.ipynb")[0] == 0
    write("class/live.ipynb", Path("class/live.ipynb").read_text().replace('"digest"', '"edited"'))
    assert chatmd("convert", "class/live.ipynb", "class/back.chat.md")[0] == 0
    found = rows(chatmd)
    for name in ["live.chat.md", "live.ipynb", "back.chat.md"]:
        assert told(found[name], "turns live input_tokens first") == f"1 1 12 {old}"
    assert found["replayed.chat.md"]["first"] >= live and told(found["replayed.chat.md"], "recorded cost") == "1 0"
    assert found["tape.chat.md"]["turns"] == "" and "recording" in found["tape.chat.md"]["notes"]


@pytest.mark.parametrize("original", ["rules.chat.md", "rules.txt", "rules.ipynb"])
def test_system_prompts_are_compared_with_the_original(chatmd, original):
    line = r"""get_ipython().run_line_magic("chat", 'system Ask, never tell.\nBe kind.')"""
    write("rules.chat.md", RULES)
    write("rules.txt", "Ask, never tell.\nBe kind.\n")
    write("rules.ipynb", notebook(line))
    write("class/same.chat.md", RULES.replace("tell.", "tell. ").replace("\n", "\r\n") + turn())
    write("class/same.ipynb", notebook(line, "%%chat Why?", "%%chat --proofread\nText"))
    write("class/same-loaded.ipynb", notebook("%chat load same.chat.md", "%%chat Why?"))
    write("class/differs-added.chat.md", RULES + turn() + block("system", "Tell after all."))
    write("class/differs-hidden.chat.md", block("system", "Ask, never tell.\nBe kind.", hidden=True))
    write("class/differs-removed.chat.md", turn())
    write("class/differs-thread.ipynb", notebook(line, "%%chat --name x -s Tell. Why?", "%%chat Why?"))
    write("class/differs-once.ipynb", notebook("%chat system Tell.", "%%chat Why?", line, "%%chat Why?"))
    found = rows(chatmd, "--original", original)
    assert len(found) == 8
    assert [name for name, row in found.items() if not name.startswith(row["system_prompt"] or "?")] == []


def test_a_broken_file_is_a_row_and_an_ordinary_notebook_is_none(chatmd):
    write("class/good.chat.md", turn(**PAID))
    write("class/plain.ipynb", notebook("print('%%chat')"))
    write("class/.ipynb_checkpoints/good.chat.md", turn(**PAID))
    write("class/binary.chat.md", picture())
    write("class/words.chat.md", "Just words")
    write("class/cut.ipynb", notebook("%%chat Why?")[:60])
    write("class/list.ipynb", "[1]")
    write("class/deep.ipynb", "[" * 100_000)
    os.truncate(write("class/huge.chat.md", turn()), 60 * 2**20)
    os.mkfifo("class/pipe.chat.md")
    os.symlink("loop.chat.md", "class/loop.chat.md")
    os.symlink(write("elsewhere/a.chat.md", turn()).parent.absolute(), "class/linked")
    causes = {"binary": "UTF-8", "words": "marker", "cut": "JSON", "list": "valid notebook", "deep": "valid notebook"}
    causes |= {"huge": "limit", "pipe": "not a file", "loop": "not a file", "linked/": "link to a folder"}
    found = {name.partition(".")[0]: row for name, row in rows(chatmd, "--html", "r.html").items()}
    assert found.keys() == {"good", *causes} and list(hand_outs("r.html")) == ["good.chat.md"]
    for name, cause in causes.items():
        assert found[name]["notes"].startswith("Broken.") and cause in found[name]["notes"], name
    assert "1 chat, 9 broken files." in chatmd("report", "class")[1]


def test_names_and_models_become_no_formula_script_or_control_code(chatmd):
    tag = "<img src=x onerror=alert(1)>"
    write(f"class/=1+1/{tag}\x1b[2J\n#?.chat.md", turn("<script>1</script>", model=f"@SUM(1);=2{tag}\x1b[2J"))
    write(os.fsdecode(b"class/-\xff.chat.md"), turn(model="größe"))
    status, out, _ = chatmd("report", "class", "--csv", "r.csv", "--html", "a #1.html")
    assert status == 0 and "\x1b" not in out and len(out.splitlines()) == 6
    assert Path("r.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    _, minus, equals = csv.reader(io.StringIO(Path("r.csv").read_text("utf-8-sig")))
    assert [minus[0][:2], equals[0][:2], equals[1], equals[6][:12]] == ["'-", "'=", "'=1+1", "'@SUM(1);'=2"]
    pages = [Path("a #1.html").read_text(), *hand_outs("a #1.html").values()]
    assert len(pages) == 3 and not any(BeautifulSoup(page, "html.parser").select("script, img") for page in pages)


def test_the_teachers_files_stay_out_of_the_hand_outs_and_the_class_is_unchanged(chatmd):
    secret = write("private/marks.png", picture(size=(31, 17))).absolute()
    answers = write("private/answers.chat.md", turn("The answer key")).absolute()
    link = assets.store(Path("private"), b"The answer key", "txt")
    result = block("tool_execute", f"<tool_result>\n[result]({link})\n</tool_result>", error=False)
    call = "<tool_call>\n<tool_name>read</tool_name>\n</tool_call>"
    asking = block("user", "Read.") + block("assistant", call) + result
    pictures = f"![a]({secret}) ![b](../../private/marks.png) [#file](linked.png) ![own](own.png)"
    write("class/ada/a.chat.md", block("user", pictures) + asking)
    write("class/ada/own.png", own := picture(size=(5, 5)))
    write("class/bob/a.chat.md", asking)
    for at, name in enumerate([answers, "../../private/answers.chat.md", "linked.chat.md"]):
        write(f"class/ada/{at}.ipynb", notebook(f"%chat load {name}", "%%chat Why?"))
    os.symlink(secret, "class/ada/linked.png")
    os.symlink(answers, "class/ada/linked.chat.md")
    os.symlink(secret.parent / "cmdassets", "class/bob/cmdassets")
    before = files("class")
    assert "leads out" in rows(chatmd, "--html", "r.html")["ada/linked.chat.md"]["notes"]
    pages = hand_outs("r.html")
    assert len(pages) == 5 and not any("answer key" in page for page in pages.values())
    (image,) = BeautifulSoup("".join(pages.values()), "html.parser").select("img")
    assert base64.b64decode(image["src"].partition(",")[2]) == own
    assert files("class") == before
    write("private/a.chat.md", asking)
    assert chatmd("report", "private", "--html", "own.html")[0] == 0
    assert "answer key" in hand_outs("own.html")["a.chat.md"]


def test_a_second_run_inside_the_folder_replaces_only_its_own_files(chatmd):
    names = ["ada/a.chat.md", "ada/b.chat.md", "ada-a.chat.md", "bob/a.chat.md"]
    for name in names:
        write(f"class/{name}", turn(f"I am {name}", **PAID))
    write("class/long.chat.md", turn("word " * 500_000))
    command = ["report", "class", "--csv", "class/r.csv", "--html", "class/r.html"]
    first = chatmd(*command)
    assert first[0] == 0 and "too long" in first[1] and chatmd(*command) == first
    assert [name for name, page in hand_outs("class/r.html").items() if f"I am {name}" in page] == names
    sums = BeautifulSoup(Path("class/r.html").read_text(), "html.parser").select(".sum")
    assert [(row.th.text, row.select("td")[-2].text) for row in sums] == [
        ("All of ada", "$0.0200"),
        ("Total", "$0.0400+"),
    ]
    mine = write("class/r_files/mine.html", "Mine")
    Path("class/bob/a.chat.md").unlink()
    assert chatmd(*command)[0] == 0 and mine.exists() and len(files("class/r_files")) == 4
    marked = write("class/r.csv", Path("class/r.csv").read_text().replace("notes", "notes,mark"))
    status, _, err = chatmd(*command)
    assert status == 1 and "--force" in err and "mark" in marked.read_text()
    assert chatmd(*command, "--force")[0] == 0 and "mark" not in marked.read_text()


@pytest.mark.parametrize("pattern", ["r.csv", "r.html", "r_files/*"])
def test_a_note_in_any_file_of_a_report_is_overwritten_only_by_force(chatmd, pattern):
    write("class/a.chat.md", turn())
    command = ["report", "class", "--csv", "r.csv", "--html", "r.html"]
    chatmd(*command)
    (path,) = Path().glob(pattern)
    path.write_bytes(path.read_bytes() + b"See me\n")
    before = files(".")
    status, _, err = chatmd(*command)
    assert (status, files(".")) == (1, before) and path.name in err and "--force" in err
    assert chatmd(*command, "-f")[0] == chatmd(*command)[0] == 0 and b"See me" not in path.read_bytes()


def test_an_edited_hand_out_outlasts_its_chat_and_a_comparison_is_remarked_on(chatmd):
    write("class/a.chat.md", turn(**PAID, compared=[{"model": "big", "kept": True}, {"model": "small", "text": ""}]))
    replies = [{"steps": [{"thinking": "", "text": "So.", "calls": []}], "record": {"model": name}} for name in "xy"]
    saved = {"application/vnd.chatmd.reply+json": {"prompt": {"text": "Why?"}, "replies": replies, "kept": 1}}
    cell = nbformat.v4.new_code_cell("%%chat Why?", outputs=[nbformat.v4.new_output("display_data", saved)])
    write("class/b.ipynb", nbformat.writes(nbformat.v4.new_notebook(cells=[cell])))
    chatmd("report", "--html", "class")
    pages = hand_outs("report.html")
    assert "Compared with small." in pages["a.chat.md"] and "Compared with x." in pages["b.ipynb"]
    marked = write(next(Path("report_files").glob("a-*")), pages["a.chat.md"].replace("Because", "Good"))
    Path("class/a.chat.md").unlink()
    assert chatmd("report", "class", "--html")[0] == 0 and marked.exists()


def test_costs_line_up_and_an_empty_file_logs_nothing(chatmd, caplog):
    write("class/a.chat.md", turn(**PAID | {"cost": 0.16}))
    write("class/empty.chat.md", "")
    write("class/mark.chat.md", "\ufeff")
    assert "$0.1600" in chatmd("report", "class")[1] and not caplog.records
    assert chatmd("report", "--csv", "class") == chatmd("report", "class", "--csv")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("gone", "not a folder"),
        ("empty", "holds no"),
        ("--csv r.csv", "Name the folder"),
        ("class --html class/a.chat.md -f", "must end in .html"),
        ("class --csv gone/r.csv", "no folder gone"),
        ("class --html empty", "is a folder"),
        ("class --html mine.html", "--force"),
        ("class --original gone.chat.md --html", "does not exist"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(chatmd, words, cause):
    write("class/a.chat.md", turn())
    write("mine.html", "Mine")
    Path("empty").mkdir()
    before = files(".")
    status, out, err = chatmd("report", *words.split())
    assert (status, out, files(".")) == (1, "", before) and cause in err


def test_a_narrow_terminal_gets_whole_names_and_figures(chatmd):
    write(f"class/{(name := 'ada-lovelace/week-1/recursion.chat.md')}", turn(**PAID, time="2026-03-02T09:00:00Z"))
    environment = {key: value for key, value in os.environ.items() if key != "COLUMNS"}
    terminal = pexpect.spawn(CHATMD[0], [*CHATMD[1:], "report", "class"], encoding="utf-8", env=environment)
    lines = terminal.read().splitlines()
    assert terminal.wait() == 0
    assert lines[lines.index(f"{name}  big  2026-03-02") + 1].split() == ["1", "1", "0", "100", "10", "$0.0100"]


def test_the_lessons_are_checked_and_reported_without_a_change(chatmd):
    chatmd("lessons", "class")
    before = files("class")
    assert chatmd("check", "class") == (0, "", "")
    found = rows(chatmd, "--html", "r.html")
    assert "welcome.chat.md" in found and found.keys() == hand_outs("r.html").keys()
    assert files("class") == before


def test_check_takes_folders_and_files_and_goes_on_after_a_broken_one(chatmd):
    slip = "# %% user\nHi\n# %% usr\n"
    for name in ["class/ada/a.chat.md", "class/bob/a.chat.md", "class/README.md", "b.md"]:
        write(name, slip)
    write("class/ada/0.chat.md", b"\x81")
    Path("empty").mkdir()
    status, out, err = chatmd("check", "empty", "class", "b.md")
    assert [line.split(":")[0] for line in out.splitlines()] == ["class/ada/a.chat.md", "class/bob/a.chat.md", "b.md"]
    assert status == 1 and "empty holds no" in err and "0.chat.md is not UTF-8" in err
    status, out, err = chatmd("check", str(write("a.ipynb", notebook("%%chat Why?"))))
    assert (status, out) == (1, "") and "takes .chat.md files" in err
