"""Editing and fixing a cell in place, in an ordinary notebook with no `%load_ext` and in a chat notebook."""

from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.magic_notebook import MagicNotebook, press
from support.scripted import Gate

BROKEN = "%env UNIT=kg\ntotal = sum(prizes) * rate\ntotal"
FIXED = BROKEN.replace("prizes", "prices")


def block(code):
    return f"```python\n{code}\n```"


def expect_added(cell, *lines):
    expect(cell.locator(".chatmd-cell-diff .cm-changedLine")).to_have_text(list(lines))


def say(page, instruction):
    expect(page.locator(".chatmd-edit-prompt")).to_be_focused()
    page.keyboard.type(instruction)
    page.keyboard.press("Enter")


def test_a_cell_is_fixed_refined_written_and_never_overwritten(lab, server):
    lab.open_notebook("prices, rate = [3, 4], 10 / 8", BROKEN, "")
    notebook, page = MagicNotebook(lab), lab.page
    notebook.run(0)
    cell = notebook.run(1)

    server.say("```python\ntotal = sum(prices) * rate\n", gate := Gate(), "total\n```\nA **typo**.")
    cell.get_by_role("button", name="Fix", exact=True).dblclick()
    expect_added(cell, "total = sum(prices) * rate")
    expect(cell.get_by_role("button", name="Accept", exact=True)).to_be_hidden()
    expect(cell.get_by_role("button", name="Fix", exact=True)).to_be_hidden()
    expect(cell.locator(".jp-cell-toolbar")).to_have_css("visibility", "hidden")
    gate.open()
    expect(cell.locator(".chatmd-edit")).to_contain_text("%env UNIT=kg, which is kept")
    expect(cell.locator(".chatmd-edit strong")).to_have_text("typo")
    (request,) = server.requests
    assert all(part in request.prompt for part in ("10 / 8", "NameError", "1.25", BROKEN))
    expect(cell.locator(".chatmd-edit-prompt")).to_be_focused()
    assert notebook.save()[1].source == BROKEN

    server.say("I will not do that.")
    page.keyboard.press("Control+k")
    say(page, "Hide it")
    expect(cell.locator(".chatmd-edit")).to_contain_text("The change above is the earlier one.")
    expect(cell.locator(".chatmd-edit")).to_contain_text("I will not do that.")
    press(cell, "Accept and Run")
    expect(cell.locator(".jp-OutputArea-output").last).to_have_text("8.75")
    expect(cell.locator(".jp-cell-toolbar")).to_have_css("visibility", "visible")
    assert notebook.sources()[1] == FIXED
    page.keyboard.press("Control+z")
    assert notebook.sources()[1] == BROKEN
    page.keyboard.press("Control+Shift+z")

    # A selection, the request, and a cell that changes and moves while the reply is on its way.
    for key in ("Control+End", "Shift+Home", "Control+k"):
        page.keyboard.press(key)
    expect(cell.get_by_placeholder("Say how to change line 3")).to_be_focused()
    page.keyboard.type("Round it")
    cell.get_by_role("button", name="Show request").dblclick(delay=60)
    expect(page.locator(".chatmd-request")).to_contain_text("The selected lines")
    press(page.locator(".jp-Dialog"), "Close")
    assert len(server.requests) == 2
    server.say(gate := Gate(), block("round(total)"))
    say(page, "")
    lab.until(gate.reached.is_set)
    notebook.edit(1, mine := f"# mine\n{FIXED}")
    lab.command("notebook:move-cell-down")
    gate.open()
    cell = notebook.cell(2)
    expect(cell.get_by_role("button", name="Accept", exact=True)).to_be_disabled()
    expect(cell.locator(".chatmd-edit")).to_contain_text("has changed")
    cell.locator(".chatmd-edit-prompt").press("Control+Enter")
    assert notebook.sources()[2] == mine
    server.say(block(f"{mine}.real"))
    press(cell, "Ask again")
    expect_added(cell, "total.real")
    assert "# mine" in server.requests[-1].prompt and "Round it" in server.requests[-1].prompt
    press(cell, "Reject")
    expect(page.locator(".chatmd-cell-diff")).to_have_count(0)
    assert notebook.sources()[2] == mine

    # An empty cell, from its button: Stop keeps the instruction, and a reply needs no fence.
    (cell := notebook.cell(1)).locator(".cm-content").click()
    cell.locator("[data-jp-item-name='chatmd-edit']").click()
    server.say("```python\nmax(", Gate())
    say(page, "The dearest")
    expect_added(cell, "max(")
    page.keyboard.press("Escape")
    expect(cell.locator(".chatmd-edit-prompt")).to_have_value("The dearest")
    server.say("max(prices)")
    say(page, "")
    expect(cell.get_by_role("button", name="Accept", exact=True)).to_be_visible()
    server.say(block("min(prices)"))
    say(page, "No, the cheapest")
    expect(cell.get_by_role("button", name="Accept", exact=True)).to_be_visible()
    expect_added(cell, "min(prices)")
    page.keyboard.press("Control+Enter")
    assert notebook.sources()[1] == "min(prices)" and "max(prices)" in str(server.requests[-1].turns[1])


def test_a_chat_notebook_fixes_a_cell_and_replaces_it_from_a_reply_with_no_fence(lab, server):
    text = f"# %% note\nMy secret\n\n# %% python\n{block('prices, rate = [3, 4], 2')}\n\n# %% python\n{block(BROKEN)}\n"
    chat, page = ChatNotebook.open(lab, f"{text}\n# %% user\n"), lab.page
    for index in (1, 2):
        chat.select(index)
        page.keyboard.press("Control+Enter")
    server.say(block(FIXED))
    chat.press(2, "Fix")
    expect(chat.cell(2).get_by_role("button", name="Accept", exact=True)).to_be_visible()
    assert "[3, 4], 2" in server.requests[0].prompt and "My secret" not in server.requests[0].prompt
    page.keyboard.press("Shift+Enter")
    expect(chat.cell(2).locator(".jp-OutputArea-output").last).to_have_text("14")
    page.keyboard.press("Control+z")
    expect(chat.cell(2).locator(".cm-content")).to_contain_text("prizes")

    server.say("prices, rate = [3, 4], 5")
    chat.edit(3, "Raise the rate")
    page.keyboard.press("Shift+Enter")
    chat.answered()
    chat.press(4, "Replace cell")
    expect_added(chat.cell(1), "prices, rate = [3, 4], 5")
    chat.press(1, "Accept")
    chat.save()
    assert "[3, 4], 5" in chat.blocks()[1].text
    page.keyboard.press("Control+z")
    expect(chat.cell(1).locator(".cm-content")).to_have_text("prices, rate = [3, 4], 2")
