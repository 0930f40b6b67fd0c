"""Restore after extract is the identity, and a change of prose is taken without touching the pieces."""

import random

from chatmd_jupyter.markdown.draft import Draft
from chatmd_jupyter.markdown.protected import protected_pieces
from support.markdown import LINES, check_preserver, random_markdown

WORDS = ["`", "$", "$$", "\\(", "\\)", "\\[", "](", "⟦1⟧", "⟦", "⟧", "\n# %% user\n", "\n# %% python\n", "|", "\ufeff"]
WORDS += ["\n<!-- chatmd thinking -->\n", "\n<!-- chatmd {} -->\n", "\\begin{a}", "\\end{a}", "https://", "|-|", "teh"]
SEEDS = [random_markdown(random.Random(number), LINES + WORDS) for number in range(40)]


def check(data):
    text = data.decode("utf-8", "replace")
    check_preserver(text)
    draft = Draft(text, keep_shape=True)
    for index, section in enumerate(draft.sections):
        draft.lines_of(index)
        draft.offer(index, section.replace("teh", "the"))
    assert len(draft.text) == len(text)
    assert all(piece.span.extract(draft.text) == piece.span.extract(text) for piece in protected_pieces(text))
