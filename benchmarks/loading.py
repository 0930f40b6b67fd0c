"""`%load_ext` in a new kernel, from the request to the reply."""

import os
import sys
import time
from collections.abc import Iterator

from jupyter_client.manager import KernelManager

from benchmarks.results import Row, in_turns
from benchmarks.stage import Stage


def measure(stage: Stage) -> Iterator[Row]:
    (ours,), (theirs,) = in_turns(
        stage.repeats,
        lambda: [_load(stage, sys.executable, "chatmd_jupyter", "chat")],
        lambda: [_load(stage, str(stage.peer_python), "jupyter_ai_magic_commands", "ai")],
    )
    yield Row("`%load_ext`", ours, "Jupyter AI's magics", theirs, 1 / 25)


def _load(stage: Stage, python: str, extension: str, magic: str) -> float:
    manager = KernelManager()
    assert manager.kernel_spec is not None
    manager.kernel_spec.argv[0] = python
    manager.start_kernel(cwd=str(stage.home), env={**os.environ, **stage.environment})
    client = manager.blocking_client()

    def run(code: str) -> float:
        start = time.perf_counter()
        reply = client.execute(code, reply=True, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        return time.perf_counter() - start

    try:
        client.start_channels()
        client.wait_for_ready(60)
        run("pass")
        seconds = run(f"%load_ext {extension}")
        run(f"assert get_ipython().find_cell_magic({magic!r})")
        return seconds
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
