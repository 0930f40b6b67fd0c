"""The models that a class may use: where each is, what it costs, and what a student is told of it."""

import math
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from chatmd_jupyter import config
from chatmd_jupyter.config.gateway import TOLD
from chatmd_jupyter.config.keys import MissingKey, with_key
from chatmd_jupyter.config.schema import Prices
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.hub.budgets import NANOS
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.settings import Course
from chatmd_jupyter.messages import Usage
from chatmd_jupyter.providers import clients, hosted, presets, prices
from chatmd_jupyter.providers.wire.anthropic_messages import AnthropicMessages
from chatmd_jupyter.providers.wire.chat_completions import ChatCompletions
from chatmd_jupyter.providers.wire.exchange import Exchange
from chatmd_jupyter.providers.wire.responses import Responses

PATHS: dict[type[Exchange], str] = {
    AnthropicMessages: "/v1/messages",
    ChatCompletions: "/v1/chat/completions",
    Responses: "/v1/responses",
}
_SMALLEST_SIZE = 1024


@dataclass(eq=False, repr=False)
class Served:
    model: config.Model
    system: str
    max_tokens: int
    urls: dict[type[Exchange], str]
    headers: dict[str, str]
    proxy: str | None
    #: What a student's chatmd makes an entry of.
    offer: dict[str, Any] = field(default_factory=dict)
    #: The gateway's own fields that this server has refused.
    unwanted: set[str] = field(default_factory=set)
    _rates: dict[int, tuple[int, int]] = field(default_factory=dict)

    def token_fields(self, protocol: type[Exchange]) -> list[str]:
        """Never the student's choice: a server may pass over one of the two names in silence."""
        if protocol is not ChatCompletions:
            return ["max_output_tokens" if protocol is Responses else "max_tokens"]
        own = self.model.entry.token_field
        return [own] if own else ["max_completion_tokens", "max_tokens"][: 1 if self.model.at_home else 2]

    async def rates(self, tokens: int) -> tuple[int, int]:
        """The most for a token of input and of output, either of which can be higher in a long request."""
        size = max(_SMALLEST_SIZE, 1 << tokens.bit_length())
        if size not in self._rates:
            each = await _prices(self.model, size)
            dearest = max(each.input, each.cache_read or 0, each.cache_write or 0), each.output
            read, write = (math.ceil(round(dollars * NANOS / 1e6, 3)) for dollars in dearest)
            self._rates[size] = read, write
        return self._rates[size]

    async def cost(self, usage: Usage) -> int:
        return round((await prices.cost(self.model, usage) or 0) * NANOS)


async def serve(course: Course) -> dict[str, Served]:
    """Raises ChatError for a model that has no key or no price."""
    return {label: await _served(course, _keyed(_chosen(course, label))) for label in course.models}


async def described(course: Course) -> AsyncIterator[str]:
    """A line for each model. A missing key is raised after the last, since a teacher may check before having one."""
    lacking = None
    for label in course.models:
        model = _chosen(course, label)
        try:
            model = _keyed(model)
            key = f"with the key from {model.key_source}" if model.key else "with no key"
        except ChatError as error:
            lacking, key = lacking or error, "but it has no usable key"
        served = await _served(course, model)
        each = served.offer["prices"]
        yield (
            f"{label}: {model.spec}, up to {served.max_tokens:,} tokens a reply, "
            f"${each['input']:g} in and ${each['output']:g} out for a million, {key}"
        )
    if lacking:
        raise lacking


def find(models: Mapping[str, Served], name: object, protocol: type[Exchange]) -> Served:
    """By its entry's name, or else by the provider's."""
    named = [one for label, one in models.items() if label == name]
    if not (named := named or [one for one in models.values() if one.model.name == name]):
        raise Refused(404, f"The class has no model {str(name)[:80]!r}. It has: {', '.join(models)}.")
    if served := next((one for one in named if protocol in one.urls), None):
        return served
    paths = " or ".join(PATHS[spoken] for spoken in named[0].urls)
    raise Refused(400, f"{name} is asked at {paths}. The class gateway does not translate between protocols.")


def _chosen(course: Course, label: str) -> config.Model:
    model = config.choose(config.Settings(models=course.models), label)
    if model.service.sdk is None:
        raise ChatError(f"models.{label}: {model.service} speaks none of the protocols that the gateway passes on.")
    return presets.with_azures_api(model) if model.service is presets.AZURE else model


def _keyed(model: config.Model) -> config.Model:
    try:
        return with_key(model)
    except MissingKey as missing:
        raise ChatError(f"models.{model.label} needs a key. Set {missing.variable} where the hub starts.") from None


async def _served(course: Course, model: config.Model) -> Served:
    usual, entry = hosted.protocol(model), model.entry
    protocols = [usual] if usual is AnthropicMessages or entry.api else [ChatCompletions, Responses]
    address = urlsplit(model.url)
    is_direct = clients.is_plain_loopback(model.url) or proxy_bypass(address.hostname or "")
    served = Served(
        model,
        system="\n\n".join(filter(None, (course.system.strip(), (entry.system or "").strip()))),
        max_tokens=entry.max_tokens or course.max_tokens,
        urls={protocol: model.endpoint(protocol.path) for protocol in protocols},
        headers={
            "Content-Type": "application/json",
            **(clients.key_headers(model, model.key) if model.key else {}),
            **entry.headers,
        },
        proxy=None if is_direct else getproxies().get(address.scheme),
    )
    served.offer = {name: getattr(entry, name) for name in TOLD} | {
        "provider": model.provider,
        "model": model.name,
        "api": "responses" if usual is Responses else entry.api,
        "system": served.system or None,
        "max_tokens": served.max_tokens,
        "context_tokens": model.context_tokens,
        "prices": vars(await _prices(model, _SMALLEST_SIZE)),
    }
    await served.rates(0)
    return served


async def _prices(model: config.Model, size: int) -> Prices:
    """In a request of that many tokens."""
    if model.entry.prices:
        return model.entry.prices
    if (rates := await prices.rates(model, size)) is None:
        raise ChatError(
            f"No price is known for models.{model.label}, so no budget could hold. Give its entry "
            "prices = { input = 1, output = 5 }, in dollars for a million tokens."
        )
    cached = [await prices.cost(model, usage) or 0 for usage in (Usage(size, 0, size), Usage(size, 0, 0, size))]
    return Prices(*(round(rate * 1e6, 6) for rate in (*rates, *(cost / size for cost in cached))))
