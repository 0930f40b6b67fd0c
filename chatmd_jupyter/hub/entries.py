"""Reserving and settling, as statements within one transaction.

A request is charged its most when it is let in, and gets the difference back when it ends. So a gateway that is killed
leaves nothing to mend: its requests stay charged at their most.
"""

import json
import secrets
import time
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from chatmd_jupyter.hub.budgets import IN_ALL, Accounts, Claim, Purse, Rule, Student
from chatmd_jupyter.hub.database import Database
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.settings import Course

#: After this, nobody is told to wait for an open request. It can still be settled.
_UNDER_WAY_SECONDS = 600
_Sums = Counter[tuple[str, str]]


class Hold(NamedTuple):
    id: str
    day: str
    student: Student
    tokens: int
    nanos: int


class Settlement(NamedTuple):
    hold: Hold
    nanos: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


def accounts(db: Database, course: Course, scopes: Collection[str] | None = None) -> Accounts:
    """Of these scopes, or of all."""
    day = date.today().isoformat()
    select = "SELECT scope, period, nanos FROM chatmd_sums WHERE {}period IN (?, ?)"
    if scopes is None:
        rows = db.run(select.format(""), [day, IN_ALL])
    else:
        rows = db.run_over(select.format("scope IN ({}) AND "), [[scope] for scope in scopes], day, IN_ALL)
    return Accounts(course, day, _rules(db), {(scope, period): nanos for scope, period, nanos in rows})


def reserve(db: Database, course: Course, claims: Sequence[Claim]) -> list[Hold | Refused]:
    now, students = time.time(), {claim.student for claim in claims}
    books = accounts(db, course, {scope for student in students for scope in student.scopes})
    lately = db.run_over(
        "SELECT student, COUNT(*), MIN(began) FROM chatmd_requests WHERE student IN ({}) AND began > ? GROUP BY 1",
        [[name] for name in {student.name for student in students}],
        now - 60,
    )
    asked, first = Counter({name: count for name, count, _ in lately}), {name: began for name, _, began in lately}
    added: _Sums = Counter()
    rough: set[str] = set()

    @cache
    def earlier() -> _Sums:
        held: _Sums = Counter()
        select = "SELECT student, scopes, day, nanos, is_rough FROM chatmd_requests WHERE is_open = 1 AND began > ?"
        for name, scopes, day, nanos, is_rough in db.run(select, [now - _UNDER_WAY_SECONDS]):
            _add(held, json.loads(scopes), day, nanos)
            rough.update([name] * is_rough)
        return held

    def under_way(purse: Purse) -> int:
        return earlier()[purse.scope, purse.period] + added[purse.scope, purse.period]

    def admit(claim: Claim) -> Hold:
        tokens, name = books.tokens_for(claim, under_way), claim.student.name
        if asked[name] >= course.requests_a_minute:
            message = f"The class allows each student {course.requests_a_minute} requests a minute."
            raise Refused(429, message, wait=min(60, first.get(name, now) + 60 - now))
        if claim.is_rough:
            earlier()
            if name in rough:
                raise Refused(429, "The class allows each student one request with a PDF at a time.", wait=5)
            rough.add(name)
        asked[name] += 1
        # Ids that follow the clock go in at the end of their index.
        key = f"{int(now):x}{secrets.token_hex(8)}"
        return Hold(key, books.day, claim.student, tokens, claim.input + tokens * claim.a_token)

    results: list[Hold | Refused] = []
    rows = []
    for claim in claims:
        try:
            results.append(hold := admit(claim))
        except Refused as refused:
            results.append(refused)
            continue
        name, scopes = claim.student.name, claim.student.scopes
        rows.append((hold.id, now, hold.day, name, json.dumps(scopes), claim.model, hold.nanos, int(claim.is_rough), 1))
        _add(added, scopes, hold.day, hold.nanos)
        _add(books.spent, scopes, hold.day, hold.nanos)
    columns = "id, began, day, student, scopes, model, nanos, is_rough, is_open"
    db.run_over(f"INSERT INTO chatmd_requests ({columns}) VALUES {{}}", rows)
    _enter(db, added)
    return results


def settle(db: Database, settlements: Sequence[Settlement]) -> None:
    """Doing it twice changes nothing, so it can be tried again after a commit whose answer was lost."""
    closed = db.run_over(
        "UPDATE chatmd_requests SET nanos = v.column2, input_tokens = v.column3, output_tokens = v.column4, is_open = 0"
        " FROM (VALUES {}) AS v WHERE id = v.column1 AND is_open = 1 RETURNING id",
        [(one.hold.id, *one[1:]) for one in settlements],
    )
    ids, back = {key for (key,) in closed}, _Sums()
    for hold, nanos, *_ in settlements:
        if hold.id in ids:
            _add(back, hold.student.scopes, hold.day, nanos - hold.nanos)
    _enter(db, back)


class Change(NamedTuple):
    scope: str
    amount: Literal["daily", "total"]
    nanos: int | None


def set_budgets(db: Database, changes: Sequence[Change]) -> dict[Change, int | None]:
    """Returns the amount that each has replaced."""
    rules = _rules(db)
    for scope, amount, nanos in changes:
        insert = f"INSERT INTO chatmd_rules (scope, {amount}, is_paused) VALUES (?, ?, 0)"
        db.run(f"{insert} ON CONFLICT (scope) DO UPDATE SET {amount} = excluded.{amount}", [scope.lower(), nanos])
    return {change: getattr(rules.get(change.scope.lower(), Rule()), change.amount) for change in changes}


def set_paused(db: Database, is_paused: bool) -> None:
    change = "ON CONFLICT (scope) DO UPDATE SET is_paused = excluded.is_paused"
    db.run(f"INSERT INTO chatmd_rules VALUES ('class', NULL, NULL, ?) {change}", [int(is_paused)])


class Use(NamedTuple):
    day: str
    student: str
    model: str
    requests: int
    input_tokens: int
    output_tokens: int
    unsettled: int
    nanos: int


def uses(db: Database) -> list[Use]:
    sums = "COUNT(*), SUM(input_tokens), SUM(output_tokens), SUM(is_open), SUM(nanos)"
    rows = db.run(f"SELECT day, student, model, {sums} FROM chatmd_requests GROUP BY 1, 2, 3")
    return sorted(Use(day, student, model, *map(int, numbers)) for day, student, model, *numbers in rows)


def groups(db: Database) -> dict[str, list[str]]:
    """By each student's scope, those of the groups that they were in at their last request."""
    rows = db.run("SELECT scopes FROM chatmd_requests GROUP BY scopes ORDER BY MAX(began)")
    return {student: among for student, *among, _ in (json.loads(scopes) for (scopes,) in rows)}


def _rules(db: Database) -> dict[str, Rule]:
    return {scope: Rule(a, b, bool(paused)) for scope, a, b, paused in db.run("SELECT * FROM chatmd_rules")}


def _add(sums: dict[tuple[str, str], int], scopes: Collection[str], day: str, nanos: int) -> None:
    for scope in scopes:
        for key in (scope, day), (scope, IN_ALL):
            sums[key] = sums.get(key, 0) + nanos


def _enter(db: Database, sums: _Sums) -> None:
    change = "ON CONFLICT (scope, period) DO UPDATE SET nanos = chatmd_sums.nanos + excluded.nanos"
    db.run_over(f"INSERT INTO chatmd_sums VALUES {{}} {change}", [(*key, nanos) for key, nanos in sums.items()])
