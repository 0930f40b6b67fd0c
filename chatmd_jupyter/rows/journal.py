"""The answers that were paid for, in SQLite, by the key of their request. docs/rows.md states the format."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Usage
from chatmd_jupyter.storage.lock import BusyError, turn_lock

_APPLICATION, _VERSION = int.from_bytes(b"cmdj"), 1
_TABLES = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, text TEXT, model, input_tokens, output_tokens, cost);
CREATE TABLE IF NOT EXISTS batches (name TEXT PRIMARY KEY, record TEXT);
CREATE TEMP TABLE passing (key TEXT PRIMARY KEY, text, error, input_tokens, output_tokens, cost);
CREATE TEMP TABLE seen (key TEXT PRIMARY KEY) WITHOUT ROWID;
"""
_ANSWER = "text, NULL, input_tokens, output_tokens, cost FROM answers"
_PASSING = "text, error, input_tokens, output_tokens, cost FROM passing"
_FIND = f"SELECT {_ANSWER} WHERE key = ? UNION ALL SELECT {_PASSING} WHERE key = ? LIMIT 1"


@dataclass(frozen=True, slots=True)
class Answer:
    """`usage` and `cost` are None where unknown."""

    text: str = ""
    error: str | None = None
    usage: Usage | None = None
    cost: float | None = None


class Journal:
    """Failures and recorded replies last only as long as the run. With no `path`, so does everything."""

    def __init__(self, db: sqlite3.Connection, path: Path | None) -> None:
        self._db, self.path = db, path
        self._lock = threading.Lock()

    def find(self, key: str) -> Answer | None:
        return _answer(*found[0]) if (found := self._run(_FIND, key, key)) else None

    def answers(self) -> dict[str, Answer]:
        return {key: _answer(*rest) for key, *rest in self._run(f"SELECT key, {_ANSWER}")}

    def keep(self, key: str, answer: Answer, model: str | None) -> None:
        """`model` is None for a reply from a recording."""
        table, third = ("answers", model) if model and answer.error is None else ("passing", answer.error)
        tokens = (answer.usage.input_tokens, answer.usage.output_tokens) if answer.usage else (None, None)
        self._run(
            f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?, ?, ?)", key, answer.text, third, *tokens, answer.cost
        )

    def is_first(self, key: str) -> bool:
        """Whether this run meets the key for the first time. A set would grow with the table."""
        return bool(self._run("INSERT OR IGNORE INTO seen VALUES (?) RETURNING 1", key))

    def is_wanted(self, key: str) -> bool:
        return bool(self._run("SELECT 1 FROM seen WHERE key = ?", key))

    def forget_seen(self) -> None:
        self._run("DELETE FROM seen")

    def batches(self) -> dict[str, Any]:
        return {name: json.loads(record) for name, record in self._run("SELECT name, record FROM batches")}

    def keep_batch(self, name: str, record: object) -> None:
        self._run("INSERT OR REPLACE INTO batches VALUES (?, ?)", name, json.dumps(record))

    def drop_batch(self, name: str) -> None:
        self._run("DELETE FROM batches WHERE name = ?", name)

    def _run(self, statement: str, *values: object) -> Sequence[Any]:
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise _unusable(self.path, error) from None


def _answer(text: str, error: str | None, read: int | None, written: int, cost: float | None) -> Answer:
    return Answer(text, error, None if read is None else Usage(read, written), cost)


def journal_path(name: str | os.PathLike[str] | None) -> Path | None:
    if name is None:
        return None
    if not isinstance(name, str | os.PathLike) or not (path := Path(name).expanduser()).name:
        raise ChatError(f'The journal must be the name of a file, such as "labels"; {name!r} is not.')
    return (path if path.suffix else path.with_suffix(".sqlite")).absolute()


@contextmanager
def opened(path: Path | None) -> Iterator[Journal]:
    """For one run at a time, since two would pay for the same rows."""
    with ExitStack() as held:
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(turn_lock(path))
            db = held.enter_context(closing(sqlite3.connect(path or "", isolation_level=None, check_same_thread=False)))
            mark = [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")]
            if mark != [_APPLICATION, _VERSION] and db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise ChatError(f"{path} is no journal that this version can read. Choose another name.")
            db.executescript(_TABLES)
        except BusyError:
            raise ChatError(f"Another run is using the journal {path}. Wait for it, or stop it there.") from None
        except (OSError, sqlite3.Error) as error:
            raise _unusable(path, error) from None
        yield Journal(db, path)


def _unusable(path: Path | None, error: Exception) -> ChatError:
    return ChatError(f"Answers cannot be kept in {path or 'a temporary file'}: {error}. Choose another journal.")
