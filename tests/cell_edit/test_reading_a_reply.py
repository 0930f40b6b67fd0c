"""What of a model's reply may become a cell's source."""

import json
from pathlib import Path

import pytest

from chatmd_jupyter import ChatError
from chatmd_jupyter.cell_edit.given import checked
from chatmd_jupyter.cell_edit.reading import read_reply
from chatmd_jupyter.cell_edit.request import Edit
from chatmd_jupyter.cell_edit.syntax import is_plainly_code

CELL = "prices = [3, 4]\ntotal = sum(prizes)\nprint(total)"
FIXED = CELL.replace("prizes", "prices")
PAIR = "<<<<<<< SEARCH\ntotal = sum(prizes)\n=======\ntotal = sum(prices)\n>>>>>>> REPLACE"
LOOP = "total = 0\nfor n in numbers:\n    total += n\nprint(total)"


def block(code, language="python"):
    return f"```{language}\n{code}\n```"


def read(source, reply, instruction="Mend it.", lines=None):
    return read_reply(Edit(source, [instruction], lines=lines), reply)


@pytest.mark.parametrize(
    "reply",
    [
        FIXED,
        block(FIXED, ""),
        block(FIXED).replace("\n", "\r\n"),
        f"You wrote:\n{block(CELL)}\nIt should be:\n{block(FIXED)}",
        f"{block(FIXED)}\nThe line was:\n{block('total = sum(prizes)')}\nIt prints:\n{block('7', '')}",
        f"{block('pip install x', 'bash')}\nUse\n{block('sum(prices)')}\nlike this:\n{block(FIXED)}",
        block("-total = sum(prizes)\n+total = sum(prices)", "diff"),
        block("--- a/cell\n+++ b/cell\n@@ -9 +9 @@\n-total = sum(prizes)\n+total = sum(prices)\n print(total)", ""),
        PAIR,
        f"{block(PAIR)}\nThen try:\n{block('help(sum)')}",
    ],
)
def test_the_cell_is_found_among_the_rest(reply):
    assert read(CELL, reply).source == FIXED


def test_chatter_is_kept_apart_as_words():
    assert read(CELL, f"Sure!\n\n{block(FIXED)}\n\nA typo.").words == "Sure!\n\nA typo."


@pytest.mark.parametrize(
    "reply",
    [
        "I can't help with that.",
        "Sorry",
        block("I can't help with that.", ""),
        block("# I cannot do this without the data."),
        block("pip install prizes", "bash"),
        block("# ... rest unchanged\ntotal = sum(prices)"),
        "```python\nprices = [3, 4]\n",
        block(CELL),
    ],
)
def test_what_is_no_new_cell_stays_words(reply):
    proposal = read(CELL, reply)
    assert (proposal.source, proposal.words) == (None, reply)


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("%%time\nf(1)", "import g\nf(2)", "%%time\nimport g\nf(2)"),
        ("%%time\nf(1)", "import g\n%%time\nf(2)", "%%time\nimport g\nf(2)"),
        ("!pip install a\n!pip install b\nf(1)", "!pip install b\nf(2)", "!pip install a\n!pip install b\nf(2)"),
        ("a = 1\n%matplotlib inline\nf(1)", "a = 2\nf(2)", "a = 2\n%matplotlib inline\nf(2)"),
        ("%cd data\nf(1)", "# %cd data\nf(2)", "%cd data\nf(2)"),
        ("%cd data\nf(1)", "get_ipython().run_line_magic('cd', 'data')\nf(2)", "%cd data\nf(2)"),
        ("%time y = fit(1)", "y = fit(2)", "%time y = fit(2)"),
        ("%time m = sorted(xs)\nprint(lenn(xs))", "print(len(xs))", "%time m = sorted(xs)\nprint(len(xs))"),
        ("%timeit sum(xs)\nsum(xs) / n", "sum(xs) / 2", "%timeit sum(xs)\nsum(xs) / 2"),
        ("%time slow(xs)", "numpy.add.reduce(values)", "numpy.add.reduce(values)"),
        ("for d in ds:\n    !ls {d}\n    f(1)", "for d in ds:\n    f(2)", "for d in ds:\n    !ls {d}\n    f(2)"),
        ("!curl a \\\n  -o b\nf(1)", "f(2)", "!curl a \\\n  -o b\nf(2)"),
        ("%%bash\nls -l data", "ls -la data", "%%bash\nls -la data"),
        ("!pip install a\nf(1)", "!pip install c\nf(1)", "!pip install c\nf(1)"),
        ("%%writefile a.py\nx = 1", "x = 2", "%%writefile a.py\nx = 2"),
        ("names = !ls", "names = os.listdir()", "names = os.listdir()"),
        ("s = '''\n%done\n'''\nn = (7\n%size)", "s = ''", "s = ''"),
    ],
)
def test_magics_survive_and_no_work_is_done_twice(old, new, wanted):
    assert read(old, block(new)).source == wanted


def test_a_magic_goes_when_the_instruction_names_it_and_that_is_said():
    proposal = read("!pip install a\nf(1)", block("f(1)"), "Drop the pip line")
    assert (proposal.source, proposal.notes) == ("f(1)", ["This removes `!pip install a`."])


@pytest.mark.parametrize("code", ["total += 2 * n", "    total += 2 * n", LOOP.replace("+= n", "+= 2 * n")])
def test_a_selection_alone_changes_however_the_model_writes_it(code):
    proposal = read(LOOP, block(code), lines=(2, 3))
    assert (proposal.source, proposal.notes) == (LOOP.replace("+= n", "+= 2 * n"), [])


def test_a_change_outside_the_selection_or_the_loss_of_most_lines_is_pointed_out():
    assert "outside the selection" in read(LOOP, block(LOOP.replace("= 0", "= 1")), lines=(2, 3)).notes[0]
    assert "7 lines of code, and would have 1" in read(f"{LOOP}\n{CELL}", block("total = 1")).notes[0]


def test_code_with_no_fence_is_told_from_words_as_in_the_page():
    cases = json.loads((Path(__file__).parents[1] / "fixtures/plain-code-cases.json").read_text("utf-8"))
    assert list(filter(is_plainly_code, [*cases["code"], *cases["words"]])) == cases["code"]


@pytest.mark.parametrize(
    ("old", "new", "gone"),
    [
        ("%%bash\nls data", "import os\nprint(os.listdir('data'))", "%%bash"),
        ("%%bash\nls data", "!ls -l data", "%%bash"),
        ("%%time\nf(1)", "%%timeit\nf(1)", "%%time"),
        ("%%time\n\n%cd data\nf(1)", "%cd data\nf(1)", "%%time"),
        ("%time y = fit(1)", "y = fit(1)", "%time y = fit(1)"),
    ],
)
def test_a_magic_goes_when_the_result_shows_that_to_be_meant(old, new, gone):
    proposal = read(old, block(new), "Mach es anders")
    assert (proposal.source, proposal.notes) == (new, [f"This removes `{gone}`."])


def test_only_what_was_kept_is_said_to_be():
    assert read("%time z = 1", block("z = 2")).notes == ["The reply left out `%time`, which is kept."]


def test_a_diff_removes_the_magic_that_it_lists_and_one_that_does_not_fit_says_why():
    assert read("%%time\nf(1)", block("-%%time\n-f(1)\n+f(2)", "diff")).source == "f(2)"
    assert read(CELL, f"{block(PAIR)}\nA typo.").words == "A typo."
    assert "outside the selection" in read(CELL, block(PAIR), lines=(0, 1)).notes[0]
    proposal = read(LOOP, block(PAIR))
    assert (proposal.source, proposal.words) == (None, block(PAIR)) and "does not match the cell" in proposal.notes[0]


@pytest.mark.parametrize(
    ("old", "given", "type", "wanted"),
    [
        ("t = 1", block("t = 2") + "\n", "code", "t = 2"),
        ("", block("t = 2", ""), "code", "t = 2"),
        ("", block("t = 2"), "markdown", block("t = 2")),
        ("", "# To do", "code", "# To do"),
        ("t = 1", "", "code", ""),
        ("%%time\nf(1)", "f(2)", "code", "%%time\nf(2)"),
    ],
)
def test_a_tools_source_is_unwrapped_and_keeps_its_magics(old, given, type, wanted):
    assert checked(old, given, type)[0] == wanted


@pytest.mark.parametrize(
    ("old", "given", "type", "reason"),
    [
        ("b = 2\nc = 3", "b=20\n# ... rest unchanged", "code", "in place of lines"),
        ("", "# ... existing code ...\nb = 20", "code", "in place of lines"),
        ("# Title\n\nText", "# Name\n\n<!-- rest unchanged -->", "markdown", "in place of lines"),
        ("", f"Here it is:\n{block('b = 20')}", "code", "not valid Python"),
        (FIXED, PAIR, "code", "not valid Python"),
    ],
)
def test_a_tools_source_that_is_no_whole_cell_is_an_error(old, given, type, reason):
    with pytest.raises(ChatError, match=reason):
        checked(old, given, type)
