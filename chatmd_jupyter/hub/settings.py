"""What the gateway's settings file can say. Its models are written as in `chatmd.toml`."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from chatmd_jupyter.config.checking import checked
from chatmd_jupyter.config.choice import provider_of
from chatmd_jupyter.config.loading import read_text
from chatmd_jupyter.config.schema import MAY_BE_ZERO, MB, Entry
from chatmd_jupyter.errors import ChatError

#: Whom a budget is for: the class, each student or group, or one of them.
SCOPE = re.compile(r"class|(student|group)(:[^\0]{1,255})?")
MOST_DOLLARS = 1e9
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


@dataclass(frozen=True)
class Budget:
    """US dollars."""

    daily: float | None = field(default=None, metadata=MAY_BE_ZERO)
    total: float | None = field(default=None, metadata=MAY_BE_ZERO)


@dataclass(frozen=True)
class Course:
    contact: str
    models: Mapping[str, Entry]
    budgets: Mapping[str, Budget]
    system: str = ""
    max_tokens: int = 4000
    requests_a_minute: int = 30
    request_bytes: int = 32 * MB
    silence_seconds: float = 300
    database: str = field(default="gateway.sqlite", repr=False)

    @property
    def is_on_postgresql(self) -> bool:
        return self.database.startswith(("postgresql://", "postgres://"))


def read_course(path: Path) -> Course:
    if (text := read_text(path)) is None:
        raise ChatError(f"{path} does not exist. It should hold the gateway's contact, models and budgets.")
    try:
        _check_order(written := tomllib.loads(text))
        course = Course(**checked(Course, written))
        course = replace(course, budgets=_by_scope(course.budgets))
        _check(course)
    except (tomllib.TOMLDecodeError, ChatError) as error:
        raise ChatError(f"{path}: {error}") from None
    return course if course.is_on_postgresql else replace(course, database=str(path.parent / course.database))


def _check_order(written: dict[str, Any]) -> None:
    """A line that is added at the end of the file falls into its last table."""
    budgets = written.get("budgets")
    for table in [budgets, *budgets.values()] if isinstance(budgets, dict) else ():
        for key in (one.name for one in fields(Course) if isinstance(table, dict) and one.name in table):
            raise ChatError(f"{key} stands in the table of budgets. Move it above the first line that starts with [")


def _by_scope(budgets: Mapping[str, Budget]) -> dict[str, Budget]:
    found: dict[str, tuple[str, Budget]] = {}
    for written, budget in budgets.items():
        scope = ":".join(part.strip() for part in written.split(":", 1))
        if scope.lower() in found:
            raise ChatError(f"budgets has both {found[scope.lower()][0]} and {written}, which are one. Remove either")
        found[scope.lower()] = scope, budget
    return dict(found.values())


def _check(course: Course) -> None:
    if not course.models:
        raise ChatError("models must have at least one entry")
    if re.search(r"://|^postgres(ql)?:", course.database, re.IGNORECASE) and not course.is_on_postgresql:
        raise ChatError("database must be a file's name, or an address that starts with postgresql://")
    for label, entry in course.models.items():
        provider_of(entry, label, where="")
        if not _LABEL.fullmatch(label):
            raise ChatError(f"the name of models.{label} must be made of letters, digits, '.', '_' and '-'")
    for scope, budget in course.budgets.items():
        if not SCOPE.fullmatch(scope):
            raise ChatError(f'budgets.{scope} must be class, student, group, "student:NAME" or "group:NAME"')
        if max(budget.daily or 0, budget.total or 0) > MOST_DOLLARS:
            raise ChatError(f"budgets.{scope} must be at most {MOST_DOLLARS:,.0f} dollars")
    if all(course.budgets.get(scope, Budget()) == Budget() for scope in ("class", "student")):
        raise ChatError("budgets must limit `student` or `class`, such as student = { daily = 0.5 }")
