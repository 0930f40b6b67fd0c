"""Fetch a turn's key from Colab's secrets on the caller's thread, since only a kernel's main thread may ask."""

from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from chatmd_jupyter import config
from chatmd_jupyter.config import colab
from chatmd_jupyter.config.keys import find_key
from chatmd_jupyter.document.preamble import settings_of
from chatmd_jupyter.document.turns import OpenTurn
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.job import Job
from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.engine.preparing.settings import chooser, settled
from chatmd_jupyter.errors import ChatError


async def fetch_secret(job: Job[Any], asked: OpenTurn, call: Options, host: Host) -> None:
    def fetch() -> None:
        with suppress(ChatError):  # The turn meets it again, and tells of it.
            settings = config.load()
            options, _ = settled(call, host.choices(asked.document), asked, settings)
            find_key(chooser(options, settings_of(asked.document.preamble), settings)())

    async def on_the_callers_loop() -> None:
        fetch()

    def errand() -> Coroutine[Any, Any, None] | None:
        """For a caller who awaits the turn, an errand runs on some other thread, and a coroutine on the caller's."""
        if not colab.can_ask():
            return on_the_callers_loop()
        fetch()
        return None

    if colab.is_here():
        await job.errand(errand)
