import asyncio
import datetime
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import pydantic
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import chatmd_jupyter as cm
from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.messages import Notice
from chatmd_jupyter.terminal.showing import show
from chatmd_jupyter.typed.showing import as_markdown
from support.scripted import PROTOCOLS, Call, Cut, Fail, Stop
from support.typed import schema_field


class Ticket(pydantic.BaseModel):
    topic: Literal["bill", "bug"]
    urgency: int = pydantic.Field(1, ge=1, le=5)


@dataclass
class Visit:
    day: datetime.date


class Place(TypedDict):
    city: str
    near: NotRequired[list[str]]


class Trip(TypedDict, total=False):
    stops: list[Place] | None
    days: int


class Part(pydantic.BaseModel):
    parts: list["Part"]


GOOD, BAD, TICKET = '{"topic": "bug", "urgency": 2}', '{"topic": "bug", "urgency": 9}', Ticket(topic="bug", urgency=2)


def now() -> str:
    return "noon"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_kind_of_schema_goes_in_the_protocols_field_and_gives_its_value(server, protocol):
    for schema, said, value in [
        (Ticket, GOOD, TICKET),
        (Visit, '{"day": "2026-03-01"}', Visit(datetime.date(2026, 3, 1))),
        (Place, 'Here:\n```json\n{"city": "Oslo"}\n```\n', {"city": "Oslo"}),
        (list[Ticket], f'{{"value": [{GOOD}]}}', [TICKET]),
        (Trip, '{"stops": [{"city": "Oslo"}]}', {"stops": [{"city": "Oslo"}]}),
        (list[int], "[1, 2]", [1, 2]),
        (Literal["yes", "no"], "no", "no"),
        (int | None, '{"value": null}', None),
        (Part, '{"parts": [{"parts": []}]}', Part(parts=[Part(parts=[])])),
        ({"type": "array", "items": {"type": "string"}}, '{"value": ["```"]}', ["```"]),
    ]:
        server.say(said)
        assert cm.Chat(protocol).ask("Go", schema=schema).value == value
        sent = schema_field(server.requests[-1])["schema"]
        assert (sent["type"], sent["additionalProperties"]) == ("object", False)
    assert len(server.requests) == 10 and not server.rejected


def test_a_schema_that_the_strict_forms_would_change_is_not_sent_as_strict(server):
    server.default = '{"value": {"a": 1}}'
    for protocol in PROTOCOLS:
        assert cm.Chat(protocol).ask("Count", schema=dict[str, int]).value == {"a": 1}
    chat, responses, anthropic = server.requests
    assert schema_field(chat)["strict"] is schema_field(responses)["strict"] is False
    assert schema_field(anthropic) is None and '"additionalProperties": {"type": "integer"}' in anthropic.system
    server.say(GOOD)
    cm.Chat().ask("Go", schema=Ticket)
    sent = schema_field(server.requests[-1])
    assert sent["strict"] and sent["schema"]["required"] == ["topic", "urgency"]


@pytest.mark.parametrize(
    ("protocol", "words"),
    [("chat", "This response_format type is unavailable"), ("anthropic", "output_config.format: not permitted")],
)
def test_a_server_that_refuses_the_field_is_asked_in_words_from_then_on(server, protocol, words):
    server.say(Fail(400, words))
    server.default = GOOD
    first, second = (cm.Chat(protocol, effort="low").ask("Go", schema=Ticket) for _ in range(2))
    assert first.value == second.value == TICKET
    assert "in words" in first.notices[0] and not second.notices
    assert [bool(schema_field(request)) for request in server.requests] == [True, False, False]
    assert server.requests[-1].system.count('"urgency"') == 1 and '"low"' in json.dumps(server.requests[-1].json)


@pytest.mark.parametrize("file", [None, "a.chat.md"])
def test_an_invalid_answer_is_asked_again_visibly_and_kept_but_not_sent_later(server, file):
    server.say(BAD)
    server.say(GOOD)
    chat = cm.Chat("anthropic", file=file)
    events = list(stream := chat.stream("Go", schema=Ticket))
    assert (stream.reply.value, stream.reply.text) == (TICKET, GOOD)
    assert [event for event in events if isinstance(event, Notice) and "urgency: Input should be less" in event.text]
    assert server.requests[1].turns[1] == ("assistant", BAD) and "urgency" in server.requests[1].prompt
    assert [block.text for block in chat.document.blocks if block.role == "assistant"] == [BAD, GOOD]
    assert chat.ask("Thanks").value is None
    assert server.requests[2].turns == [("user", "Go"), ("assistant", GOOD), ("user", "Thanks")]
    assert schema_field(server.requests[2]) is None


@pytest.mark.parametrize("said", [BAD, "Sorry.", f"```\n{GOOD}\n```\n```\n{GOOD}\n```", '{"topic": "bug", "x": NaN}'])
def test_a_second_invalid_answer_raises_with_its_text(server, said):
    server.default = said
    chat = cm.Chat()
    with pytest.raises(cm.InvalidAnswer, match="second try") as caught:
        asyncio.run(chat.ask_async("Go", schema=Ticket))
    assert caught.value.text == chat.reply.text == chat.document.blocks[-1].text == said
    assert len(server.requests) == 2 and not chat.reply.whole


def test_wrong_keys_and_an_example_among_words_are_asked_again(server):
    place = {"properties": {"city": {"type": "string"}}}
    for schema, said, problem in [
        (Trip, '{"error": "cannot"}', "error: there is no such field"),
        (Trip | None, '{"value": {"Days": 2, "stops": null}}', "missing: days"),
        (Trip, '{"stops": [{"city": "Oslo", "Near": []}]}', "stops.0.Near"),
        (place, '{"value": {"city": "Oslo"}}', "missing: city"),
        (Trip, 'I refuse. Example:\n```json\n{"days": 0}\n```', "words beside"),
        (Trip, 'Je ne peux pas, mais voici un exemple :\n{"days": 0}', "words beside"),
        (Trip, '```json\n{"days": 0}\n```\nThat is only its form. I will not say.', "words beside"),
    ]:
        server.say(said)
        server.say("Sure! Here's the JSON:\n{}")
        assert cm.Chat().ask("Go", schema=schema).value == {} and problem in server.requests[-1].prompt
    server.default = '{"city": "Oslo", "why": "it is near"}'
    assert cm.Chat().ask("Go", schema=place).value["city"] == "Oslo"
    assert cm.Chat().ask("Go", schema={"properties": {"a": {}}, "additionalProperties": True}).value["why"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_empty_answer_gets_its_second_try(server, protocol):
    server.say(Stop("end"))
    server.say(GOOD)
    assert cm.Chat(protocol).ask("Go", schema=Ticket).value == TICKET and "it is empty" in server.requests[1].prompt
    server.default = Stop("end")
    with pytest.raises(cm.InvalidAnswer, match=r"it is empty.*second try"):
        cm.Chat(protocol).ask("Go", schema=Ticket)
    assert len(server.requests) == 4 and not server.rejected


@pytest.mark.parametrize("ending", [Stop("length"), Stop("refusal"), Cut()])
def test_a_cut_or_refused_answer_is_never_a_value_and_is_not_paid_for_again(server, ending):
    server.say(GOOD, ending)
    chat = cm.Chat()
    with pytest.raises(cm.InvalidAnswer, match="gave no value") as caught:
        chat.ask("Go", schema=Ticket)
    with pytest.raises(cm.InvalidAnswer):
        _ = chat.reply.value
    assert caught.value.text == GOOD and len(server.requests) == 1


def test_a_validator_with_a_bug_costs_no_second_request(server):
    class Broken(Ticket):
        @pydantic.field_validator("topic")
        @classmethod
        def look_up(cls, topic):
            return {}[topic]

    server.say(GOOD)
    with pytest.raises(cm.InvalidAnswer, match="KeyError") as caught:
        cm.Chat().ask("Go", schema=Broken)
    assert caught.value.text == GOOD and len(server.requests) == 1


def test_what_is_no_schema_is_refused_before_sending(server):
    elsewhere = {"$ref": f"{server.url}/schema.json"}
    for given in ["Ticket", TICKET, type(server), {}, {"name": str}, {"name": "string"}, {"type": "text"}, elsewhere]:
        with pytest.raises(cm.ChatError, match=r"[Ss]chema"):
            cm.Chat().ask("Go", schema=given)
    assert server.connections == 0


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_it_works_with_a_tool_and_an_image(server, protocol):
    Image.new("RGB", (8, 8)).save("a.png")
    server.say("Let me look.", Call("now"))
    server.say(BAD)
    server.say(GOOD)
    reply = cm.Chat(protocol, tools=[now], allow="*").ask("[#file](a.png)", schema=Ticket)
    last = server.requests[-1]
    assert reply.value == TICKET and last.results == ["noon"] and last.images and not server.rejected
    assert (schema_field(last) is None) == (protocol == "chat")


def test_a_recording_replays_both_tries_and_only_for_the_same_schema(server):
    for said in (BAD, GOOD, '{"city": "Oslo"}'):
        server.say(said)
    for chat in (cm.Chat(record="r.chat.md"), cm.Chat(replay="r.chat.md", strict=True)):
        reply = chat.ask("Go", schema=Ticket)
        assert reply.value == TICKET and "asked for again" in reply.notices[0]
        assert chat.ask("Where?", schema=Place).value == {"city": "Oslo"}
    for schema in (Place, None):
        with pytest.raises(cm.ChatError, match="another schema"):
            cm.Chat(replay="r.chat.md", strict=True).ask("Go", schema=schema)
    assert len(server.requests) == 3


def test_a_value_shows_as_a_table_or_a_tree_in_which_text_stays_text(server):
    def shown(value):
        server.say(json.dumps(value))
        reply = cm.Chat().ask("Go", schema=type(value))
        return MarkdownIt().enable("table").render(reply._repr_markdown_()).replace(' style="text-align:left"', "")

    table = shown([{"a": "x|y\n![](p.png) <b>", "b": [1, 2]}, {"a": None}])
    assert "<th>a</th>\n<th>b</th>" in table and "<td>x|y ![](p.png) &lt;b&gt;</td>\n<td>1, 2</td>" in table
    assert "<td>a</td>\n<td>true</td>" in shown({"a": True})
    assert "<strong>a</strong>\n<ul>\n<li><strong>b</strong>: # 1</li>" in shown({"a": {"b": "# 1"}})


def test_the_page_and_python_show_a_value_alike():
    for case in json.loads((Path(__file__).parents[1] / "fixtures" / "typed-cases.json").read_bytes()):
        assert as_markdown(case["text"]) == case["shown"]


@pytest.mark.parametrize("said", [GOOD, f"```json\n{GOOD}\n```"])
def test_a_terminal_shows_the_table_and_a_pipe_gets_the_json(server, said):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    server.default = said
    for out in (terminal := Terminal(), pipe := io.StringIO()):
        show(cm.Chat().stream("Go", schema=Ticket), out=out, err=io.StringIO())
    left = printable(terminal.getvalue().rpartition("\x1b[2K")[2])
    assert re.search(r"topic +bug\s+urgency +2", left) and "{" not in left
    assert pipe.getvalue() == f"{said}\n"
