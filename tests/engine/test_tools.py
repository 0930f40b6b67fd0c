"""Python functions as tools."""

from typing import Literal

import pytest
from PIL import Image

import chatmd_jupyter as cm
from support.scripted import PROTOCOLS, Call, Cut, Think


def weather(city: str, /, days: int = 1, *, schema: Literal["C", "F"] = "C"):
    """Look the weather up.

    Args:
        city: Where.
    """
    if city == "Atlantis":
        raise LookupError("sunk")
    return {"city": city, "days": days, "unit": schema}


def picture():
    return Image.new("RGB", (4, 4))


async def later(n: int):
    return n + 1


def test_the_schema_comes_from_the_signature_and_docstring(server):
    cm.Chat("anthropic", tools=[weather]).ask("Go")
    (tool,) = server.requests[0].json["tools"]
    schema = tool["input_schema"]
    assert (tool["name"], tool["description"], schema["required"]) == ("weather", "Look the weather up.", ["city"])
    assert schema["properties"]["city"] == {"type": "string", "description": "Where."}
    assert schema["properties"]["schema"]["enum"] == ["C", "F"]


@pytest.mark.parametrize("file", [None, "x.chat.md"])
@pytest.mark.parametrize("model", PROTOCOLS)
def test_every_outcome_of_parallel_calls_leaves_a_history_that_any_provider_accepts(server, model, file):
    calls = [
        Call("weather", {"city": "Oslo", "schema": "F"}),
        Call("weather", {"days": "many"}),
        Call("weather", '{"city": '),
        Call("weather", {"city": "Atlantis"}),
        Call("nothing"),
        Call("picture"),
        Call("later", {"n": 1}),
    ]
    server.say(Think("Plan."), "Looking.", *calls)
    server.say("Done.")
    chat = cm.Chat(model, tools=[weather, picture, later], allow="*", file=file)
    reply = chat.ask("Go")
    assert (reply.text, reply.stop_reason) == ("Looking.\n\nDone.", "end")
    for other in PROTOCOLS:
        carried_on = cm.Chat(other, file=file) if file else chat
        assert carried_on.ask("More").whole
    assert server.rejected == []
    for request in server.requests[1:]:
        good, invalid, broken, raised, unknown, _, awaited = request.results
        assert good == '{"city": "Oslo", "days": 1, "unit": "F"}' and awaited == "2"
        assert "city: Field required" in invalid and "not valid" in broken
        assert "LookupError: sunk" in raised and "no tool named nothing" in unknown
        assert len(request.images) == 1


def test_nothing_runs_without_approval_and_a_stored_call_never_runs_again(server):
    ran = []

    def act():
        ran.append(1)

    server.say(Call("act"))
    cm.Chat(tools=[act], file="x.chat.md", approve=None).ask("Go")
    assert ran == [] and "not approved" in server.requests[1].results[0]
    cm.Chat(tools=[act], file="x.chat.md", allow=["act"]).ask("More")
    assert ran == []
    server.write_config(allow_tools=["act"])
    server.say(Call("act"))
    cm.Chat(tools=[act], approve=None).ask("Go")
    assert ran == [1]


def test_an_empty_last_result_block_asks_to_run_its_call(server, tmp_path):
    call = '<tool_call>\n<tool_name>later</tool_name>\n<param name="n">4</param>\n</tool_call>'
    (tmp_path / "x.chat.md").write_text(f"# %% user\nGo\n# %% assistant\n{call}\n# %% tool_execute\n")
    asked = []
    chat = cm.Chat(tools=[later], file="x.chat.md", approve=lambda question: asked.append(question.call.name) or "y")
    chat.ask()
    assert asked == ["later"] and server.requests[0].results == ["5"]
    assert [block.role for block in chat.document.blocks] == ["user", "assistant", "tool_execute", "assistant", "user"]


def test_the_step_limit_ends_the_turn_and_names_its_setting(server):
    server.default = lambda request: Call("later", {"n": 1})
    chat = cm.Chat(tools=[later], allow="*")
    reply = chat.ask("Go")
    assert reply.stop_reason == "step_limit" and "tool_steps" in reply.notices[0]
    server.say("Fine.")
    assert chat.ask("Stop that").whole
    assert server.requests[-1].results.count("2") == 25 and server.rejected == []


def test_a_call_in_a_cut_stream_does_not_run(server):
    server.say("Wait", Call("later", {"n": 1}), Cut())
    chat = cm.Chat("anthropic", tools=[later], allow="*")
    assert chat.ask("Go").stop_reason == "incomplete"
    assert chat.ask("Again").whole and "2" not in server.requests[-1].results


def test_a_function_that_cannot_be_a_tool_is_refused_before_sending(server):
    def draw(canvas: Image.Image): ...

    with pytest.raises(cm.ChatError, match="draw cannot be a tool"):
        cm.Chat(tools=[draw]).ask("Go")
    assert server.requests == []
