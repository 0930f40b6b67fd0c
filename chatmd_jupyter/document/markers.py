"""The lines that give a chat file its structure: markers, and the lines reserved for records and thinking."""

import re
from functools import lru_cache
from typing import Literal, cast, get_args

Role = Literal["system", "user", "assistant", "tool_execute", "python", "python_output", "note", "settings"]
ROLES: tuple[Role, ...] = get_args(Role)

RESERVED = "<!-- chatmd"
THINKING_START = "<!-- chatmd thinking -->"
THINKING_END = "<!-- chatmd /thinking -->"

# Needs re.ASCII, or a long s would count as a letter case of "s".
AFTER_HASH = (
    r"(?:[ \t]*+%%[ \t]*+(?i:user|assistant)| %% (?:(?i:system|tool_execute|settings)|python_output|python|note))"
    r"[ \t]*+(?![^\r\n])"
)

# Starting with a literal, and looking back for the line's start, lets the search skip from hash to hash.
MARKER = re.compile(rf"(#(?<![^\r\n]#){AFTER_HASH})", re.ASCII)


@lru_cache(maxsize=64)
def role_of(marker: str) -> Role:
    return cast(Role, marker.strip("#% \t").lower())
