"""The errors that a user is meant to read: each message names the cause and the cure, and needs no traceback."""

from typing import Literal

ProviderFault = Literal[
    "auth", "not_found", "unreachable", "rate_limit", "server", "context", "prefill", "stalled", "cut", "request"
]


class ChatError(Exception):
    """Something that the user can mend."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class ProviderError(ChatError):
    """A request to a model failed."""

    def __init__(self, message: str, fault: ProviderFault = "request") -> None:
        super().__init__(message)
        self.fault = fault
