"""The folder of hand-outs beside a report's page."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from chatmd_jupyter.convert.handout import to_html
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.report.outputs import is_as_written, require_replaceable, write_page
from chatmd_jupyter.report.reading import Reading, real
from chatmd_jupyter.report.survey import Row
from chatmd_jupyter.report.wording import one_line
from chatmd_jupyter.storage import assets

_OURS = re.compile(r"[\w-]*\.[0-9a-f]{12}\.html")
# One pasted book must not hold up the report of a whole class.
_MOST_CHARACTERS = 2_000_000
_EMBEDDED = re.compile(r";base64,[A-Za-z0-9+/=]+")


class HandOuts:
    """Those of the chats under `root`, for the report at `page`."""

    def __init__(self, page: Path, root: Path, chats: Iterable[Path], force: bool) -> None:
        self.folder, self._root = page.with_name(f"{page.stem}_files"), real(root)
        if self.folder.is_symlink() or self.folder.is_file():
            raise ChatError(f"{self.folder} is in the way of the hand-outs. Rename it, or name another page.")
        for chat in () if force else chats:
            require_replaceable(self.folder / _name(chat.relative_to(root).as_posix()))

    def write(self, row: Row, path: Path, reading: Reading) -> Row:
        document = reading.document()
        texts = [document.preamble, *(block.source for block in document.blocks if block.role != "python_output")]
        if sum(len(_EMBEDDED.sub("", text)) for text in texts) > _MOST_CHARACTERS:
            raise ChatError("It is too long for a report, but chatmd convert makes one.")
        if leads_out := self._leads_out(path.parent / assets.FOLDER):
            row = row.with_note(f"A link in {assets.FOLDER} leads out of the folder, so the hand-out embeds no file.")
        page = to_html(document, None if leads_out else path.parent, one_line(row.file))
        self.folder.mkdir(exist_ok=True)
        # Whatever has its name, a link too, is replaced and not written through.
        (target := self.folder / _name(row.file)).unlink(missing_ok=True)
        write_page(target, page)
        return replace(row, link=quote(os.fsencode(f"{self.folder.name}/{target.name}")))

    def remove_others(self, rows: Iterable[Row]) -> None:
        """Those that an earlier run made of chats that are now gone or broken, unless they were edited."""
        current = {_name(row.file) for row in rows if row.link}
        for path in self.folder.glob("*.html"):
            if _OURS.fullmatch(path.name) and path.name not in current and is_as_written(path):
                path.unlink()

    def _leads_out(self, folder: Path) -> bool:
        try:
            inside = list(folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            inside = []
        except OSError:
            return True
        return any(path.is_symlink() and not real(path).is_relative_to(self._root) for path in [folder, *inside])


def _name(file: str) -> str:
    """Short, the same in every run, and distinct also where a file system ignores case."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", file).strip("-")[:80] or "chat"
    return f"{words}.{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}.html"
