"""`%%chat` in a JupyterLab that does not have our extension."""

import json

import pytest
from playwright.sync_api import expect

from support.magic_notebook import MagicNotebook
from support.scripted import Call, Gate, Stall

TOOL = 'def f() -> str:\n    "Look."\n    return "looked"'


@pytest.fixture
def without_extension(lab):
    """What `jupyter labextension disable` writes. The server reads it for each page."""
    path = lab.server.config / "labconfig" / "page_config.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"disabledExtensions": {"chatmd-jupyter": True}}))
    yield
    path.unlink()


@pytest.mark.own_page
def test_the_widget_brings_its_own_view_and_leaves_markdown(lab, server, without_extension):
    notebook = MagicNotebook.open(lab, TOOL, "%%chat --tool f\nFirst", "%%chat\nSecond")
    assert lab.page.evaluate("window.chatmdWidget") is None
    notebook.run(1)
    server.say(Call("f"))
    server.say(
        "Some **bold** <script>window.ran = 1</script>\n```python\nimport os\n```\nand", gate := Gate(), " more."
    )
    cell = notebook.start(2)
    expect(cell.locator(".chatmd-question")).to_be_visible()
    cell.locator(".jp-Stdin input").fill("y")
    lab.page.keyboard.press("Enter")

    expect(cell.locator(".chatmd-card [data-token=keyword]")).to_have_text("import")
    expect(cell.locator(".chatmd-card")).to_have_css("border-top-left-radius", "6px")
    expect(cell.locator(".chatmd-turn").get_by_role("button")).to_have_text(["Copy"])
    gate.open()
    expect(cell.locator(".jp-RenderedMarkdown")).to_contain_text("and more.")
    assert lab.page.evaluate("window.ran") is None

    server.say("Cut short", Stall())
    expect(notebook.start(3)).to_contain_text("Cut short")
    lab.command("notebook:interrupt-kernel")
    expect(notebook.cell(3).locator(".jp-RenderedMarkdown")).to_contain_text("Cut short")
    assert server.requests[-1].turns[0] == ("user", "First")
    assert ("user", "looked") in server.requests[-1].turns
