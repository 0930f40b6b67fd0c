"""The lessons as a student meets them in JupyterLab."""

import pytest
from playwright.sync_api import expect

from chatmd_jupyter.cli import main
from support.chat_notebook import ChatNotebook

NOTEBOOK = "jupyterapp.shell.currentWidget"
REPLIES = {"2-chat-basics": 6, "5-tools": 3, "6-proofreading": 3}


@pytest.fixture(autouse=True)
def lessons(lab):
    main(["lessons", str(lab.folder)])


def cells(lab):
    return lab.page.evaluate(f"{NOTEBOOK}.model.toJSON().cells")


def wait_for_cells(lab, end="Infinity"):
    """An expected error makes JupyterLab call the waiting cells idle, so their counts are what tells."""
    ran = "cell => cell.type !== 'code' || cell.executionCount !== null"
    lab.page.wait_for_function(f"[...{NOTEBOOK}.model.cells].slice(0, {end}).every({ran})")


def outcomes(lab):
    """The origin of each reply and the name of each error, from top to bottom."""
    found = []
    for output in (output for cell in cells(lab) for output in cell.get("outputs", [])):
        turn = next((value for name, value in output.get("data", {}).items() if "chatmd" in name), None)
        found += [turn["replies"][0]["record"].get("origin")] if turn else filter(None, [output.get("ename")])
    return found


def run_all(lab):
    lab.command("notebook:run-all-cells")
    wait_for_cells(lab)
    return outcomes(lab)


def go_to(lab, words):
    index = next(at for at, cell in enumerate(cells(lab)) if words in cell["source"])
    lab.page.evaluate(f"at => {NOTEBOOK}.content.scrollToItem({NOTEBOOK}.content.activeCellIndex = at)", index)
    return lab.page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Cell.jp-mod-active")


def test_the_welcome_chat_takes_a_question_at_once_and_both_chats_run_with_no_request(lab, server):
    lab.open("welcome.chat.md")
    chat = ChatNotebook(lab, "welcome.chat.md")
    expect(chat.cell(1).locator(".cm-content")).to_be_focused()
    expect(chat.panel.locator("strong", has_text="Type a question below")).to_be_in_viewport()
    server.say("Like so.")
    lab.page.keyboard.insert_text("How?")
    lab.page.keyboard.press("Shift+Enter")
    expect(chat.cell(2)).to_contain_text("Like so.")
    expect(chat.cell(3).locator(".cm-content")).to_be_focused()
    chat.answered()
    assert server.requests[0].turns == [("user", "How?")]

    for name in ("welcome.chat.md", "7-socratic-tutor.chat.md"):
        lab.open(name)
        before = [(block.role, block.text) for block in ChatNotebook(lab, name).blocks()]
        lab.command("chatmd:run-all")
        wait_for_cells(lab)
        ChatNotebook(lab, name).save()
        ChatNotebook(lab, name).expect_file(*before)
    assert len(server.requests) == 1


def test_the_data_lesson_replays_cell_by_cell_by_its_button_and_in_run_all_and_the_slider_steps(lab, server):
    lab.open("3-exploring-data.ipynb")
    for at, cell in enumerate(cells(lab)):
        if cell["cell_type"] == "code":
            lab.page.evaluate(f"at => {NOTEBOOK}.content.activeCellIndex = at", at)
            lab.command("notebook:run-cell")
            wait_for_cells(lab, at + 1)
    expected = ["example", "example", "KeyError", "example", "example"]
    assert outcomes(lab) == expected
    go_to(lab, 'clean["temp"]').get_by_role("button", name="Explain and fix").click()
    lab.until(lambda: len(outcomes(lab)) == 6)
    wait_for_cells(lab)
    assert outcomes(lab) == run_all(lab) == [*expected, "example"]

    lab.open("4-streaming.ipynb")
    assert run_all(lab) == ["example"]
    stepper = go_to(lab, "IntSlider").locator(".jp-OutputArea")
    stepper.get_by_role("slider").click()
    for token in ["' you'", "' are'", r"':\n\n`'"]:
        lab.page.keyboard.press("ArrowRight")
        expect(stepper).to_contain_text(token)
    expect(stepper).to_contain_text("fence_opening")
    expect(stepper.locator("mark")).to_have_text("`")
    assert server.requests == []


def test_the_other_notebooks_replay_in_run_all_twice(lab, server):
    for name, count in REPLIES.items():
        lab.open(f"{name}.ipynb")
        assert run_all(lab) == run_all(lab) == ["example"] * count
    go_to(lab, "Right-click the next cell")
    lab.command("notebook:move-cursor-down")
    lab.command("chatmd:proofread")
    expect(lab.page.locator(".chatmd-Review")).to_contain_text("Don't")
    assert server.requests == []
