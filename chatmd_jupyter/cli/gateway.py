"""`chatmd gateway`: serve a class until the hub, or a signal, says stop."""

import argparse
import asyncio
import gc
import logging
import os
import signal
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from chatmd_jupyter.config.checking import check_url
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.hub.settings import Course, read_course

_POLL_SECONDS = 0.2
log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("settings", type=Path, metavar="SETTINGS", help="a TOML file with the models and the budgets")
    parser.add_argument("--listen", metavar="URL", help="such as http://0.0.0.0:10101 (default: what the hub says)")
    parser.add_argument("--check", action="store_true", help="check the settings, keys, prices and database, and end")
    parser.add_argument("--with-parent", action="store_true", help="stop when the process that started it has ended")


def run(args: argparse.Namespace) -> int:
    parent = os.getppid() if args.with_parent else None
    if not all(map(find_spec, ("aiohttp", "jupyterhub"))):
        raise ChatError('The gateway needs its extra: pip install "chatmd-jupyter[gateway]"')
    course = read_course(args.settings)
    if args.check:
        asyncio.run(_check(course))
        return 0
    check_url(url := args.listen or os.environ.get("JUPYTERHUB_SERVICE_URL") or "http://127.0.0.1:10101", "--listen")
    if urlsplit(url).scheme != "http":
        raise ChatError("The gateway itself speaks plain HTTP. Give --listen an http:// address, behind your proxy.")
    logging.basicConfig(format="[%(levelname).1s %(asctime)s chatmd gateway] %(message)s")
    log.setLevel(logging.INFO)
    (import_module("uvloop") if find_spec("uvloop") else asyncio).run(_serve(course, url, parent))
    return 0


async def _check(course: Course) -> None:
    from chatmd_jupyter.hub.database import Database
    from chatmd_jupyter.hub.models import described

    for scope, budget in course.budgets.items():
        amounts = [(budget.daily, "a day"), (budget.total, "in all")]
        limits = " and ".join(f"{price(amount)} {period}" for amount, period in amounts if amount is not None)
        print(f"budget of {scope}: {limits or 'no limit'}", flush=True)
    Database(course).try_out()
    async for line in described(course):
        print(line, flush=True)


async def _serve(course: Course, url: str, parent: int | None) -> None:
    from chatmd_jupyter.hub.server import serving

    stopped, address = asyncio.Event(), urlsplit(url)
    with suppress(NotImplementedError):  # Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    async with serving(course, address.hostname, address.port or 80) as page:
        # A full collection of all that was imported would hold up every stream.
        gc.freeze()
        gc.set_threshold(20_000)
        log.info("Serving %s at %s. The teacher's page is %s on the hub.", ", ".join(course.models), url, page)
        # A hub that is killed leaves its services running. This one would keep the port, and spend by old settings.
        while not stopped.is_set() and parent in (None, os.getppid()):
            await asyncio.sleep(_POLL_SECONDS)
