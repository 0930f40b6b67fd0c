"""A conversation of Claude.ai's export: a list of messages, which in newer exports name their parents."""

import re
from collections.abc import Iterator

from chatmd_jupyter.convert.imports.references import with_claude_citations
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
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.messages import Image, Text
from chatmd_jupyter.stream_json.models import at

_ARTIFACT = re.compile(r"<antArtifact\b([^<>]*+)>\n?((?:[^<]++|<(?!/?antArtifact\b))*+)</antArtifact>")
_THOUGHT = re.compile(r"<antThinking>([^<]*+)</antThinking>")
_LANGUAGES = {"text/html": "html", "image/svg+xml": "svg", "text/markdown": "markdown"}
_LANGUAGES |= {"application/vnd.ant.react": "jsx", "application/vnd.ant.mermaid": "mermaid"}


def read_claude_ai(conversation: Json, find_image: FindImage) -> Talk:
    talk = Talk(
        "claude.ai", text_at(conversation, "uuid"), text_at(conversation, "name"), utc(conversation.get("created_at"))
    )
    messages = objects_at(conversation, "chat_messages")
    shown = _on_screen(messages, text_at(conversation, "current_leaf_message_uuid"))
    talk.left_out[ABANDONED] = len(messages) - len(shown)
    for message in shown:
        time = utc(message.get("created_at"))
        content = objects_at(message, "content")
        if not any(text_at(block, "text") or text_at(block, "type") != "text" for block in content):
            content = [{"type": "text", "text": text_at(message, "text")}]
        if text_at(message, "sender") == "assistant":
            talk.begin(time, text_at(message, "model") or text_at(conversation, "model") or "claude.ai")
            _add_reply(talk, _with_whole_texts(talk, content))
        else:
            talk.begin(time)
            talk.ask([*(Text(text_at(block, "text")) for block in content), *_files(talk, message, find_image)])
    return talk


def _on_screen(messages: list[Json], leaf: str) -> list[Json]:
    """Where the export does not say which branch was shown, it is that of the latest message."""
    by_id = {text_at(message, "uuid"): message for message in messages}
    parents = {key: text_at(message, "parent_message_uuid") for key, message in by_id.items()}
    if len(by_id) < len(messages) or not any(parent and parent in by_id for parent in parents.values()):
        return messages
    if not leaf or leaf not in by_id:
        leaf = max(reversed(by_id), key=lambda key: utc(by_id[key].get("created_at")))
    return [by_id[key] for key in path_to(leaf, parents)]


def _with_whole_texts(talk: Talk, content: list[Json]) -> list[Json]:
    """A cited passage is a block of its own, even in the middle of a sentence."""
    blocks: list[Json] = []
    was_cited = False
    for block in content:
        is_cited = bool(objects_at(block, "citations"))
        if text_at(block, "type") != "text":
            blocks.append(block)
        elif (is_cited or was_cited) and blocks and text_at(blocks[-1], "type") == "text":
            blocks[-1]["text"] += with_claude_citations(block, talk)
        else:
            blocks.append({"type": "text", "text": with_claude_citations(block, talk)})
        was_cited = is_cited
    return blocks


def _add_reply(talk: Talk, content: list[Json]) -> None:
    for block in content:
        match text_at(block, "type"):
            case "text" | "voice_note":
                text = text_at(block, "text")
                talk.think("\n\n".join(_THOUGHT.findall(text)))
                talk.say(_ARTIFACT.sub(_older_artifact, _THOUGHT.sub("", text)))
            case "thinking":
                talk.think(text_at(block, "thinking"))
            case "tool_use" if text_at(block, "name") == "artifacts" and text_at(block, "input.content"):
                talk.say(_artifact(*(text_at(block, f"input.{key}") for key in ("content", "language", "type"))))
            case "tool_use":
                talk.call(text_at(block, "name"), block.get("input") or {})
            case "tool_result":
                found = [text_at(block, "content"), *map(_result_text, objects_at(block, "content"))]
                talk.answer([Text("\n".join(filter(None, found)))], at(block, "is_error", bool) is True)
            case "token_budget":
                pass
            case _:
                talk.left_out[UNKNOWN] += 1


def _result_text(item: Json) -> str:
    return "\n".join(filter(None, (text_at(item, key) for key in ("title", "url", "text"))))


def _artifact(content: str, language: str, media_type: str) -> str:
    language = language if re.fullmatch(r"[\w+#-]+", language) else _LANGUAGES.get(media_type, "")
    return fenced(content.removesuffix("\n"), language)


def _older_artifact(found: re.Match[str]) -> str:
    attributes = dict(re.findall(r'\b(language|type)="([^"]*+)"', found[1]))
    return f"\n{_artifact(found[2], attributes.get('language', ''), attributes.get('type', ''))}\n"


def _files(talk: Talk, message: Json, find_image: FindImage) -> Iterator[Text | Image]:
    """An attachment comes with its text. It is listed among the files too, which come with their names alone."""
    read = set()
    for one in objects_at(message, "attachments"):
        name, content = text_at(one, "file_name"), text_at(one, "extracted_content")
        read.add(name)
        yield Text(f"{name or 'Pasted text'}:\n{fenced(content)}" if content else talk.missing(name))
    for one in objects_at(message, "files"):
        if (name := text_at(one, "file_name")) not in read:
            yield find_image(text_at(one, "file_uuid"), name) or Text(talk.missing(name))
