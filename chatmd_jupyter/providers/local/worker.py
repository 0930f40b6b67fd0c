"""The child process: reads one order, reports progress as JSON lines, and serves the model until its parent is gone."""

import json
import os
import sys
import threading
from typing import Any

from chatmd_jupyter.errors import ProviderError
from chatmd_jupyter.providers.local.fetching import gguf_file


def main() -> None:
    # Libraries print as they please, so the parent's pipe moves out of their reach.
    parent = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    order = json.loads(sys.stdin.readline())
    watch = threading.Thread(target=_end_with_parent, args=(os.dup(0),), daemon=True)
    # On Windows, loading a library blocks while another thread reads the standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    watch.start()

    def tell(**news: Any) -> None:
        print(json.dumps(news), file=parent, flush=True)

    def report(status: str, progress: float | None) -> None:
        tell(status=status, progress=progress)

    try:
        path = gguf_file(order["name"], report)
    except ProviderError as error:
        tell(error=str(error), fault=error.fault)
    except OSError as error:
        tell(error=f"{order['name']} cannot be stored: {error}. HF_HOME sets the folder.", fault="request")
    else:
        report(f"Loading {order['name']}", None)
        server = _serve(str(path), order["context_tokens"], order["key"])
        tell(url=f"{server.listening_address}/v1")
        watch.join()


def _end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(0)


def _serve(path: str, context_tokens: int, key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = path
    params.n_ctx = context_tokens
    params.n_batch = params.n_ubatch = 256  # Progress and Stop both wait for the end of a batch.
    params.cache_ram_mib = 512
    params.warmup = False
    params.verbosity = 1
    # The runtime always listens, and any web page or other user could reach it, were it not for the key.
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    return xllamacpp.Server(params)
