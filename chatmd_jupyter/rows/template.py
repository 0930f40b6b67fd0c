"""A prompt with `{column}` in it, and the text or picture that a cell puts there."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.rows.cell_text import is_missing, text_of

_BRACES = re.compile(r"\{\{([^{}\n]+)\}\}|\{([^{}\n]+)\}")
# Braces around anything else, such as an example of JSON, are the prompt's own text.
_LIKE_A_NAME = re.compile(r" *\w[^\"',]*")

Cell = str | bytes


@dataclass(frozen=True)
class Template:
    """`texts` stand before, between and after the `holes`, which are places in `names`."""

    texts: tuple[str, ...]
    holes: tuple[int, ...]
    names: tuple[str, ...]
    images: frozenset[str]

    @classmethod
    def of(cls, prompt: str, columns: Sequence[str], images: Sequence[str]) -> "Template":
        texts, named, at = [""], [], 0
        for found in _BRACES.finditer(prompt):
            name = found[1] or found[2]
            if name not in columns and not _LIKE_A_NAME.fullmatch(name):
                continue
            texts[-1] += prompt[at : found.start()]
            at = found.end()
            if found[1]:
                texts[-1] += f"{{{name}}}"
            else:
                named.append(_column(name, columns, f" To send the braces themselves, write {{{{{name}}}}}."))
                texts.append("")
        texts[-1] += prompt[at:]
        for name in images:
            if _column(name, columns) not in named:
                named.append(name)
                texts.append("")
        if not named:
            example = next(filter(None, columns), "column")
            raise ChatError(f"The prompt names no column, so all rows would ask the same. Put {{{example}}} in it.")
        names = tuple(dict.fromkeys(named))
        return cls(tuple(texts), tuple(map(names.index, named)), names, frozenset(images))

    def fill(self, values: Sequence[object], largest_image: int) -> list[Cell]:
        """Texts, with the bytes of images between them; nothing if all the values are missing. Raises ChatError."""
        cells = [
            _image(value, name, largest_image) if name in self.images else _text(value, name)
            for name, value in zip(self.names, values, strict=True)
        ]
        if not any(cell and not cell.isspace() for cell in cells):
            return []
        filled: list[Cell] = []
        text = self.texts[0]
        for hole, after in zip(self.holes, self.texts[1:], strict=True):
            if isinstance(cell := cells[hole], bytes):
                filled += [text, cell]
                text = after
            else:
                text += cell + after
        return [cell for cell in [*filled, text] if cell.strip()]


def names_in(prompt: str) -> set[str]:
    """Whatever may be a column, before the columns are known."""
    return {found[2] for found in _BRACES.finditer(prompt) if found[2]}


def _column(name: str, columns: Sequence[str], cure: str = "") -> str:
    if columns.count(name) > 1:
        raise ChatError(f"Several columns are named {name!r}. Rename all but one.")
    if name not in columns:
        folded = {column.casefold(): column for column in columns}
        near = "".join(f" Did you mean {folded[one]!r}?" for one in get_close_matches(name.casefold(), folded, 1))
        listed = ", ".join(map(repr, columns[:20])) + ", …" * (len(columns) > 20)
        raise ChatError(f"There is no column {name!r}, only {listed}.{near}{cure}")
    return name


def _text(value: object, name: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes) or hasattr(value, "getpixel"):
        raise ChatError(f"The column {name!r} holds no text. If it holds pictures, name it in `images`.")
    return text_of(value)


def _image(value: object, name: str, largest: int) -> Cell:
    if is_missing(value) or (isinstance(value, str | bytes) and not value.strip()):
        return ""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str | os.PathLike):
        path = Path(value).expanduser()
        try:
            if not path.is_file():
                raise ChatError(f"There is no file {value}. Paths start from the working folder.")
            if path.stat().st_size > largest:
                raise ChatError(f"{value} is larger than limits.attachment_bytes in chatmd.toml.")
            return path.read_bytes()
        except OSError as error:
            raise ChatError(f"{str(value)[:200]} cannot be read: {error.strerror}.") from None
    if hasattr(value, "getpixel") and hasattr(value, "save"):
        value.save(file := io.BytesIO(), "TIFF")
        return file.getvalue()
    raise ChatError(f"The column {name!r} must hold paths, bytes or Pillow images, not {type(value).__name__}.")
