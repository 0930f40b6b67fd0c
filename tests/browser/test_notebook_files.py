"""A chat notebook and its file: opening, saving, and following the disk."""

import base64
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.scripted import Gate

CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "format-cases.json").read_bytes())["cases"]
RECORD = '<!-- chatmd {"model": "m", "stop": "end", "input_tokens": 400, "output_tokens": 21, "cost": 0.5} -->'
EVERY_ROLE = (
    '\ufeff# Title ![](http://127.0.0.1:9/title.png)\r\nmaxTokens="400"\r\n\r\n'
    "# %% settings\r\n[a]\r\n"
    "# %% system\r\nBe brief.\r\n\r\n"
    "# %% note\n# See ![](http://127.0.0.1:9/note.png)\n\n"
    "# %% python\r\n```python\r\nprint(1)\r\n```\r\n\r\n"
    "# %% python_output\r\n```stdout\r\n1\r\n```\r\n![](http://127.0.0.1:9/plot.png)\r\n\r\n"
    "#%% User  \r\n\r\nFirst question\r\n\r\n\r\n"
    "# %% assistant\r\n## %% thinking\r\nPondering\r\nm::0a1b2c3d\r\n## %% server_tool\r\n<cmd:tool_call>"
    '<cmd:tool_name>Bash</cmd:tool_name><cmd:arguments>{"run": "a &amp; b"}</cmd:arguments>\r\n</cmd:tool_call>\r\n'
    "## %% server_tool_results\r\nran\r\n## %% text\r\n<tool_call><tool_name>look</tool_name></tool_call>\r\n"
    "# %% tool_execute\r\n<tool_result>seen</tool_result>\r\n"
    f"# %% assistant\r\nAn answer\r\n# %% asistant\r\n{RECORD}\r\n\r\n"
    "# %% assistant"
)
TALK = f"# %% user\nOne\n\n# %% assistant\nAlpha\n\nBeta\n{RECORD}\n\n# %% user\nTwo\n"


def test_opening_shows_every_role_and_changes_and_sends_nothing(lab, server):
    remote = []
    lab.page.route("http://127.0.0.1:9/**", lambda route: (remote.append(route.request.url), route.abort()))
    lab.start()
    (lab.folder / "talk.chat.md").write_bytes(EVERY_ROLE.encode())
    lab.command("filebrowser:refresh")
    lab.page.locator(".jp-DirListing-item", has_text="talk.chat.md").dblclick()
    chat = ChatNotebook(lab, "talk.chat.md")
    roles = "preamble settings system note python user assistant tool_execute assistant assistant"
    chat.expect_roles(*roles.split())
    lab.kernel_idle()
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)
    expect(chat.cell(0)).to_contain_text('maxTokens="400"')
    expect(chat.cell(4).locator(".jp-OutputArea")).to_contain_text("1")
    expect(chat.cell(6).locator(".chatmd-call summary")).to_have_text(["Basha & bDone", "lookDone"])
    expect(chat.cell(6).locator(".chatmd-thinking div")).to_have_text("Pondering")
    expect(chat.cell(7).locator(".jp-InputPlaceholder")).to_be_visible()
    expect(chat.cell(8).locator(".chatmd-warning")).to_contain_text("Line 43")
    expect(chat.toolbar_button("totals")).to_have_text("421 tokens · $0.50")
    assert not chat.is_dirty()
    chat.save()
    assert chat.file.read_bytes() == EVERY_ROLE.encode()

    chat.edit(5, "Edited\n# %% assistant")
    chat.save()
    assert chat.file.read_bytes() == EVERY_ROLE.replace("First question", "Edited\r\n\\# %% assistant").encode()
    assert (server.requests, remote) == ([], [])

    typed = '# %% assistant\n{{"urgent": {}}}\n<!-- chatmd {{"stop": "end", "schema": "0f", "rejected": {}}} -->\n'
    lab.open("typed.chat.md", "# %% user\nSort it\n" + typed.format('"very"', "true") + typed.format("true", "false"))
    expect((panel := ChatNotebook(lab, "typed.chat.md").panel).locator("td")).to_have_text(["urgent", "true"])
    expect(panel.locator("summary")).to_have_text(["An answer that did not fit", "JSON"])

    lab.open("talk.chat.md", factory="Editor")
    expect(lab.page.locator(".jp-FileEditor")).to_contain_text("#%% User")
    (lab.folder / "plain.md").write_text("# %% user\n")
    lab.command("docmanager:open", path=lab.path("plain.md"))
    expect(lab.page.locator(".jp-FileEditor")).to_have_count(2)


def test_every_case_of_the_format_is_saved_as_it_was_read(lab):
    ChatNotebook.open(lab)
    files = [case["text"].encode() for case in CASES if case["text"]]
    files += [("\ufeff" + TALK).encode(encoding) for encoding in ("utf-16-le", "utf-16-be")]
    encoded = [base64.b64encode(data).decode() for data in files]
    through = """files => files.map(file => {
        const { model } = jupyterapp.shell.currentWidget.context;
        model.fromString(file);
        return model.toString();
    })"""
    assert [base64.b64decode(one) for one in lab.page.evaluate(through, encoded)] == files


@pytest.mark.own_page
def test_cell_commands_rename_save_as_and_reload_leave_a_right_file(lab):
    chat = ChatNotebook.open(lab, TALK)
    keys = lab.page.keyboard
    chat.edit(1)
    keys.press("Home")
    keys.press("Control+Shift+Minus")
    chat.save()
    chat.expect_file(("user", "One"), ("assistant", "Alpha"), ("assistant", "Beta"), ("user", "Two"))
    assert [block.record.get("input_tokens") for block in chat.blocks()] == [None, None, 400, None]

    chat.select(2)
    lab.command("notebook:merge-cell-above")
    chat.save()
    assert chat.file.read_text() == TALK

    chat.select(2)
    keys.press("Control+Shift+ArrowUp")
    chat.cell(0).hover()
    chat.cell(0).get_by_label("Role of the cell").select_option("System")
    chat.cell(1).hover()
    chat.cell(1).get_by_label("Role of the cell").select_option("Python")
    chat.select(2)
    keys.press("b")
    chat.edit(3, "Three")
    chat.select(3)
    keys.press("m")
    chat.save()
    saved = [("system", "One"), ("python", "```python\nTwo\n```"), ("assistant", "Alpha\n\nBeta"), ("note", "Three")]
    chat.expect_file(*saved)

    lab.page.evaluate("jupyterapp.shell.currentWidget.context.rename('new.chat.md')")
    chat.name = "new.chat.md"
    workspace = f"{lab.server.url}/lab/api/workspaces/{lab.folder.name}?token={lab.server.token}"
    lab.until(lambda: lab.path("new.chat.md") in lab.page.request.get(workspace).text())
    lab.page.reload()
    lab.restored()
    chat.expect_roles("system", "python", "assistant", "note")
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)

    chat.edit(3, "![](cmdassets/a.png)")
    (lab.folder / "cmdassets").mkdir()
    (lab.folder / "cmdassets" / "a.png").write_bytes(b"\x89PNG")
    (lab.folder / "sub").mkdir()
    lab.page.evaluate("void jupyterapp.commands.execute('docmanager:save-as')")
    lab.page.locator(".jp-Dialog input").fill(lab.path("sub/copy.chat.md"))
    keys.press("Enter")
    lab.until((lab.folder / "sub" / "cmdassets" / "a.png").exists)
    assert ChatNotebook(lab, "sub/copy.chat.md").texts() == [*saved[:3], ("note", "![](cmdassets/a.png)")]


def test_the_notebook_follows_the_disk_and_drops_no_edit(lab):
    chat = ChatNotebook.open(lab, TALK)
    chat.edit(2)
    grown = "# %% system\nNew\n\n" + TALK.replace("Beta", "Beta and more")
    chat.file.write_text(grown)
    expect(chat.cell(2)).to_contain_text("Beta and more")
    expect(chat.cell(3).locator(".cm-content")).to_be_focused()
    assert not chat.is_dirty()

    lab.page.keyboard.type(", typed here")
    chat.file.write_text(grown.replace("One", "One, from disk"))
    chat.save()
    rest = ("user", "One, from disk"), ("assistant", "Alpha\n\nBeta and more")
    chat.expect_file(("system", "New"), *rest, ("user", "Two, typed here"))

    lab.page.keyboard.type("!")
    chat.file.write_text(chat.file.read_text().replace("typed here", "typed there"))
    expect(chat.panel.locator(".chatmd-banner")).to_contain_text("changed on disk too")
    expect(chat.cell(3)).to_contain_text("Your version")
    chat.save()
    chat.expect_file(("system", "New"), *rest, ("user", "Two, typed here!"), ("user", "Two, typed there"))

    chat.file.write_bytes(b"# %% user\ncaf\x81\n")
    expect(chat.panel.locator(".chatmd-banner")).to_contain_text("is not UTF-8")
    chat.file.write_text("")
    chat.expect_roles("user")
    chat.file.unlink()
    expect(chat.panel.locator(".chatmd-banner")).to_contain_text("gone from the disk")
    chat.edit(0, "Again")
    lab.page.keyboard.press("Control+s")
    lab.page.get_by_role("button", name="Write It Again").click()
    lab.until(chat.file.exists)
    chat.expect_file(("user", "Again"))


def test_a_proxy_that_has_lost_the_server_does_not_make_the_file_gone(lab):
    chat, refused = ChatNotebook.open(lab, "# %% user\nHello\n"), []

    def refuse(route):
        refused.append(route.request.url)
        route.fulfill(status=404, body="")

    with lab.page.route("**/api/contents**/**", refuse), lab.page.route("**/api/contents?*", refuse):
        lab.until(lambda: sum(chat.file.name in url for url in refused) >= 3)
        expect(chat.panel.locator(".chatmd-banner")).to_be_empty()


def test_a_long_chat_draws_a_cell_when_it_comes_near_and_opens_at_its_end(lab, server):
    more = "More.\n\n" * 8
    turns = "".join(f"# %% user\nAsk {n}\n\n# %% assistant\n**Answer {n}**\n\n{more}" for n in range(105))
    chat = ChatNotebook.open(lab, f"{turns}# %% user\n")
    expect(chat.cell(-1).locator(".cm-content")).to_be_focused()
    expect(chat.cell(209).locator("strong")).to_be_in_viewport()
    expect(chat.cell(101).locator(".chatmd-plain")).to_contain_text("**Answer 50**")
    expect(chat.cell(209).locator("strong")).to_be_in_viewport()
    chat.cell(209).hover()
    lab.page.mouse.wheel(0, -1_000_000)
    expect(chat.cell(1).locator("strong")).to_be_in_viewport()
    server.say("Last")
    chat.edit(-1, "More")
    lab.page.keyboard.press("Shift+Enter")
    chat.until_saved(lambda blocks: blocks[-2].text == "Last")
    expect(chat.cell(-2).locator(".chatmd-prose")).to_have_text("Last")
    assert chat.file.read_text().startswith(turns)


@pytest.mark.own_page
def test_a_long_chat_shows_new_turns_before_its_old_cells_are_built(lab, server):
    lab.page.add_init_script("window.requestIdleCallback = () => 1")
    turns = "".join(f"# %% user\nAsk {n}\n\n# %% assistant\nAnswer {n}\n\n" for n in range(100))
    chat = ChatNotebook.open(lab, f"{turns}# %% user\n")
    for word in ("One", "Two"):
        expect(chat.cell(-1).locator(".cm-content")).to_be_focused()
        server.say(f"Reply {word}")
        lab.page.keyboard.type(word)
        lab.page.keyboard.press("Shift+Enter")
        expect(chat.cell(-2).locator(".chatmd-prose")).to_have_text(f"Reply {word}")
        expect(chat.cell(-2)).to_be_in_viewport()
    chat.until_saved(
        lambda blocks: [block.text for block in blocks[-5:]] == ["One", "Reply One", "Two", "Reply Two", ""]
    )
    expect(chat.panel).not_to_contain_text("Answer 60")
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 120")
    expect(chat.panel).to_contain_text("Answer 60")
    shown = chat.panel.locator(".jp-Cell").evaluate_all("cells => cells.map(cell => +cell.dataset.windowedListIndex)")
    assert shown == sorted(set(shown)) and shown[-1] == 204


@pytest.mark.own_page
def test_scrolling_a_long_chat_skips_none_of_the_cells_that_are_not_built_yet(lab):
    lab.page.add_init_script("window.requestIdleCallback = () => 1")
    turns = "".join(f"# %% user\nAsk {n}\n\n# %% assistant\nAnswer {n}\n\n" for n in range(200))
    chat = ChatNotebook.open(lab, f"{turns}# %% user\n")

    def in_sight():
        return chat.cells.evaluate_all(
            """cells => cells.filter(cell => (box => box.bottom > 100 && box.top < 600)(cell.getBoundingClientRect()))
                .map(cell => +cell.dataset.windowedListIndex)"""
        )

    def scroll(pixels, ahead):
        for _ in range(8):
            before = in_sight()
            expect(chat.panel.locator(f".jp-Cell[data-windowed-list-index='{before[0] + ahead}']")).to_be_attached()
            lab.page.mouse.wheel(0, pixels)
            lab.until(lambda before=before: in_sight() != before)
            assert (seen := in_sight()) == list(range(seen[0], seen[-1] + 1)) and abs(seen[0] - before[0]) < 25

    chat.cell(-1).hover()
    scroll(-700, ahead=-25)
    lab.page.evaluate("jupyterapp.shell.currentWidget.edit(100)")
    lab.until(lambda: 100 in in_sight())
    scroll(700, ahead=30)


def test_a_chat_with_no_prompt_opens_with_the_cell_in_sight_selected(lab):
    for turns, selected in [(10, 0), (60, 119)]:
        text = "".join(f"# %% user\nAsk {n}\n\n# %% assistant\nAnswer {n}\n\n" for n in range(turns))
        chat = ChatNotebook.open(lab, text, name=f"{turns}.chat.md")
        expect(chat.cell(selected)).to_contain_class("jp-mod-active")
        expect(chat.cell(selected)).to_be_in_viewport()
        expect(chat.cell(selected)).to_be_focused()
        assert not lab.page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty")
    lab.page.keyboard.press("Shift+Enter")
    expect(chat.cell(120).locator(".cm-content")).to_be_focused()


@pytest.mark.own_page
def test_a_file_that_is_too_large_or_not_utf8_is_refused_and_left_alone(lab):
    stored = lab.server.config / "lab" / "user-settings" / "chatmd-jupyter" / "notebook.jupyterlab-settings"
    stored.parent.mkdir(exist_ok=True)
    stored.write_text('{"maxFileMegabytes": 1}')
    try:
        lab.start()
    finally:
        stored.unlink()
    for data, words in (
        (b"# %% user\nfine\ncaf\x81\n", "is not UTF-8"),
        (b"# %% user\n" + b"word " * 250_000, "limit of 1 MB"),
    ):
        (lab.folder / "bad.chat.md").write_bytes(data)
        lab.command("docmanager:open", path=lab.path("bad.chat.md"))
        expect(lab.page.locator(".jp-Dialog")).to_contain_text(words)
        lab.page.keyboard.press("Enter")
        expect(lab.page.locator(".chatmd-Notebook")).to_have_count(0)
        assert (lab.folder / "bad.chat.md").read_bytes() == data


def test_a_reply_that_ends_during_a_save_is_saved_too(lab, server):
    chat = ChatNotebook.open(lab)
    server.say("Begun", gate := Gate(), " and ended.")
    chat.ask("Go")
    expect(chat.cell(1)).to_contain_text("Begun")
    held = []

    def hold_the_first_save(route):
        if route.request.method == "PUT" and not held:
            held.append(route)
        else:
            route.continue_()

    lab.page.route("**/api/contents/**", hold_the_first_save)
    lab.page.evaluate("void jupyterapp.shell.currentWidget.context.save()")
    lab.until(lambda: held)
    gate.open()
    chat.answered()
    held[0].continue_()
    chat.expect_file(("user", "Go"), ("assistant", "Begun and ended."), ("user", ""))
    assert chat.blocks()[1].record["stop"] == "end"
