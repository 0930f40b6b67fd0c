"""`chatmd check`: format warnings and stale replies, a line each, in the form that editors jump to."""

import argparse
import sys
from pathlib import Path

from chatmd_jupyter.context.fingerprint import stale
from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.document.text import read
from chatmd_jupyter.engine.recording import is_recording
from chatmd_jupyter.errors import ChatError, FormatWarning
from chatmd_jupyter.storage.finding import chats_under

STALE = "this reply is stale: a block or an attached file above it has changed since. Ask again to renew it."
NO_MARKER = "no line is a marker, so nothing would be sent. Put `# %% user` on a line above the question."
_CONVERTIBLE = (".ipynb", ".jsonl", ".json", ".zip")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files, or folders of .chat.md files")
    parser.epilog = "Prints nothing and exits with 0 if all is well, and exits with 1 otherwise."


def run(args: argparse.Namespace) -> int:
    status = 0
    for named in dict.fromkeys(args.paths):
        try:
            paths = _chats_in(named) if named.is_dir() else [named]
        except (ChatError, OSError) as error:
            status, paths = _failed(error), []
        for path in paths:
            try:
                for finding in _findings(path):
                    print(printable(f"{path}:{finding.line}: {finding.message}"))
                    status = 1
            except (ChatError, OSError) as error:
                status = _failed(error)
    return status


def _chats_in(folder: Path) -> list[Path]:
    # Reading a pipe would wait for ever.
    if not (paths := [path for path in chats_under(folder, [".chat.md"]) if not path.is_fifo()]):
        raise ChatError(f"{folder} holds no .chat.md file. Check its name.")
    return paths


def _failed(error: Exception) -> int:
    print(printable(f"chatmd: {error}"), file=sys.stderr)
    return 1


def _findings(path: Path) -> list[FormatWarning]:
    if path.suffix.lower() in _CONVERTIBLE and path.exists():
        raise ChatError(f"{path} was not checked: this command takes .chat.md files. chatmd convert makes one of it.")
    doc = read(path)
    # A recording holds many conversations, and a reply there did not answer those above its own.
    outdated = [] if is_recording(doc) else stale(doc, path.parent)
    found = [*doc.warnings, *(FormatWarning(doc.line_of(index), STALE) for index in outdated)]
    if not doc.blocks and doc.preamble.strip("\ufeff \t\r\n"):
        found.append(FormatWarning(1, NO_MARKER))
    return sorted(found, key=lambda finding: finding.line)
