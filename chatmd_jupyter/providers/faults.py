"""Turn what a server says when it fails into a message that names the cause and the cure, and holds no key."""

import html
import json
import os
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from chatmd_jupyter.config import Model, gateway
from chatmd_jupyter.config.keys import Key
from chatmd_jupyter.control_codes import printable, visible
from chatmd_jupyter.errors import Forbidden, ProviderError, ProviderFault

RUN_SETUP = "Run `chatmd setup` to give it the right key."
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|prompt is too long|input is too long|too many (input )?tokens"
    r"|input token count.{0,40}exceeds",
    re.IGNORECASE,
)
_OVER_ALLOWANCE = re.compile(r"request too large.{0,200}tokens per min", re.IGNORECASE)
NO_IMAGES = (
    r"(not|n't|endpoints found that) support (image|vision|multimodal)|unknown variant .image_url"
    r"|image(_url|s|.inputs?)?\W{1,2}(is|are) (not|only) supported|content must be a string|not a multimodal"
    r"|missing data required for image"
)
# The codes of a failure inside a stream that the request itself has caused.
_OWN_FAULT = re.compile(r"policy|image|residency|content_filter|^invalid_")
_NO_MODEL = re.compile(r"model.{0,80}(not.found|not exist)|(unknown|invalid|not a valid) model", re.IGNORECASE)
_NO_MONEY = re.compile(r"insufficient.(quota|credit|balance)|credit balance|billing_", re.IGNORECASE)
BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api key not valid", re.IGNORECASE)
_LONGEST_READ = 2000
#: A dummy key such as "x" or "ollama" would blot out ordinary words.
SHORTEST_SECRET = 8
_KEY_SHAPED = re.compile(r"\bsk-[\w*.-]{6,}")
_TITLE = re.compile(r"<title[^>]*>([^<]*)", re.IGNORECASE)
_STATUS_OF_KIND = {
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}
_FAULT_AT_GATEWAY: dict[int, ProviderFault] = {
    400: "request",
    401: "auth",
    402: "rate_limit",
    403: "auth",
    404: "not_found",
    413: "context",
    429: "rate_limit",
}


class PassingError(ProviderError):
    """A failure that another try may not meet."""

    def __init__(self, cause: str, cure: str, fault: ProviderFault, retry_after: float | None = None) -> None:
        super().__init__(f"{cause}. {cure}", fault)
        self.cause = cause
        self.retry_after = retry_after


class Refusal(ProviderError):
    """The server will not take the request in this form. `words` are all that it said, and are not for showing."""

    def __init__(self, message: str, fault: ProviderFault, words: str) -> None:
        super().__init__(message, fault)
        self.words = words


class ErrorInStream(Exception):
    """The server's own account of a failure, sent as an event."""

    def __init__(self, body: object) -> None:
        super().__init__("The stream held an error event.")
        self.body = body


def address(url: str) -> str:
    """A URL without its password or query, either of which can be a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def quotable(text: str, secrets: Iterable[str | None] = (), longest: int = 400) -> str:
    """Another program's words as one short line, with no key and no control code."""
    text = without_secrets(printable(text.replace("\r", " ")), secrets)[: longest * 10]
    line = visible(" ".join(text.split())).rstrip(".")
    return line if len(line) <= longest else f"{line[:longest]}…"


def without_secrets(text: str, secrets: Iterable[str | None]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return _KEY_SHAPED.sub("[key]", text)


def secrets_of(url: str, headers: Mapping[str, str], key: str | None) -> list[str | None]:
    parts = urlsplit(url)
    in_query = [unquote(pair.partition("=")[2]) for pair in parts.query.split("&")]
    return [key, parts.password, *in_query, *(value.split()[-1] for value in headers.values())]


def root_cause(error: BaseException) -> str:
    while (
        inner := error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    ):
        if not isinstance(inner, Exception):
            break
        error = inner
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    return "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__


def last_lines(log: IO[bytes], count: int = 2) -> str:
    """What a child process said last on its standard error."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - 4096))
    lines = filter(str.strip, log.read().decode("utf-8", "replace").splitlines())
    return " ".join(list(lines)[-count:])


def explain(
    model: Model, key: Key | None, status: int | None, body: object, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """`status` is None for an error that came inside a stream."""
    error = _explain(model, key, status, body, headers or {})
    if isinstance(error, PassingError) and (headers or {}).get("x-should-retry") == "false":
        return ProviderError(str(error), error.fault)
    return error


def unreachable(model: Model, key: Key | None, error: BaseException) -> ProviderError:
    why = quotable(root_cause(error), secrets_of(model.url, {}, key.value if key else None))
    if "certificate" in why.lower():
        cure = "If your organisation signs its own, set SSL_CERT_FILE to a PEM file of its authority, and restart."
        return ProviderError(f"The certificate of {address(model.url)} is not trusted ({why}). {cure}", "unreachable")
    cure = "Check that the server is running, and the base URL." if model.base_url else "Check the network."
    if gateway.serves(model.url):
        return PassingError("The class gateway cannot be reached", "If that lasts, tell your teacher.", "unreachable")
    return PassingError(f"{address(model.url)} cannot be reached ({why})", cure, "unreachable")


def _explain(
    model: Model, key: Key | None, status: int | None, body: object, headers: Mapping[str, str]
) -> ProviderError:
    whole, kinds = _read(body)
    said = quotable(whole, secrets_of(model.url, model.entry.headers, key.value if key else None))
    is_page = isinstance(body, str) and body.lstrip().startswith("<")
    detail = ": ".join(filter(None, [f"HTTP {status}" if status else "", said])) or "no reason given"
    status = status or next(filter(None, map(_status_of, kinds)), None)
    words, name, where = " ".join([whole[:_LONGEST_READ], *kinds]), model.label, address(model.url) or model.label
    wait = _retry_after(headers)

    if gateway.OWN_ERROR in kinds:
        fault = _FAULT_AT_GATEWAY.get(status or 0, "server")
        return ProviderError(f"{said}.", fault) if wait is None else PassingError(said, "Ask again soon.", fault, wait)
    if _OVER_ALLOWANCE.search(words):
        cause = f"The conversation is too long for the tokens that {name} allows in a minute ({detail})"
        return ProviderError(f"{cause}. Remove or hide earlier turns or attachments, or lower max_tokens.", "context")
    if status == 413:
        return ProviderError(f"The request is too large for {name} ({detail}). Remove an attachment.", "context")
    if is_page and status not in (401, 429):
        cause = f"{where} answered with a web page, not as a model's API ({detail})"
        cure = "Check the base URL, and any proxy or login in between."
        return PassingError(cause, cure, "server", wait) if (status or 0) >= 500 else ProviderError(f"{cause}. {cure}")
    if "fewer max_tokens" in words:
        cause = f"The credit behind {name} does not cover a reply of the longest length ({detail})"
        return ProviderError(f"{cause}. Set a lower max_tokens (--max-tokens), or add credit.", "rate_limit")
    if status == 402 or _NO_MONEY.search(words):
        return ProviderError(f"The account behind {name} is out of credit ({detail}). Check its billing.", "rate_limit")
    if status == 429:
        cure = f"Try again in {wait:.0f} s." if wait and wait >= 1 else "Wait a little and ask again."
        return PassingError(f"{name} is at its rate limit ({detail})", cure, "rate_limit", wait)
    if status == 401 or BAD_KEY.search(words):
        cause = f"refused the key from {key.source}" if key else "wants a key, and none is set for it"
        return ProviderError(f"{where} {cause} ({detail}). {RUN_SETUP}", "auth")
    if status == 403:
        return Forbidden(f"{where} denies access to {model.name} ({detail}). Check what the key may use.", "auth")
    if _TOO_LONG.search(words):
        cure = "Remove or hide earlier turns or attachments, or choose a model with a larger context."
        return ProviderError(f"The conversation is too long for the context of {name} ({detail}). {cure}", "context")
    if "endpoints found that" in words or re.search(NO_IMAGES, words, re.IGNORECASE):
        return Refusal(f"{name} cannot take this request ({detail}). Choose another model.", "request", words)
    if status == 404 or _NO_MODEL.search(words):
        ending = "usually ends in /v1" if model.provider == "openai" else "has no /v1 at its end"
        cure = f"Check the model's name, and the base URL (it {ending})." if model.base_url else "Check the name."
        return Refusal(f"The model {model.name!r} was not found at {where} ({detail}). {cure}", "not_found", words)
    if status is None or status >= 500 or status in (408, 409):
        cause = f"{name} is overloaded" if status in (503, 529) else f"The server of {name} failed"
        return PassingError(f"{cause} ({detail})", "Ask again in a moment.", "server", wait)
    return Refusal(f"{name} rejected the request ({detail}).", "request", words)


def ended_early(model: Model) -> PassingError:
    return PassingError(f"The stream from {model.label} ended early", "Ask again.", "cut")


def cannot_prefill(model: Model) -> ProviderError:
    return ProviderError(f"{model.label} cannot continue a prefilled reply.", "prefill")


def message_in(body: object) -> str:
    return _read(body)[0]


def _status_of(kind: str) -> int | None:
    if re.fullmatch(r"[45]\d\d", kind):
        return int(kind)
    return _STATUS_OF_KIND.get(kind) or (400 if _OWN_FAULT.search(kind) else None)


def _read(body: Any) -> tuple[str, list[str]]:
    """The message and the error codes, wherever this server puts them."""
    if isinstance(body, list) and body:
        return "; ".join(_read(one)[0] for one in body[:8]), _read(body[0])[1]
    if isinstance(body, dict) and body.get("error"):
        return _read(body["error"])
    if isinstance(body, dict):
        kinds = [str(body[field]) for field in ("code", "type", "param") if body.get(field)]
        if isinstance(place := body.get("loc"), list):  # A validator's finding also repeats the input, which is ours.
            return f"{'.'.join(map(str, place))}: {body.get('msg')}", kinds
        message = _read(body.get("message") or body.get("detail") or json.dumps(body))[0]
        cause, more = _read(_passed_on(body.get("metadata")))
        return ": ".join(filter(None, [message, cause])), kinds + more
    text = str(body or "")
    if text.lstrip().startswith("<"):
        title = _TITLE.search(text)
        return html.unescape(title[1]) if title else "", []
    return text, []


def _passed_on(metadata: Any) -> Any:
    """A gateway's own message says only that the server behind it failed."""
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    try:
        return json.loads(raw) if isinstance(raw, str) else raw
    except ValueError:
        return raw


def _retry_after(headers: Mapping[str, str]) -> float | None:
    given = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        return max(0.0, float(given) if given[:1].isdigit() else parsedate_to_datetime(given).timestamp() - time.time())
    except ValueError:
        return None
