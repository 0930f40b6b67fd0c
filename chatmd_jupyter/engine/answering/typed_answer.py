"""Holding one turn to its schema: the value, the one second try, and why there is no value."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from chatmd_jupyter.engine.answering.step import Step
from chatmd_jupyter.engine.reply import Reply
from chatmd_jupyter.errors import InvalidAnswer
from chatmd_jupyter.messages import Message, Text
from chatmd_jupyter.typed.schema import Schema

_UNFINISHED = {
    "length": "It reached the token limit. Raise max tokens, or ask for less.",
    "refusal": "The model refused. Reword the prompt, or ask another model.",
    "stopped": "It was stopped. Ask again.",
    "step_limit": "It reached the limit of tool steps. Raise limits.tool_steps in chatmd.toml.",
}


@dataclass(frozen=True)
class Objection:
    """What the user and the model are told of an answer that is asked for again."""

    notice: str
    message: Message


class TypedAnswer:
    def __init__(self, schema: Schema, may_retry: bool) -> None:
        self._schema, self._may_retry = schema, may_retry
        self._value: tuple[Any] | None = None
        self._failure: InvalidAnswer | None = None
        self._has_retried = False

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    async def objection(self, step: Step) -> Objection | None:
        """Read a step that ended by itself. None where that settles the turn, with a value or without."""
        try:
            # A schema's validators are the user's code, which must not hold up the request loop.
            self._value = (await asyncio.to_thread(self._schema.read, step.text),)
        except InvalidAnswer as error:
            if error.problem and self._may_retry and not self._has_retried:
                self._has_retried = True
                return Objection(f"{error} It was asked for again.", asking_again(error))
            self._failure = error
        return None

    def added_to(self, reply: Reply) -> Reply:
        if self._value is not None and reply.whole:
            return replace(reply, typed=self._value)
        if reply.error is not None and not reply.transcript:
            return replace(reply, typed=reply.error)
        if error := self._failure:
            if error.problem and self._has_retried:
                cure = "That was its second try. Reword the prompt, loosen the schema, or ask another model."
                error = InvalidAnswer(f"{error} {cure}", error.text or reply.text, error.problem)
            return replace(reply, typed=error, error=error)
        error = unfinished(reply.stop_reason, reply.text, reply.error)
        return replace(reply, typed=error, error=reply.error if reply.stop_reason == "stopped" else error)


def asking_again(error: InvalidAnswer) -> Message:
    words = f"That answer does not fit the schema: {error.problem}. Answer again, with only the JSON."
    return Message("user", (Text(words),))


def unfinished(stop: str, text: str, cause: Exception | None = None) -> InvalidAnswer:
    """Such a reply is never a value, even if its text happens to be whole JSON."""
    why = str(cause or _UNFINISHED.get(stop, "It was cut short. Ask again."))
    error = InvalidAnswer(f"The reply gave no value. {why}", text)
    error.__cause__ = cause
    return error
