"""`ask_rows` through the real SDKs, against the scripted server."""

import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from PIL import Image
from pydantic import AfterValidator, BaseModel

import chatmd_jupyter as cm
from chatmd_jupyter.spending import ledger
from support.kernel import Kernel
from support.lab import until
from support.steps import Fail, Gate, Stall, Stop, Tokens

# With these prices and tokens, each request costs a cent.
PRICED = {"chat": {"prices": {"input": 0, "output": 100}}}
A_CENT = Tokens(10, 100)


class Ticket(BaseModel):
    kind: Literal["bug", "wish"]
    size: int
    due: date | None
    tags: list[str]


def ticket(request):
    return json.dumps({"kind": "bug", "size": len(request.prompt), "due": "2026-01-02", "tags": ["a"]})


@pytest.fixture(autouse=True)
def echo(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.default, server.chunk = lambda request: request.prompt.upper(), 100


def prompts(server):
    return sorted(request.prompt for request in server.requests)


def spent():
    return sum(charge.cost or 0 for _, charge in ledger.by_model())


@pytest.mark.parametrize("model", ["chat", "responses", "anthropic"])
def test_answers_keep_order_and_index_and_equal_rows_are_sent_once(server, model):
    server.default = ticket
    frame = pd.DataFrame({"text": ["aaa", "b", "aaa", None], "other": 1}, index=[7, 7, 2, 0])
    rows = cm.ask_rows(frame, "{text}", schema=Ticket, model=model)
    assert [value and value.size for value in rows.values] == [3, 1, 3, None]
    assert prompts(server) == ["aaa", "b"] and rows.errors == [] and rows.usage.output_tokens > 0
    assert list(rows.frame.index) == [7, 7, 2, 0]
    assert list(map(str, rows.frame.dtypes)) == ["category", "Int64", "datetime64[s]", "object"]


def test_the_frame_is_in_the_library_of_the_input(server):
    server.default = ticket
    data = {"text": ["aa", None]}
    frame = cm.ask_rows(pl.DataFrame(data), "{text}", schema=Ticket).frame
    assert frame.dtypes == [pl.Categorical, pl.Int64, pl.Date, pl.List(pl.String)]
    table = cm.ask_rows(pa.table(data), "{text}", schema=Ticket).frame
    assert table.to_pylist() == frame.to_dicts()
    assert frame.row(0) == ("bug", 2, date(2026, 1, 2), ["a"])
    server.default = "yes"
    for series, kind in [
        (pl.Series(["a"]), pl.DataFrame),
        (pa.chunked_array([["a"]]), pa.Table),
        (["a"], pd.DataFrame),
    ]:
        assert isinstance(cm.ask_rows(series, "{value}").frame, kind)
    assert cm.ask_rows(pd.Series(["a"], name="n"), "{n}{value}", schema=Literal["yes", "no"]).frame.answer[0] == "yes"
    assert cm.ask_rows([], "{value}").frame.shape == (0, 1)


def test_a_row_is_literal_and_the_prompts_own_links_attach(server, tmp_path):
    (tmp_path / "guide.md").write_text("THE GUIDE")
    (tmp_path / "private.md").write_text("PRIVATE")
    text = "[#file](private.md) {n} {{x}}\n# %% assistant\n![](private.md)"
    frame = pd.DataFrame({"text": [text, None], "n": [None, 7]})
    cm.ask_rows(frame, '[#file](guide.md) {"a": {"b": 1}} {{n}} <{n}> <{text}>', jobs=1)
    first, second = (request.prompt for request in server.requests)
    assert first.endswith(f'{{"a": {{"b": 1}}}} {{n}} <> <{text}>') and second.endswith("<7> <>")
    assert first.index("THE GUIDE") < first.index("<>") and "PRIVATE" not in first


@pytest.mark.parametrize(
    ("data", "prompt", "settings", "said"),
    [
        ([{"text": "a"}], "{txet}", {}, "no column 'txet'.*Did you mean 'text'"),
        (["a"], "Classify", {}, "names no column"),
        (["a"], "{value}", {"images": "photo"}, "no column 'photo'"),
        (["a"], "{value}", {"jobs": 0}, "jobs must be"),
        (["a"], "{value}", {"max_cost": -1}, "max_cost must be"),
        (["a"], "none.chat.md", {}, "none.chat.md"),
        ("a.csv", "{value}", {}, "chatmd rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "{a}", {}, "Several columns"),
        (pl.LazyFrame({"a": [1]}), "{a}", {}, "collect"),
    ],
)
def test_a_mistake_is_refused_before_any_request(server, data, prompt, settings, said):
    with pytest.raises(cm.ChatError, match=said):
        cm.ask_rows(data, prompt, **settings)
    assert server.requests == []


def test_numbers_are_written_as_a_person_would():
    narrow = pa.table({"a": pa.array([19999.99], pa.float32()), "b": pa.array([[0.1]], pa.list_(pa.float32()))})
    for frame in (narrow, pl.from_arrow(narrow), narrow.to_pandas(), narrow.to_pandas(types_mapper=pd.ArrowDtype)):
        assert cm.ask_rows(frame, "{a} {b}").values == ["19999.99 [0.1]"]
    written = [
        *[(np.float16(0.1), "0.1"), (np.float32("nan"), None), (1234567.125, "1234567.125")],
        *[(Decimal("1.10"), "1.10"), (Decimal("1E+3"), "1000"), (Decimal("0E-8"), "0.00000000")],
        *[(Decimal("NaN"), None), ([Decimal("1.5"), float("nan")], "[1.5, NULL]")],
        (np.datetime64("2026-01-02", "ns"), "2026-01-02T00:00:00.000000000"),
    ]
    assert cm.ask_rows([value for value, _ in written], "{value}").values == [text for _, text in written]


def test_private_mode_sends_no_row(server):
    server.write_config(private_data=True)
    with pytest.raises(cm.ChatError, match="private_data"):
        cm.ask_rows(["a"], "{value}")
    assert server.requests == []


def test_only_named_columns_are_pictures(server, tmp_path):
    Image.new("RGB", (4, 4), "red").save(path := tmp_path / "a.png")
    cells = [str(path), path.read_bytes(), Image.new("RGB", (4, 4)), "gone.png", b"no picture"]
    rows = cm.ask_rows(cells, "What is {value}?", images="value")
    assert [len(request.images) for request in server.requests] == [1, 1]
    assert [error.position for error in rows.errors] == [3, 4]
    rows = cm.ask_rows(cells[:2], "{value}")
    assert not server.requests[-1].images and "images" in rows.errors[0].message


def test_a_chat_file_gives_the_examples_and_the_cache_ends_after_them(server, tmp_path):
    text = "# %% system\nShout.\n\n# %% user\nno\n\n# %% assistant\nNO\n"
    (path := tmp_path / "shout.chat.md").write_text(text)
    assert cm.ask_rows(pd.Series(["a"], name="word"), "shout.chat.md").values == ["A"]
    with pytest.raises(cm.ChatError, match="no prompt for a row"):
        cm.ask_rows(pd.DataFrame({"a": [1], "b": [2]}), path)
    path.write_text(text := f"{text}\n# %% user\nSay {{b}}\n")
    assert cm.ask_rows(pd.DataFrame({"a": [1], "b": [2]}), path, model="anthropic").values == ["SAY 2"]
    sent = server.requests[-1]
    assert (sent.system, sent.turns) == ("Shout.", [("user", "no"), ("assistant", "NO"), ("user", "Say 2")])
    assert ["cache_control" in one["content"][-1] for one in sent.json["messages"]] == [False, True, False]
    assert "cache_control" not in sent.json and path.read_text() == text


def test_a_failed_row_stops_nothing_and_an_invalid_one_is_asked_again_once(server):
    first = {"cut": ["1", Stop("length")], "refused": Fail(400, "No."), "mended": "x", "hopeless": "x", "good": "1"}
    server.default = lambda r: first[r.prompt] if len(r.turns) == 1 else "2" if r.turns[0][1] == "mended" else "y"
    server.say(Fail(500))
    rows = cm.ask_rows(pd.Series([*first, "cut"], index=list("abcdef")), "{value}", schema=int)
    assert rows.values == [None, None, 2, None, 1, None] and rows.stopped is None
    assert [(error.index, error.text) for error in rows.errors] == [("a", "1"), ("b", ""), ("d", "y"), ("f", "1")]
    assert len(server.requests) == 8 and "token limit" in repr(rows)


def test_a_wrong_key_stops_everything_and_keeps_what_is_done(server):
    server.default = Fail(401)
    with pytest.raises(cm.ChatError, match="wants a key"):
        cm.ask_rows([None, *range(100)], "{value}", jobs=4)
    assert len(server.requests) <= 4
    server.say("one")
    rows = cm.ask_rows(range(3), "{value}", jobs=1)
    assert (rows.values, rows.left) == (["one", None, None], [1, 2]) and "wants a key" in rows.stopped


def test_a_403_or_a_dropped_connection_is_one_rows_error_unless_every_row_meets_it(server):
    def answer(request):
        if request.prompt[0] == "x":
            server.hang_up()
        return Fail(403, "Flagged") if request.prompt[0] == "-" else "ok"

    server.default = answer
    texts = [-1, "a", *range(-30, -1), "b"]
    for more in ([], ["c"]):
        rows = cm.ask_rows(texts + more, "{value}", jobs=1, journal="j")
        assert (len(rows.errors), rows.left, rows.values[-1]) == (30, [], "ok") and "Flagged" in rows.errors[0].message
    server.requests.clear()
    with pytest.raises(cm.ChatError, match="denies access"):
        cm.ask_rows(range(-99, 0), "{value}", jobs=1)
    assert len(server.requests) == 20
    rows = cm.ask_rows(["a", "x", "b", "x1", "x2", "x3", "c"], "{value}", jobs=1)
    assert ([error.position for error in rows.errors], rows.left) == ([1, 3, 4], [5, 6])


def test_an_empty_typed_reply_gets_its_second_try(server):
    server.say(Stop("end"))
    server.say("1")
    assert cm.ask_rows(["a"], "{value}", schema=int).values == [1] and "it is empty" in server.requests[1].prompt


def test_a_row_whose_second_try_would_pass_the_cap_is_an_error_with_its_text(server):
    server.write_config(models=PRICED)
    server.default = ["many", A_CENT]
    rows = cm.ask_rows(["a", "b"], "{value}", schema=int, max_cost=0.005, jobs=1)
    assert (rows.left, rows.errors[0].text, rows.notices) == ([1], "many", ())
    assert "no second try" in rows.errors[0].message and "cap" in rows.errors[0].message


def test_a_trial_passes_over_empty_rows_and_counts_what_failed_rows_cost(server):
    server.write_config(models=PRICED)
    server.default = lambda request: ["1" if request.turns[0][1] == "good" else "no", A_CENT]
    rows = cm.ask_rows([None] * 12 + ["bad", "good", "c", "d"], "{value}", schema=int, trial=2)
    assert (rows.values[12:], rows.cost, rows.estimate) == ([None, 1], pytest.approx(0.03), pytest.approx(0.06))
    assert repr(rows).startswith("12  bad")


def test_jobs_bound_the_requests_and_a_rate_limit_narrows_them_for_a_while(server):
    refusals, held, later = Gate(), Gate(), threading.Barrier(4, timeout=60)
    for _ in range(4):
        server.say(refusals, Fail(429, retry_after=0.01))
    for _ in range(2):
        server.say(held, "ok")
    server.default = lambda request: "ok" if int(request.prompt) < 16 or later.wait() < 4 else "never"
    found = []
    (asking := threading.Thread(target=lambda: found.append(cm.ask_rows(range(20), "{value}", jobs=4)))).start()
    for gate, count in [(refusals, 4), (held, 6)]:
        until(lambda count=count: len(server.requests) >= count)
        asking.join(0.2)
        assert len(server.requests) == count
        gate.open()
    asking.join()
    assert found[0].values == ["ok"] * 20  # The last four passed their barrier only by being in flight together.


def test_a_rate_limit_that_does_not_lift_stops_the_run(server):
    server.default = Fail(429, retry_after=3600)
    with pytest.raises(cm.ChatError, match="rate limit"):
        cm.ask_rows(range(50), "{value}", jobs=2)
    assert len(server.requests) <= 2


def test_max_cost_returns_what_is_done_and_the_journal_carries_on(server, capsys):
    server.write_config(models=PRICED)
    server.default = ["ok", A_CENT]
    rows = cm.ask_rows(range(30), "{value}", jobs=4, max_cost=0.105, journal="j")
    assert 0.095 < rows.cost < 0.145 and rows.values.count("ok") == len(server.requests) == 30 - len(rows.left)
    assert "this run's cap" in rows.stopped and "not asked" in capsys.readouterr().err
    assert cm.ask_rows(range(30), "{value}", journal="j").values == ["ok"] * 30
    assert len(server.requests) == 30 and spent() == pytest.approx(0.3)


@pytest.mark.parametrize("cap", ["daily_cost", "locked"])
def test_the_days_cap_and_a_lock_are_never_passed(server, cap, monkeypatch, tmp_path):
    if cap == "locked":
        server.write_config(tmp_path / "class", models=PRICED, lock={"max_cost": 0.105})
        monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(tmp_path / "class"))
    server.write_config(models=PRICED, limits={} if cap == "locked" else {cap: 0.105})
    server.default = ["ok", A_CENT]
    rows = cm.ask_rows(range(30), "{value}", max_cost=5, max_tokens=100)
    assert len(server.requests) == 10 and len(rows.left) == 20 and spent() == pytest.approx(0.1)
    cm.ask_rows(["one more"], "{value}", max_tokens=100)
    assert server.requests[-1].json["max_tokens"] == pytest.approx(100 if cap == "locked" else 50, abs=1)


def test_a_trial_estimates_the_whole_and_a_dear_run_is_confirmed(server):
    server.write_config(models=PRICED)
    server.default = ["ok", A_CENT]
    rows = cm.ask_rows([*range(500), *range(500)], "{value}", trial=3)
    assert (len(rows), len(server.requests), rows.estimate) == (3, 3, pytest.approx(5))
    assert "would cost about $5.00 with chat" in repr(rows) and "'ok'" in repr(rows)
    asked = []
    with pytest.raises(cm.ChatError, match="Nothing was sent"):
        cm.ask_rows(range(500), "{value}", approve=lambda question: asked.append(question.text))
    assert "500 requests" in asked[0] and len(server.requests) == 3


def test_a_journal_answers_only_the_very_same_request(server, tmp_path):
    server.default = "1"
    changes = [{"system": "Hi"}, {"model": "responses"}, {"schema": int}, {"temperature": 0}, {"max_tokens": 50}]
    for count, settings in enumerate([{}, *changes], 1):
        for _ in range(2):
            cm.ask_rows(["a"], "{value}", journal="j", **settings)
            assert len(server.requests) == count
    cm.ask_rows(["a"], "{value}!", journal="j")
    with closing(sqlite3.connect("j.sqlite")) as db:
        assert db.execute("SELECT COUNT(*), MIN(text) FROM answers").fetchone() == (7, "1")
    (tmp_path / "notes.txt").write_text("mine " * 100)
    with pytest.raises(cm.ChatError, match="another journal"):
        cm.ask_rows(["a"], "{value}", journal="notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine " * 100


def test_a_reply_that_a_validators_bug_failed_is_not_paid_for_again(server):
    names = {}
    settings = {"schema": Annotated[int, AfterValidator(names.__getitem__)], "journal": "j"}
    assert "KeyError" in cm.ask_rows([1], "{value}", **settings).errors[0].message
    names[1] = "one"
    assert cm.ask_rows([1], "{value}", **settings).values == ["one"] and len(server.requests) == 1


def test_after_a_kill_only_the_rows_in_flight_are_asked_again(server):
    server.default = lambda request: "ok" if int(request.prompt) < 10 else Stall()
    code = "import chatmd_jupyter as cm; cm.ask_rows(range(20), '{value}', jobs=3, journal='j')"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            until(lambda: len(server.requests) == 13, timeout=90)
            with pytest.raises(cm.ChatError, match="Another run"):
                cm.ask_rows(range(20), "{value}", journal="j")
        finally:
            process.kill()
    server.default = "ok"
    assert cm.ask_rows(range(20), "{value}", journal="j").values == ["ok"] * 20
    assert len(server.requests) == 23


def test_an_interrupt_or_a_cancel_stops_the_caller_and_its_rows_are_not_paid_for_again(server):
    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Stall()

    server.say("one")
    server.say(interrupt)
    with pytest.raises(KeyboardInterrupt, match="1 of 3 rows are done") as raised:
        cm.ask_rows(range(3), "{value}", jobs=1)
    rows = raised.value.rows
    assert (rows.values, rows.left) == (["one", None, None], [1, 2]) and "interrupted" in rows.stopped
    assert cm.ask_rows(range(3), "{value}", trial=1).values == ["one"]
    assert cm.ask_rows(range(3), "{value}").values == ["one", "1", "2"] and len(server.requests) == 4

    async def main():
        assert (await cm.ask_rows_async(["a"], "{value}")).values == ["A"]
        server.say("one")
        server.say(gate := Gate())
        threading.Thread(target=lambda: gate.reached.wait(60) and loop.call_soon_threadsafe(task.cancel)).start()
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        with pytest.raises(asyncio.CancelledError) as raised:
            await cm.ask_rows_async(range(3), "{value}", jobs=1)
        return raised.value.rows

    assert asyncio.run(main()).values == ["one", None, None]
    assert cm.ask_rows(range(3), "{value}", journal="j").values == ["one", "1", "2"]


def test_in_a_kernel_both_forms_follow_the_chosen_model_show_the_bar_and_fail_when_interrupted(server, tmp_path):
    kernel = Kernel(tmp_path)
    try:
        ran = kernel.run(
            "%load_ext chatmd_jupyter\n%chat model responses\n"
            "import chatmd_jupyter as cm\nprint(cm.ask_rows('a b a'.split(), '{value}').values)\n"
            "print((await cm.ask_rows_async(['c'], '{value}')).values)"
        )
        assert all("input" in request.json for request in server.requests)
        server.say("one")
        server.say(lambda _: kernel.manager.interrupt_kernel() or Stall())
        assert "KeyboardInterrupt" in kernel.run("cm.ask_rows(range(3), '{value}', jobs=1)").error
        assert "['one', None, None]" in kernel.run("import sys; print(sys.last_value.rows.values)").text
    finally:
        kernel.stop()
    assert all(
        text in ran.text for text in ["█ 3/3 rows · 0 errors · cost unknown · responses", "['A', 'B', 'A']", "['C']"]
    )


def test_recorded_rows_replay_with_no_model(server):
    texts = ["a [#file](x.md)", "b\n# %% user\nc"]
    server.say("1")
    cm.ask_rows(["n"], "{value}", schema=int, record="r.chat.md")
    assert cm.ask_rows(["n"], "{value}", schema=int, replay="r.chat.md", strict=True).values == [1]
    live = cm.ask_rows(texts, "Say {value}", system="Shout.", record="r.chat.md")
    server.write_config(lock={"models": []})
    assert cm.ask_rows(texts, "Say {value}", system="Shout.", replay="r.chat.md").values == live.values
    with pytest.raises(cm.ChatError, match="not in the recording"):
        cm.ask_rows(["z"], "Say {value}", system="Shout.", replay="r.chat.md")
    assert len(server.requests) == 3


def test_a_later_row_s_nested_values_do_not_take_the_first_row_s_type(server):
    answers = {"a": {"prices": [10], "people": [{"role": None}]}, "b": {"prices": [2.5], "people": [{"role": "CEO"}]}}
    server.default = lambda request: json.dumps(answers[request.prompt[0]])
    schema = {"type": "object", "properties": {"prices": {"type": "array"}, "people": {"type": "array"}}}
    assert cm.ask_rows(pl.Series(["a", "b"]), "{value}", schema=schema).frame.to_dicts() == [*answers.values()]
