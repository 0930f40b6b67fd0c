"""Where a chat's turn stands open, and how a continuation joins the reply that it carries on."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from chatmd_jupyter.document.calls import step_at, unfolded, with_white_space
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.errors import ChatError

REPLY_ROLES = ("assistant", "tool_execute")
ASIDE_ROLES = ("note", "settings", "system")
_AND = " + "


@dataclass(frozen=True)
class OpenTurn:
    """`document` ends in the empty block that is to be filled. `rest` stands below that, and is not sent."""

    document: Document
    rest: tuple[Block, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def prompt(self) -> str:
        return next((block.text for block in reversed(self.document.blocks) if block.role == "user"), "")

    @property
    def whole(self) -> Document:
        return self.document.with_blocks([*self.document.blocks, *self.rest]) if self.rest else self.document

    @property
    def earlier(self) -> tuple[Block, ...]:
        """What there is already of the reply that this turn carries on."""
        blocks = self.document.blocks[:-1]
        start = len(blocks)
        while start and blocks[start - 1].role in REPLY_ROLES:
            start -= 1
        return tuple(block for block in blocks[start:] if not block.is_empty)

    def with_blocks(self, blocks: Iterable[Block]) -> "OpenTurn":
        return replace(self, document=self.document.with_blocks(blocks))


def marked_turn(blocks: Sequence[Block]) -> int | None:
    """The empty block that asks for a reply: the last of all, or else one between a prompt and the notes below.

    One with a further prompt straight below it, or unanswered at the end, was left by a request that failed.
    """
    if blocks and blocks[-1].role in REPLY_ROLES and blocks[-1].is_empty:
        return len(blocks) - 1
    said = (block for block in reversed(blocks) if block.role not in ASIDE_ROLES and not block.is_empty)
    last_said = next(said, None)
    for at in reversed(range(1, len(blocks) - 1)):
        if blocks[at].role == "assistant" and blocks[at].is_empty and _is_prompt(blocks[at - 1]):
            goes_on = last_said is not None and last_said is not blocks[at - 1] and _is_prompt(last_said)
            return None if goes_on or _is_prompt(blocks[at + 1]) or blocks[at + 1].role in REPLY_ROLES else at
    return None


def open_turn(document: Document, name: str) -> OpenTurn:
    """The turn that a chat asks for as it stands."""
    blocks = document.blocks
    said = [at for at, block in enumerate(blocks) if block.role not in ASIDE_ROLES]
    filled = [at for at in said if not blocks[at].is_empty]
    if (marked := marked_turn(blocks)) is not None:
        return OpenTurn(replace(document, blocks=blocks[: marked + 1]), blocks[marked + 1 :])
    if filled and _is_prompt(blocks[filled[-1]]):
        return _opened_after(document, filled[-1])
    if said and said[-1:] == filled[-1:] and blocks[said[-1]].role in ("python", "python_output"):
        return _opened_after(document, said[-1])
    hint = f" Look at {document.warnings[-1]}" if document.warnings else ""
    raise ChatError(f"{name} has no open turn. End it with a question under a line `# %% user`.{hint}")


def checked_prompt(prompt: object) -> str:
    match prompt:
        case str() if prompt.strip():
            return prompt
        case str():
            raise ChatError("The prompt is empty. Write a question first.")
        case os.PathLike():
            cure = f'To attach the file, link it: "Summarise [#file]({os.fsdecode(prompt)})".'
        case bytes():
            cure = "Decode it first."
        case _:
            cure = 'To ask about a value, link its variable: "Describe [#var](NAME)". Or pass str(value).'
    raise ChatError(f"A prompt must be text, not {type(prompt).__name__}. {cure}")


def with_prompt(document: Document, prompt: str) -> OpenTurn:
    blocks = list(document.blocks)
    while blocks and blocks[-1].is_empty and blocks[-1].role in ("user", "assistant"):
        blocks.pop()
    # A kill before the first token leaves the prompt behind, and it is not to be asked twice over.
    if not (blocks and blocks[-1].role == "user" and blocks[-1].text == prompt.strip("\n")):
        blocks.append(Block.new("user", prompt))
    return OpenTurn(document.with_blocks([*blocks, Block.new("assistant")]))


def with_literal_prompt(turn: OpenTurn) -> OpenTurn:
    """The mark is in the prompt's record, so that its links attach nothing in later turns either."""
    blocks = list(turn.document.blocks)
    for at in [at for at in range(turn_start(blocks), len(blocks)) if _is_prompt(blocks[at])][-1:]:
        blocks[at] = blocks[at].replace(record={**blocks[at].record, "literal": True})
    return turn.with_blocks(blocks)


def carried_on(document: Document) -> OpenTurn:
    blocks = list(document.blocks)
    while blocks and blocks[-1].is_empty:
        blocks.pop()
    if not blocks or blocks[-1].role not in REPLY_ROLES:
        raise ChatError("The conversation does not end in a reply, so there is none to continue.")
    return OpenTurn(document.with_blocks([*blocks, Block.new("assistant")]))


def turn_start(blocks: Sequence[Block]) -> int:
    """The index after the last assistant block that holds a reply."""
    replies = (at for at in reversed(range(len(blocks))) if blocks[at].role == "assistant" and blocks[at].text.strip())
    return next(replies, -1) + 1


def joined(blocks: Iterable[Block]) -> tuple[Block, ...]:
    """A reply's blocks, with each continuation merged into the block that it carries on.

    What a block's server sections record becomes steps of their own.
    """
    merged: list[Block] = []
    for block in chain.from_iterable(map(unfolded, blocks)):
        if merged and _continues(merged[-1], block):
            merged[-1] = _join(merged[-1], block)
        else:
            merged.append(block)
    return tuple(merged)


def authors(blocks: Iterable[Block]) -> list[str]:
    """The models that wrote the blocks, the latest last."""
    named = [name for block in blocks for name in models_in(block.record)]
    return [*dict.fromkeys(reversed(named))][::-1]


def models_in(record: Mapping[str, Any]) -> list[str]:
    return model.split(_AND) if isinstance(model := record.get("model"), str) and model else []


def credit(blocks: Iterable[Block]) -> dict[str, str]:
    """The `model` of a record that stands for all the blocks."""
    return {"model": _AND.join(names)} if (names := authors(blocks)) else {}


def _is_prompt(block: Block) -> bool:
    return block.role == "user" and bool(block.text)


def _opened_after(document: Document, index: int) -> OpenTurn:
    blocks = document.blocks
    return OpenTurn(document.with_blocks([*blocks[: index + 1], Block.new("assistant")]), blocks[index + 1 :])


def _continues(earlier: Block, later: Block) -> bool:
    if not earlier.role == later.role == "assistant" or earlier.is_empty or later.is_empty or earlier.is_rejected:
        return False
    # Calls that no record lists would stop counting as calls under the earlier block's record.
    return not step_at([earlier], 0).calls and (later.has_record or "tool_call>" not in later.text)


def _join(earlier: Block, later: Block) -> Block:
    old, new = earlier.record, later.record
    record: dict[str, Any] = {key: value for key, value in old.items() if key not in ("trailing", "notices", "origin")}
    record |= {key: value for key, value in new.items() if key != "leading"} | credit([earlier, later])
    for key in ("input_tokens", "output_tokens", "seconds", "cost"):
        if isinstance(old.get(key), int | float) and isinstance(new.get(key), int | float):
            record[key] = round(old[key] + new[key], 8)
    if "fingerprint" in old:
        record.pop("as_seen", None)
        record |= {key: old[key] for key in ("fingerprint", "as_seen") if key in old}
    text = with_white_space(earlier.text, earlier) + with_white_space(later.text, later, continues=True)
    thinking = "\n\n".join(filter(None, [earlier.thinking, later.thinking]))
    return earlier.replace(text=text.removesuffix(str(new.get("trailing", ""))), thinking=thinking, record=record)
