"""A class on JupyterHub, with the model and the token limit set for everybody."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.hub import Hub
from support.lab import Lab

CHAT = "talk.chat.md"
USERS = ("student1", "student2")
OWN_SETTINGS = """
default = "mine"
lock = { models = ["mine", "chat", "responses"], max_tokens = 9000 }
models.mine = { provider = "openai", model = "mine", base_url = "URL/v1" }
models.responses = { provider = "openai", model = "swapped", base_url = "URL/v1" }
"""


@pytest.mark.timeout(400)
def test_two_users_ask_the_locked_model_in_chats_that_the_other_cannot_see(context, server, tmp_path):
    server.default = lambda request: f"Reply to {request.prompt}"
    with ExitStack() as stack:
        hub = stack.enter_context(Hub(tmp_path))
        lock = {"models": ["chat", "responses"], "max_tokens": 300}
        server.write_config(hub.system, default="responses", lock=lock)
        hub.settings_of(USERS[1]).mkdir(parents=True)
        (hub.settings_of(USERS[1]) / "chatmd.toml").write_text(OWN_SETTINGS.replace("URL", server.url))
        chats = {}
        for user in USERS:
            hub.home(user).mkdir(parents=True, exist_ok=True)
            (hub.home(user) / CHAT).write_text("maxTokens=5000\n\n# %% user\n")
            page = stack.enter_context(context.browser.new_context()).new_page()
            page.set_default_timeout(120_000)
            hub.sign_in(page, user)
            chats[user] = ChatNotebook(Lab(page, None, hub.home(user)), CHAT)

        for user, chat in chats.items():
            hub.enter(chat.page, user, f"lab/tree/{CHAT}")
            assert chat.page.url.startswith(f"{hub.url}/user/{user}/lab")
            chat.lab.restored()
            chat.lab.kernel_idle()
            chat.edit(-1)
            chat.ask(f"I am {user}")
        for user, chat in chats.items():
            chat.expect_file(("user", f"I am {user}"), ("assistant", f"Reply to I am {user}"), ("user", ""))
            expect(chat.of_role("assistant")).to_contain_text(f"Reply to I am {user}")
            offered = chat.panel.get_by_label("Model", exact=True).locator("option")
            expect(offered).to_contain_text(["responses (default)", "chat", "responses"])
            assert not {"anthropic", "mine"} & set(offered.all_inner_texts())
        sent = sorted((one.turns, one.model, one.json["max_output_tokens"]) for one in server.requests)
        assert sent == [([("user", f"I am {user}")], "scripted-responses", 300) for user in USERS]

        chat = chats[USERS[1]]
        chat.edit(0, "model=mine")
        chat.edit(-1)
        chat.ask("Again")
        expect(chat.panel.get_by_role("alert")).to_contain_text(f"{hub.system / 'chatmd.toml'} allows: chat, responses")
        assert len(server.requests) == 2

        for user, chat in chats.items():
            visit = chat.page.context.new_page()
            for owner in USERS:
                response = visit.goto(f"{hub.url}/user/{owner}/api/contents/{CHAT}")
                seen = (response.status, f"I am {owner}" in response.text())
                assert seen == ((200, True) if owner == user else (403, False))
            assert visit.goto(f"{hub.url}/user/{next(iter(set(USERS) - {user}))}/lab/tree/{CHAT}").status == 403
