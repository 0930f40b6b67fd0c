"""The outcome of a turn."""

from dataclasses import dataclass, field, replace
from typing import Any

from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.record import now
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.blocks import AllEdits, CodeBlock
from chatmd_jupyter.messages import StopReason, Usage
from chatmd_jupyter.typed.showing import as_markdown


@dataclass(frozen=True)
class Reply(AllEdits):
    """`text` joins the steps of a turn that used tools. `usage` and `cost` (US dollars) are None where unknown."""

    text: str
    blocks: list[CodeBlock] = field(repr=False)
    stop_reason: StopReason
    model: str
    usage: Usage | None = None
    cost: float | None = None
    seconds: float = 0
    thinking: str = field(default="", repr=False)
    notices: tuple[str, ...] = ()
    error: ChatError | None = None
    #: "recorded" or "example" for a reply that no model has just written.
    origin: str | None = None
    #: The assistant and tool_execute blocks that a file holds for this reply; empty if nothing came.
    transcript: tuple[Block, ...] = field(default=(), repr=False)
    #: The share of the model's context that the conversation now takes, where its size is known.
    full: float | None = None
    #: Where a schema was given: the value, alone in a tuple, or else why there is none.
    typed: tuple[Any] | ChatError | None = field(default=None, repr=False)
    #: When it ended, as a record has it.
    time: str = field(default_factory=now, repr=False, compare=False)

    @property
    def value(self) -> Any:
        """The answer as its schema's type; None if no schema was given. Raises ChatError where it gave no value."""
        if isinstance(self.typed, ChatError):
            raise self.typed
        return self.typed[0] if self.typed else None

    @property
    def whole(self) -> bool:
        return self.stop_reason == "end"

    @property
    def record(self) -> dict[str, Any]:
        """As a file's record: totals over the steps, and how the turn ended."""
        record: dict[str, Any] = {"model": self.model, "origin": self.origin, "notices": list(self.notices)}
        record = {key: value for key, value in record.items() if value}
        record |= {"stop": self.stop_reason, "seconds": round(self.seconds, 2), "time": self.time}
        if self.usage is not None:
            record |= {"input_tokens": self.usage.input_tokens, "output_tokens": self.usage.output_tokens}
        if self.full is not None:
            record["full"] = self.full
        return record if self.cost is None else {**record, "cost": round(self.cost, 8)}

    def with_notice(self, text: str) -> "Reply":
        """The notice also goes into the record of the last step."""
        blocks = list(self.transcript)
        for at in [at for at, block in enumerate(blocks) if block.role == "assistant"][-1:]:
            record = blocks[at].record
            blocks[at] = blocks[at].replace(record={**record, "notices": [*record.get("notices", ()), text]})
        return replace(self, notices=(*self.notices, text), transcript=tuple(blocks))

    def _repr_markdown_(self) -> str | None:
        """A notebook shows a typed answer as a table or a tree."""
        return as_markdown(self.transcript[-1].text) if isinstance(self.typed, tuple) else None

    def __str__(self) -> str:
        return self.text
