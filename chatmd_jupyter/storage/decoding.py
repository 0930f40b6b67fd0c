"""A file's bytes as text, for chats, attachments and the files that a reply edits."""

import codecs

BOM = "\ufeff"
WINDOWS = "cp1252"


def decoded(data: bytes, declared: str | None = None) -> tuple[str, str] | None:
    """The text, with its byte order mark, and its encoding. None if it is neither Unicode nor Windows-1252."""
    from bs4 import UnicodeDammit

    if data in (b"", codecs.BOM_UTF8):  # The library takes an empty text for a failure, and logs a warning.
        return data.decode(), "utf-8"
    # Excel on Windows still saves in cp1252. Latin-1 takes any bytes, so the library never has to guess.
    read = UnicodeDammit(data, user_encodings=[declared or "utf-8", "utf-8", WINDOWS, "L1"])
    if read.original_encoding == "l1":
        return None
    mark = BOM if len(read.markup) < len(data) else ""
    return mark + (read.unicode_markup or ""), codecs.lookup(read.original_encoding or "utf-8").name
