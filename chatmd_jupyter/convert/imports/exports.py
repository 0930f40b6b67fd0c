"""An export of ChatGPT or Claude.ai as a folder of chats."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from chatmd_jupyter.convert.imports.chatgpt import read_chatgpt
from chatmd_jupyter.convert.imports.claude_ai import read_claude_ai
from chatmd_jupyter.convert.imports.export_file import ExportFile
from chatmd_jupyter.convert.imports.shelf import Shelf
from chatmd_jupyter.convert.imports.talk import in_words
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
        folder.mkdir(parents=True, exist_ok=True)
        shelf = Shelf(folder)
        for number, raw in enumerate(export.conversations(), 1):
            progress(export.done, export.size)
            try:
                _bring(raw, export, shelf, imported, warn)
            except (ChatError, RecursionError) as error:
                cause = error if isinstance(error, ChatError) else "it is nested too deeply"
                imported.problems.append(f"{source}: conversation {number:,} was left out, since {cause}.")
    return imported


def _bring(raw: object, export: ExportFile, shelf: Shelf, imported: Imported, warn: Warn) -> None:
    if isinstance(raw, dict) and isinstance(raw.get("mapping"), dict):
        talk = read_chatgpt(raw, export.find_image)
    elif isinstance(raw, dict) and isinstance(raw.get("chat_messages"), list):
        talk = read_claude_ai(raw, export.find_image)
    else:
        raise ChatError("it is in neither ChatGPT's form nor Claude.ai's")
    if talk.is_empty:
        imported.left_out["empty conversations"] += 1
        return
    outcome, path, earlier = shelf.put(talk)
    imported.outcomes[outcome] += 1
    if outcome != "known":
        imported.left_out += talk.left_out
    if outcome == "extended":
        warn(f"{path}: the conversation has grown, and its new turns were added.")
    elif earlier:
        warn(f"{earlier} is left as it is: the conversation has grown, but no longer starts as that file does.")
        warn(f"{path} holds all of it.")
