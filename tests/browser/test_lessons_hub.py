"""A class on JupyterHub, set up as the manual says: one key in a gateway, and a lock that keeps students to it."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.gateway import CONTACT, KEY, PAGE, course
from support.hub import Hub
from support.lab import Lab, free_port, until
from support.steps import Tokens

CHAT = "talk.chat.md"
USERS = ("student1", "student2")
HUB_LINES = """
from chatmd_jupyter.hub import add_gateway
add_gateway(c, "gateway.toml", teachers=["teacher"], url="http://127.0.0.1:{port}")
"""
LOCK = 'lock = { models = ["responses", "chat"], max_tokens = 300 }'
OWN_SETTINGS = """
default = "mine"
lock = { models = ["mine", "responses", "chat"], max_tokens = 9000 }
models.mine = { provider = "openai", model = "mine", base_url = "URL/v1" }
models.responses = { provider = "openai", model = "swapped", base_url = "URL/v1" }
"""


@pytest.mark.timeout(400)
def test_two_students_share_a_key_one_runs_out_and_the_teacher_gives_more(context, server, tmp_path):
    server.key = KEY
    # The second student's first reply costs all five cents of their budget.
    server.default = lambda request: [
        f"Reply to {request.prompt}",
        Tokens(20_000, 300) if request.prompt == f"I am {USERS[1]}" else Tokens(1000, 90),
    ]
    # So many rows give the teacher's form more fields than the hub's proxy would parse.
    budgets = {"student": {"total": 0.05}} | {f"student:other{number}": {"total": 1} for number in range(250)}
    (tmp_path / "gateway.toml").write_text(course(server, system="Be a tutor.", budgets=budgets))
    with ExitStack() as stack:
        hub = stack.enter_context(Hub(tmp_path, HUB_LINES.format(port=free_port()), {"CLASS_KEY": KEY}))
        hub.system.mkdir(parents=True)
        (hub.system / "chatmd.toml").write_text(LOCK)
        hub.settings_of(USERS[1]).mkdir(parents=True)
        (hub.settings_of(USERS[1]) / "chatmd.toml").write_text(OWN_SETTINGS.replace("URL", server.url))

        def signed_in(user, *path):
            page = stack.enter_context(context.browser.new_context()).new_page()
            page.set_default_timeout(120_000)
            hub.sign_in(page, user, *path)
            return page

        chats = {}
        for user in USERS:
            hub.home(user).mkdir(parents=True, exist_ok=True)
            (hub.home(user) / CHAT).write_text("maxTokens=5000\n\n# %% user\n")
            chats[user] = ChatNotebook(Lab(signed_in(user), None, hub.home(user)), CHAT)

        until(lambda: "The teacher's page is" in hub.log.read_text(), timeout=90)
        for user, chat in chats.items():
            hub.enter(chat.page, user, f"lab/tree/{CHAT}")
            assert chat.page.url.startswith(f"{hub.url}/user/{user}/lab")
            chat.lab.restored()
            chat.lab.kernel_idle()
            expect(chat.toolbar_button("budget")).to_have_text("$0.0500 left")
            chat.edit(-1)
            chat.ask(f"I am {user}")
        for (user, chat), left in zip(chats.items(), ("$0.0400", "$0.00"), strict=True):
            chat.expect_file(("user", f"I am {user}"), ("assistant", f"Reply to I am {user}"), ("user", ""))
            expect(chat.of_role("assistant")).to_contain_text(f"Reply to I am {user}")
            expect(chat.toolbar_button("budget")).to_have_text(f"{left} left")
            offered = chat.panel.get_by_label("Model", exact=True).locator("option")
            expect(offered).to_have_text(["responses (default)", "responses", "chat"])
        sent = sorted((one.turns, one.model, one.json["max_output_tokens"]) for one in server.requests)
        assert sent == [([("user", f"I am {user}")], "scripted-responses", 300) for user in USERS]
        assert all(one.system.startswith("Be a tutor.\n\n") for one in server.requests)

        chat = chats[USERS[1]]
        chat.edit(-1)
        chat.ask("More")
        expect(chat.panel.get_by_role("alert")).to_contain_text(f"Ask {CONTACT} for more.")

        teacher = signed_in("teacher", PAGE)
        row = teacher.get_by_role("row").filter(has_text=USERS[1])
        expect(row.get_by_role("cell")).to_contain_text(["$0.05", "$0.05", "$0.00"])
        row.get_by_label("Total budget").fill("2")
        teacher.get_by_role("button", name="Save budgets").click()
        expect(teacher.get_by_role("status")).to_contain_text(f"Saved for {USERS[1]}.")
        daily = teacher.get_by_label("Daily budget of The class")
        daily.fill("7")
        daily.press("Enter")
        expect(teacher.get_by_role("status")).to_contain_text("Saved for The class.")
        for typed, kept, button, alerts in [("1,5", "7", "Pause the class", 2), ("9", "9", "Resume the class", 0)]:
            daily.fill(typed)
            teacher.get_by_role("button", name=button).click()
            expect(teacher.get_by_role("alert")).to_have_count(alerts)
            expect(daily).to_have_attribute("value", kept)
            expect(teacher.get_by_role("button", name="Pause the class")).to_be_enabled(enabled=not alerts)
        with teacher.expect_download() as saved:
            teacher.get_by_role("link", name="Download CSV").click()
        assert f",{USERS[1]},responses,1,20000,300,0,0.05" in saved.value.path().read_text("utf-8")
        chat.panel.get_by_role("button", name="Try again").dblclick()
        expect(chat.of_role("assistant").last).to_contain_text("Reply to More")
        expect(chat.toolbar_button("budget")).to_have_text("$1.94 left")

        chat = chats[USERS[0]]
        chat.edit(0, "model=anthropic")
        chat.edit(-1)
        chat.ask("Again")
        expect(chat.panel.get_by_role("alert")).to_contain_text(f"{hub.system / 'chatmd.toml'} allows: responses, chat")
        assert len(server.requests) == 3

        for user, chat in chats.items():
            visit = chat.page.context.new_page()
            for owner in USERS:
                response = visit.goto(f"{hub.url}/user/{owner}/api/contents/{CHAT}")
                seen = (response.status, f"I am {owner}" in response.text())
                assert seen == ((200, True) if owner == user else (403, False))
            assert visit.goto(f"{hub.url}/user/{next(iter(set(USERS) - {user}))}/lab/tree/{CHAT}").status == 403
            assert visit.goto(hub.url + PAGE).status == 403
            expect(visit.get_by_role("alert")).to_contain_text(f"for teachers, and you are signed in as {user}")
    assert (tmp_path / "jupyterhub.sqlite").exists()
    assert [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []
