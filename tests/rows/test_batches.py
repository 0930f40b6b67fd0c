"""`batch=True`, through the real SDKs."""

import json
import re
import signal
import threading

import pytest

import chatmd_jupyter as cm
from chatmd_jupyter.spending import ledger
from support.batches import BatchServer


@pytest.fixture
def service(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with BatchServer() as service:
        urls = {"chat": f"{service.url}/v1", "responses": f"{service.url}/v1", "anthropic": service.url}
        models = {name: {"base_url": url, "prices": {"input": 0, "output": 100}} for name, url in urls.items()}
        server.write_config(models=models, limits={"batch_requests": 3, "daily_cost": 0.052})
        service.answer = lambda body: re.search(r"<(\w+)>", json.dumps(body))[1]
        yield service
        service.shutdown()


def ask(values, **settings):
    return cm.ask_rows(values, "<{value}>", batch=True, **{"journal": "j", "max_tokens": 100} | settings)


@pytest.mark.parametrize("model", ["chat", "responses", "anthropic"])
def test_batches_are_split_cost_half_and_try_expired_and_unfit_rows_once_more(service, model):
    echo, service.answer = service.answer, lambda body: "9" if "does not fit" in str(body) else echo(body)
    rows = ask(["1", "expired", "invalid", "1", "word"], schema=int, model=model, max_tokens=110)
    assert rows.values == [1, None, None, 1, 9] and list(map(len, service.batches)) == [3, 1, 2]
    assert "expired" in rows.errors[0].message and "Too odd" in rows.errors[1].message
    assert rows.cost == pytest.approx(0.015) == sum(charge.cost for _, charge in ledger.by_model())


@pytest.mark.parametrize("model", ["chat", "anthropic"])
def test_neither_a_lost_reply_nor_an_interrupt_submits_twice(service, model):
    service.loses_reply, service.is_done = True, False
    with pytest.raises(cm.ChatError, match="cannot be reached"):
        ask(["a", "b"], model=model)
    service.on_poll = lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt) as raised:
        ask(["a", "b"], model=model)
    assert raised.value.rows.left == [0, 1]
    service.is_done, service.on_poll = True, lambda: None
    rows = cm.ask_rows(["b", "a"], "<{value}>", journal="j", max_tokens=100, model=model)
    assert rows.values == ["b", "a"] and len(service.batches) == 1


def test_a_cap_holds_and_a_batch_needs_a_journal_and_a_limit(service):
    for lacking in ["journal", "max_tokens"]:
        with pytest.raises(cm.ChatError, match=lacking):
            ask(["a"], **{lacking: None})
    rows = ask(range(20))
    assert sum(map(len, service.batches)) == 10 == len(rows.left) and "the day's cap" in rows.stopped


def test_a_row_whose_second_batch_would_pass_the_cap_was_asked(service):
    rows = ask(["word"], schema=int, max_cost=0.007)
    assert (rows.left, rows.errors[0].text, len(service.batches)) == ([], "word", 1)
