"""What importing the package costs and gives."""

import subprocess
import sys

import chatmd_jupyter as cm


def test_every_public_name_resolves():
    assert [getattr(cm, name).__name__ for name in cm.__all__] == cm.__all__


def test_importing_the_package_and_reading_a_file_loads_no_heavy_library():
    program = "import sys, chatmd_jupyter as cm; cm.loads('# %% user'); cm.Chat(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {"anthropic", "openai", "IPython", "mcp", "nbformat", "pydantic", "numpy"} & set(loaded) == set()
