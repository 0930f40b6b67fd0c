"""Keys that a schema does not know. Where a field is optional, a misspelt key would pass as that field left out."""

from collections.abc import Iterator, Mapping
from typing import Any

Problem = tuple[tuple[str | int, ...], str]

# With any of these, a key may be declared somewhere other than in `properties`.
_OPEN = ("additionalProperties", "patternProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "if", "$ref")


def stray_keys(data: Any, form: Any, root: Mapping[str, Any], path: tuple[str | int, ...] = ()) -> Iterator[Problem]:
    """One more key beside all the fields does no harm, and is let be."""
    if not (isinstance(data, dict | list) and isinstance(form, Mapping)):
        return
    yield from stray_keys(data, _target(form, root), root, path)
    kind = "object" if isinstance(data, dict) else "array"
    branches = [one for one in (*form.get("anyOf", ()), *form.get("oneOf", ())) if isinstance(one, Mapping)]
    found = [[*stray_keys(data, one, root, path)] for one in branches if kind in one.get("type", kind)]
    yield from min(found, key=len, default=[])
    if isinstance(data, list):
        first = form.get("prefixItems", ())
        for at, item in enumerate(data):
            yield from stray_keys(item, first[at] if at < len(first) else form.get("items"), root, (*path, at))
        return
    fields = form.get("properties", {})
    missing, unknown = [name for name in fields if name not in data], [name for name in data if name not in fields]
    if unknown and set(missing).difference(form.get("required", ())) and not any(map(form.get, _OPEN)):
        yield (*path, unknown[0]), f"there is no such field, and these are missing: {', '.join(missing)}"
    for name, value in data.items():
        yield from stray_keys(value, fields.get(name, form.get("additionalProperties")), root, (*path, name))


def _target(form: Mapping[str, Any], root: Mapping[str, Any]) -> Any:
    if not str(form.get("$ref")).startswith("#"):
        return None
    node: Any = root
    for name in filter(None, form["$ref"][1:].split("/")):
        node = node.get(name) if isinstance(node, Mapping) else None
    return node
