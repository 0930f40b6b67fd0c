import nbformat
from PIL import Image
from playwright.sync_api import expect

from support.scripted import Gate

CELL = "Call `teh_load()` on teh data."
CORRECT = "Call `teh_load()` on the data."


def corrected(request):
    return request.prompt.replace("teh", "the")


def source(lab, index=0):
    return lab.page.evaluate("i => jupyterapp.shell.currentWidget.model.cells.get(i).sharedModel.source", index)


def test_a_markdown_cell_is_proofread_and_rewritten_on_the_users_word(lab, server):
    page, review = lab.page, lab.page.locator(".chatmd-Review")
    wait = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('finished')"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(CELL), nbformat.v4.new_code_cell(wait)])
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    lab.open("n.ipynb", nbformat.writes(notebook))
    rendered = page.locator(".jp-MarkdownOutput p")

    # Cancelling behind a busy kernel neither interrupts the user's code nor asks the model later.
    page.locator(".jp-CodeCell .cm-content").click()
    page.keyboard.press("Control+Enter")
    rendered.click(button="right")
    page.get_by_role("menuitem", name="Proofread Cell").click()
    review.get_by_role("button", name="Cancel").click()
    (lab.folder / "go").touch()
    expect(page.locator(".jp-OutputArea-output")).to_have_text("finished")

    server.say(corrected)
    rendered.click(button="right")
    page.get_by_role("menuitem", name="Proofread Cell").click()
    expect(review.locator("del")).to_have_text(["teh"])
    expect(review.locator("ins")).to_have_text(["the"])
    assert (source(lab), len(server.requests)) == (CELL, 1)
    page.keyboard.press("Enter")
    expect(rendered).to_have_text("Call teh_load() on the data.")
    review.get_by_role("button", name="Undo").dblclick()
    assert source(lab) == CELL
    page.keyboard.press("Escape")
    expect(review).to_have_count(0)

    server.say("Run", gate := Gate())
    lab.command("chatmd:proofread")
    lab.until(gate.reached.is_set)
    review.get_by_role("button", name="Stop").click()
    expect(review).to_contain_text("The original was kept: stopped.")

    server.say("Run ⟦1⟧.")
    rendered.click(button="right")
    page.get_by_role("menuitem", name="Rewrite Cell").click()
    page.locator(".jp-Dialog input").fill("Make it terse")
    page.keyboard.press("Enter")
    expect(review.locator("ins").first).to_have_text("Run")
    assert "Make it terse" in server.requests[-1].system
    rendered.dblclick()
    page.locator(".jp-MarkdownCell .cm-content").click()
    page.keyboard.press("Control+End")
    page.keyboard.type("!")
    review.get_by_role("button", name="Accept").click()
    expect(review).to_contain_text("The cell was edited")
    review.get_by_role("button", name="Reject").click()
    assert source(lab) == f"{CELL}!"


def test_jupyterlabs_own_export_of_a_chat_gives_the_hand_out_with_its_rich_outputs(lab):
    page = lab.page
    code = (
        "from IPython.display import HTML, SVG, Markdown, display\n"
        "display(Markdown('**strong**'), HTML('<table><tr><td>cell</td></tr></table>'))\n"
        """SVG('<svg xmlns="http://www.w3.org/2000/svg" width="11" height="11"></svg>')"""
    )
    lab.open("a.chat.md", f"# %% python\n{code}\n")
    page.locator("[data-chatmd-role=python] .cm-content").click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-OutputArea img")).to_be_visible()
    lab.command("docmanager:save")
    lab.command("application:close")
    lab.open("a.chat.md")
    expect(page.locator(".jp-OutputArea :is(strong, td)")).to_have_text(["strong", "cell"])
    expect(page.locator(".jp-OutputArea img")).to_have_js_property("naturalWidth", 11)

    page.get_by_role("menuitem", name="File").click()
    page.get_by_text("Save and Export Notebook As").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="HTML", exact=True).click()
    download.value.save_as(saved := lab.folder.parent / "rich.html")
    page.goto(saved.as_uri())
    expect(page.locator(".python_output :is(strong, td)")).to_have_text(["strong", "cell"])
    expect(page.locator("img")).to_have_js_property("naturalWidth", 11)


def test_a_chats_reply_is_proofread_by_its_model_and_exported_with_that_edit(lab, server):
    page = lab.page
    Image.new("RGB", (7, 7)).save(lab.folder / "dot.png")
    record = '<!-- chatmd {"model": "m", "stop": "end"} -->'
    chat = 'model="anthropic"\n\n# %% user\n![dot](dot.png) $x^2$ <script>ran = 1</script>\n\n'
    chat += f"# %% assistant\n{CELL}\n{record}\n"
    chat += "\n# %% python\n```python\nfrom PIL import Image\nImage.new('RGB', (9, 9))\n```\n"
    lab.open("a.chat.md", chat)
    server.say(corrected)
    page.locator("[data-chatmd-role=assistant] .chatmd-prose").click(button="right")
    page.get_by_role("menuitem", name="Proofread Cell").click()
    page.get_by_role("button", name="Accept").click()
    assert server.requests[0].path == "/v1/messages"

    page.locator("[data-chatmd-role=python] .cm-content").click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-OutputArea img")).to_be_visible()
    page.get_by_role("menuitem", name="File").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Export Chat as HTML").click()
    assert download.value.suggested_filename == "a.html"
    lab.command("docmanager:save")
    assert (lab.folder / "a.chat.md").read_text().startswith(chat.replace(CELL, CORRECT))

    download.value.save_as(saved := lab.folder.parent / "a.html")
    page.goto(saved.as_uri())
    expect(page.locator(".assistant p")).to_have_text("Call teh_load() on the data.")
    expect(page.locator(".katex-html .msupsub")).to_be_visible()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [7, 9]
    assert page.evaluate("window.ran") is None
