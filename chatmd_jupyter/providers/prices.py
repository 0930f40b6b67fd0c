"""What a reply cost. Where that is not known the answer is None, never a guess."""

import asyncio
import threading
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from chatmd_jupyter.config import Model
from chatmd_jupyter.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_loading = threading.Lock()


async def cost(model: Model, usage: Usage) -> float | None:
    if own := model.entry.prices:
        plain = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        read = usage.cache_read_tokens * (own.input if own.cache_read is None else own.cache_read)
        written = usage.cache_write_tokens * (own.input if own.cache_write is None else own.cache_write)
        return (plain * own.input + read + written + usage.output_tokens * own.output) / 1e6
    if model.service.is_free:
        return 0
    listed = await asyncio.to_thread(_look_up, model, usage) if _may_be_listed(model) else None
    return float(listed.total_price) if listed else None


async def rates(model: Model, input_tokens: int) -> tuple[float, float] | None:
    """Dollars a token of input and of output, which may be higher in a long request."""
    tokens = max(input_tokens, 1)
    asked, answered = await cost(model, Usage(tokens)), await cost(model, Usage(tokens, 1000))
    return None if asked is None or answered is None else (asked / tokens, (answered - asked) / 1000)


async def listed_window(model: Model) -> int | None:
    """The tokens of context that the price list gives the model."""
    listed = await asyncio.to_thread(_look_up, model, Usage()) if _may_be_listed(model) else None
    return listed.model.context_window if listed else None


def preload(model: Model) -> None:
    """Read the price list while the reply streams, so that neither its first token nor its end waits for that."""
    if not (model.entry.prices and model.context_tokens) and _may_be_listed(model):
        _start_loading()


@cache
def _start_loading() -> None:
    threading.Thread(target=_load, name="chatmd-prices").start()


def _load() -> None:
    # Two threads that import a package and its submodule at once can be handed a half-made module.
    with _loading:
        import_module("genai_prices.data")


def _may_be_listed(model: Model) -> bool:
    return model.provider in ("anthropic", "openai") and (_is_makers_model(model) or model.url.startswith("https:"))


def _is_makers_model(model: Model) -> bool:
    """A base URL from the environment reroutes the provider itself. One in an entry is another seller's."""
    hosted = model.name.startswith(("claude-", "gpt-", "o1", "o3", "o4")) and "oss" not in model.name
    return model.at_home or (hosted and not model.entry.base_url)


def _look_up(model: Model, usage: Usage) -> "PriceCalculation | None":
    _load()
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        if _is_makers_model(model):
            return genai_prices.calc_price(counts, model.name, provider_id=model.provider)
        return genai_prices.calc_price(counts, model.name, provider_api_url=model.url)
    except (LookupError, ValueError):
        return None
