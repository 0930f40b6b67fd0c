"""The record: one reserved line of JSON that holds what a block's text cannot."""

import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from chatmd_jupyter.document.markers import RESERVED

# ">" would end the comment, some editors end a line at the next three, and no file can hold half a surrogate pair.
_UNSAFE = re.compile("[>\x85\u2028\u2029\ud800-\udfff]")


def record_line(record: Mapping[str, Any]) -> str:
    """Without a line end."""
    return f"{RESERVED} {json_without(_UNSAFE, dict(record))} -->"


def read_record(line: str) -> dict[str, Any] | None:
    """None where this reserved line holds no JSON object."""
    inner = line.removeprefix(RESERVED).rstrip()
    if not inner.endswith("-->"):
        return None
    try:
        value = strict_json(inner.removesuffix("-->"))
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def time_text(moment: datetime) -> str:
    """As a record's `time` has it: UTC, in ISO 8601, to the second."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def now() -> str:
    return time_text(datetime.now(UTC))


def time_of(record: Mapping[str, Any]) -> datetime | None:
    """None where a record has no time, or one that cannot be read."""
    try:
        moment = datetime.fromisoformat(record["time"])
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def json_without(unsafe: re.Pattern[str], value: object) -> str:
    """One line of JSON, with the characters that `unsafe` matches written as escapes."""
    return unsafe.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def strict_json(text: str) -> Any:
    """Raises ValueError for whatever a browser or a provider would not take, such as NaN."""
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is not a finite number")
    return value
