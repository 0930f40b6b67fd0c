"""The models of a class gateway, which a hub names to its users' servers. The hub's token is the key, for it alone."""

import json
import os
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from chatmd_jupyter.config.checking import check_url, checked
from chatmd_jupyter.config.schema import Entry
from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.errors import ChatError, ProviderError

ADDRESS_VARIABLE, TOKEN_VARIABLE = "CHATMD_GATEWAY", "JUPYTERHUB_API_TOKEN"
#: The `code` of an error that the gateway words itself.
OWN_ERROR = "chatmd_gateway"
#: The keys of an entry that a gateway may give. It cannot name an address, a header or a variable.
TOLD = (
    *("provider", "model", "api", "system", "prices", "max_tokens", "max_thinking_tokens", "context_tokens"),
    *("effort", "temperature", "thinking", "cache", "prefill"),
)
_FRESH_SECONDS, _FAILED_SECONDS, _PATIENCE_SECONDS = 60, 3, 10

_offers: dict[tuple[str, str], tuple[float, Mapping[str, Entry] | str]] = {}


def address() -> str:
    return os.environ.get(ADDRESS_VARIABLE, "").strip().rstrip("/")


def serves(url: str) -> bool:
    return bool(address()) and url.startswith(f"{address()}/")


def entries() -> Mapping[str, Entry]:
    """The first is the default. Raises ProviderError if the gateway has never answered."""
    if not address():
        return {}
    index = address(), _token()
    until, found = _offers.get(index, (0, ""))
    if until <= time.monotonic():
        try:
            found, seconds = _entries(get("offer")), _FRESH_SECONDS
        except ChatError as error:
            found, seconds = str(error) if isinstance(found, str) else found, _FAILED_SECONDS
        _offers[index] = time.monotonic() + seconds, found
    if isinstance(found, str):
        raise ProviderError(found, "unreachable")
    return found


def entries_if_up() -> Mapping[str, Entry]:
    try:
        return entries()
    except ProviderError:
        return {}


def get(path: str) -> Any:
    """Follows no redirect, and sends no plain text through a proxy: either would give the token to another server."""
    from http.client import HTTPException
    from urllib import request

    check_url(url := address(), ADDRESS_VARIABLE)
    if not (token := _token()):
        raise ChatError(f"{ADDRESS_VARIABLE} is set, but {TOKEN_VARIABLE} is not. Work in a server of the hub.")
    opener = request.OpenerDirector()
    is_secure = url.startswith("https:")
    for handler in (request.ProxyHandler(), request.HTTPSHandler()) if is_secure else (request.HTTPHandler(),):
        opener.add_handler(handler)
    asking = request.Request(f"{url}/{path}", headers={"Authorization": f"Bearer {token}"})
    try:
        with opener.open(asking, timeout=_PATIENCE_SECONDS) as response:
            answer = json.load(response)
        if response.status != 200:
            raise ChatError(printable(answer["error"]["message"]))
        return answer
    except (OSError, HTTPException):
        fault = "cannot be reached"
    except (ValueError, LookupError, TypeError):
        fault = "did not answer as one"
    raise ChatError(f"The class gateway at {url} {fault}. Try again, and if that lasts, tell your teacher.")


def _token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def _entries(offer: Any) -> dict[str, Entry]:
    found = {}
    try:
        for label, told in offer["models"].items():
            table = {key: told[key] for key in TOLD if told.get(key) is not None}
            if "prices" in table:
                table["prices"] = {key: value for key, value in table["prices"].items() if value is not None}
            ending = {"anthropic": "", "openai": "/v1"}[table["provider"]]
            table |= {"base_url": f"{address()}/models/{quote(label, safe='')}{ending}", "api_key_env": TOKEN_VARIABLE}
            found[label] = Entry(**checked(Entry, table, f"the gateway's models.{label}"))
    except (LookupError, TypeError, AttributeError):
        raise ChatError(f"The list of models from {address()} cannot be read. Check {ADDRESS_VARIABLE}.") from None
    return found
