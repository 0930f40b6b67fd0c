"""The gateway's tables, in SQLite or PostgreSQL. Every call blocks, and belongs on the ledger's thread."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.hub.settings import Course

_TABLES = (
    """CREATE TABLE IF NOT EXISTS chatmd_requests (
        id TEXT PRIMARY KEY, began DOUBLE PRECISION, day TEXT, student TEXT, scopes TEXT, model TEXT, nanos BIGINT,
        is_rough INTEGER, is_open INTEGER, input_tokens BIGINT DEFAULT 0, output_tokens BIGINT DEFAULT 0)""",
    "CREATE INDEX IF NOT EXISTS chatmd_by_student ON chatmd_requests (student, began)",
    "CREATE INDEX IF NOT EXISTS chatmd_open ON chatmd_requests (began) WHERE is_open = 1",
    "CREATE TABLE IF NOT EXISTS chatmd_sums (scope TEXT, period TEXT, nanos BIGINT, PRIMARY KEY (scope, period))",
    "CREATE TABLE IF NOT EXISTS chatmd_rules (scope TEXT PRIMARY KEY, daily BIGINT, total BIGINT, is_paused INTEGER)",
)
_LOCK = int.from_bytes(b"chatmd")
_ROWS_AT_ONCE = 1000
_CURE = "Check `database`."


class DatabaseError(ChatError):
    pass


class Database:
    def __init__(self, course: Course) -> None:
        self._where, self._is_shared = course.database, course.is_on_postgresql
        self._connection: Any = None
        self._driver: Any = sqlite3
        if self._is_shared:
            try:
                import psycopg
            except ImportError:
                raise ChatError('PostgreSQL needs its driver: pip install "chatmd-jupyter[postgresql]"') from None
            self._driver = psycopg

    @contextmanager
    def transaction(self, alone: bool = True) -> Iterator[None]:
        """While one is `alone`, no other gateway writes."""
        try:
            if self._connection is None:
                self._connect()
            self._begin(alone)
            yield
            self.run("COMMIT")
        except self._driver.Error as error:
            self.close()
            # libpq quotes an address that it cannot read, password and all.
            is_unread = self._is_shared and isinstance(error, self._driver.ProgrammingError) and not error.sqlstate
            why = "its address cannot be read" if is_unread else " ".join(str(error).split())
            where = "PostgreSQL" if self._is_shared else self._where
            raise DatabaseError(f"Spending cannot be counted in {where}: {why}. {_CURE}") from None
        except BaseException:
            self.close()
            raise

    def try_out(self) -> None:
        """Raises DatabaseError. It makes no file, which might then belong to another user than the hub's."""
        if self._is_shared or os.path.exists(self._where):
            with closing(self), self.transaction():
                pass
        elif not os.access(folder := os.path.dirname(self._where) or ".", os.W_OK):
            raise DatabaseError(f"{self._where} cannot be made, since {folder} is no folder to write in. {_CURE}")

    def run(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        cursor = self._connection.execute(statement.replace("?", "%s") if self._is_shared else statement, values)
        return list(cursor.fetchall()) if cursor.description else []

    def run_over(self, statement: str, rows: Sequence[Sequence[object]], *after: object) -> list[Any]:
        """`{}` stands for all the rows: each statement is a trip to the server, or a wait for Python's lock."""
        found = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            found += self.run(statement.format(marks), [*(value for row in some for value in row), *after])
        return found

    def close(self) -> None:
        if self._connection is not None:
            with suppress(self._driver.Error):
                self._connection.close()
        self._connection = None

    def _connect(self) -> None:
        if self._is_shared:
            self._connection = self._driver.connect(
                self._where, autocommit=True, connect_timeout=10, tcp_user_timeout=20_000, prepare_threshold=None
            )
            # A gateway that hangs while it has the lock must not stop the others.
            self.run("SET idle_in_transaction_session_timeout = '20s'")
        else:
            self._connection = sqlite3.connect(self._where, timeout=20, isolation_level=None)
            self.run("PRAGMA journal_mode = WAL")
            self.run("PRAGMA synchronous = NORMAL")  # A commit outlives the process without waiting for the disk.
        self._begin(alone=True)
        for statement in (*_TABLES, "COMMIT"):
            self.run(statement)

    def _begin(self, alone: bool) -> None:
        if not self._is_shared:
            self.run("BEGIN IMMEDIATE" if alone else "BEGIN")
        elif alone:
            self.run("BEGIN ISOLATION LEVEL READ COMMITTED")
            self.run(f"SELECT pg_advisory_xact_lock({_LOCK})")
        else:
            self.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
