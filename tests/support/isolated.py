"""Run Python in a network namespace that has only loopback, so that nothing it starts can reach another host."""

import fcntl
import os
import socket
import struct
import sys
from importlib.util import find_spec
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def command(*arguments):
    return ["unshare", "--map-root-user", "--net", sys.executable, "-P", __file__, *map(str, arguments)]


def bundled_claude():
    """The program inside the claude-agent-sdk wheel. It is handed out only where it has nowhere to call."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    return Path(find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"


def claude_environment(server):
    return {
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_API_KEY": "dummy-key-for-the-scripted-server",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


if __name__ == "__main__":
    with socket.socket() as probe:
        fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
