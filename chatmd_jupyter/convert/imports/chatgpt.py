"""A conversation of ChatGPT's export: a tree of messages, of which the user saw the path to `current_node`."""

import re
from collections.abc import Iterator

from chatmd_jupyter.convert.imports.references import with_chatgpt_references
from chatmd_jupyter.convert.imports.talk import (
    ABANDONED,
    UNKNOWN,
    FindImage,
    Json,
    Talk,
    objects_at,
    path_to,
    text_at,
    utc,
)
from chatmd_jupyter.document.record import strict_json
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.messages import Image, Text
from chatmd_jupyter.stream_json.models import at

_STOPS = {"max_tokens": "length", "interrupted": "stopped"}
# The first reasoning models' thinking is a message of this tool.
_THINKER = "a8km123"
_SHOWN_TOOLS = ("python", "canmore")
_HIDDEN = "messages that were not on screen, such as custom instructions"
_OTHER_TOOLS = "steps of searching, browsing and other tools"


def read_chatgpt(conversation: Json, find_image: FindImage) -> Talk:
    nodes = {key: node for key, node in (at(conversation, "mapping", dict) or {}).items() if isinstance(node, dict)}
    leaf = text_at(conversation, "current_node")
    if leaf not in nodes:
        parents = {text_at(node, "parent") for node in nodes.values()}
        leaves = [key for key in reversed(nodes) if key not in parents]
        leaf = max(leaves, key=lambda key: _time(nodes[key].get("message")), default="")
    path = path_to(leaf, {key: text_at(node, "parent") for key, node in nodes.items()})
    talk = Talk(
        "chatgpt",
        text_at(conversation, "conversation_id") or text_at(conversation, "id"),
        text_at(conversation, "title"),
        utc(conversation.get("create_time")),
    )
    talk.left_out[ABANDONED] = sum(bool(nodes[key].get("message")) for key in nodes.keys() - set(path))
    for key in path:
        if message := at(nodes[key], "message", dict):
            _add(talk, message, text_at(conversation, "default_model_slug") or "chatgpt", find_image)
    return talk


def _add(talk: Talk, message: Json, default_model: str, find_image: FindImage) -> None:
    role, kind = text_at(message, "author.role"), text_at(message, "content.content_type")
    is_hidden = at(message, "metadata.is_visually_hidden_from_conversation", bool) or kind.endswith("editable_context")
    if is_hidden or role not in ("user", "assistant", "tool"):
        talk.left_out[_HIDDEN] += bool(_words(message).strip()) or kind == "user_editable_context"
    elif role == "user":
        talk.begin(_time(message))
        quoted = "\n".join(f"> {line}" for line in text_at(message, "metadata.targeted_reply").splitlines())
        talk.ask([Text(quoted), *_parts(talk, message, find_image), *_attachments(talk, message, find_image)])
    elif text_at(message, "author.name") == _THINKER:
        talk.begin(_time(message), text_at(message, "metadata.model_slug") or default_model)
        talk.think(_words(message))
    elif role == "tool":
        talk.begin(_time(message))
        _add_result(talk, message, find_image)
    else:
        stop = _STOPS.get(text_at(message, "metadata.finish_details.type"), "end")
        talk.begin(_time(message), text_at(message, "metadata.model_slug") or default_model, stop)
        _add_reply(talk, message, find_image)


def _add_reply(talk: Talk, message: Json, find_image: FindImage) -> None:
    kind, recipient = text_at(message, "content.content_type"), text_at(message, "recipient") or "all"
    if recipient.startswith("python"):
        talk.call("python", {"code": _words(message)})
    elif recipient.startswith("canmore"):
        _add_canvas(talk, recipient, _words(message))
    elif recipient != "all":
        talk.left_out[_OTHER_TOOLS] += 1
    elif kind == "thoughts":
        for thought in objects_at(message, "content.thoughts"):
            talk.think("\n\n".join(filter(None, [text_at(thought, "summary"), text_at(thought, "content")])))
    elif kind == "code":
        talk.say(fenced(_words(message), text_at(message, "content.language").removeprefix("unknown").strip()))
    elif kind != "reasoning_recap":
        for part in _parts(talk, message, find_image):
            talk.say(with_chatgpt_references(part.text, message, talk) if isinstance(part, Text) else part)


def _add_canvas(talk: Talk, recipient: str, written: str) -> None:
    """A new document shows as a block of code, and a change to one as the call that made it."""
    try:
        arguments = strict_json(written)
    except ValueError:
        arguments = written
    if content := text_at(arguments, "content"):
        language = re.fullmatch(r"code/([\w+#-]+)", text_at(arguments, "type"))
        talk.say(fenced(content, language[1] if language else "markdown"))
    else:
        talk.call(recipient, arguments)


def _add_result(talk: Talk, message: Json, find_image: FindImage) -> None:
    plots = [text_at(one, "image_url") for one in objects_at(message, "metadata.aggregate_result.messages")]
    pointers = [text_at(part, "asset_pointer") for part in objects_at(message, "content.parts")]
    tool = text_at(message, "author.name")
    is_browser = tool.startswith(("browser", "web", "computer", "file_search", "myfiles"))
    images = [_image(talk, pointer, find_image) for pointer in plots + pointers if pointer and not is_browser]
    if tool.startswith(_SHOWN_TOOLS):
        failed = text_at(message, "metadata.aggregate_result.status").startswith("failed")
        if talk.answer([*([Text(words)] if (words := _words(message)) else []), *images], failed):
            return
        talk.left_out[_OTHER_TOOLS] += bool(words) and tool.startswith("python")
    elif not images:
        talk.left_out[_OTHER_TOOLS] += 1
    for image in images:
        talk.say(image.text if isinstance(image, Text) else image)


def _parts(talk: Talk, message: Json, find_image: FindImage) -> Iterator[Text | Image]:
    parts = at(message, "content.parts", list)
    for part in [text_at(message, "content.text") or {}] if parts is None else parts:
        if isinstance(part, str) or text_at(part, "text"):
            yield Text(part if isinstance(part, str) else part["text"])
        elif text_at(part, "content_type") == "image_asset_pointer":
            yield _image(talk, text_at(part, "asset_pointer"), find_image)
        else:
            talk.left_out[UNKNOWN] += 1


def _attachments(talk: Talk, message: Json, find_image: FindImage) -> Iterator[Text | Image]:
    shown = {_file_id(text_at(part, "asset_pointer")) for part in objects_at(message, "content.parts")}
    for one in objects_at(message, "metadata.attachments"):
        if text_at(one, "id") not in shown:
            yield find_image(text_at(one, "id")) or Text(talk.missing(text_at(one, "name")))


def _image(talk: Talk, pointer: str, find_image: FindImage) -> Text | Image:
    return find_image(_file_id(pointer)) or Text(talk.missing("an image"))


def _file_id(pointer: str) -> str:
    return pointer.rpartition("://")[2]


def _words(message: Json) -> str:
    parts = at(message, "content.parts", list) or ()
    return text_at(message, "content.text") or "\n\n".join(part for part in parts if isinstance(part, str))


def _time(message: object) -> str:
    return utc(message.get("create_time")) if isinstance(message, dict) else ""
