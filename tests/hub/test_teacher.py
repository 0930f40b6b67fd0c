"""The teacher's page, the settings file, and what goes into the hub's configuration."""

import os
import subprocess
import sys
from pathlib import Path

import genai_prices
import pytest
from bs4 import BeautifulSoup
from traitlets.config import Config

from chatmd_jupyter.cli import main
from chatmd_jupyter.hub import add_gateway
from chatmd_jupyter.markdown.parser import code_blocks
from support.gateway import KEY, PAGE, Gateway, course
from support.lab import free_port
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
        assert gateway.submit("budget", (form | forged).items(), TEACHER).status_code == 403
    assert gateway.ask(student).status_code == 200

    xsrf = opened(gateway).select_one("[name=_xsrf]")["value"]
    assert gateway.submit("budget", (form | {"_xsrf": xsrf}).items(), TEACHER).status_code == 303
    assert gateway.ask(student).status_code == 402
    gateway.teach("budget", **form | {"daily": ""})
    gateway.teach("pause", paused="yes")
    paused = gateway.ask(student)
    gateway.teach("pause", paused="no")
    assert (paused.status_code, "paused. Ask Dr Reed" in paused.text) == (403, True)
    assert gateway.ask(student).status_code == 200


def opened(gateway, path=PAGE):
    return BeautifulSoup(gateway.http.get(path, headers=TEACHER).text, "html.parser")


def box(page, label):
    return page.find(attrs={"aria-label": label})


def save(gateway, page, typed, action="budget", **button):
    for label, amount in typed.items():
        box(page, label)["value"] = amount
    fields = [(field["name"], field["value"]) for field in page.select("form input[name]")]
    return opened(
        gateway, gateway.submit(action, [*fields, ("kind", "student"), *button.items()], TEACHER).headers["location"]
    )


def test_an_old_copy_of_the_page_saves_all_that_was_typed_and_undoes_nothing(gateway, student):
    for name in (student, other := f"{student}b"):
        gateway.ask(name)
    old = opened(gateway)
    save(gateway, opened(gateway), {f"Total budget of {student}": "7"})
    new = save(gateway, old, {f"Daily budget of {student}": "2", f"Total budget of {other}": "3"})
    amounts = [
        box(new, f"{kind} budget of {name}")["value"] for name in (student, other) for kind in ("Daily", "Total")
    ]
    assert amounts == ["2", "7", "", "3"]
    assert f"Saved for {student}, {other}." in new.select_one("[role=status]").text
    assert new.select("[role=alert]") == []
    new = save(gateway, old, {f"Total budget of {student}": "9"})
    assert box(new, f"Total budget of {student}")["value"] == "9"
    (alert,) = new.select("[role=alert]")
    assert f"Another amount had been saved for {student} since" in alert.text


def test_a_new_name_is_saved_with_the_other_boxes_and_half_a_line_is_told_of(gateway, student):
    gateway.ask(student)
    new = save(gateway, opened(gateway), {f"Daily budget of {student}": "2", "Name": "newcomer", "Total budget": "3"})
    assert [box(new, label)["value"] for label in (f"Daily budget of {student}", "Total budget of newcomer")] == [
        "2",
        "3",
    ]
    assert new.select("[role=alert]") == []
    for amount, half in [("4", {"Total budget": "5"}), ("6", {"Name": "nobody"})]:
        new = save(gateway, new, {f"Daily budget of {student}": amount, **half})
        assert box(new, f"Daily budget of {student}")["value"] == amount
        assert "both a name and an amount" in new.select_one("[role=alert]").text


def test_the_page_of_a_large_class_can_be_saved_and_paused(hub, model, tmp_path):
    with Gateway(hub, tmp_path / "g.toml", course(model)) as gateway:
        for number in range(250):
            gateway.ask(f"s{number}")
        page = save(gateway, opened(gateway), {"Total budget of s249": "7"})
        page = save(gateway, page, {"Total budget of s0": "8"}, "pause", paused="yes")
        assert [box(page, f"Total budget of {name}")["value"] for name in ("s0", "s1", "s249")] == ["8", "", "7"]
        assert gateway.ask("s0").status_code == 403
        page = save(gateway, page, {f"Total budget of s{number}": "x" for number in range(100, 108)})
        assert "not saved for s100, s101, s102, s103, s104 and more." in page.select("[role=alert]")[1].text


@pytest.mark.parametrize("amount", ["-1", "NaN", "1e99", "ten", "1,5"])
def test_a_bad_amount_is_named_and_holds_up_neither_a_pause_nor_the_other_boxes(amount, gateway, student):
    gateway.ask(student)
    daily, total = f"Daily budget of {student}", f"Total budget of {student}"
    page = save(gateway, opened(gateway), {daily: "2"})
    page = save(gateway, page, {daily: amount, total: "3"}, "pause", paused="yes")
    status = gateway.ask(student).status_code
    gateway.teach("pause", paused="no")
    assert (status, box(page, daily)["value"], box(page, total)["value"]) == (403, "2", "3")
    assert f"An amount was not saved for {student}." in page.select("[role=alert]")[1].text


def test_a_students_row_names_their_latest_groups_and_what_those_leave(gateway, student):
    gateway.ask(f"{student}+former")
    gateway.ask(f"{student}+{student}lab")
    gateway.teach("budget", kind="group", name=f"{student}lab", total="0")
    row = box(opened(gateway), f"Total budget of {student}").find_parent("tr")
    assert (row.th.text, row.select(".sum")[-1].text) == (f"{student} in {student}lab", "$0.00")


def test_a_budget_holds_whatever_the_case_of_its_name_and_a_name_never_seen_is_marked(gateway, student):
    gateway.ask(student)
    gateway.teach("budget", kind="student", name=f" {student.upper()}", total="0")
    assert gateway.ask(student).status_code == 402
    page = opened(gateway, gateway.teach("budget", kind="student", name=f"{student}x", total="1").headers["location"])
    assert "Check the spelling" in page.select_one("[role=status]").text
    names = [cell.text for cell in page.select("tbody th") if cell.bdi.text.lower() in (student, f"{student}x")]
    assert names == [student, f"{student}x has asked nothing yet"]


def test_names_stay_text(gateway):
    names = ['"><script>alert(1)</script>', "=1*2", "@sum", "Zoë, 张"]
    for name in names:
        gateway.ask(f"{name}+<b>")
    page = opened(gateway)
    assert {*names, "<b>"} <= {name.text for name in page.select("tbody th bdi")}
    assert page.select("script, b") == []
    gateway.ask(odd := "100%25\r\ntotal=0")
    page = save(gateway, opened(gateway), {f"Total budget of {name}": "4" for name in (*names, odd)})
    assert {box(page, f"Total budget of {name}")["value"] for name in (*names, odd)} == {"4"}
    assert {names[0], "'=1*2", "'@sum", names[3]} <= {row["student"] for row in gateway.rows()}


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("contact", "contract", "did you mean contact?"),
        ("budgets.student", "budgets.pupil", "budgets.pupil must be class, student, group"),
        ("budgets.student", "budgets.group", "must limit `student` or `class`"),
        ("daily = 100", "daily = 100\ndatabase = 'x'", "database stands in the table of budgets. Move it above"),
        ("daily = 100", "daily = 100\n[budgets.'group:A']\n[budgets.'group: a']", "both group:A and group: a"),
        ("max_tokens = 1000", "database = 'postgresql:/host/name'", "starts with postgresql://"),
        ('"openai"', '"opnai"', "gateway.toml: models.chat.provider must be one of"),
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


def test_blanks_around_a_name_in_the_settings_do_not_lift_its_budget(hub, model, tmp_path):
    budgets = {"student": {"daily": 1}, "group: Lab A ": {"total": 0}}
    with Gateway(hub, tmp_path / "gateway.toml", course(model, budgets=budgets)) as gateway:
        assert [gateway.ask(name).status_code for name in ("ada", "bo+lab a")] == [200, 402]


@pytest.mark.parametrize("database", ["no/such.sqlite", "gateway.toml", "postgresql://127.0.0.1:PORT/class"])
def test_a_check_finds_a_database_that_cannot_be_used(database, model, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CLASS_KEY", KEY)
    (path := tmp_path / "gateway.toml").write_text(course(model))
    assert main(["gateway", str(path), "--check"]) == 0 and not list(tmp_path.glob("*.sqlite"))
    path.write_text(course(model, database=database.replace("PORT", str(free_port()))))
    assert main(["gateway", str(path), "--check"]) == 1
    assert "Check `database`" in capsys.readouterr().err


def test_the_hubs_gateway_does_not_outlive_a_hub_that_is_killed(hub, model, tmp_path):
    (path := tmp_path / "gateway.toml").write_text(course(model))
    add_gateway(c := Config(), path)
    (service,) = c.JupyterHub.services.get_value([])
    starter = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    command = [*starter, *service["command"], "--listen", f"http://127.0.0.1:{free_port()}"]
    with subprocess.Popen(command, env=os.environ | hub.environment, stderr=subprocess.PIPE, text=True) as parent:
        assert "Serving" in parent.stderr.readline()
        parent.kill()
        # The pipe ends only with the gateway, which holds it too.
        assert parent.communicate(timeout=60)[1] == ""


def test_the_manuals_settings_and_code_work(hub, model, tmp_path, monkeypatch, capsys):
    blocks = code_blocks((Path(__file__).parents[2] / "docs" / "gateway.md").read_text(encoding="utf-8"))
    settings, lines, sdks = (block.content for block in blocks[1:4])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    with Gateway(hub, tmp_path / "gateway.toml", settings) as running:
        exec(lines, {"c": (c := Config())})
        assert c.JupyterHub.services.get_value([])[0]["environment"]["ANTHROPIC_API_KEY"](None) == KEY
        assert main(["gateway", "gateway.toml", "--check"]) == 0
        checked = capsys.readouterr().out
        each, whole, tutor = checked.splitlines()
        assert each == "budget of student: $0.50 a day and $10.00 in all"
        assert whole == "budget of class: $250.00 in all"
        assert tutor.startswith("tutor: anthropic:claude-sonnet-5-5, up to 4,000 tokens a reply, $")
        assert checked.endswith("with the key from ANTHROPIC_API_KEY\n")
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.delenv("ANTHROPIC_BASE_URL")
        assert main(["gateway", "gateway.toml", "--check"]) == 1
        keyless = capsys.readouterr()
        assert keyless.out == checked.replace("with the key from ANTHROPIC_API_KEY", "but it has no usable key")
        assert "models.tutor needs a key. Set ANTHROPIC_API_KEY" in keyless.err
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
    assert ["CLASS_KEY" in service.get("environment", {}) for service in c.JupyterHub.services] == [False, True]
    assert c.Spawner.environment == {"EDITOR": "nano", "CHATMD_GATEWAY": "http://127.0.0.1:10101"}
