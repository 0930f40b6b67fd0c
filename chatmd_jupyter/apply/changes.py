"""Diff and Apply, for one block or for all the edits of a reply."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chatmd_jupyter.apply import journal, texts
from chatmd_jupyter.apply.hunks import Refused
from chatmd_jupyter.apply.journal import Applied as Applied
from chatmd_jupyter.apply.planning import Planner
from chatmd_jupyter.control_codes import visible
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.blocks import CodeBlock, Kind
from chatmd_jupyter.markdown.edit_marks import SEARCH
from chatmd_jupyter.markdown.fences import fenced


class Diff(str):
    """A unified diff, empty if nothing would change. It is a string that IPython shows as a diff."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(visible(self) or "No changes.")

    def _repr_markdown_(self) -> str | None:
        return fenced(self.removesuffix("\n"), "diff") if self else None


@dataclass(frozen=True, slots=True)
class Edits:
    """The blocks that are applied together. `doubt` is an objection to the reply as a whole."""

    blocks: tuple[CodeBlock, ...]
    is_reply: bool = False
    doubt: str | None = None

    @classmethod
    def of_reply(cls, text: str, blocks: Sequence[CodeBlock], stop: str | None) -> "Edits":
        if len(SEARCH.findall(text)) > sum(len(SEARCH.findall(block.content)) for block in blocks):
            raise Refused("The reply has a SEARCH/REPLACE edit outside any fence. Ask for each edit inside a fence.")
        of_files = (block for block in blocks if block.kind not in (Kind.COMMAND, Kind.OUTPUT))
        edits = tuple(block for block in of_files if block.path or block.kind == Kind.DIFF)
        if not edits:
            raise Refused("No block of the reply names a file. Ask for fences that start like ```python:app.py.")
        is_cut = stop not in (None, "end", "tool_use")
        return cls(edits, True, "The reply did not come to its end, so edits may be missing." if is_cut else None)

    @property
    def source(self) -> journal.Source:
        return tuple((block.path, block.content) for block in self.blocks)


@dataclass(frozen=True, slots=True)
class Change:
    """`files` are those that would change, each with its diff; `unchanged` are named and would not. `token` stands for
    the files as they are and would be. `objection` says why the change is written only by force."""

    files: dict[journal.Write, str]
    unchanged: tuple[str, ...]
    token: str
    objection: str | None

    @property
    def diff(self) -> Diff:
        return Diff("".join(self.files.values()))


def plan(edits: Edits, folder: Path) -> Change:
    """What applying would do. Writes nothing, and raises ChatError where not even force would apply it."""
    planner = Planner(folder.resolve())
    for block in edits.blocks:
        planner.take(block, among_others=edits.is_reply)
    planner.judge()
    files, unchanged, token = {}, [], hashlib.sha256()
    for draft in planner.drafts.values():
        before, after = (text.data if text else None for text in (draft.old, draft.new))
        token.update(repr((draft.path, before, after)).encode(errors="replace"))
        if before != after:
            write = journal.Write(draft.path, draft.name, before, after, draft.mode)
            files[write] = texts.unified(draft.name, draft.old, draft.new)
        elif draft.old:
            unchanged.append(draft.name)
    objection = " ".join(dict.fromkeys(filter(None, [edits.doubt, *planner.objections])))
    return Change(files, tuple(unchanged), token.hexdigest(), objection or None)


def apply(edits: Edits, folder: Path, token: str | None = None, *, force: bool = False) -> Applied:
    """Write every file or none. `token` is that of the change that the user was shown."""
    folder = folder.resolve()
    with journal.LOCK:
        if token is None and (made := journal.still_made(edits.source, folder)):
            return made
        change = plan(edits, folder)
        if token is not None and token != change.token:
            names = [*(write.name for write in change.files), *change.unchanged]
            which = names[0] if len(names) == 1 else "A file"
            raise ChatError(f"{which} changed after the diff was shown. Look at the diff again, then apply.")
        if change.objection and not force:
            raise ChatError(
                f"{change.objection} Nothing was written. Ask for the whole file or a unified diff; "
                "or read diff(), and call apply(force=True) if that is what you want."
            )
        if not change.files:
            # A cell that runs again must not swap its way back for one that leads nowhere.
            earlier = journal.changes_to({folder / name for name in change.unchanged})
            return next((one for one in earlier if one.is_current), Applied((), edits.source, ()))
        return journal.write(tuple(change.files), edits.source, folder)


def feedback(reason: str, nearest: str = "") -> str:
    """The prompt that sends a refusal back. What came from a model or a file is fenced, so that it attaches nothing."""
    parts = ["Your edits could not be applied, and no file was changed:", fenced(reason, "text")]
    parts += ["The nearest lines of the file, with their numbers:", fenced(nearest, "text")] if nearest else []
    cure = "Write all of them again as SEARCH/REPLACE blocks, in fences that name their files as lang:path."
    return "\n\n".join([*parts, f"{cure} Each search must copy the file's lines exactly, and fit one place only."])
