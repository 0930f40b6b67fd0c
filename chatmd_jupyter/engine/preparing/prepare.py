"""From an open turn to all that answering it needs. Nothing here sends anything, or asks the user."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chatmd_jupyter import config
from chatmd_jupyter.config import gateway
from chatmd_jupyter.context.attachments import Policy
from chatmd_jupyter.context.consent import Consents
from chatmd_jupyter.context.files.attaching import Files
from chatmd_jupyter.context.files.copies import Copies
from chatmd_jupyter.context.fingerprint import freshness
from chatmd_jupyter.context.instructions import with_system_first
from chatmd_jupyter.context.snapshots import has_private_link
from chatmd_jupyter.context.stages import Built, Sources, build, fitted
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.preamble import settings_of
from chatmd_jupyter.document.turns import ASIDE_ROLES, OpenTurn, turn_start
from chatmd_jupyter.engine import recording
from chatmd_jupyter.engine.host import Host
from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.engine.preparing.settings import chooser, settled
from chatmd_jupyter.engine.preparing.window import require_fit
from chatmd_jupyter.engine.requesting import ask_model
from chatmd_jupyter.engine.store import Home
from chatmd_jupyter.errors import RUN_SETUP, ChatError, ProviderError
from chatmd_jupyter.messages import Message, ProviderEvent, Request
from chatmd_jupyter.providers.replay import replay
from chatmd_jupyter.spending.budget import Budget, Caps
from chatmd_jupyter.tools.toolbox import Toolbox

_REPLY_ROOM = 1024


@dataclass(frozen=True)
class Prepared:
    """`model` is None where a `recorded` reply answers, or in a dry run."""

    asked: OpenTurn
    home: Home
    options: Options
    model: config.Model | None
    recorded: tuple[Block, ...] | None
    toolbox: Toolbox
    tool_steps: int
    caps: Caps
    sources: Sources
    first: Built
    notices: tuple[str, ...]
    freshness: dict[str, Any]
    #: The outside files that were left out, and that the user could agree to send.
    withheld: tuple[Path, ...]
    #: The recording that was to answer, and has no reply to this request.
    missed: recording.Recording | None

    @property
    def origin(self) -> str | None:
        if self.recorded is None:
            return None
        record = self.recorded[0].record
        return "recorded" if record.get("model") and record.get("origin") != "example" else "example"

    @property
    def label(self) -> str:
        """The model's name. A reply that was written as an example has none."""
        if self.recorded is not None:
            return str(self.recorded[0].record["model"]) if self.origin == "recorded" else ""
        return self.model.label if self.model else ""

    @property
    def has_second_try(self) -> bool:
        """Whether an answer that does not fit its schema can be asked for again."""
        return self.recorded is None or any(block.is_rejected for block in self.recorded)

    async def source(self, request: Request, budget: Budget, second_try: bool = False) -> AsyncIterator[ProviderEvent]:
        if self.recorded is not None and self.options.replay is not None:
            cut = next((at + 1 for at, block in enumerate(self.recorded) if block.is_rejected), None)
            blocks = self.recorded[cut:] if second_try else self.recorded[:cut]
            events = replay(blocks, self.options.replay.parent, self.options.paced)
        else:
            assert self.model is not None, "A dry run cannot be sent."
            await require_fit(self.model, request)
            events = budget.paid(self.model, request, ask_model)
        try:
            async for event in events:
                yield event
        except ProviderError as error:
            if self.missed is None or error.fault not in ("unreachable", "not_found", "auth"):
                raise
            how = await asyncio.to_thread(self.missed.difference, as_recorded(self.sources.blocks), self.home.folder)
            message = f"This request is not in the recording, and the live model failed: {error}\n{how}"
            raise ProviderError(message, error.fault) from error

    def record(self, transcript: Sequence[Block], stop: str) -> None:
        """Add the turn to the recording. A reply that was stopped or cut is not worth replaying."""
        options = self.options
        if options.record is None or stop not in ("end", "length", "refusal") or not transcript:
            return
        if self.recorded is None or options.record != options.replay:
            blocks = as_recorded(self.sources.blocks)
            recording.record(options.record, blocks, transcript, self.home.folder, options.thread)


def prepare(
    asked: OpenTurn, home: Home, call: Options, host: Host, consents: Consents, copies: Copies, tools: bool
) -> Prepared:
    """Reads files, so it belongs on a thread. Raises ChatError."""
    settings, document = config.load(), asked.document
    options, remarks = settled(call, host.choices(document), asked, settings)
    withheld: dict[Path, None] = {}

    def may_send(file: Path) -> bool:
        if not (agreed := consents.has(home.path, file)):
            withheld[file] = None
        return agreed

    blocks = with_system_first(document.blocks, options.system)
    policy = Policy.of(settings, may_send)
    files = Files(home.folder, copies)
    sources = Sources(
        blocks,
        home.folder,
        None if options.literal else policy,
        options.jupyter,
        files,
        settings.agents_md,
        context=options.context,
    )
    sources = replace(sources, schema=options.schema and options.schema.json_schema)
    whole = build(sources)
    notices = _slips(document, home.path)
    _check_turn(document.blocks, whole.request.messages, notices)
    choose = chooser(options, settings_of(document.preamble), settings)
    model, recorded, missed = _answerer(choose, as_recorded(blocks), home.folder, options, remarks)
    if (options.tools or options.host_tools) and not tools:
        remarks.append("Models that are compared are offered no tools.")
    offered = options if tools and not recorded else Options()
    private = "files" in offered.tools and (settings.is_private or has_private_link(blocks))
    toolbox = Toolbox(offered.tools, settings, host.lend, home.folder, offered.host_tools, private)
    sources = replace(sources, tools=toolbox.specs, room=_room(model))
    temperature = model.entry.temperature if model and options.temperature is None else options.temperature
    sources = replace(sources, temperature=temperature, speaker=model.spec if model else "")
    if model and (not options.literal or gateway.serves(model.url)):  # A gateway adds its course's prompt in any case.
        sources = replace(sources, model_system=model.entry.system)
    if not options.dry_run:
        files.keep(settings.limits.copies_bytes if home.path else 0)
    first = fitted(sources, whole.changed(tools=toolbox.specs, temperature=temperature))
    return Prepared(
        asked=asked,
        home=home,
        options=options,
        model=model,
        recorded=recorded,
        toolbox=toolbox,
        tool_steps=settings.limits.tool_steps,
        caps=Caps.of(settings, options.max_cost),
        sources=sources,
        first=first,
        notices=(*notices, *asked.notices, *first.notices, *remarks),
        freshness=freshness(document.blocks, home.folder, files.disk),
        withheld=tuple(withheld),
        missed=missed,
    )


def is_unrecorded(asked: OpenTurn, home: Home, call: Options, host: Host) -> bool:
    """Whether a recording is being replayed, and lacks this request."""
    options, _ = settled(call, host.choices(asked.document), asked, config.load())
    if options.replay is None or options.fresh or options.dry_run:
        return False
    blocks = as_recorded(with_system_first(asked.document.blocks, options.system))
    return recording.Recording(options.replay).reply_to(blocks, home.folder, options.model, _digest(options)) is None


def _digest(options: Options) -> str | None:
    return options.schema.digest if options.schema else None


def _room(model: config.Model | None) -> int | None:
    if model is None or not model.context_tokens:
        return None
    return model.context_tokens - min(model.max_tokens or _REPLY_ROOM, model.context_tokens // 2)


def _slips(document: Document, path: Path | None) -> list[str]:
    """A chat file's format warnings from its last reply on. Earlier turns have told of the others."""
    if path is None or path.suffix == ".ipynb":
        return []
    start = turn_start(document.blocks)
    since = document.line_of(start - 1) if start else 0
    # A reply that stopped in mid-fence leaves the next marker inside it, which is no slip of the user's.
    next_marker = document.line_of(start) if 0 < start < len(document.blocks) else None
    return [f"{path.name}, {slip}" for slip in document.warnings if slip.line >= since and slip.line != next_marker]


def _check_turn(blocks: Sequence[Block], messages: Sequence[Message], slips: list[str]) -> None:
    """A reply is continued only where the open turn follows it directly; an empty prompt between is a slip."""
    roles = [block.role for block in blocks if block.role not in ASIDE_ROLES]
    continues = roles[-2:] == ["assistant", "assistant"] and blocks[-1].is_empty
    if not any(message.role == "user" for message in messages) or (messages[-1].role == "assistant" and not continues):
        raise ChatError(" ".join(["There is nothing to send: write a prompt in the last user block.", *slips[:1]]))


def as_recorded(blocks: Sequence[Block]) -> list[Block]:
    kept = (block for block in blocks if block.role not in ("note", "settings") and not block.is_empty)
    return [block.replace(record={}) if block.role == "system" and not block.hidden else block for block in kept]


def _answerer(
    choose: Callable[[], config.Model], blocks: list[Block], folder: Path, options: Options, notices: list[str]
) -> tuple[config.Model | None, tuple[Block, ...] | None, recording.Recording | None]:
    """The live model or else the recorded reply, and the recording that should have had one."""
    missed = None
    if options.replay is not None and not (options.fresh or options.dry_run):
        missed = recording.Recording(options.replay)
        if reply := missed.reply_to(blocks, folder, options.model, _digest(options)):
            return None, reply, None
        if options.strict or not (missed.path.exists() or missed.path == options.record):
            raise ChatError(f"This request is not in the recording. {missed.difference(blocks, folder)}")
    try:
        model = choose()
    except config.NoModelError:
        if options.dry_run:
            return None, None, None
        if missed is None:
            raise
        raise ChatError(
            f"This request is not in the recording, and no live model is set up. To add one, {RUN_SETUP}. "
            f"{missed.difference(blocks, folder)}"
        ) from None
    if missed is None or missed.path == options.record:
        return model, None, None
    notices.append(f"This request is not in {missed.path.name}, so the live model was asked.")
    return model, None, missed
