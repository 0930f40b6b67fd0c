"""`chatmd report`: a row for each chat under a folder, in the terminal, as CSV or as a page."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import track

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.report import page, spreadsheet, text
from chatmd_jupyter.report.handouts import HandOuts
from chatmd_jupyter.report.outputs import require_replaceable, write_page, write_table
from chatmd_jupyter.report.reading import SUFFIXES, original_systems
from chatmd_jupyter.report.survey import passed_over, survey
from chatmd_jupyter.storage.finding import chats_under

_PRINTED, _PAGE = Path("-"), Path("report.html")


def configure(parser: argparse.ArgumentParser) -> None:
    folder = parser.add_argument(
        "folder", type=Path, metavar="DIR", help="its .chat.md files and %%%%chat notebooks are read"
    )
    folder.required = False  # In `--csv class`, the option has taken it.
    parser.add_argument(
        "--original", type=Path, metavar="FILE", help="a chat, notebook or text with the system prompt to compare with"
    )
    parser.add_argument(
        "--csv", type=Path, nargs="?", const=_PRINTED, metavar="FILE", help="write the rows as CSV; no FILE prints them"
    )
    parser.add_argument(
        "--html",
        type=Path,
        nargs="?",
        const=_PAGE,
        metavar="FILE",
        help="write a page, and a hand-out of each chat in a folder beside it (default: report.html)",
    )
    parser.add_argument("-f", "--force", action="store_true", help="also overwrite files that are not as it wrote them")
    parser.epilog = "A file that cannot be read is a row that says why, and the exit status is still 0."


def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder or _folder_after_option(args)
    if not folder.is_dir():
        raise ChatError(f"{folder} is not a folder. Name the one that holds the chats.")
    if args.csv not in (None, _PRINTED):
        _check(args.csv, ".csv", args.force)
    if args.html:
        _check(args.html, ".html", args.force)
    original = original_systems(args.original) if args.original else None
    paths = list(chats_under(folder, SUFFIXES))
    hand_outs = HandOuts(args.html, folder, paths, args.force) if args.html else None
    found = survey(folder, paths, original, hand_outs.write if hand_outs else None)
    shown = track(
        found, "Reading", len(paths), console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )
    rows = sorted([*filter(None, shown), *passed_over(folder)], key=lambda row: row.file.split("/"))
    if not rows:
        raise ChatError(f"{folder} holds no .chat.md file and no %%chat notebook. Check its name.")
    if hand_outs:
        title = Path(os.path.abspath(folder)).name
        write_page(args.html, page.to_page(rows, title, args.original and args.original.name))
        hand_outs.remove_others(rows)
    if args.csv == _PRINTED:
        sys.stdout.write(spreadsheet.to_csv(rows))
    else:
        if args.csv:
            _check(args.csv, ".csv", args.force)  # It may have been saved while the chats were read.
            write_table(args.csv, spreadsheet.to_csv(rows))
        print(*text.table(rows, shutil.get_terminal_size().columns if sys.stdout.isatty() else None), sep="\n")
    if args.csv not in (None, _PRINTED):
        print(f"Wrote {args.csv}.", file=sys.stderr)
    if hand_outs:
        print(f"Wrote {args.html}, and its hand-outs in {hand_outs.folder}.", file=sys.stderr)
    return 0


def _folder_after_option(args: argparse.Namespace) -> Path:
    for option, default in (("csv", _PRINTED), ("html", _PAGE)):
        if (named := getattr(args, option)) and named.is_dir():
            setattr(args, option, default)
            return Path(named)
    raise ChatError("Name the folder that holds the chats, before the options: chatmd report DIR --csv class.csv")


def _check(target: Path, suffix: str, force: bool) -> None:
    if target.is_dir():
        raise ChatError(f"{target} is a folder. Name a file, such as {target / f'report{suffix}'}.")
    if target.suffix.lower() != suffix:
        raise ChatError(f"{target} cannot be written: the name must end in {suffix}.")
    if not target.parent.is_dir():
        raise ChatError(f"There is no folder {target.parent}. Create it, or choose another place.")
    if not force:
        require_replaceable(target)
