"""What goes wrong around a chat notebook: typed and shown text is kept, the state is told, and the next turn works."""

import json
import subprocess
import sys
from itertools import cycle

import pytest
from playwright.sync_api import expect

from support.chat_notebook import WRITE_PID, ChatNotebook
from support.faults import FAULTS
from support.scripted import PROTOCOLS, Gate


def stream(chat, server, prompt, shown):
    server.say(shown, gate := Gate(), " and the rest")
    chat.edit(-1, prompt)
    chat.page.keyboard.press("Shift+Enter")
    expect(chat.panel.locator(".chatmd-reply[data-state='streaming']")).to_contain_text(shown)
    return gate


def replies(chat):
    return [(block.text, block.record.get("stop")) for block in chat.blocks() if block.role == "assistant"]


def next_turn_works(chat, server):
    server.say("Works")
    chat.edit(-1, "Next")
    chat.page.keyboard.press("Shift+Enter")
    chat.until_saved(lambda _: replies(chat)[-1:] == [("Works", "end")])


def test_each_fault_on_the_wire_is_told_and_keeps_what_came(lab, server):
    chat = ChatNotebook.open(lab)
    begin = """model => {
        const { model: chat } = jupyterapp.shell.currentWidget.context;
        chat.restore('');
        chat.restore(`model="${model}"\\n# %% user\\nHi\\n`);
        return jupyterapp.commands.execute('chatmd:send', { cell: chat.all[1].id }).then(() => null);
    }"""
    # Each protocol meets each fault in the providers' tests. The page sees no difference between them.
    for protocol, fault in zip(cycle(PROTOCOLS), FAULTS):
        case, before = f"{protocol}, {fault.name}", len(server.requests)
        fault.arrange(server, lab.server.config)
        lab.page.evaluate(begin, protocol)
        for word in fault.words or (() if fault.text else ("empty",)):
            expect(chat.panel.get_by_role("alert"), case).to_contain_text(word, ignore_case=True)
        if fault.text:
            expect(chat.of_role("assistant").locator(".chatmd-prose"), case).to_have_text(fault.text)
        chat.save()
        assert replies(chat) == ([(fault.text, fault.stop)] if fault.text else []), case
        assert len(server.requests) - before == len(fault.replies), case


def test_a_kernel_that_dies_or_is_shut_down_in_mid_stream_leaves_the_text(lab, server):
    chat = ChatNotebook.open(lab, f"# %% python\n{WRITE_PID}\n\n# %% user\n")
    chat.select(0)
    lab.page.keyboard.press("Control+Enter")
    stream(chat, server, "One", "Before the crash")
    chat.kill_kernel()
    expect(chat.cell(2)).to_contain_text("Incomplete")
    expect(chat.cell(2).get_by_role("alert")).to_contain_text("kernel")

    stream(chat, server, "Two", "Before the shutdown")
    lab.command("notebook:shutdown-kernel")
    chat.answered()
    next_turn_works(chat, server)
    crash, shutdown, _ = replies(chat)
    assert crash == ("Before the crash", "incomplete")
    # The server interrupts a kernel before it shuts it down, and either may be heard first.
    assert shutdown in [("Before the shutdown", "stopped"), ("Before the shutdown", "incomplete")]


def test_a_streaming_cell_may_be_moved_and_a_deleted_one_comes_back(lab, server):
    chat = ChatNotebook.open(lab)
    gate = stream(chat, server, "One", "Moved")
    chat.select(1)
    lab.page.keyboard.press("Control+Shift+ArrowDown")
    expect(chat.cell(2)).to_contain_text("Moved")
    gate.open()
    chat.expect_file(("user", "One"), ("user", ""), ("assistant", "Moved and the rest"))
    lab.page.keyboard.press("b")

    stream(chat, server, "Two", "Deleted")
    chat.select(4)
    lab.page.keyboard.type("dd")
    chat.answered()
    assert server.requests[-1].left.wait(30)
    chat.until_saved(lambda _: len(replies(chat)) == 1)
    lab.page.keyboard.press("z")
    expect(chat.cell(4)).to_contain_text("Stopped")
    next_turn_works(chat, server)
    assert replies(chat)[1] == ("Deleted", "stopped")


def test_closing_the_tab_or_reloading_the_page_in_mid_stream_keeps_the_text(lab, server):
    chat = ChatNotebook.open(lab)
    stream(chat, server, "One", "Before closing")
    lab.command("application:close")
    expect(lab.page.locator(".chatmd-Notebook")).to_have_count(0)
    assert replies(chat) == [("Before closing", "stopped")]

    lab.open(chat.name)
    stream(chat, server, "Two", "Before reloading")
    lab.page.keyboard.type("Typed meanwhile")
    lab.page.reload()
    assert server.requests[-1].left.wait(30)
    lab.restored()
    lab.open(chat.name)
    expect(chat.cell(3)).to_contain_text("Before reloading")
    expect(chat.cell(3)).to_contain_text("Incomplete")
    expect(chat.cell(4)).to_contain_text("Typed meanwhile")
    next_turn_works(chat, server)
    assert replies(chat)[1] == ("Before reloading", "incomplete")


def test_a_read_only_file_says_so_and_is_not_written(lab, server):
    def read_only(route):
        # File modes do not bind root, who runs the tests in many a container, so the server's word is changed.
        route.fulfill(json={**route.fetch().json(), "writable": False})

    lab.page.route("**/api/contents/*/talk.chat.md?*", read_only)
    chat = ChatNotebook.open(lab, "# %% user\n")
    expect(chat.panel.locator(".chatmd-banner")).to_contain_text("read-only")
    server.say("Still answered")
    chat.ask("Hi")
    expect(chat.cell(1)).to_contain_text("Still answered")
    chat.answered()
    assert chat.is_dirty()
    assert chat.file.read_text() == "# %% user\n"
    lab.page.unroute_all(behavior="ignoreErrors")


@pytest.mark.own_page
def test_a_kernel_that_lacks_the_package_says_what_to_install(lab, server):
    spec = lab.server.config.parent / "data" / "kernels" / "bare" / "kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    launch = (
        "import sys\n"
        "class Absent:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'chatmd_jupyter': raise ModuleNotFoundError(f'No module named {name!r}')\n"
        "sys.meta_path.insert(0, Absent())\n"
        "from ipykernel.kernelapp import launch_new_instance; launch_new_instance()"
    )
    argv = [sys.executable, "-c", launch, "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Bare", "language": "python"}))
    change = "name => jupyterapp.shell.currentWidget.sessionContext.changeKernel({ name }).then(() => null)"
    try:
        chat = ChatNotebook.open(lab)
        lab.page.evaluate(change, "bare")
    finally:
        spec.unlink()
    expect(chat.panel.locator(".chatmd-banner")).to_contain_text("lacks chatmd-jupyter")
    chat.ask("Hi")
    expect(chat.cell(0).get_by_role("alert")).to_contain_text("Install the package")
    lab.page.evaluate(change, "python3")
    next_turn_works(chat, server)
    expect(chat.panel.locator(".chatmd-banner")).to_be_empty()


def test_beside_a_watcher_each_trigger_gets_one_answer(lab, server):
    server.write_config()
    chat = ChatNotebook.open(lab, "# %% user\n")
    command = [sys.executable, "-m", "chatmd_jupyter", "watch", str(lab.folder)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as watcher:
        try:
            assert "atching" in watcher.stderr.readline()
            gate = stream(chat, server, "One", "From the notebook")
            chat.save()
            gate.open()
            chat.until_saved(lambda _: replies(chat) == [("From the notebook and the rest", "end")])

            server.say("From the watcher", gate := Gate())
            with chat.file.open("a") as file:
                file.write("Two\n\n# %% assistant\n")
            expect(chat.cell(3).locator(".chatmd-prose")).to_have_text("From the watcher")
            chat.select(2)
            lab.page.keyboard.press("Shift+Enter")
            expect(chat.cell(2).get_by_role("alert")).to_contain_text("Another program")
            gate.open()
            chat.until_saved(lambda _: replies(chat)[1:] == [("From the watcher", "end")])
            chat.expect_roles("user", "assistant", "user", "assistant", "user")
            assert len(server.requests) == 2
        finally:
            watcher.terminate()
