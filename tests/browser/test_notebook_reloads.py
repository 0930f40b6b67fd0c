"""What a reload brings back of a chat notebook, and what it does not."""

import pytest
from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook


def reload(lab):
    lab.page.reload()
    lab.restored()


def workspace(lab):
    address = f"{lab.server.url}/lab/api/workspaces/{lab.folder.name}?token={lab.server.token}"
    return lab.page.request.get(address).json()["data"]


@pytest.mark.own_page
def test_a_closed_chat_stays_closed_and_an_open_one_comes_back(lab, server):
    ChatNotebook.open(lab, name="kept.chat.md")
    lab.open("closed.chat.md", "# %% user\n")
    lab.until(lambda: f"chatmd:{lab.path('closed.chat.md')}" in workspace(lab))
    lab.command("application:close")
    lab.until(lambda: "closed.chat.md" not in str([key for key in workspace(lab) if key.startswith("chatmd:")]))
    lab.server.end_sessions()
    errors = []
    lab.page.on("pageerror", lambda error: errors.append(error.message))
    reload(lab)
    expect(lab.page.locator(".chatmd-Notebook")).to_be_visible()
    lab.until(lambda: [session["name"] for session in lab.server.api("sessions")] == ["kept.chat.md"])
    assert not [error for error in errors if "observe" in error]


def test_unsaved_text_waits_for_the_users_word_and_discarding_takes_nothing_newer(lab, server):
    chat = ChatNotebook.open(lab, "# %% user\nSaved\n")
    lab.until(lambda: f"chatmd:{lab.path(chat.name)}" in workspace(lab))
    chat.edit(0, "Draft")
    reload(lab)
    expect(discard := chat.panel.get_by_role("button", name="Discard it")).to_be_visible()
    chat.edit(0, "Newer draft")
    expect(discard).to_have_count(0)

    lab.page.goto("about:blank")
    chat.file.write_text("# %% user\nChanged outside\n")
    lab.page.go_back()
    lab.restored()
    expect(copy := chat.panel.get_by_role("button", name="Open it as a copy")).to_be_visible()
    reload(lab)
    copy.click()
    lab.until(lambda: any("Newer draft" in file.read_text() for file in lab.folder.glob("*unsaved*")))


def test_a_stale_copy_that_is_saved_outside_costs_no_turn_and_a_removal_can_be_undone(lab, server):
    chat = ChatNotebook.open(lab, old := "# %% note\nPlan\n\n# %% user\nOne\n\n# %% assistant\nFirst\n\n# %% user\n")
    server.say("Second")
    chat.ask("Two")
    turns = ("user", "One"), ("assistant", "First"), ("user", "Two"), ("assistant", "Second"), ("user", "")
    chat.expect_file(("note", "Plan"), *turns)
    reload(lab)
    expect(chat.cells).to_have_count(6)
    chat.file.write_text(old.replace("Plan", "New plan"))
    expect(chat.panel.locator(".chatmd-banner")).to_contain_text("An older copy")
    chat.panel.get_by_role("button", name="Use the file\N{RIGHT SINGLE QUOTATION MARK}s text").click()
    expect(chat.cells).to_have_count(4)
    chat.panel.get_by_role("button", name="Undo").click()
    chat.save()
    chat.expect_file(("note", "New plan"), *turns)

    chat.file.write_text(chat.file.read_text().replace("First", "Gone"))
    expect(chat.cell(2)).to_contain_text("Gone")
    chat.edit(-1, "Typed since")
    chat.panel.get_by_role("button", name="Undo").click()
    chat.save()
    chat.expect_file(("note", "New plan"), *turns[:-1], ("user", "Typed since"))
