"""The profile of a CSV, Parquet, Excel or SQLite file."""

import csv
import re
import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from chatmd_jupyter.context.descriptions.databases import quoted, sqlite_columns, sqlite_schema, sqlite_tables
from chatmd_jupyter.context.descriptions.tables import grids
from chatmd_jupyter.context.descriptions.tables.profile import profile
from chatmd_jupyter.context.descriptions.tables.table import EXAMINED_COLUMNS, Column, Table, sample
from chatmd_jupyter.context.descriptions.wording import BUDGET, PRIVATE, listed, shown
from chatmd_jupyter.context.file_text import text_of
from chatmd_jupyter.errors import ChatError

_MOST_TABLES = 8
_PARQUET_CELLS = 20_000_000
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
Remarks = list[str]


def file_profile(path: Path, kind: str, private: bool) -> tuple[str, tuple[str, ...]]:
    """The profile, and what was assumed in reading. Raises ChatError."""
    # SQLite keeps its latest changes beside the file.
    states = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
    return _profile(path, kind, private, tuple((one.st_mtime_ns, one.st_ctime_ns, one.st_size) for one in states))


@lru_cache(maxsize=64)
def _profile(path: Path, kind: str, private: bool, version: object) -> tuple[str, tuple[str, ...]]:
    """A request is built anew for each step of each turn, and a large file takes seconds."""
    remarks: Remarks = []
    try:
        text = _READERS[kind](path, private, remarks)
    except ChatError:
        raise
    except Exception as error:  # Each reader has errors of its own for a damaged file.
        reason = str(error).partition("\n")[0][:200].replace(";", ",") if not private else type(error).__name__
        raise ChatError(f"it cannot be read as {kind} ({reason}); check that it opens, and save it again") from None
    return f"{PRIVATE} {text}" if private else text, tuple(dict.fromkeys(remarks))[:10]


def _noted(table: Table, remarks: Remarks, *notes: str) -> Table:
    return replace(table, notes=[*notes, *list(dict.fromkeys(remarks))[:10]])


def _csv(path: Path, private: bool, remarks: Remarks) -> str:
    if (text := text_of(path.read_bytes(), lambda said: remarks.append(f"It {said}"))) is None:
        raise ChatError("it is binary, and no CSV file; export it again as UTF-8")
    separator = separator_of(head := _LINE.findall(text, 0, 2**18))
    if is_spaced := bool(head) and head[0].count(separator) == head[0].count(f"{separator} ") > 0:
        remarks.append("The blank after each separator is skipped.")
    lines = (line[0] for line in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    try:
        table = grids.table_of("CSV file", reader, remarks, separator)
    except csv.Error as error:
        raise ChatError(f"line {reader.line_num} is not valid CSV ({error}); mend the quotes up to there") from None
    return profile(_noted(table, remarks, f"Separator: {shown(separator)}"), private)


def separator_of(lines: list[str]) -> str:
    """The one that parts the most rows alike. A comma comes last, since it may be a decimal mark."""

    def evenness(separator: str) -> tuple[int, int]:
        rows = islice(csv.reader((line[:100_000] for line in lines), delimiter=separator), grids.HEAD_ROWS)
        widths: Counter[int] = Counter()
        try:
            widths.update(len(row) for row in rows if len(row) > 1)
        except csv.Error:
            return 0, 0
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    scores = {separator: evenness(separator) for separator in "\t;|,"}
    best = max(scores, key=lambda separator: scores[separator][0])
    return best if scores[best][0] > min(len(lines), grids.HEAD_ROWS) / 20 else ","


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ChatError('reading it needs the data extra; run pip install "chatmd-jupyter[data]"') from None


def _parquet(path: Path, private: bool, remarks: Remarks) -> str:
    from chatmd_jupyter.context.descriptions.tables.frames import table_of

    arrow = _library("pyarrow")
    with _library("pyarrow.parquet").ParquetFile(path) as file:
        height, width = file.metadata.num_rows, len(file.schema_arrow)
        positions = sample(height, width)
        if positions is None or height * width <= _PARQUET_CELLS:
            return profile(replace(table_of(file.read()), title="Parquet file"), private)
        batches, start, wanted = [], 0, set(positions)
        for batch in file.iter_batches():
            inside = sorted(at - start for at in wanted.intersection(range(start, start + len(batch))))
            batches.append(batch.take(arrow.array(inside, "int64")))
            start += len(batch)
    table = table_of(arrow.Table.from_batches(batches))
    columns = [replace(column, missing=None) for column in table.columns]
    return profile(Table("Parquet file", height, width, columns), private)


def _excel(path: Path, private: bool, remarks: Remarks) -> str:
    with closing(_library("python_calamine").CalamineWorkbook.from_path(str(path))) as book:
        # What its author hid is not offered to others.
        names = [sheet.name for sheet in book.sheets_metadata if str(sheet.visible).endswith(".Visible")]
        parts = [f"Workbook with the sheets {listed(map(shown, names), len(names), 1000)}"]
        if hidden := len(book.sheet_names) - len(names):
            parts[0] += f", and {hidden} hidden and left out"
        for name in names[:_MOST_TABLES]:
            own: Remarks = []
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.iter_rows() if sheet.height else ()
            table = grids.table_of(f"Sheet {shown(name)}", rows, own)
            parts.append(profile(_noted(table, own), private, _share(len(names))))
            remarks += (f"Sheet {shown(name)}: {remark}" for remark in own)
    return "\n\n".join([*parts, *_unprofiled(len(names))])


def _sqlite(path: Path, private: bool, remarks: Remarks) -> str:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        # A view or a virtual table is a program of the file's author.
        names = [name for name, kind in sqlite_tables(connection) if kind == "table"]
        parts = [sqlite_schema(connection)]
        for name in names[:_MOST_TABLES]:
            declared = sqlite_columns(connection, name)
            wanted = ", ".join(quoted(column) for column, *_ in declared[:EXAMINED_COLUMNS])
            rows, height = grids.sampled(connection.execute(f"SELECT {wanted} FROM {quoted(name)}"), len(declared))
            columns = [
                Column(column, dtype or "any", [row[at] for row in rows] if at < EXAMINED_COLUMNS else ())
                for at, (column, dtype, _) in enumerate(declared)
            ]
            table = Table(f"Table {shown(name)}", height, len(columns), columns)
            parts.append(profile(table, private, _share(len(names))))
    return "\n\n".join([*parts, *_unprofiled(len(names))])


def _share(tables: int) -> int:
    return min(BUDGET, 2 * BUDGET // min(tables, _MOST_TABLES))


def _unprofiled(tables: int) -> list[str]:
    return [f"Only the first {_MOST_TABLES} of {tables:,} are profiled."] if tables > _MOST_TABLES else []


_READERS: dict[str, Callable[[Path, bool, Remarks], str]] = {
    "CSV": _csv,
    "Parquet": _parquet,
    "Excel": _excel,
    "SQLite": _sqlite,
}
