"""Apply all, and a refusal that goes back to the model, in both kinds of notebook."""

from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.magic_notebook import NOTEBOOK, MagicNotebook, press

APP = "import os\n\nLIMIT = 10\n\n\ndef load(path):\n    return os.fspath(path)\n"


def edit(path, old, new):
    return f"{path}\n```python\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n\n"


def test_a_refusal_goes_back_in_one_click_and_the_next_reply_applies_as_one(lab, server):
    (app := lab.folder / "app.py").write_text(APP)
    (lab.folder / "old.txt").write_text("Gone\n")
    others = "```diff\n--- a/old.txt\n+++ /dev/null\n-Gone\n--- /dev/null\n+++ b/new.txt\n+New\n```\n"
    server.say(edit("app.py", "LIMIT = 20", "LIMIT = 100") + others)
    server.say(edit("app.py", "LIMIT = 10", "LIMIT = 100") + others)
    notebook = MagicNotebook.open(lab, "%%chat -m anthropic --name work --to answer\nRaise the limit")
    notebook.run(1)
    bar = notebook.finished(1).locator(".chatmd-all-edits")
    press(bar, "Apply all…")
    expect(bar).to_contain_text("3 | LIMIT = 10")
    bar.get_by_role("button", name="Send back to the model").dblclick()

    bar = notebook.finished(2).locator(".chatmd-all-edits")
    assert [source.split("\n")[0] for source in notebook.sources()[2:]] == ["%%chat -m anthropic --name work"]
    assert [role for role, _ in server.requests[1].turns] == ["user", "assistant", "user"]
    assert "3 | LIMIT = 10" in server.requests[1].turns[-1][1]
    press(bar, "Apply all…")
    expect(bar.locator(".chatmd-change-file")).to_have_text(["app.py", "old.txtdeleted", "new.txtnew"])
    press(bar, "Apply all")
    expect(bar).to_contain_text("Changed app.py. Created new.txt. Deleted old.txt.")
    assert (app.read_text(), (lab.folder / "old.txt").exists()) == (APP.replace("10", "100"), False)

    notebook.save()
    notebook.reload()
    lab.page.evaluate(f"{NOTEBOOK}.scrollToItem(2)")
    bar.scroll_into_view_if_needed()  # Only a bar near the screen asks the kernel for its Undo.
    press(bar, "Undo")
    expect(bar).to_contain_text("Restored app.py, old.txt. Removed new.txt.")
    assert (app.read_text(), (lab.folder / "old.txt").read_text()) == (APP, "Gone\n")
    assert len(server.requests) == 2


def test_a_chat_notebook_sends_a_refusal_back_without_the_lines_of_a_secret(lab, server):
    (lab.folder / "secrets.toml").write_text("password = 'hunter2'\n")
    server.say("Sorry.")
    reply = edit("secrets.toml", "password = ''", "password = 'x'") + "```python:new.py\nx = 1\n```\n"
    lab.open("a.chat.md", f"# %% user\nCode\n\n# %% assistant\n{reply}")
    card = lab.page.locator(".chatmd-card").first
    press(card, "Diff")
    expect(card).to_contain_text("hunter2")
    expect(lab.page.locator(".chatmd-all-edits")).to_contain_text("2 edits in this reply")
    press(card, "Send back to the model")
    expect(lab.page.locator(".chatmd-reply").last).to_contain_text("Sorry.")
    prompt = server.requests[0].turns[-1][1]
    assert "does not match secrets.toml" in prompt
    assert "hunter2" not in prompt


def test_a_reply_is_stale_as_soon_as_its_edit_is_applied_and_no_longer_after_undo(lab, server):
    (lab.folder / "app.py").write_text(APP)
    server.say(edit("app.py", "LIMIT = 10", "LIMIT = 100"))
    chat = ChatNotebook.open(lab, "# %% user\n")
    chat.edit(-1)
    chat.ask("Raise it in [#file](app.py)")
    chat.until_saved(lambda blocks: blocks[1:] and blocks[1].record.get("stop") == "end")
    card, stale = chat.panel.locator(".chatmd-card"), chat.panel.get_by_text("Stale", exact=True)
    press(card, "Diff")
    press(card, "Apply")
    expect(stale).to_have_count(1)
    press(card, "Undo")
    expect(stale).to_have_count(0)
