"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from chatmd_jupyter import config
from chatmd_jupyter.markdown.parser import code_blocks
from support.kernel import Kernel

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REPLY = 'Here it is.\n\n```python:hello.py\nprint("hello")\n```\n'


def examples(page, *languages):
    text = page.read_text(encoding="utf-8")
    return [block.content for block in code_blocks(text) if block.span.extract(text).split()[0].strip("`") in languages]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "python", "ipython")], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, server, tmp_path):
    server.default = REPLY
    kernel = Kernel(tmp_path)
    try:
        for source in ["%load_ext chatmd_jupyter", *examples(page, "python", "ipython")]:
            ran = kernel.run(source, stdin=False)
            assert ran.status == "ok", f"{source}\n{ran.error}"
    finally:
        kernel.stop()


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "toml")], ids=lambda page: page.name)
def test_the_settings_on_a_page_are_valid(page):
    path = config.user_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    for example in examples(page, "toml"):
        path.write_text(example, encoding="utf-8")
        assert path in config.load().files


def test_every_link_leads_to_a_file_and_every_page_is_listed():
    linked = {}
    for page in PAGES:
        prose = re.sub(r"(?s)(`+).*?\1", "", page.read_text(encoding="utf-8"))
        targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
        linked[page] = {(page.parent / target).resolve() for target in targets}
    assert [path for paths in linked.values() for path in paths if not path.exists()] == []
    assert set(PAGES[1:]) <= linked[PAGES[0]]
