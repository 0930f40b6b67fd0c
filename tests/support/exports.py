"""Made-up exports, in the shapes that ChatGPT and Claude.ai write."""

import json
import zipfile
from pathlib import Path

NOON = 1_735_732_800  # 2025-01-01T12:00:00Z


def message(role, *parts, name=None, recipient="all", content=None, **metadata):
    return {
        "author": {"role": role, "name": name},
        "recipient": recipient,
        "content": content or {"content_type": "text", "parts": list(parts)},
        "metadata": metadata,
    }


def pointer(file_id):
    return {"content_type": "image_asset_pointer", "asset_pointer": f"file-service://{file_id}"}


def chatgpt(title, *messages, id=None):
    """Texts are said in turn, the user's first. The messages come a minute apart."""
    mapping = {"0": {"parent": None, "message": None}}
    for at, said in enumerate(messages, 1):
        said = message("user" if at % 2 else "assistant", said, model_slug="gpt-4o") if isinstance(said, str) else said
        mapping[str(at)] = {"parent": str(at - 1), "message": said | {"create_time": NOON + 60 * at + 0.5}}
    return {"title": title, "create_time": NOON, "mapping": mapping, "current_node": str(len(messages)), "id": id}


def write_json(name, value):
    Path(name).write_text(json.dumps(value), encoding="utf-8")
    return name


def write_zip(name, files):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for inner, content in files.items():
            archive.writestr(inner, content if isinstance(content, bytes) else json.dumps(content))
    return name
