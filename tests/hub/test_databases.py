"""Spending outlives a gateway, and several gateways share it."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from support.gateway import PAGE, Gateway, GatewayProcess, course
from support.lab import until
from support.postgres import Postgres
from support.steps import Gate, Stall, Tokens


def test_a_killed_gateway_keeps_its_sums_and_its_open_request_stays_charged_at_its_most(hub, model, tmp_path):
    with GatewayProcess(hub, tmp_path / "g.toml", course(model)) as gateway:
        model.say("Whole", Tokens(10, 2))
        gateway.ask("ada")
        gateway.teach("budget", scope="student:cy", total="0")
        model.say("Half", Stall())
        with gateway.stream("bo"):
            gateway.command.process.kill()
            gateway.command.wait()
    with Gateway(hub, tmp_path / "g.toml", course(model)) as gateway:
        assert gateway.spent("ada") == Decimal("0.00021")
        assert Decimal("0.1") < gateway.spent("bo") < Decimal("0.101")
        assert not gateway.is_settled("bo")
        assert [gateway.ask(name).status_code for name in ("bo", "cy")] == [200, 402]


@pytest.mark.postgresql
def test_two_gateways_on_one_postgresql_cannot_overspend_and_outlast_its_restart(hub, server, tmp_path):
    with Postgres() as postgres:
        settings = course(server, database=postgres.url, budgets={"class": {"total": 1.05}})
        with Gateway(hub, tmp_path / "a.toml", settings) as one, Gateway(hub, tmp_path / "b.toml", settings) as two:
            server.default = [gate := Gate(), "Long", Tokens(7, 900)]
            with ThreadPoolExecutor(40) as pool:
                asking = [pool.submit((one, two)[at % 2].ask, f"s{at % 5}") for at in range(40)]
                until(lambda: sum(asked.done() for asked in asking) == 30)
                gate.opened.set()
            assert sorted(asked.result().status_code for asked in asking) == [200] * 10 + [429] * 30
            assert one.spent() == two.spent() == 10 * Decimal("0.090007")
            left = two.http.get("/standing", headers=two.headers("s0")).json()["budgets"][0]["left"]
            assert left == 0.14993

            one.teach("pause", paused="yes")
            assert two.ask("s0").status_code == 403
            postgres.stop()
            assert (one.ask("s0").status_code, len(server.requests)) == (503, 10)
            postgres.start()
            two.teach("pause", paused="no")
            assert one.ask("s0").status_code == 200
            one.teach("budget", scope="class", total="0.99")
            assert 'value="0.99"' in one.http.get(PAGE, headers=one.headers("teacher")).text
            assert two.ask("s1").status_code == 402
