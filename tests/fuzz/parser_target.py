"""The streaming parser finds markdown-it's fences, however the text is cut."""

import random

import chatmd_jupyter.markdown.parser  # noqa: F401  (imported here to be instrumented)
from support.markdown import LINES, PREFIXES, check_parser, cut, random_markdown

WORDS = [*filter(None, LINES + PREFIXES), "\r\n", "```py:", ' title="', "# a.py", "--- a/", "+++ b/", "#!/bin/"]
SEEDS = [random_markdown(random.Random(number)) for number in range(40)]


def check(data):
    text = data.decode("utf-8", "replace")
    if len(text) < 64 or max(map(len, text.split("\n"))) < 64:  # Containers nest no deeper than that.
        check_parser(text, cut(text, 1 + len(data) % 5))
