"""What must hold of the parser and the preserver for any text. The property tests and the fuzzers share it."""

from markdown_it import MarkdownIt

from chatmd_jupyter import MarkdownPreserver, StreamingParser
from chatmd_jupyter.markdown.events import BlockCompleted, ParseError
from chatmd_jupyter.markdown.parser import code_blocks

REFERENCE = MarkdownIt("commonmark", {"maxNesting": 200}).disable("inline")

PREFIXES = [
    "",
    "",
    " ",
    "  ",
    "   ",
    "    ",
    "\t",
    "> ",
    ">",
    ">\t",
    "- ",
    "-",
    "* ",
    "-\t",
    "-     ",
    "1. ",
    "2) ",
    "10. ",
]
LINES = [
    "```",
    "```",
    "````",
    "~~~",
    "```py",
    "``` a`",
    "``",
    "```  ",
    "text",
    "a",
    "",
    "",
    "---",
    "===",
    "* * *",
    "# h",
]
LINES += ["<div>", "<!--", "-->", "<x>", "<pre>", "</pre>", "[a]: b", "[a]:", "'t'", "[a"]
ENDS = ["\n"] * 8 + ["\r\n", "\r", ""]


def random_markdown(random, lines=LINES):
    return "".join(
        "".join(random.choices(PREFIXES, k=random.choice([0, 0, 1, 1, 2, 3])))
        + random.choice(lines)
        + random.choice(ENDS)
        for _ in range(random.randint(1, 9))
    )


def cut(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def check_parser(text, tokens):
    parser = StreamingParser()
    events = parser.feed_many(tokens) + parser.finish()
    fences = [token for token in REFERENCE.parse(text) if token.type == "fence"]
    assert [block.content for block in parser.blocks] == [fence.content.removesuffix("\n") for fence in fences], text
    assert parser.blocks == code_blocks(text), text
    assert parser.blocks == [event.block for event in events if isinstance(event, BlockCompleted)], text
    assert "".join(event.source for event in events if not isinstance(event, ParseError)) == text
    for block, fence in zip(parser.blocks, fences, strict=True):
        source = block.span.extract(text).replace("\0", "\ufffd")
        assert source.startswith(fence.markup + fence.info), text
        assert block.truncated or source.endswith(fence.markup), text


def check_preserver(text):
    preserver = MarkdownPreserver()
    masked, saved = preserver.extract_blocks(text)
    assert preserver.restore_blocks(masked, saved) == text
    assert all(placeholder not in text and masked.count(placeholder) == 1 for placeholder in saved), text
