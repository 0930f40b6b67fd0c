"""Tables in files, read a few rows at a time, and copied with the answers added."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

from chatmd_jupyter.context.descriptions.tables.grids import HEAD_ROWS
from chatmd_jupyter.control_codes import no_formula
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.rows.cell_text import as_stored
from chatmd_jupyter.rows.fields import Field, as_text
from chatmd_jupyter.rows.order import Source
from chatmd_jupyter.rows.tables.csv_layout import layout_of

#: For each row, the cells that are added to it.
Added = Iterator[Sequence[Any]]

_PARQUET_ROWS = 4096


class TableFile(Source):
    def __init__(self, path: Path) -> None:
        self.path = path
        #: What was assumed in reading.
        self.remarks: list[str] = []

    def write(self, target: Path, fields: Sequence[Field], added: Added) -> None:
        """As many rows as there are in `added`."""
        raise NotImplementedError


class Csv(TableFile):
    """`names` are those that the prompt may want, by which the header is known."""

    def __init__(self, path: Path, delimiter: str | None = None, names: Collection[str] = ()) -> None:
        super().__init__(path)
        self._encoding = _encoding(path)
        csv.field_size_limit(2**31 - 1)
        lines = list(islice(_lines(path, self._encoding), HEAD_ROWS))
        if not any(line.strip() for line in lines):
            raise ChatError(f"{path.name} is empty. It needs a row of column names.")
        hint = re.fullmatch(r"sep=(.)\s*", lines[0])
        delimiter = delimiter or (hint[1] if hint else "\t" if path.suffix.lower() == ".tsv" else None)
        self._layout = layout = layout_of(["\n", *lines[1:]] if hint else lines, delimiter, names)
        self._decimal_mark = "," if layout.has_decimal_comma(lines) else "."
        *above, self._header = (row for _, row in islice(self._grid(), layout.start + 1))
        self.columns = [name.strip() for name in self._header]
        if any(map(any, above[bool(hint) :])):
            self.remarks.append(f"The table begins at line {layout.start + 1}. What is above it is left out.")
        if self._encoding == "cp1252":
            self.remarks.append(f"{path.name} is not UTF-8, and was read as Windows-1252.")

    def values(self, names: Sequence[str]) -> Iterable[Sequence[object]]:
        places = [self.columns.index(name) for name in names]
        return ([row[at] for at in places] for row in self._rows())

    def write(self, target: Path, fields: Sequence[Field], added: Added) -> None:
        with self.path.open("rb") as file:
            start = file.read(2**16)
        # Excel takes UTF-8 for its own code page unless it has the mark.
        is_plain = self._encoding == "utf-8" and not start.startswith(b"\xef\xbb\xbf")
        with target.open("w", encoding="utf-8" if is_plain else "utf-8-sig", newline="") as file:
            ending, mark = "\r\n" if b"\r" in start else "\n", self._decimal_mark
            writer = csv.writer(file, delimiter=self._layout.delimiter, lineterminator=ending)
            writer.writerow([*self._header, *(field.name for field in fields)])
            for row, cells in zip(self._rows(), added, strict=False):
                writer.writerow(row + [harmless(cell, mark) for cell in cells])

    def _grid(self) -> Iterator[tuple[int, list[str]]]:
        reader = self._layout.reader(_lines(self.path, self._encoding))
        try:
            yield from ((reader.line_num, row) for row in reader)
        except csv.Error as error:
            where = f"{self.path.name}, line {reader.line_num}"
            raise ChatError(f"{where} is not valid CSV ({error}). Mend the quotes up to there.") from None

    def _rows(self) -> Iterator[list[str]]:
        width = len(self._header)
        for line, row in islice(self._grid(), self._layout.start + 1, None):
            if any(row[width:]):
                raise ChatError(
                    f"{self.path.name}, line {line} has {len(row)} cells under {width} names. "
                    f"Put quotes around a text that holds {self._layout.delimiter!r}, or give --delimiter."
                )
            if row or width == 1:  # With one column, that is how an empty cell is saved.
                yield row[:width] + [""] * (width - len(row))


class JsonLines(TableFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._encoding = _encoding(path)
        self.columns = list(dict.fromkeys(name for _, record in self._records() for name in record))
        if not self.columns:
            raise ChatError(f"{path.name} is empty. It needs a JSON object on each line.")

    def values(self, names: Sequence[str]) -> Iterable[Sequence[object]]:
        return ([record.get(name) for name in names] for _, record in self._records())

    def write(self, target: Path, fields: Sequence[Field], added: Added) -> None:
        """Each line keeps its own text, since reading and writing a number can change it."""
        with target.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            for (line, record), cells in zip(self._records(), added, strict=False):
                more = json.dumps({f.name: cell for f, cell in zip(fields, cells, strict=True)}, ensure_ascii=False)
                file.write(f"{line[:-1]}{', ' * bool(record)}{more[1:]}\n")

    def _records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, line in enumerate(map(str.strip, _lines(self.path, self._encoding)), 1):
            try:
                record = json.loads(line or "{}")
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise ChatError(f"{self.path.name}, line {number} is no JSON object. Write one on each line.")
            if line:
                yield line, record


class Parquet(TableFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            self._arrow, self._parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
            self._schema = self._parquet.read_schema(path)
        except ImportError:
            raise ChatError("Reading Parquet needs pyarrow. Run `pip install pyarrow`.") from None
        except ValueError as error:
            raise ChatError(f"{path.name} cannot be read as Parquet ({error}). Save it again.") from None
        self.columns = self._schema.names

    def values(self, names: Sequence[str]) -> Iterable[Sequence[object]]:
        for batch in self._batches(list(names)):
            columns = map(batch.column, names)
            yield from zip(*(as_stored(one.to_pylist(), one.type) for one in columns), strict=True)

    def write(self, target: Path, fields: Sequence[Field], added: Added) -> None:
        arrow, schema = self._arrow, self._schema
        kinds = {"integer": arrow.int64(), "number": arrow.float64(), "boolean": arrow.bool_(), "date": arrow.date32()}
        for field in fields:
            schema = schema.append(arrow.field(field.name, kinds.get(field.kind, arrow.string())))
        with self._parquet.ParquetWriter(target, schema) as writer:
            for batch in self._batches(None):
                if not (rows := list(islice(added, len(batch)))):
                    break
                new = [
                    [field.typed(row[at]) if field.kind in kinds else as_text(row[at]) for row in rows]
                    for at, field in enumerate(fields)
                ]
                writer.write(arrow.record_batch([*batch.slice(0, len(rows)).columns, *new], schema=schema))

    def _batches(self, names: list[str] | None) -> Iterator[Any]:
        with self._parquet.ParquetFile(self.path) as file:
            yield from file.iter_batches(_PARQUET_ROWS, columns=names)


KINDS: dict[str, type[TableFile]] = {
    ".csv": Csv,
    ".tsv": Csv,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".parquet": Parquet,
}


def _encoding(path: Path) -> str:
    from bs4.dammit import EncodingDetector, UnicodeDammit

    with path.open("rb") as file:
        telling = next((line for line in file if not line.isascii()), b"a")
    marked = EncodingDetector.strip_byte_order_mark(telling)[1]
    return marked or UnicodeDammit(telling, ["utf-8", "cp1252", "latin-1"]).original_encoding or "utf-8"


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from chain([file.readline().removeprefix("\ufeff")], file)
    except UnicodeError:
        raise ChatError(f"{path.name} is not all in one encoding. Save it as UTF-8.") from None


def harmless(cell: Any, decimal_mark: str = ".") -> str | None:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal_mark)
    if not isinstance(cell, str | list | dict):
        return as_text(cell)
    return no_formula(as_text(cell) or "")
