"""Start and end the child processes of providers, on POSIX and on Windows."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

# Ctrl+C and a kernel interrupt go to the whole process group. Whether they end a child is for us to decide.
if sys.platform == "win32":
    DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    DETACHED: dict[str, Any] = {"start_new_session": True}

_GRACE_SECONDS = 2


def end_tree(process: "subprocess.Popen[bytes]") -> None:
    """End a DETACHED child and what it started. This blocks: it is asked first, so that it can end its own children."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, **DETACHED)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            try:
                process.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
    process.wait()
