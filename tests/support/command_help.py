"""Writes the reference in docs/command.md from the command's own parsers: `python tests/support/command_help.py`."""

import argparse
from importlib import import_module
from pathlib import Path

from chatmd_jupyter.cli import COMMANDS

PAGE = Path(__file__).parents[2] / "docs" / "command.md"
START = "<!-- The rest of this page is written by tests/support/command_help.py. -->\n"


def page():
    return PAGE.read_text(encoding="utf-8").partition(START)[0] + START + "".join(map(section, COMMANDS))


def section(name):
    """Not `format_help`, whose layout differs between Python versions."""
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"chatmd_jupyter.cli.{name}").configure(parser)
    actions = [action for action in parser._actions if action.help != argparse.SUPPRESS]
    usage = " ".join(["chatmd", name, *(spelled(action) for action in actions if not action.option_strings)])
    rows = [f"| `{spelled(action)}` | {action.help % vars(action)} |\n" for action in actions if action.help]
    table = "\n| argument | meaning |\n|---|---|\n" + "".join(rows) if rows else ""
    return f"\n### `{usage}`\n\n{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.\n{table}"


def spelled(action):
    value = action.metavar or action.dest.upper()
    value = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)
    return f"{', '.join(action.option_strings)} {value}".strip()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
