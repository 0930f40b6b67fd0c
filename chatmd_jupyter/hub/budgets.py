"""Whether a request fits a student's budgets. Money is counted in whole billionths of a dollar, so sums are exact."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from chatmd_jupyter.document.footer import price
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.settings import Course
from chatmd_jupyter.spending.budget import SHORTEST_REPLY

NANOS = 10**9
#: The period of a total budget. That of a daily one is the date.
IN_ALL = "all"


@dataclass(frozen=True)
class Student:
    name: str
    groups: tuple[str, ...] = ()

    @cached_property
    def scopes(self) -> tuple[str, ...]:
        return (f"student:{self.name}", *(f"group:{group}" for group in self.groups), "class")


class Rule(NamedTuple):
    """What is set for one scope. None leaves a budget to the next rule."""

    daily: int | None = None
    total: int | None = None
    is_paused: bool = False


class Purse(NamedTuple):
    """One budget. `spent` includes what is set aside for replies under way."""

    scope: str
    period: str
    budget: int
    spent: int

    @property
    def left(self) -> int:
        return max(0, self.budget - self.spent)

    @property
    def title(self) -> str:
        kind, _, name = self.scope.partition(":")
        whose = {"student": "your", "class": "the class's"}.get(kind, f"the group {name}'s")
        return f"{whose} {'total budget' if self.period == IN_ALL else 'budget for today'}"


class Claim(NamedTuple):
    """The most that a request's input can cost, and a token of its reply. A `rough` one may cost more."""

    student: Student
    model: str
    input: int
    a_token: int
    tokens: int
    is_rough: bool = False


class Accounts:
    """The budgets on one day. `rules` are the teacher's, from the page, and go ahead of the settings.

    A rule's name is in small letters, so that a budget for Ann holds for the hub's `ann`.
    """

    def __init__(self, course: Course, day: str, rules: Mapping[str, Rule], spent: dict[tuple[str, str], int]) -> None:
        self.course, self.day, self.rules, self.spent = course, day, rules, spent
        self._written = {
            scope.lower(): Rule(_nanos(one.daily), _nanos(one.total)) for scope, one in course.budgets.items()
        }

    def rule(self, scope: str, own: bool = True) -> Rule:
        """With `own` false, what would hold if the page set nothing for this scope."""
        kind = (scope := scope.lower()).partition(":")[0]
        page = self.rules if own else {name: rule for name, rule in self.rules.items() if name != scope}
        daily = total = None
        for rule in (self._written.get(kind), page.get(kind), self._written.get(scope), page.get(scope)):
            if rule:
                daily, total = daily if rule.daily is None else rule.daily, total if rule.total is None else rule.total
        return Rule(daily, total, scope in page and page[scope].is_paused)

    def purses(self, scopes: Iterable[str]) -> list[Purse]:
        return [
            Purse(scope, period, budget, self.spent.get((scope, period), 0))
            for scope in scopes
            for period, budget in zip((self.day, IN_ALL), self.rule(scope), strict=False)
            if budget is not None
        ]

    def is_paused(self, student: Student) -> bool:
        return any(scope in self.rules and self.rules[scope].is_paused for scope in student.scopes)

    def tokens_for(self, claim: Claim, under_way: Callable[[Purse], int]) -> int:
        """How long the reply may be. Raises Refused."""
        contact = self.course.contact
        if self.is_paused(claim.student):
            raise Refused(403, f"The class's model is paused. Ask {contact} when it will be back.")
        most = claim.input + claim.tokens * claim.a_token
        short = [purse for purse in self.purses(claim.student.scopes) if purse.left < most]
        least = claim.input + min(claim.tokens, SHORTEST_REPLY) * claim.a_token
        # A total comes first, since waiting for tomorrow would not help.
        for purse in sorted(short, key=lambda purse: purse.period != IN_ALL):
            if (left := purse.budget - purse.spent + under_way(purse)) < least:
                later = "" if purse.period == IN_ALL else ", or wait until tomorrow"
                has, needs = dollars(max(0, left)), dollars(least)
                raise Refused(
                    402,
                    f"Out of budget: {purse.title} of {dollars(purse.budget)} has {has} left, and this request needs "
                    f"{'a little more' if needs == has else needs} set aside. Ask {contact} for more{later}.",
                )
        # What is set aside mostly comes back, so it is no reason to cut a reply short.
        if busy := next(filter(under_way, short), None):
            raise Refused(429, f"What is left of {busy.title} is set aside for replies that are under way.", wait=2)
        return min((purse.left - claim.input) // claim.a_token for purse in short) if short else claim.tokens


def dollars(nanos: int) -> str:
    return price(nanos / NANOS)


def _nanos(amount: float | None) -> int | None:
    return None if amount is None else round(amount * NANOS)
