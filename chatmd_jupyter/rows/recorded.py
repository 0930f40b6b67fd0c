"""Rows in a recording, where each is a conversation of its own."""

from collections.abc import Iterable, Iterator

from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.record import now
from chatmd_jupyter.engine import recording
from chatmd_jupyter.engine.preparing.prepare import as_recorded
from chatmd_jupyter.errors import RUN_SETUP, ChatError
from chatmd_jupyter.rows.attempt import Attempt, verdict
from chatmd_jupyter.rows.journal import Answer, Journal
from chatmd_jupyter.rows.plan import Plan, Row


def replay(plan: Plan, rows: Iterable[Row], journal: Journal) -> set[str]:
    """Answer what the recording holds, and return the keys. Raises ChatError if no live model may do the rest."""
    options, folder, played = plan.prepared.options, plan.prepared.home.folder, set[str]()
    assert options.replay is not None
    tape = recording.Recording(options.replay)
    for key, blocks in _conversations(plan, rows):
        if journal.find(key):
            continue
        if reply := tape.reply_to(blocks, folder, options.model, plan.schema.digest if plan.schema else None):
            error, _ = verdict(Attempt(reply[-1].text, reply[-1].record.get("stop", "end")), plan.schema)
            journal.keep(key, Answer(reply[-1].text, error), None)
            played.add(key)
        elif options.strict or plan.model is None or not (tape.path.exists() or tape.path == options.record):
            cure = "" if plan.model else f", and no live model is set up. To add one, {RUN_SETUP}"
            raise ChatError(f"A row is not in the recording{cure}. {tape.difference(blocks, folder)}")
    return played


def record(plan: Plan, rows: Iterable[Row], journal: Journal, played: set[str]) -> None:
    options = plan.prepared.options
    assert options.record is not None
    typed = {"schema": plan.schema.digest} if plan.schema else {}
    for key, blocks in _conversations(plan, rows):
        if plan.model and key not in played and (answer := journal.find(key)) and answer.error is None:
            told = {"model": plan.model.label, "stop": "end", "time": now(), **typed}
            reply = Block.new("assistant", answer.text, record=told)
            recording.record(options.record, blocks, [reply], plan.prepared.home.folder, "")


def _conversations(plan: Plan, rows: Iterable[Row]) -> Iterator[tuple[str, list[Block]]]:
    if plan.form.template.images:
        raise ChatError("A recording cannot hold rows with images. Use a journal.")
    *shared, _ = as_recorded(plan.prepared.sources.blocks)
    for row in rows:
        if row.key:
            yield row.key, [*shared, Block.new("user", str(row.cells[0]), record={"literal": True})]
