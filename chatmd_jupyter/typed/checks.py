"""A JSON Schema and a check of parsed JSON, from a Python type or from a schema that the user wrote."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from itertools import islice
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from chatmd_jupyter.errors import ChatError

Checked = tuple[dict[str, Any], Callable[[Any], Any]]

_MOST_PROBLEMS, _LONGEST_PROBLEM = 8, 300
_CURE = "Give a pydantic model, a dataclass, a TypedDict, a type such as list[str] or Literal[...], or a JSON Schema."


class Mismatch(Exception):
    """What is wrong with an answer, in words for the model and for the user."""


def of_type(given: Any) -> Checked:
    import pydantic

    if not (isinstance(given, type) or get_origin(given) or type(given).__name__ in ("TypeAliasType", "NewType")):
        kind = f"an instance of {type(given).__name__}" if is_dataclass(given) else f"the value {given!r:.60}"
        raise ChatError(f"A schema is a type, not {kind}. {_CURE}")
    try:
        adapter = pydantic.TypeAdapter(given if sys.version_info >= (3, 12) else _backported(given))
        schema = adapter.json_schema()
    except (pydantic.PydanticUserError, NameError, TypeError) as error:
        cause = str(error).split(". ")[0].splitlines()[0].rstrip(".")
        cure = "" if getattr(error, "code", "") == "typed-dict-version" else f" {_CURE}"
        raise ChatError(f"{getattr(given, '__name__', given)} cannot be a schema: {cause}.{cure}") from None
    if "$ref" in schema:  # A type that holds itself.
        own = schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
        schema |= own

    def check(data: Any) -> Any:
        try:
            return adapter.validate_json(json.dumps(data))
        except pydantic.ValidationError as error:
            raise mismatch((item["loc"], item["msg"]) for item in error.errors()) from None

    return schema, check


def _backported(given: Any, within: tuple[Any, ...] = ()) -> Any:
    """On Python 3.11 pydantic takes only the TypedDict of typing_extensions, which it brings along."""
    import typing_extensions

    if is_typeddict(given) and given not in within:
        hints = get_type_hints(given, include_extras=True)
        fields = {name: _backported(hint, (*within, given)) for name, hint in hints.items()}
        make: Any = typing_extensions.TypedDict
        made = make(given.__name__, fields)
        made.__doc__, made.__required_keys__ = given.__doc__, given.__required_keys__
        return made
    if (inner := tuple(_backported(one, within) for one in get_args(given))) == get_args(given):
        return given
    origin: Any = Union if get_origin(given) is UnionType else get_origin(given)
    return origin[inner if inner[1:] else inner[0]]


def of_json_schema(given: Mapping[str, Any]) -> Checked:
    import jsonschema
    import referencing
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        schema = json.loads(json.dumps(dict(given), allow_nan=False))
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        kind.check_schema(schema)
    except (TypeError, ValueError, jsonschema.SchemaError) as error:
        raise ChatError(f"This is not a JSON Schema: {getattr(error, 'message', error)}. {_CURE}") from None
    if not schema.keys() & {"type", "properties", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}:
        raise ChatError(f'This JSON Schema has no "type", so any answer would fit it. {_CURE}')
    if "properties" in schema:
        schema.setdefault("type", "object")
    # With a registry of its own, which is empty, the validator fetches nothing.
    registry: referencing.Registry[Any] = referencing.Registry()
    resolver = registry.resolver_with_root(DRAFT202012.create_resource(schema))
    for target in _references(schema):
        try:
            resolver.lookup(target)
        except Unresolvable:
            raise ChatError(f"The schema refers to {target:.80}, which is not in it. Put that under $defs.") from None
    validator = kind(schema, registry=registry, format_checker=kind.FORMAT_CHECKER)

    def check(data: Any) -> Any:
        if errors := list(islice(validator.iter_errors(data), _MOST_PROBLEMS)):
            raise mismatch((error.absolute_path, error.message) for error in errors)
        return data

    return schema, check


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(inner)


def mismatch(problems: Iterable[tuple[Sequence[str | int], str]]) -> Mismatch:
    said = (": ".join(filter(None, [".".join(map(str, path)), words])) for path, words in problems)
    return Mismatch("; ".join(one[:_LONGEST_PROBLEM].rstrip(".") for one in islice(said, _MOST_PROBLEMS)))
