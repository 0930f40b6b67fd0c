"""Continue, Branch, Compare and Run All in a chat notebook."""

from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.scripted import Fail, Gate, Stop, Tokens


def test_a_cut_reply_is_continued_into_its_block_and_then_branched(lab, server):
    (lab.folder / "data.txt").write_text("attached words")
    chat = ChatNotebook.open(lab, 'model="anthropic"\n\n# %% user\n')
    server.say("```python\na = 1\n", Stop("length"))
    chat.ask("Code for [#file](data.txt)")
    expect(chat.cell(2)).to_contain_text("Cut at the token limit")
    chat.answered()
    server.say("\nb = 2\n", gate := Gate(), "```")
    chat.cell(2).locator(".chatmd-footer").get_by_role("button", name="Continue").click()
    expect(chat.cell(2).locator(".chatmd-card")).to_contain_text("b = 2")
    chat.save()
    assert chat.blocks()[1].text.split() == ["```python", "a", "=", "1", "b", "=", "2"]
    gate.open()
    chat.until_saved(lambda blocks: blocks[1].record["stop"] == "end")
    assert [block.role for block in chat.blocks()] == ["user", "assistant", "user"]
    assert chat.blocks()[1].text == "```python\na = 1\nb = 2\n```"

    chat.edit(2, "By hand")
    chat.select(2)
    server.say(", and on.")
    chat.press(2, "Continue")
    first = ("user", "Code for [#file](data.txt)"), ("assistant", "By hand, and on.")
    chat.expect_file(*first, ("user", ""))
    server.say("Later")
    chat.ask("More")
    chat.expect_file(*first, ("user", "More"), ("assistant", "Later"), ("user", ""))

    chat.press(2, "Branch")
    branch = ChatNotebook(lab, "talk-branch.chat.md")
    branch.expect_roles("preamble", "user", "assistant", "user")
    server.say("Branched")
    branch.ask("Other")
    branch.expect_file(*first, ("user", "Other"), ("assistant", "Branched"), ("user", ""))
    assert "attached words" in server.requests[-1].turns[0][1]


def test_compared_models_stream_side_by_side_and_the_kept_one_is_history(lab, server):
    prices = {"input": 1000, "output": 1000}
    server.write_config(lab.server.config, models={"chat": {"prices": prices}}, limits={"confirm_cost": 5})
    chat = ChatNotebook.open(lab, "# %% user\nWho?\n")
    expect(chat.panel.get_by_label("Model", exact=True)).to_contain_text("anthropic")
    server.say("First", gate := Gate(), Tokens(100, 10), model="chat")
    server.say(Fail(401), model="responses")
    server.say("Third", gate, Tokens(200, 20), model="anthropic")
    chat.press(0, "Compare")
    lab.page.locator(".jp-Dialog").get_by_label("anthropic", exact=True).check()
    lab.page.locator(".jp-Dialog").get_by_role("button", name="Compare").click()
    lanes = chat.of_role("assistant").locator(".chatmd-lane")
    expect(lanes).to_contain_text(["First", "401", "Third"])
    expect(chat.cell(1)).to_have_css("max-width", "none")
    gate.open()
    chat.expect_file(("user", "Who?"), ("assistant", "First"), ("user", ""))
    expect(chat.toolbar_button("totals")).to_have_text("330 tokens · at least $0.11")

    copy = ChatNotebook.open(lab, chat.file.read_text(), "copy.chat.md")
    expect(lanes).to_contain_text(["First", "401", "Third"])
    lanes.nth(2).get_by_role("button", name="Keep this one").click()
    copy.expect_file(("user", "Who?"), ("assistant", "Third"), ("user", ""))
    expect(lanes.nth(2)).to_contain_text("Kept")
    copy.press(1, "Drop the others")
    copy.edit(2, "And?")
    lab.page.keyboard.press("Shift+Enter")
    copy.until_saved(lambda blocks: len(blocks) == 5)
    assert server.requests[-1].turns[1] == ("assistant", "Third")
    assert "First" not in copy.file.read_text()


def test_run_all_asks_only_what_is_missing_or_stale_after_saying_how_many(lab, server):
    (lab.folder / "a.txt").write_text("one")
    start = "# %% user\nOld\n\n# %% assistant\nNo record\n\n# %% python\nprint(6 * 7)\n\n"
    chat = ChatNotebook.open(lab, f"{start}# %% user\nA\n\n# %% user\nB [#file](a.txt)\n\n# %% user\nC\n")
    dialog, stale = lab.page.locator(".jp-Dialog"), chat.panel.get_by_text("Stale", exact=True)
    server.default = lambda request: f"Reply {len(server.requests)}"

    def replies():
        return [block.text for block in chat.blocks() if block.role == "assistant"]

    def run_all(command="runmenu:run-all"):
        lab.page.evaluate("id => void jupyterapp.commands.execute(id)", command)

    run_all()
    dialog.get_by_role("button", name="Run only the Python").click()
    expect(chat.cell(2).locator(".jp-OutputArea")).to_have_text("42")
    assert not server.requests
    run_all()
    dialog.get_by_role("button", name="Ask 3 prompts").click()
    chat.until_saved(lambda _: replies() == ["No record", "Reply 1", "Reply 2", "Reply 3"])

    run_all()
    expect(lab.page.get_by_text("No prompt needed asking.")).to_be_visible()
    expect(stale).to_have_count(0)

    (lab.folder / "a.txt").write_text("two")
    lab.page.evaluate("window.dispatchEvent(new Event('focus'))")
    expect(stale).to_have_count(2)
    run_all("notebook:run-all-cells")
    dialog.get_by_role("button", name="Ask 2 prompts").click()
    chat.until_saved(lambda _: replies() == ["No record", "Reply 1", "Reply 4", "Reply 5"])
    expect(stale).to_have_count(0)

    chat.edit(0, "Changed")
    expect(stale).to_have_count(3)
    assert len(server.requests) == 5
