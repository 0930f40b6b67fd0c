"""A `%%chat` cell's saved output, and the blocks that it stands for. `protocol.ts` gives the shapes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chatmd_jupyter import images
from chatmd_jupyter.context import fingerprint
from chatmd_jupyter.context.files.versions import AS_SEEN
from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.document import native
from chatmd_jupyter.document.calls import assistant_block, step_at
from chatmd_jupyter.document.footer import footer
from chatmd_jupyter.document.lines import well_formed, with_lf
from chatmd_jupyter.document.model import Block
from chatmd_jupyter.document.results import read_result, result_block
from chatmd_jupyter.document.turns import credit, joined
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.blocks import CodeBlock
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.markdown.parser import code_blocks
from chatmd_jupyter.messages import Image, Text, ToolCall, ToolResult
from chatmd_jupyter.storage import assets
from chatmd_jupyter.stores.cells.safe_markdown import literal, safe_markdown
from chatmd_jupyter.typed.showing import as_markdown

MIME_TYPE = "application/vnd.chatmd.reply+json"
SHOWN_RESULT_CHARACTERS = 2000
_PLOT = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_SUMMED = ("input_tokens", "output_tokens", "cost", "seconds")
_OF_ONE_STEP = ("calls", "leading", "rejected", native.KEY)
# A notebook on disk has its keys sorted, which is not how a record reads best.
_ORDER = {key: at for at, key in enumerate(("model", "origin", "stop", *_SUMMED, "time"))}

Json = Mapping[str, Any]


def block_info(block: CodeBlock) -> dict[str, Any]:
    return {
        "index": block.sequence,
        "language": block.language,
        "name": block.display_name,
        "path": block.path,
        "guessed": block.path_guessed,
        "kind": block.kind.value,
        "truncated": block.truncated,
    }


def call_result(result: ToolResult) -> dict[str, Any]:
    urls = [assets.data_url(part.data, part.media_type) for part in result.parts if isinstance(part, Image)]
    return {"text": well_formed(result.text), "images": urls, "error": result.is_error}


def stored_reply(blocks: Sequence[Block], folder: Path | None, error: object = None) -> dict[str, Any]:
    """`blocks` are one reply's assistant and tool_execute blocks. A continuation joins the step that it continues."""
    steps: list[dict[str, Any]] = []
    record = _totals([block.record for block in blocks if block.role == "assistant" and block.record]) | credit(blocks)
    blocks = joined(blocks)
    for at, block in enumerate(blocks):
        if block.role != "assistant" or block.is_empty:
            continue
        step = step_at(blocks, at)
        calls = [_stored_call(call, None if place is None else blocks[place], folder) for call, place in step.calls]
        steps.append({"thinking": well_formed(block.thinking), "text": well_formed(step.text), "calls": calls})
        if sent_along := native.kept(block, folder):
            steps[-1][native.KEY] = sent_along
        if block.is_rejected:
            steps[-1]["rejected"] = True
    if steps and record.get("schema") and record.get("stop") == "end" and not steps[-1].get("rejected"):
        steps[-1] |= {"shown": shown} if (shown := as_markdown(steps[-1]["text"])) else {}
    for stored in steps:
        stored["blocks"] = [block_info(code) for code in code_blocks(stored["text"])]
    return {"steps": steps, "record": record} | ({"error": str(error)} if error else {})


def reply_blocks(stored: Json, folder: Path | None) -> tuple[Block, ...]:
    """The totals go to the last step's record, and the fingerprint to the first's."""
    blocks = []
    with _as_damaged():
        totals = dict(sorted((stored.get("record") or {}).items(), key=lambda item: _ORDER.get(item[0], len(_ORDER))))
        freshness = {key: value for key in fingerprint.KEYS if (value := totals.pop(key, None))}
        before_last = {key: totals[key] for key in ("model", "origin") if key in totals} | {"stop": "tool_use"}
        steps = [step for step in stored["steps"] if step.get("text") or step.get("thinking") or step.get("calls")]
        for at, step in enumerate(steps):
            record = {**(totals if at == len(steps) - 1 else before_last), **({} if at else freshness)}
            record |= {"stop": "end", "rejected": True} if step.get("rejected") else {}
            listed = step.get("calls") or []
            calls = [ToolCall(call["id"], call["name"], call["arguments"], call.get("problem")) for call in listed]
            block = assistant_block(step["text"], thinking=step.get("thinking", ""), calls=calls, record=record)
            blocks.append(native.with_kept(block, step.get(native.KEY), folder))
            blocks += _result_blocks(listed, folder)
    return tuple(blocks)


def saved_turn(prompt: Block, replies: Sequence[Json], kept: int = 0) -> dict[str, Any]:
    stored = {"text": well_formed(prompt.text), "record": dict(prompt.record)}
    return {"version": 1, "prompt": stored, "replies": list(replies), "kept": kept}


def turn_blocks(saved: Json, folder: Path | None) -> tuple[Block, ...]:
    """The prompt, then the reply that was kept."""
    with _as_damaged():
        prompt = Block.new("user", saved["prompt"]["text"], record=saved["prompt"].get("record"))
        return (
            (prompt, *reply_blocks(saved["replies"][saved.get("kept", 0)], folder)) if saved["replies"] else (prompt,)
        )


def bundle(saved: Json) -> dict[str, Any]:
    """The output's data. Only the first type is read back; the others are for viewers that lack the extension."""
    with _as_damaged():
        replies = saved["replies"]
        kept = [len(replies) > 1 and at == saved.get("kept", 0) for at in range(len(replies))]
        markdown = "\n\n---\n\n".join("\n\n".join(_markdown(*pair)) for pair in zip(replies, kept, strict=True))
        plain = "\n\n".join(piece for pair in zip(replies, kept, strict=True) for piece in _plain(*pair))
    plain = printable(with_lf(well_formed(plain)))
    return {MIME_TYPE: dict(saved), "text/markdown": markdown, "text/plain": plain}


def _markdown(reply: Json, is_kept: bool) -> Iterator[str]:
    for step in reply["steps"]:
        if step["text"].strip():
            # The table is made anew, since it is safe only as we write it, and a saved one is anybody's text.
            yield (step.get("shown") and as_markdown(step["text"])) or safe_markdown(step["text"])
        for call in step.get("calls") or ():
            yield f"**Tool call:** {literal(call['name'])}"
            yield safe_markdown(fenced(json.dumps(call["arguments"], ensure_ascii=False), "json"))
            if result := call.get("result"):
                cut = len(result["text"]) > SHOWN_RESULT_CHARACTERS
                yield "**It failed:**" if result.get("error") else "**Result:**"
                yield safe_markdown(fenced(result["text"][:SHOWN_RESULT_CHARACTERS] + ("…" if cut else ""), "text"))
                yield from (f"![Result]({url})" for url in result.get("images") or () if _PLOT.fullmatch(url))
    for line in _small_print(reply, is_kept):
        yield f"<sub>{literal(line)}</sub>"


def _plain(reply: Json, is_kept: bool) -> Iterator[str]:
    for step in reply["steps"]:
        if step["text"].strip():
            yield step["text"]
        yield from (f"[tool call: {call['name']}]" for call in step.get("calls") or ())
    yield from (f"[{line}]" for line in _small_print(reply, is_kept))


def _small_print(reply: Json, is_kept: bool) -> list[str]:
    record = reply.get("record") or {}
    facts = " · ".join(filter(None, [str(footer(record)), "kept" if is_kept else ""]))
    error = f"Error: {reply['error']}" if reply.get("error") else ""
    return [line for line in (*_notices(record), error, facts) if line]


def _stored_call(call: ToolCall, result: Block | None, folder: Path | None) -> dict[str, Any]:
    stored: dict[str, Any] = {"id": call.id, "name": call.name, "arguments": dict(call.arguments)}
    if call.problem:
        stored["problem"] = call.problem
    if result and not result.is_empty:
        stored["result"] = call_result(read_result(result, call.id, folder))
    return stored


def _result_blocks(calls: Sequence[Json], folder: Path | None) -> Iterator[Block]:
    """Results are matched by order, so a call without one keeps its place where a later call has one."""
    answered = max((at + 1 for at, call in enumerate(calls) if call.get("result")), default=0)
    for call in calls[:answered]:
        if not (stored := call.get("result")):
            yield Block.new("tool_execute")
            continue
        parts: list[Text | Image] = [Text(stored["text"], "output")] if stored["text"] else []
        for url in stored.get("images") or ():
            data = assets.load(url, None)
            parts.append(Image(images.media_type_of(data) or "image/png", data, "output"))
        yield result_block(ToolResult(call["id"], tuple(parts), bool(stored.get("error"))), folder)


def _totals(records: Sequence[Json]) -> dict[str, Any]:
    totals = {key: value for record in records for key, value in record.items() if key not in _OF_ONE_STEP}
    if records and "trailing" not in records[-1]:
        totals.pop("trailing", None)
    for key in _SUMMED:
        if numbers := [record[key] for record in records if _is_number(record.get(key))]:
            totals[key] = round(sum(numbers), 8)
    if first := next((record for record in records if "fingerprint" in record), None):
        totals.pop(AS_SEEN, None)
        totals |= {key: first[key] for key in ("fingerprint", AS_SEEN) if key in first}
    if "notices" in totals:
        totals["notices"] = list(dict.fromkeys(notice for record in records for notice in _notices(record)))
    return totals


def _notices(record: Json) -> list[str]:
    notices = record.get("notices")
    return [str(notice) for notice in notices] if isinstance(notices, list) else []


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e18


@contextmanager
def _as_damaged() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ChatError("A saved %%chat reply is damaged. Run its cell again, or clear its output.") from error
