"""What the requests of a run share, built once, and what makes a request and a key of each row."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from chatmd_jupyter import config, images
from chatmd_jupyter.config.keys import with_key
from chatmd_jupyter.context.fitting import estimate
from chatmd_jupyter.document.preamble import settings_of
from chatmd_jupyter.document.turns import open_turn
from chatmd_jupyter.engine.conversation import Conversation
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.job import Job
from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.engine.preparing.prepare import Prepared
from chatmd_jupyter.engine.preparing.settings import chooser
from chatmd_jupyter.engine.store import MemoryStore, Store
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Image, Message, Part, Pdf, Request, Text
from chatmd_jupyter.providers.faults import address
from chatmd_jupyter.rows.template import Cell, Template
from chatmd_jupyter.stores.file import FileStore
from chatmd_jupyter.typed.schema import Schema

_IMAGE_TOKENS = 1600


@dataclass(frozen=True, slots=True)
class Row:
    """With no `key` it is not asked: its values are missing, or it has a `problem`."""

    key: str | None = None
    tokens: int = 0
    cells: Sequence[Cell] = ()
    problem: str | None = None


@dataclass(frozen=True)
class Form:
    """It holds no key and no setting, so it may travel to another machine."""

    shared: Request
    template: Template
    digest: bytes
    tokens: int
    largest_image: int

    def row(self, values: Sequence[object]) -> Row:
        try:
            cells = self.template.fill(values, self.largest_image)
        except ChatError as error:
            return Row(problem=str(error))
        if not cells:
            return Row()
        key, tokens = hashlib.sha256(self.digest), self.tokens
        for cell in cells:
            data = cell.encode("utf-8", "surrogatepass") if isinstance(cell, str) else cell
            key.update(b"%c%d:%b" % (isinstance(cell, str), len(data), data))
            tokens += len(data) // 4 + 1 if isinstance(cell, str) else _IMAGE_TOKENS
        return Row(key.hexdigest(), tokens, cells)

    def request(self, cells: Sequence[Cell], later: Sequence[Message] = ()) -> Request:
        """`later` is an invalid answer and the objection to it. Raises ChatError for an image that is none."""
        *earlier, last = self.shared.messages
        try:
            own = [Text(cell) if isinstance(cell, str) else images.prepare(cell) for cell in cells]
        except ChatError as error:
            raise ChatError(f"The row's image cannot be sent: {error}.") from None
        messages = (*earlier, Message("user", (*last.parts, *own)), *later)
        return replace(self.shared, messages=messages, own_parts=len(own) + len(later))


@dataclass(frozen=True)
class Plan:
    """`model` is None where only a recording can answer."""

    form: Form
    model: config.Model | None
    schema: Schema | None
    prepared: Prepared = field(repr=False)
    settings: config.Settings = field(repr=False)

    def value_of(self, text: str) -> Any:
        """Raises InvalidAnswer."""
        return self.schema.read(text) if self.schema else text.strip()


async def plan(
    job: Job[Any],
    prompt: str | Path,
    columns: Sequence[str],
    image_columns: Sequence[str],
    options: Options,
    host: Host,
) -> Plan:
    """Raises ChatError for whatever is wrong with all rows alike. Nothing is sent."""
    store: Store = FileStore(prompt) if isinstance(prompt, Path) else MemoryStore()
    text = await _unless_open(store, prompt.name, columns) if isinstance(prompt, Path) else prompt
    prepared = await Conversation(store, host, options).prepared(job, text)
    *earlier, last = (request := prepared.first.request).messages
    typed = last.parts[-1]
    if last.role != "user" or not isinstance(typed, Text) or typed.origin != "typed":
        raise ChatError("The chat must end in a user block that holds the prompt for a row.")
    template = Template.of(typed.text, columns, image_columns)
    shared = replace(request, messages=(*earlier, Message("user", last.parts[:-1])))
    settings = await asyncio.to_thread(config.load)
    model, schema = prepared.model, prepared.options.schema
    if prepared.options.replay is None:
        model = with_key(model or chooser(prepared.options, settings_of(prepared.asked.document.preamble), settings)())
    if model and settings.is_private:
        where = f"It is fixed in {settings.lock.path}." if settings.lock.private_data else "Turn it off in chatmd.toml."
        raise ChatError(f"The rows were not sent, since private_data keeps a table's values from models. {where}")
    if model and template.images and not model.service.abilities.images:
        raise ChatError(f"{model.label} reads only text. Choose another model, or leave `images` out.")
    said = [[message.role, *map(_part, message.parts)] for message in shared.messages]
    whole = [model and identity(model), shared.system, shared.temperature, shared.schema, said]
    digest = hashlib.sha256(json.dumps(whole, sort_keys=True, default=str).encode()).digest()
    form = Form(shared, template, digest, estimate(shared), settings.limits.attachment_bytes)
    return Plan(form, model, schema, prepared, settings)


def identity(model: config.Model) -> list[object]:
    """All of a model's settings that can change an answer, and none that is secret."""
    thinking = [model.effort, model.max_thinking_tokens, model.entry.thinking]
    return [model.spec, address(model.url), model.max_tokens, thinking, dict(model.entry.extra)]


async def _unless_open(store: Store, name: str, columns: Sequence[str]) -> str | None:
    """A chat that ends in a reply has no prompt for a row, and gets the row's only value."""
    document, columns = await store.read(), [*filter(None, columns)] or ["column"]
    try:
        open_turn(document, name)
    except ChatError:
        if len(columns) == 1 or columns[0] == "value":
            return f"{{{columns[0]}}}"
        raise ChatError(
            f"{name} holds no prompt for a row. End it with a line `# %% user`, and one with {{{columns[0]}}} in it."
        ) from None
    return None


def _part(part: Part) -> object:
    if isinstance(part, Image | Pdf):
        return [type(part).__name__, hashlib.sha256(part.data).hexdigest()]
    return part.text if isinstance(part, Text) else [type(part).__name__, repr(part)]
