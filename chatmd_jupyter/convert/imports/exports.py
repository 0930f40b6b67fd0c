"""An export of ChatGPT or Claude.ai as a folder of chats."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from chatmd_jupyter.convert.imports.chatgpt import read_chatgpt
from chatmd_jupyter.convert.imports.claude_ai import read_claude_ai
from chatmd_jupyter.convert.imports.export_file import ExportFile
from chatmd_jupyter.convert.imports.shelf import document_of, shelf_in
from chatmd_jupyter.convert.imports.talk import Talk, in_words
from chatmd_jupyter.document.model import Document
from chatmd_jupyter.document.results import Warn
from chatmd_jupyter.errors import ChatError

_OUTCOMES = {"new": "new", "extended": "extended", "beside": "beside an earlier copy", "known": "there already"}


@dataclass
class Imported:
    """`left_out` counts only for the chats that this run wrote."""

    outcomes: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = [f"{self.outcomes[key]:,} {words}" for key, words in _OUTCOMES.items() if self.outcomes[key]]
        return f"{', '.join(counts) or 'none'}. {in_words(self.left_out) if self.left_out else ''}".rstrip()


def import_export(source: Path, folder: Path, warn: Warn, progress: Callable[[int, int], object]) -> Imported | None:
    """None where `source` holds no conversations. `progress` hears how many of how many bytes have been read."""
    with ExportFile(source) as export:
        imported = Imported(problems=export.problems)
        if not export.size:
            return imported if export.problems else None
        with shelf_in(folder, warn) as shelf:
            for number, raw in enumerate(export.conversations(), 1):
                progress(export.done, export.size)
                try:
                    if (talk := _talk(raw, export)).is_empty:
                        imported.left_out["empty conversations"] += 1
                        continue
                    imported.outcomes[outcome := shelf.put(talk)] += 1
                    if outcome != "known":
                        imported.left_out += talk.left_out
                except (ChatError, RecursionError) as error:
                    imported.problems.append(f"{source}: conversation {number:,} was left out, since {_cause(error)}.")
    return imported


def only_chat(source: Path, folder: Path | None, warn: Warn) -> Document:
    """That of an export with one conversation. Its images go to `folder`/cmdassets."""
    with ExportFile(source) as export:
        found = list(islice(export.conversations(), 2))
        if len(found) > 1:
            raise ChatError(f"{source} holds several conversations. End the command with a folder for them.")
        if export.problems:
            raise ChatError(export.problems[0])
        try:
            talk = _talk(found[0], export) if found else None
        except (ChatError, RecursionError) as error:
            raise ChatError(f"{source} cannot be converted, since {_cause(error)}.") from None
    if talk is None or talk.is_empty:
        raise ChatError(f"{source} holds no conversations of ChatGPT or Claude.ai that can be read.")
    if talk.left_out.total():
        warn(f"{source}: {in_words(talk.left_out)}")
    return document_of(talk, folder)


def _talk(raw: object, export: ExportFile) -> Talk:
    if isinstance(raw, dict) and isinstance(raw.get("mapping"), dict):
        return read_chatgpt(raw, export.find_image)
    if isinstance(raw, dict) and isinstance(raw.get("chat_messages"), list):
        return read_claude_ai(raw, export.find_image)
    raise ChatError("it is in neither ChatGPT's form nor Claude.ai's")


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, ChatError) else "it is nested too deeply"
