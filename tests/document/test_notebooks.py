"""Round trips through a notebook with a cell for each block, and through one of `%%chat` cells."""

import json

import nbformat
import pytest
from hypothesis import given
from nbformat import v4

import chatmd_jupyter as cm
from chatmd_jupyter.cli import main
from chatmd_jupyter.convert.notebooks.magic_writer import to_magic_notebook
from chatmd_jupyter.document.calls import assistant_block
from chatmd_jupyter.stores.cells.saved import MIME_TYPE, bundle, saved_turn, stored_reply
from support.chat_texts import TEXTS

CHAT = (
    '\ufeffmodel="openai:x"\n\n# %% system\nBe "brief".\n\n#%% User \nWhy?\n\n\n'
    "# %% assistant\n<!-- chatmd thinking -->\nHm\n<!-- chatmd /thinking -->\nBecause.\n\\# %% user\n"
    '<!-- chatmd {"stop": "end", "model": "m", "seconds": 2.0, "later": 1} -->\n\n'
    "# %% python\nx = 1\n# %% python_output\n```stdout\nhi\n```\n![plot](cmdassets/gone.png)\n\n"
    "# %% note\nMine.\n\n# %% settings\nx=1\n\n# %% user\nAnd?\n\n# %% assistant\nSo.\n\n# %% user"
).replace("\n", "\r\n")
WRITERS = pytest.mark.parametrize(
    "write", [cm.to_notebook, lambda doc: to_magic_notebook(doc, None)], ids=["blocks", "magic"]
)


def through_disk(nb):
    nbformat.validate(nb)
    return nbformat.reads(nbformat.writes(nb), 4)


def chat_cell(source, reply=None, **extras):
    turn = saved_turn(cm.Block.new("user", "as sent"), [stored_reply([assistant_block(reply or "")], None)]) | extras
    return v4.new_code_cell(source, outputs=[v4.new_output("display_data", bundle(turn))] if reply else [])


def outline(*cells):
    doc = cm.from_notebook(v4.new_notebook(cells=list(cells)))
    return [(block.role, block.text, *(["hidden"] if block.hidden else [])) for block in doc.blocks]


@WRITERS
@given(text=TEXTS)
def test_any_text_comes_back_from_a_valid_notebook(write, text):
    for whole in (text, f"# %% user\nHi\n# %% assistant\n{text}"):
        assert cm.dumps(cm.from_notebook(through_disk(write(cm.loads(whole))))) == whole


@WRITERS
def test_a_chat_comes_back_after_a_browser_has_saved_it(write):
    saved = json.loads(nbformat.writes(write(cm.loads(CHAT))).replace('"seconds": 2.0', '"seconds": 2'))
    assert cm.dumps(cm.from_notebook(saved)) == CHAT
    assert "And?" not in json.dumps([cell["metadata"] for cell in saved["cells"]]), "a cleared text would live on"


def test_each_block_is_a_cell_and_code_has_its_outputs():
    cells = cm.to_notebook(cm.loads(CHAT)).cells
    assert [(cell.cell_type, cell.metadata.chatmd.role, cell.source) for cell in cells[:7]] == [
        ("markdown", "preamble", 'model="openai:x"'),
        ("markdown", "system", 'Be "brief".'),
        ("markdown", "user", "Why?"),
        ("markdown", "assistant", "Because.\n# %% user"),
        ("code", "python", "x = 1"),
        ("markdown", "note", "Mine."),
        ("raw", "settings", "x=1"),
    ]
    assert [output.output_type for output in cells[4].outputs] == ["stream", "display_data"]


@pytest.mark.parametrize(
    ("index", "source", "old", "new"),
    [
        (0, "# %% user", 'model="openai:x"', "\\# %% user"),
        (2, "A\nB", "Why?", "A\r\nB"),
        (3, "<!-- chatmd {} -->", "Because.\r\n\\# %% user", "\\<!-- chatmd {} -->"),
        (4, "y", "x = 1", "```python\r\ny\r\n```"),
        (9, "Next", "So.\r\n\r\n# %% user", "So.\r\n\r\n# %% user\r\nNext\r\n"),
    ],
)
def test_an_edit_to_one_cell_changes_only_its_lines(index, source, old, new):
    nb = cm.to_notebook(cm.loads(CHAT))
    nb.cells[index].source = source
    assert cm.dumps(cm.from_notebook(nb)) == CHAT.replace(old, new)


def test_cells_can_be_added_moved_run_hidden_and_given_another_role():
    nb = cm.to_notebook(cm.loads("# %% user\r\nA\r\n\r\n# %% python\r\nf()\r\n\r\n# %% note\r\nB"))
    user, code, note = nb.cells
    code.outputs = [v4.new_output("stream", name="stderr", text="oh\n")]
    note.metadata.chatmd.hidden = True
    user.metadata.chatmd.role = "system"
    nb.cells = [note, user, code, v4.new_markdown_cell("C")]
    assert cm.dumps(cm.from_notebook(nb)) == (
        '# %% note\nB\n<!-- chatmd {"hidden": true} -->\n\n# %% system\nA\n\n# %% python\nf()\n\n'
        "# %% python_output\n```stderr\noh\n```\n\n# %% note\nC\n"
    ).replace("\n", "\r\n")


def test_prompts_become_chat_cells_with_their_replies_as_outputs():
    cells = [cell for cell in to_magic_notebook(cm.loads(CHAT), None).cells if cell.cell_type == "code"]
    assert [cell.source for cell in cells] == [
        "%load_ext chatmd_jupyter",
        '%chat system "Be ""brief""."',
        "%%chat -m openai:x\nWhy?",
        "x = 1",
        "%%chat -m openai:x --context\nAnd?",
    ]
    assert cells[2].outputs[0].data["text/markdown"].startswith("Because.")
    assert cells[2].outputs[0].data[MIME_TYPE]["replies"][0]["steps"][0]["thinking"] == "Hm"


def test_a_chat_cell_that_was_edited_and_run_again_changes_only_its_turn():
    nb = to_magic_notebook(cm.loads(CHAT), None)
    nb.cells[-1].update(source="%%chat\nReally?", outputs=chat_cell("", "Yes.").outputs)
    assert cm.dumps(cm.from_notebook(nb)) == CHAT.replace("And?", "Really?").replace("So.", "Yes.") + "\r\n"


def test_a_notebook_made_by_hand_converts():
    stripped = v4.new_output("display_data", {"text/markdown": "Three.\n\n<sub>m</sub>"})
    assert outline(
        v4.new_markdown_cell("# Title"),
        v4.new_code_cell("%load_ext chatmd_jupyter\n%chat system Be kind."),
        v4.new_code_cell("%chat tool f"),
        chat_cell("%%chat -m a One?\n>>> {x}", "One, cut"),
        chat_cell("%chat continue", "One, cut no more.", continues=True),
        v4.new_code_cell("1/0", outputs=[v4.new_output("error", ename="E", evalue="v", traceback=["E: v"])]),
        chat_cell("%chat fix", "Two."),
        v4.new_code_cell("%%chat\nThree?", outputs=[stripped]),
        v4.new_code_cell(""),
        chat_cell("%%chat --no-such-option\nFour?"),
    ) == [
        ("note", "# Title"),
        ("system", "Be kind."),
        ("python", "```python\n%chat tool f\n```", "hidden"),
        ("user", "One?\n>>> {x}"),
        ("assistant", "One, cut no more."),
        ("python", "```python\n1/0\n```"),
        ("python_output", "```error\nE: v\n```"),
        ("user", "as sent"),
        ("assistant", "Two."),
        ("user", "Three?"),
        ("assistant", "Three."),
        ("user", "--no-such-option\nFour?"),
    ]


@WRITERS
def test_an_r_notebook_keeps_its_language_its_raw_cells_and_its_tags(write):
    kernel, warnings = {"name": "ir", "display_name": "R", "language": "R"}, []
    cells = [
        v4.new_raw_cell("\\newpage", metadata={"raw_mimetype": "text/latex"}),
        v4.new_code_cell("x <- 1", metadata={"tags": ["parameters"]}),
        v4.new_markdown_cell("Note", metadata={"tags": ["a", "b"]}),
        v4.new_raw_cell("raw"),
    ]
    text = cm.dumps(
        cm.from_notebook(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), warn=warnings.append)
    )
    assert "```r\nx <- 1\n```" in text
    assert warnings == ["The notebook's code is R, and is marked so. A chat's kernel runs only Python."]
    back = through_disk(write(cm.loads(text)))
    assert back.metadata.kernelspec == kernel
    assert cm.dumps(cm.from_notebook(back)) == text
    for cell, original in zip(back.cells, cells, strict=True):
        del cell.metadata["chatmd"]
        assert (cell.cell_type, cell.source, cell.metadata) == (original.cell_type, original.source, original.metadata)


def test_a_tag_that_is_put_on_a_prompt_comes_back_and_can_be_taken_off():
    nb = to_magic_notebook(cm.loads("# %% user\nA\n\n# %% assistant\nB\n"), None)
    nb.cells[1].metadata.tags = ["skip"]
    nb = to_magic_notebook(cm.from_notebook(nb), None)
    assert nb.cells[1].metadata.pop("tags") == ["skip"]
    assert "skip" not in cm.dumps(cm.from_notebook(nb))


def test_a_notebooks_hand_out_shows_every_thread(tmp_path):
    cells = [chat_cell("%%chat A?", "Main."), chat_cell("%%chat --name side B?", "Aside.")]
    nbformat.write(v4.new_notebook(cells=cells), tmp_path / "n.ipynb")
    assert main(["convert", str(tmp_path / "n.ipynb"), str(tmp_path / "n.html")]) == 0
    assert "Aside." in (tmp_path / "n.html").read_text()


def test_other_threads_and_what_a_restart_ended_are_kept_but_hidden():
    assert outline(
        v4.new_code_cell("%chat system Always."),
        chat_cell("%%chat -s Once. A?", "A."),
        chat_cell("%%chat --new B?", "B."),
        chat_cell("%%chat --name side -s Side. C?", "C."),
    ) == [
        ("system", "Always."),
        ("system", "Once.", "hidden"),
        ("user", "A?", "hidden"),
        ("assistant", "A.", "hidden"),
        ("user", "B?"),
        ("assistant", "B."),
        ("system", "Side.", "hidden"),
        ("user", "C?", "hidden"),
        ("assistant", "C.", "hidden"),
        ("user", ""),
    ]
