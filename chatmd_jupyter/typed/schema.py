"""The type of an answer: its JSON Schema, and the reading of a reply as a value of it."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from chatmd_jupyter.errors import InvalidAnswer
from chatmd_jupyter.typed.checks import Mismatch, mismatch, of_json_schema, of_type
from chatmd_jupyter.typed.keys import stray_keys
from chatmd_jupyter.typed.reading import json_in

#: The one field of the object that carries an answer which is no object, since the APIs take nothing else.
WRAPPER = "value"
_AT_ROOT = ("$defs", "definitions", "$schema")


@dataclass(frozen=True)
class Schema:
    """`of_value` is the JSON Schema of the value itself, and `json_schema` that of what the model is to write."""

    name: str
    of_value: Mapping[str, Any] = field(repr=False)
    _check: Callable[[Any], Any] = field(repr=False, compare=False)

    @classmethod
    def of(cls, given: Any) -> "Schema":
        """From a type that pydantic knows, a JSON Schema, or a Schema. Raises ChatError."""
        if isinstance(given, Schema):
            return given
        of_value, check = of_json_schema(given) if isinstance(given, Mapping) else of_type(given)
        return cls(str(of_value.get("title") or "the schema"), of_value, check)

    @cached_property
    def is_wrapped(self) -> bool:
        own = self.of_value
        return own.get("type") != "object" or "properties" not in own or bool(own.keys() & {"anyOf", "oneOf", "allOf"})

    @cached_property
    def json_schema(self) -> dict[str, Any]:
        if not self.is_wrapped:
            return dict(self.of_value)
        inner = _moved_down(dict(self.of_value))
        shared = {key: inner.pop(key) for key in _AT_ROOT if key in inner}
        return {"type": "object", "properties": {WRAPPER: inner}, "required": [WRAPPER], **shared}

    @cached_property
    def digest(self) -> str:
        """Tells this schema from any other, on any machine."""
        return hashlib.sha256(json.dumps(self.of_value, sort_keys=True).encode()).hexdigest()[:16]

    def read(self, text: str) -> Any:
        """The value that a whole reply gives, bare or in a fence. Raises InvalidAnswer."""
        try:
            try:
                data = json_in(text)
            except Mismatch:
                if not (choices := self.of_value.get("enum")):
                    raise
                if (data := text.strip()) not in choices:
                    raise Mismatch(f"it is not just one of {json.dumps(choices, ensure_ascii=False)}") from None
            if self.is_wrapped and isinstance(data, dict) and data.keys() == {WRAPPER}:
                data = data[WRAPPER]
            value = self._check(data)
            if strays := list(stray_keys(data, self.of_value, self.of_value)):
                raise mismatch(strays)
            return value
        except Mismatch as problem:
            raise InvalidAnswer(f"The answer does not fit {self.name}: {problem}.", text, str(problem)) from None
        except Exception as error:  # A validator's own bug, which no other answer would mend.
            cause = f"Checking the answer against {self.name} failed with {type(error).__name__}: {error}"
            raise InvalidAnswer(f"{cause}. Mend the schema.", text) from error


def _moved_down(node: Any) -> Any:
    """References into the schema follow it into the wrapper. Its definitions stay at the root."""
    if isinstance(node, list):
        return [_moved_down(item) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _moved_down(value) for key, value in node.items()}
    target = node.get("$ref")
    if isinstance(target, str) and (target == "#" or (target[:2] == "#/" and target.split("/")[1] not in _AT_ROOT)):
        moved["$ref"] = f"#/properties/{WRAPPER}{target[1:]}"
    return moved
