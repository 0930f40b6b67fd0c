"""What the gateway's settings file can say. Its models are written as in `chatmd.toml`."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from chatmd_jupyter.config.checking import checked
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
        course = Course(**checked(Course, tomllib.loads(text)))
        _check(course)
    except (tomllib.TOMLDecodeError, ChatError) as error:
        raise ChatError(f"{path}: {error}") from None
    return course if course.is_on_postgresql else replace(course, database=str(path.parent / course.database))


def _check(course: Course) -> None:
    if not course.models:
        raise ChatError("models must have at least one entry")
    if "://" in course.database and not course.is_on_postgresql:
        raise ChatError("database must be a file's name, or an address that starts with postgresql://")
    for label in course.models:
        if not _LABEL.fullmatch(label):
            raise ChatError(f"the name of models.{label} must be made of letters, digits, '.', '_' and '-'")
    for scope, budget in course.budgets.items():
        if not SCOPE.fullmatch(scope):
            raise ChatError(f'budgets.{scope} must be class, student, group, "student:NAME" or "group:NAME"')
        if max(budget.daily or 0, budget.total or 0) > MOST_DOLLARS:
            raise ChatError(f"budgets.{scope} must be at most {MOST_DOLLARS:,.0f} dollars")
    if all(course.budgets.get(scope, Budget()) == Budget() for scope in ("class", "student")):
        raise ChatError("budgets must limit `student` or `class`, such as student = { daily = 0.5 }")
