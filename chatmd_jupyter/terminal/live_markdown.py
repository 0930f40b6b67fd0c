"""Markdown that grows in a terminal. Finished paragraphs and fences are printed once; only the open one is redrawn."""

import re
from time import monotonic
from typing import TextIO

from markdown_it import MarkdownIt
from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment, SegmentLines
from rich.text import Text

from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.engine.events import Started, StepEnded, TurnEvent
from chatmd_jupyter.markdown.events import BlockCompleted, BlockStarted, ContentAdded, TextAdded
from chatmd_jupyter.markdown.tables import whole_rows
from chatmd_jupyter.messages import Status, ThinkingDelta
from chatmd_jupyter.typed.showing import as_markdown

_FRAME_SECONDS = 0.08
_NEW_PARAGRAPH = re.compile(r"\n[ \t]*\n(?=\S)")
# With HTML on, rich would drop `List<String>` and every other tag.
_READER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).use(whole_rows)


class LiveMarkdown:
    def __init__(self, out: TextIO) -> None:
        self._console = Console(file=out, force_jupyter=False)
        self._live: Live | None = None
        self._open = ""
        self._fence = ""
        self._status = ""
        self._stale = False
        self._drawn = 0.0
        self._printed = False

    def take(self, event: TurnEvent) -> None:
        match event:
            case Started(model, _, earlier):
                for past in earlier:
                    self.take(past)
                self._say(f"Waiting for {model}…")
            case Status(text, progress):
                self._say(text if progress is None else f"{text} {progress:.0%}")
            case ThinkingDelta():
                self._say("Thinking…")
            case TextAdded():
                self._add(event.source)
                # Looking further back for each token would take quadratic time.
                start = max(0, len(self._open) - len(event.source) - 80)
                if cut := max((found.end() for found in _NEW_PARAGRAPH.finditer(self._open, start)), default=0):
                    self._print(cut)
            case BlockStarted():
                self._fence = printable(event.source)
                self._add(event.source)
            case ContentAdded():
                self._add(event.source)
            case BlockCompleted():
                self._add(event.source)
                # One inside a list or a quote goes out with its container. JSON waits, since it may be a typed answer.
                if self._fence.startswith(("`", "~")) and as_markdown(self._open) is None:
                    self._print(len(self._open))
                self._fence = ""
            case StepEnded(block):
                if block.record.get("schema") and block.record.get("stop") == "end" and not block.is_rejected:
                    self._open = as_markdown(block.text) or self._open
                self.pause()
        if self._stale and monotonic() - self._drawn > _FRAME_SECONDS:
            self._draw()

    def pause(self) -> None:
        """Print what is open and leave the cursor on a line of its own, for a message or a question."""
        if self._live:
            self._live.update("")
            self._live.stop()
            self._live = None
        self._print(len(self._open))
        self._status, self._stale = "", False

    close = pause

    def _say(self, status: str) -> None:
        self._stale |= status != self._status
        self._status = printable(status)

    def _add(self, source: str) -> None:
        self._open += printable(source)
        self._status, self._stale = "", True

    def _print(self, length: int) -> None:
        finished, self._open = self._open[:length], self._open[length:]
        if not finished.strip():
            return
        if self._live:
            self._live.update("")
        self._console.print(SegmentLines(self._render(finished), new_lines=True))
        self._printed = True

    def _draw(self) -> None:
        # What scrolls off the top cannot be redrawn, so only the end of a long fence is shown until it closes.
        rows = max(1, self._console.height - 3)
        text = "\n".join(self._open[-rows * self._console.width :].split("\n")[-rows:])
        if len(text) < len(self._open) and self._fence not in text:
            text = self._fence.lstrip() + text
        if not self._live:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        if self._status:
            self._live.update(Text(self._status, "dim"), refresh=True)
        else:
            self._live.update(SegmentLines(self._render(text)[-rows:], new_lines=True), refresh=True)
        self._stale, self._drawn = False, monotonic()

    def _render(self, text: str) -> list[list[Segment]]:
        markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
        markdown.parsed = _READER.parse(text)
        lines = [_unpadded(line) for line in self._console.render_lines(markdown, pad=False)]
        filled = [number for number, line in enumerate(lines) if line]
        lines = lines[filled[0] : filled[-1] + 1] if filled else []
        return [[], *lines] if self._printed and lines else lines


def _unpadded(line: list[Segment]) -> list[Segment]:
    """rich fills lines with blanks, which would be copied along with code, and wrap when the window shrinks."""
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else line
