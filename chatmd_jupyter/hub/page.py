"""The teacher's page: what was spent by student and day, the budgets, the pause, and a CSV."""

import asyncio
import csv
import io
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal, InvalidOperation
from importlib.resources import files
from itertools import zip_longest
from typing import Any, Final
from urllib.parse import urlencode

import jinja2
from aiohttp import web

from chatmd_jupyter.control_codes import no_formula
from chatmd_jupyter.hub import entries
from chatmd_jupyter.hub.budgets import IN_ALL, NANOS, Accounts, Rule
from chatmd_jupyter.hub.entries import Change, Use
from chatmd_jupyter.hub.form import Form, form_of
from chatmd_jupyter.hub.ledger import Ledger
from chatmd_jupyter.hub.login import Login, xsrf
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.settings import MOST_DOLLARS, SCOPE, Course

_CHART_DAYS, _TABLE_DAYS, _NAMES_TOLD = 28, 5, 6
_AMOUNTS: Final = ("daily", "total")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Opener-Policy": "noopener-allow-popups",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Page:
    def __init__(self, course: Course, ledger: Ledger, login: Login) -> None:
        self._course, self._ledger, self._login = course, ledger, login
        pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        pages.filters |= {"dollars": _cents, "exact": _exact}
        self._template = pages.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))

    async def show(self, request: web.Request) -> web.Response:
        await self._login.require_teacher(request)
        found = await self._ledger.read(
            lambda db: (entries.accounts(db, self._course), entries.uses(db), entries.groups(db))
        )
        given = {"prefix": self._login.prefix, "xsrf": xsrf(request), "is_half": "half" in request.query}
        given |= {news: request.query.getall(news, []) for news in ("saved", "replaced", "bad")}
        text = await asyncio.to_thread(lambda: self._template.render(problem=None, **given, **_facts(*found)))
        return web.Response(text=text, content_type="text/html", headers=_HEADERS)

    def refusal(self, refused: Refused) -> web.Response:
        text = self._template.render(problem=str(refused), prefix=self._login.prefix)
        return web.Response(status=refused.status, text=text, content_type="text/html", headers=_HEADERS)

    async def spreadsheet(self, request: web.Request) -> web.Response:
        await self._login.require_teacher(request)
        text = await self._ledger.read(lambda db: _csv(entries.uses(db)))
        named = {"Content-Disposition": 'attachment; filename="spending.csv"'}
        return web.Response(text=text, content_type="text/csv", headers=_HEADERS | named)

    async def set_budget(self, request: web.Request) -> web.Response:
        await self._login.require_teacher(request)
        raise web.HTTPSeeOther(await self._save_boxes(await form_of(request)))

    async def pause(self, request: web.Request) -> web.Response:
        """The page loads anew, so what was typed in it is saved too."""
        await self._login.require_teacher(request)
        form = await form_of(request)
        if (paused := form["paused"]) not in (["yes"], ["no"]):
            raise Refused(400, "`paused` must be yes or no. Nothing was changed.")
        address = await self._save_boxes(form)
        await self._ledger.write(lambda db: entries.set_paused(db, paused == ["yes"]))
        raise web.HTTPSeeOther(address)

    async def _save_boxes(self, form: Form) -> str:
        """Only those that were changed, so an old copy of the page undoes nothing. Returns the page that says so."""
        listed, name = form["scope"], "".join(form["name"]).strip()
        scopes = [*listed, f"{''.join(form['kind'])}:{name}"] if name else listed
        if not all(map(SCOPE.fullmatch, scopes)):
            raise Refused(400, "A budget needs the name of a student or of a group. Nothing was changed.")
        typed: dict[Change, int | None] = {}
        bad = []
        for amount in _AMOUNTS:
            for scope, new, old in zip_longest(scopes, form[amount], form[f"{amount}_was"]):
                if scope and new not in (None, old):
                    try:
                        typed[Change(scope, amount, _amount(new))] = _amount(old or "")
                    except (InvalidOperation, ValueError):
                        bad.append(scope)
        before = await self._ledger.write(lambda db: entries.set_budgets(db, list(typed)))
        saved = [change.scope for change in typed]
        replaced = [
            change.scope
            for change, old in typed.items()
            if change.scope in listed and before[change] not in (change.nanos, old)
        ]
        is_half = bool(name) != any(form[amount][len(listed) :] not in ([], [""]) for amount in _AMOUNTS)
        news = {"saved": _names(saved), "replaced": _names(replaced), "bad": _names(bad), "half": [""] * is_half}
        return f"{self._login.prefix}?{urlencode(news, doseq=True)}"


def _names(scopes: list[str]) -> list[str]:
    return list(dict.fromkeys(map(str.lower, scopes)))[:_NAMES_TOLD]


def _facts(books: Accounts, uses: list[Use], groups: dict[str, list[str]]) -> dict[str, Any]:
    by_day, by_both = Counter[str](), Counter[tuple[str, str]]()
    for use in uses:
        by_day[use.day] += use.nanos
        by_both[f"student:{use.student}", use.day] += use.nanos
    days = [date.fromisoformat(books.day) - timedelta(back) for back in reversed(range(_CHART_DAYS))]
    earlier = [date.fromisoformat(day) for day in sorted(by_day) if day < books.day][-_TABLE_DAYS:]

    seen = {scope for scope, _ in books.spent}

    def row(scope: str) -> dict[str, Any]:
        purses = books.purses([scope, *groups.get(scope, ())] if ":" in scope or scope == "class" else [])
        tightest = min(purses, key=lambda purse: purse.left, default=None)
        return {
            "scope": scope,
            "key": scope.lower(),
            "name": scope.partition(":")[2] or ("The class" if scope == "class" else f"Each {scope}"),
            "groups": [group.partition(":")[2] for group in groups.get(scope, ())],
            "earlier": [by_both[scope, day.isoformat()] for day in earlier],
            "today": books.spent.get((scope, books.day), 0),
            "total": books.spent.get((scope, IN_ALL), 0),
            "left": tightest and tightest.left,
            "is_low": tightest and tightest.left * 10 <= tightest.budget,
            "own": books.rules.get(scope.lower(), Rule()),
            "is_unseen": ":" in scope and scope not in seen,
            "usual": books.rule(scope, own=False),
        }

    ruled = (scope for scope, rule in books.rules.items() if rule != Rule())
    unseen = {scope.lower() for scope in (*ruled, *books.course.budgets)} - {scope.lower() for scope in seen}
    scopes = sorted(seen | unseen, key=str.casefold)
    return {
        "whole": row("class"),
        "usual": [row("student"), row("group")],
        "groups": [row(scope) for scope in scopes if scope.startswith("group:")],
        "students": [row(scope) for scope in scopes if scope.startswith("student:")],
        "earlier": earlier,
        "bars": [(day, by_day[day.isoformat()]) for day in days],
        "requests": sum(use.requests for use in uses),
        "unsettled": sum(use.unsettled for use in uses),
        "is_paused": books.rule("class").is_paused,
    }


def _csv(uses: list[Use]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # Without it, Excel reads names in another encoding.
    rows = csv.writer(text)
    rows.writerow([*Use._fields[:-1], "dollars"])
    for use in uses:
        rows.writerow([use.day, no_formula(use.student), *use[2:-1], _exact(use.nanos)])
    return text.getvalue()


def _cents(nanos: int) -> str:
    """Always two places, so that a column lines up."""
    return "<$0.01" if 0 < nanos < NANOS / 200 else f"${Decimal(nanos) / NANOS:,.2f}"


def _exact(nanos: int | None) -> str:
    return "" if nanos is None else f"{Decimal(nanos) / NANOS:f}"


def _amount(text: str) -> int | None:
    if not text.strip():
        return None
    if not 0 <= (amount := Decimal(text)) <= int(MOST_DOLLARS):
        raise ValueError(text)
    return int(amount * NANOS)
