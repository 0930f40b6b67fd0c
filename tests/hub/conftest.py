"""One gateway for most tests, each of which brings a student of its own."""

import itertools

import pytest

from support.gateway import KEY, Gateway, HubStandIn, course, token_of
from support.profiles import entries
from support.scripted import ScriptedServer

RULES = "Never give the answer."
_numbers = itertools.count()


@pytest.fixture(scope="package")
def hub():
    with HubStandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="package")
def model():
    with ScriptedServer() as server:
        server.key = KEY
        yield server


@pytest.fixture(scope="package")
def gateway(hub, model, tmp_path_factory):
    settings = course(model, system=RULES, models=entries(model), request_bytes=200_000)
    with Gateway(hub, tmp_path_factory.mktemp("gateway") / "gateway.toml", settings) as running:
        yield running


@pytest.fixture
def student(gateway, monkeypatch):
    """Their name. The environment is that of their server."""
    name = f"student{next(_numbers)}"
    monkeypatch.setenv("CHATMD_GATEWAY", gateway.url)
    monkeypatch.setenv("JUPYTERHUB_API_TOKEN", token_of(name))
    return name
