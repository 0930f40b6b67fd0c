"""`%%chat --schema NAME`: the schema of that name, and the value of a saved reply."""

import builtins
from collections.abc import Mapping
from functools import reduce
from typing import Any

from chatmd_jupyter.engine.answering.typed_answer import unfinished
from chatmd_jupyter.errors import ChatError, InvalidAnswer
from chatmd_jupyter.typed.schema import Schema


def schema_named(name: str, namespace: Mapping[str, Any]) -> Schema:
    first, *rest = name.split(".")
    try:
        given = reduce(getattr, rest, namespace[first] if first in namespace else getattr(builtins, first))
    except AttributeError:
        raise ChatError(f"--schema {name}: there is no such variable. Run the cell that defines it first.") from None
    return Schema.of(given)


def saved_value(schema: Schema, reply: Mapping[str, Any]) -> Any:
    """Checked again, by the schema as it is now. Raises InvalidAnswer."""
    text, stop = reply["steps"][-1]["text"], reply["record"].get("stop")
    try:
        if stop not in ("end", "error"):
            raise unfinished(stop, text)
        value = schema.read(text)
        if stop == "error":
            raise unfinished(stop, text, ChatError("It failed when it was asked."))
    except InvalidAnswer as error:
        cure = "This is the saved reply: run the cell by itself to ask again."
        raise InvalidAnswer(f"{error} {cure}", text, error.problem) from None
    return value
