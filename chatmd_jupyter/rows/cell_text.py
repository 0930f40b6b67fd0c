"""A cell's value as the text that a person would have typed for it."""

import json
import math
import re
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

# As NumPy, pandas, narwhals and Arrow name them, also within a list or a struct.
_NARROW = {"e": re.compile(r"float16|halffloat", re.IGNORECASE), "f": re.compile(r"float32|\bfloat\b", re.IGNORECASE)}


def text_of(value: object) -> str:
    plain = _plain(value)
    if isinstance(plain, dict | list):
        return json.dumps(plain, ensure_ascii=False, default=_in_json)
    # One missing value turns a pandas column of whole numbers into floats.
    if isinstance(plain, float) and plain.is_integer() and abs(plain) < 2**53:
        return str(int(plain))
    return "" if plain is None else _written(plain)


def is_missing(value: object) -> bool:
    if isinstance(value, float | Decimal):
        return value.is_nan() if isinstance(value, Decimal) else math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_stored(values: Iterable[Any], dtype: object) -> Iterable[Any]:
    """Python has only wide floats, in which a float32's 0.1 reads 0.10000000149011612."""
    code = next((code for code, name in _NARROW.items() if name.search(repr(dtype))), None)
    return map(partial(_shortest, code), values) if code else values


def _shortest(code: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_shortest(code, item) for item in value]
    if isinstance(value, dict):
        return {name: _shortest(code, item) for name, item in value.items()}
    if isinstance(value, float) and not value.is_integer():
        for digits in range(1, 10):
            with suppress(OverflowError):
                if struct.unpack(code, struct.pack(code, short := float(f"{value:.{digits}g}"))) == (value,):
                    return short
    return value


def _plain(value: Any) -> Any:
    if getattr(dtype := getattr(value, "dtype", None), "kind", "") in ("M", "m") and not value.shape:
        return None if str(value) == "NaT" else str(value)  # As Python's, a time in nanoseconds is a bare number.
    if hasattr(value, "tolist"):  # NumPy would print a long array with a gap in it.
        (value,) = as_stored([value.tolist()], dtype)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    return None if is_missing(value) else value


def _written(value: object) -> str:
    """A Decimal keeps its places, and would write a zero with eight of them as 0E-8."""
    return f"{value:f}" if isinstance(value, Decimal) and abs(value.adjusted()) < 100 else str(value)


def _in_json(value: object) -> object:
    is_exact = isinstance(value, Decimal) and Decimal(repr(float(value))) == value
    return float(str(value)) if is_exact else _written(value)
