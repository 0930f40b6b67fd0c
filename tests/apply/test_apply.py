import difflib
import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from chatmd_jupyter import ChatError
from chatmd_jupyter.markdown.parser import code_blocks

OLD = "def a():\n    return 1\n\ndef b():\n    return 1\n"
NEW = OLD.replace("1", "2")
HEADERS = ["diff --git a/{0}.py b/{0}.py", "diff --git {0}.py {0}.py", "Index: {0}.py", "+++ b/{0}.py"]
TWO_FILES = "{}\n@@\n-def a():\n+def c():\n{}\n@@\n-def b():\n+def d():"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "chat").mkdir()
    (tmp_path / "chat" / "a.py").write_bytes(OLD.encode())
    return tmp_path / "chat"


@pytest.fixture
def block(folder):
    return lambda info, content, before="", end="\n```": code_blocks(f"{before}\n```{info}\n{content}{end}", folder)[0]


def test_diff_shows_apply_writes_and_undo_restores(block, folder):
    code = block("python:a.py", NEW.strip())
    assert code.diff().startswith("--- a/a.py\n+++ b/a.py\n@@ -1,5 +1,5 @@\n def a():\n-    return 1\n")
    assert (folder / "a.py").read_text() == OLD
    applied = code.apply()
    assert (folder / "a.py").read_text() == NEW
    assert code.diff() == ""
    applied.undo()
    assert (folder / "a.py").read_text() == OLD


def test_undo_removes_a_new_file_and_its_new_folders(block, folder):
    applied = block(r"python:pkg\sub\new.py", "x = 1").apply()
    assert (folder / "pkg/sub/new.py").read_text() == "x = 1\n"
    applied.undo()
    assert [path.name for path in folder.iterdir()] == ["a.py"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("info", "content"), [("python:a.py", "a\né\nc\nà"), ("diff:a.py", " a\n-b\n+é\n c")])
def test_line_ends_encoding_and_mode_are_kept(block, folder, encoding, info, content):
    path = folder / "a.py"
    path.write_bytes("a\r\nb\r\nc\nà\r\n".encode(encoding))
    path.chmod(0o751)
    block(info, content).apply()
    assert path.read_bytes() == "a\r\né\r\nc\nà\r\n".encode(encoding)
    assert stat.S_IMODE(path.stat().st_mode) == 0o751


def test_a_file_that_changed_after_the_diff_or_after_apply_is_left_alone(block, folder):
    code, path = block("python:a.py", "x = 2"), folder / "a.py"
    code.diff()
    path.write_text("mine\n")
    with pytest.raises(ChatError, match="changed after the diff"):
        code.apply()
    assert "-mine" in code.diff()
    applied = code.apply()
    path.write_text("mine again\n")
    with pytest.raises(ChatError, match="changed after Apply"):
        applied.undo()
    assert path.read_text() == "mine again\n"


@pytest.mark.parametrize("path", ["../x.py", r"..\x.py", "{}/x.py", "out/x.py", "link.py", "~/x.py", r"C:\x.py"])
def test_a_path_outside_the_folder_is_refused(block, folder, tmp_path, path):
    (folder / "out").symlink_to(tmp_path)
    (folder / "link.py").symlink_to(tmp_path / "x.py")
    code = block(f"python:{path.format(tmp_path)}", "x = 1")
    for action in (code.diff, code.apply):
        with pytest.raises(ChatError, match="outside the chat's folder"):
            action()
    assert not (tmp_path / "x.py").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("python", "x = 1"), "names no file"),
        (("python:a.py", "x = 1", "", "\n"), "truncated"),
        (("python:a.py", 'DOC = """\n```python\nx\n```\n"""'), "unclosed fence"),
        (("python:a.py", 'DOC = """```python\nx\n```\n"""'), "unclosed fence"),
        (("python", NEW, "The complete `a.py`:"), "only guessed from the sentence"),
        (("output:a.py", "42"), "marked as output"),
        (("sh:.git/hooks/pre-commit", "ls"), "git's own"),
        (("python:a.py/b.py", "x"), "Cannot read"),
        (("python:.", "x"), "not a file"),
        (("diff:a.py", "@@ -9,1 +9,1 @@\n-    return 1\n+    return 2"), "more than one place"),
        (("diff:a.py", "-def c():\n+def d():"), "does not match"),
        (("diff:a.py", "-def c():\n+def b():"), "already"),
        (("diff:a.py", "@@ -2,0 +3 @@\n+x"), "no lines of context"),
        (("diff:a.py", "@@\n-def a():\n+x\n@@\n-def a():\n+y"), "same lines"),
        (("diff:a.py", "+@cache\n def b():\ndiff --git a/b.py b/b.py\n def a():\n+    pass"), "above its first header"),
        (("diff", "+@cache\n def b():\ndiff --git a/a.py b/a.py\n def a():\n+    pass"), "above its first header"),
        *((("diff", TWO_FILES.format(*map(header.format, "ab"))), "no b.py to change") for header in HEADERS),
        (("diff:a.py", "--- a/b.py\n+++ b/b.py\n-def a():"), "diff is for b.py"),
        (("diff", "diff --git a/a.py b/a.py\nnew file mode 100644\n+x"), "there already"),
        (("diff", "--- /dev/null\n+++ b/a.py\n+x"), "there already"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing_even_by_force(block, folder, arguments, cause):
    with pytest.raises(ChatError, match=cause):
        block(*arguments).apply(force=True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a.py": OLD}


@pytest.mark.parametrize(("data", "mode", "cause"), [(b"\x81", 0o644, "not UTF-8"), (b"x", 0o444, "read-only")])
def test_a_file_that_cannot_be_replaced_is_left_alone(block, folder, data, mode, cause):
    (folder / "a.py").write_bytes(data)
    (folder / "a.py").chmod(mode)
    with pytest.raises(ChatError, match=cause):
        block("python:a.py", "y = 1").apply()
    assert (folder / "a.py").read_bytes() == data


def test_a_file_with_closed_inner_fences_is_written(folder):
    readme = "Title\n~~~~~\n```sh\nls\n```\n"
    code_blocks(f"````markdown:README.md\n{readme}````", folder)[0].apply()
    assert (folder / "README.md").read_text() == readme


@pytest.mark.parametrize("header", [*HEADERS, "diff --git a/{0}.py b/{0}.py\nindex 1a..2b\n--- a/{0}.py\n+++ b/{0}.py"])
def test_any_one_header_names_the_file(block, folder, header):
    block("diff", header.format("a") + "\n@@\n-def a():\n+def c():").apply()
    assert (folder / "a.py").read_text() == OLD.replace("a()", "c()")


@pytest.mark.parametrize(
    "hunk", [" def a():\n+    log()", "+@cache\n def b():", "-def b():\n+def b():\n+    log()", "+#\n def b():\n+    b"]
)
def test_a_hunk_is_not_applied_twice(block, folder, hunk):
    code = block("diff:a.py", hunk)
    code.apply()
    once = (folder / "a.py").read_text()
    code.apply()
    assert (folder / "a.py").read_text() == once
    (folder / "a.py").write_text(once := f"{once}# Edited since\n")
    with pytest.raises(ChatError, match="already"):
        code.apply(force=True)
    assert (folder / "a.py").read_text() == once != OLD


@pytest.mark.parametrize(
    ("info", "content"),
    [
        ("python:a.py", NEW.strip()),
        ("diff:a.py", "-def a():\n+def c():"),
        ("python:a.py", "<<<<<<< SEARCH\ndef a():\n=======\ndef c():\n>>>>>>> REPLACE"),
    ],
)
def test_undo_still_restores_after_the_cell_that_applied_has_run_again(block, folder, info, content):
    for _ in range(2):
        applied = block(info, content).apply()
    applied.undo()
    with pytest.raises(ChatError, match="undone already"):
        applied.undo()
    assert (folder / "a.py").read_text() == OLD


def test_of_two_changes_at_once_none_is_lost(block, folder):
    (folder / "a.py").write_text("".join(f"v{n} = 0\n" for n in range(16)))
    with ThreadPoolExecutor(8) as pool:
        [*pool.map(lambda n: block("diff:a.py", f"-v{n} = 0\n+v{n} = 1").apply(), range(16))]
    assert (folder / "a.py").read_text().count("= 1") == 16


def test_hunks_are_placed_by_context_whatever_their_numbers_and_order(block, folder):
    diff = "--- a/a.py\n+++ b/a.py\n@@ -70,1 +3,9 @@\n\n def b():  \n-    return 1\n+    return 2\n"
    block("diff", diff + "@@ ... @@\n+import os\ndef a():\n").apply()
    assert (folder / "a.py").read_text() == "import os\ndef a():\n    return 1\n\ndef b():\n    return 2\n"


@pytest.mark.parametrize(
    ("old", "diff", "new"),
    [
        ("a\nb", " b\n+c", "a\nb\nc"),
        ("a\nb", "-b\n\\ No newline at end of file\n+c", "a\nc\n"),
        ("a\nb\n", "-b\n+c\n\\ No newline at end of file", "a\nc"),
    ],
)
def test_a_patch_changes_the_last_line_end_only_when_it_says_so(block, folder, old, diff, new):
    (folder / "a.py").write_text(old)
    block("diff:a.py", diff).apply()
    assert (folder / "a.py").read_text() == new


def test_any_true_diff_gives_its_file_or_is_refused_as_ambiguous(block, folder):
    seeded, applied = random.Random(1), 0
    for _ in range(200):
        old = [f"{seeded.choice(['', '-', '+', ' '])}{seeded.randrange(4)}\n" for _ in range(seeded.randrange(30))]
        new = [*(f"new {line}" if seeded.random() < 0.1 else line for line in old if seeded.random() < 0.9), "end\n"]
        (folder / "a.py").write_text("".join(old))
        try:
            block("diff", "".join(difflib.unified_diff(old, new, "a.py", "a.py", n=2)), end="```").apply(force=True)
        except ChatError as error:
            assert "more than one place" in str(error)
        else:
            assert (folder / "a.py").read_text() == "".join(new)
            applied += 1
    assert applied > 150
