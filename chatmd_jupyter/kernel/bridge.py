"""The kernel's end of a call from JupyterLab; `labextension/src/bridge.ts` is the other end.

A call is a silent execute request whose metadata names an operation in `ops/`. Answers travel as display data of that
request, and questions on the stdin channel, because nothing else reaches a kernel while it is busy.
"""

import _thread
import json
import threading
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from chatmd_jupyter.errors import ChatError

MIME_TYPE = "application/vnd.chatmd.bridge+json"


@dataclass(frozen=True)
class Call:
    shell: InteractiveShell
    args: dict[str, Any]

    def send(self, message: Any) -> None:
        """Hand a JSON value to the caller while the operation goes on."""
        self.shell.display_pub.publish({MIME_TYPE: {"message": message}})

    def ask(self, question: Any, timeout: float | None = None) -> Any:
        """Wait for the caller's JSON answer. Stop, or `timeout` seconds of silence, raises KeyboardInterrupt."""
        timer = threading.Timer(timeout or 0, _thread.interrupt_main)
        if timeout is not None:
            timer.start()
        try:
            return json.loads(input(json.dumps(question)))
        finally:
            timer.cancel()


def request_metadata(shell: InteractiveShell) -> dict[str, Any]:
    """The metadata of the execute request that is running; empty in a terminal."""
    kernel = getattr(shell, "kernel", None)
    return dict(kernel.get_parent().get("metadata") or {}) if kernel else {}


def serve() -> None:
    """Run the operation that the current execute request names."""
    shell = get_ipython()
    assert shell is not None
    request = request_metadata(shell)["chatmd"]
    module, _, function = request["op"].partition(".")
    try:
        operation = getattr(import_module(f"{__package__}.ops.{module}"), function)
        outcome = {"result": operation(Call(shell, request["args"]))}
    except (ChatError, OSError) as error:
        outcome = {"error": str(error)}
    except KeyboardInterrupt:
        outcome = {"error": "Stopped.", "stopped": True}
    shell.display_pub.publish({MIME_TYPE: outcome})
