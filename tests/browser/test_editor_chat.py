"""Chatting in JupyterLab's text editor."""

import os

import psutil
import pytest
from playwright.sync_api import expect

from chatmd_jupyter.document.text import loads, read
from support.command import LOUD, Command
from support.scripted import Call, Fail, Gate, Think


def model_text(lab):
    return lab.page.evaluate("jupyterapp.shell.currentWidget.context.model.toString()")


def texts(lab):
    return [block.text for block in loads(model_text(lab)).blocks]


def open_editor(lab, text):
    lab.open("a.chat.md", text, factory="Editor")
    lab.page.locator(".chatmd-Editor .cm-content").click()
    lab.page.keyboard.press("Control+End")
    return lab.folder / "a.chat.md"


def ended(lab, server, requests):
    lab.until(lambda: len(server.requests) == requests, timeout=60)
    expect(lab.page.locator(".chatmd-editor-status")).to_have_attribute("data-busy", "false")


def shows(lab, text):
    expect(lab.page.locator(".chatmd-Editor .cm-content")).to_contain_text(text, timeout=60_000)


@pytest.fixture
def tools(lab, server):
    server.write_config(lab.server.config, mcp_servers=LOUD)
    settings = lab.server.config / "lab" / "user-settings" / "chatmd-jupyter" / "editor.jupyterlab-settings"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text('{"tools": ["loud"]}')
    yield
    settings.unlink()


@pytest.mark.own_page
def test_a_typed_marker_is_answered_while_the_user_types_on(lab, server, tools):
    path = open_editor(lab, "# %% user\r\nWhy?\r\n")
    keys, status = lab.page.keyboard, lab.page.locator(".chatmd-editor-status")
    assert lab.server.api("kernels") == []

    server.say(Think("Hm"), "One 😀", gate := Gate(), " two\n# %% user\n")
    keys.type("# %% Assistant")
    shows(lab, "One 😀")
    expect(status).to_contain_text("is answering")
    keys.type("And then?")
    keys.press("Control+Home")
    keys.type("Title\n")
    server.say("Three", Gate())
    keys.press("Shift+Enter")
    gate.open()
    shows(lab, "Three")
    assert server.requests[1].turns == [("user", "Why?"), ("assistant", "One 😀 two\n# %% user"), ("user", "And then?")]

    status.get_by_role("button", name="Stop").click()
    ended(lab, server, 2)
    doc = read(path)
    assert [block.text for block in doc.blocks] == ["Why?", "One 😀 two\n# %% user", "And then?", "Three", ""]
    assert [block.record.get("stop") for block in doc.blocks] == [None, "end", None, "stopped", None]
    assert (doc.preamble, doc.blocks[1].thinking) == ("Title\r\n", "Hm")
    assert path.read_bytes() == model_text(lab).replace("\n", "\r\n").encode()

    server.say(Call("loud__shout", {"word": "hello"}))
    server.say("Again.", Call("loud__shout", {"word": "never"}))
    keys.type("Shout")
    keys.press("Shift+Enter")
    banner = lab.page.locator(".chatmd-editor-banner")
    banner.get_by_role("button", name="Approve").click()
    expect(banner).to_contain_text("word: never")
    keys.press("Control+.")
    ended(lab, server, 4)
    roles = [block.role for block in read(path).blocks[4:]]
    assert roles == ["user", "assistant", "tool_execute", "assistant", "tool_execute", "user"]
    assert "HELLO" in path.read_text() and "NEVER" not in path.read_text()

    server.say("Unwanted", Gate())
    keys.type("More")
    keys.press("Shift+Enter")
    shows(lab, "Unwanted")
    for _ in range(4):
        keys.press("Shift+ArrowUp")
    keys.press("Backspace")
    assert server.requests[4].left.wait(30)
    ended(lab, server, 5)
    assert model_text(lab).endswith("More\n\n# %% assistant\n")

    assert len(lab.server.api("kernels")) == 1
    lab.command("application:close")
    lab.until(lambda: lab.server.api("kernels") == [])
    assert len(server.requests) == 5


def test_failures_questions_and_a_watcher_cost_no_second_request(lab, server, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("far away")
    start = f"# %% user\n[#file]({outside})\n\n# %% assistant\nSeen.\n\n# %% user\nWhy?\n"
    path = open_editor(lab, start)
    keys, banner = lab.page.keyboard, lab.page.locator(".chatmd-editor-banner")
    with Command("watch", lab.folder).says("Watching"):
        server.say(Fail(401))
        keys.press("Shift+Enter")
        expect(banner).to_contain_text("outside this chat's folder", timeout=60_000)
        keys.press("Alt+Enter")
        expect(banner.get_by_role("button", name="Leave out")).to_be_focused()
        keys.press("Shift+Tab")
        expect(banner.get_by_role("button", name="Send")).to_be_focused()
        keys.press("Enter")
        expect(banner).to_have_attribute("data-kind", "error")
        ended(lab, server, 1)
        assert "far away" in server.requests[0].turns[0][1]
        assert path.read_text() == model_text(lab) == f"{start}\n# %% assistant\n"

        server.say("Half", Gate())
        keys.press("Enter")
        keys.press("Shift+Enter")
        shows(lab, "Half")
        expect(banner).to_be_hidden()
        keys.type("Typed")
        lab.until(lambda: "Typed" in path.read_text())
        refused = Command("run", path)
        assert refused.wait() == 1 and "Another program" in refused.err

        assert len(lab.server.api("kernels")) == 1
        children = psutil.Process(lab.server.process.pid).children(recursive=True)
        next(child for child in children if os.getsid(child.pid) == child.pid).kill()
        expect(banner).to_contain_text("kernel stopped")
        reply = lab.until(lambda: read(path).blocks[3:])[0]
        assert (reply.text, reply.record["stop"]) == ("Half", "incomplete")

        server.say("Whole")
        keys.press("Shift+Enter")
        ended(lab, server, 3)
        assert texts(lab)[3:] == ["Half", "Typed", "Whole", ""]
    assert len(server.requests) == 3
    lab.page.reload()
    lab.until(lambda: lab.server.api("kernels") == [])


def test_undo_never_leaves_a_reply_inside_its_prompt(lab, server):
    open_editor(lab, "# %% user\n")
    server.say("Because")
    lab.page.keyboard.type("Why?")
    lab.page.keyboard.press("Shift+Enter")
    ended(lab, server, 1)
    lab.page.keyboard.type("Next")
    for _ in range(3):
        lab.page.keyboard.press("Control+z")
    assert texts(lab) == ["Why?", "Because", ""]


def test_a_reworded_prompt_is_told_and_closing_in_mid_reply_keeps_the_text_without_an_error(lab, server):
    path, keys = open_editor(lab, "# %% user\nFrance?"), lab.page.keyboard
    server.say(gate := Gate(), "Paris.")
    keys.press("Shift+Enter")
    lab.until(gate.reached.is_set, timeout=60)
    keys.press("Control+Home")
    keys.press("ArrowDown")
    keys.type("Not ")
    gate.open()
    ended(lab, server, 1)
    assert "the answer to: France?" in read(path).blocks[1].record["notices"][0]

    server.say("Half a reply", Gate())
    keys.press("Control+End")
    keys.type("Spain?")
    keys.press("Shift+Enter")
    shows(lab, "Half a reply")
    lab.page.locator(".lm-TabBar-tab.jp-mod-current .lm-TabBar-tabCloseIcon").click()
    expect(lab.page.locator(".chatmd-Editor")).to_have_count(0)
    lab.until(lambda: lab.server.api("kernels") == [])
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)
    assert (read(path).blocks[3].text, read(path).blocks[3].record["stop"]) == ("Half a reply", "stopped")
