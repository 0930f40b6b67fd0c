"""Imports the engine and the chosen model's SDK in the background, while the user types the first question."""

import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

# Long enough for the cell that asked for this to finish before the imports compete with it.
DELAY = 0.05


@cache
def warm_up_soon(*modules: str) -> None:
    timer = threading.Timer(DELAY, warm_up, modules)
    timer.name, timer.daemon = "chatmd-warm-up", True
    timer.start()


def warm_up(*modules: str, model: str | None = None) -> None:
    """`modules` are the kernel's, and `model` is the one that a chat names."""
    # Whatever fails here fails again at the first question, where it can be told.
    with suppress(Exception):
        from chatmd_jupyter import config, providers

        for module in modules:
            import_module(f"{__package__}.{module}")
        providers.warm(config.choose(config.load(), file_model=model))
        import_module("bs4")  # For reading files.
