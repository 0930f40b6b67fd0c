"""`chatmd watch`, as real processes. A save that must not trigger is followed by one that must, and that is awaited."""

import itertools
import signal

from chatmd_jupyter.document.text import read
from support.command import Command, holds
from support.lab import until
from support.scripted import Fail, Gate

counter = itertools.count()


def opened(prompt):
    return f"# %% user\n{prompt}\n\n# %% assistant\n"


def save_by_rename(path, text):
    (copy := path.with_name("copy.tmp")).write_text(text)
    copy.replace(path)


def caught_up(folder):
    """Once a new file is answered, the saves before it have been seen."""
    (path := folder / f"zz{next(counter)}.chat.md").write_text(opened("ping"))
    holds(path, '"stop": "end"')


def prompts(server):
    return [request.prompt for request in server.requests if request.prompt != "ping"]


def test_only_a_newly_added_marker_is_answered(server, tmp_path):
    old, chat = tmp_path / "old.chat.md", tmp_path / "a.chat.md"
    old.write_text(opened("there at the start"))
    chat.write_text("# %% user\nfirst\n")
    server.default = lambda request: f"Re {request.prompt}"
    with Command("watch", tmp_path).says("Watching") as watch:
        old.write_text(opened("there at the start, and edited"))
        caught_up(tmp_path)
        old.rename(tmp_path / "renamed.chat.md")
        for name in ("notes.md", ".hidden.chat.md", ".ipynb_checkpoints/a.chat.md"):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(opened(name))
        (tmp_path / "broken.chat.md").write_bytes(b"# %% user\ncaf\x81\n# %% assistant\n")
        watch.says("broken.chat.md is not UTF-8")

        save_by_rename(chat, "# %% user\nfirst\n#%% Assistant \t\n\n ")
        holds(chat, '"stop": "end"')
        (deep := tmp_path / "new" / "folder" / "b.chat.md").parent.mkdir(parents=True)
        deep.write_text(opened("deep"))
        holds(deep, "Re deep")

        caught_up(tmp_path)
        chat.write_text(opened("first"))  # The reply is deleted.
        caught_up(tmp_path)
        server.say(Fail(401))
        chat.write_text(opened("first") + opened("second"))
        watch.says("key")
        chat.write_text(opened("first") + opened("second, reworded"))
        caught_up(tmp_path)
        assert prompts(server)[:2] == ["first", "deep"] and len(prompts(server)) == 3

        chat.write_text("# %% user\nthird\n")
        caught_up(tmp_path)
        chat.write_text(opened("third"))
        holds(chat, "Re third")
        watch.process.send_signal(signal.SIGINT)
        assert watch.wait() == 0
    assert "Traceback" not in watch.err


def test_one_trigger_gets_one_request_from_two_watchers_and_a_run(server, tmp_path):
    chat = tmp_path / "a.chat.md"
    chat.write_text("")
    with Command("watch", tmp_path) as one, Command("watch", chat) as two:
        one.says("Watching"), two.says("Watching")

        server.say(gate := Gate(), "Once")
        chat.write_text(opened("answered"))
        assert gate.reached.wait(60)
        assert Command("run", chat).wait() == 1
        gate.open()
        holds(chat, '"stop": "end"')

        server.say(gate := Gate(), Fail(401))
        chat.write_text(chat.read_text() + "failed\n# %% assistant\n")
        assert gate.reached.wait(60)
        caught_up(tmp_path)
        gate.open()
        assert server.requests[1].done.wait(60)
        caught_up(tmp_path)

        server.say("Unwanted", Gate())
        chat.write_text(before := chat.read_text() + opened("cancelled"))
        holds(chat, "Unwanted")
        chat.write_text(before)
        assert server.requests[-1].left.wait(60)
        caught_up(tmp_path)
        assert chat.read_text() == before

        server.say("By run")
        chat.write_text("# %% user\nby run\n")
        assert Command("run", chat).wait() == 0
        caught_up(tmp_path)
    assert [prompt.split()[-1] for prompt in prompts(server)] == ["answered", "failed", "cancelled", "run"]
    assert "Unwanted" in one.out + two.out


def test_a_marker_added_in_mid_stream_is_answered_next_and_ending_the_watch_keeps_the_reply(server, tmp_path):
    chat = tmp_path / "a.chat.md"
    with Command("watch", chat).says("Watching") as watch:
        server.say("One", gate := Gate(), " two")
        server.say("Three", Gate())
        chat.write_text(opened("first"))
        holds(chat, "One")
        save_by_rename(chat, chat.read_text() + "\n\n" + opened("second"))
        gate.open()
        holds(chat, "Three")
        watch.process.terminate()
        assert watch.wait() == 0
    assert [block.text for block in read(chat).blocks] == ["first", "One two", "second", "Three", ""]
    assert read(chat).blocks[3].record["stop"] == "stopped"
    assert server.requests[1].turns[1] == ("assistant", "One two")


def test_a_stale_buffer_that_is_saved_after_the_end_sends_nothing_and_loses_nothing(server, tmp_path):
    chat = tmp_path / "a.chat.md"
    server.say("First half, ", gate := Gate(), "second half.")
    with Command("watch", tmp_path).says("Watching") as watch:
        chat.write_text(opened("Why?"))
        holds(chat, "First half")
        stale = chat.read_text()
        gate.open()
        holds(chat, '"stop": "end"')
        caught_up(tmp_path)
        save_by_rename(chat, f"Title\n{stale}")
        watch.says("whole again")
        assert [block.text for block in read(chat).blocks] == ["Why?", "First half, second half.", ""]
        save_by_rename(chat, "Title\n" + opened("Why?"))
        watch.says("no longer in the file")
        caught_up(tmp_path)
    assert "First half, second half." in watch.out and "Why?" not in watch.out and prompts(server) == ["Why?"]


def test_a_buffer_from_two_turns_ago_has_its_reply_mended_and_the_later_one_printed(server, tmp_path):
    chat = tmp_path / "a.chat.md"
    server.say("First half, ", gate := Gate(), "second half.")
    with Command("watch", tmp_path).says("Watching") as watch:
        chat.write_text(opened("Why?"))
        holds(chat, "First half")
        stale = chat.read_text()
        gate.open()
        holds(chat, '"stop": "end"')
        caught_up(tmp_path)
        server.say("The later one.")
        save_by_rename(chat, f"{chat.read_text()}And?\n\n# %% assistant\n")
        until(lambda: chat.read_text().count('"stop": "end"') == 2)
        caught_up(tmp_path)
        save_by_rename(chat, stale)
        watch.says("whole again").says("no longer in the file")
        caught_up(tmp_path)
    assert [block.text for block in read(chat).blocks] == ["Why?", "First half, second half.", ""]
    assert watch.out.index("your prompt <==\nAnd?") < watch.out.index("The later one.")
    assert prompts(server) == ["Why?", "And?"]
