"""A chat notebook in the page, as a user drives it."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass

from playwright.sync_api import expect

from chatmd_jupyter.document.text import read
from support.lab import Lab
from support.steps import Gate

PANEL = ".chatmd-Notebook:has(.jp-Notebook:visible)"
WRITE_PID = "import os, pathlib; pathlib.Path('pid').write_text(str(os.getpid()));"
TURNS = "jupyterapp.shell.currentWidget.chat.turns.length"
AT_REST = f"{TURNS} === 0 && !jupyterapp.shell.currentWidget.context.model.dirty"


@dataclass
class ChatNotebook:
    lab: Lab
    name: str

    @classmethod
    def open(cls, lab, text="", name="talk.chat.md"):
        lab.open(name, text)
        return cls(lab, name)

    @property
    def page(self):
        return self.lab.page

    @property
    def file(self):
        return self.lab.folder / self.name

    @property
    def panel(self):
        return self.page.locator(PANEL)

    @property
    def cells(self):
        return self.panel.locator(".jp-Cell")

    def cell(self, index):
        return self.cells.nth(index)

    def of_role(self, role):
        return self.panel.locator(f".jp-Cell[data-chatmd-role='{role}']")

    def expect_roles(self, *roles):
        shown = "cells => cells.map(cell => cell.dataset.chatmdRole)"
        with suppress(AssertionError):
            self.lab.until(lambda: self.cells.evaluate_all(shown) == list(roles))
        assert self.cells.evaluate_all(shown) == list(roles)

    def select(self, index):
        """Make a cell the active one, in command mode."""
        self.cell(index).locator(".jp-InputPrompt").click()
        expect(self.cell(index)).to_be_focused()

    def edit(self, index, text=None):
        """Put the cursor at the end of a cell, or replace its text."""
        self.select(index)
        self.page.keyboard.press("Enter")
        expect(self.cell(index).locator(".cm-content")).to_be_focused()
        self.page.keyboard.press("Control+End" if text is None else "Control+a")
        if text is not None:
            self.page.keyboard.insert_text(text)

    def ask(self, prompt):
        """Type into the empty prompt at the end, which has the focus, and send it."""
        expect(self.cell(-1).locator(".cm-content")).to_be_focused()
        self.page.keyboard.insert_text(prompt)
        self.page.keyboard.press("Shift+Enter")

    def stream_a_first_reply(self, server):
        """The shortest whole job, in an empty chat."""
        server.say("Like so:\n```python\nx = 1\n", gate := Gate(), "y = 2\n```")
        self.ask("How?")
        expect(self.of_role("assistant")).to_contain_text("x = 1")
        gate.open()
        self.expect_file(("user", "How?"), ("assistant", "Like so:\n```python\nx = 1\ny = 2\n```"), ("user", ""))

    def press(self, index, label):
        """Click one of a cell's buttons."""
        self.cell(index).hover()
        self.cell(index).get_by_role("button", name=label, exact=True).first.click()

    def toolbar_button(self, name):
        return self.panel.locator(f".jp-NotebookPanel-toolbar [data-jp-item-name='{name}']")

    def kill_kernel(self):
        """End the kernel that ran WRITE_PID without any warning, and dismiss JupyterLab's notice of that."""
        os.kill(int((self.lab.folder / "pid").read_text()), getattr(signal, "SIGKILL", signal.SIGTERM))
        self.page.locator(".jp-Dialog").get_by_role("button", name="Ok").click()

    def answered(self):
        self.page.wait_for_function(f"{TURNS} === 0")

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def is_dirty(self):
        return self.page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty")

    def blocks(self):
        return read(self.file).blocks

    def texts(self):
        return [(block.role, block.text) for block in self.blocks()]

    def until_saved(self, condition):
        """Wait until no turn runs, all is saved, and `condition` holds for the file's blocks."""

        def holds():
            with suppress(IndexError):  # The server empties the file for a moment while it writes.
                return condition(self.blocks())

        self.lab.until(lambda: holds() and self.page.evaluate(AT_REST) and holds())

    def expect_file(self, *wanted):
        """Wait until no turn runs and the file holds these (role, text) pairs."""
        try:
            self.until_saved(lambda blocks: [(block.role, block.text) for block in blocks] == list(wanted))
        except AssertionError:
            raise AssertionError(f"Expected {wanted}, found {self.texts()}") from None
