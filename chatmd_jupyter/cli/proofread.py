"""`chatmd proofread`: corrects or rewrites a Markdown file's prose, and prints or saves it."""

import argparse
import shlex
import sys
from pathlib import Path

from chatmd_jupyter.apply import backups
from chatmd_jupyter.document.text import decode, encoded, loads, read_bytes
from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.engine.proofread import revise
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.languages import display_name, language_of_path
from chatmd_jupyter.storage.atomic import require_writable

_MOSTLY_PROSE = (None, "markdown", "text", "latex", "html")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a Markdown or .chat.md file")
    saving = parser.add_mutually_exclusive_group()
    saving.add_argument("-w", "--write", action="store_true", help="save the result in FILE instead of printing it")
    saving.add_argument("--undo", action="store_true", help="take back the last --write of FILE, and ask no model")
    parser.add_argument("-i", "--instruction", metavar="TEXT", help='rewrite by this instruction, such as "shorten"')
    parser.add_argument("-m", "--model", help="PROVIDER:NAME, or an entry of chatmd.toml")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="the limit for each section's answer")
    parser.epilog = "The exit status is 1 if any part of the original had to be kept."


def run(args: argparse.Namespace) -> int:
    path: Path = args.file
    before = read_bytes(path)
    if args.undo:
        backups.restore(path)
        print(f"Restored {path}.", file=sys.stderr)
        return 0
    text, encoding = decode(before, str(path))
    if args.write:
        _require_prose(path)
        require_writable(path)  # Before anything is paid for.
    doc = loads(text)
    options = Options(model=args.model, max_tokens=args.max_tokens)
    revision = revise(text, options, args.instruction, preamble=doc.preamble if doc.blocks else "", progress=_progress)
    for problem in (*revision.problems, *filter(None, [revision.error])):
        print(f"chatmd: {path}: {problem}", file=sys.stderr)
    if not args.write:
        _print(revision.text)
    elif revision.changed:
        try:
            if read_bytes(path) != before:
                raise ChatError("it was edited in the meantime")
            backups.replace(path, before, encoded(revision.text, encoding))
        except (ChatError, OSError) as error:
            _print(revision.text)
            raise ChatError(f"{path} was not saved ({error}), so the result is printed instead.") from error
        print(f"Saved {path}. To take that back: chatmd proofread --undo {shlex.quote(str(path))}", file=sys.stderr)
    elif not revision.problems:
        print(f"No changes to {path}.", file=sys.stderr)
    return 130 if revision.stopped else int(bool(revision.problems))


def _require_prose(path: Path) -> None:
    if path.suffix.lower() == ".ipynb":
        raise ChatError(f"{path} is a notebook, whose code would be taken for prose. Use Proofread Cell in JupyterLab.")
    if (language := language_of_path(path.name, common_only=True)) not in _MOSTLY_PROSE:
        raise ChatError(f"{path} is {display_name(language)}, which would be taken for prose. Name a Markdown file.")


def _progress(done: int, total: int) -> None:
    if total > 1 and sys.stderr.isatty():
        print(f"Section {done + 1} of {total}", file=sys.stderr)


def _print(text: str) -> None:
    """As bytes, or Windows would double the carriage returns."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
