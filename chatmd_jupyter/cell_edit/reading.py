"""Tells the new source in a reply from its words. What is not surely code for this cell stays words."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chatmd_jupyter.apply import search_replace
from chatmd_jupyter.apply.hunks import Refused
from chatmd_jupyter.apply.planning import edits_in, patched
from chatmd_jupyter.apply.texts import FileText
from chatmd_jupyter.cell_edit.magics import with_magics
from chatmd_jupyter.cell_edit.request import Edit
from chatmd_jupyter.cell_edit.syntax import cell_magic, is_plainly_code, is_python, magic_lines, parsed
from chatmd_jupyter.markdown.blocks import CodeBlock, Kind
from chatmd_jupyter.markdown.edit_marks import has_search
from chatmd_jupyter.markdown.kinds import gaps
from chatmd_jupyter.markdown.parser import code_blocks

_TOKEN = re.compile(r"\w+|[^\w\s]")
_ALIKE = 0.5
_OUTSIDE = "This also changes lines outside the selection."


@dataclass(frozen=True)
class Proposal:
    """`source` is None where the reply changes nothing. `words` are the rest of it, and `notes` are ours."""

    source: str | None
    words: str = ""
    notes: Sequence[str] = ()


def read_reply(edit: Edit, text: str) -> Proposal:
    old, blocks = "\n".join(edit.parts[1]), code_blocks(text)
    fitting = [block for block in blocks if _fits(block, edit.source)]
    diffs = [block for block in blocks if block.kind == Kind.DIFF and not block.truncated]
    has_cell = any(likeness(old, one.content) >= _ALIKE and one.content.strip() not in old for one in fitting)
    if (diffs and not has_cell) or (not blocks and has_search(text)):
        return _read_diffs(edit, text, diffs)
    if fitting:
        # A reply may quote the broken code before it mends it, or show a single line before the whole.
        changed = [block for block in fitting if block.content.strip() not in old] or fitting
        block = max(reversed(changed), key=lambda one: likeness(old, one.content) if old.strip() else len(one.content))
        code, words = block.content, _without(text, [block])
    elif not blocks and (is_plainly_code(textwrap.dedent(text)) or _is_magics_alone(text)):
        code, words = text, ""
    else:
        return Proposal(None, text)
    proposal = proposed(edit, code)
    return Proposal(proposal.source, text if proposal.source is None else words, proposal.notes)


def _without(text: str, blocks: Sequence[CodeBlock]) -> str:
    for block in reversed(blocks):
        text = f"{text[: block.span.start].rstrip()}\n\n{text[block.span.end :].strip()}"
    return text.strip()


def _read_diffs(edit: Edit, text: str, diffs: Sequence[CodeBlock]) -> Proposal:
    """With no `diffs`, the text itself has SEARCH/REPLACE marks. Any path that an edit names is ignored."""
    cell = FileText("the cell", tuple(f"{line}\n" for line in edit.source.split("\n")))
    try:
        for change in [one for block in diffs for one in edits_in(block)] or search_replace.read(text, None):
            cell = patched(cell, change)
    except Refused as refused:
        return Proposal(None, text, [f"The reply's edit cannot be made. {refused.reason}"])
    proposal = proposed(replace(edit, lines=None), cell.text, quoted=True)
    if proposal.source is None:
        return replace(proposal, words=text)
    above, _, below = ("\n".join(part).strip() for part in edit.parts)
    is_inside = proposal.source.strip().startswith(above) and proposal.source.endswith(below)
    notes = [*([] if is_inside else [_OUTSIDE]), *proposal.notes]
    return Proposal(proposal.source, _without(text, diffs) if diffs else "", notes)


def proposed(edit: Edit, code: str, quoted: bool = False) -> Proposal:
    """The cell with `code` in the place of the part that is edited."""
    old = edit.source
    new, notes = _placed(edit, re.sub(r"\A\s*\n", "", code.replace("\r\n", "\n")).rstrip())
    if objection := objection_to(old, new):
        return Proposal(None, notes=[f"{objection}, so it is not offered as the cell."])
    new, about_magics = with_magics(old, new, " ".join(edit.instructions), quoted)
    if new.strip() == old.strip():
        return Proposal(None, notes=[*about_magics, "The code is the same as the cell's."])
    was, now = (sum(bool(line.strip()) for line in some.split("\n")) for some in (old, new))
    if was > 2 * now + 2:
        notes.append(f"The cell has {was} lines of code, and would have {now}.")
    if is_python(new) and not parsed(new):
        notes.append("This is still not valid Python.")
    return Proposal(new, notes=[*notes, *about_magics])


def likeness(a: str, b: str) -> float:
    """The share of their words and marks that two texts have in common, from 0 to 1."""
    one, other = Counter(_TOKEN.findall(a)), Counter(_TOKEN.findall(b))
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def _fits(block: CodeBlock, source: str) -> bool:
    if block.truncated or block.kind in (Kind.OUTPUT, Kind.DIFF) or not block.content.strip():
        return False
    return block.language in (None, "python") or not is_python(source) or block.content.startswith(("%", "!"))


def _is_magics_alone(text: str) -> bool:
    return bool(re.match(r"%+[a-z]|![a-z]", text.strip())) and parsed(text.strip()) is not None


def _placed(edit: Edit, code: str) -> tuple[str, list[str]]:
    above, selected, below = edit.parts
    if not edit.lines:
        return code, []
    rest = [line for line in (*above, *below) if line.strip() and line not in selected]
    lines = code.split("\n")
    if 2 * sum(line in lines for line in rest) > len(rest):  # The model wrote the whole cell after all.
        others = [line for at, line in enumerate(above) if at not in magic_lines(edit.source)]
        is_inside = "\n".join(others).strip() in code and code.endswith("\n".join(below).rstrip())
        return code, [] if is_inside else [_OUTSIDE]
    if parsed("\n".join([*above, code, *below])) is None or _indent(lines) < _indent(selected):
        code = textwrap.indent(textwrap.dedent(code), _indent(selected))
    return "\n".join([*above, code, *below]), []


def _indent(lines: list[str]) -> str:
    return min((line[: -len(line.lstrip())] for line in lines if line.strip()), key=len, default="")


def gap_in(old: str, new: str, language: str) -> str | None:
    left_out = [gap.strip() for gap in gaps(new, language) if gap.strip() not in old]
    return f"The code has `{left_out[0][:80]}` in place of lines that it leaves out" if left_out else None


def objection_to(old: str, new: str) -> str | None:
    if gap := gap_in(old, new, "python"):
        return gap
    if cell_magic(new) and not is_python(new):
        return None
    is_alike = likeness(old, new) >= _ALIKE
    if not is_python(old):
        return None if is_alike or not re.match(r"[A-Z][a-z']* [a-z].*[.!?]$", new) else "The block holds only words"
    if (tree := parsed(new)) is None:
        return None if is_alike and parsed(old) is None else "The code is not valid Python"
    return None if tree.body or is_alike else "The block holds only comments"
