"""Ask a local model, which a child of this Python fetches, loads and serves.

In a child, Stop ends a download at once, llama.cpp's log stays out of the notebook, and a model that crashes or
exhausts memory does not take the user's kernel along.
"""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from chatmd_jupyter.config import Abilities, Entry, Model, Provider
from chatmd_jupyter.config.choice import INSTALL_LOCAL, has_local_extra
from chatmd_jupyter.errors import RUN_SETUP, ProviderError
from chatmd_jupyter.messages import Notice, ProviderEvent, Request, Status
from chatmd_jupyter.providers import hosted, presets
from chatmd_jupyter.providers.faults import last_lines, quotable
from chatmd_jupyter.providers.placeholders import without_tools
from chatmd_jupyter.providers.processes import DETACHED

DEFAULT_MAX_TOKENS = 1024

_STARTER = "HuggingFaceTB/SmolLM2-"
_STARTER_NOTICE = (
    "This is a small starter model that runs on your machine, and it is often wrong. "
    f"For a better one choose Add model in a chat's model picker, or {RUN_SETUP}."
)
# With llama.cpp's usual sampling a model this small wanders off or goes round in circles.
_STARTER_SAMPLING = {"temperature": 0.3, "repeat_penalty": 1.1}
_LAUNCH = f"import sys; sys.path.append(sys.argv[1]); from {__package__}.worker import main; main()"
_POLL_SECONDS = 0.05


class _Worker:
    """`news` is the child's latest line: a status, its address once it serves, or an error."""

    def __init__(self, name: str, context_tokens: int | None) -> None:
        self.key = secrets.token_hex(24)
        self.users = 0
        self.news: dict[str, Any] = {}
        self.over = False
        # -P keeps the current folder, which may hold anybody's files, off the child's import path.
        command = [sys.executable, "-P", "-c", _LAUNCH, str(Path(__file__).parents[3])]
        order = json.dumps({"name": name, "context_tokens": context_tokens, "key": self.key})
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by _listen
        # Threads that spin while they wait make generation several times slower once the user's own code is running.
        environment = {"OMP_WAIT_POLICY": "passive", **os.environ}
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=environment, **DETACHED
        )
        threading.Thread(target=self._listen, args=(order,), name="chatmd-local", daemon=True).start()

    def end(self) -> None:
        self.over = True
        self._process.kill()

    def _listen(self, order: str) -> None:
        with suppress(OSError), self._log, self._process as process:
            assert process.stdin and process.stdout
            # The pipe stays open: its closing is how the child learns that we are gone.
            process.stdin.write(f"{order}\n".encode())
            process.stdin.flush()
            for line in process.stdout:
                with suppress(ValueError):
                    self.news = json.loads(line)
            status = process.wait()
            if "error" not in self.news:
                cause = f"exit status {status}: {quotable(last_lines(self._log))}".rstrip(": ")
                cure = "Check that the file is a whole GGUF model, and that it fits in memory."
                self.news = {"error": f"The local model could not be run ({cause}). {cure}", "fault": "server"}
        self.over = True


_workers: dict[tuple[str, int | None], _Worker] = {}


async def stream(model: Model, request: Request) -> AsyncGenerator[ProviderEvent | None, None]:
    _require_extra()
    worker = _worker_for(model)
    worker.users += 1
    try:
        shown = None
        while "url" not in (news := worker.news):
            if "error" in news:
                worker.end()
                raise ProviderError(news["error"], news["fault"])
            if worker.over and news is worker.news:
                raise ProviderError("The local model's process ended before it was ready. Ask again.", "server")
            yield Status(news["status"], news["progress"]) if news and news is not shown else None
            shown = news
            await asyncio.sleep(_POLL_SECONDS)
        if model.name.startswith(_STARTER):
            yield Notice(_STARTER_NOTICE)
            if request.tools:
                yield Notice("The starter model cannot call tools.")
                if request.schema:  # Tools would cost it the grammar.
                    request = without_tools(request)
        async with aclosing(hosted.stream(_as_served(model, news["url"], worker.key, request), request)) as events:
            async for event in events:
                yield event
    finally:
        worker.users -= 1
        if not worker.users and "url" not in worker.news:
            worker.end()


def _worker_for(model: Model) -> _Worker:
    index = (model.name, model.context_tokens)
    if index not in _workers or _workers[index].over:
        # A model can take gigabytes, so those that nobody is using make room.
        for other in [other for other, worker in _workers.items() if not worker.users]:
            _workers.pop(other).end()
        _workers[index] = _Worker(*index)
    return _workers[index]


def _as_served(model: Model, url: str, key: str, request: Request) -> Model:
    sampling = dict(_STARTER_SAMPLING) if model.name.startswith(_STARTER) else {}
    if request.temperature is not None:
        sampling.pop("temperature", None)
    extra = {"return_progress": True, **sampling, **model.entry.extra}
    entry = Entry("openai", model.name, url, prefill=model.entry.prefill is not False, extra=extra)
    limit = model.max_tokens or DEFAULT_MAX_TOKENS
    return replace(model, service=presets.OPENAI, base_url=url, entry=entry, key=key, max_tokens=limit)


def _require_extra() -> None:
    if not has_local_extra():
        raise ProviderError(f"The local provider is not installed. Run: {INSTALL_LOCAL}")


def _facts(model: Model) -> dict[str, str]:
    _require_extra()
    return {"runs": "in a child process, with llama.cpp"}


async def _starters(model: Model) -> list[str]:
    return [f"{_STARTER}135M-Instruct"]


LOCAL = Provider(
    name="local",
    is_free=True,
    title="A model on this machine, with no key",
    stream=stream,
    abilities=Abilities(tools=True, schemas=True, temperature=True, prefill=True, context_tokens=8192),
    default_model=f"{_STARTER}360M-Instruct",
    settings=("extra", "prefill"),
    hint="Name a .gguf file or a hub repository. The default is a small starter model, a download of 724 MB.",
    list_models=_starters,
    facts=_facts,
)
