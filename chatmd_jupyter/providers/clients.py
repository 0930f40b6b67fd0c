"""The official SDKs' clients, built once so that turns share their connections."""

import asyncio
import ssl
import threading
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from chatmd_jupyter.config import Model, gateway
from chatmd_jupyter.config.addresses import is_azure
from chatmd_jupyter.errors import ProviderError
from chatmd_jupyter.providers.faults import quotable

# People read and type between turns for much longer than the 5 s that the HTTP library keeps a connection.
_IDLE_SECONDS = 120
_CONNECT_SECONDS = 10
# A pool looks at all its connections whenever a request begins or ends, so many requests at once get several pools.
_POOL_SIZE, _KEPT_POOLS = 16, 6


@dataclass(eq=False)
class Client:
    """`api` is an AsyncAnthropic or an AsyncOpenAI. Its connections belong to the first loop that uses it."""

    sdk: ModuleType
    api: Any
    headers: dict[str, Any]
    tls: ssl.SSLContext
    loop: asyncio.AbstractEventLoop | None = None

    def headers_with(self, given: Mapping[str, str]) -> dict[str, Any]:
        names = {name.lower() for name in given}
        return {name: value for name, value in self.headers.items() if name.lower() not in names} | dict(given)


_Index = tuple[str, str, str | None, bool, int]
_clients: dict[_Index, Client] = {}
_in_flight: Counter[_Index] = Counter()
_building = threading.Lock()


@asynccontextmanager
async def lent(model: Model, key: str | None) -> AsyncIterator[Client]:
    """The first client whose pool has room for one more stream."""
    index = next(index for pool in count() if _in_flight[index := _index(model, key, pool)] < _POOL_SIZE)
    _in_flight[index] += 1
    try:
        yield await client_for(model, key, index[-1])
    finally:
        _in_flight[index] -= 1


async def client_for(model: Model, key: str | None, pool: int = 0) -> Client:
    loop = asyncio.get_running_loop()
    client = _clients.get(_index(model, key, pool))
    if client is None or client.loop not in (None, loop):
        client = await asyncio.to_thread(prepare, model, key, client, pool)
    client.loop = loop
    return client


async def close_for_this_loop() -> None:
    for index, client in list(_clients.items()):
        if client.loop is asyncio.get_running_loop():
            del _clients[index]
            await client.api.close()


def prepare(model: Model, key: str | None, unfit: Client | None = None, pool: int = 0) -> Client:
    """The first call imports the SDK, which takes about a second: never make it on the event loop."""
    with _building:
        index = _index(model, key, pool)
        if _clients.get(index) in (None, unfit):
            _clients[index] = _build(model, key, pool)
        return _clients[index]


def is_plain_loopback(url: str) -> bool:
    """A company's proxy, named in the environment, cannot reach a server on this machine."""
    parts = urlsplit(url)
    return parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")


def _index(model: Model, key: str | None, pool: int) -> _Index:
    return model.provider, model.url, key, _is_own_address(model), pool


def _is_own_address(model: Model) -> bool:
    """The provider's, or the one that the environment puts in its place."""
    return model.at_home or not model.entry.base_url


def key_headers(model: Model, key: str) -> dict[str, str]:
    bearer, named = {"Authorization": f"Bearer {key}"}, _named_key(model, key)
    if named and (is_azure(model.url) or model.service.is_own_url is is_azure):
        # As the SDKs' own Azure clients do: a token of Microsoft Entra goes only as a bearer, and a key never.
        return bearer if key.startswith("eyJ") else named
    return bearer | named


def _named_key(model: Model, key: str) -> dict[str, str]:
    """The SDKs send a key as a bearer token, which Azure's older paths and its Claude endpoint do not read."""
    if model.provider == "anthropic":
        return {} if model.at_home else {"X-Api-Key": key}
    return {"Api-Key": key} if "api-version=" in model.url or "/openai/deployments/" in model.url else {}


def _build(model: Model, key: str | None, pool: int) -> Client:
    import httpx2

    sdk = import_module(model.provider)
    # The HTTP library would import its event loop backend in the middle of the first request.
    import_module("anyio._backends._asyncio")
    kept = _POOL_SIZE if pool < _KEPT_POOLS else 0
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=kept, keepalive_expiry=_IDLE_SECONDS)
    kind = sdk.AsyncAnthropic if model.provider == "anthropic" else sdk.AsyncOpenAI

    async def keep_key_at_home(request: httpx2.Request) -> None:
        """On a redirect to another server, the HTTP library takes out only Authorization."""
        home = httpx2.URL(model.url)
        if (request.url.scheme, request.url.netloc) != (home.scheme, home.netloc):
            for name in ("X-Api-Key", "Api-Key"):
                request.headers.pop(name, None)

    # A proxy would read the hub's token in a plain request to the class gateway.
    is_direct = is_plain_loopback(model.url) or (model.url.startswith("http:") and gateway.serves(model.url))
    try:
        trust_env, first = not is_direct, _clients.get(_index(model, key, 0))
        # Loading the certificates is nearly all the cost of a client.
        tls = first.tls if first else httpx2.create_ssl_context(trust_env=trust_env)
        http = sdk.DefaultAsyncHttpxClient(limits=limits, trust_env=trust_env, verify=tls)
        api = kind(
            # Given no key, an SDK looks for one in the environment and on disk, and sends that to any address.
            api_key=key or "unused",
            base_url=model.url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=http,
        )
    except (ValueError, OSError, ImportError, httpx2.InvalidURL) as error:
        cure = "Check the base URL, and the proxy and certificate variables of the environment."
        said = quotable(str(error), [key])
        raise ProviderError(f"No connection to {model.label} can be set up ({said}). {cure}", "unreachable") from None
    if not _is_own_address(model):
        # Both SDKs fill these from the environment, and have no argument that stops them.
        api._custom_headers = {}
        api.organization = api.project = None
    http.event_hooks["request"].append(keep_key_at_home)
    headers: dict[str, Any] = {"Authorization": sdk.Omit(), **(key_headers(model, key) if key else {})}
    return Client(sdk, api, headers, tls)
