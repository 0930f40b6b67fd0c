"""Reads a chat, a notebook or a log of Claude Code, and writes a chat, a notebook or a web page."""

import os
from collections.abc import Callable
from pathlib import Path

from chatmd_jupyter.context.relinking import moved
from chatmd_jupyter.convert.imports.export_file import is_export
from chatmd_jupyter.document.lines import well_formed
from chatmd_jupyter.document.model import Document
from chatmd_jupyter.document.results import Warn
from chatmd_jupyter.document.text import encode, read
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.storage.assets import fetch_missing
from chatmd_jupyter.storage.atomic import remove_leftovers, write_atomically
from chatmd_jupyter.storage.lock import turn_lock

READ = (".md", ".ipynb", ".jsonl")
WRITTEN = (".md", ".ipynb", ".html")


def convert_file(
    source: Path,
    target: Path,
    warn: Warn,
    *,
    force: bool = False,
    write: Callable[[Path, bytes], None] = write_atomically,
) -> None:
    """The names' endings say what each is, but an export is told by its content."""
    _check(source, target, force)
    if target.suffix.lower() == ".html":
        from chatmd_jupyter.convert.handout import to_html

        title = source.stem.removesuffix(".chat")
        data = well_formed(to_html(_read(source, None, warn), source.parent, title, warn)).encode()
    else:
        doc = _read(source, target.parent, warn)
        # Another program's paths start from wherever it ran.
        if source.suffix.lower() != ".jsonl" and not is_export(source):
            doc = doc.with_blocks(moved(doc.blocks, source.parent, target.parent, warn))
        data = encode(doc) if target.suffix.lower() == ".md" else _notebook_bytes(doc, target.parent)
    with turn_lock(target):
        _require_free(source, target, force)
        remove_leftovers(target)
        write(target, data)


def _check(source: Path, target: Path, force: bool) -> None:
    if source.suffix.lower() not in READ and not is_export(source):
        if not source.exists():
            raise ChatError(f"{source} does not exist. Check its name and the working folder.")
        raise ChatError(
            f"{source} cannot be converted: it holds no conversations of ChatGPT or Claude.ai, "
            "and any other name must end in .chat.md, .ipynb or .jsonl."
        )
    if target.suffix.lower() not in WRITTEN:
        raise ChatError(f"{target} cannot be written: the name must end in .chat.md, .ipynb or .html.")
    if not target.parent.is_dir():
        raise ChatError(f"There is no folder {target.parent}. Create it, or choose another place.")
    if target.is_dir():
        raise ChatError(f"{target} is a folder. Name a file.")
    if source.exists() and target.exists() and source.samefile(target):
        raise ChatError(f"{source} and {target} are the same file. Choose another name for the output.")
    _require_free(source, target, force)


def _require_free(source: Path, target: Path, force: bool) -> None:
    if force or not os.path.lexists(target):
        return
    if source.suffix.lower() == target.suffix.lower():
        raise ChatError(
            f"{target} exists. To convert both files, end the command with a folder for them. "
            f"--force would replace it with a copy of {source}."
        )
    raise ChatError(f"{target} exists. Add --force to overwrite it.")


def _read(source: Path, assets_folder: Path | None, warn: Warn) -> Document:
    if is_export(source):
        from chatmd_jupyter.convert.imports.exports import only_chat

        return only_chat(source, assets_folder, warn)
    match source.suffix.lower():
        case ".ipynb":
            return _read_notebook(source, assets_folder, warn)
        case ".jsonl":
            return _read_log(source, assets_folder, warn)
    doc = read(source)
    fetch_missing((block.source for block in doc.blocks), source.parent)
    for warning in doc.warnings:
        warn(f"{source}, {warning}")
    return doc


def _read_log(source: Path, assets_folder: Path | None, warn: Warn) -> Document:
    from chatmd_jupyter.convert.imports.claude_log import to_document

    if not source.exists():
        raise ChatError(f"{source} does not exist. Check its name and the working folder.")
    with source.open("rb") as log:
        doc, problems = to_document(log, assets_folder)
    for problem in problems:
        warn(f"{source}{',' if problem.startswith('line') else ':'} {problem}")
    return doc


def _read_notebook(source: Path, assets_folder: Path | None, warn: Warn) -> Document:
    from chatmd_jupyter.convert.notebooks import from_notebook
    from chatmd_jupyter.convert.notebooks.opening import opened_notebook

    with opened_notebook(source) as notebook:
        return from_notebook(notebook, assets_folder, warn, source.parent, every_thread=assets_folder is None)


def _notebook_bytes(doc: Document, folder: Path) -> bytes:
    import nbformat

    from chatmd_jupyter.convert.notebooks.magic_writer import to_magic_notebook

    return well_formed(f"{nbformat.writes(to_magic_notebook(doc, folder))}\n").encode()
