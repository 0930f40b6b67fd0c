"""The streaming parser, four characters at a time, beside markdown-it-py on the finished text."""

import time
from collections.abc import Iterator

from markdown_it import MarkdownIt

from benchmarks import texts
from benchmarks.results import Row, in_turns
from benchmarks.stage import Stage
from chatmd_jupyter.markdown.parser import StreamingParser

REPLY = texts.mixed(200_000)


def measure(stage: Stage) -> Iterator[Row]:
    tokens = [REPLY[start : start + texts.TOKEN] for start in range(0, len(REPLY), texts.TOKEN)]
    reference = MarkdownIt()
    fences = [token.content.removesuffix("\n") for token in reference.parse(REPLY) if token.type == "fence"]

    def ours() -> list[float]:
        start = time.process_time()
        parser = StreamingParser()
        for token in tokens:
            parser.feed(token)
        parser.finish()
        seconds = time.process_time() - start
        assert [block.content for block in parser.blocks] == fences
        return [seconds]

    def theirs() -> list[float]:
        start = time.process_time()
        reference.parse(REPLY)
        return [time.process_time() - start]

    (our,), (their,) = in_turns(3 * stage.repeats, ours, theirs)
    yield Row("parsing 200 KB, 4 characters at a time", our, "markdown-it-py, once", their, 1)
