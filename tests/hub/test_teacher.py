"""The teacher's page, the settings file, and what goes into the hub's configuration."""

from pathlib import Path

import genai_prices
import pytest
from bs4 import BeautifulSoup
from traitlets.config import Config

from chatmd_jupyter.cli import main
from chatmd_jupyter.hub import add_gateway
from chatmd_jupyter.markdown.parser import code_blocks
from support.gateway import KEY, PAGE, Gateway, course
from support.steps import Fail

TEACHER = {"Cookie": "chatmd-gateway=token-teacher"}


def test_only_a_teacher_sees_or_changes_anything_and_only_through_the_pages_own_form(gateway, student):
    http, form = gateway.http, {"scope": f"student:{student}", "daily": "0"}
    for method, path in [("GET", ""), ("GET", "spending.csv"), ("POST", "budget"), ("POST", "pause")]:
        assert http.request(method, PAGE + path, headers=gateway.headers(student)).status_code == 403
    assert "/api/oauth2/authorize?client_id=service-chatmd" in http.get(PAGE).headers["location"]
    assert http.get(f"{PAGE}oauth_callback?code=c&state=s").status_code == 403
    assert http.get(PAGE, headers=TEACHER | {"Sec-Fetch-Mode": "cors"}).status_code == 403
    for forged in ({}, {"_xsrf": "é"}, {"_xsrf": "0" * 64}):
        assert http.post(f"{PAGE}budget", data=form | forged, headers=TEACHER).status_code == 403
    for amount in ("-1", "NaN", "1e99", "ten"):
        assert "Nothing was changed" in gateway.teach("budget", **form | {"daily": amount}).text
    assert gateway.ask(student).status_code == 200

    xsrf = BeautifulSoup(http.get(PAGE, headers=TEACHER).text, "html.parser").select_one("[name=_xsrf]")["value"]
    assert http.post(f"{PAGE}budget", data=form | {"_xsrf": xsrf}, headers=TEACHER).status_code == 303
    assert gateway.ask(student).status_code == 402
    gateway.teach("budget", **form | {"daily": ""})
    gateway.teach("pause", paused="yes")
    paused = gateway.ask(student)
    gateway.teach("pause", paused="no")
    assert (paused.status_code, "paused. Ask Dr Reed" in paused.text) == (403, True)
    assert gateway.ask(student).status_code == 200


def test_names_stay_text(gateway):
    names = ['"><script>alert(1)</script>', "=1*2", "@sum", "Zoë, 张"]
    for name in names:
        gateway.ask(f"{name}+<b>")
    page = BeautifulSoup(gateway.http.get(PAGE, headers=TEACHER).text, "html.parser")
    assert {*names, "<b>"} <= {cell.text for cell in page.select("tbody th")}
    assert page.select("script, b") == []
    assert {names[0], "'=1*2", "'@sum", names[3]} <= {row["student"] for row in gateway.rows()}


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("contact", "contract", "did you mean contact?"),
        ("budgets.student", "budgets.pupil", "budgets.pupil must be class, student, group"),
        ("budgets.student", "budgets.group", "must limit `student` or `class`"),
        ("CLASS_KEY", "NO_KEY", "models.chat needs a key. Set NO_KEY"),
        (".prices]", ".extra]", "No price is known for models.chat"),
        ("", "", "JUPYTERHUB_API_TOKEN is not set"),
    ],
)
def test_a_gateway_that_could_not_work_does_not_start(old, new, told, model, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CLASS_KEY", KEY)
    monkeypatch.delenv("JUPYTERHUB_API_TOKEN", raising=False)
    (path := tmp_path / "gateway.toml").write_text(course(model).replace(old, new))
    assert main(["gateway", str(path)]) == 1
    assert told in capsys.readouterr().err


def test_the_manuals_settings_and_code_work(hub, model, tmp_path, monkeypatch, capsys):
    blocks = code_blocks((Path(__file__).parents[2] / "docs" / "gateway.md").read_text(encoding="utf-8"))
    settings, lines, sdks = (block.content for block in blocks[1:4])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    with Gateway(hub, tmp_path / "gateway.toml", settings) as running:
        exec(lines, {"c": (c := Config())})
        assert c.JupyterHub.services.get_value([])[0]["environment"]["ANTHROPIC_API_KEY"] == KEY
        assert main(["gateway", "gateway.toml", "--check"]) == 0
        assert capsys.readouterr().out.startswith("tutor: anthropic:claude-sonnet-5-5, up to 4,000 tokens a reply, $")
        monkeypatch.setenv("CHATMD_GATEWAY", running.url)
        monkeypatch.setenv("JUPYTERHUB_API_TOKEN", "token-ada")
        model.say(Fail(200, body={"usage": {"input_tokens": 900, "output_tokens": 70, "cache_read_input_tokens": 50}}))
        exec(sdks, {})
        assert model.requests[-1].system.startswith("You are a tutor.")
        charged = running.spent("ada")
    counts = genai_prices.Usage(input_tokens=950, output_tokens=70, cache_read_tokens=50)
    assert charged == genai_prices.calc_price(counts, "claude-sonnet-5-5", provider_id="anthropic").total_price > 0


def test_the_hubs_own_roles_services_and_variables_are_kept_and_only_the_service_gets_the_key(
    model, tmp_path, monkeypatch
):
    monkeypatch.setenv("CLASS_KEY", KEY)
    (path := tmp_path / "gateway.toml").write_text(course(model))
    c = Config()
    c.JupyterHub.services = [{"name": "culler"}]
    c.JupyterHub.load_roles.append({"name": "user", "scopes": ["self", "shares!user"]})
    c.Spawner.environment = {"EDITOR": "nano"}
    add_gateway(c, path, teachers=["reed"])
    roles = {role["name"]: role for role in c.JupyterHub.load_roles}
    assert roles["user"]["scopes"] == ["self", "shares!user", "access:services!service=chatmd"]
    assert roles["chatmd-teacher"]["users"] == ["reed"]
    assert [service.get("environment", {}).get("CLASS_KEY") for service in c.JupyterHub.services] == [None, KEY]
    assert c.Spawner.environment == {"EDITOR": "nano", "CHATMD_GATEWAY": "http://127.0.0.1:10101"}
