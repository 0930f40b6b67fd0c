"""Tables in memory: reading their rows, and a frame of answers in the same library."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import narwhals as nw

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.rows.cell_text import as_stored
from chatmd_jupyter.rows.fields import Field, as_text
from chatmd_jupyter.rows.order import Source
from chatmd_jupyter.rows.plan import Plan, Row

VALUE = "value"
_IN_PANDAS = {"string": "string", "integer": "Int64", "number": "Float64", "boolean": "boolean"}
_IN_OTHERS = {"string": nw.String, "integer": nw.Int64, "number": nw.Float64, "boolean": nw.Boolean, "date": nw.Date}


class InMemory(Source):
    """`index` is that of pandas, and `library` is None for a list."""

    def __init__(self, data: Any) -> None:
        self.index: Any = None
        self.library: str | None = None
        self._rows: list[Row] | None = None
        self._data: dict[str, Any]
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(data, pandas.Series | pandas.DataFrame):
            self.index, self.library = data.index, "pandas"
            if data.ndim == 2:
                self.columns = [str(name) for name in data.columns]
                self._data = {name: data.iloc[:, at] for at, name in enumerate(self.columns)}
                return
            self._data = {VALUE: data} | ({} if data.name is None else {str(data.name): data})
        elif isinstance(table := nw.from_native(data, pass_through=True, allow_series=True), nw.DataFrame | nw.Series):
            self.library = table.implementation.value
            is_one = isinstance(table, nw.Series)
            every = [table] if isinstance(table, nw.Series) else list(table.iter_columns())
            self._data = {VALUE: table} if is_one else {}
            self._data |= {column.name: column for column in every if column.name}
        else:
            self._data = _columns_of(data)
        self.columns = list(self._data)

    def framer(self) -> Callable[[Sequence[Field], Sequence[Sequence[Any]]], Any]:
        """Makes a frame of answers, without keeping this table alive."""
        return partial(frame_of, library=self.library, index=self.index)

    def values(self, names: Sequence[str]) -> Iterable[Sequence[object]]:
        columns = [self._data[name] for name in names]
        cells = (one if isinstance(one, list) else as_stored(one.to_list(), one.dtype) for one in columns)
        return zip(*cells, strict=True)

    def rows(self, plan: Plan) -> Iterable[Row]:
        """Pictures are read anew each time, since all of them may not fit in memory."""
        if self._rows is None and not plan.form.template.images:
            self._rows = list(super().rows(plan))
        return super().rows(plan) if self._rows is None else self._rows


def _columns_of(data: Any) -> dict[str, Any]:
    if hasattr(data, "to_pylist"):
        data = data.to_pylist()
    if hasattr(data, "collect"):
        raise ChatError("The table is lazy. Call its `collect()` first.")
    if isinstance(data, str | bytes | Mapping | set) or not isinstance(data, Iterable):
        cure = " For a file, read it first, or use `chatmd rows`." if not isinstance(data, Mapping | set) else ""
        raise ChatError(f"The rows must be a data frame, a series or a list, not {type(data).__name__}.{cure}")
    items = list(data)
    records = items if all(isinstance(item, Mapping) for item in items) else []
    names = dict.fromkeys(name for record in records for name in record)
    return {VALUE: items} | {str(name): [record.get(name) for record in records] for name in names}


def frame_of(fields: Sequence[Field], rows: Sequence[Sequence[Any]], library: str | None, index: Any) -> Any:
    library = library or next((name for name in ("pandas", "polars", "pyarrow") if find_spec(name)), None)
    if library is None:
        raise ChatError("A frame needs pandas, polars or pyarrow. Install one, or use `values`.")
    module = import_module(library)
    columns = [(field, [field.typed(row[at]) for row in rows]) for at, field in enumerate(fields)]
    if library == "pandas":
        frame = module.DataFrame({field.name: _in_pandas(module, field, cells) for field, cells in columns})
        return frame if index is None else frame.set_axis(index[: len(rows)])
    series = {field.name: _in_others(library, field, cells) for field, cells in columns}
    return nw.from_dict(series, backend=module).to_native()


def _in_pandas(pandas: Any, field: Field, cells: list[Any]) -> Any:
    if field.kind == "date":
        return pandas.Series(cells, dtype="datetime64[s]")
    kind = pandas.CategoricalDtype(field.choices) if field.choices else _IN_PANDAS.get(field.kind, object)
    try:
        return pandas.Series(cells, dtype=kind)
    except (TypeError, OverflowError):  # A whole number beyond 64 bits.
        return pandas.Series(cells, dtype=object)


def _in_others(library: Any, field: Field, cells: list[Any]) -> Any:
    kind: Any = nw.Categorical if field.choices and library == "polars" else _IN_OTHERS.get(field.kind)
    try:
        if kind is None and library == "polars":
            # A series would take its type from the first row, and drop what the others have beyond that.
            table = import_module(library).from_dicts([{"": cell} for cell in cells], infer_schema_length=None)
            return nw.from_native(table.to_series(), series_only=True).alias(field.name)
        return nw.new_series(field.name, cells, kind, backend=library)
    except Exception:  # Each library has its own errors for values of mixed types, which then stay JSON.
        return nw.new_series(field.name, [as_text(cell) for cell in cells], nw.String, backend=library)
