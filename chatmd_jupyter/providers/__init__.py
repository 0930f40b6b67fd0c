"""Messages in, events out: `stream` is the one way to ask any model."""

from chatmd_jupyter.providers.streaming import stream, warm

__all__ = ["stream", "warm"]
