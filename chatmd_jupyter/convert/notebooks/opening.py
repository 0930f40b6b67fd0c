"""A notebook's file as its JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chatmd_jupyter.document.lines import BOM
from chatmd_jupyter.document.text import decode, read_bytes
from chatmd_jupyter.errors import ChatError


@contextmanager
def opened_notebook(path: Path) -> Iterator[Any]:
    """In version 4. It is not validated, so what goes wrong in reading it inside the block counts as damage too."""
    text, _ = decode(read_bytes(path), str(path))
    try:
        notebook = json.loads(text.removeprefix(BOM))
        yield _upgraded(notebook) if notebook.get("nbformat", 4) < 4 else notebook
    except json.JSONDecodeError as error:
        raise ChatError(f"{path}, line {error.lineno}: this is not a notebook's JSON ({error.msg}).") from None
    except (LookupError, TypeError, AttributeError, ValueError, SyntaxError, RecursionError):
        raise ChatError(f"{path} is not a valid notebook. Open it in Jupyter and save it again.") from None


def _upgraded(notebook: Any) -> Any:
    import nbformat

    try:
        return nbformat.reads(json.dumps(notebook), 4)
    except nbformat.ValidationError as error:
        raise ValueError(error) from error
