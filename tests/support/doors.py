"""The five doors, driven alike. `ask` and `carry_on` return what the user was told went wrong, if anything."""

import contextlib
import io
from itertools import groupby

import chatmd_jupyter as cm
from chatmd_jupyter.cli import main
from chatmd_jupyter.stores.cells.saved import stored_reply

CONTINUE = "\n# %% assistant\n"


def turns_of(document, folder):
    """Each block's text, and each reply as a saved output would hold it, less when it came and how long it took."""
    turns = []
    for is_reply, run in groupby(document.blocks, lambda block: block.role in ("assistant", "tool_execute")):
        if not is_reply:
            turns += [(block.role, block.text) for block in run if block.text]
        elif (reply := stored_reply(list(run), folder))["steps"]:
            del reply["record"]["seconds"], reply["record"]["time"]
            turns.append(reply)
    return turns


class Door:
    """Keeps its chat in a file, which starts with the `system` prompt. `tools` are MCP servers."""

    def __init__(self, kernel, page, system="", tools=()):
        self.kernel, self.page, self.system, self.tools = kernel, page, system, list(tools)
        self.path = kernel.folder / f"{type(self).__name__}.chat.md"
        self.path.write_text(f"# %% system\n{system}\n\n" if system else "")

    def ask(self, prompt):
        return self.answer(f"{self.so_far()}# %% user\n{prompt}\n")

    def carry_on(self):
        return self.answer(self.so_far())

    def so_far(self):
        """Up to the last reply: a prompt that failed is typed over."""
        blocks = list(cm.loads(self.path.read_text()).blocks)
        while blocks and (blocks[-1].is_empty or blocks[-1].role == "user"):
            blocks.pop()
        return "".join(block.source for block in blocks).rstrip("\n") + "\n\n"

    def turns(self):
        return turns_of(cm.loads(self.so_far()), self.path.parent)


class Python(Door):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.path.unlink()
        self.chat = cm.Chat(file=self.path, system=self.system, tools=self.tools)

    def ask(self, prompt):
        try:
            return str(self.chat.ask(prompt).error or "")
        except cm.ChatError as error:
            return str(error)

    def carry_on(self):
        return str(self.chat.carry_on().error or "")

    def turns(self):
        return turns_of(self.chat.document, self.path.parent)


class Command(Door):
    def answer(self, text):
        self.path.write_text(text + CONTINUE)
        with contextlib.redirect_stderr(said := io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            main(["run", str(self.path), *(f"--tool={tool}" for tool in self.tools)])
        return said.getvalue().partition("chatmd: ")[2]


class Magic(Door):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        if self.system or self.tools:
            self.kernel.run(f"%chat system {self.system}\n%chat tool {' '.join(self.tools)}")

    def ask(self, prompt):
        return self.kernel.run(f"%%chat\n{prompt}").error

    def carry_on(self):
        return self.kernel.run("%chat continue").error

    def turns(self):
        self.kernel.run(f"%chat save {self.path.name} --force")
        return super().turns()


class ChatNotebook(Door):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        if self.tools:
            self.kernel.run(f"%chat tool {' '.join(self.tools)}")

    def answer(self, text):
        ended = []
        answerers = {"text": lambda: {"text": text, "notices": []}, "finish": lambda outcomes: ended.extend(outcomes)}
        called = self.page.call("answering.answer", answerers, path=str(self.path), models=[])
        if not ended:
            return called.outcome["error"]
        *kept, last = cm.loads(text).blocks
        # A continued block comes back whole.
        kept += [last] if last.role != "assistant" else []
        self.path.write_text("".join(block.source for block in kept) + "\n" + ended[0]["text"])
        return ended[0]["error"] or ""


class TextEditor(Door):
    def answer(self, text):
        answerers = {"save": lambda: True, "reworded": lambda: False, "finish": lambda: True}
        called = self.page.call("editor.answer", answerers, path=str(self.path), text=text + CONTINUE, tools=self.tools)
        settled, own = text + CONTINUE, ""
        for edit in (edit for message in called.messages for edit in message.get("edits", [])):
            if edit["kind"] == "begin":
                settled, own = settled + own + edit["lead"], edit["text"]
            elif edit["kind"] != "close":
                own = edit["text"] if edit["kind"] == "settle" else own + edit["text"]
        self.path.write_text(f"{settled}{own}\n")
        return called.outcome.get("error") or called.outcome["result"]["error"] or ""


DOORS = (Python, Command, Magic, ChatNotebook, TextEditor)
