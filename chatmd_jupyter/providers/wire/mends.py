"""What to change in a request that a server has refused, by the words of the refusal. No rule names a host."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from chatmd_jupyter.config import Model
from chatmd_jupyter.messages import Image, Part, Pdf, Request, Thinking
from chatmd_jupyter.providers.answer_formats import in_words
from chatmd_jupyter.providers.faults import NO_IMAGES
from chatmd_jupyter.providers.placeholders import mapped, without_media, without_tools
from chatmd_jupyter.providers.wire.chat_history import with_reasoning
from chatmd_jupyter.providers.wire.exchange import Edit, Json

UNKNOWN = r"unsupported|not.supported|not permitted|not allowed|unrecognized|unknown|extra.(input|field|forbidden)"
_NOT_OFF = r"thinking.{0,80}disabled|disabled?.{0,80}thinking|between_tools|thinking.{0,40}(always on|turned off)"
_REASONING = r"reasoning_content|reasoning_details|extra_content|['.]reasoning['\":]|encrypted.content"
# Gemini's own word for a call that it did not make.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@dataclass(frozen=True)
class Plan:
    """`edits` change the body that is made of the other two, before the entry's extra fields join it."""

    model: Model
    request: Request
    edits: tuple[Edit, ...] = ()


Change = Callable[[Plan], Plan]


@dataclass(frozen=True)
class Mend:
    """`told` follows the model's name in a notice: beside each reply if the mend `loses` something, else once."""

    refusal: str
    change: Change
    told: str
    loses: bool = False
    #: Whether the refusal is about the model, and not about this conversation.
    lasts: bool = True

    def fits(self, words: str) -> bool:
        return bool(re.search(self.refusal, words, re.IGNORECASE | re.DOTALL))


def _both(one: str, other: str) -> str:
    return rf"\A(?=.*(?:{one}))(?=.*(?:{other}))"


def _of_request(change: Callable[[Request], Request]) -> Change:
    return lambda plan: replace(plan, request=change(plan.request))


def _of_body(edit: Edit) -> Change:
    return lambda plan: replace(plan, edits=(*plan.edits, edit))


def _of_messages(edit: Callable[[list[Json]], list[Json]]) -> Change:
    return _of_body(lambda body: body | {name: edit(body[name]) for name in ("messages", "input") if name in body})


def _less(name: str, table: Json) -> Json:
    return {key: value for key, value in table.items() if key != name}


def _optional(name: str) -> Mend:
    return Mend(_both(rf"\b{name}\b", UNKNOWN), _of_body(partial(_less, name)), f"refuses {name}, so that is left out")


def _over_responses(plan: Plan) -> Plan:
    entry = plan.model.entry
    if entry.api or "/deployments/" in plan.model.url:  # A deployment's own path has no Responses.
        return plan
    return replace(plan, model=replace(plan.model, entry=replace(entry, api="responses")))


def _limit_as(new: str, old: str) -> Change:
    return _of_body(lambda body: _less(old, body) | {new: body[old]} if old in body else body)


def _between_tools(body: Json) -> Json:
    return body | {"thinking": {"type": "between_tools"}} if body.get("thinking") == {"type": "disabled"} else body


def _least_thinking(body: Json) -> Json:
    if body.get("thinking", {}).get("type") not in ("disabled", "between_tools"):
        return body
    output = body.get("output_config", {}) | {"effort": "low"}
    return body | {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": output}


def _no_summary(body: Json) -> Json:
    return body | {"reasoning": _less("summary", body["reasoning"])} if "reasoning" in body else body


def _no_thinking(part: Part) -> Iterator[Part]:
    if not isinstance(part, Thinking) or part.native.get("type") == "message":
        yield part


def _signed(messages: list[Json]) -> list[Json]:
    def signed(first: Json, *others: Json) -> Json:
        return {"tool_calls": [{"extra_content": _NO_SIGNATURE} | first, *others]}

    return [one | signed(*one["tool_calls"]) if "tool_calls" in one else one for one in messages]


def _numbered_calls(messages: list[Json]) -> list[Json]:
    """Nine letters and digits, as Mistral's own ids have."""
    ids: dict[str, str] = {}
    numbered, made = [], 0
    for message in messages:
        if calls := message.get("tool_calls"):
            ids = {call["id"]: f"call{made + at:05d}" for at, call in enumerate(calls)}
            message, made = message | {"tool_calls": [c | {"id": ids[c["id"]]} for c in calls]}, made + len(calls)
        elif message.get("tool_call_id") in ids:
            message = message | {"tool_call_id": ids[message["tool_call_id"]]}
        numbered.append(message)
    return numbered


def _bridged(messages: list[Json]) -> list[Json]:
    bridged: list[Json] = []
    for message in messages:
        if bridged and (bridged[-1].get("role"), message.get("role")) == ("tool", "user"):
            bridged.append({"role": "assistant", "content": "I have the results."})
        bridged.append(message)
    return bridged


def _with_reasoning(messages: list[Json]) -> list[Json]:
    return with_reasoning(messages) if any(one.get("role") == "tool" for one in messages) else messages


#: Of those that fit a refusal, the first that changes the request is taken.
MENDS = (
    Mend(
        r"use.{0,12}/responses|only.{0,30}/responses", _over_responses, "is asked over the Responses API, as it wants"
    ),
    Mend(
        r"temperature",
        _of_request(lambda request: replace(request, temperature=None)),
        "refuses this temperature, so it was asked without one",
        loses=True,
    ),
    Mend(_both("max_tokens", "max_completion_tokens"), _limit_as("max_completion_tokens", "max_tokens"), ""),
    Mend(_both("max_completion_tokens", UNKNOWN), _limit_as("max_tokens", "max_completion_tokens"), ""),
    Mend(_both("max_tokens", UNKNOWN), _limit_as("max_completion_tokens", "max_tokens"), ""),
    Mend(_NOT_OFF, _of_body(_between_tools), "turns thinking off as between_tools, so that is sent"),
    Mend(_NOT_OFF, _of_body(_least_thinking), "cannot turn thinking off, so it was asked at low effort", loses=True),
    Mend(
        r"reasoning.summar",
        _of_body(_no_summary),
        "refuses to summarise its reasoning, so no thinking is shown",
        loses=True,
    ),
    Mend(
        r"response.format|json.(schema|mode)|text\.format|output.format|output_config(?!.effort)|structured.output"
        r"|grammar|schema is too",
        _of_request(in_words),
        "refuses this schema as a field, so it is asked for in words",
    ),
    Mend(
        r"reasoning.effort|output_config|effort.{0,20}(parameter|level)|not support (thinking|reasoning)",
        lambda plan: replace(plan, model=replace(plan.model, effort=None)),
        "refuses this effort, so it was asked without one",
        loses=True,
    ),
    *map(_optional, ("stream_options", "cache_control", "include")),
    Mend(
        _both(r"\bphase\b", UNKNOWN),
        _of_messages(lambda items: [_less("phase", item) for item in items]),
        "refuses phase, so that is left out",
    ),
    Mend(
        _both("reasoning_content", "passed back|missing"),
        _of_messages(_with_reasoning),
        "wants reasoning with each tool call, so calls that have none get a blank",
    ),
    Mend(
        _both("thought.signature", "missing"),
        _of_messages(_signed),
        "wants a signature with each tool call, so calls that have none are marked as not its own",
    ),
    Mend(
        _both(_REASONING, UNKNOWN),
        _of_request(partial(mapped, change=_no_thinking)),
        "does not take its reasoning back, so that is left out",
    ),
    Mend(
        r"\A(?!.*missing a thought).*(signature|encrypted.content|type 'reasoning'|thinking.{0,20}block)",
        _of_request(partial(mapped, change=_no_thinking)),
        "refused its earlier reasoning, as it may after an edit, so it was asked without that",
        lasts=False,
    ),
    Mend(r"tool.call.ids?\b", _of_messages(_numbered_calls), "refuses some tool calls' ids, so the calls are numbered"),
    Mend(
        r"role 'user' after role 'tool'|roles must alternate",
        _of_messages(_bridged),
        "takes no prompt straight after a tool's result, so a short line stands between them",
    ),
    Mend(
        _both(r"\bpdf|[`'\"]file[`'\"]|file.(input|content|data)", f"{UNKNOWN}|not support|no endpoints|must be"),
        _of_request(partial(without_media, kinds=(Pdf,))),
        "cannot read PDFs, so they were left out",
        loses=True,
    ),
    Mend(
        NO_IMAGES,
        _of_request(partial(without_media, kinds=(Image, Pdf))),
        "reads only text, so images and PDFs were left out",
        loses=True,
    ),
    Mend(
        r"(not|n't|endpoints found that) support (tools\b|tool.(use|call)|function.call)|enable-auto-tool-choice"
        r"|\b(tools|tool.(use|calling)|function.calling)\W{1,2}(is|are) not (supported|enabled)",
        _of_request(without_tools),
        "cannot call tools, so it was asked without {tools}",
        loses=True,
    ),
)
