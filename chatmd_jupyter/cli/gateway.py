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
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.hub.settings import Course, read_course

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("settings", type=Path, metavar="SETTINGS", help="a TOML file with the models and the budgets")
    parser.add_argument("--listen", metavar="URL", help="such as http://0.0.0.0:10101 (default: what the hub says)")
    parser.add_argument("--check", action="store_true", help="check the settings, keys and prices, and serve nothing")


def run(args: argparse.Namespace) -> int:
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
    (import_module("uvloop") if find_spec("uvloop") else asyncio).run(_serve(course, url))
    return 0


async def _check(course: Course) -> None:
    from chatmd_jupyter.hub.models import described

    async for line in described(course):
        print(line, flush=True)


async def _serve(course: Course, url: str) -> None:
    from chatmd_jupyter.hub.server import serving

    stopped, address = asyncio.Event(), urlsplit(url)
    with suppress(NotImplementedError):  # Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    async with serving(course, address.hostname, address.port or 80) as page:
        # A full collection of all that was imported would hold up every stream.
        gc.freeze()
        gc.set_threshold(20_000)
        log.info("Serving %s at %s. The teacher's page is %s on the hub.", ", ".join(course.models), url, page)
        await stopped.wait()
