"""A long block streams in pieces, which the reader should not notice."""

from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.scripted import Gate


def test_a_long_table_shows_one_header_and_ends_as_one_table_with_its_end_in_view(lab, server):
    rows = [f"| Row {n} | $P(A|B)$ |\n" for n in range(200)]
    server.say("| row | chance |\n|---|---|\n", rows, gate := Gate(), "| Last | 1 |\n", delay=0.01)
    chat = ChatNotebook.open(lab)
    chat.ask("Table?")
    prose = chat.of_role("assistant").locator(".chatmd-prose")
    expect(prose.locator("tbody tr")).to_have_count(200)
    heights = prose.locator("thead").evaluate_all("heads => heads.map(head => head.offsetHeight)")
    assert len(heights) > 1 and heights[0] and not any(heights[1:])
    gate.open()
    chat.answered()
    expect(prose.locator("table")).to_have_count(1)
    expect(prose.get_by_text("Last")).to_be_in_viewport()


def test_all_but_the_last_two_groups_of_a_long_block_can_be_skipped_off_screen(lab, server):
    """The groups are kept in sections of six, and the last two of a full section count too."""
    lines = [f"x = {n}\n" for n in range(1000)]
    server.say("```python\n", ["".join(lines[at : at + 50]) for at in range(0, 1000, 50)], gate := Gate(), "```\n")
    chat = ChatNotebook.open(lab)
    chat.ask("Code?")
    reply = chat.of_role("assistant")
    expect(reply).to_contain_text("x = 999")
    groups = reply.locator("[role=code] > .chatmd-group > .chatmd-group")
    assert groups.count() > 8
    expect(groups.and_(reply.locator(":not(.chatmd-past)"))).to_have_count(2)
    gate.open()
    chat.answered()
