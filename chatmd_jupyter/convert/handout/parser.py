"""Reads a hand-out's Markdown by the reply view's rules, in a time that grows only with its length."""

import re
from collections.abc import Callable
from functools import lru_cache

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from chatmd_jupyter.markdown.maths import formula_at
from chatmd_jupyter.markdown.tables import whole_rows

_OPENING = re.compile(r"\$\$|\\\[|\\begin\{((?:equation|align|alignat|gather)\*?)\}")
_MOST_LINES = 200
_ATTACHMENT = re.compile(r"\[#(file|var)\]\(<?((?:[^()<>\n]|\([^()\n]*+\)){1,4096}+)>?\)")
_CJK = re.compile(
    "[\u1100-\u11ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
)
_MARK = re.compile(r"\\.|(`++)[^`]*+\1|`+|[][$]", re.DOTALL)
_DEEPEST_LINK = 4

Rule = Callable[[StateInline, bool], bool]


def view_rules(parser: MarkdownIt) -> None:
    """Adds the tokens `maths`, `maths_display` and `attachment`."""
    whole_rows(parser)
    parser.block.ruler.after("fence", "maths", _block, {"alt": ["paragraph"]})
    inline = parser.inline.ruler
    inline.before("escape", "maths", _inline)
    inline.before("link", "attachment", _attachment)
    inline.at("emphasis", _also_in_cjk(rules_inline.emphasis.tokenize, "*"))
    inline.at("strikethrough", _also_in_cjk(rules_inline.strikethrough.tokenize, "~"))
    inline.at("link", _if_it_can_end(rules_inline.link, "["))
    inline.at("image", _if_it_can_end(rules_inline.image, "!["))


def _also_in_cjk(rule: Rule, mark: str) -> Rule:
    """In Chinese, Japanese and Korean no blank stands between punctuation and the next word."""

    def friendly(state: StateInline, silent: bool) -> bool:
        start, known = state.pos, len(state.delimiters)
        if not rule(state, silent):
            return False
        before = state.src[start - 1] if start else " "
        after = state.src[state.pos] if state.pos < state.posMax else " "
        if state.src[start] == mark and _CJK.search(before + after):
            for delimiter in state.delimiters[known:]:
                delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
        return True

    return friendly


def _if_it_can_end(rule: Rule, opening: str) -> Rule:
    """The library looks far ahead from every bracket, which takes seconds in JSON that has no fence."""

    def guarded(state: StateInline, silent: bool) -> bool:
        if not state.src.startswith(opening, state.pos):
            return False
        end = _label_ends(state.src).get(state.pos + len(opening) - 1)
        can_end = end is not None and (state.src.startswith("(", end) or "references" in state.env)
        return can_end and rule(state, silent)

    return guarded


@lru_cache(maxsize=8)
def _label_ends(text: str) -> dict[int, int]:
    """Where each bracket's partner ends, unless more brackets nest between them than a link's text would have."""
    ends: dict[int, int] = {}
    starts: list[int] = []
    deepest: list[int] = []
    position = 0
    while found := _MARK.search(text, position):
        formula = formula_at(text, found.start()) if found[0][0] in "$\\" else None
        position = formula.end if formula else found.end()
        if found[0] == "[":
            starts.append(found.start())
            deepest.append(0)
        elif found[0] == "]" and starts:
            start, depth = starts.pop(), deepest.pop()
            if depth < _DEEPEST_LINK:
                ends[start] = found.end()
            if deepest:
                deepest[-1] = max(deepest[-1], depth + 1)
    return ends


def _attachment(state: StateInline, silent: bool) -> bool:
    match = _ATTACHMENT.match(state.src, state.pos, state.posMax)
    if match:
        if not silent:
            token = state.push("attachment", "", 0)
            token.info, token.content = match.groups()
        state.pos = match.end()
    return bool(match)


def _inline(state: StateInline, silent: bool) -> bool:
    formula = formula_at(state.src, state.pos) if state.src[state.pos] in "$\\" else None
    if not formula or formula.end > state.posMax:
        return False
    if not silent:
        state.push("maths_display" if formula.display else "maths", "", 0).content = formula.tex
    state.pos = formula.end
    return True


def _block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Display maths on lines of its own, which may look like list items."""

    def line(at: int) -> str:
        return state.src[state.bMarks[at] + state.tShift[at] : state.eMarks[at]].rstrip()

    opening = None if state.is_code_block(start) else _OPENING.match(line(start))
    if not opening:
        return False
    closing = f"\\end{{{opening[1]}}}" if opening[1] else {"$$": "$$", "\\[": "\\]"}[opening[0]]
    lines = []
    for at in range(start, min(end, start + _MOST_LINES)):
        text = line(at)[opening.end() if at == start else 0 :]
        if at > start and (not text or "```" in text or "~~~" in text or state.sCount[at] < state.blkIndent):
            return False
        tex, closed, rest = text.partition(closing)
        lines.append(tex)
        if closed:
            if not rest and not silent:
                tex = "\n".join(lines)
                state.push("maths_display", "", 0).content = opening[0] + tex + closing if opening[1] else tex
                state.line = at + 1
            return not rest
    return False
