"""Draws a block's Markdown as HTML in which nothing runs, and which asks for no other file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from chatmd_jupyter import images
from chatmd_jupyter.context import links
from chatmd_jupyter.convert.handout.maths import formula_html
from chatmd_jupyter.convert.handout.parser import view_rules
from chatmd_jupyter.convert.handout.tables import with_fitted_tables
from chatmd_jupyter.convert.handout.tags import OpenTags, anchor, attribute, is_web, kept_name
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.markdown.fences import read_info
from chatmd_jupyter.markdown.languages import detect_language, display_name
from chatmd_jupyter.storage import assets

_COMMENT = re.compile(r"\s*<!--(?:(?!-->).)*+-->\s*", re.DOTALL)
_DETAILS = re.compile(r"</?details\b", re.IGNORECASE)
_TASK = re.compile(r"\[([ xX])\] ")
_IMAGE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|svg|bmp|tiff?|avif)\Z", re.IGNORECASE)
_LARGEST_IMAGE = 50_000_000
_LONGEST_HIGHLIGHTED = 200_000


def prose_html(text: str, folder: Path | None, *, breaks: bool = True) -> str:
    env = {"folder": folder, "tags": (tags := OpenTags())}
    return with_fitted_tables(_parser(breaks).render(text, env) + tags.close())


def markup_html(html: str) -> str:
    """For a cell's HTML output, whose text is not Markdown."""
    tags = OpenTags()
    return with_fitted_tables(re.sub(r"<[^<>]*>?", lambda tag: tags.rebuilt(tag[0]), html) + tags.close())


def code_html(code: str, language: str | None, caption: str = "") -> str:
    """`caption` is HTML."""
    drawn = escape(code)
    if language and len(code) < _LONGEST_HIGHLIGHTED:
        with suppress(ClassNotFound):
            drawn = highlight(code, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
    caption = caption and f"<figcaption>{caption}</figcaption>"
    return f'<figure class="code">{caption}<pre><code>{drawn}</code></pre></figure>\n'


def image_html(url: str, description: str) -> str:
    return f'<img src="{escape(url)}" alt="{escape(description)}">'


@cache
def _parser(breaks: bool) -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": True, "breaks": breaks}, renderer_cls=_Renderer).use(view_rules)
    parser.core.ruler.push("tasks", _tasks)
    return parser


def _tasks(state: StateCore) -> None:
    for item, text in zip(state.tokens, state.tokens[2:], strict=False):
        first = text.children[0] if item.type == "list_item_open" and text.children else None
        if first and first.type == "text" and (box := _TASK.match(first.content)):
            first.content = f"{'☐' if box[1] == ' ' else '☑'} {first.content[box.end() :]}"
            item.attrs["class"] = "task"


class _Renderer(RendererHTML):
    """Each public method draws the tokens of its name."""

    def renderInline(self, tokens: Sequence[Token], options: Any, env: Any) -> str:
        """What a paragraph's own HTML opens ends with the paragraph."""
        tags = OpenTags()
        return super().renderInline(tokens, options, {**env, "tags": tags}) + tags.close()

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        info, code = read_info(tokens[idx].info), tokens[idx].content
        language = detect_language(info.name, info.path, code)
        name = escape(display_name(language)) if language else ""
        return code_html(code, language, name + (f" <code>{escape(info.path)}</code>" if info.path else ""))

    def code_block(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return code_html(tokens[idx].content, None)

    def html_block(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        source = tokens[idx].content.rstrip()
        if not kept_name(source):
            return "" if _COMMENT.fullmatch(source) else f'<p class="literal">{escape(source)}</p>\n'
        parser, depth = _parser(False), len(env["tags"].names)
        drawn = super().renderInline(parser.parseInline(source)[0].children or [], parser.options, env)
        # Only <details> stays open over the Markdown blocks that follow it.
        return f"{drawn}{'' if _DETAILS.search(source) else env['tags'].close(depth)}\n"

    def html_inline(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        tag = tokens[idx].content
        if kept_name(tag) == "img":
            return _picture(attribute(tag, "src"), attribute(tag, "alt"), env["folder"])
        return str(env["tags"].rebuilt(tag))

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return anchor(str(tokens[idx].attrs["href"]))

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return _picture(str(tokens[idx].attrs["src"]), tokens[idx].content, env["folder"])

    def attachment(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        what, target = tokens[idx].info, tokens[idx].content
        if what == "file" and _IMAGE_NAME.search(target):
            return _picture(target, target, env["folder"])
        return f'<span class="chip">{"File" if what == "file" else "Variable"} <code>{escape(target)}</code></span>'

    def maths(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return formula_html(tokens[idx].content, display=False)

    def maths_display(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return formula_html(tokens[idx].content, display=True)


def _picture(target: str, description: str, folder: Path | None) -> str:
    name = escape(description or "image")
    if is_web(target):
        return f'<span class="chip">Remote image {anchor(target)}{name}</a></span>'
    try:
        data = assets.load(target, None) if target.startswith("data:") else _local_file(target, folder)
        if images.is_svg(data):
            # As an image, an SVG can neither run a script nor load anything.
            return image_html(assets.data_url(data, "image/svg+xml"), description)
        picture = images.prepare(data)
    except ChatError as error:
        return f'<span class="chip">{name}: left out, {escape(str(error))}</span>'
    return image_html(assets.data_url(picture.data, picture.media_type), description)


def _local_file(target: str, folder: Path | None) -> bytes:
    if folder is None:
        raise ChatError("the chat has no folder")
    try:
        path = links.locate(target, folder).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise ChatError("it lies outside the chat's folder")
        if not path.is_file():
            raise ChatError("the file is missing")
        if path.stat().st_size > _LARGEST_IMAGE:
            raise ChatError(f"it is larger than {_LARGEST_IMAGE // 10**6} MB")
        return path.read_bytes()
    except (OSError, RuntimeError, ValueError):
        raise ChatError("the file cannot be read") from None
