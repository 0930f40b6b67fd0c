"""Compact, the meter, the outline and the question of a dear request, in JupyterLab."""

from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.magic_notebook import MagicNotebook, press
from support.scripted import Cut, Gate, Stall, Tokens

ENTRY = {"context_tokens": 4000, "max_tokens": 100, "prices": {"input": 1000, "output": 1000}}


def test_a_full_chat_is_compacted_once_by_a_double_click_and_its_prompts_are_in_the_outline(lab, server):
    server.write_config(lab.server.config, models={"chat": ENTRY})
    chat = ChatNotebook.open(lab, f"# %% user\nFirst\n\n# %% assistant\n{'word ' * 800}\n\n# %% user\n")
    server.say("Nearly full.", Tokens(3300, 20))
    chat.ask("Second")
    expect(chat.panel).to_contain_text("will cost about $1.")
    assert server.requests == []
    press(chat.panel.locator(".chatmd-waiting"), "Send")
    meter = chat.toolbar_button("context")
    expect(meter).to_contain_text("83%")
    expect(chat.cell(3)).to_contain_text("context 83% full")
    lab.command("toc:show-panel")
    expect(lab.page.locator(".jp-tocItem-content")).to_have_text(["First", "Second"])

    server.say("We said", gate := Gate(), " two things.")
    meter.get_by_role("button", name="Compact").dblclick()
    lab.page.locator(".jp-Dialog").get_by_role("button", name="Send", exact=True).click()
    expect(chat.panel.locator(".chatmd-banner")).to_contain_text("Summarising 2 turns")
    chat.edit(-1, "Third")
    lab.page.keyboard.press("Shift+Enter")
    gate.open()
    chat.expect_roles("user", "assistant", "user", "assistant", "note", "user", "assistant", "user")
    expect(chat.cell(4)).to_contain_text("Summary: sent in place")
    assert len(server.requests) == 3 and len(server.requests[-1].turns) == 1
    assert "We said two things." in server.requests[-1].prompt
    chat.until_saved(lambda blocks: len(blocks) == 8)
    lab.page.reload()
    lab.restored()
    expect(chat.cell(-1)).to_be_in_viewport()


def test_compact_takes_away_the_refusal_that_asked_for_it(lab, server):
    server.write_config(lab.server.config, models={"chat": {"context_tokens": 3000, "max_tokens": 100}})
    turns = "".join(f"# %% user\nAsk {n}\n\n# %% assistant\n{'word ' * 1200}\n\n" for n in range(3))
    chat = ChatNotebook.open(lab, f"{turns}# %% user\n")
    chat.ask("More")
    expect(refusal := chat.panel.locator(".chatmd-failure")).to_contain_text("The request was not sent")
    chat.toolbar_button("context").get_by_role("button", name="Compact").click()
    expect(chat.cell(6)).to_contain_text("Summary: sent in place")
    expect(refusal).to_have_count(0)
    expect(chat.panel.locator(".jp-Cell:focus-within")).to_have_count(1)
    server.say("It fits.")
    chat.press(7, "Send")
    expect(chat.cell(8)).to_contain_text("It fits.")


def test_a_compact_that_is_cut_says_how_far_it_got(lab, server):
    server.write_config(lab.server.config, models={"chat": {"context_tokens": 3000}})
    turns = "".join(f"# %% user\nAsk {n}\n\n# %% assistant\n{'word ' * 800}\n\n" for n in range(3))
    chat = ChatNotebook.open(lab, f"{turns}# %% user\n")
    server.say("The first turn.")
    server.say("The sec", Cut())
    chat.toolbar_button("context").get_by_role("button", name="Compact").click()
    expect(banner := chat.panel.locator(".chatmd-banner")).to_contain_text("Compact did not finish.")
    expect(banner).to_contain_text("A summary was added. It covers 1 of 3 turns.")
    expect(chat.cell(2)).to_contain_text("The first turn.")


def test_after_a_reload_compact_pays_for_no_step_again(lab, server):
    server.write_config(lab.server.config, models={"chat": {"context_tokens": 3000}})
    turns = "".join(f"# %% user\nAsk {n}\n\n# %% assistant\n{'word ' * 800}\n\n" for n in range(3))
    chat = ChatNotebook.open(lab, f"{turns}# %% user\n")
    for step in ("One.", "Two.", Stall(), "All three."):
        server.say(step)
    chat.panel.get_by_role("button", name="Compact").click()
    lab.until(lambda: len(server.requests) == 3)
    lab.page.reload()
    lab.restored()
    lab.open(chat.file.name)
    chat.panel.get_by_role("button", name="Compact").click()
    chat.until_saved(lambda blocks: any(block.text == "All three." for block in blocks))
    assert len(server.requests) == 4 and "Two." in server.requests[-1].prompt


def test_a_notebook_s_summary_takes_its_cell_s_place_and_run_all_pays_for_nothing(lab, server):
    server.write_config(lab.server.config, models={"chat": ENTRY}, limits={"confirm_cost": 5})
    notebook = MagicNotebook.open(lab, "%%chat\nApples", "%chat compact", "%%chat\nMore", "%chat cost")
    for text in ("Red.", "On apples.", "Green."):
        server.say(text, Tokens(10, 10))
    lab.command("notebook:run-all-cells")
    expect(notebook.cell(4)).to_contain_text("Since this kernel started: $0.06")
    assert notebook.sources()[2] == "%%chat --summary\nOn apples." and len(server.requests[-1].turns) == 1
    notebook.restart_kernel()
    lab.command("notebook:run-all-cells")
    expect(notebook.cell(4)).to_contain_text("Since this kernel started: no request")
    notebook.select(2)
    lab.command("notebook:delete-cell")
    notebook.run(2)
    assert len(server.requests) == 4 and len(server.requests[-1].turns) == 3
