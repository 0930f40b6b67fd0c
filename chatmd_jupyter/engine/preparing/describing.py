"""Takes the snapshots of a turn's variables.

A reply that was saved or recorded may have seen them in other words: in or out of private mode, or before there were
profiles. It still answers the prompt if those words would be the same today.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from chatmd_jupyter import config
from chatmd_jupyter.context.descriptions.result import Description, Detail
from chatmd_jupyter.context.snapshots import LINKED, Describe, Wanted, described, wanted_variables, with_snapshots
from chatmd_jupyter.document.turns import OpenTurn
from chatmd_jupyter.errors import ChatError

Run = Callable[[Callable[[], Any]], Awaitable[Any]]
IsMissed = Callable[[OpenTurn], bool]
_DETAILS: tuple[Detail, ...] = ("first edition", "full", "private")


async def with_variables(
    asked: OpenTurn, describe: Describe, run: Run, folder: Path | None, is_missed: IsMissed, of_edit: Sequence[str]
) -> OpenTurn:
    """`run` may touch the user's objects. `is_missed` says whether an earlier reply is sought, and none fits a turn."""

    async def take(detail: Detail) -> Any:
        return await run(partial(described, wanted_variables(asked.document.blocks, detail, of_edit), describe))

    async def misses(found: Mapping[Wanted, Description]) -> bool:
        return await asyncio.to_thread(lambda: is_missed(with_snapshots(asked, found, None)))

    if not wanted_variables(asked.document.blocks, "full", of_edit):
        return asked
    usual: Detail = "private" if (await asyncio.to_thread(config.load)).is_private else "full"
    if (found := await take(usual)) is None:
        return asked
    if any(one.key == LINKED for one in found) and await misses(found):
        for detail in (detail for detail in _DETAILS if detail != usual):
            with suppress(ChatError):  # What cannot be described in that way, no reply has seen so.
                if not await misses(other := await take(detail)):
                    found = other
                    break
    return await asyncio.to_thread(with_snapshots, asked, found, folder)
