"""The model picker's operations."""

from dataclasses import asdict, fields
from typing import Any

from chatmd_jupyter import config
from chatmd_jupyter.config import gateway
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.kernel.channel import Call
from chatmd_jupyter.kernel.state import state_of
from chatmd_jupyter.messages import Status
from chatmd_jupyter.providers.setup import adding
from chatmd_jupyter.providers.setup.offers import offers
from chatmd_jupyter.spending.standing import standing


def choices(call: Call) -> dict[str, Any]:
    """Where no default can be chosen, `default` is null and `reason` says why."""
    settings = config.load()
    listed = {"models": config.choices(settings), "locked": settings.lock.models is not None}
    listed["inClass"] = bool(gateway.address())
    try:
        model = config.choose(settings, chosen := state_of(call.shell).model)
    except ChatError as error:
        return listed | {"default": None, "reason": str(error)}
    return listed | {"default": model.label, "reason": "chosen with %chat model" if chosen else model.reason}


def budget(call: Call) -> dict[str, Any] | None:
    """What is left at the class gateway."""
    return asdict(left) if (left := standing()) else None


def places(call: Call) -> dict[str, Any]:
    every, problems = offers()
    return {"offers": [asdict(offer) for offer in every], "problems": problems}


def served(call: Call) -> dict[str, Any]:
    """The server's models, and where the key is that would be sent if none were typed."""
    answers = _answers(call)
    return asdict(adding.models_of(answers, call.stopped.done)) | {"key_source": adding.key_source(answers)}


def add(call: Call) -> dict[str, Any]:
    """Tries the model and saves it as the default, sending {status, progress} while a local one downloads."""

    def report(status: Status) -> None:
        call.send({"status": status.text, "progress": status.progress})

    return asdict(adding.add_model(_answers(call), report, call.stopped.done))


def _answers(call: Call) -> adding.Answers:
    return adding.Answers(**{field.name: call.args.get(field.name) or "" for field in fields(adding.Answers)})
