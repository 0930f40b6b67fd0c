from support import command_help


def test_the_manual_lists_the_options_that_the_command_has():
    written = command_help.PAGE.read_text(encoding="utf-8")
    assert written == command_help.page(), "Run: python tests/support/command_help.py"
