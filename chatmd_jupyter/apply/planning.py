"""Works out what some blocks would make of their files, one after the other. Nothing is written."""

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from chatmd_jupyter import config
from chatmd_jupyter.apply import journal, refusals, search_replace, unified
from chatmd_jupyter.apply.damage import damage, has_diff_lines
from chatmd_jupyter.apply.hunks import FileEdit, Refused, Splice
from chatmd_jupyter.apply.placing import place
from chatmd_jupyter.apply.python import definitions
from chatmd_jupyter.apply.texts import FileText
from chatmd_jupyter.context.file_parts import table_kind
from chatmd_jupyter.context.files.folders import why_withheld
from chatmd_jupyter.markdown.blocks import CodeBlock, Kind
from chatmd_jupyter.markdown.edit_marks import has_search
from chatmd_jupyter.markdown.kinds import says_whole
from chatmd_jupyter.markdown.languages import language_of_path

_SAYS_ADD = re.compile(r"\b(?:add|append|insert|new (?:function|method|class|helper))\b", re.IGNORECASE)


@dataclass
class Draft:
    """`old` and `new` are None where there is no file."""

    path: Path
    name: str
    old: FileText | None
    new: FileText | None
    mode: int | None
    #: The text that a rename brought here.
    moved: FileText | None = None

    @property
    def text(self) -> FileText:
        return self.new or FileText(self.name)


def edits_in(block: CodeBlock) -> list[FileEdit]:
    """For a block of the kind `diff`."""
    return (search_replace.read if has_search(block.content) else unified.read)(block.content, block.path)


class Planner:
    """`objections` say why the result is written only by force."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.drafts: dict[Path, Draft] = {}
        self.objections: list[str] = []
        self._written: set[tuple[Path, str]] = set()

    def take(self, block: CodeBlock, *, among_others: bool = False) -> None:
        """Raises ChatError where not even force would apply the block."""
        refusals.require_complete(block)
        if block.kind == Kind.DIFF:
            for edit in edits_in(block):
                self._edit(edit)
            return
        draft = self._draft(block.path)
        refusals.require_content(block)
        with self._about(draft):
            if self._as_diff(block, draft) or self._as_excerpt(block, draft):
                return
        if among_others and block.kind == Kind.SNIPPET and not refusals.is_named(block):
            if block.content.strip() not in draft.text.text:
                self.objections.append(
                    f"A block may be meant for {draft.name}, but has no place in it and is left out."
                )
            return
        self._as_whole(block, draft)

    def judge(self) -> None:
        """Files are judged as the last block leaves them, since one edit may mend what another breaks."""
        harms = []
        for draft in self.drafts.values():
            old = draft.old.text if draft.old else ""
            old = draft.moved.text if draft.moved else old
            quoted = not any(path == draft.path for path, _ in self._written)
            if draft.new and draft.new != draft.old and (harm := damage(draft.name, old, draft.new.text, quoted)):
                harms.append(f"{draft.name} {harm}.")
        self.objections[:0] = harms

    def _draft(self, name: str | None) -> Draft:
        path = refusals.target_of(name, self.folder)
        if path not in self.drafts:
            name, data = path.relative_to(self.folder).as_posix(), journal.read_if_there(path)
            text = None if data is None else FileText.of(name, data)
            self.drafts[path] = Draft(path, name, text, text, stat.S_IMODE(path.stat().st_mode) if text else None)
        return self.drafts[path]

    @contextmanager
    def _about(self, draft: Draft) -> Iterator[None]:
        """A near miss must not get a model the lines of a file that it may not read, or a table's private values."""
        try:
            yield
        except Refused as refused:
            if refused.nearest and draft.old:
                withheld = why_withheld(self.folder, draft.name, config.load().limits)
                refused.is_private = bool(withheld or table_kind(draft.path, 0))
            raise

    def _edit(self, edit: FileEdit) -> None:
        draft = self._draft(edit.path)
        has_no_place = not edit.hunks or (draft.new is None and any(hunk.old for hunk in edit.hunks))
        if edit.old_path and not edit.moved_from and has_no_place:
            edit = replace(edit, moved_from=edit.old_path)
        if edit.moved_from or edit.action == "delete":
            refusals.require_no_link(edit.moved_from or edit.path or "", self.folder)
        if edit.moved_from and (source := self._draft(edit.moved_from)) is not draft:
            if source.new is None or draft.new is not None:
                cause = f"{draft.name} is there already" if source.new else f"there is no {source.name}"
                raise Refused(f"The diff renames {source.name} to {draft.name}, but {cause}.")
            draft.new, draft.mode, source.new = replace(source.new, name=draft.name), source.mode, None
            draft.moved = draft.new
        if edit.action == "create" and any(map(str.strip, draft.text.bare)):
            what = f"{edit.title} is empty, and so" if edit.title else "The diff"
            raise Refused(f"{what} creates {draft.name}, which is there already. Ask for an edit of its lines.")
        if draft.new is None and (edit.action == "delete" or any(hunk.old for hunk in edit.hunks)):
            verb = "delete" if edit.action == "delete" else "change"
            raise Refused(f"There is no {draft.name} to {verb}. Paths start from the chat's folder.")
        if edit.action == "delete":
            listed = [line for hunk in edit.hunks for line in hunk.old]
            if "".join(listed).split() != "".join(draft.text.bare).split():
                self.objections.append(f"{draft.name} would be deleted, with lines that the diff does not list.")
            draft.new = None
        else:
            with self._about(draft):
                draft.new = patched(draft.text, edit)

    def _as_diff(self, block: CodeBlock, draft: Draft) -> bool:
        """`-` and `+` lines in a fence of the file's own language."""
        if draft.new and has_diff_lines(draft.name, draft.new.text, block.content):
            with suppress(Refused):
                edits = unified.read(block.content, block.path)
                if len(edits) == 1 and edits[0].action == "change":
                    draft.new = patched(draft.new, edits[0])
                    return True
        return False

    def _as_excerpt(self, block: CodeBlock, draft: Draft) -> bool:
        text = draft.text
        if language_of_path(draft.name, common_only=True) != "python" or not any(map(str.strip, text.bare)):
            return False
        is_unsound = bool(damage(draft.name, text.text, block.content + "\n"))
        try:
            part = definitions.excerpt(block.content, text.bare, draft.name)
        except Refused:
            if is_unsound:
                raise
            return False
        if part is None:
            return False
        is_named = refusals.is_named(block)
        adds = bool(_SAYS_ADD.search(block.lead))
        if not part.replaced and not (is_named and (adds or part.is_plainly_a_part or not part.added)):
            return False
        if not (part.is_plainly_a_part or is_unsound):
            if part.repeats or says_whole(block.lead) or not (part.omitted or part.lacks_imports):
                return False
            if part.added and part.omitted and not adds:
                self.objections.append(f"{draft.name} would lose {part.omitted[0]}, which the block does not have.")
                return False
        elif not part.is_plainly_a_part and (says_whole(block.lead) or not (part.omitted or part.replaced)):
            return False
        new = text.spliced(part.splices)
        if new != text:
            words = {*re.findall(r"\w+", block.lead)}
            if not is_named and (part.added or not any(words & {*name.split(".")} for name in part.replaced)):
                self.objections.append(f"{draft.name} is only guessed from the sentence before the block.")
            self.objections += [f"{draft.name} {part.doubt}."] if part.doubt else []
            self._note(draft, part.replaced)
        draft.new = new
        return True

    def _as_whole(self, block: CodeBlock, draft: Draft) -> None:
        text = draft.text
        lines = block.content.split("\n") if block.line_count else []
        new = text.spliced([Splice(0, len(text.lines), lines)], open_end=False)
        if new != text:
            if any(map(str.strip, text.bare)) and block.path_guessed:
                refusals.require_named(block)
                self.objections.append(f"{draft.name} is there already, and only a comment or a heading names it.")
            elif loss := _loss_to_a_part(block, text, new):
                self.objections.append(f"{draft.name} {loss}.")
            self._note(draft, ["the whole text"])
        draft.new = new

    def _note(self, draft: Draft, parts: list[str]) -> None:
        for part in parts:
            if (draft.path, part) in self._written:
                self.objections.append(f"Two blocks give {part} of {draft.name}, and only the later would count.")
        self._written.update((draft.path, part) for part in parts)


def _loss_to_a_part(block: CodeBlock, old: FileText, new: FileText) -> str | None:
    """The signs, in a file too short for `damage` to see them, that the block is not all of it."""
    was, now = ({line.strip() for line in text.bare} - {""} for text in (old, new))
    if was and not was & now and block.kind == Kind.SNIPPET and _SAYS_ADD.search(block.lead):
        return "would keep none of its lines, though the block is said to be added"
    is_python = language_of_path(old.name, common_only=True) == "python"
    return definitions.lost_fields(old.bare, new.bare) if is_python else None


def patched(text: FileText, edit: FileEdit) -> FileText:
    splices: list[Splice] = []
    open_end = None
    for number, hunk in enumerate(edit.hunks, 1):
        placed = place(hunk, text.bare, edit.title or f"Hunk {number} of the diff", text.name)
        splices += placed
        signs = "".join(sign for sign, _ in hunk.lines)
        if "\\" in signs and any(splice.end == len(text.lines) for splice in placed):
            open_end = signs[signs.rindex("\\") - 1] != "-"
    return text.spliced(splices, open_end)
