"""`chatmd convert`: one file into another, or files, folders and exports into a folder."""

import argparse
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chatmd_jupyter.apply import backups
from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.convert.files import READ, WRITTEN, convert_file
from chatmd_jupyter.convert.imports.export_file import is_export
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.atomic import write_atomically
from chatmd_jupyter.storage.finding import chats_under

_FORMS = {"md": ".chat.md", "ipynb": ".ipynb", "html": ".html"}
_EXPORTS = (".json", ".zip")


@dataclass(frozen=True)
class _Job:
    """`folder` is where its output goes. One that `was_found` in a folder is passed over if there is nothing to do."""

    source: Path
    folder: Path
    was_found: bool = False


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        type=Path,
        nargs="+",
        metavar="IN",
        help="a .chat.md file, a notebook, a Claude Code .jsonl, an export of ChatGPT or Claude.ai, or a folder",
    )
    parser.add_argument("target", metavar="OUT", help="a .chat.md file, a notebook, an .html page, or a folder")
    parser.add_argument(
        "--to", choices=_FORMS, help="md, ipynb or html, for a folder; by default ipynb from a chat, and otherwise md"
    )
    parser.add_argument(
        "-f", "--force", action="store_true", help="overwrite what exists, except in importing to a folder"
    )


def run(args: argparse.Namespace) -> int:
    (first, *others), target = args.sources, Path(args.target)
    is_named_a_folder = args.target.endswith(("/", os.sep))
    is_named_a_file = target.suffix.lower() in WRITTEN and not is_named_a_folder
    is_one = not (others or first.is_dir()) and ((is_named_a_file and not target.is_dir()) or not is_export(first))
    if is_one and (is_named_a_file or not (args.to or is_named_a_folder or target.is_dir())):
        if args.to and target.suffix.lower() != f".{args.to}":
            raise ChatError(f"{target} does not end in .{args.to}. Leave out --to, or name a folder.")
        convert_file(first, target, _say, force=args.force, write=partial(_write, first))
        return 0
    if not target.is_dir() and (is_named_a_file or target.exists()):
        raise ChatError(f"{target} names a file, and this makes several. End the command with a folder for them.")
    return _convert_all(args.sources, target, args.to, args.force)


def _convert_all(sources: Sequence[Path], folder: Path, form: str | None, force: bool) -> int:
    jobs: dict[str, _Job] = {}
    failed = written = 0
    for source in sources:
        try:
            for job in _jobs(source, folder):
                jobs.setdefault(os.path.realpath(job.source), job)
        except OSError as error:
            failed += 1
            _say(f"{source} cannot be read: {error.strerror}.")
    jobs = {key: job for key, job in jobs.items() if not (job.was_found and _is_needless(job.source, form))}
    if not (jobs or failed):
        raise ChatError(f"There is nothing to convert in {', '.join(map(str, sources))}.")
    taken = dict.fromkeys(jobs, "is one of the files to convert")
    for job in jobs.values():
        try:
            if is_export(job.source):
                failed += not _import(job, form)
            else:
                _convert(job, form, force, taken)
                written += 1
        except (ChatError, OSError) as error:
            failed += 1
            _say(_about(job.source, str(error)))
    if written or (failed and len(jobs) > 1):
        print(f"Files written to {printable(str(folder))}: {written:,}.{f' Failed: {failed:,}.' * bool(failed)}")
    return 1 if failed else 0


def _jobs(source: Path, folder: Path) -> Iterator[_Job]:
    if not source.is_dir():
        yield _Job(source, folder)
        return
    # An output folder inside the input holds an earlier run's files.
    inner = folder.resolve() if source.resolve() in folder.resolve().parents else None
    for path in chats_under(source, [".chat.md", ".ipynb", ".jsonl", *_EXPORTS]):
        if inner not in path.resolve().parents:
            yield _Job(path, folder / path.parent.relative_to(source), was_found=True)


def _is_needless(source: Path, form: str | None) -> bool:
    if source.suffix.lower() in _EXPORTS:
        return form not in (None, "md") or not is_export(source)
    return source.suffix.lower() == f".{form}"


def _convert(job: _Job, form: str | None, force: bool, taken: dict[str, str]) -> None:
    source = job.source
    form = form or ("ipynb" if source.suffix.lower() == ".md" else "md")
    target = job.folder / f"{source.stem.removesuffix('.chat')}{_FORMS[form]}"
    if why := taken.get(real := os.path.realpath(target)):
        raise ChatError(f"{source} was not converted: {target} {why}. Convert it alone, or choose with --to.")
    if not source.exists():
        raise ChatError(f"{source} does not exist. Check its name and the working folder.")
    if source.suffix.lower() in READ:
        job.folder.mkdir(parents=True, exist_ok=True)
    convert_file(source, target, lambda said: _say(_about(source, said)), force=force, write=partial(_write, source))
    taken[real] = f"was just made from {source}"


def _write(source: Path, target: Path, data: bytes) -> None:
    """A chat or a notebook that is overwritten is kept, and a page can be made again."""
    if target.suffix.lower() == ".html" or not target.is_file():
        write_atomically(target, data)
        return
    try:
        if (before := target.read_bytes()) == data:
            return
        backups.replace(target, before, data)
    except OSError:
        write_atomically(target, data)
        _say(f"{target} was overwritten, and no copy of it could be kept.")
        return
    if source.suffix.lower() == target.suffix.lower():
        undo = f"chatmd proofread --undo {shlex.quote(str(target))}"
        _say(f"{target} is now a copy of {source}. To take that back: {undo}")


def _import(job: _Job, form: str | None) -> bool:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from chatmd_jupyter.convert.imports.exports import import_export

    if form not in (None, "md"):
        raise ChatError(f"{job.source} is an export. Convert it to a folder of chats first, and then that folder.")
    columns = ("Importing", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=None)
        done = import_export(job.source, job.folder, _say, lambda at, of: bar.update(task, completed=at, total=of))
    if done is None:
        if job.was_found:
            return True
        raise ChatError(f"{job.source} holds no conversations of ChatGPT or Claude.ai that can be read.")
    for problem in done.problems:
        _say(problem)
    print(printable(f"Chats from {job.source} in {job.folder}: {done}"))
    return not done.problems


def _about(source: Path, message: str) -> str:
    return message if message.startswith(str(source)) else f"{source}: {message}"


def _say(message: str) -> None:
    print(f"chatmd: {printable(message)}", file=sys.stderr)
