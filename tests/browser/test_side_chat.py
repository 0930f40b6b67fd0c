"""A chat beside a notebook: what it sees, what it may do, and how that is taken back."""

import re

from playwright.sync_api import expect

from support.magic_notebook import press
from support.scripted import Call, Gate
from support.side_chat import CHAT, SideChat, write_notebook

TRAIN = "import os, time\nprint('epoch', 1)\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('trai' + 'ned')"
PLOT = "import PIL.Image\ndisplay(PIL.Image.new('RGB', (9, 9)))\n1 / 0"
KILL = "time.sleep(0.2); os.kill(os.getpid(), 9)"
DENIED = "Error: The call was not approved, so it did not run."


def opened(lab, server, **sources):
    write_notebook(lab.folder / "n.ipynb", **sources)
    lab.open("n.ipynb")
    lab.command("application:toggle-left-area")
    return SideChat(lab, server)


def test_the_model_mends_a_notebook_on_the_users_word_and_a_turn_is_undone_after_a_reload(lab, server):
    side = opened(lab, server, a="rate = 21\nprint('old', rate)", b="rat * 2", c="print('spare')", d="key = 'hush'")
    for index, shown in [(0, "old 21"), (2, "spare"), (1, "NameError")]:
        expect(side.start(index)).to_contain_text(shown)
    before = side.sources()
    side.open_chat()
    side.cell(3).locator(".cm-content").click(button="right")
    lab.page.get_by_text("Hide Cell from the Model").click()
    expect(side.cell(3)).to_contain_text("Hidden from the model")
    side.cell(1).locator(".jp-InputPrompt").click()
    assert [path.name for path in lab.folder.glob("*.chat.md")] == ["n.chat.md"]
    assert side.chat.file.read_text().startswith('notebook="n.ipynb"\n') and len(lab.server.api("kernels")) == 1

    side.ask(
        "Mend it with [#var](rate)",
        ("inspect_variable", {"name": "rate"}),
        ("read_cell", {"id": "d"}),
        ("edit_cell", {"id": "gone", "source": "1"}),
        ("insert_cell", {"source": "unwanted", "after": "a"}),
        ("edit_cell", {"id": "a", "source": "rate = 2\n# ... rest unchanged"}),
        ("edit_cell", {"id": "b", "source": "```python\nrate * 2\n```"}),
        ("run_cell", {"id": "b"}),
        ("edit_cell", {"id": "a", "source": "rate = 5"}),
        ("delete_cell", {"id": "c"}),
        ("insert_cell", {"source": PLOT}),
        lambda request: Call("run_cell", {"id": re.search(r"cell (\S+)\.", request.results[-1])[1]}),
    )
    expect(side.cell(0).locator(".chatmd-new-cell")).to_contain_text("unwanted")
    assert side.sources() == before
    lab.command("docmanager:save-all")
    press(side.cell(0), "Reject")
    expect(side.cell(1).locator(".cm-deletedChunk")).to_contain_text("rat * 2")
    assert side.sources() == before
    side.press("Accept all this turn")
    expect(side.cell(1)).to_contain_text("Run this cell?")
    side.press("Run all in this chat")
    rate, hidden, gone, rejected, gap, _, ran, *_, failed = side.results()
    assert "21" in rate and "hidden" in hidden and "no cell gone" in gone and rejected == DENIED and "42" in ran
    assert "in place of lines" in gap
    expect(side.chat.panel.locator(".chatmd-facts")).to_have_count(1)
    expect(side.chat.of_role("tool_execute").first).to_have_css("height", "1px")
    expect(side.chat.panel.locator(".chatmd-banner-row", has_text="without asking").get_by_role("button")).to_have_text(
        "Ask me"
    )
    expect(lab.page.get_by_text("The copy holds")).to_have_count(0)
    assert "ZeroDivisionError" in failed and len(server.requests[-1].images) == 1
    first = server.requests[0].prompt
    assert all(text in first for text in ["Cell b (code, selected, failed)", "old 21", "NameError", "variable rate"])
    assert "hush" not in first and "old 21" not in side.chat.file.read_text()
    assert server.requests[-1].turns[0] == server.requests[0].turns[0]

    side.ask("Again", ("edit_cell", {"id": "a", "source": "rate = 6"}))
    expect(side.cell(0)).to_contain_text("Make this change?")
    side.notebook("panel.content.widgets[0].model.sharedModel.setSource('rate = 7  # mine')")
    press(side.cell(0), "Accept")
    assert "has changed the cell" in side.results(1)[0]

    side.notebook("panel.context.save()")
    lab.page.wait_for_function(f"!{CHAT}.context.model.dirty")
    lab.page.reload()
    lab.restored()
    expect(side.chat.panel).to_contain_text("changed 4 cells and ran 2 cells")
    expect(side.cell(0)).to_contain_text("mine")
    side.press("Undo this turn")
    expect(side.chat.panel).to_contain_text("except in 1 cell that you have changed or run since. The kernel’s state")
    assert side.sources() == ["rate = 7  # mine", *before[1:]]
    expect(side.cell(1).locator(".jp-OutputArea")).to_contain_text("NameError")
    expect(side.cell(2).locator(".jp-OutputArea")).to_have_text("spare")
    assert len(lab.server.api("kernels")) == 1


def test_a_busy_kernel_stop_a_restart_renames_and_closing(lab, server):
    side = opened(lab, server, a=TRAIN, b="print('asle' + 'ep'); time.sleep(600)", c="input('Name?')", d="1", e=KILL)
    expect(training := side.start(0)).to_contain_text("epoch 1")
    side.open_chat()
    server.say(Call("run_cell", {"id": "b"}))
    server.say("Still", Gate())
    side.send("How is it going?")
    expect(side.chat.panel).to_contain_text("Still")
    side.chat.toolbar_button("stop").click()
    assert "the cell a is still running" in side.results(1)[0]
    assert "selected, running" in server.requests[0].prompt and "epoch 1" in server.requests[0].prompt
    (lab.folder / "go").touch()
    expect(training).to_contain_text("trained")

    server.say(Call("run_cell", {"id": "b"}))
    side.send("Sleep")
    side.press("Run all in this chat")
    expect(side.cell(1).locator(".jp-OutputArea")).to_contain_text("asleep")
    side.chat.toolbar_button("stop").click()
    expect(side.cell(1)).to_contain_text("KeyboardInterrupt")
    side.results()

    side.ask("Greet me", ("run_cell", {"id": "c"}), ("inspect_variable", {"name": "os"}))
    assert all("to type into input()" in result for result in side.results(2))
    side.cell(2).locator(".jp-Stdin-input").press("Enter")
    expect(side.cell(2).locator(".jp-InputPrompt")).not_to_contain_text("*")

    side.ask("Look", ("run_cell", {"id": "d"}))
    side.results()
    expect(side.cell(3).locator(".jp-InputPrompt")).to_have_text("[4]:")
    side.start(3)
    expect(side.cell(3).locator(".jp-InputPrompt")).to_have_text("[5]:")
    side.press("Undo this turn")
    expect(side.chat.panel).to_contain_text("Nothing was undone in 1 cell")

    server.say(Call("run_cell", {"id": "e"}))
    side.send("Crash")
    expect(lab.page.locator(".jp-Dialog")).to_contain_text("n.ipynb appears to have died")
    press(lab.page.locator(".jp-Dialog"), "Ok")
    expect(side.chat.panel).to_contain_text("Outcome unknown")
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)
    lab.page.wait_for_function(f"{CHAT}.sessionContext.kernelDisplayStatus === 'idle'")

    server.say(Call("delete_cell", {"id": "c"}))
    side.send("Tidy")
    expect(side.cell(2)).to_contain_text("Delete this cell?")
    assert "had begun" in server.requests[-1].results[-1]
    side.notebook("panel.sessionContext.restartKernel()")
    expect(side.chat.panel).to_contain_text("The kernel stopped or restarted")
    expect(side.cell(2)).not_to_contain_text("Delete this cell?")
    assert len(side.sources()) == 5

    side.notebook("panel.context.save().then(() => panel.context.rename('m.ipynb'))")
    lab.until(lambda: side.chat.file.read_text().startswith('notebook="m.ipynb"'))
    side.ask("Tidy", ("list_cells", {}), ("delete_cell", {"id": "c"}))
    expect(side.cell(2)).to_contain_text("Delete this cell?")
    side.notebook("panel.dispose()")
    listed, closed = side.results(2)
    assert "Cell c (code" in listed and "m.ipynb is not open" in closed

    (kernel,) = lab.server.api("kernels")
    lab.page.evaluate(
        f"""async () => {{
            const panel = {CHAT};
            await panel.context.save();
            panel.sessionContext.kernelPreference = {{shutdownOnDispose: true}};
            panel.dispose();
            await jupyterapp.serviceManager.contents.rename('{lab.path("m.ipynb")}', '{lab.path("k.ipynb")}');
        }}"""
    )
    lab.command("docmanager:open", path=lab.path("n.chat.md"))
    expect(side.chat.panel).to_contain_text('notebook="k.ipynb"')
    lab.until(lambda: side.chat.file.read_text().startswith('notebook="k.ipynb"'))
    assert kernel["id"] in [one["id"] for one in lab.server.api("kernels")]


def test_a_shared_file_sees_nothing_until_the_user_attaches_it(lab, server):
    side = opened(lab, server, a="salary = 12345\nsalary")
    expect(side.start(0)).to_contain_text("12345")
    side.notebook("panel.context.save().then(() => panel.dispose())")
    lab.open("n.chat.md", 'notebook="n.ipynb"\n\n# %% user\n')
    side.ask("Hello")
    expect(side.chat.panel).to_contain_text("Done")
    assert server.requests[0].prompt == "Hello" and not server.requests[0].tools
    assert len(lab.server.api("kernels")) == 2
    side.results()
    side.press("Attach")
    lab.until(lambda: len(lab.server.api("kernels")) == 1)
    side.ask("And [#var](salary)?")
    lab.until(lambda: len(server.requests) == 2)
    assert "salary = 12345" in server.requests[1].prompt and "run_cell" in server.requests[1].tools
    side.results()

    # The button moves a chat out of the notebook's own tabs, and a card reaches the notebook.
    side.notebook(f"jupyterapp.shell.add({CHAT}, 'main', {{mode: 'tab-after', ref: panel.id, activate: false}})")
    side.notebook("jupyterapp.shell.activateById(panel.id)")
    expect(side.chat.panel).to_be_hidden()
    lab.command("chatmd:open-beside")
    expect(side.chat.panel).to_be_visible()
    expect(side.cell(0)).to_be_visible()
    server.say("```python\nsalary = 54321\nsalary\n```")
    side.send("Raise it")
    side.press("Replace cell")
    press(side.cell(0), "Accept")
    side.press("Insert")
    lab.until(lambda: side.sources() == ["salary = 54321\nsalary"] * 2)
    expect(side.chat.of_role("python")).to_have_count(0)


def test_notebook_7_has_the_chat_in_its_sidebar(lab, server):
    write_notebook(lab.folder / "n.ipynb", a="1 + 1")
    lab.page.goto(f"{lab.server.url}/notebooks/{lab.path('n.ipynb')}?token={lab.server.token}")
    side = SideChat(lab, server)
    expect(side.cell(0)).to_contain_text("1 + 1")
    side.edit_and_undo()


def test_the_second_half_of_a_double_click_does_not_reach_what_moves_under_it(lab, server):
    side = opened(lab, server, a="x = 1", b="y = 2", c="z = 3")
    side.open_chat()
    side.ask("Tidy", ("delete_cell", {"id": "c"}))
    press(side.cell(2), "Accept")
    side.results()
    lab.page.locator(".jp-NotebookPanel:not(.chatmd-Notebook) .jp-Notebook-footer").hover()
    lab.page.mouse.down(click_count=2)
    lab.page.mouse.up(click_count=2)
    assert side.sources() == ["x = 1", "y = 2"]
