"""`%%chat` in an ordinary notebook: streaming, stopping, history, Run All, and replies that outlive their kernel."""

import re

from playwright.sync_api import expect

from chatmd_jupyter.stores.cells.saved import bundle
from support.magic_notebook import MIME_TYPE, MagicNotebook, press
from support.scripted import Cut, Fail, Gate, Stall, Stop, Think, Tokens

# The markup, less the attributes that say how it came about, and where each part of it is.
LOOKS = """node => {
    const box = node.getBoundingClientRect(), top = node.closest('.jp-Cell').getBoundingClientRect().top;
    return [node.outerHTML.replace(' chatmd-streamed', ''), box.left, box.width, Math.round(box.top - top), box.height];
}"""


def texts(request):
    return [text for _, text in request.turns]


def test_a_reply_streams_into_prose_and_cards_and_ends_as_it_is_stored(lab, server):
    server.write_config(lab.server.config, models={"chat": {"prices": {"input": 3, "output": 15}}})
    first = (
        "It is $5 and $10, or $x^2$ and \\(y\\).\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n1. Try:\n   ```py\n   def f():\n"
    )
    rest = "       return 1\n   ```\n2. See [this](https://example.org).\n"
    server.say(Fail(500))
    server.say(retry := Gate(), Think("Let me see."), first, middle := Gate(), rest, last := Gate(), Tokens(1200, 30))
    notebook = MagicNotebook.open(lab, "%%chat\nHow much?")
    cell = notebook.start(1)
    expect(cell.locator(".chatmd-status")).to_contain_text("again")
    retry.open()

    code = cell.locator("li .chatmd-card .chatmd-code")
    expect(code).to_have_text("def f():")
    expect(code.locator("[data-token=keyword]")).to_have_text("def")
    expect(cell.locator(".chatmd-card-header")).to_have_text("Python")
    expect(cell.locator("td")).to_have_text(["1", "2"])
    expect(cell.locator(".katex annotation")).to_have_text(["x^2", "y"])
    expect(cell.locator(".chatmd-prose")).to_contain_text("It is $5 and $10, or")
    expect(cell.get_by_text("Let me see.")).to_be_hidden()
    middle.open()
    expect(cell.get_by_role("link", name="this")).to_have_attribute("href", "https://example.org")
    lab.page.evaluate("document.fonts.ready.then(() => null)")
    streaming = cell.locator(".chatmd-turn").evaluate(LOOKS)
    last.open()

    output = notebook.finished(1)
    footer = re.compile(r"^chat · [\d.]+ s · tokens: 1,200 in, 30 out · \$0\.004\d$")
    expect(output.locator(".chatmd-footer")).to_have_text(footer)
    finished = output.locator(".chatmd-turn").evaluate(LOOKS)
    assert finished[1:] == streaming[1:]
    saved = notebook.save()[1]
    assert set(saved.outputs[0].data) == {MIME_TYPE, "text/markdown", "text/plain"}
    assert "chatmd" not in saved.metadata

    notebook.reload()
    expect(code.locator("[data-token=keyword]")).to_have_count(2)
    expect(cell.locator(".katex")).to_have_count(2)
    lab.until(lambda: output.locator(".chatmd-turn").evaluate(LOOKS) == finished)
    cell.get_by_text("Thinking").click()
    expect(cell.get_by_text("Let me see.")).to_be_visible()
    assert len(server.requests) == 2


def test_a_reply_that_ends_early_keeps_its_text_and_says_why(lab, server):
    notebook = MagicNotebook.open(lab, "%%chat --new\nGo")
    cell = notebook.cell(1)
    for stop in (lambda: press(cell, "Stop"), lambda: lab.command("notebook:interrupt-kernel")):
        server.say(f"Part {len(server.requests)}\n```py\nx = 1\n", Stall())
        words = f"Part {len(server.requests)}"
        notebook.start(1)
        expect(cell.locator("[data-state=streaming]")).to_contain_text("x = 1")
        stop()
        output = notebook.finished(1)
        expect(output.locator(".chatmd-prose")).to_contain_text(words)
        expect(output.locator(".chatmd-badge")).to_have_text(["Truncated", "Stopped"])
        expect(output.get_by_role("button")).to_have_text(["Copy", "Insert", "Continue"])
        assert [output.output_type for output in notebook.save()[1].outputs] == ["display_data"]
        assert server.requests[-1].left.wait(30)

    for ending, mark in [
        (Cut(), "Incomplete"),
        (Stop("refusal"), "Refused"),
        (Stop("length"), "Cut at the token limit"),
    ]:
        server.say("So far", ending)
        notebook.run(1)
        expect(cell.locator(".chatmd-prose")).to_have_text("So far")
        expect(cell.locator(".chatmd-footer .chatmd-badge")).to_have_text(mark)
        expect(cell.locator(".chatmd-footer")).not_to_contain_text("$")

    server.say(" so good.")
    press(cell, "Continue")
    expect(notebook.finished(2).locator(".chatmd-prose")).to_have_text("So far so good.")

    server.say(Fail(401))
    notebook.run(1)
    expect(cell).to_contain_text("key")
    expect(cell.locator(".chatmd-prose")).to_have_text("So far")

    server.say('{"value": "none"}')
    server.say('{"value": [{"item": "tea | $2 or $3", "note": "[x](y) <b>"}, {"item": "rye", "note": null}]}')
    notebook.edit(1, "%%chat --new --schema list\nGo")
    notebook.run(1)
    expect(cell.locator("td")).to_have_text(["tea | $2 or $3", "[x](y) <b>", "rye", "null"])
    expect(cell.locator("summary")).to_have_text(["An answer that did not fit", "JSON"])
    expect(cell.locator(".chatmd-notice")).to_contain_text("asked for again")


def test_history_is_the_cells_above_after_a_move_a_deletion_and_a_restart(lab, server):
    server.default = lambda request: f"re {request.prompt}"
    notebook = MagicNotebook.open(lab, "%%chat\nA", "%%chat\nB", "%%chat\nC", "%%chat\nD")
    for index in (1, 2, 3):
        notebook.run(index)
    notebook.run(2)
    assert texts(server.requests[-1]) == ["A", "re A", "B"]

    notebook.select(3)
    lab.command("notebook:move-cell-up")
    notebook.select(1)
    lab.command("notebook:delete-cell")
    notebook.restart_kernel()
    notebook.run(0)
    notebook.run(3)
    assert texts(server.requests[-1]) == ["C", "re C", "B", "re B", "D"]

    notebook.select(1)
    lab.command("chatmd:toggle-hidden")
    expect(notebook.cell(1)).to_contain_text("Hidden from the model")
    notebook.run(3)
    assert texts(server.requests[-1]) == ["B", "re B", "D"]
    assert [cell.metadata.get("chatmd") for cell in notebook.save()] == [None, {"hidden": True}, None, None]
    notebook.select(1)
    lab.command("chatmd:toggle-hidden")
    expect(notebook.cell(1)).not_to_contain_text("Hidden from the model")


def test_run_all_pays_only_for_what_changed_and_loses_no_reply(lab, server):
    server.default = lambda request: f"reply {len(server.requests)}"
    notebook = MagicNotebook.open(lab, "x = 1", "%%chat\nA", "%%chat\nB")
    replies = lab.page.locator(".chatmd-output .chatmd-prose")
    server.say(gate := Gate(), "reply 1")
    for _ in range(2):
        notebook.begin("notebook:run-all-cells")
        lab.until(gate.reached.is_set)
    gate.open()
    notebook.finished(3)
    assert len(server.requests) == 2 and texts(server.requests[-1]) == ["A", "reply 1", "B"]

    lab.command("notebook:run-all-cells")
    notebook.select(2)
    lab.command("notebook:run-all-below")
    expect(replies).to_have_text(["reply 1", "reply 2"])

    notebook.edit(1, "1 / 0")
    lab.command("notebook:run-all-cells")
    expect(notebook.cell(1)).to_contain_text("ZeroDivisionError")
    expect(replies).to_have_text(["reply 1", "reply 2"])

    notebook.run(2)
    expect(replies).to_have_text(["reply 3", "reply 2"])
    notebook.edit(1, "x = 1")
    notebook.begin("notebook:run-all-cells")
    expect(notebook.cell(3)).to_contain_text("Ask again?")
    expect(replies.last).to_be_visible()
    assert "reply 2" in str(notebook.save()[3].outputs)
    press(notebook.cell(3), "Ask again")
    expect(replies).to_have_text(["reply 3", "reply 4"])


def test_run_all_asks_once_before_it_replaces_stale_replies(lab, server):
    server.write_config(lab.server.config, models={"chat": {"prices": {"input": 3000, "output": 0}}})
    server.default = lambda request: f"reply {len(server.requests)}"
    notebook = MagicNotebook.open(lab, "%%chat\nA", "%%chat\nB", "%%chat\nC")
    replies = lab.page.locator(".chatmd-output .chatmd-prose")
    lab.command("notebook:run-all-cells")
    notebook.select(1)
    lab.command("notebook:delete-cell")
    marks = lab.page.locator(".chatmd-cell-marks", has_text="Stale")
    expect(marks).to_have_count(2)
    lab.command("notebook:undo-cell-action")
    expect(marks).to_have_count(0)
    lab.command("notebook:redo-cell-action")
    for _ in range(2):
        notebook.begin("notebook:run-all-cells")
        expect(notebook.cell(1)).to_contain_text("up to 1 more below, for about $")
        press(notebook.cell(1), "Keep the saved replies")
        notebook.finished(2)
        expect(lab.page.locator(".chatmd-notice", has_text="Stale")).to_have_count(2)
        expect(replies).to_have_text(["reply 2", "reply 3"])

    notebook.begin("notebook:run-all-cells")
    press(notebook.cell(1), "Ask again")
    expect(replies).to_have_text(["reply 4", "reply 5"])
    press(notebook.cell(2), "Switch to the other reply")
    expect(replies).to_have_text(["reply 4", "reply 3"])
    expect(marks).to_have_count(1)
    press(notebook.cell(2), "Switch to the other reply")
    expect(replies).to_have_text(["reply 4", "reply 5"])
    assert [len(cell.outputs) for cell in notebook.save()[1:]] == [1, 1]


def test_compared_models_stream_side_by_side_and_the_kept_one_is_history(lab, server):
    server.say("First ", gate := Gate(), "model", model="chat")
    server.say("Second model", model="anthropic")
    server.say(Fail(404), model="responses")
    notebook = MagicNotebook.open(lab, "%%chat -m chat -m anthropic -m responses\nWho?", "%%chat\nAnd?")
    lanes = notebook.start(1).locator(".chatmd-lane")
    expect(lanes.locator(".chatmd-prose")).to_have_text(["First", "Second model"])
    expect(lanes.nth(2).get_by_role("alert")).to_contain_text("scripted-responses")
    assert lanes.nth(0).bounding_box()["y"] == lanes.nth(1).bounding_box()["y"]
    gate.open()
    notebook.finished(1)
    notebook.run(2)
    assert texts(server.requests[-1]) == ["Who?", "First model", "And?"]

    expect(lanes.nth(2).get_by_role("button")).to_have_count(0)
    press(lanes.nth(1), "Keep this one")
    expect(lanes.nth(1).locator(".chatmd-badge")).to_have_text("Kept")
    notebook.run(2)
    assert texts(server.requests[-1]) == ["Who?", "Second model", "And?"]
    data = notebook.save()[1].outputs[0].data
    assert data[MIME_TYPE]["kept"] == 1
    assert data["text/markdown"] == bundle(data[MIME_TYPE])["text/markdown"]


def test_a_reply_survives_a_moved_cell_a_reloaded_page_and_a_lost_kernel(lab, server):
    notebook = MagicNotebook.open(lab, "x = 1", "%%chat --max-tokens 99 Go\non", "%%chat\nNext")
    server.say("Before ", gate := Gate(), "the move")
    expect(notebook.start(2)).to_contain_text("Before")
    lab.command("notebook:move-cell-up")
    cell = notebook.cell(1)
    expect(cell).to_contain_text("Before")
    gate.open()
    expect(cell.locator(".chatmd-output")).to_contain_text("Before the move")

    server.say("Ahead of ", gate := Gate(), "the reload")
    expect(notebook.start(1)).to_contain_text("Ahead of")
    notebook.save()
    lab.page.reload()
    gate.open()
    lab.restored()
    lab.open("n.ipynb")
    expect(cell.locator(".chatmd-output")).to_contain_text("Ahead of the reload")

    server.say("Paid for", Stall())
    expect(notebook.start(1)).to_contain_text("Paid for")
    notebook.restart_kernel()
    expect(notebook.finished(1).locator(".chatmd-badge")).to_have_text("Incomplete")
    notebook.run(0)
    notebook.run(3)
    assert texts(server.requests[-1]) == ["Go\non", "Paid for", "Next"]

    server.say("Unwanted", Stall())
    expect(notebook.start(3)).to_contain_text("Unwanted")
    lab.command("notebook:delete-cell")
    lab.until(server.requests[-1].left.is_set)


def test_a_saved_reply_outlives_a_reload_in_the_queue_and_a_reworded_prompt_that_fails(lab, server):
    server.say("Paris")
    wait = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)"
    notebook = MagicNotebook.open(lab, wait, "%%chat\nFrance?")
    notebook.run(2)
    notebook.begin("notebook:run-all-cells")
    expect(notebook.cell(2).locator(".jp-InputPrompt")).to_contain_text("*")
    assert notebook.save()[2].outputs[0].data["text/markdown"].startswith("Paris")
    notebook.reload(busy=True)
    expect(notebook.cell(2).locator(".chatmd-prose")).to_have_text("Paris")
    (lab.folder / "go").touch()
    notebook.run(0)  # Behind all that was in the queue.
    expect(notebook.cell(2).locator(".chatmd-prose")).to_have_text("Paris")
    assert len(server.requests) == 1

    notebook.edit(2, "%%chat\nSpain?")
    for _ in range(2):
        server.say(Fail(401))
        notebook.run(2)
        expect(notebook.cell(2).get_by_text("The earlier reply is kept. It answers: France?")).to_have_count(1)
        expect(notebook.cell(2).locator(".chatmd-prose")).to_have_text("Paris")
    server.say("Madrid")
    notebook.run(2)
    expect(notebook.cell(2).locator(".chatmd-prose")).to_have_text("Madrid")
    assert len(notebook.save()[2].outputs) == 1
