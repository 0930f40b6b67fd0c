"""What chat.md for VS Code writes inside a block: `## %%` sections, and markers escaped with one more percent sign.

Thinking is taken out of the text. The server sections stay in it, as calls do, so that an edit cannot lose them.
"""

import re
from collections.abc import Iterator

_MARK = re.compile(
    r"# (%{2,}+) (?:user|assistant|system|tool_execute|settings)[ \t]*"
    r"|## (%{2,}+) (thinking|text|server_tool|server_tool_results)[ \t]*",
    re.ASCII | re.IGNORECASE,
)
_SIGNATURE = re.compile(r"^[ \t]*+[^\n]+::[0-9a-f]{8}[ \t\n]*+\Z", re.MULTILINE)


def may_have_marks(text: str) -> bool:
    return "## %%" in text or "# %%%" in text


def read_sections(text: str, is_reply: bool) -> tuple[str, list[str]]:
    """The text, and each thought without its signature."""
    said: list[str] = []
    thoughts: list[list[str]] = []
    into, is_served = said, False
    for line in text.split("\n"):
        name, percents = _mark(line)
        opens = is_reply and name and percents == 2
        if opens and name == "thinking":
            thoughts.append(into := [])
        elif opens:
            into = said
            if _stays(name, is_served):
                said.append(line)
            elif said and said[-1].strip(" \t"):
                said.append("")
            is_served = name != "text"
        elif percents > 2 and not (is_reply and into is said and _stays(name, is_served)):
            into.append(line.replace("%", "", 1))
        else:
            into.append(line)
    return "\n".join(said), [_SIGNATURE.sub("", "\n".join(lines)) for lines in thoughts]


def escape_sections(text: str, is_reply: bool) -> str:
    """What `read_sections` reads as `text`."""
    lines, is_served = [], False
    for line in text.split("\n"):
        name, percents = _mark(line)
        if is_reply and _stays(name, is_served):
            is_served = name != "text" if percents == 2 else is_served
        elif percents > 2 or (is_reply and name):
            line = line.replace("%", "%%", 1)
        lines.append(line)
    return "\n".join(lines)


def served_sections(text: str) -> Iterator[tuple[str, str]]:
    """A reply's text, cut at the markers that stayed in it: each section's name and content. The last is text."""
    section = "text"
    lines: list[str] = []
    for line in text.split("\n"):
        name, percents = _mark(line)
        if not _stays(name, section != "text"):
            lines.append(line)
        elif percents > 2:
            lines.append(line.replace("%", "", 1))
        else:
            yield section, "\n".join(lines)
            section, lines = name, []
    yield section, "\n".join(lines)
    if section != "text":
        yield "text", ""


def is_escaped_marker(line: str) -> bool:
    return _mark(line)[1] > 2


def _mark(line: str) -> tuple[str, int]:
    """The section that a line names, if any, and its percent signs if it has the shape of any marker."""
    found = _MARK.fullmatch(line)
    return ((found[3] or "").lower(), len(found[1] or found[2])) if found else ("", 0)


def _stays(name: str, is_served: bool) -> bool:
    return name.startswith("server_") or (is_served and name == "text")
