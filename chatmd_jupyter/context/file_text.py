"""An attached file's bytes as text."""

import re

from chatmd_jupyter.document.results import Warn
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.decoding import BOM, WINDOWS, decoded

_BINARY = re.compile(r"[\0-\x06\x0e-\x19\x1c-\x1f]")


def text_of(data: bytes, warn: Warn) -> str | None:
    """None for binary data. What `warn` is told goes after the file's name."""
    text, encoding = decoded(data) or (data.decode("latin-1"), None)
    if "\0" in text or len(_BINARY.findall(text, 0, 4096)) > min(len(text), 4096) / 20:
        return None
    if encoding is None:
        raise ChatError("it is neither UTF-8 nor Windows-1252; save the file as UTF-8")
    if encoding == WINDOWS:
        warn("is not UTF-8, and was read as Windows-1252.")
    return text.removeprefix(BOM)
