"""The settings above the first marker. A file may choose a model, but never say where a request goes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from chatmd_jupyter.document.lines import BOM, with_lf
from chatmd_jupyter.errors import ChatError, FormatWarning
from chatmd_jupyter.messages import read_temperature

_FIELDS = {
    "selectedConfig": "selected_config",
    "model": "model",
    "reasoningEffort": "effort",
    "maxTokens": "max_tokens",
    "maxThinkingTokens": "max_thinking_tokens",
    "temperature": "temperature",
}
# Only the page reads it, and asks the user first.
_NOTEBOOK = "notebook"
# chat.md for VS Code chooses a protocol with it. Here the user's own settings do.
_PASSED_OVER = "openaiApi"
_MEANT = {key.lower(): key for key in (*_FIELDS, _NOTEBOOK)} | {"effort": "reasoningEffort"}
_FORBIDDEN = re.compile(r"""\s*+["']?(api_?key|base_?url|api_?configs)["']?\s*+[=:]""", re.IGNORECASE)
_SETTING = re.compile(r"\s*+([A-Za-z_-]++)\s*+=(.*)")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'|[“„]([^”“]*)[”“]|‘([^’]*)’""")
_COMMENT = re.compile(r"(?<!\S)#")
_COUNT = re.compile(r"[0-9]{1,12}|[0-9]{1,3}(?:[,_ ][0-9]{3}){1,3}")
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})")


@dataclass(frozen=True, slots=True)
class Preamble:
    selected_config: str | None = None
    model: str | None = None
    effort: str | None = None
    max_tokens: int | None = None
    max_thinking_tokens: int | None = None
    temperature: float | None = None

    @property
    def names_a_model(self) -> bool:
        return bool(self.model or self.selected_config)


def settings_of(preamble: str) -> Preamble:
    """Raises ChatError where the preamble must not be sent with."""
    settings, refusals, _ = _read(preamble)
    if refusals:
        raise ChatError(f"Line {refusals[0].line}: {refusals[0].message}")
    return settings


def settings_lines(preamble: str) -> str:
    """The settings alone, for a chat that takes them over."""
    settings, _, _ = _read(preamble)
    values = {key: getattr(settings, field) for key, field in _FIELDS.items()}
    return "".join(f'{key}="{value}"\n' for key, value in values.items() if value is not None)


def preamble_warnings(preamble: str) -> list[FormatWarning]:
    _, refusals, doubts = _read(preamble)
    return refusals + doubts


def _read(preamble: str) -> tuple[Preamble, list[FormatWarning], list[FormatWarning]]:
    lines = with_lf(preamble.removeprefix(BOM)).split("\n")
    # The value is never repeated: it may be a key.
    refusals = [
        FormatWarning(
            number,
            f"{found[1]} cannot be set in a chat file, because files get shared. Remove the line: keys and addresses "
            "belong in chatmd.toml in your Jupyter config folder, which `chatmd setup` writes.",
        )
        for number, line in enumerate(lines, 1)
        if (found := _FORBIDDEN.match(line))
    ]
    values: dict[str, Any] = {}
    doubts = []
    for number, key, value in _assignments(lines):
        if key in (_NOTEBOOK, _PASSED_OVER):
            continue
        if key not in _FIELDS:
            near = get_close_matches(key.lower().replace("_", "").replace("-", ""), _MEANT, 1)
            cure = f"Did you mean {_MEANT[near[0]]}?" if near else f"The settings are {', '.join(_FIELDS)}."
            doubts.append(FormatWarning(number, f"{key} is not a setting, and is ignored. {cure}"))
        elif value and key == "temperature":
            try:
                values[key] = read_temperature(value)
            except ValueError as error:
                refusals.append(FormatWarning(number, f"temperature {error}."))
        elif not value or not key.startswith("max"):
            values[_FIELDS[key]] = value or None
        elif _COUNT.fullmatch(value) and ((count := int(re.sub(r"\D", "", value))) or key == "maxThinkingTokens"):
            values[_FIELDS[key]] = count
        else:
            refusals.append(FormatWarning(number, f"{key} must be a whole number such as 4000, not {value[:40]!r}."))
    return Preamble(**values), refusals, doubts


def _assignments(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """Front matter and code examples set nothing."""
    start = 0
    if lines[0].rstrip() == "---":
        start = next((at + 1 for at, line in enumerate(lines) if at and line.rstrip() in ("---", "...")), 0)
    fence = ""
    for number, line in enumerate(lines[start:], start + 1):
        if fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif setting := _SETTING.match(line):
            yield number, setting[1], _value(setting[2].strip())


def _value(written: str) -> str:
    if quoted := _QUOTED.match(written):
        return "".join(quoted.groups("")).strip()
    return _COMMENT.split(written, maxsplit=1)[0].strip()
