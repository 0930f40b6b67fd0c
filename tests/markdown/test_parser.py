import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatmd_jupyter import Span, StreamingParser
from chatmd_jupyter.markdown.events import BlockCompleted, BlockStarted, ContentAdded, ParseError, TextAdded
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.markdown.parser import code_blocks
from support.markdown import check_parser, cut, random_markdown


def test_any_tokenisation_gives_the_fences_of_markdown_it():
    seeded = random.Random(1)
    with_blocks = 0
    for _ in range(5000):
        text = random_markdown(seeded)
        cuts = sorted(seeded.choices(range(len(text) + 1), k=seeded.randint(0, len(text))))
        check_parser(text, [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)])
        with_blocks += bool(code_blocks(text))
    assert with_blocks > 1500


@pytest.mark.parametrize(
    ("text", "contents"),
    [
        ("```\n```", [""]),
        ("```\n\n\nx  \n\n```\n", ["\n\nx  \n"]),
        ("````md\n```py\nx\n```\n````", ["```py\nx\n```"]),
        ("~~~\n```\n~~~~~", ["```"]),
        ("```\r\na\r\nb\r\n```\r\n", ["a\nb"]),
        ("see ```py\nx\n", []),
        ("    ```\n    x\n    ```", []),
        ("<div>\n```\nx\n```\n</div>", []),
        ("1. Do:\n   ```sh\n   ls\n     -l\n   ```\n2. Then", ["ls\n  -l"]),
        ("> - ```\n>   a\n>\n>   b\n>   ```", ["a\n\nb"]),
        ("[a\n2. x\nb]: c\n2. ```\n", []),
        ("-\t```\n\t\tx\n\t```", ["\tx"]),
    ],
)
def test_fences_follow_commonmark(text, contents):
    assert [block.content for block in code_blocks(text)] == contents
    check_parser(text, text)


def test_states_and_counts_follow_the_stream():
    parser = StreamingParser("m")
    seen = []
    for token in ["Hi\n", "``", "`py\n", "x = 1\n", "``", "`\n"]:
        parser.feed(token)
        seen.append(
            (parser.state, parser.in_block, parser.block_count, parser.open_block and parser.open_block.content)
        )
    assert seen == [
        ("text", False, 0, None),
        ("fence_opening", False, 0, None),
        ("code", True, 1, ""),
        ("code", True, 1, "x = 1"),
        ("fence_closing", True, 1, "x = 1"),
        ("text", False, 1, None),
    ]
    assert parser.characters_read == 19
    assert [(block.id, block.message_id, block.sequence, block.line_count) for block in parser.blocks] == [
        ("m-0", "m", 0, 1)
    ]


def test_only_what_may_be_a_fence_is_held_back():
    parser = StreamingParser()
    assert parser.feed("Use") == [TextAdded("Use")]
    assert parser.feed(" it\n- ") == [TextAdded(" it\n")]
    assert parser.feed("`a`") == [TextAdded("- `a`")]
    assert parser.feed("\n```py") == [TextAdded("\n")]
    [started] = parser.feed("thon\n")
    assert (type(started), started.source, started.block.language) == (BlockStarted, "```python\n", "python")
    assert parser.feed("a\nb\nc") == [ContentAdded("a\nb\nc", "a\nb\nc")]
    assert parser.feed("\n    ") == [ContentAdded("\n    ", "\n    ")]
    assert parser.feed("\n```") == [ContentAdded("\n", "\n")]
    assert parser.feed("x") == [ContentAdded("```x", "```x")]


@pytest.mark.parametrize(
    ("text", "content", "truncated"),
    [("```\nx\n```", "x", False), ("```\nx\n``", "x\n``", True), ("```py", "", True), ("> ```\n> x\ny", "x", True)],
)
def test_a_block_is_truncated_when_it_has_no_closing_fence(text, content, truncated):
    parser = StreamingParser()
    [completed] = [event for event in parser.feed_many(text) + parser.finish() if isinstance(event, BlockCompleted)]
    assert (completed.block.content, completed.truncated, completed.block.truncated) == (content, truncated, truncated)
    assert parser.finish() == []


def test_subscribers_get_every_event_until_they_leave_also_after_a_reset():
    parser, heard = StreamingParser(), []
    unsubscribe = parser.subscribe(heard.append)
    events = parser.feed_many(["a", "", None, "b\n```\nx"]) + parser.finish()
    assert heard == events
    with pytest.raises(ValueError, match="reset"):
        parser.feed("late")
    parser.reset("next")
    assert (parser.blocks, parser.characters_read, parser.message_id) == ([], 0, "next")
    parser.feed("c")
    unsubscribe()
    parser.feed("d")
    assert heard == [*events, TextAdded("c")]


def test_a_span_cuts_its_block_out_of_the_reply():
    text = "é\r\n- ```py\r\n  x\r\n  ```  \r\nafter"
    span = code_blocks(text)[0].span
    assert span.extract(text) == "```py\r\n  x\r\n  ```"
    assert len(span) == span.length == 17
    assert [at in span for at in (4, 5, 21, 22)] == [False, True, True, False]
    assert [span.contains(Span(5, end)) for end in (22, 23)] == [True, False]
    assert [span.overlaps(Span(0, end)) for end in (5, 6)] == [False, True]


@pytest.mark.parametrize("info", ['python:"a b.py', "python:", "python:a<b>.py", "python:src/", "python:a.py:10-20"])
def test_a_malformed_path_is_reported_and_parsing_goes_on(info):
    parser = StreamingParser()
    events = parser.feed(f"See `b.py`:\n```{info}\nx\n```\n")
    assert [event.position for event in events if isinstance(event, ParseError)] == [12]
    assert [(block.language, block.path, block.content) for block in parser.blocks] == [("python", None, "x")]


@given(st.text("`~\n a"), st.sampled_from(["", "py", "py:a`b"]))
def test_fenced_text_reads_back_as_it_was(text, info):
    assert [block.content for block in code_blocks(fenced(text, info))] == [text]


@pytest.mark.parametrize(
    ("head", "repeated", "times", "size", "blocks"),
    [
        ("```\n", "x", 10_000_000, 40, 1),
        ("", "x", 10_000_000, 40, 0),
        ("", "`", 1_000_000, 4, 1),
        ("```\n", "`", 1_000_000, 4, 1),
        ("```py:", "a.", 500_000, 4, 1),
        ("", "- ", 500_000, 4, 0),
        ("", ">", 1_000_000, 4, 0),
        ("> ```\n>", " ", 1_000_000, 4, 1),
        ("```\n--- ", "x", 1_000_000, 4, 1),
        ("<a", " b", 500_000, 4, 0),
    ],
)
def test_a_huge_line_does_not_stall_the_parser(head, repeated, times, size, blocks):
    """Quadratic work would run into the suite's time limit."""
    parser = StreamingParser()
    for token in cut(head + repeated * times + "\n", size):
        parser.feed(token)
    parser.finish()
    assert len(parser.blocks) == blocks


def test_common_languages_load_no_other_library():
    code = "import sys, chatmd_jupyter as cm; cm.StreamingParser().feed('In a.py, os.path:\\n```py\\nx\\n```\\n')"
    code += "; sys.exit(bool({'pygments', 'markdown_it'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
