import pytest

from chatmd_jupyter import StreamingParser
from chatmd_jupyter.markdown.blocks import Kind
from chatmd_jupyter.markdown.kinds import gaps
from chatmd_jupyter.markdown.parser import code_blocks


def block(info="", content="x = 1", before=""):
    return code_blocks(f"{before}\n\n```{info}\n{content}\n```\n")[0]


@pytest.mark.parametrize(
    ("info", "language", "name", "path"),
    [
        ("", None, "Text", None),
        ("py", "python", "Python", None),
        ("Python", "python", "Python", None),
        ("js", "javascript", "JavaScript", None),
        ("ts:src/a.ts", "typescript", "TypeScript", "src/a.ts"),
        ("cs", "csharp", "C#", None),
        ("c#:A.cs", "csharp", "C#", "A.cs"),
        ("hs", "haskell", "Haskell", None),
        ("Mermaidish", "Mermaidish", "Mermaidish", None),
        ('python:"my dir/a b.py"', "python", "Python", "my dir/a b.py"),
        ("python:'a b.py' {1,2}", "python", "Python", "a b.py"),
        ("python:my file.py", "python", "Python", "my file.py"),
        (r"python:C:\src\a.py", "python", "Python", r"C:\src\a.py"),
        (r"C:\src\a.py", "python", "Python", r"C:\src\a.py"),
        ("c:main.c", "c", "C", "main.c"),
        ('py title="a b.py" linenums="1"', "python", "Python", "a b.py"),
        ('title="a.kt"', "kotlin", "Kotlin", "a.kt"),
        (":Dockerfile", "dockerfile", "Dockerfile", "Dockerfile"),
        ("src/données.rs", "rust", "Rust", "src/données.rs"),
        ("python a.py", "python", "Python", "a.py"),
        ("{r, echo=FALSE}", "r", "R", None),
    ],
)
def test_the_info_string_gives_language_and_path(info, language, name, path):
    found = block(info)
    assert (found.language, found.display_name, found.path, found.path_guessed) == (language, name, path, False)


@pytest.mark.parametrize(("line", "language"), [("#!/usr/bin/env python3", "python"), ("#!/bin/sh", "bash")])
def test_a_shebang_gives_the_language(line, language):
    assert block(content=f"{line}\nx").language == language


@pytest.mark.parametrize(
    ("info", "content", "before", "path"),
    [
        ("python", "# src/app.py\nx = 1", "", "src/app.py"),
        ("js", "// File: a.js\nx", "In `b.js`:", "a.js"),
        ("", "<!-- index.html -->\n<p>", "", "index.html"),
        ("python", "x", "First old.py failed. Save this as `src/app.py`:", "src/app.py"),
        ("python", "x", "**app.py**", "app.py"),
        ("python", "x", "Put it in app.py.", "app.py"),
        ("python", "# see app.py for more\nx", "", None),
        ("python", "x", "Move it from a.py to b.py:", None),
        ("python", "x", "This reads `data.csv` with os.path:", None),
        ("python", "x", "From https://example.org/a.py:", None),
        ("bash", "python app.py", "Run `app.py`:", None),
        ("js", "x", "In Node.js:", None),
    ],
)
def test_a_missing_path_is_guessed_and_marked(info, content, before, path):
    found = block(info, content, before)
    assert (found.path, found.path_guessed) == (path, path is not None)


@pytest.mark.parametrize(
    ("info", "content", "before", "kind"),
    [
        ("python:a.py", "x = 1", "", "file"),
        ("python:a.py", "x = 1", "I added a constant:", "file"),
        ("python", "x = 1", "Create `a.py`:", "file"),
        ("python", "x = 1", "Here is the complete file:", "file"),
        ("bash", "#!/bin/sh\nls", "", "file"),
        ("python", "x = 1", "", "snippet"),
        ("python", "x = 1", "In `a.py` you have:", "snippet"),
        ("python", "x = 1", "The new function in `a.py`:", "snippet"),
        ("python:a.py", "x = 1", "Add this to the file:", "snippet"),
        ("python:a.py", "def f(): pass", "Replace the `f` function with:", "snippet"),
        ("python:a.py", "    return 1", "", "snippet"),
        ("python:a.py", "x = 1\n# ... rest unchanged", "", "snippet"),
        ("toml:pyproject.toml", "[tool.x]", "Add the following:", "snippet"),
        ("sh", "pip install x", "", "command"),
        ("", "$ ls", "", "command"),
        ("diff", "-a\n+b", "", "diff"),
        ("python:a.py", "@@ -1 +1 @@\n-a\n+b", "", "diff"),
        ("yaml", "a: 1", "", "config"),
        ("toml:a.toml", "a = 1", "", "config"),
        ("", "42", "This prints:", "output"),
        ("text", "Traceback (most recent call last):", "", "output"),
    ],
)
def test_the_kind_comes_from_content_language_and_the_text_before(info, content, before, kind):
    assert block(info, content, before).kind == kind


@pytest.mark.parametrize(
    "line",
    [
        "# ...",
        "    // ... existing code ...",
        "# rest of the file unchanged",
        "# Rest unchanged",
        "/* other methods remain the same */",
        "<!-- rest of the document -->",
        "    ...  # unchanged",
        "... (rest of the code)",
        "# (same as before)",
        "# imports omitted for brevity",
        "...",
    ],
)
def test_a_line_that_stands_for_missing_code_is_a_gap(line):
    assert gaps(f"a = 1\n{line}\nb = 2", "python") == [line]


@pytest.mark.parametrize(
    "line",
    [
        "    ...",
        "x[..., 0]",
        "print('Loading...')",
        "f(...rest)",
        "  ...rest",
        "# sum the rest of the list",
        "# Wait...",
    ],
)
def test_ordinary_code_is_no_gap(line):
    assert gaps(line, "python") == []


def test_the_detector_and_the_classifier_can_be_replaced():
    parser = StreamingParser(
        detector=lambda name, path, content: "sql" if content.startswith("SELECT") else name,
        classifier=lambda clues: Kind.COMMAND if clues.before == "Try:" else Kind.SNIPPET,
    )
    parser.feed("Try:\n```\nSELECT 1\n```\n")
    assert [(found.display_name, found.kind) for found in parser.blocks] == [("SQL", "command")]
