"""What the streaming parser reports. The `source` values of a stream's events join to exactly the text that was fed."""

from dataclasses import dataclass

from chatmd_jupyter.markdown.blocks import CodeBlock


@dataclass(frozen=True, slots=True)
class TextAdded:
    """Markdown outside any fenced block."""

    text: str

    @property
    def source(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class BlockStarted:
    """`source` is the whole opening line. The block is empty yet, so its kind, language and path may still change."""

    block: CodeBlock
    source: str


@dataclass(frozen=True, slots=True)
class ContentAdded:
    """`text` is `source` with LF line ends, less the indent and quote marks of the block's containers."""

    text: str
    source: str


@dataclass(frozen=True, slots=True)
class BlockCompleted:
    """`duration` is in seconds. `source` is the closing line, and empty for a truncated block."""

    block: CodeBlock
    duration: float
    truncated: bool
    source: str


@dataclass(frozen=True, slots=True)
class ParseError:
    """Something on the line at offset `position` could not be understood. Parsing goes on."""

    message: str
    position: int


ParserEvent = TextAdded | BlockStarted | ContentAdded | BlockCompleted | ParseError
