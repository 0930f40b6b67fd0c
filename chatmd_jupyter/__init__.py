"""Talk to a language model from Jupyter. The public names are imported on first use, so that loading is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__version__ = "0.1.0"

_HOMES = {
    "ChatError": "errors",
    "InvalidAnswer": "errors",
    "Usage": "messages",
    "CodeBlock": "markdown.blocks",
    "Span": "markdown.blocks",
    "StreamingParser": "markdown.parser",
    "MarkdownPreserver": "markdown.preserver",
    "Block": "document.model",
    "Document": "document.model",
    "loads": "document.text",
    "dumps": "document.text",
    "to_notebook": "convert.notebooks.block_cells",
    "from_notebook": "convert.notebooks",
    "Chat": "api.chat",
    "ask_rows": "api.rows",
    "ask_rows_async": "api.rows",
    "Rows": "rows.result",
    "Reply": "engine.reply",
    "describe": "context.descriptions.values",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Register `%%chat` and `%chat`; `%load_ext chatmd_jupyter` calls this."""
    import_module(f"{__name__}.kernel.magic.magics").register(shell)


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "chatmd-jupyter"}]
