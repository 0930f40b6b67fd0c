"""`chatmd request`, `check` and `convert`."""

import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import chatmd_jupyter as cm
from chatmd_jupyter.cli import main
from chatmd_jupyter.storage import assets
from support.chat_texts import picture

CLEAN = (
    "maxTokens=99\n\n# %% system\nKurz.\n\n# %% user\nWas ist das? [#file](数据/größe.csv)\n\n"
    "# %% assistant\n```python\nx = (\n\n# %% user\n続けて 👋\n\n# %% assistant\n"
)


@pytest.fixture
def chatmd(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("数据").mkdir()
    Path("数据/größe.csv").write_bytes(b"a,b\n1,2\n")

    def run(*words):
        status = main(words)
        return status, *capsys.readouterr()

    return run


def write(name, text):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def request(chatmd, name):
    status, out, err = chatmd("request", name)
    assert status == 0, err
    return {key: value for key, value in json.loads(out).items() if key != "notices"}


def test_request_prints_what_would_be_sent_and_sends_nothing(chatmd, server):
    shown = request(chatmd, write("a.chat.md", CLEAN))
    assert (shown["model"], shown["max_tokens"], shown["system"]) == ("chat", 99, "Kurz.")
    assert [[part["text"] for part in message["parts"]] for message in shown["messages"]] == [
        ["File: 数据/größe.csv\n```\na,b\n1,2\n```", "Was ist das? [#file](数据/größe.csv)"],
        ["```python\nx = ("],
        ["続けて 👋"],
    ]
    assert server.requests == []
    assert Path("a.chat.md").read_bytes() == CLEAN.encode()


SAVED_AS = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 7),
    "a byte order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "capitals": CLEAN.replace("%% user", "%% User").replace("%% system", "%% SYSTEM"),
    "no blank": CLEAN.replace("# %% user", "#%% user").replace("# %% assistant", "#%%assistant\t"),
    "a title": f"---\nmodel: x\n---\n# My chat\n\nSome words.\n\n{CLEAN}",
    "trailing blanks": CLEAN.replace("\n\n", " \t\n\n"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": CLEAN.replace("\n# %%", "\n \n\n# %%") + "\n\n",
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_request(chatmd, server, way):
    assert request(chatmd, write("b.chat.md", SAVED_AS[way])) == request(chatmd, write("a.chat.md", CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# %% usr\nHi\n", "line 1: this line is text, not a marker"),
        (b"# %% user\nGr\x81", "Save it as UTF-8"),
        ("apiKey=x\n# %% user\nHi", "Line 1: apiKey cannot be set"),
        ('selectedConfig="x"\n# %% user\nHi', "responses"),
        ("# %% user\n[#file](gone.txt)", "gone.txt cannot be attached"),
    ],
)
def test_request_names_the_cause_of_a_refusal(chatmd, server, text, message):
    status, out, err = chatmd("request", write("a.chat.md", text))
    assert (status, out) == (1, "")
    assert message in err


def test_check_reports_warnings_and_stale_replies_with_their_lines(chatmd, server):
    server.say("Numbers.")
    write("a.chat.md", "# %% user\n[#file](数据/größe.csv)\n\n# %% assistant\n")
    assert chatmd("run", "a.chat.md")[0] == 0
    assert chatmd("check", "a.chat.md") == (0, "", "")
    write("数据/größe.csv", "changed")
    write("b.chat.md", "max_tokens=1\n# %% user\n# %% asistant\n<!-- chatmd { -->\n")
    status, out, err = chatmd("check", "gone.chat.md", "a.chat.md", "b.chat.md", write("c.chat.md", "Hi"))
    assert status == 1 and "gone.chat.md does not exist" in err
    places = ["a.chat.md:4", "b.chat.md:1", "b.chat.md:3", "b.chat.md:4", "c.chat.md:1"]
    causes = ["stale", "maxTokens", "# %% assistant", "no valid record", "no line is a marker"]
    for line, place, cause in zip(out.splitlines(), places, causes, strict=True):
        assert line.startswith(f"{place}: ") and cause in line


@pytest.mark.parametrize("way", SAVED_AS)
def test_converting_to_a_notebook_and_back_gives_the_original_bytes(chatmd, way):
    assert chatmd("convert", write("a.chat.md", SAVED_AS[way]), "a.ipynb")[0] == 0
    assert chatmd("convert", "a.ipynb", "b.chat.md")[0] == 0
    assert Path("b.chat.md").read_bytes() == Path("a.chat.md").read_bytes()


def test_attachments_and_plots_are_found_from_another_folder(chatmd, tmp_path):
    plot = assets.store(tmp_path, picture(), "png")
    text = f"# %% python\nplot()\n# %% python_output\n![plot]({plot})\n"
    text += f"# %% user\r\n[#file](./数据/größe.csv)\n![a]({plot})\n"
    Path("out (1)").mkdir()
    assert chatmd("convert", write("a.chat.md", text), "out (1)/a.ipynb")[0] == 0
    assert "image/png" in nbformat.read("out (1)/a.ipynb", 4).cells[1].outputs[0].data
    assert chatmd("convert", "out (1)/a.ipynb", "数据/a.chat.md")[0] == 0
    parts = request(chatmd, "数据/a.chat.md")["messages"][0]["parts"]
    assert [part["type"] for part in parts] == ["text", "image", "text", "image", "text"]
    assert "1,2" in parts[2]["text"]
    assert chatmd("convert", "out (1)/a.ipynb", "b.chat.md")[0] == 0
    assert Path("b.chat.md").read_bytes() == text.encode()


def test_a_converted_notebook_runs_and_asks_what_the_file_would(chatmd, server):
    text = '# %% system\nBe\n"brief".\n\n# %% user\nA?\n\n# %% assistant\nOld.\n\n'
    text += "# %% python\nprint(6 * 7)\n\n# %% user\nB?\n"
    server.say("One.")
    server.say("Two.")
    assert chatmd("convert", write("a.chat.md", text), "a.ipynb")[0] == 0
    nbformat.write(NotebookClient(nbformat.read("a.ipynb", 4)).execute(), "a.ipynb")
    last = server.requests[-1]
    assert last.system.endswith('Be\n"brief".')
    assert last.turns[:2] == [("user", "A?"), ("assistant", "One.")]
    assert "42" in last.turns[2][1] and "run_line_magic" not in last.turns[2][1]
    assert chatmd("convert", "a.ipynb", "a.chat.md", "--force")[0] == 0
    blocks = cm.loads(Path("a.chat.md").read_text(encoding="utf-8")).blocks
    assert [block.text for block in blocks if block.role in ("system", "assistant")] == ['Be\n"brief".', "One.", "Two."]
    assert chatmd("check", "a.chat.md") == (0, "", "")


def test_convert_writes_a_page_and_reads_a_log(chatmd):
    lines = [
        {"type": "user", "message": {"role": "user", "content": "Why?"}},
        {
            "type": "assistant",
            "message": {"id": "m", "role": "assistant", "content": [{"type": "text", "text": "So."}]},
        },
    ]
    write("log.jsonl", "\n".join([*map(json.dumps, lines), "{cut"]))
    status, _, err = chatmd("convert", "log.jsonl", "a.chat.md")
    assert status == 0 and "log.jsonl, line 3" in err
    assert [block.text for block in cm.loads(Path("a.chat.md").read_text(encoding="utf-8")).blocks][:2] == [
        "Why?",
        "So.",
    ]
    assert chatmd("convert", "a.chat.md", "a.html")[0] == 0
    assert "<p>So.</p>" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("a.chat.md", "there.ipynb", "--force"),
        ("a.chat.md", "a.chat.md", "same file"),
        ("a.chat.md", "a.pdf", "must end in"),
        ("a.chat.md", "nowhere/a.ipynb", "no folder nowhere"),
        ("gone.chat.md", "b.ipynb", "does not exist"),
        ("there.ipynb", "b.chat.md", "line 1: this is not a notebook's JSON"),
        ("list.ipynb", "b.chat.md", "not a valid notebook"),
    ],
)
def test_a_conversion_that_is_refused_changes_no_file(chatmd, source, target, message):
    for name, text in {"a.chat.md": CLEAN, "there.ipynb": "mine", "list.ipynb": "[]"}.items():
        write(name, text)
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    status, _, err = chatmd("convert", source, target)
    assert status == 1 and message in err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before
