"""A student's chatmd and the plain SDKs, with nothing set up."""

import json
from decimal import Decimal

import anthropic
import openai
import pytest
from PIL import Image

import chatmd_jupyter as cm
from chatmd_jupyter import config
from chatmd_jupyter.cli import main
from chatmd_jupyter.spending.report import report
from support.gateway import CONTACT, KEY, PATHS, token_of
from support.lab import free_port
from support.profiles import PROFILES
from support.steps import Call, Cut, Fail, Stop, Think, Tokens

RULES = "Never give the answer."
HI = [{"role": "user", "content": "Hi"}]


def add(a: int, b: int) -> int:
    return a + b


def plot():
    return Image.new("RGB", (4, 4), "red")


def test_the_first_model_answers_on_the_class_key_and_the_hub_is_asked_once(gateway, hub, model, student):
    model.say("Think again.", Tokens(100, 7))
    reply = cm.Chat(system="Be brief.", max_tokens=5000).ask("A secret question")
    assert (reply.text, reply.model, reply.cost) == ("Think again.", "chat", pytest.approx(0.0008))
    sent = model.requests[-1]
    assert (sent.model, sent.system, sent.json["max_tokens"]) == ("scripted-chat", f"{RULES}\n\nBe brief.", 1000)
    assert token_of(student) not in f"{sent.headers}{sent.json}"
    assert gateway.spent(student) == Decimal("0.0008")
    assert hub.asked.count(token_of(student)) == 1
    assert config.choices(config.load())[:3] == ["chat", "responses", "anthropic"]
    assert f"$99.99 of $100.00 is left in your budget for today.\n  For more, ask {CONTACT}." in report(
        [], config.load()
    )


@pytest.mark.parametrize("name", [*PATHS, *PROFILES])
def test_all_that_chatmd_sends_passes_to_every_service(name, model, student, tmp_path):
    (tmp_path / "a.pdf").write_bytes(b"%PDF-1.4\n%%EOF\n")
    chat = cm.Chat(name, file=tmp_path / "a.chat.md", tools=[add, plot], allow="*", effort="low", temperature=0.5)
    model.say(Think("The sum."), "Adding.", Call("add", {"a": 1, "b": 2}), Call("plot"))
    model.say(Think("Done."), "It is 3.")
    assert chat.ask("Add, and plot. [a](a.pdf)").text.endswith("It is 3.")
    assert model.requests[-1].results[0] == "3"
    if name in PATHS:
        assert len(model.requests[-1].images) == len(model.requests[-1].pdfs) == 1
    model.say('{"value": [3]}')
    assert chat.ask("As a list?", schema=list[int]).value == [3]
    assert model.requests[-1].system.count(RULES) == 1


def test_the_courses_prompt_can_be_seen(student, tmp_path, capsys):
    (path := tmp_path / "a.chat.md").write_text("# %% user\nWhy?\n")
    assert main(["request", str(path)]) == 0
    assert json.loads(capsys.readouterr().out)["system"] == RULES


def test_the_plain_sdks_stream_and_do_not(gateway, model, student):
    gpt = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=token_of(student))
    claude = anthropic.Anthropic(base_url=f"{gateway.url}/services/chatmd", api_key=token_of(student))
    for _ in range(3):
        model.say("One two", Tokens(10, 1))
    chunks = gpt.chat.completions.create(model="chat", messages=HI, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "One two"
    events = gpt.responses.create(model="scripted-responses", input="Hi", instructions="Mine.", stream=True)
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == "One two"
    mine = [{"type": "text", "text": "Mine."}]
    with claude.messages.stream(model="anthropic", max_tokens=9000, system=mine, messages=HI) as stream:
        assert stream.get_final_text() == "One two"
    assert [one.system for one in model.requests[-3:]] == [RULES, *[f"{RULES}\n\nMine."] * 2]
    assert (model.requests[-1].json["max_tokens"], model.requests[-2].json["store"]) == (1000, False)

    choices = [{"index": 0, "message": {"role": "assistant", "content": "Whole"}, "finish_reason": "stop"}]
    model.say(Fail(200, body={"choices": choices, "usage": {"prompt_tokens": 10, "completion_tokens": 1}}))
    assert gpt.chat.completions.create(model="chat", messages=HI).choices[0].message.content == "Whole"
    for _ in range(2):
        model.say(Fail(200, body={"id": "whole", "usage": {"input_tokens": 10, "output_tokens": 1}}))
    assert gpt.responses.create(model="responses", input="Hi").id == "whole"
    assert claude.messages.create(model="anthropic", max_tokens=50, messages=HI).id == "whole"
    assert gateway.spent(student) == 6 * Decimal("0.00011")
    assert next(iter(gpt.models.list())).id == next(iter(claude.models.list())).id == "chat"


def test_out_of_budget_names_whom_to_ask_is_not_tried_again_and_leaves_recordings(gateway, model, student, tmp_path):
    model.say("Recorded once.")
    cm.Chat(record=tmp_path / "r.chat.md").ask("Why?")
    gateway.teach("budget", scope=f"student:{student}", total="0")
    sent = len(model.requests)
    turn = cm.Chat().stream("How?")
    seen = []
    with pytest.raises(cm.ChatError, match=r"^Out of budget: your total budget of \$0.00 .* Ask Dr Reed .* for more.$"):
        seen.extend(turn)
        assert turn.reply
    assert "Trying again" not in repr(seen)
    for sdk, make in [(openai, openai.OpenAI), (anthropic, anthropic.Anthropic)]:
        tries = []
        http = sdk.DefaultHttpxClient(event_hooks={"request": [tries.append]})
        client = make(base_url=gateway.url + "/v1" * (sdk is openai), api_key=token_of(student), http_client=http)
        create = client.chat.completions.create if sdk is openai else client.messages.create
        with pytest.raises(sdk.APIStatusError, match="Ask Dr Reed"):
            create(model="chat" if sdk is openai else "anthropic", max_tokens=50, messages=HI)
        assert len(tries) == 1
    assert cm.Chat(replay=tmp_path / "r.chat.md").ask("Why?").text == "Recorded once."
    assert len(model.requests) == sent


def test_a_reply_that_the_budget_cut_says_so_and_one_at_the_token_limit_does_not(gateway, model, student):
    model.say("Cut", Stop("length"), Tokens(10, 999))
    assert cm.Chat().ask("Why?").notices == ()
    gateway.teach("budget", scope=f"student:{student}", total="0.12")
    model.say("Cut", Stop("length"), Tokens(10, 190))
    (notice,) = cm.Chat().ask("Why?").notices
    assert notice.startswith("The reply was cut at what your budget could pay for.")
    assert notice.endswith(f"For more, ask {CONTACT}.")


def test_the_hubs_token_goes_to_no_other_model_and_a_gateway_that_is_down_stops_only_its_own(
    server, student, monkeypatch, tmp_path
):
    server.write_config(models={"mine": {"provider": "openai", "model": "m", "base_url": f"{server.url}/v1"}})
    cm.Chat("mine", record=tmp_path / "r.chat.md").ask("Why?")
    assert "token-" not in str(server.requests[-1].headers)
    monkeypatch.setenv("CHATMD_GATEWAY", f"http://127.0.0.1:{free_port()}")
    assert cm.Chat("mine").ask("Still?").whole
    config.user_file().unlink()
    assert cm.Chat(replay=tmp_path / "r.chat.md").ask("Why?").origin == "recorded"
    with pytest.raises(cm.ChatError, match=r"The class gateway at .* cannot be reached.* tell your teacher"):
        cm.Chat().ask("Why?")


def test_a_proxy_of_the_environment_does_not_see_the_token(gateway, server, student, monkeypatch):
    monkeypatch.setenv("CHATMD_GATEWAY", f"http://127.1:{gateway.port}")  # Loopback, by a name that is not exempt.
    monkeypatch.setenv("http_proxy", server.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    config.user_file().unlink()
    assert cm.Chat().ask("Hi").whole
    assert server.connections == 0


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (Fail(401, f"Incorrect API key provided: {KEY}"), "refused the class's key. Tell Dr Reed"),
        (Fail(400, f"Bad request from {KEY}"), r"Bad request from \[key\]"),
        (Fail(307, headers={"Location": "/elsewhere/v1/chat/completions"}), "answered from another address"),
    ],
)
def test_a_providers_failure_costs_nothing_and_shows_no_key(step, told, gateway, model, student, caplog):
    model.say(step)
    with pytest.raises(cm.ChatError, match=told) as raised:
        cm.Chat().ask("Hi")
    assert KEY not in f"{raised.value}{caplog.text}"
    assert gateway.spent(student) == 0


@pytest.mark.parametrize("name", PATHS)
def test_a_dropped_stream_keeps_its_text_and_says_whose_fault_it_is(name, gateway, model, student):
    model.say("So far", Cut())
    reply = cm.Chat(name).ask("Go")
    cause = f"The provider of {name} dropped the connection in the middle of a reply."
    assert str(reply.error) == f"{cause} Ask again, and tell {CONTACT} if that lasts."
    assert (reply.text, reply.stop_reason) == ("So far", "incomplete")


def test_the_plain_sdks_are_told_of_a_dropped_stream(gateway, model, student):
    claude = anthropic.Anthropic(base_url=gateway.url, api_key=token_of(student))
    gpt = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=token_of(student))
    for ask in (
        lambda: claude.messages.create(model="anthropic", max_tokens=50, messages=HI, stream=True),
        lambda: gpt.chat.completions.create(model="chat", messages=HI, stream=True),
        lambda: gpt.responses.create(model="responses", input="Hi", stream=True),
    ):
        model.say("So far", Cut())
        with pytest.raises((anthropic.APIError, openai.APIError), match="dropped the connection"):
            list(ask())
