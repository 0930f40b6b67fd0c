"""`chatmd rows`: one prompt over every row of a file."""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from chatmd_jupyter.cli.turn_flags import add_model_flags, model_options, positive
from chatmd_jupyter.control_codes import visible
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.rows.fields import Field, cells_of, fields_of
from chatmd_jupyter.rows.journal import journal_path, opened
from chatmd_jupyter.rows.order import INTERRUPTED, Asking, Order, prompt_or_file
from chatmd_jupyter.rows.result import SHOWN, beside, in_words, remarks
from chatmd_jupyter.rows.tables.files import KINDS, Csv, TableFile
from chatmd_jupyter.rows.template import names_in
from chatmd_jupyter.storage.atomic import move_into_place, staged


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="IN", help="a .csv, .tsv, .parquet or .jsonl file")
    add("target", type=Path, metavar="OUT", help="its copy with the answers added, of the same kind")
    add("-p", "--prompt", required=True, metavar="TEXT_OR_CHAT", help="text with {column} in it, or a .chat.md file")
    typed = parser.add_mutually_exclusive_group()
    typed.add_argument("--schema", type=Path, metavar="FILE", help="a JSON Schema for the answers")
    typed.add_argument("--choices", metavar="A,B,C", help="the only answers allowed")
    add("-d", "--delimiter", metavar="CHAR", help="what parts a CSV's cells: a character, or tab (default: guessed)")
    add("--image", action="append", default=[], metavar="COLUMN", help="a column of pictures; may be repeated")
    add("-j", "--jobs", type=positive, default=Order.jobs, metavar="N", help="the most requests in flight (default: 8)")
    add("--journal", metavar="FILE", help="where answers are kept for the next run (default: OUT.sqlite)")
    add("--trial", type=positive, metavar="N", help="print N rows' answers and the cost of all, and write no OUT")
    add("--max-cost", type=float, metavar="DOLLARS", help="the most that this run may spend")
    add("--batch", action="store_true", help="use the service's batch API: half the price, within a day")
    add("-f", "--force", action="store_true", help="overwrite OUT")
    add_model_flags(parser)


def run(args: argparse.Namespace) -> int:
    prompt, target = prompt_or_file(args.prompt), args.target
    table = _table(args, prompt)
    _require_free(args)
    options = replace(model_options(args), schema=_schema(args))
    order = Order(prompt, options, tuple(args.image), args.jobs, args.trial, batch=args.batch)
    kept_in = journal_path(args.journal or f"{target}.sqlite")
    if kept_in and kept_in.resolve() in (target.resolve(), args.source.resolve()):
        raise ChatError("The journal must be a file of its own. Choose another name for it.")
    with opened(kept_in) as journal:
        (asking := Asking(order, table, journal)).wait()
        assert asking.plan is not None
        tally = asking.tally
        is_whole = tally.done == tally.rows and tally.stopped != INTERRUPTED
        if args.trial:
            _print_trial(asking)
        elif is_whole:
            _require_free(args)
            _write(table, target, asking)
        said = [
            *table.remarks,
            *tally.notices,
            *remarks(tally.stopped, tally.rows - tally.done, asking.estimate, tally.model),
        ]
        if tally.errors and is_whole:
            failed = ((at, cells[-1]) for at, cells in enumerate(_added(asking), 1) if cells[-1])
            said += (f"Row {at}: {error}" for at, error in islice(failed, SHOWN))
            if not args.trial:
                said.append("To ask only the failed rows again, repeat the command with --force.")
    if not is_whole:
        said.append(f"{target} was not written. The same command carries on from {journal.path}.")
    for line in said if asking.bar.shown and tally.began else [str(tally), *said]:
        print(visible(line), file=sys.stderr)
    return 130 if tally.stopped == INTERRUPTED else int(bool(tally.errors) or not is_whole)


def _print_trial(asking: Asking) -> None:
    """A line of JSON for each row. In a terminal, the row itself stands before it."""
    for at, (row, cells) in enumerate(zip(asking.rows(), _added(asking), strict=True), 1):
        if row.key or row.problem:
            answer = json.dumps(cells[:-1] if cells[-1] is None else cells[-1], ensure_ascii=False)
            print(visible(beside(at, in_words(row.cells), answer) if sys.stdout.isatty() else answer))


def _require_free(args: argparse.Namespace) -> None:
    if args.target.exists() and not (args.force or args.trial):
        raise ChatError(f"{args.target} exists. --force overwrites it, and asks nothing that the journal holds.")


def _table(args: argparse.Namespace, prompt: str | Path) -> TableFile:
    source, target = args.source, args.target
    if (kind := KINDS.get(source.suffix.lower())) is None:
        raise ChatError(f"{source.name} is of no kind that can be read: {', '.join(KINDS)}. Save it as one of those.")
    if KINDS.get(target.suffix.lower()) is not kind:
        raise ChatError(f"OUT is a copy of IN with more columns, so its name must end in {source.suffix} too.")
    if target.exists() and source.samefile(target):
        raise ChatError(f"{target} is the input. Choose another name.")
    if target.is_dir() or not os.access(target.absolute().parent, os.W_OK):
        raise ChatError(f"{target} cannot be written. Name a file in a folder that exists.")
    delimiter = "\t" if args.delimiter in ("tab", "\\t") else args.delimiter
    if delimiter is not None and (kind is not Csv or len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ChatError("--delimiter is for a CSV, and takes one character other than a quote, or the word tab.")
    if kind is not Csv:
        return kind(source)
    if isinstance(prompt, Path):
        prompt = prompt.read_text("utf-8", "replace") if prompt.is_file() else ""
    return Csv(source, delimiter, {*names_in(prompt), *args.image})


def _schema(args: argparse.Namespace) -> Any:
    if args.choices is not None:
        if len(choices := [*dict.fromkeys(filter(None, map(str.strip, args.choices.split(","))))]) < 2:
            raise ChatError("--choices needs at least two answers, with commas between them.")
        return {"type": "string", "enum": choices}
    try:
        return args.schema and json.loads(args.schema.read_bytes())
    except ValueError as error:
        raise ChatError(f"{args.schema} is not valid JSON ({error}). It must hold a JSON Schema.") from None


def _added(asking: Asking) -> Iterator[Sequence[Any]]:
    assert asking.plan is not None
    for outcome in map(asking.outcome, asking.rows()):
        yield [*cells_of(outcome.value, asking.plan.schema), outcome.error]


def _write(table: TableFile, target: Path, asking: Asking) -> None:
    assert asking.plan is not None
    taken, fields = list(table.columns), []
    for field in [*fields_of(asking.plan.schema), Field("error", "string")]:
        while field.name in taken:
            field = replace(field, name=f"{field.name}_new")
        taken.append(field.name)
        fields.append(field)
    with staged(target, b"") as copy:
        table.write(copy, fields, _added(asking))
        move_into_place(copy, target)
