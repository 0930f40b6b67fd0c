"""What the gateway refuses, and what it charges."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from unittest import mock

import httpx2
import pytest

from chatmd_jupyter.hub.asking import asked
from chatmd_jupyter.hub.meter import Meter
from chatmd_jupyter.hub.models import serve
from chatmd_jupyter.hub.settings import read_course
from chatmd_jupyter.messages import Usage
from chatmd_jupyter.providers.wire.chat_completions import ChatCompletions
from support.gateway import KEY, PATHS, Gateway, course, question
from support.lab import until
from support.steps import Cut, ErrorEvent, Gate, Stall, Tokens

ELSEWHERE = "http://127.0.0.1/a.png"


def said(*parts, **more):
    return [{"role": "user", "content": list(parts), **more}]


WAYS_ROUND = [
    ("chat", {"n": 5}, "`n`"),
    ("chat", {"max_tokens": 10, "max_completion_tokens": 9000}, "one limit"),
    ("chat", {"max_tokens": -1}, "one limit"),
    ("chat", {"max_tokens": "9000"}, "`max_tokens`"),
    ("chat", {"n_predict": -1}, "`n_predict`"),
    ("chat", {"models": ["dear"]}, "`models`"),
    ("chat", {"service_tier": "priority"}, "`service_tier`"),
    ("chat", {"web_search_options": {}}, "`web_search_options`"),
    ("chat", {"store": True}, "`store`"),
    ("chat", {"messages": said({"type": "image_url", "image_url": {"url": ELSEWHERE}})}, "0.image_url.url"),
    ("chat", {"messages": said({"type": "file", "file": {"file_id": "f"}})}, "file_id"),
    ("chat", {"messages": [None]}, "`messages`"),
    ("chat", {"model": "scripted-chat:online"}, "has no model"),
    ("chat", {"model": "anthropic"}, "does not translate"),
    ("responses", {"previous_response_id": "r"}, "`previous_response_id`"),
    ("responses", {"prompt": {"id": "p"}}, "`prompt`"),
    ("responses", {"background": True}, "`background`"),
    ("responses", {"tools": [{"type": "web_search"}]}, "web_search"),
    ("responses", {"input": [{"type": "item_reference", "id": "i"}]}, "item_reference"),
    ("responses", {"input": [{"id": "i"}]}, "input.0"),
    ("responses", {"input": said({"type": "input_file", "file_url": ELSEWHERE})}, "file_url"),
    ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "web_search"),
    ("anthropic", {"mcp_servers": []}, "`mcp_servers`"),
    ("anthropic", {"speed": "fast"}, "`speed`"),
    ("anthropic", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, "ttl"),
    (
        "anthropic",
        {"messages": said({"type": "tool_result", "content": [{"type": "image", "source": {"type": "url"}}]})},
        "content.0.content.0.source",
    ),
    ("anthropic", {"system": "x" * 300_000}, "requests of up to"),
]


def test_every_way_round_a_limit_is_refused_by_name_and_sends_nothing(gateway, model, student):
    sent = len(model.requests)
    for protocol, fields, words in WAYS_ROUND:
        refusal = gateway.ask(student, protocol, **fields)
        assert (refusal.is_client_error, words in refusal.text) == (True, True), (protocol, words, refusal.text)
    for body in (b"", b"[]", b"\xff", b"[" * 100_000):
        assert gateway.http.post(PATHS["chat"], content=body, headers=gateway.headers(student)).status_code == 400
    assert gateway.http.post("/v1/batches", headers=gateway.headers(student)).status_code == 404
    assert gateway.ask("outsider").status_code == 403
    for headers in ({}, {"Authorization": "Bearer unknown"}, {"Cookie": "chatmd-gateway=token-teacher"}):
        assert gateway.http.post(PATHS["chat"], json=question("chat"), headers=headers).status_code == 401
    assert (len(model.requests), gateway.rows(student)) == (sent, [])


def test_the_limit_goes_under_both_names_and_no_header_of_the_students_goes_along(gateway, model, student):
    headers = gateway.headers(student) | {"anthropic-beta": "more", "OpenAI-Project": "other"}
    gateway.http.post(PATHS["chat"], json=question("chat", max_completion_tokens=5000), headers=headers)
    sent = model.requests[-1]
    assert (sent.json["max_tokens"], sent.json["max_completion_tokens"]) == (1000, 1000)
    assert not {"anthropic-beta", "openai-project"} & set(map(str.lower, sent.headers))
    thinking = {"type": "enabled", "budget_tokens": 2000}
    assert gateway.ask(student, "anthropic", max_tokens=4000, thinking=thinking).status_code == 200


@pytest.mark.parametrize("protocol", PATHS)
def test_a_stopped_or_cut_stream_is_charged_for_what_came(protocol, gateway, model, student, caplog):
    model.say("x" * 396, "last", Stall())
    with gateway.stream(student, protocol) as response:
        next(line for line in response.iter_lines() if "last" in line)
    assert model.requests[-1].left.wait(30)
    until(lambda: gateway.is_settled(student))
    assert "The provider" not in caplog.text
    model.say("x" * 40, Cut())
    with pytest.raises(httpx2.RemoteProtocolError):
        gateway.ask(student, protocol)
    assert f"The provider of {protocol} dropped the connection" in caplog.text
    model.say("x" * 40, ErrorEvent(f"No more for {KEY}"))
    assert "No more for [key]" in gateway.ask(student, protocol).text
    until(lambda: gateway.is_settled(student))
    (row,) = gateway.rows(student)
    assert (int(row["output_tokens"]), int(row["input_tokens"]) > 30) == (120, True)
    assert Decimal(row["dollars"]) == Decimal(int(row["input_tokens"]) + 120 * 100) / 10**6


def test_a_silent_provider_is_given_up_on_and_named_in_the_log(hub, model, tmp_path, caplog):
    with Gateway(hub, tmp_path / "g.toml", course(model, silence_seconds=1)) as gateway:
        model.say(Gate())
        refusal = gateway.ask("ada")
        assert (refusal.status_code, "chat said nothing for 1 s" in refusal.text) == (504, True)
        model.say("x" * 40, Stall())
        with pytest.raises(httpx2.RemoteProtocolError):
            gateway.ask("ada")
        until(gateway.is_settled)
        assert [(row["requests"], row["output_tokens"]) for row in gateway.rows()] == [("2", "10")]
    assert "The provider of chat fell silent in the middle of a reply." in caplog.text


def test_a_new_day_renews_only_the_daily_budget_and_a_reply_counts_on_the_day_that_it_began(hub, model, tmp_path):
    settings = course(model, budgets={"student": {"daily": 0.11, "total": 0.22}})
    with Gateway(hub, tmp_path / "g.toml", settings) as gateway, mock.patch("chatmd_jupyter.hub.entries.date") as days:
        days.today.return_value = date(2030, 1, 31)
        model.say("Late", gate := Gate(), Tokens(10_000, 1000))
        with gateway.stream("ada") as late:
            days.today.return_value = date(2030, 2, 1)
            gate.open()
            late.read()
        model.say("Early", Tokens(10_000, 999))
        assert gateway.ask("ada").status_code == 200
        assert gateway.ask("ada").status_code == 402
        assert {row["day"]: Decimal(row["dollars"]) for row in gateway.rows()} == {
            "2030-01-31": Decimal("0.11"),
            "2030-02-01": Decimal("0.1099"),
        }
        days.today.return_value = date(2030, 2, 2)
        assert "your total budget of $0.22" in gateway.ask("ada").text


def test_thinking_that_was_never_shown_is_charged_by_its_time_if_the_student_stops_it(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CLASS_KEY", KEY)
    (path := tmp_path / "g.toml").write_text(course(model))
    served = asyncio.run(serve(read_course(path)))["chat"]
    meter = Meter(asked(served, ChatCompletions, question("chat"), 400), began=time.monotonic() - 3600)
    assert meter.usage(1000) == Usage(100, 0)
    meter.was_stopped = True
    assert meter.usage(1000) == Usage(100, 1000)


def test_parallel_requests_cannot_pass_a_groups_budget_and_the_last_reply_gets_what_is_left(gateway, model):
    gateway.teach("budget", kind="group", name="lab", daily="0.35")
    model.default = [gate := Gate(), "Long", Tokens(20, 1000)]
    with ThreadPoolExecutor(12) as pool:
        asking = [pool.submit(gateway.ask, f"member{number}+lab") for number in range(12)]
        until(lambda: sum(one.done() for one in asking) == 9)
        gate.opened.set()
    model.default = lambda request: ["Rest", Tokens(20, request.json["max_tokens"])]
    assert sorted(one.result().status_code for one in asking) == [200] * 3 + [429] * 9
    assert gateway.ask("member0+lab").status_code == 200
    assert 490 < model.requests[-1].json["max_tokens"] < 500
    model.default = "Hello"
    refusal = gateway.ask("member1+lab")
    assert (refusal.status_code, "the group lab's budget for today of $0.35" in refusal.text) == (402, True)
    assert Decimal("0.349") < sum(gateway.spent(f"member{number}") for number in range(12)) <= Decimal("0.35")
    assert gateway.ask("member1+other").status_code == 200


def test_only_one_request_with_a_pdf_is_under_way(gateway, model, student):
    pdf = said({"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERg=="}})
    model.say("Reading", gate := Gate())
    with gateway.stream(student, messages=pdf) as first:
        assert [gateway.ask(student, messages=pdf).status_code, gateway.ask(student).status_code] == [429, 200]
        gate.opened.set()
        first.read()
    assert gateway.ask(student, messages=pdf).status_code == 200


def test_the_rate_and_the_budgets_of_the_settings_hold(hub, model, tmp_path):
    budgets = {"student": {"daily": 0}, "student:ada": {"daily": 9}, "student:bo": {"daily": 9}, "class": {"total": 1}}
    with Gateway(hub, tmp_path / "g.toml", course(model, budgets=budgets, requests_a_minute=2)) as gateway:
        first, second, third = (gateway.ask("ada") for _ in range(3))
        assert [one.status_code for one in (first, second, third)] == [200, 200, 429]
        assert 1 <= int(third.headers["retry-after"]) <= 60
        assert "or wait until tomorrow" in gateway.ask("cy").text
        model.say("Dear", Tokens(1_000_000, 1))
        assert gateway.ask("bo", text="A prompt to keep nowhere").status_code == 200
        assert "the class's total budget of $1.00" in gateway.ask("bo").text
        assert not any(b"keep nowhere" in file.read_bytes() for file in tmp_path.glob("gateway.sqlite*"))
