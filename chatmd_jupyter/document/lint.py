"""What in a chat file probably does not mean what its writer meant."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache

from chatmd_jupyter.document.body import sorted_lines
from chatmd_jupyter.document.calls import syntax
from chatmd_jupyter.document.lines import BOM, with_lf
from chatmd_jupyter.document.markers import RESERVED, ROLES
from chatmd_jupyter.document.preamble import preamble_warnings
from chatmd_jupyter.document.sections import is_escaped_marker
from chatmd_jupyter.errors import FormatWarning
from chatmd_jupyter.markdown.code_spans import blanked
from chatmd_jupyter.markdown.parser import code_blocks
from chatmd_jupyter.storage.decoding import WINDOWS

_GAP = r"(?:[^\S\n]|[\ufeff\u200b-\u200f\u2060])*+"
_NEAR_MISS = re.compile(rf"^{_GAP}(?:[#＃]{{1,6}}{_GAP}[%％](?:{_GAP}[%％]){{0,3}}|%%(?= )){_GAP}(\w{{3,20}})", re.M)
_DAMAGED = f"this line starts with `{RESERVED}` but is no valid record, so it is ignored. Mend it or delete it."


def warnings_of(preamble: str, bodies: Sequence[tuple[str, str, int]], encoding: str) -> tuple[FormatWarning, ...]:
    """`bodies` has each block's role, its body, and the line on which that begins."""
    found = preamble_warnings(preamble)
    if encoding == WINDOWS:
        found.append(FormatWarning(1, "this file is not UTF-8. It was read as Windows-1252, and is saved as UTF-8."))
    found += _in_prose(with_lf(preamble.removeprefix(BOM)), 1, bool(bodies))
    for index, (role, written, first) in enumerate(bodies):
        body = with_lf(written)
        if RESERVED in body:
            lines = list(sorted_lines(body))
            found += (FormatWarning(at, _DAMAGED) for at, (kind, _) in enumerate(lines, first) if kind == "damaged")
            body = "".join(line if kind == "text" else "\n" for kind, line in lines)
        elif "# %%%" in body:
            body = "\n".join("" if is_escaped_marker(line) else line for line in body.split("\n"))
        if role == "assistant":
            body = _without_calls(body)
        # A fence that a model left open is no slip of the user's, and the model's own markers were escaped.
        by_model = role == "assistant" and RESERVED in written
        found += _in_prose(body, first, index + 1 < len(bodies) and not by_model)
    return tuple(sorted(found, key=lambda warning: warning.line))


def _in_prose(text: str, first_line: int, marker_follows: bool) -> Iterator[FormatWarning]:
    fences = code_blocks(text) if "```" in text or "~~~" in text else []
    if marker_follows and fences and fences[-1].truncated and not text[fences[-1].span.end :].strip():
        opened = first_line + text.count("\n", 0, fences[-1].span.start)
        yield FormatWarning(
            first_line + text.count("\n"),
            f"this marker stands inside the code fence that line {opened} opens, and still starts a block. "
            "Close the fence, or put a backslash before the marker if it is code.",
        )
    spans = [fence.span for fence in reversed(fences)]
    line, counted = first_line, 0
    for found in _NEAR_MISS.finditer(text):
        while spans and spans[-1].end <= found.start():
            spans.pop()
        if not (spans and found.start() in spans[-1]) and (role := _role_like(found[1].casefold())):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            yield FormatWarning(
                line, f"this line is text, not a marker. A marker is exactly `# %% {role}` on its line."
            )


@lru_cache(maxsize=256)
def _role_like(word: str) -> str | None:
    return next(iter(get_close_matches(word, ROLES, n=1, cutoff=0.75)), None)


def _without_calls(text: str) -> str:
    """A call's fence may be glued to the sentence before it, which would make its closing fence read as an opening."""
    return blanked(text, syntax.spans_with_fences(text, list(syntax.elements(text))))
