"""Bytes to text to Document and back, with nothing changed on the way."""

import os
import stat
from pathlib import Path

from chatmd_jupyter import config
from chatmd_jupyter.document.lines import BOM, well_formed
from chatmd_jupyter.document.markers import MARKER, role_of
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.errors import ChatError, size_in_words
from chatmd_jupyter.storage.decoding import WINDOWS, decoded

#: Those besides UTF-8 in which a chat is written back.
ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def loads(text: str, encoding: str = "utf-8") -> Document:
    """Any text is a document. `encoding` is only remembered, for `encode`."""
    if not isinstance(text, str):
        raise TypeError(f"loads takes a str, not {type(text).__name__}")
    bom = BOM if text.startswith(BOM) else ""
    pieces = iter(MARKER.split(text.removeprefix(BOM)))
    preamble = bom + next(pieces)
    blocks = [Block(role_of(marker), marker + body) for marker, body in zip(pieces, pieces, strict=True)]
    return Document(preamble, tuple(blocks), encoding)


def dumps(doc: Document) -> str:
    return doc.preamble + "".join([block.source for block in doc.blocks])


def read(path: str | os.PathLike[str]) -> Document:
    return loads(*decode(read_bytes(Path(path)), str(path)))


def read_bytes(path: Path) -> bytes:
    """A chat file's bytes. One over the limit is refused unread."""
    limit = config.load().limits.file_bytes
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ChatError(f"{path} is a folder. Name a file in it.")
        if status.st_size <= limit:
            with path.open("rb") as file:
                # A pipe or a device has no size to go by.
                data = file.read() if stat.S_ISREG(status.st_mode) else file.read(limit + 1)
            if len(data) <= limit:
                return data
    except FileNotFoundError:
        raise ChatError(f"{path} does not exist. Check its name and the working folder.") from None
    except OSError as error:
        raise ChatError(f"{path} cannot be read: {error.strerror}.") from None
    raise ChatError(
        f"{path} is larger than the limit of {size_in_words(limit)} for a chat file. "
        "Split it, or raise file_bytes under [limits] in chatmd.toml."
    )


def decode(data: bytes, name: str) -> tuple[str, str]:
    """The text and its encoding. A byte order mark stays in the text, so encoding it gives the same bytes."""
    text, encoding = decoded(data) or ("", None)
    # UTF-16 with no mark, or with half a character, passes for an 8-bit text that is full of NULs.
    if encoding is None or "\0" in text[:8] or (encoding == WINDOWS and text.startswith(BOM)):
        raise ChatError(f"{name} is not UTF-8, UTF-16 with a byte order mark, or Windows-1252. Save it as UTF-8.")
    return text, encoding


def encoded(text: str, encoding: str) -> bytes:
    """Windows-1252 cannot hold most replies, so a file that was read as that is written as UTF-8."""
    encoding = encoding if encoding in ENCODINGS else "utf-8"
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        return well_formed(text).encode(encoding)


def encode(doc: Document) -> bytes:
    return encoded(dumps(doc), doc.encoding)
