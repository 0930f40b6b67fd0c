"""Python cells, variables and tools in a chat notebook."""

import re

from playwright.sync_api import expect

from support.chat_notebook import WRITE_PID, ChatNotebook
from support.profiles import entries
from support.scripted import Call, Gate, Think
from support.wire import signature

PLOT = "from PIL import Image\nprint('drawn')\nImage.new('RGB', (8, 8), 'red')"
ADD = 'def add(a: int, b: int):\n    "Add two numbers."\n    return a + b\n%chat tool add'


def python(*sources):
    return "".join(f"# %% python\n```python\n{source}\n```\n\n" for source in sources)


def run(chat, index):
    chat.select(index)
    chat.page.keyboard.press("Control+Enter")
    expect(chat.cell(index).locator(".jp-InputPrompt")).to_have_text(re.compile(r"\d"))


def test_outputs_plots_and_variables_go_along_unless_hidden(lab, server):
    chat = ChatNotebook.open(lab, python(PLOT, "secret = [4, 2]\nprint('private')") + "# %% user\n")
    run(chat, 0)
    run(chat, 1)
    chat.press(1, "Hide")
    expect(chat.cell(1)).to_contain_text("Hidden from the model")
    chat.edit(2, "What is [#var](secret)?")

    chat.press(2, "Show request")
    dialog = lab.page.locator(".jp-Dialog")
    for words in ("Nothing was sent", "tokens", "drawn", "image/png", "[4, 2]"):
        expect(dialog).to_contain_text(words)
    expect(dialog).not_to_contain_text("private")
    dialog.get_by_role("button", name="Close").last.click()
    assert not server.requests

    server.say("A list.")
    chat.press(2, "Send")
    chat.until_saved(lambda blocks: len(blocks) == 7)
    (request,) = server.requests
    assert len(request.images) == 1
    assert "drawn" in request.prompt and "[4, 2]" in request.prompt and "private" not in request.prompt
    _, output, hidden, _, prompt, *_ = chat.blocks()
    (plot,) = (lab.folder / "cmdassets").glob("*.png")
    assert output.text == f"```stdout\ndrawn\n```\n![output](cmdassets/{plot.name})"
    assert hidden.record == {"hidden": True}
    assert "[4, 2]" in (lab.folder / prompt.record["vars"]["secret"][0]).read_text()

    copy = ChatNotebook.open(lab, chat.file.read_text(), "copy.chat.md")
    expect(copy.cell(0).locator(".jp-OutputArea img")).to_have_js_property("naturalWidth", 8)
    expect(copy.cell(1)).to_contain_text("Hidden from the model")


def gist(cell):
    """What a folded cell shows, as a CSS string."""
    return cell.locator(".jp-PlaceholderText").evaluate("node => getComputedStyle(node, '::before').content")


def test_a_folded_result_shows_its_first_line_as_text(lab):
    chat = ChatNotebook.open(lab, '# %% tool_execute\n<tool_result>\n\n" url(a.png) "; é\nmore\n</tool_result>\n')
    assert gist(chat.cell(0)) == r'"\" url(a.png) \"; é"'


def test_an_error_is_explained_with_an_approved_tool_call_and_the_fix_is_run(lab, server):
    frame = "import pandas as pd\ndf = pd.DataFrame({'price': [1, 2]})"
    chat = ChatNotebook.open(lab, python(frame, ADD, "df['cost'].sum()"))
    for index in range(3):
        run(chat, index)
    server.say("Let me check.", Call("add", {"a": 1, "b": 2}))
    server.say("Use this:\n\n```python\nprint(df['price'].sum())\n```")
    chat.press(2, "Explain and fix")
    expect(chat.cell(4).locator(".chatmd-call")).to_contain_text("add")
    assert "KeyError" in server.requests[0].prompt and "\x1b" not in server.requests[0].prompt
    assert '"price" (int64)' in server.requests[0].prompt
    chat.press(4, "Approve")
    chat.expect_roles("python", "python", "python", "user", "assistant", "tool_execute", "assistant", "user")
    assert "3" in str(server.requests[1].results)
    expect(chat.cell(4).locator(".chatmd-call")).to_contain_text("Done")
    assert gist(chat.cell(5)) == '"3"'
    chat.press(6, "Run")
    expect(chat.cell(7).locator(".jp-OutputArea")).to_have_text("3")
    chat.save()
    assert list(next(block for block in chat.blocks() if block.role == "user").record["error_vars"]) == ["df"]
    assert [block.text for block in chat.blocks()[-3:]] == [
        "```python\nprint(df['price'].sum())\n```",
        "```stdout\n3\n```",
        "",
    ]

    server.say(Call("add", {"a": 5, "b": 5}), Call("add", {"a": 6, "b": 6}))
    chat.edit(-1, "More")
    lab.page.keyboard.press("Shift+Enter")
    chat.press(9, "Deny")
    expect(chat.cell(9).locator(".chatmd-call").last).to_contain_text("Waiting for you")
    chat.toolbar_button("stop").click()
    chat.until_saved(lambda blocks: [block.role for block in blocks[-3:]] == ["tool_execute", "tool_execute", "user"])
    chat.select(8)
    lab.page.keyboard.press("z")
    expect(chat.cells).to_have_count(10)
    lab.page.keyboard.press("Shift+z")
    server.say("Fine.")
    chat.edit(-1, "Go on")
    lab.page.keyboard.press("Shift+Enter")
    chat.until_saved(lambda blocks: blocks[-2].text == "Fine.")
    assert len(server.requests[-1].results) >= 2
    assert not server.rejected


def test_an_empty_last_tool_block_runs_its_call_and_a_dying_kernel_loses_no_result(lab, server):
    tools = f"{WRITE_PID}\n{ADD}"
    call = (
        '<tool_call>\n<tool_name>add</tool_name>\n<param name="a">20</param>\n<param name="b">22</param>\n</tool_call>'
    )
    chat = ChatNotebook.open(lab, f"{python(tools)}# %% user\nSum?\n\n# %% assistant\n{call}\n\n# %% tool_execute\n")
    run(chat, 0)
    server.say("It is 42", Gate())
    chat.press(3, "Run the call")
    chat.panel.get_by_role("button", name="Approve").click()
    expect(chat.panel).to_contain_text("It is 42")
    chat.kill_kernel()
    chat.until_saved(lambda blocks: blocks[-2].text == "It is 42")
    assert [block.role for block in chat.blocks()[-4:]] == ["assistant", "tool_execute", "assistant", "user"]
    assert "42" in chat.blocks()[-3].text
    chat.edit(0, "%chat tool python\nprint('loaded again')")
    lab.page.keyboard.press("Control+Enter")
    expect(chat.cell(0).locator(".jp-OutputArea")).to_contain_text("loaded again")


def test_what_a_service_wants_back_is_saved_unseen_and_sent_when_the_text_is_opened_again(lab, server):
    server.write_config(lab.server.config, models=entries(server), allow_tools=["add"])
    chat = ChatNotebook.open(lab, f'model="openrouter"\n\n{python(ADD)}# %% user\n')
    run(chat, 1)
    server.say(Think("A sum.\n"), Call("add", {"a": 1, "b": 2}))
    chat.edit(-1, "Sum?")
    lab.page.keyboard.press("Shift+Enter")
    chat.until_saved(lambda blocks: blocks[-2].text == "This is a scripted reply.")
    expect(chat.panel).not_to_contain_text("signature")

    again = ChatNotebook.open(lab, chat.file.read_text(), "again.chat.md")
    again.edit(-1, "Thanks")
    lab.page.keyboard.press("Shift+Enter")
    lab.until(lambda: len(server.requests) == 3)
    [caller] = [message for message in server.requests[2].json["messages"] if "tool_calls" in message]
    assert [(one["text"], one["signature"]) for one in caller["reasoning_details"]] == [
        ("A sum.\n", signature("A sum.\n"))
    ]
