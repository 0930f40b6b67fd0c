"""The `chatmd` command as a process of its own."""

import subprocess
import sys
import threading

from support.lab import until

CHATMD = [sys.executable, "-m", "chatmd_jupyter"]
_LOUD_PROGRAM = """
from mcp.server import MCPServer
server = MCPServer("loud")
@server.tool()
def shout(word: str) -> str: return word.upper()
server.run()
"""
#: The settings of an MCP server with the one tool `loud__shout`.
LOUD = {"loud": {"command": sys.executable, "args": ["-c", _LOUD_PROGRAM]}}


class Command:
    """A running `chatmd`, whose output so far is in `out` and `err`."""

    def __init__(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen([*CHATMD, *map(str, args)], encoding="utf-8", **pipes, **options)
        self.out = self.err = ""
        self._readers = [threading.Thread(target=self._read, args=(name,), daemon=True) for name in ("out", "err")]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.wait()

    def _read(self, name):
        with getattr(self.process, f"std{name}") as pipe:
            for line in pipe:
                setattr(self, name, getattr(self, name) + line)

    def says(self, text, times=1):
        """Wait until standard error holds `text`."""
        until(lambda: self.err.count(text) >= times or self.process.poll() is not None, timeout=60)
        assert self.err.count(text) >= times, self.err
        return self

    def wait(self):
        code = self.process.wait(120)
        for reader in self._readers:
            reader.join()
        return code


def holds(path, text):
    """Wait until the file holds `text`."""
    until(lambda: path.exists() and text.encode() in path.read_bytes(), timeout=60)
