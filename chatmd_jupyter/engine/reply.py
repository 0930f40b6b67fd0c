"""The outcome of a turn."""

from dataclasses import dataclass, field
from typing import Any

from chatmd_jupyter.document.calls import with_white_space
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.blocks import CodeBlock
from chatmd_jupyter.messages import StopReason, Usage


@dataclass(frozen=True)
class Reply:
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

    @property
    def whole(self) -> bool:
        return self.stop_reason == "end"

    def __str__(self) -> str:
        return self.text


def join(earlier: Block, reply: Reply) -> tuple[Block, ...]:
    """The blocks that stand for `earlier` once `reply`, its continuation, is merged into it."""
    if not reply.transcript:
        return (earlier,)
    later, *rest = reply.transcript
    old, new = earlier.record, later.record
    record: dict[str, Any] = {key: value for key, value in old.items() if key not in ("trailing", "notices", "origin")}
    record |= {key: value for key, value in new.items() if key != "leading"}
    for key in ("input_tokens", "output_tokens", "seconds", "cost"):
        if key in new and isinstance(old.get(key), int | float):
            record[key] = round(old[key] + new[key], 8)
    if "fingerprint" in old:
        record["fingerprint"] = old["fingerprint"]
    text = with_white_space(earlier.text, earlier) + with_white_space(later.text, later, continues=True)
    text = text.removesuffix(new.get("trailing", ""))
    thinking = "\n\n".join(filter(None, [earlier.thinking, later.thinking]))
    return (earlier.replace(text=text, thinking=thinking, record=record), *rest)
