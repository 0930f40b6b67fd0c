"""The errors that a user is meant to read: each message names the cause and the cure, and needs no traceback."""

from dataclasses import dataclass
from typing import Literal

ProviderFault = Literal[
    "auth", "not_found", "unreachable", "rate_limit", "server", "context", "prefill", "stalled", "cut", "request"
]
#: A notebook that edits cells or asks over rows has not loaded the magics.
RUN_SETUP = "run `chatmd setup` (in a notebook: `%load_ext chatmd_jupyter`, then `%chat setup`)"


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


class Forbidden(ProviderError):
    """A 403. The key may be right: moderation gives one too."""


class InvalidAnswer(ChatError):
    """A reply gave no value of its schema. `text` is what it said, and `problem` what a model could mend in it."""

    def __init__(self, message: str, text: str = "", problem: str = "") -> None:
        super().__init__(message)
        self.text, self.problem = text, problem


@dataclass(frozen=True, slots=True)
class FormatWarning:
    line: int
    message: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


def size_in_words(size: int) -> str:
    return f"{round(size / 2**20, 1):g} MB" if size >= 2**20 else f"{size:,} bytes"
