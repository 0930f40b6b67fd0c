"""Apply judges a block by what it would make of the file, whatever the reply says about it."""

import json

import nbformat
import pytest

from chatmd_jupyter import ChatError
from chatmd_jupyter.markdown.parser import code_blocks

METHODS = [
    f"    def step_{n}(self, rows):\n        kept = rows[:LIMIT]\n        return os.fspath(kept[{n}])\n\n"
    for n in range(15)
]
HEAD = "import os\n\nLIMIT = 10\n\n\nclass App:\n"
APP = HEAD + "".join(METHODS) + "APP = App()\n"
PACKAGE = {"name": "app", "version": "1.0.0", "scripts": {"test": "jest"}, "dependencies": {"left-pad": "^1.3.0"}}
INTRO = "# App\n\n" + "It loads rows from a file, and keeps the first ten of them.\n" * 5 + "\nInstall it.\n"
SCRIPT = "".join(f"function step{n}(rows) {{\n  const at = '{{{n}';\n  return rows[at];\n}}\n" for n in range(6))
LONG = "def load(path):\n" + "".join(f"    column_{n} = read(path, {n})\n" for n in range(20))
FIELDS = "    price: float\n    count: int\n\n"
CLASS = f"@dataclass\nclass Order:\n{FIELDS}    def total(self):\n        return self.price * self.count\n"
ORDER = f"from dataclasses import dataclass\n\n\n{CLASS}\n\ndef load():\n    return Order(1.0, 2)\n"
FILES = {
    "app.py": APP,
    "load.py": f"from io import read\n{LONG}",
    "tools.py": LONG + "def a(): return 1\ndef b(): return 2\ndef c(): return 3\n",
    "app.js": SCRIPT,
    "package.json": json.dumps(PACKAGE, indent=2) + "\n",
    "a.toml": '[tool]\nname = "app"\nlimit = 10\n',
    "a.yaml": "name: !Ref app\nsteps:\n  - load\n  - save\n",
    "a.svg": "<svg>\n<g id='first'></g>\n</svg>\n",
    "n.ipynb": nbformat.writes(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("x = 1")])),
    "README.md": INTRO + "```\npip install app\n```\nThen run it.\n",
    "VERSION": "1.2.3\n",
    ".gitignore": ".env\n",
    "requirements.txt": "numpy\n",
    "one.js": "start();\n",
    "order.py": ORDER,
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def reply(info, content, before=""):
    return f"{before}\n```{info}\n{content.removesuffix(chr(10))}\n```\n"


def edited(name, old, new):
    assert old in FILES[name]
    return reply(f"text:{name}", FILES[name].replace(old, new, 1))


def files_in(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}


ACCIDENTS = {
    "one line": (reply("python:app.py", "APP.step_1([])", "Call it:"), "would lose 9"),
    "a further step": (reply("python:app.py", "LIMIT = LIMIT * 2"), "would lose 9"),
    "signs that fit nowhere": (reply("python:app.py", "-LIMIT = 11\n+LIMIT = 100"), "lines of a diff"),
    "a merge conflict": (reply("text:new.txt", "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main"), "marks of an edit"),
    "a deletion that lists other lines": (reply("diff", "--- a/app.py\n+++ /dev/null\n-import os"), "does not list"),
    "said to be whole": (reply("python:app.py", "LIMIT = 100", "Here is the complete file:"), "would lose"),
    "an import and a function": (reply("python:app.py", "import re\n\ndef f(x):\n    return re.escape(x)"), "lose"),
    "dots for a body": (edited("app.py", METHODS[3].partition("\n")[2], "        ...\n"), "'...' in place of"),
    "a Spanish gap": (edited("app.py", METHODS[3], "    # lo demás, igual\n"), "in place of"),
    "a Chinese gap": (edited("app.js", SCRIPT[: SCRIPT.index("function step2")], "//其余不变\n"), "in place of"),
    "a gap in a new file": (reply("python:new.py", "x = 1\n# ... rest unchanged"), "in place of"),
    "a gap in a diff": (reply("diff:app.py", "-APP = App()\n+# ... existing code ..."), "in place of"),
    "the longest function": (reply("python:tools.py", LONG + "load(1)"), "keep 1 of its 4 functions"),
    "no import": (reply("python:load.py", LONG + "load(1)"), "would use read and no longer"),
    "package.json with dots": (reply("json:package.json", '{\n  ...\n  "version": "2.0.0"\n}'), "would lose"),
    "package.json nearly whole": (
        edited("package.json", '"version": "1.0.0",', '"version": ...,'),
        "not be valid JSON",
    ),
    "signs in prose": (edited("README.md", "Install it.", "-Install it.\n+Get it."), "lines of a diff"),
    "a cell": (reply("python:n.ipynb", "x = 2"), "would lose"),
    "a cell as a new notebook": (reply("python:new.ipynb", "x = 2"), "not be valid as a notebook"),
    "an inner fence": (reply("markdown:README.md", FILES["README.md"]), "inner fence"),
    "an inner fence in a new file": (reply("markdown:NEW.md", "# App\n\nRun:\n```\nls\n```\nDone."), "inner fence"),
    "a fence in a docstring": (reply("python:new.py", 'A = """\n```\nls\n```\n"""'), "not be valid Python"),
    "nothing": (reply("python:app.py", ""), "would be empty"),
    "broken Python": (edited("app.py", "class App:", "class App"), r"not be valid Python \(line 6"),
    "broken by a diff": (reply("diff:app.py", "-class App:\n+class App"), "not be valid Python"),
    "broken TOML": (edited("a.toml", '"app"', "app"), "not be valid TOML"),
    "broken YAML": (edited("a.yaml", "- load", "- [load"), "not be valid YAML"),
    "broken XML": (edited("a.svg", "</g>", ""), "not be valid XML"),
    "broken JavaScript": (edited("app.js", "];\n}", "];"), "brackets"),
    "a line to add": (reply("text:.gitignore", "*.pyc", "Add this line to .gitignore:"), "would lose"),
    "another item": (reply("text:requirements.txt", "scipy", "Ergänze:"), "would lose"),
    "code to add": (reply("js:one.js", "stop();", "Add this line:"), "none of its lines"),
    "a class less a field": (reply("python:order.py", CLASS.replace("    count: int\n", "")), "lose count from Order"),
    "a file less all fields": (edited("order.py", FIELDS, ""), "lose price, count from Order"),
    "a path in a comment": (reply("python", f"# app.py\n{APP}"), "only a comment"),
}


@pytest.mark.parametrize(("text", "reason"), ACCIDENTS.values(), ids=ACCIDENTS)
def test_an_accident_is_refused_with_its_reason_until_it_is_forced(folder, text, reason):
    block = code_blocks(text, folder)[0]
    assert block.diff()
    with pytest.raises(ChatError, match=f"{reason}.*force=True"):
        block.apply()
    assert files_in(folder) == FILES
    applied = block.apply(force=True)
    assert files_in(folder) != FILES
    applied.undo()
    assert files_in(folder) == FILES


EDITS = {
    "after any words": reply("python:app.py", APP.replace("10", "100"), "Change this line, and add the following:"),
    "a new name in every line": reply("python:app.py", APP.replace("kept", "first").replace("    ", "\t")),
    "some methods removed": edited("app.py", "".join(METHODS[3:6]), ""),
    "a shorter body with a comment": edited("app.py", METHODS[3], "    # Unused.\n    step_3 = None\n"),
    "code made a comment": edited("app.py", METHODS[3], "".join(f"#{line}" for line in METHODS[3].splitlines(True))),
    "a new stub": edited("app.py", "APP =", "def later():\n    ...\nAPP ="),
    "an import moved inside": reply("python:load.py", LONG.replace(":\n", ":\n    from io import read\n")),
    "a bracket in a string": edited("app.js", "'{0'", "'(('"),
    "a line made a list item": edited("README.md", "Install it.", "- Install it.").replace("```text", "~~~md")[:-4]
    + "~~~",
    "a tagged value": edited("a.yaml", "save", "!Sub store"),
    "a single value": reply("text:VERSION", "4.0.0"),
    "a guessed new file": reply("python", "x = 1", "Save it as `new.py`:"),
    "a diff with a guessed path": reply("diff", "-LIMIT = 10\n+LIMIT = 100", "In `app.py`:"),
}


@pytest.mark.parametrize("text", EDITS.values(), ids=EDITS)
def test_an_ordinary_edit_needs_no_force(folder, text):
    code_blocks(text, folder)[0].apply()
    assert files_in(folder) != FILES


@pytest.mark.parametrize("heading", ["@dataclass\nclass Order:", "class Order:"])
def test_a_class_with_only_its_methods_keeps_its_fields(folder, heading):
    code_blocks(reply("python:order.py", f"{heading}\n    def total(self):\n        return 0"), folder)[0].apply()
    assert files_in(folder)["order.py"] == ORDER.replace("self.price * self.count", "0")


def test_a_file_that_was_broken_may_stay_so(folder):
    (folder / "app.py").write_text(broken := APP + "print 'done'\n")
    code_blocks(reply("python:app.py", broken.replace("10", "100")), folder)[0].apply()
    assert "LIMIT = 100" in (folder / "app.py").read_text()


def test_a_path_from_a_sentence_never_overwrites(folder):
    test = "from app import App\n\ndef test_app():\n    assert App()"
    block = code_blocks(reply("python", test, "To test `app.py`, create a new file:"), folder)[0]
    with pytest.raises(ChatError, match=r"only guessed.*```python:app\.py"):
        block.apply(force=True)
    assert files_in(folder) == FILES


def sections(count):
    return "".join(f"## Part {n}\n\nThe words of part {n}.\n\n" for n in range(count))


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("a.json", '{"host":"db1","port":5432,"user":"bob"}', '{"port":1}', "1 of its 3 keys"),
        ("a.md", sections(10), f"{sections(6)}*(remaining sections unchanged)*", "in place of lines"),
        ("a.md", sections(10), f"{sections(6)}Der Rest bleibt gleich.", "in place of lines"),
        (
            "a.js",
            "".join(f"function test{n}() {{\n  assert(square({n}) === {n * n});\n}}\n" for n in (1, 2, 3)),
            "".join(f"function test{n}() {{\n  assert(square({n}) === {n * n});\n}}\n" for n in (4, 5, 6)),
            "0 of its 3 functions",
        ),
    ],
)
def test_other_parts_of_the_same_shape_do_not_make_up_for_those_that_go(tmp_path, name, old, new, reason):
    (tmp_path / name).write_text(old)
    (block,) = code_blocks(f"```{name.partition('.')[2]}:{name}\n{new}\n```", tmp_path)
    with pytest.raises(ChatError, match=reason):
        block.apply()
    assert (tmp_path / name).read_text() == old
