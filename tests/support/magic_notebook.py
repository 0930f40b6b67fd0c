"""An ordinary notebook with `%%chat` cells, as a user drives it in JupyterLab."""

from dataclasses import dataclass

import nbformat
from playwright.sync_api import expect

from support.lab import Lab

LOAD = "%load_ext chatmd_jupyter"
MIME_TYPE = "application/vnd.chatmd.reply+json"
NOTEBOOK = "jupyterapp.shell.currentWidget.content"


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


@dataclass
class MagicNotebook:
    lab: Lab

    @classmethod
    def open(cls, lab, *sources):
        """Cell 0 loads the extension, and has run; `sources` follow it."""
        lab.open_notebook(LOAD, *sources)
        notebook = cls(lab)
        notebook.run(0)
        return notebook

    def cell(self, index):
        panel = self.lab.page.locator(".jp-NotebookPanel:not(.chatmd-Notebook):visible")
        return panel.locator(f".jp-Cell[data-windowed-list-index='{index}']")

    def select(self, index):
        self.lab.page.evaluate(f"index => {{ {NOTEBOOK}.deselectAll(); {NOTEBOOK}.activeCellIndex = index }}", index)

    def edit(self, index, source):
        script = f"([index, source]) => {NOTEBOOK}.widgets[index].model.sharedModel.setSource(source)"
        self.lab.page.evaluate(script, [index, source])

    def begin(self, command):
        """Start a command and do not wait for its end."""
        self.lab.page.evaluate("id => void jupyterapp.commands.execute(id)", command)

    def start(self, index):
        """Select and run in one step: half a second after an input(), JupyterLab moves the focus back to its cell."""
        select = f"{NOTEBOOK}.deselectAll(); {NOTEBOOK}.activeCellIndex = index"
        self.lab.page.evaluate(f"index => {{ {select}; void jupyterapp.commands.execute('notebook:run-cell') }}", index)
        return self.cell(index)

    def run(self, index):
        self.select(index)
        self.lab.command("notebook:run-cell")
        return self.cell(index)

    def finished(self, index):
        """Wait for a cell to end with a saved reply, and return that reply's output."""
        expect(self.cell(index).locator(".jp-InputPrompt")).not_to_contain_text("*")
        expect(output := self.cell(index).locator(".chatmd-output")).to_be_visible()
        return output

    def restart_kernel(self):
        self.lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.lab.kernel_idle()

    def sources(self):
        return self.lab.page.evaluate(f"{NOTEBOOK}.widgets.map(cell => cell.model.sharedModel.getSource())")

    def save(self):
        """Save, and return the cells of the file."""
        self.lab.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        notebook = nbformat.read(self.lab.folder / "n.ipynb", 4)
        nbformat.validate(notebook)
        return notebook.cells

    def reload(self, busy=False):
        self.lab.page.reload()
        self.lab.restored()
        self.lab.open("n.ipynb", busy=busy)
