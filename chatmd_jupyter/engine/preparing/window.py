"""A model's context window: the request that cannot fit it, and how full a reply has left it."""

from chatmd_jupyter.config import Model
from chatmd_jupyter.context.fitting import estimate, largest_parts
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Request
from chatmd_jupyter.providers.prices import listed_window

WARN_AT = 0.8
COMPACT = "Compact the chat with its toolbar's button, `%chat compact`, `chatmd compact FILE` or `chat.compact()`"
# No listed model has less, so a shorter request does not wait for the list.
_SMALLEST_LISTED = 4000
# Our count is rough, and nobody has vouched for a listed window. Short of this, the service decides.
_LISTED_MARGIN = 1.25


async def window_of(model: Model) -> int | None:
    return model.context_tokens or await listed_window(model)


async def require_fit(model: Model, request: Request) -> None:
    tokens = estimate(request)
    window = model.context_tokens or (await listed_window(model) if tokens > _SMALLEST_LISTED else None)
    if not window or tokens <= window * (1 if model.context_tokens else _LISTED_MARGIN):
        return
    parts = largest_parts(request)
    cure = COMPACT if parts[:1] and parts[0][0] == "earlier turns" else "Send less of that"
    named = "; ".join(f"{name} ({size:,})" for name, size in parts) or "many small attachments"
    raise ChatError(
        f"The request was not sent: it holds about {tokens:,} tokens, and {model.label} takes {window:,}. "
        f"Its largest parts: {named}. {cure}, or choose a model with a larger context."
    )


def warning(full: float) -> str:
    return f"The model's context is {min(full, 1):.0%} full. {COMPACT}."
