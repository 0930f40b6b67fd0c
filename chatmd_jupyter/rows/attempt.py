"""One request for one row, and the verdict on its reply."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chatmd_jupyter import providers
from chatmd_jupyter.config import Model
from chatmd_jupyter.engine.answering.typed_answer import asking_again, unfinished
from chatmd_jupyter.engine.preparing.window import require_fit
from chatmd_jupyter.errors import ChatError, Forbidden, InvalidAnswer, ProviderError, ProviderFault
from chatmd_jupyter.messages import Finished, Message, Notice, Status, Text, TextDelta, ThinkingDelta, Usage
from chatmd_jupyter.providers import PassingError, prices
from chatmd_jupyter.rows.plan import Form
from chatmd_jupyter.rows.progress import Tally
from chatmd_jupyter.rows.template import Cell
from chatmd_jupyter.typed.schema import Schema


@dataclass(frozen=True, slots=True)
class Attempt:
    """`is_passing` is for a failure that cost nothing, and that another try may not meet."""

    text: str = ""
    stop: str = "error"
    usage: Usage | None = None
    cost: float | None = None
    error: str | None = None
    fault: ProviderFault | None = None
    is_passing: bool = False
    retry_after: float | None = None
    notices: tuple[str, ...] = ()
    is_forbidden: bool = False


class ValidatorBug(str):
    """The error of a reply that may be right, which is worth keeping for when the schema's code is mended."""


def without_retries(model: Model) -> Model:
    """A run waits as a whole, and not each row by itself."""
    return replace(model, limits=replace(model.limits, retries=0))


def limited(model: Model, reply: int | None) -> Model:
    return model if reply is None else replace(model, max_tokens=reply, token_lock=reply)


async def attempt(
    model: Model, form: Form, cells: Sequence[Cell], later: Sequence[Message], tokens: int, tally: Tally | None = None
) -> Attempt:
    pieces, notices, written = [], [], 0
    end, failure = Finished("error"), None
    try:
        has_image = any(isinstance(cell, bytes) for cell in cells)
        request = await asyncio.to_thread(form.request, cells, later) if has_image else form.request(cells, later)
        await require_fit(model, request)
        async for event in providers.stream(model, request):
            match event:
                case TextDelta(text) | ThinkingDelta(text):
                    written += len(text)
                    if isinstance(event, TextDelta):
                        pieces.append(text)
                case Finished():
                    end = event
                case Notice(text):
                    notices.append(text)
                case Status(text, progress) if tally:
                    tally.status = text if progress is None else f"{text} {progress:.0%}"
    except ChatError as error:
        failure = error
    # A stream that was cut tells no usage, and is charged by a guess.
    usage = end.usage or (Usage(tokens, written // 4) if written or not failure else None)
    cost = end.cost if end.cost is not None or usage is end.usage or usage is None else await prices.cost(model, usage)
    return Attempt(
        "".join(pieces),
        end.stop_reason,
        usage,
        0 if cost is None and model.service.is_free else cost,
        str(failure) if failure else None,
        failure.fault if isinstance(failure, ProviderError) else None,
        isinstance(failure, PassingError),
        failure.retry_after if isinstance(failure, PassingError) else None,
        tuple(notices),
        isinstance(failure, Forbidden),
    )


def verdict(tried: Attempt, schema: Schema | None) -> tuple[str | None, tuple[Message, ...]]:
    """The error, if the reply is no answer, and the messages with which it is worth asking again."""
    if tried.error is not None:
        return tried.error, ()
    if tried.stop != "end":
        return str(unfinished(tried.stop, tried.text)), ()
    if not (schema or tried.text.strip()):
        return "The reply was empty. Reword the prompt, or ask another model.", ()
    try:
        if schema:
            schema.read(tried.text)
    except InvalidAnswer as error:
        again = Message("assistant", (Text(tried.text),)), asking_again(error)
        return (str(error), again) if error.problem else (ValidatorBug(error), ())
    return None, ()
