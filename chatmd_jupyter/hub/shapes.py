"""Check JSON against an allow-list, and note the images and PDFs in it.

A shape is a dict of the keys that an object may have, a list of one shape for its items, a tuple of the values that are
allowed, a type, or one of the classes here. Null is allowed anywhere, since it asks for nothing.
"""

from dataclasses import dataclass
from typing import Any, Literal


class NotAllowed(Exception):
    def __init__(self, why: str = "") -> None:
        super().__init__(why)
        self.path: list[str] = []


@dataclass(frozen=True)
class ByType:
    """An object whose shape goes by its `type`. One that names none is of the `usual`, if it has the key `sign`."""

    shapes: dict[str, dict[str, Any]]
    usual: str | None = None
    sign: str | None = None


@dataclass(frozen=True)
class TextOr:
    shape: Any


@dataclass(frozen=True)
class Inline:
    """A file's own data, as opposed to an address from which the provider would fetch any amount."""

    kind: Literal["image", "pdf"]
    opening: str = ""


Media = list[tuple[str, int]]


def check(value: Any, shape: Any, media: Media) -> None:
    """Raises NotAllowed. `media` gets the kind and the length of each file."""
    if value is None or shape is object:
        return
    match shape:
        case type():
            _require(isinstance(value, shape), "in this form")
        case dict():
            _require(isinstance(value, dict), "in this form")
            _each(((key, item, shape.get(key, ())) for key, item in value.items()), media)
        case TextOr():
            if not isinstance(value, str):
                check(value, shape.shape, media)
        case list():
            _require(isinstance(value, list) and None not in value, "in this form")
            _each(((at, item, shape[0]) for at, item in enumerate(value)), media)
        case ByType():
            _require(isinstance(value, dict), "in this form")
            kind = value.get("type") or (shape.usual if value.get(shape.sign) else None)
            _require(isinstance(kind, str) and kind in shape.shapes, f"of the type {str(kind)[:40]!r}")
            keys = shape.shapes[str(kind)]
            _each(((key, item, keys.get(key, ())) for key, item in value.items() if key != "type"), media)
        case Inline():
            _require(isinstance(value, str) and value.startswith(shape.opening), f"unless it is {shape.opening}…")
            media.append((shape.kind, len(value)))
        case _:
            _require(value in shape, "with this value" if shape else "")


def _each(items: Any, media: Media) -> None:
    for key, item, shape in items:
        try:
            check(item, shape, media)
        except NotAllowed as error:
            error.path.insert(0, str(key)[:40])
            raise


def _require(condition: bool, why: str) -> None:
    if not condition:
        raise NotAllowed(why)
