"""Asking in a chat notebook."""

import tomllib

from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.lab import Lab
from support.magic_notebook import press
from support.scripted import Call, Fail, Gate, Think


def test_a_new_chat_is_asked_and_reworked_with_the_keyboard_alone(lab, server):
    lab.start()
    expect(lab.page.locator(".jp-Launcher-sectionHeader svg").first).to_have_attribute(
        "data-icon", "ui-components:notebook"
    )
    lab.page.locator(".jp-LauncherCard", has_text="Chat").locator("img").click()
    chat, keys = ChatNotebook(lab, "untitled.chat.md"), lab.page.keyboard
    server.say(Think("Hm."), "Here:\n\n```python\nfirst = 1\n", gate := Gate(), "second = 2\n```\n# %% user\nDone.")
    chat.ask("Show me {x} for $5")
    expect(chat.cell(1).locator(".chatmd-card")).to_contain_text("first = 1")
    expect(chat.cell(2).locator(".cm-content")).to_be_focused()
    keys.type("Next")
    chat.save()
    assert chat.texts()[1:] == [("assistant", "Here:\n\n```python\nfirst = 1"), ("user", "Next")]
    assert chat.blocks()[1].record["stop"] == "incomplete"

    gate.open()
    reply = "Here:\n\n```python\nfirst = 1\nsecond = 2\n```\n# %% user\nDone."
    chat.expect_file(("user", "Show me {x} for $5"), ("assistant", reply), ("user", "Next"))
    assert (chat.blocks()[1].thinking, chat.blocks()[1].record["stop"]) == ("Hm.", "end")
    expect(chat.cell(2).locator(".cm-content")).to_be_focused()

    for key in ("Escape", "ArrowUp", "Enter", "Control+a"):
        keys.press(key)
    keys.type("Edited")
    keys.press("Shift+Enter")
    expect(chat.cell(1).locator(".chatmd-prose")).to_have_text("Edited")
    server.say("Second")
    keys.press("Shift+Enter")
    rest = ("user", "Next"), ("assistant", "Second"), ("user", "")
    chat.expect_file(("user", "Show me {x} for $5"), ("assistant", "Edited"), *rest)
    assert server.requests[1].turns == [("user", "Show me {x} for $5"), ("assistant", "Edited"), ("user", "Next")]

    server.say("Anew")
    for key in ("Escape", *["ArrowUp"] * 4, "Shift+Enter"):
        keys.press(key)
    chat.expect_file(("user", "Show me {x} for $5"), ("assistant", "Anew"), *rest)
    assert server.requests[2].turns == [("user", "Show me {x} for $5")]
    keys.press("z")
    chat.save()
    chat.expect_file(("user", "Show me {x} for $5"), ("assistant", "Edited"), *rest)


def test_each_way_of_sending_sends_once_and_a_failure_keeps_the_old_reply(lab, server):
    chat = ChatNotebook.open(lab, "\ufeff# %% user\r\nHi\r\n".encode("utf-16-le"))
    ways = [
        lambda: chat.cell(0).get_by_role("button", name="Send").dblclick(),
        lambda: chat.toolbar_button("run").click(),
        lambda: lab.command("notebook:run-cell"),
        lambda: lab.command("runmenu:run"),
        lambda: chat.press(1, "Ask again"),
    ]
    for number, way in enumerate(ways):
        server.say(f"Reply {number}")
        chat.select(0)
        way()
        chat.expect_file(("user", "Hi"), ("assistant", f"Reply {number}"), ("user", ""))
        chat.answered()
    assert chat.file.read_bytes().startswith("\ufeff# %% user\r\nHi\r\n\r\n# %% assistant\r\n".encode("utf-16-le"))
    lab.command("notebook:render-all-markdown")

    server.say(Fail(401))
    chat.press(1, "Ask again")
    expect(chat.cell(0).get_by_role("alert")).to_contain_text("chatmd setup")
    expect(chat.cell(1)).to_contain_text("Reply 4")
    server.say("Kept", Gate(), "never")
    chat.press(0, "Try again")
    expect(chat.cell(1)).to_contain_text("Kept")
    chat.toolbar_button("stop").click()
    chat.expect_file(("user", "Hi"), ("assistant", "Kept"), ("user", ""))
    assert chat.blocks()[1].record["stop"] == "stopped"
    assert len(server.requests) == len(ways) + 2


def test_the_picker_chooses_the_model_and_adds_one(lab, server):
    chat = ChatNotebook.open(lab)
    picker = chat.panel.get_by_label("Model", exact=True)
    expect(picker).to_contain_text("chat (default)")
    picker.select_option("anthropic")
    chat.edit(1, "Hi")
    lab.page.keyboard.press("Shift+Enter")
    chat.until_saved(lambda blocks: len(blocks) == 3)
    assert chat.file.read_text().startswith('model="anthropic"\n\n# %% user\nHi\n')
    assert server.requests[0].path.endswith("/messages")

    server.key = "right-key"
    picker.select_option(label="Add model…")
    dialog = lab.page.locator(".jp-Dialog")
    dialog.get_by_label("Provider").select_option(index=2)
    dialog.get_by_label("Base URL").fill(f"{server.url}/v1")
    dialog.get_by_label("API key").fill("wrong")
    listed, model = dialog.get_by_role("listbox").get_by_role("option"), dialog.get_by_label("Model", exact=True)
    model.fill("RESP")
    expect(listed).to_have_text(["scripted-responses"])
    model.press("ArrowDown")
    expect(model).to_have_value("scripted-responses")
    model.fill("")
    listed.first.click()
    expect(model).to_have_value("scripted-anthropic")
    model.fill("tiny")
    dialog.get_by_role("button", name="Try and save").click()
    expect(dialog.locator("[data-failed]")).to_contain_text("Enter the right key")
    dialog.get_by_label("API key").fill("right-key")
    expect(dialog.locator("[data-failed]")).to_have_count(0)
    dialog.get_by_label("Name in").fill("chat")
    lab.page.keyboard.press("Enter")
    expect(dialog.locator("[data-failed]")).to_contain_text("taken")
    dialog.get_by_label("Name in").fill("mine")
    lab.page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    expect(lab.page.locator(".Toastify__toast")).to_contain_text("did not call a tool")
    assert tomllib.loads((lab.server.config / "chatmd.toml").read_text())["models"]["mine"]["model"] == "tiny"
    expect(picker.locator("option:checked")).to_contain_text("mine")
    chat.edit(-1, "Again")
    lab.page.keyboard.press("Shift+Enter")
    chat.until_saved(lambda blocks: len(blocks) == 5)
    assert server.requests[-1].json["model"] == "tiny"
    assert "right-key" not in chat.file.read_text()


def test_the_picker_follows_the_default_and_a_cancelled_model_is_not_saved(lab, server):
    chat = ChatNotebook.open(lab, "# %% python\n%chat model anthropic\n\n# %% user\n")
    picker = chat.panel.get_by_label("Model", exact=True)
    expect(picker.locator("option:checked")).to_have_text("chat (default)")
    lab.command("launcher:create")
    server.write_config(lab.server.config, default="responses")
    lab.open(chat.name)
    expect(picker.locator("option:checked")).to_have_text("responses (default)")
    chat.select(0)
    lab.page.keyboard.press("Shift+Enter")
    expect(picker.locator("option:checked")).to_have_text("anthropic (default)")

    server.say(gate := Gate(), "OK")
    picker.select_option(label="Add model…")
    dialog = lab.page.locator(".jp-Dialog")
    dialog.get_by_label("Provider").select_option(index=2)
    for label, value in {"Base URL": f"{server.url}/v1", "Model": "tiny"}.items():
        dialog.locator("label", has_text=label).last.locator("input").fill(value)
    dialog.get_by_role("button", name="Try and save").click()
    lab.until(gate.reached.is_set)
    dialog.get_by_role("button", name="Cancel").click()
    lab.until(server.requests[0].left.is_set)
    assert "tiny" not in (lab.server.config / "chatmd.toml").read_text()


def test_a_chat_opened_by_its_address_or_restored_is_ready_to_type_in(lab, server):
    notes = [("note", f"Part {number}") for number in range(30)]
    tour = "".join(f"# %% note\n{text}\n\n" for _, text in notes)
    (lab.folder / "tour.chat.md").write_text(f"# Welcome\n\n# %% user\n\n{tour}")
    chat, page = ChatNotebook(lab, "tour.chat.md"), lab.page
    address = f"{lab.server.url}/lab/workspaces/{lab.folder.name}/tree/{lab.path(chat.name)}?token={lab.server.token}"
    turns = []
    for load, prompt in ((lambda: page.goto(address), "a bad add"), (page.reload, "and a baddy")):
        load()
        lab.restored()
        expect(chat.of_role("note")).to_have_count(len(notes))
        expect(chat.panel.get_by_label("Model", exact=True)).to_contain_text("chat (default)")
        server.say("Hello")
        page.keyboard.type(prompt)
        page.keyboard.press("Shift+Enter")
        turns += [("user", prompt), ("assistant", "Hello")]
        chat.expect_file(*turns, ("user", ""), *notes)


def test_a_double_click_edits_a_reply_and_no_toolbar_covers_a_button(lab, server):
    chat = ChatNotebook.open(lab, "# %% user\nHi\n\n# %% assistant\nHello\n\n# %% user\nMore\n")
    chat.cell(1).locator(".chatmd-prose").dblclick()
    expect(chat.cell(1).locator(".cm-content")).to_be_focused()
    lab.page.keyboard.press("End")
    lab.page.keyboard.type(" odd")
    chat.save()
    assert chat.texts()[1] == ("assistant", "Hello odd")

    toolbars = lab.page.locator(".jp-cell-toolbar:visible")
    chat.press(0, "Show request")
    lab.page.get_by_role("button", name="Close", exact=True).last.click()
    chat.select(2)
    expect(toolbars).to_have_count(1)
    lab.page.set_viewport_size({"width": 820, "height": 700})
    expect(toolbars).to_have_count(0)
    expect(chat.toolbar_button("stop")).to_be_visible()

    server.say(Fail(401))
    chat.edit(2, "Again")
    lab.page.keyboard.press("Shift+Enter")
    expect(chat.panel.get_by_role("alert").locator("code").first).to_contain_text("chat")
    expect(chat.panel).not_to_contain_text("`")


def test_notebook_7_opens_a_chat_from_its_file_list(lab, server):
    (lab.folder / "talk.chat.md").write_text("# %% user\n")
    lab.page.goto(f"{lab.server.url}/tree/{lab.folder.name}?token={lab.server.token}")
    with lab.page.expect_popup() as opened:
        lab.page.locator(".jp-DirListing-item", has_text="talk.chat.md").dblclick()
    chat = ChatNotebook(Lab(opened.value, lab.server, lab.folder), "talk.chat.md")
    try:
        server.say("Hello")
        chat.ask("Hi")
        lab.until(lambda: chat.texts() == [("user", "Hi"), ("assistant", "Hello"), ("user", "")])
        expect(opened.value.locator(".lm-MenuBar-itemLabel")).to_contain_text(["Run", "Kernel"])
    finally:
        opened.value.close()


def test_file_new_another_model_by_name_always_for_a_tool_and_the_stop_key(lab, server):
    lab.start()
    page = lab.page
    for item in (
        ".lm-MenuBar-itemLabel:text-is('File')",
        ".lm-Menu-itemLabel:text-is('New')",
        ".lm-Menu-itemLabel:text-is('Chat')",
    ):
        page.locator(item).click()
    chat = ChatNotebook(lab, "untitled.chat.md")
    expect(chat.cells).to_have_count(1)
    lab.kernel_idle()
    tool = "from PIL import Image\ndef draw():\n    return Image.new('RGB', (8, 8))\n%chat tool draw"
    chat.file.write_text(f"# %% python\n```python\n{tool}\n```\n\n# %% user\n")
    expect(chat.cells).to_have_count(2)
    chat.select(0)
    page.keyboard.press("Control+Enter")
    chat.panel.get_by_label("Model", exact=True).select_option(label="Other model…")
    page.locator(".jp-Dialog input").fill("responses")
    page.keyboard.press("Enter")
    expect(chat.cells).to_have_count(3)

    server.say(Call("draw"), Call("draw"))
    server.say("Both are dra", Gate())
    chat.edit(2, "Draw twice")
    page.keyboard.press("Shift+Enter")
    chat.panel.get_by_role("button", name="Always for this tool").click()
    expect(chat.panel).to_contain_text("Both are dra")
    page.keyboard.press("Control+.")
    chat.until_saved(lambda blocks: blocks[-2].record.get("stop") == "stopped")
    assert (server.requests[1].protocol, len(server.requests[1].images)) == ("responses", 2)
    copy = ChatNotebook.open(lab, chat.file.read_text(), "copy.chat.md")
    expect(copy.of_role("assistant").locator("img").first).to_have_js_property("naturalWidth", 8)


def test_the_next_prompt_stays_in_sight_and_ready_through_a_turn_with_tools(lab, server):
    tool = "# %% python\n```python\ndef one():\n    return 1\n%chat tool one\n```\n\n"
    chat = ChatNotebook.open(lab, tool + "# %% user\nHi\n\n# %% assistant\nHello\n\n" * 8 + "# %% user\n")
    chat.select(0)
    lab.page.keyboard.press("Control+Enter")
    expect(chat.cell(0).locator(".jp-InputPrompt")).to_contain_text("[1]")
    chat.edit(-1)
    for name in ("one", "unknown"):
        server.say("Calling", Call(name), Call("unknown"))
        server.say(f"Done with {name}")
        chat.ask("Go")
        if name == "one":
            press(chat.panel, "Always for this tool")
        chat.until_saved(lambda blocks, name=name: blocks[-2].text == f"Done with {name}")
        expect(chat.cell(-2).locator(".chatmd-prose")).to_have_text(f"Done with {name}")
        expect(chat.cell(-1).locator(".cm-content")).to_be_focused()
        expect(chat.cell(-1).locator(".cm-content")).to_be_in_viewport()


def test_a_double_click_on_try_again_sends_once_though_the_page_moves_under_it(lab, server):
    chat = ChatNotebook.open(lab, "# %% user\nHi\n\n# %% assistant\nHello\n\nthere\n\n" * 6 + "# %% user\n")
    server.say(Fail(400, "A long reason. " * 20))
    chat.edit(-1)
    chat.ask("More")
    again = chat.panel.get_by_role("button", name="Try again")
    expect(again).to_be_enabled()
    server.say("At last")
    again.dblclick(delay=40)
    chat.until_saved(lambda blocks: blocks[-2].text == "At last")
    assert len(server.requests) == 2
