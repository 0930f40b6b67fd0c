"""A chat as one self-contained page to hand out."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from pygments.formatters import HtmlFormatter

from chatmd_jupyter.convert.cell_records import is_raw
from chatmd_jupyter.convert.handout.maths import maths_styles
from chatmd_jupyter.convert.handout.prose import code_html, image_html, markup_html, prose_html
from chatmd_jupyter.document.cells import as_shown, language_of, outputs_of, source_of
from chatmd_jupyter.document.footer import footer
from chatmd_jupyter.document.lines import BOM, well_formed, with_lf
from chatmd_jupyter.document.model import Block, Document
from chatmd_jupyter.document.results import Warn
from chatmd_jupyter.document.rich_outputs import SVG
from chatmd_jupyter.storage import assets
from chatmd_jupyter.stores.cells.saved import stored_reply
from chatmd_jupyter.stream_json.models import at

# A second line of defence: even markup that slipped through could run nothing and load nothing.
_POLICY = (
    "default-src 'none'; img-src data:; font-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_SETTING = re.compile(r"^[ \t]*+(?:model|selectedConfig|reasoningEffort|openaiApi|max\w*Tokens)[ \t]*+=.*", re.M)
_SECRET = re.compile(r"""^\W*+(?:api_?key|base_?url|api_?configs)\W*?[=:].*""", re.IGNORECASE | re.MULTILINE)
_REPLY_ROLES = ("assistant", "tool_execute")


def to_html(doc: Document, folder: Path | None, title: str | None = None, warn: Warn = id) -> str:
    """Images inside `folder` are embedded. `title` serves where the chat has no heading of its own."""
    heading, preamble = _preamble(doc.preamble, title, folder)
    if hidden := sum(block.hidden and not block.is_empty for block in doc.blocks):
        warn(f"Hidden blocks are left out of the page: {hidden}.")
    body = f"<header>{preamble}</header>\n{''.join(_sections(_shown(doc.blocks), folder))}"
    maths = maths_styles() if '<span class="katex">' in body else ""
    return well_formed(f"""<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(heading)}</title>
<style>
{maths}
{_styles()}
</style>
</head>
<body>
<main>
{body}</main>
</body>
</html>
""")


def _styles() -> str:
    def colours(style: str) -> str:
        return "\n".join(HtmlFormatter(style=style).get_token_style_defs(".code"))  # type: ignore[no-untyped-call]

    page = files(__package__).joinpath("handout.css").read_text(encoding="utf-8")
    light = f"@media print, (prefers-color-scheme: light) {{\n{colours('default')}\n}}"
    return f"{light}\n@media screen and (prefers-color-scheme: dark) {{\n{colours('github-dark')}\n}}\n{page}"


def _preamble(preamble: str, title: str | None, folder: Path | None) -> tuple[str, str]:
    """The page's title, and the preamble's prose. Settings are not for the reader, least of all a key."""
    text = with_lf(preamble.removeprefix(BOM))
    if front := _FRONT_MATTER.match(text):
        named = re.search(r"^title:(.*)", front[1], re.MULTILINE)
        title, text = _unquoted(named[1].strip()) if named else title, text[front.end() :]
    # What follows a key may be the rest of its value.
    text = _SETTING.sub("", _SECRET.split(text)[0])
    if own := re.search(r"^# +(\S.*)", text, re.MULTILINE):
        return own[1], prose_html(text, folder, breaks=False)
    return title or "Chat", (f"<h1>{escape(title)}</h1>\n" if title else "") + prose_html(text, folder, breaks=False)


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        if value.startswith('"'):
            return str(json.loads(value))
    return value.strip("\"'")


def _shown(blocks: Sequence[Block]) -> Iterator[Block]:
    """A hidden cell takes its outputs with it, and a hidden reply its results."""
    is_hiding = False
    for block in blocks:
        is_result = block.role in ("python_output", "tool_execute")
        is_hiding = is_hiding if is_result else block.hidden
        if is_hiding or block.hidden:
            # An empty block keeps its neighbours apart, and each result with its call.
            yield Block.new("tool_execute" if block.role == "tool_execute" and not is_hiding else "note")
        else:
            yield block


def _sections(blocks: Iterable[Block], folder: Path | None) -> Iterator[str]:
    reply: list[Block] = []
    for block in [*blocks, Block.new("note")]:
        if block.role in _REPLY_ROLES:
            reply.append(block)
            continue
        if reply:
            yield _reply(stored_reply(reply, folder), _other_replies(reply), folder)
            reply = []
        if block.text:
            yield _section(block, folder)


def _section(block: Block, folder: Path | None) -> str:
    match block.role:
        case "user" | "system":
            label, body = block.role.capitalize(), prose_html(block.text, folder)
        case "note" if is_raw(block):
            label, body = "", _plain(block.text)
        case "note":
            label, body = "", prose_html(block.text, folder, breaks=False)
        case "python":
            label, body = "Code", code_html(source_of(block), language_of(block))
        case "python_output":
            label, body = "", "".join(_output(output, folder) for output in outputs_of(block, folder))
        case _:
            return ""
    label = label and f'<div class="role">{label}</div>'
    return f'<section class="{block.role}">{label}\n{body}</section>\n'


def _output(output: Mapping[str, Any], folder: Path | None) -> str:
    data = output.get("data", {})
    match output.get("metadata", {}).get("chatmd", {}).get("fence", "").partition(" ")[0]:
        case "markdown" | "latex":
            return prose_html(data["text/plain"], folder, breaks=False)
        case "html":
            return markup_html(data["text/html"])
        case "omitted":
            return f'<p><span class="chip">{escape(data["text/plain"])}</span></p>\n'
    if SVG in data:
        return image_html(assets.data_url(data[SVG].encode(), SVG), "Output")
    for media_type, value in data.items():
        if media_type.startswith("image/"):
            return image_html(f"data:{media_type};base64,{value}", "Output")
    if "text/markdown" in data:
        return prose_html(data["text/markdown"], folder)
    text = output.get("text") or data.get("text/plain") or "\n".join(output.get("traceback", ()))
    return _plain(text, failed=output["output_type"] == "error" or output.get("name") == "stderr")


def _plain(text: str, *, failed: bool = False) -> str:
    return f'<pre class="{"output failed" if failed else "output"}">\n{escape(as_shown(text).rstrip())}</pre>\n'


def _other_replies(blocks: Iterable[Block]) -> str:
    entries = (entry for block in blocks for entry in at(dict(block.record), "compared", list) or ())
    others = [at(one, "model", str) or "another model" for one in entries if not at(one, "kept", bool)]
    return f"Compared with {', '.join(others)}. Only the reply that was kept is shown." if others else ""


def _reply(reply: Mapping[str, Any], remark: str, folder: Path | None) -> str:
    if not reply["steps"]:
        return ""
    record = reply["record"]
    facts = footer(record)
    badge = facts.origin and f' <span class="badge">{facts.origin}</span>'
    parts = [f'<section class="assistant"><div class="role">Assistant{badge}</div>\n']
    for step in reply["steps"]:
        if step["thinking"]:
            parts.append(f"<details><summary>Thinking</summary>\n{prose_html(step['thinking'], folder)}</details>\n")
        parts += prose_html(step["text"], folder), *map(_call, step["calls"])
    small_print = [*record.get("notices", ()), remark, str(replace(facts, origin=""))]
    parts += (f"<footer>{escape(line)}</footer>\n" for line in small_print if line)
    return "".join([*parts, "</section>\n"])


def _call(call: Mapping[str, Any]) -> str:
    result = call.get("result")
    outcome = " (no result)" if result is None else " (failed)" if result["error"] else ""
    parts = [
        f"<details><summary>Tool call <code>{escape(call['name'])}</code>{outcome}</summary>\n",
        code_html(json.dumps(call["arguments"], indent=2, ensure_ascii=False), "json"),
    ]
    if result:
        parts += (
            _plain(result["text"], failed=result["error"]),
            *(image_html(url, "Result") for url in result["images"]),
        )
    return "".join([*parts, "</details>\n"])
