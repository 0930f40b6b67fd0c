"""The teacher's page, the settings file, and what goes into the hub's configuration."""

import pytest
from bs4 import BeautifulSoup
from traitlets.config import Config

from chatmd_jupyter.cli import main
from chatmd_jupyter.hub import add_gateway
from support.gateway import KEY, PAGE, course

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
