"""Holds a source that a model gives to a tool to the same rules as one in its reply."""

from chatmd_jupyter.cell_edit.magics import with_magics
from chatmd_jupyter.cell_edit.reading import gap_in, objection_to
from chatmd_jupyter.cell_edit.syntax import parsed
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.parser import code_blocks


def checked(old: str, given: str, type: str) -> tuple[str, list[str]]:
    """The source to write in the place of `old`, which is empty for a new cell, and what to tell the model."""
    if type != "code":
        source, objection = given, gap_in(old, given, "markdown") if old else None
    else:
        source = _unfenced(given)
        # Comments alone may be added, and a cell may be emptied.
        loses_nothing = not source.strip() or (not old.strip() and parsed(source) is not None)
        objection = gap_in(old, source, "python") if loses_nothing else objection_to(old, source)
    if objection:
        raise ChatError(f"{objection}, so nothing was changed. Give the cell's whole source, and nothing else.")
    return with_magics(old, source, "") if type == "code" and source.strip() else (source, [])


def _unfenced(source: str) -> str:
    blocks = code_blocks(source) if source.lstrip().startswith(("```", "~~~")) else []
    return blocks[0].content if len(blocks) == 1 and not source[blocks[0].span.end :].strip() else source
