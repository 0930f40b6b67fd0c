"""A chat notebook in the page, as a user drives it."""

from dataclasses import dataclass

from playwright.sync_api import expect

import chatmd_jupyter as cm
from support.lab import Lab

PANEL = ".chatmd-Notebook:not(.lm-mod-hidden)"
TURNS = "jupyterapp.shell.currentWidget.chat.turns.length"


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
        self._expect(lambda: self.cells.evaluate_all(shown), list(roles))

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

    def press(self, index, label):
        """Click one of a cell's buttons."""
        self.cell(index).hover()
        self.cell(index).get_by_role("button", name=label, exact=True).first.click()

    def toolbar_button(self, name):
        return self.panel.locator(f".jp-NotebookPanel-toolbar [data-jp-item-name='{name}']")

    def answered(self):
        self.page.wait_for_function(f"{TURNS} === 0")

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def is_dirty(self):
        return self.page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty")

    def blocks(self):
        return cm.loads(self.file.read_bytes().decode()).blocks

    def expect_file(self, *blocks):
        """Wait until the file holds these (role, text) pairs."""
        self._expect(lambda: [(block.role, block.text) for block in self.blocks()], list(blocks))

    def _expect(self, read, wanted):
        try:
            self.lab.until(lambda: read() == wanted)
        except AssertionError:
            raise AssertionError(f"Expected {wanted}, found {read()}") from None
