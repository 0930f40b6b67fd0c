"""Each speed target, measured beside its peer in one run. `docs/performance.md` gives the method."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# The scripted model and the drivers of JupyterLab are the tests' own.
sys.path.insert(0, str(ROOT / "tests"))
