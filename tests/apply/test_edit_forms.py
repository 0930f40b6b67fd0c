"""Each way in which models write an edit, with the files that it must give. The fixtures are model-written."""

import pytest

from chatmd_jupyter import ChatError, Reply
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.markdown.parser import code_blocks

SHOP = '''"""A shop."""

import json

RATE = 0.2


# Reads the stock.
def load(path):
    with open(path) as file:
        return json.load(file)


@cache
def tax(price):
    return price * RATE


class Cart:
    def add(self, item):
        self.items.append(item)

        return self

    def clear(self):
        self.items = []
        return self

    @property
    def size(self):
        return len(self.items)

    @size.setter
    def size(self, size):
        del self.items[size:]


class Shelf:
    def clear(self):
        self.rows = []
'''
FILES = {"shop.py": SHOP, "run.go": "func run() {\n\tif ok {\n\t\tgo()\n\t}\n}\n", "a.rst": "Title\n=====\nText\n"}


def pair(old, new):
    return "\n".join(["<<<<<<< SEARCH", *[old] * bool(old), "=======", *[new] * bool(new), ">>>>>>> REPLACE"])


def shop(*swaps):
    text = SHOP
    for old, new in zip(swaps[::2], swaps[1::2], strict=True):
        assert text.count(old) == 1
        text = text.replace(old, new)
    return {"shop.py": text}


def py(content):
    return fenced(content, "python:shop.py")


RATE, RAISED = pair("RATE = 0.2", "RATE = 0.3"), shop("0.2", "0.3")
SIZE, GO = pair("        return len(self.items)", "        return 0"), pair("\t\tgo()", "\t\tstop()")
STOPS = {"run.go": FILES["run.go"].replace("go()", "stop()")}
LOAD, NEW_LOAD = SHOP[SHOP.index("def load") : SHOP.index("\n\n\n@cache")], "def load(path):\n    return read(path)"
ADD, NEW_ADD = "        self.items.append(item)\n\n        return self", "def add(self, item):\n    self.n += 1"
ADDED = shop(ADD, "        self.n += 1")
RIGHT = {
    "path in the fence": (py(RATE), RAISED),
    **{
        f"path above, as {line}": (f"{line}\n{fenced(RATE, 'python')}", RAISED)
        for line in ("shop.py", "**shop.py**", "### 1. `./shop.py`:", "File: shop.py", "In `shop.py`, raise it:")
    },
    **{f"path inside, as {line}": (fenced(f"{line}\n{RATE}"), RAISED) for line in ("shop.py", "# shop.py")},
    "a diff fence": (f"shop.py\n{fenced(RATE, 'diff')}", RAISED),
    "other marks": (py("------- SEARCH\nRATE = 0.2\n=======\nRATE = 0.3\n+++++++ REPLACE"), RAISED),
    "several in a fence": (py(f"{RATE}\n\n{SIZE}"), shop("0.2", "0.3", "len(self.items)", "0")),
    "several files in a fence": (fenced(f"shop.py\n{RATE}\nrun.go\n{GO}"), RAISED | STOPS),
    "a path given once": (f"{py(RATE)}\nThen:\n{fenced(SIZE)}", shop("0.2", "0.3", "len(self.items)", "0")),
    "one edit on another": (py(f"{RATE}\n{pair('RATE = 0.3', 'RATE = 0.4')}"), shop("0.2", "0.4")),
    "an empty search": (f"web/Makefile\n{fenced(pair('', 'all:'))}", {"web/Makefile": "all:\n"}),
    "an empty replacement": (py(pair("# Reads the stock.", "")), shop("# Reads the stock.\n", "")),
    "an underline": (
        fenced(pair("Title\n=====", "Name\n===="), "rst:a.rst"),
        {"a.rst": "Name\n====\nText\n"},
    ),
    "inner blanks": (py(pair("RATE  =  0.2 ", "RATE = 0.3")), RAISED),
    "no indent, no blank line": (py(pair("self.items.append(item)\nreturn self", "self.n += 1")), ADDED),
    "blanks for tabs": (
        fenced(pair("  if ok {\n    go()", "  if ok {\n    for {\n      go()\n    }"), "go:run.go"),
        {"run.go": FILES["run.go"].replace("\t\tgo()", "\t\tfor {\n\t\t\tgo()\n\t\t}")},
    ),
    "a diff of four files": (
        fenced(
            "--- a/shop.py\n+++ b/shop.py\n@@ -90,1 +2,7 @@\n-RATE = 0.2\n+RATE = 0.3\n\n"
            "diff --git a/run.go b/run.go\n-\t\tgo()\n+\t\tstop()\n"
            "--- a/a.rst\n+++ /dev/null\n-Title\n-=====\n-Text\n"
            "diff --git a/b.txt b/b.txt\nnew file mode 100644\n--- /dev/null\n+++ b/b.txt\n@@ -0,0 +1 @@\n+New"
        ),
        RAISED | STOPS | {"a.rst": None, "b.txt": "New\n"},
    ),
    "a new file's blank line": (fenced("--- /dev/null\n+++ b/b.txt\n+a\n\n+b"), {"b.txt": "a\n\nb\n"}),
    "a rename": (
        fenced("diff --git a/a.rst b/doc/b.rst\nsimilarity index 100%\nrename from a.rst\nrename to doc/b.rst", "diff"),
        {"a.rst": None, "doc/b.rst": FILES["a.rst"]},
    ),
    "a rename by its headers alone": (
        fenced("--- a/a.rst\n+++ b/b.rst\n@@ -3 +3 @@\n-Text\n+Words", "diff"),
        {"a.rst": None, "b.rst": "Title\n=====\nWords\n"},
    ),
    "headers with an old copy's name": (fenced("--- old.py\n+++ shop.py\n-RATE = 0.2\n+RATE = 0.3", "diff"), RAISED),
    "a new file from any old name": (fenced("--- before\n+++ b.txt\n+New", "diff"), {"b.txt": "New\n"}),
    "a hunk under its function": (
        fenced(
            "*** Begin Patch\n*** Update File: shop.py\n@@ def add(self, item):\n-        return self\n"
            "+        return None\n*** Add File: b.txt\n+New\n*** End Patch"
        ),
        shop("\n\n        return self", "\n\n        return None") | {"b.txt": "New\n"},
    ),
    "signs in a Python fence": (py("-RATE = 0.2\n+RATE = 0.3"), RAISED),
    "a constant": (py("RATE = 0.3"), RAISED),
    "imports alone": (py("import json, re\nimport sys"), shop("import json", "import json\nimport re\nimport sys")),
    "a function with imports": (
        py(f"from __future__ import annotations\nimport json\nfrom io import read\n\n# ... rest unchanged\n{NEW_LOAD}"),
        shop(LOAD, NEW_LOAD, "import json", "from __future__ import annotations\nimport json\nfrom io import read"),
    ),
    "a function and its file in a sentence": (
        f"Change `load` in `shop.py`:\n{fenced(NEW_LOAD, 'python')}",
        shop(LOAD, NEW_LOAD),
    ),
    "a function with a new helper": (
        py(f"def read(path):\n    return 1\n\n{NEW_LOAD}"),
        shop(LOAD, NEW_LOAD, "# Reads", "def read(path):\n    return 1\n\n\n# Reads"),
    ),
    "a function to add": ("Add this:\n" + py("def f():\n    pass"), {"shop.py": f"{SHOP}\n\ndef f():\n    pass\n"}),
    "a method": (py(NEW_ADD), ADDED),
    "a method's string": (
        py('def add(self, item):\n    """One.\n    Two."""\n    return """a\n b"""'),
        shop(ADD, '        """One.\n        Two."""\n        return """a\n b"""'),
    ),
    "an import and an indented method": (
        py("import re\n\n    def add(self, item):\n        self.n += 1"),
        shop(ADD, "        self.n += 1", "import json", "import json\nimport re"),
    ),
    "a getter": (py("@property\ndef size(self):\n    return 0"), shop("len(self.items)", "0")),
    "a class with dots": (py("class Cart:\n    ...\n    def add(self, item):\n        self.n += 1"), ADDED),
    "a class": (
        py("class Shelf(list):\n    def clear(self):\n        pass"),
        shop("Shelf:", "Shelf(list):", "self.rows = []", "pass"),
    ),
    "a whole file less a function": (py(SHOP.replace(LOAD, "").strip()), shop(LOAD, "")),
    "an edit among other blocks": (f"{py(RATE)}\n```sh\npython shop.py\n```\n```python\nprint(1)\n```", RAISED),
}
REFUSED = {
    "no match": (
        py(pair("def load(name):\n    with open(name) as file:", "x")),
        r"(?s)does not match.* 9 \| def load\(path\):",
    ),
    "part of a line": (py(pair("RATE = 0", "RATE = 1")), r"5 \| RATE = 0.2"),
    "two matches": (py(pair("        return self", "        pass")), r"(?s)\(lines 23, 27\).*23 \|"),
    "other nesting": (py(pair("def clear(self):\nself.rows = []", "pass")), "indent"),
    "an indent that may be meant": (py(pair("self.rows = []", "        self.rows = 0")), "indent"),
    "an empty search in a file": (py(pair("", "x = 1")), "there already"),
    "no last mark": (py(RATE.rpartition("\n")[0]), "no REPLACE mark"),
    "two dividers": (py(pair("RATE = 0.2\n=======", "x")), "exactly one ======="),
    "no path": (fenced(RATE), "names no file"),
    "no fence": (f"{py(SIZE)}\n\nshop.py\n{RATE}", "outside any fence"),
    "no edit": ("Hello", "No block"),
    "a path outside": (fenced(f"shop.py\n{RATE}\n../x.py\n{pair('', 'x')}"), "outside the chat's folder"),
    "a rename from outside": (fenced("diff --git a/../x b/x.py\nrename from ../x\nrename to x.py"), "outside the chat"),
    "headers with a stray folder": (fenced("--- a/a.rst\n+++ a/a.rst\n-Text\n+Words"), "There is no a/a.rst"),
    "a rename onto a file": (fenced("diff --git a/a.rst b/run.go\nrename from a.rst\nrename to run.go"), "already"),
    "a good edit and a bad one": (f"{fenced(GO, 'go:run.go')}\n{py(pair('RATE = 9', 'x'))}", "does not match"),
    "a method of two classes": (py("def clear(self):\n    pass"), r"\(lines 25, 39\)"),
    "a clashing import": (py(f"import ujson as json\n{NEW_LOAD}"), "another json"),
    "a lost decorator": (py("def tax(price):\n    return 0"), "@cache.*force"),
    "a class less its methods": (py("class Shelf:\n    def fill(self):\n        pass"), "lose clear.*force"),
    "a body left out": (py("def load(path):\n    # ... existing code ...\n    return 1"), "in place of.*force"),
    "two versions": (f"{py(NEW_LOAD)}\nOr:\n{py(NEW_LOAD + '[0]')}", "Two blocks.*force"),
    "a file named in passing": (f"To test `shop.py`:\n{fenced(NEW_LOAD, 'python')}", "only guessed.*force"),
    "a block with no place": (f"{py(RATE)}\nIn `run.go`:\n```go\nstop()\n```", "left out.*force"),
}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "project").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("text", "changed"), RIGHT.values(), ids=RIGHT)
def test_an_edit_gives_the_files_that_were_meant_and_one_undo_takes_it_back(folder, text, changed):
    applied = Reply(text, code_blocks(text, folder), "end", "").apply()
    assert files_in(folder) == {name: text for name, text in (FILES | changed).items() if text is not None}
    applied.undo()
    assert files_in(folder) == FILES
    assert len([*folder.iterdir()]) == len(FILES)


@pytest.mark.parametrize(("text", "reason"), REFUSED.values(), ids=REFUSED)
def test_an_uncertain_edit_is_refused_with_its_reason_and_no_file_changes(folder, text, reason):
    with pytest.raises(ChatError, match=reason):
        Reply(text, code_blocks(text, folder), "end", "").apply()
    assert files_in(folder) == FILES
