"""The streamer, with the test as the user who edits the file between two of its steps."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import chatmd_jupyter as cm
from chatmd_jupyter.document.text import read
from chatmd_jupyter.engine.conversation import Conversation
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.stores.file import FileStore
from support.lab import until
from support.scripted import Call, Cut, Fail, Gate, Stop, Think

OPEN = "# %% user\nWhy?\n\n# %% assistant\n"


@pytest.fixture
def chat(tmp_path):
    (path := tmp_path / "a.chat.md").write_text(OPEN)
    return path


class Stream:
    """A turn whose events the test reads."""

    def __init__(self, path, **options):
        self.store = FileStore(path)
        self.turn = Conversation(self.store, Host(), Options(**options)).ask()
        self.path, self.events = path, iter(self.turn)

    def until(self, text):
        assert any(text in self.path.read_text() for _ in self.events)
        return self

    def until_asked(self, gate):
        assert any(gate.reached.is_set() for _ in self.events)
        return self

    def finish(self):
        list(self.events)
        return self.turn.reply


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def blocks(path):
    return [(block.role, block.text) for block in read(path).blocks]


def shout(word: str) -> str:
    """Say it louder."""
    return word.upper()


def test_the_finished_file_is_the_transcript_and_a_new_prompt(server, chat):
    server.say(
        Think("Hm.\n# %% user\n"), "\n\nLet me see.\n", Call("shout", {"word": "a"}), Call("shout", {"word": "b"})
    )
    server.say(Call("shout", {"word": "c"}))
    server.say("Done:\r\n# %% assistant\n<!-- chatmd {} -->\n\\# %% user\n  €  \n\n", chunk=1, delay=0.003)
    reply = Stream(chat, tools=[shout], allow=["shout"]).finish()
    roles = ["assistant", "tool_execute", "tool_execute", "assistant", "tool_execute", "assistant"]
    assert [block.role for block in reply.transcript] == roles
    prompt = cm.loads(OPEN).blocks[0]
    assert chat.read_text() == cm.dumps(cm.Document().with_blocks([prompt, *reply.transcript, cm.Block.new("user")]))
    assert os.listdir(chat.parent) == [chat.name]


def test_a_reply_reads_as_incomplete_until_it_ends_and_forges_no_block(server, chat):
    server.say(Think("Hm"), "One\n# %% user\nTwo", gate := Gate(), " three", chunk=1)
    stream = Stream(chat).until("Two")
    _, reply = read(chat).blocks
    assert (reply.thinking, reply.text, reply.record["stop"]) == ("Hm", "One\n# %% user\nTwo", "incomplete")
    gate.open()
    stream.finish()
    assert read(chat).blocks[1].record["stop"] == "end"
    assert "incomplete" not in chat.read_text()


def test_random_edits_between_steps_lose_no_character_and_double_no_token(server, tmp_path):
    words = [f" w{number}." for number in range(12)]
    gates = {seed: [Gate() for _ in words] for seed in range(16)}
    server.default = lambda request: list(zip(gates[int(request.prompt.split()[-1])], words, strict=True))

    def play(seed):
        chance, path = random.Random(seed), tmp_path / f"{seed}.chat.md"
        older = f"# %% user\nBefore\n\n# %% assistant\n{''.join(words)}\n\n"
        path.write_text(f"Title\n\n{older}# %% user\nSeed {seed}\n\n# %% assistant\n")
        stream, typed = Stream(path).until_asked(gates[seed][0]), []
        for step, gate in enumerate(gates[seed]):
            for _ in range(chance.randrange(3)):
                text, key = path.read_text(), chr(0x4E00 + len(typed))
                typed.append(key)
                anchor = chance.choice(["Title", "Before", "Seed", " w3.", None, None])
                if anchor is None or (anchor == " w3." and step == 0):
                    text += chance.choice([key, f"\n{key}\n", f"\n\n# %% user\n{key}", f"\n# %% note\n{key}\n"])
                else:
                    text = text.replace(anchor, anchor + key, 1)
                saved = path.with_suffix(".tmp") if chance.random() < 0.5 else path
                saved.write_text(text)
                saved.replace(path)
            gate.open()
            stream.until("-->\n" + "".join(words[: step + 1]) if step < len(words) - 1 else "")
        assert stream.finish().whole
        assert [path.read_text().count(key) for key in typed] == [1] * len(typed)
        replies = [block for block in read(path).blocks if block.role == "assistant"]
        assert [len(replies), replies[1].text, replies[1].record["stop"]] == [2, "".join(words), "end"]

    with ThreadPoolExecutor(len(gates)) as pool:
        list(pool.map(play, gates))


@pytest.mark.parametrize("mode", ["a", "r+"])
def test_a_save_that_began_before_a_rewrite_and_ends_after_it_is_kept(server, chat, mode):
    server.say("One", first := Gate(), " two", second := Gate(), " three")
    stream = Stream(chat).until("One")
    edit(chat, "One", "One\n# %% user\n")
    saved = "Typed" if mode == "a" else f"Title\n{chat.read_text()}Typed"
    editor = chat.open(mode)

    def finish_saving():
        until(lambda: "One two" in chat.read_text())
        with editor:
            editor.write(saved)

    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(finish_saving)
        first.open()
        stream.until("One two")
        saving.result()
    second.open()
    assert stream.finish().whole
    assert blocks(chat) == [("user", "Why?"), ("assistant", "One two three"), ("user", "Typed")]


@pytest.mark.parametrize(
    "left",
    [
        "# %% user\nA\n# %% assistant\nSure thing, old\n# %% user\nB\n# %% assistant\n",
        "# %% user\nA\n# %% assistant\nSure thing, old\n",
        "# %% user\nA\n# %% assistant\nSure thing, old\n# %% user\nB\n# %% assistant\nSure, edited\n",
        "",
        None,
    ],
    ids=["reply deleted", "turn deleted", "reply edited", "file emptied", "file deleted"],
)
def test_taking_the_text_away_cancels_and_nothing_more_is_written(server, chat, left):
    chat.write_text("# %% user\nA\n# %% assistant\nSure thing, old\n# %% user\nB\n# %% assistant\n")
    server.say("Sure thing", Gate(), ", new")
    stream = Stream(chat).until("-->\nSure thing")
    chat.unlink() if left is None else chat.write_text(left)
    assert (stream.finish().stop_reason, stream.store.gone) == ("stopped", True)
    assert server.requests[0].left.wait(30)
    assert (chat.read_text() if chat.exists() else None) == left


def test_the_reply_is_found_after_the_user_deletes_its_mark_and_changes_the_line_ends(server, chat):
    server.say("One\nTwo", gate := Gate(), "\nThree")
    stream = Stream(chat).until("Two")
    chat.write_bytes(b"# %% user\r\nWhy?\r\n# %% assistant\r\nOne\r\nTwo\r\n")
    gate.open()
    stream.finish()
    assert blocks(chat) == [("user", "Why?"), ("assistant", "One\nTwo\nThree"), ("user", "")]
    assert b"\n" not in chat.read_bytes().replace(b"\r\n", b"")


def test_first_tokens_go_into_the_block_that_triggered_them(server, chat):
    chat.write_text("# %% user\nFailed\n# %% assistant\n" + OPEN)
    server.say(gate := Gate(), "Because")
    stream = Stream(chat).until_asked(gate)
    chat.write_text(
        "# %% user\nFailed\n# %% assistant\n# %% user\nWhy so?\n# %% assistant\n# %% user\nB\n# %% assistant"
    )
    gate.open()
    stream.finish()
    assert [text for _, text in blocks(chat)] == ["Failed", "", "Why so?", "Because", "B", ""]


def test_deleting_the_marker_before_the_first_token_cancels(server, chat):
    chat.write_text("# %% user\nFailed\n# %% assistant\n" + OPEN)
    server.say(gate := Gate(), "Because")
    stream = Stream(chat).until_asked(gate)
    edit(chat, OPEN, "")
    assert stream.finish().stop_reason == "stopped"
    assert chat.read_text() == "# %% user\nFailed\n# %% assistant\n"


def test_a_file_that_is_missing_for_the_length_of_a_save_is_not_given_up(server, chat):
    server.say("One", gate := Gate(), " two")
    stream = Stream(chat).until("One")
    backup = chat.rename(chat.with_suffix(".bak"))
    gate.open()
    threading.Timer(0.5, backup.rename, [chat]).start()
    assert stream.finish().whole
    assert blocks(chat)[1] == ("assistant", "One two")


def test_tokens_are_appended_to_an_untouched_file(server, chat):
    server.say("One", first := Gate(), " two", second := Gate(), " three")
    with chat.open() as reader:
        stream = Stream(chat).until("One")
        first.open()
        stream.until("two")
        assert reader.read().endswith("One two"), "The file was replaced, which costs as much as it is long."
    second.open()
    assert stream.finish().whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encoding_line_ends_mode_and_symlink_are_kept(server, chat, encoding):
    start = "\ufeffЗаметки\r\n\r\n#%% User\r\nПочему?\r\n# %% ASSISTANT  "
    chat.write_bytes(start.encode(encoding))
    chat.chmod(0o640)
    (link := chat.with_name("связь.chat.md")).symlink_to(chat)
    server.say("Да\nи 😀", delay=0.03, chunk=1)
    assert Stream(link).finish().whole
    text = chat.read_bytes().decode(encoding)
    assert text.startswith(f"{start}\r\nДа\r\nи 😀\r\n<!-- chatmd ")
    assert text.endswith(" -->\r\n\r\n# %% user\r\n")
    assert (link.is_symlink(), chat.stat().st_mode & 0o777) == (True, 0o640)
    assert server.requests[0].turns == [("user", "Почему?")]


@pytest.mark.parametrize("text", [OPEN, "# %% user\nWhy?"])
def test_a_failed_request_leaves_the_file_as_it_was(server, chat, text):
    chat.write_text(text)
    server.say(Fail(401))
    assert Stream(chat).finish().error
    assert chat.read_text() == text


def test_a_cut_stream_keeps_its_text_and_is_continued_in_the_next_block(server, chat):
    server.say("```python\nx = 1\n", Cut())
    assert Stream(chat).finish().error
    assert (blocks(chat)[1], read(chat).blocks[1].record["stop"]) == (("assistant", "```python\nx = 1"), "incomplete")
    edit(chat, "-->\n\n# %% user\n", "-->\n\n# %% assistant\n")
    server.say("y = 2\n```", Stop("length"))
    Stream(chat, model="anthropic").finish()
    chat.write_text(chat.read_text() + "Thanks")
    Stream(chat).finish()
    assert server.requests[-1].turns[1] == ("assistant", "```python\nx = 1\ny = 2\n```")


def test_an_empty_result_block_runs_the_call_before_it(server, chat):
    call = '<tool_call>\n<tool_name>shout</tool_name>\n<param name="word">hi</param>\n</tool_call>'
    chat.write_text(f"{OPEN}{call}\n\n# %% tool_execute\n")
    server.say("It is HI.")
    assert Stream(chat, tools=[shout], allow=["shout"]).finish().whole
    assert [role for role, _ in blocks(chat)] == ["user", "assistant", "tool_execute", "assistant", "user"]
    assert "HI" in blocks(chat)[2][1]


def test_leaving_the_loop_early_ends_the_turn_in_the_file_and_frees_it(server, chat):
    server.say("One", Gate(), " two")
    Stream(chat).until("One").events.close()
    assert read(chat).blocks[1].record["stop"] == "stopped"
    cm.Chat(file=chat).ask("Again")
    assert [role for role, _ in blocks(chat)] == ["user", "assistant", "user", "assistant", "user"]


def test_asking_creates_the_file_unless_nothing_comes(server, tmp_path):
    path = tmp_path / "new.chat.md"
    server.say(Fail(401))
    with pytest.raises(cm.ChatError):
        cm.Chat(file=path).ask("Hi")
    assert not path.exists()
    server.say("Hello")
    cm.Chat(file=path).ask("Hi\n# %% assistant")
    assert blocks(path) == [("user", "Hi\n# %% assistant"), ("assistant", "Hello"), ("user", "")]


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [
        (OPEN.encode(), 0o444, "read-only"),
        (b"# %% user\nA\n# %% assistant\nB\n# %% user\n", 0o644, "no open turn"),
        (b"## %% user\nA\n", 0o644, "line 1"),
        (b"# %% user\ncaf\x81\n# %% assistant\n", 0o644, "Save it as UTF-8"),
        (b"# %% user\n[#file](gone.py)\n", 0o644, "gone.py"),
    ],
)
def test_a_file_that_cannot_be_answered_is_refused_before_anything_is_sent(server, chat, content, mode, message):
    chat.write_bytes(content)
    chat.chmod(mode)
    with pytest.raises(cm.ChatError, match=message):
        Stream(chat).finish()
    assert (chat.read_bytes(), server.requests) == (content, [])


def test_a_reply_under_a_changed_prompt_says_what_it_answers(server, chat):
    chat.write_text("# %% user\nThe capital of France?\n# %% assistant\n")
    server.say(gate := Gate(), "Paris.")
    stream = Stream(chat).until_asked(gate)
    edit(chat, "France", "Spain")
    gate.open()
    [notice] = stream.finish().notices
    assert notice.endswith("the answer to: The capital of France?")
    assert (read(chat).blocks[1].text, read(chat).blocks[1].record["notices"]) == ("Paris.", [notice])


def test_a_turn_that_is_added_below_cancels_nothing(server, chat):
    server.say("One", gate := Gate(), " two")
    stream = Stream(chat).until("One")
    chat.write_text(chat.read_text() + "\n\n# %% user\nPasted\n\n# %% assistant\nOne more\n")
    gate.open()
    assert stream.finish().whole
    assert blocks(chat)[1:] == [("assistant", "One two"), ("user", "Pasted"), ("assistant", "One more")]


def test_a_buffer_that_was_read_in_mid_reply_and_saved_later_cuts_nothing(server, chat):
    server.say("One ", first := Gate(), "two.", Call("shout", {"word": "a"}))
    server.say("Three ", second := Gate(), "four.")
    stream = Stream(chat, tools=[shout], allow=["shout"]).until("One")
    stale = chat.read_text()
    first.open()
    stream.until("Three")
    chat.write_text(f"My title\n{stale}")
    second.open()
    assert stream.finish().stop_reason == "end"
    assert [role for role, _ in blocks(chat)] == ["user", "assistant", "tool_execute", "assistant", "user"]
    assert chat.read_text().startswith("My title") and "One two." in chat.read_text()
    assert blocks(chat)[3] == ("assistant", "Three four.")


@pytest.mark.parametrize("name", ["b.chat.md", "old/a.chat.md"])
def test_a_reply_follows_a_file_that_is_moved(server, chat, name):
    server.say("One ", gate := Gate(), "two.")
    stream = Stream(chat).until("One")
    (chat.parent / "old").mkdir()
    moved = chat.rename(chat.parent / name)
    gate.open()
    assert str(moved) in stream.finish().notices[0]
    assert blocks(moved)[1] == ("assistant", "One two.") and not chat.exists()


def test_a_chat_that_was_moved_fetches_its_assets_and_no_other_file(server, tmp_path):
    cm.Chat(file=tmp_path / "a.chat.md", variables={"x": "described"}).ask("[#var](x)")
    (tmp_path / "cmdassets" / "0123456789abcdef.txt").write_text("not named after its content")
    (tmp_path / "new").mkdir()
    moved = (tmp_path / "a.chat.md").rename(tmp_path / "new" / "a.chat.md")
    cm.Chat(file=moved).ask("What of cmdassets/0123456789abcdef.txt?")
    assert "described" in str(server.requests[-1])
    assert len(os.listdir(moved.parent / "cmdassets")) == 1
