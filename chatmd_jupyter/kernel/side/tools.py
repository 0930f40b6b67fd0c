"""What a model can do in the notebook. The page asks the user, makes each change, and keeps what undoes it."""

from collections.abc import Callable
from typing import Any, Literal

from chatmd_jupyter.cell_edit.given import checked
from chatmd_jupyter.context.descriptions.result import Description
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.kernel.channel import Call
from chatmd_jupyter.kernel.side.cells import PageCell, output_parts, source_part
from chatmd_jupyter.messages import Image, Text
from chatmd_jupyter.tools.functions import ToolFailed

Parts = tuple[Text | Image, ...]


class NotebookTools:
    """One turn's. The docstrings of the tools are the model's to read."""

    def __init__(self, call: Call, describe: Callable[[str], Description]) -> None:
        self._call, self._describe = call, describe
        self.private = False
        #: Each source as the model last saw it whole. A change to any other would overwrite what it does not know.
        self.seen: dict[str, str] = {}

    @property
    def all(self) -> tuple[Callable[..., Any], ...]:
        changes = self.insert_cell, self.edit_cell, self.delete_cell, self.run_cell
        return self.list_cells, self.read_cell, *changes, self.inspect_variable

    def list_cells(self) -> str:
        """List the notebook's cells as they are now, each with its id and first line."""
        return "\n".join(PageCell(**cell).line for cell in self._ask("list", outputs=False))

    def read_cell(self, id: str) -> Parts:
        """Read a cell's whole source, and its output so far with any plots."""
        cell = PageCell(**self._ask("read", id=id))
        self.seen[cell.id] = cell.source
        return source_part(cell), *output_parts(cell, True, self.private)

    def insert_cell(self, source: str, after: str = "", type: Literal["code", "markdown"] = "code") -> str:
        """Add a cell, and get its id. It is not run.

        Args:
            after: The id of the cell to put it below, or "top". By default it goes at the end.
        """
        source, _ = _checked("", source, type)
        cell = PageCell(**self._ask("insert", source=source, after=after, type=type))
        self.seen[cell.id] = cell.source
        return f"Inserted the cell {cell.id}."

    def edit_cell(self, id: str, source: str) -> str:
        """Replace a cell's whole source. It is not run."""
        expected, notes = self.seen.get(id), list[str]()
        if expected is not None:
            source, notes = _checked(expected, source, self._ask("read", id=id)["type"])
        self.seen[id] = self._ask("edit", id=id, source=source, expected=expected)["source"]
        return " ".join([f"Edited the cell {id}.", *notes])

    def delete_cell(self, id: str) -> str:
        """Delete a cell."""
        self._ask("delete", id=id, expected=self.seen.get(id))
        return f"Deleted the cell {id}."

    def run_cell(self, id: str) -> Parts:
        """Run a cell in the user's kernel, and get its output, plots and errors."""
        cell = PageCell(**self._ask("run", id=id))
        parts = output_parts(cell, True, self.private)
        if "failed" in cell.state:
            raise ToolFailed(tuple(parts))
        return tuple(parts) or (Text("The cell ran, with no output."),)

    def inspect_variable(self, name: str) -> Parts:
        """Describe a variable in the kernel, such as a data frame's columns and values. Strings are not shown.

        Args:
            name: Such as df, model.coef_ or dfs["train"].
        """
        self._ask("idle")
        try:
            return self._describe(name).parts
        except ChatError as error:
            raise ToolFailed(str(error).replace(", so nothing was sent", "")) from None

    def _ask(self, action: str, **args: Any) -> Any:
        try:
            return self._call.ask(f"notebook.{action}", **args)
        except ChatError as error:
            raise ToolFailed(str(error)) from None


def _checked(old: str, source: str, type: str) -> tuple[str, list[str]]:
    try:
        return checked(old, source, type)
    except ChatError as error:
        raise ToolFailed(str(error)) from None
