"""What a notebook's `%%chat` cells hold, in all its threads.

This reads the saved outputs themselves. A notebook made into a chat has lost the compared replies, and has gained the
turns of the files that it loads.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chatmd_jupyter.context.instructions import system_prompt
from chatmd_jupyter.convert.notebooks.magic_cells import saved_turns
from chatmd_jupyter.document.cells import joined
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.report.tally import Tally, of_reply, total
from chatmd_jupyter.stores.cells import magic_line
from chatmd_jupyter.stores.cells.threads import Threads, commands_in, has_reply, with_line_options

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Asked:
    """A cell's saved turn, or only its options if it has none, and the system prompt that holds for it."""

    saved: Json
    system: str


def asked_in(notebook: Json, load: Callable[[str], Document]) -> tuple[list[Asked], str]:
    """Each question, and the system prompt that one more would get. `load` reads a file that `%chat load` names."""
    threads, asked = Threads(), []
    for cell in notebook["cells"]:
        source = joined(cell["source"]) if cell["cell_type"] == "code" else ""
        for statement in commands_in(source, load):
            threads.take(statement)
        for saved in [with_line_options(saved, source) for saved in saved_turns(cell)] or _unanswered(source):
            threads.take(saved)
            asked.append(Asked(saved, _system(threads, str(saved.get("thread", "")))))
    return asked, _system(threads, "")


def of_turns(turns: list[Json]) -> Tally:
    tallies: list[Tally] = []
    #: For each thread, where its last reply is among the tallies.
    latest: dict[str, int] = {}
    for saved in filter(has_reply, turns):
        thread = str(saved.get("thread", ""))
        if saved.get("continues") and thread in latest:
            # A continuation's output holds the whole reply again, with its totals.
            tallies[latest[thread]] = Tally(first=tallies[latest[thread]].first)
        else:
            tallies += Tally(turns=1), *_replies(saved.get("previous") or {})
        if not saved.get("aside"):
            latest[thread] = len(tallies) + saved.get("kept", 0)
        tallies += _replies(saved)
    return total(tallies)


def _replies(saved: Json) -> Iterator[Tally]:
    for reply in saved.get("replies") or ():
        yield of_reply([reply.get("record") or {}]) if reply.get("steps") else Tally()


def _unanswered(source: str) -> list[Json]:
    with suppress(ChatError):
        if (cut := magic_line.split_cell(source)) is None or cut[0].summary:
            return []
        return [cut[0].saved_options | {"aside": cut[0].dry_run or cut[0].saved_options.get("aside")}]
    return [{"aside": True}]


def _system(threads: Threads, name: str) -> str:
    own, start = threads.system_of(name), threads[name].start
    return system_prompt([Block.new("system", own.text if own else ""), *(start.document.blocks if start else ())])
