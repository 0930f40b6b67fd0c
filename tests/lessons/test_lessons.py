"""The lessons run with no model, and what they tell a student is so."""

import json
import re

import nbformat
import pytest
from nbclient import NotebookClient

import chatmd_jupyter as cm
from chatmd_jupyter.cli import main
from chatmd_jupyter.stores.cells.saved import MIME_TYPE

# For each notebook: its number of replies, a cell that works the exercise, and what must be among the outputs.
NOTEBOOKS = {
    "2-chat-basics": (
        6,
        "%%chat --new\nWithout changing the list, sort names by length.",
        ["1 turn so far", "by_length = sorted", "row of lockers, each with a name on the door.*Give me an example"],
    ),
    "3-exploring-data": (
        4,
        'mild.groupby(mild["rain_mm"] > 0)["rentals"].agg(["mean", "size"])',
        ["^-0.07$", "^0.88$", "False +18.3 +171.7\nTrue +15.0 +83.7", "False +174.875 +8\nTrue +107.500 +4"],
    ),
    "4-streaming": (
        1,
        "[shortcut(tokens), *(code_in(text) for text in (a, b, c))]",
        ["fence_opening.*BlockStarted.*fence_closing", r"\['', \(\), \('print[^']*',\), \('```python[^']*```',\)\]"],
    ),
    "5-tools": (3, "orders, len(stock)", [r"\(\[\], 3\)", "WRONG in_stock"]),
    "6-proofreading": (
        3,
        "exec(corrected.blocks[0].content)",
        ["mesured -> measured", "unchanged: True", "⟦3⟧ is missing", "^9.81$", r"call `recieve\(\)` before you read "],
    ),
    "8-labelling-a-table": (
        0,
        'int((checked["answer"] == "repair").sum())',
        ["^0.8$", "card was charged", "Answers from 8-labelling-a-table.chat.md: 10", "^5$"],
    ),
    "9-mending-a-notebook": (0, 'bikes.nlargest(3, "rentals")', ["Sat +25.0 +0.0 +243"]),
}


@pytest.fixture
def folder(tmp_path, capsys):
    main(["lessons", str(tmp_path)])
    capsys.readouterr()
    return tmp_path


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_from_its_recording_alone(name, folder, server, monkeypatch):
    count, exercise, expected = NOTEBOOKS[name]
    server.write_config(lock={"models": []})
    monkeypatch.setenv("CHATMD_STRICT", "1")
    notebook = nbformat.read(folder / f"{name}.ipynb", 4)
    lesson = list(notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(exercise))
    # A kernel flushes on a timer, so one `print` can arrive as several outputs.
    NotebookClient(notebook, coalesce_streams=True, resources={"metadata": {"path": folder}}).execute()

    def outputs(cells):
        return [output for cell in cells for output in cell.get("outputs", [])]

    turns = [output.data[MIME_TYPE] for output in outputs(lesson) if MIME_TYPE in output.get("data", {})]
    records = [turn["replies"][0]["record"] for turn in turns]
    assert [(record["origin"], record.get("model") or None) for record in records] == [("example", None)] * count
    shown = "\n".join(one.get("text") or one.get("data", {}).get("text/plain", "") for one in outputs(notebook.cells))
    assert [pattern for pattern in expected if not re.search(pattern, shown, re.DOTALL | re.MULTILINE)] == []
    assert server.requests == []


def test_each_block_of_the_basics_runs_with_nothing_before_it(folder):
    replies = cm.loads((folder / "recordings" / "2-chat-basics.chat.md").read_text()).blocks
    blocks = [code for reply in replies for code in re.findall(r"```python\n(.*?)\n```", reply.text, re.DOTALL)]
    values = []
    for *statements, last in map(str.splitlines, blocks):
        exec("\n".join(statements), names := {})
        values.append(eval(last, names))
    assert values[1:] == [[("the", 3), ("dog", 2)], *[["Ada", "Alan", "Grace", "Barbara"]] * 2]


def test_every_reply_is_a_written_example_and_claims_nothing_of_a_model(folder):
    chats = list(folder.rglob("*.chat.md"))
    assert len(chats) == 9
    assert main(["check", *map(str, chats)]) == 0
    for chat in chats:
        records = [block.record for block in cm.loads(chat.read_text("utf-8")).blocks if block.role == "assistant"]
        assert {record["origin"] for record in records} == {"example"}, chat
        assert {key for record in records for key in record} <= {"origin", "calls", "copy"}, chat


def test_every_lesson_has_a_goal_an_example_and_an_exercise_and_its_links_hold(folder):
    lessons = [path for path in folder.iterdir() if path.is_file()]
    assert {path.stem for path in lessons if path.suffix == ".ipynb"} == set(NOTEBOOKS) and len(lessons) == 9
    for path in lessons:
        text = path.read_text("utf-8")
        if path.suffix == ".ipynb":
            text = "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
        assert re.search(r"\*\*Goal:\*\*.*# Worked example.*# Exercise", text, re.DOTALL), path
        assert all((folder / link).is_file() for link in re.findall(r"\]\((\d-[^)]+)\)", text)), path
