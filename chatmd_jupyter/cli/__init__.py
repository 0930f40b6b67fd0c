"""The `chatmd` command: picks a subcommand's module, and turns a user's mistake into a short message."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from chatmd_jupyter import __version__
from chatmd_jupyter.errors import ChatError

# Each is a module here with `configure(parser)` and `run(args) -> int`. Only the one that is used gets imported.
COMMANDS = {
    "run": "answer each file's open turn, streaming into it",
    "watch": "answer whenever a saved file newly ends in an empty assistant block",
    "request": "print as JSON what would be sent, and send nothing",
    "compact": "add a summary, which is sent in place of the turns above it",
    "rows": "ask one prompt of every row of a CSV, Parquet or JSON-lines file",
    "check": "report format warnings and stale replies",
    "report": "list the chats under a folder, with their turns, models and cost",
    "convert": "convert between .chat.md and .ipynb, from other programs' chats, or to .html",
    "proofread": "correct or rewrite a Markdown file without touching its code",
    "lessons": "copy the teaching notebooks into a folder",
    "gateway": "serve a class from one key, as a JupyterHub service",
    "setup": "choose a model, try it and save it",
    "doctor": "show the install, the chosen model and why",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would otherwise get the ANSI code page, which cannot hold most replies.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    parser = argparse.ArgumentParser(prog=_as_typed(), description="Talk to a language model in .chat.md files.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
    try:
        return int(args.run(args))
    except BrokenPipeError:
        return 1
    except (ChatError, OSError) as error:
        print(f"chatmd: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _as_typed() -> str:
    program = Path(sys.argv[0])
    if program.parts[-2:] == ("chatmd_jupyter", "__main__.py"):
        return "python -m chatmd_jupyter"
    return "chatmd-jupyter" if program.stem == "chatmd-jupyter" else "chatmd"
