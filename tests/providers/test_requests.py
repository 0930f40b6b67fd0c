"""What each wire protocol sends, and what comes back of a reply that goes well."""

import base64
import json

import pytest

from chatmd_jupyter.messages import Image, Notice, Pdf, Text, Thinking, ToolCall, ToolResult, ToolSpec, Usage
from support.asking import ask, assistant, begin, user
from support.lab import until
from support.scripted import PROTOCOLS, Call, Fail, Gate, Raw, ScriptedServer, Stop, Think, Tokens

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
ADD = ToolSpec("add", "Add numbers.", {"type": "object", "properties": {"a": {"type": "integer"}}})
PICTURE = Image("image/png", b"pixels")
SENT_PICTURE = ("image/png", base64.b64encode(b"pixels").decode())


def chunk(delta, **more):
    return Raw(f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}], **more})}\n\n".encode())


@pytest.fixture
def rerouted(server, monkeypatch):
    """`anthropic:NAME` and `openai:NAME` reach the scripted server, and the body of the last request is at hand."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")

    def body(model, *messages, **options):
        assert ask(model, *messages, **options).finished
        return server.requests[-1].json

    return body


@each_protocol
def test_history_goes_out_and_thinking_text_and_usage_come_back(server, protocol):
    server.say(Think("Let me think."), "Grüß dich 👋", Tokens(120, 7, cached=100))
    answer = ask(protocol, "One", assistant("Two"), "Three", system="Be brief.")
    assert (answer.thinking, answer.text) == ("Let me think.", "Grüß dich 👋")
    assert (answer.finished.usage, answer.finished.cost) == (Usage(120, 7, 100), None)
    assert server.requests[0].system == "Be brief."
    assert server.requests[0].turns == [("user", "One"), ("assistant", "Two"), ("user", "Three")]


@each_protocol
def test_images_and_pdfs_are_sent_as_what_they_are(server, protocol):
    ask(protocol, user(PICTURE, Pdf("a.pdf", b"%PDF"), "What are these?"))
    assert server.requests[0].images == [SENT_PICTURE]
    assert server.requests[0].pdfs == [base64.b64encode(b"%PDF").decode()]


@pytest.mark.parametrize("second", PROTOCOLS)
@each_protocol
def test_a_tool_loop_begun_in_one_protocol_goes_on_in_any(server, protocol, second):
    server.say(Think("Two sums."), "Adding.", Call("add", {"a": 1}), Call("add", {"a": [{"b": None}]}))
    answer = ask(protocol, tools=[ADD])
    one, two = calls = answer.of(ToolCall)
    assert answer.finished.stop_reason == "tool_use"

    results = user(ToolResult(one.id, (Text("bad"),), is_error=True), ToolResult(two.id, (PICTURE,)))
    assert ask(second, "Hi", assistant(*answer.of(Thinking), answer.text, *calls), results, tools=[ADD]).finished
    sent = server.requests[1]
    assert sent.calls == [("add", {"a": 1}), ("add", {"a": [{"b": None}]})]
    assert (sent.tools, sent.images) == (["add"], [SENT_PICTURE])
    assert ("Two sums." in json.dumps(sent.json)) == (second == protocol)


@each_protocol
@pytest.mark.parametrize("arguments", ['{"a": ', "[1]"])
def test_unreadable_arguments_make_a_call_with_a_problem(server, protocol, arguments):
    server.say(Call("add", arguments))
    [call] = ask(protocol, tools=[ADD]).of(ToolCall)
    assert call.arguments == {}
    assert arguments in call.problem


@each_protocol
def test_a_history_edited_by_hand_is_made_acceptable(server, protocol):
    call, result = ToolCall("functions.read:0", "files.read", {"a": "\udc80"}), ToolResult("functions.read:0", ())
    history = [assistant("Welcome!"), " ", "Half \ud83d", assistant("\n", call), user(result), assistant(call)]
    server.say(lambda request: Call(request.tools[0]))
    answer = ask(protocol, *history, user(result), "More", tools=[ToolSpec("files.read", "", {"type": "object"})])
    assert server.rejected == []
    assert [call.name for call in answer.of(ToolCall)] == ["files.read"]


@each_protocol
def test_turns_share_one_connection_and_survive_its_loss(server, protocol):
    for _ in range(3):
        ask(protocol)
    assert server.connections == 1
    server.hang_up()
    assert ask(protocol).finished.stop_reason == "end"


def test_fifty_replies_stream_at_once(server):
    gate = Gate()
    server.default = (gate, lambda request: request.prompt)
    answers = [begin(PROTOCOLS[number % 3], f"number {number}") for number in range(50)]
    until(lambda: len(server.requests) == 50)
    gate.open()
    for number, answer in enumerate(answers):
        answer.future.result()
        assert answer.text == f"number {number}"


@each_protocol
def test_a_stop_reason_that_nobody_knows_is_not_called_a_whole_reply(server, protocol):
    server.say("Some", Stop("pause_turn"))
    answer = ask(protocol)
    assert answer.finished.stop_reason == "incomplete"
    assert "pause_turn" in answer.of(Notice)[0].text


def test_a_prefill_is_sent_without_its_white_space_which_is_not_said_twice(server):
    server.say("\n    return 1", chunk=2)
    assert ask("anthropic", "Code?", assistant("def f():\n    "), effort="high").text == "return 1"
    assert server.requests[0].turns[-1] == ("assistant", "def f():")


@pytest.mark.parametrize("model", ["chat", "responses", "anthropic:claude-opus-4-6"])
def test_a_prefill_is_not_sent_where_it_cannot_work(server, rerouted, model):
    assert ask(model, "Hi", assistant("Hel")).error.fault == "prefill"
    assert server.requests == []


def test_a_prefill_that_the_model_refuses_is_reported_as_such(server):
    server.say(Fail(400, "This model does not support assistant message prefill."))
    assert ask("anthropic", "Hi", assistant("Hel")).error.fault == "prefill"


@pytest.mark.parametrize(
    ("name", "options", "kind", "budget", "effort"),
    [
        ("claude-sonnet-5-5", {}, "adaptive", None, None),
        ("claude-sonnet-5-5", {"effort": "none"}, "disabled", None, None),
        ("claude-opus-4-7", {}, None, None, None),
        ("claude-opus-4-7", {"effort": "max"}, "adaptive", None, "max"),
        ("claude-haiku-4-5-20251001", {"effort": "low"}, "enabled", 2048, None),
        ("claude-sonnet-4-20250514", {"max_thinking_tokens": 9000, "max_tokens": 4000}, "enabled", 3000, None),
        ("claude-haiku-4-5", {"effort": "high", "max_tokens": 100}, None, None, None),
    ],
)
def test_thinking_takes_the_form_that_the_model_accepts(rerouted, name, options, kind, budget, effort):
    body = rerouted(f"anthropic:{name}", **options)
    thinking = body.get("thinking", {})
    assert (thinking.get("type"), thinking.get("budget_tokens")) == (kind, budget)
    assert body.get("output_config", {}).get("effort") == effort
    assert (thinking.get("display") == "summarized") == (kind in ("adaptive", "enabled"))


def test_prompt_caching_is_on_unless_turned_off(server, rerouted):
    assert rerouted("anthropic")["cache_control"] == {"type": "ephemeral"}
    server.write_config(models={"anthropic": {"cache": False}})
    assert "cache_control" not in rerouted("anthropic")


def test_openai_gets_limit_and_effort_under_each_protocols_names_and_stores_nothing(server, rerouted):
    body = rerouted("responses", max_tokens=50, effort="high")
    assert (body["store"], body["max_output_tokens"], body["reasoning"]["effort"]) == (False, 50, "high")
    body = rerouted("openai:any/name:8b", max_tokens=50, effort="high")
    assert (body["model"], body["max_completion_tokens"], body["reasoning_effort"]) == ("any/name:8b", 50, "high")
    assert server.requests[-1].path == "/v1/chat/completions"


def test_extra_fields_and_headers_go_along_but_do_not_lift_the_lock(server, rerouted):
    extra = {"temperature": 0, "reasoning": {"summary": "detailed"}, "max_output_tokens": 9999}
    server.write_config(models={"responses": {"extra": extra, "headers": {"X-Team": "a"}}}, lock={"max_tokens": 64})
    body = rerouted("responses", effort="low")
    assert (body["temperature"], body["max_output_tokens"]) == (0, 64)
    assert body["reasoning"] == {"effort": "low", "summary": "detailed"}
    assert server.requests[0].headers["X-Team"] == "a"


@pytest.mark.parametrize(("provider", "entry"), [("openai", "chat"), ("anthropic", "anthropic")])
def test_the_providers_key_follows_its_variable_but_never_an_entrys_address(
    server, rerouted, monkeypatch, provider, entry
):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "the-real-key")
    rerouted(f"{provider}:some-model")
    assert "the-real-key" in str(server.requests[0].headers)
    rerouted(entry)
    assert "the-real-key" not in str(server.requests[1].headers)
    assert "Authorization" not in server.requests[1].headers


def test_a_server_on_this_machine_is_not_asked_through_a_proxy(server, monkeypatch):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert ask("chat").finished
        assert (len(server.requests), proxy.connections) == (1, 0)


def test_cost_comes_from_the_price_list_the_entry_or_the_server_and_is_never_guessed(server, rerouted):
    server.default = ("Hi", Tokens(100_000, 1000, cached=50_000))
    assert ask("anthropic:claude-haiku-4-5").finished.cost == pytest.approx(0.05 + 0.005 + 0.005)
    assert ask("anthropic:claude-unheard-of").finished.cost is None
    server.write_config(models={"chat": {"model": "gpt-4o"}, "responses": {"prices": {"input": 2, "output": 10}}})
    assert ask("chat").finished.cost is None
    assert ask("responses").finished.cost == pytest.approx(0.21)
    server.say("Hi", chunk({}, usage={"prompt_tokens": 1, "cost": 0.125}))
    assert ask("chat").finished.cost == 0.125


def test_the_habits_of_compatible_servers_are_understood(server):
    calls = [{"id": name, "function": {"name": "add", "arguments": {"a": 1}}} for name in "xy"]
    emoji_in_halves = [chunk({"content": "\ud83d"}), chunk({"content": "\udc4b"})]
    server.say(chunk({"reasoning": "Hm."}), chunk(None), *emoji_in_halves, chunk({"tool_calls": calls}))
    answer = ask("chat", tools=[ADD])
    assert (answer.thinking, answer.text, answer.finished.stop_reason) == ("Hm.", "👋", "tool_use")
    assert answer.of(ToolCall) == [ToolCall("x", "add", {"a": 1}), ToolCall("y", "add", {"a": 1})]


@each_protocol
def test_the_scripted_server_itself_rejects_a_call_without_a_result(server, protocol):
    error = ask(protocol, "Hi", assistant(ToolCall("c1", "add", {})), "And?", tools=[ADD]).error
    assert "without results" in str(error)
