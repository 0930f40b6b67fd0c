"""Named models and other settings from `chatmd.toml`, and the choice of a model for one request."""

from chatmd_jupyter.config.choice import Model, NoModelError, choices, choose
from chatmd_jupyter.config.loading import load, user_file
from chatmd_jupyter.config.schema import EFFORTS, PROVIDERS, Entry, Limits, McpServer, Settings

__all__ = [
    "EFFORTS",
    "PROVIDERS",
    "Entry",
    "Limits",
    "McpServer",
    "Model",
    "NoModelError",
    "Settings",
    "choices",
    "choose",
    "load",
    "user_file",
]
