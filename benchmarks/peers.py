"""The peers' own environment, so that nothing of theirs changes ours."""

import os
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

from benchmarks import ROOT

PEERS = ("jupyter-ai-magic-commands", "chatlas", "jupytext")
FOLDER = ROOT / ".cache" / "peers"
# Without this, importing Jupyter AI's litellm downloads a price list, and the network would be counted against it.
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def install() -> Path:
    """Their Python. It has the same kernel as ours. Delete the folder to get the peers' newest releases."""
    python = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = [*PEERS, *(f"{name}=={version(name)}" for name in ("ipykernel", "ipython", "ipywidgets"))]
    stamp = FOLDER / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        print(f"Installing the peers in {FOLDER}. This takes a few minutes, once.", file=sys.stderr)
        venv.create(FOLDER, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        stamp.write_text("\n".join(wanted))
    return python


def versions(python: Path) -> list[str]:
    code = f"from importlib.metadata import version\nfor name in {PEERS}: print(name, version(name))"
    return subprocess.check_output([python, "-c", code], text=True).splitlines()
