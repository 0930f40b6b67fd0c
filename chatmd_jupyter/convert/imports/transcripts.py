"""What was on screen in a saved transcript of Claude Code, which is a tree of lines with commands wrapped in tags."""

import re
from collections import Counter
from collections.abc import Sequence

from chatmd_jupyter.convert.imports.talk import ABANDONED, path_to, text_at
from chatmd_jupyter.document.cells import as_shown
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.stream_json.models import (
    AssistantMessage,
    Message,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
    at,
)

_SUBAGENTS = "messages of subagents"
_LOST = "lines that the file lacks, where the line above was followed, perhaps into another branch"
_ADDED = "notes that Claude Code added for the model"
_FOR_THE_MODEL = "system-reminder|local-command-caveat|ide_opened_file|ide_selection|ide_diagnostics|task-notification"
_UNSEEN = re.compile(rf"^[ \t]*+<({_FOR_THE_MODEL})>(?:[^<]++|<(?!/?\1>))*+</\1>\n*+", re.MULTILINE)
_COMMAND = re.compile(
    r"\s*+<(command-(?:name|message|args|contents)|(?:local-command|bash)-std(?:out|err)|bash-input)>(.*?)</\1>", re.S
)


def on_screen(messages: Sequence[Message], left_out: Counter[str]) -> Sequence[Message]:
    """The branch that ends in the last message. A log with no tree is all of one branch."""
    messages = [_queued_prompt(one) or one for one in messages]
    lines = {one.uuid: one for one in messages if one.uuid and "parentUuid" in one.raw}
    spoken = [one for one in lines.values() if isinstance(one, UserMessage | AssistantMessage)]
    main = [one for one in spoken if not one.raw.get("isSidechain")]
    if not main:
        return messages
    path = set(path_to(main[-1].uuid or "", _parents(lines)))
    # Calls that were made together, and their results, stand side by side in the tree.
    replies = {one.id for one in main if one.uuid in path and isinstance(one, AssistantMessage) and one.id}
    path |= {one.uuid or "" for one in main if isinstance(one, AssistantMessage) and one.id in replies}
    calls = {block.id for one in main if one.uuid in path for block in one.blocks if isinstance(block, ToolUseBlock)}
    for one in main:
        if any(isinstance(block, ToolResultBlock) and block.tool_use_id in calls for block in one.blocks):
            path.add(one.uuid or "")
    left_out[ABANDONED] += sum(one.uuid not in path for one in main)
    parents = (text_at(one.raw, "parentUuid") for one in main[1:] if one.uuid in path)
    left_out[_LOST] += sum(bool(parent) and parent not in lines for parent in parents)
    left_out[_SUBAGENTS] += len(spoken) - len(main)
    left_out[_ADDED] += sum(one.uuid in path and bool(one.raw.get("isMeta")) for one in main)
    left_out[_ADDED] += sum(one.uuid in path and one.type == "attachment" for one in lines.values())
    return [one for one in messages if one.uuid in path or one.uuid not in lines]


def as_typed(text: str, left_out: Counter[str]) -> str:
    text, count = _UNSEEN.subn("", text)
    left_out[_ADDED] += count
    return text


def command_in(text: str) -> tuple[str, str] | None:
    """For a text of nothing but command tags: the command as it was typed, and what it printed, in a fence."""
    tags: dict[str, str] = {}
    position = 0
    while found := _COMMAND.match(text, position):
        tags[found[1]], position = found[2].strip(), found.end()
    if not tags or text[position:].strip():
        return None
    name = tags.get("command-name") or tags.get("command-message")
    typed = f"/{name.removeprefix('/')} {tags.get('command-args', '')}".rstrip() if name else ""
    typed = f"! {tags['bash-input']}" if "bash-input" in tags else typed
    printed = "\n".join(value for tag, value in tags.items() if "-std" in tag and value not in ("", "(no content)"))
    return typed, printed and fenced(as_shown(printed))


def _queued_prompt(line: Message) -> UserMessage | None:
    """What the user types while the model is at work is saved as an attachment."""
    queued = at(line.raw, "attachment", dict) or {}
    if queued.get("type") != "queued_command" or queued.get("commandMode", "prompt") != "prompt":
        return None
    said = {"role": "user", "content": queued.get("prompt")}
    return UserMessage(
        line.raw | {"type": "user", "message": said} | ({"isMeta": True} if queued.get("isMeta") else {})
    )


def _parents(lines: dict[str, Message]) -> dict[str, str]:
    """Compacting starts a new root, which names its parent apart. For a parent that is lost, the line above stands."""
    parents, above = {}, ""
    for uuid, one in lines.items():
        parent = text_at(one.raw, "parentUuid") or text_at(one.raw, "logicalParentUuid")
        is_lost = parent not in lines and (parent or one.raw.get("subtype") == "compact_boundary")
        parents[uuid] = above if is_lost else parent
        above = above if one.raw.get("isSidechain") else uuid
    return parents
