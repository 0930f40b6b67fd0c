"""The one order of settings: the call, the chat's preamble, the host's choices, and the user's settings."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from chatmd_jupyter import config
from chatmd_jupyter.document.preamble import Preamble, settings_of
from chatmd_jupyter.document.turns import OpenTurn, authors
from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import read_temperature
from chatmd_jupyter.typed.schema import Schema


def settled(call: Options, host: Options, turn: OpenTurn, settings: config.Settings) -> tuple[Options, list[str]]:
    """A turn's options, and what there is to say about them. `model` is None where the preamble or the user decides.

    `system` is what the chat's blocks do not hold.
    """
    preamble = settings_of(turn.document.preamble)
    model, notices = call.model, []
    if model is None and (own := _own_model(turn)):
        try:
            model = config.choose(settings, own).label
        except ChatError:
            notices.append(f"{own}, which began this reply, cannot be asked here. Another model carries it on.")
    options = replace(
        call,
        model=model or (None if preamble.names_a_model else host.model),
        system=call.system or (None if call.literal else host.system),
        max_tokens=call.max_tokens or preamble.max_tokens,
        effort=call.effort or preamble.effort,
        temperature=preamble.temperature if call.temperature is None else _temperature(call.temperature),
        schema=None if call.schema is None else Schema.of(call.schema),
        tools=() if call.literal else (*host.tools, *call.tools),
        host_tools=() if call.literal else host.host_tools,
        context=() if call.literal else host.context,
        allow=(*call.allow, *host.allow, *settings.allow_tools),
        jupyter=(call.jupyter or host.jupyter) and settings.system_prompt and not call.literal,
        record=call.record or host.record or _path_in("CHATMD_RECORD"),
        replay=call.replay or host.replay or _path_in("CHATMD_REPLAY"),
        strict=call.strict or host.strict or _is_on("CHATMD_STRICT"),
        paced=(call.paced or host.paced) and not call.literal,
    )
    return options, notices


def chooser(options: Options, preamble: Preamble, settings: config.Settings) -> Callable[[], config.Model]:
    """Left to be called, since a reply that a recording holds needs no model."""
    return partial(
        config.choose,
        settings,
        options.model,
        file_model=preamble.model,
        selected_config=preamble.selected_config,
        max_tokens=options.max_tokens,
        effort=options.effort,
        max_thinking_tokens=preamble.max_thinking_tokens,
    )


def _own_model(turn: OpenTurn) -> str | None:
    """Who wrote the reply that is carried on. One from a recording was asked by somebody else, with their models."""
    written = [block for block in turn.earlier if not block.record.get("origin")]
    return next(reversed(authors(written)), None)


def _temperature(given: float) -> float:
    try:
        return read_temperature(given)
    except ValueError as error:
        raise ChatError(f"The temperature {error}.") from None


def _path_in(variable: str) -> Path | None:
    return Path(value).expanduser().absolute() if (value := os.environ.get(variable)) else None


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")
