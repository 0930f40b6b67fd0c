"""An assistant block with its tool calls, and which `tool_execute` block answers which call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chatmd_jupyter.document.calls import syntax
from chatmd_jupyter.document.calls.foreign import answers, call_of, split_served
from chatmd_jupyter.document.calls.syntax import Element
from chatmd_jupyter.document.calls.syntax import calls_text as calls_text
from chatmd_jupyter.document.lines import BLANKS, filled_range, with_lf
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.record import strict_json
from chatmd_jupyter.document.results import read_result as read_result
from chatmd_jupyter.document.results import result_block as result_block
from chatmd_jupyter.messages import ToolCall

UNFINISHED = ("length", "stopped", "incomplete", "error")
_NEVER_SENT = ("note", "settings", "system")


@dataclass(frozen=True, slots=True)
class Step:
    """An assistant block's words, and each of its calls with the index of its result block, if it has one."""

    text: str
    calls: tuple[tuple[ToolCall, int | None], ...] = ()


def assistant_block(
    text: str, *, thinking: str = "", calls: Sequence[ToolCall] = (), record: Mapping[str, Any] | None = None
) -> Block:
    """Adds to the record what the text cannot hold: the calls' ids, and white space that a continuation needs."""
    text = with_lf(text)
    record = {key: value for key, value in (record or {}).items() if key != "calls"}
    words = text.rstrip(BLANKS)
    if leading := text[: filled_range(text)[0]]:
        record["leading"] = leading
    if calls:
        record["calls"] = [_listing(call) for call in calls]
        text = f"{words}\n\n{calls_text(calls)}"
    elif text != words and record.get("stop") in UNFINISHED:
        text, record["trailing"] = words, text[len(words) :]
    if not record and "tool_call>" in text:
        record["calls"] = []
    return Block.new("assistant", text, thinking=thinking, record=record)


def with_white_space(text: str, block: Block, *, continues: bool = False) -> str:
    """`text`, the block's, as the model wrote it. Its leading line ends matter only where it `continues` another."""
    leading, trailing = (_white_space(block.record.get(key)) for key in ("leading", "trailing"))
    return (leading if continues else "") + (text.rstrip(BLANKS) + trailing if trailing else text)


def split_calls(blocks: Sequence[Block], index: int) -> tuple[str, tuple[ToolCall, ...]]:
    step = step_at(blocks, index)
    return step.text, tuple(call for call, _ in step.calls)


def pending_call(blocks: Sequence[Block]) -> ToolCall | None:
    """The call that an empty last `tool_execute` block asks to run, with the id that a request gives it."""
    if not blocks or blocks[-1].role != "tool_execute" or not blocks[-1].is_empty:
        return None
    return next((call for _, step in steps(blocks) for call, at in step.calls if at == len(blocks) - 1), None)


def steps(blocks: Sequence[Block]) -> Iterator[tuple[int, Step]]:
    """Each assistant block's index and step. Providers refuse an id that comes twice, so a repeat gets a number."""
    uses: dict[str, int] = {}
    for index, block in enumerate(blocks):
        if block.role == "assistant":
            step = step_at(blocks, index)
            yield index, Step(step.text, tuple((_with_unique_id(call, uses), at) for call, at in step.calls))


def step_at(blocks: Sequence[Block], index: int) -> Step:
    block = blocks[index]
    if "tool_call>" not in block.text:
        return Step(block.text)
    results = list(_results_after(blocks, index))
    if not block.has_record:
        return _foreign_step(blocks, index, results)
    found = _listed_calls(block)
    if len(results) < len(found):
        found = [pair for pair in found if pair]
    places = iter(results)
    placed = [(pair, next(places, None)) for pair in found]
    text = syntax.without(block.text, [pair[0] for pair in found if pair])
    return Step(text, tuple((pair[1], at) for pair, at in placed if pair))


def unfolded(block: Block) -> Iterator[Block]:
    """The block, or where it has server sections, the steps and results that those record and then the rest of it."""
    served, rest = ([], "") if block.role != "assistant" or block.has_record else split_served(block.text)
    if not served:
        yield block
        return
    thinking = block.thinking
    for number, step in enumerate(served, 1):
        calls = [replace(call_of(one, at), id=f"served_{number}_{at + 1}") for at, one in enumerate(step.calls)]
        yield assistant_block(step.words, thinking=thinking, calls=calls)
        # An empty result keeps a later one with its call. As the last, it would ask for its call to be run.
        answered = max(step.results, default=-1) + 1
        yield from (Block.new("tool_execute", step.results.get(at, "")) for at in range(answered))
        thinking = ""
    if rest:
        yield Block.new("assistant", rest)


def _results_after(blocks: Sequence[Block], index: int) -> Iterator[int]:
    for at in range(index + 1, len(blocks)):
        if blocks[at].role == "tool_execute":
            yield at
        elif blocks[at].role not in _NEVER_SENT:
            return


def _foreign_step(blocks: Sequence[Block], index: int, results: Sequence[int]) -> Step:
    """With no record to list them, a call counts where a result answers it."""
    served, text = split_served(blocks[index].text)
    found = list(syntax.elements(text)) if results else []
    matched = answers(found, [blocks[at].text for at in results])
    words = [*map(str, served), syntax.without(text, [found[at] for at in matched])]
    calls = tuple((call_of(found[at], at), results[place]) for at, place in matched.items())
    return Step("\n\n".join(filter(None, words)), calls)


def _listed_calls(block: Block) -> list[tuple[Element, ToolCall] | None]:
    """Calls are written after the reply's words, so they are matched from the end. None is a call deleted by hand."""
    listed = block.record.get("calls")
    elements = syntax.own_elements(block.text)
    places: dict[str | None, list[int]] = {None: list(range(len(elements)))}
    for at, element in enumerate(elements):
        places.setdefault(syntax.read_name(element.name), []).append(at)
    found: list[tuple[Element, ToolCall] | None] = []
    ceiling = len(elements)
    for listing in reversed(listed if isinstance(listed, list) else []):
        if not isinstance(listing, dict) or not isinstance(listing.get("name"), str | None):
            continue
        candidates = places.get(listing.get("name"), [])
        while candidates and candidates[-1] >= ceiling:
            candidates.pop()
        if candidates:
            ceiling = candidates.pop()
            found.append((elements[ceiling], _call(elements[ceiling], listing)))
        else:
            found.append(None)
    return found[::-1]


def _call(element: Element, listing: Mapping[str, Any]) -> ToolCall:
    as_json = set(map(str, names)) if isinstance(names := listing.get("json"), list) else set()
    problem = str(listing["problem"]) if listing.get("problem") else None
    arguments = {}
    for written, (value, _) in element.values.items():
        name = syntax.read_name(written)
        try:
            arguments[name] = strict_json(value) if name in as_json else value
        except ValueError:
            arguments[name], problem = value, f"The value of {name} is not valid JSON."
    return ToolCall(str(listing.get("id") or "call"), syntax.read_name(element.name), arguments, problem)


def _listing(call: ToolCall) -> dict[str, Any]:
    optional = {"json": syntax.json_names(call), "problem": call.problem}
    return {"id": call.id, "name": call.name} | {key: value for key, value in optional.items() if value}


def _with_unique_id(call: ToolCall, uses: dict[str, int]) -> ToolCall:
    unique = call.id
    while unique in uses:
        uses[call.id] += 1
        unique = f"{call.id}_{uses[call.id]}"
    uses[unique] = 1
    return replace(call, id=unique)


def _white_space(value: object) -> str:
    return value if isinstance(value, str) and value.isspace() else ""
