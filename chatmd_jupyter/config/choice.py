"""Choose the model for one request, and remember why."""

import os
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.util import find_spec
from urllib.parse import urlsplit

from chatmd_jupyter.config.checking import check_url
from chatmd_jupyter.config.schema import EFFORTS, PROVIDERS, Entry, Limits, Provider, Settings
from chatmd_jupyter.errors import ChatError

DEFAULT_MODELS = {
    "anthropic": "claude-sonnet-5-5",
    "openai": "gpt-6.1-terra",
    "local": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "claude-code": "default",
}
HOME_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
URL_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}
LOCAL_CONTEXT_TOKENS = 8192
INSTALL_LOCAL = 'pip install "chatmd-jupyter[local]"'

_WAYS = f"""No model is set up. Any one of these gives you one:
  - run `chatmd setup` (in a notebook: `%chat setup`) for a hosted model, or a server such as Ollama
  - set ANTHROPIC_API_KEY or OPENAI_API_KEY
  - {INSTALL_LOCAL} for a small model that runs here, with no key
  - set CHATMD_MODEL=claude-code to use the Claude Code that you have installed"""


class NoModelError(ChatError):
    """Nothing names a model, and there is none to fall back on."""


@dataclass(frozen=True)
class Model:
    """`label` is what the user calls it, and chooses it again. `key` is set only while `setup` tries a new one."""

    label: str
    provider: Provider
    name: str
    base_url: str | None = field(repr=False)
    max_tokens: int | None
    max_thinking_tokens: int | None
    effort: str | None
    context_tokens: int | None
    reason: str
    entry: Entry = field(repr=False)
    limits: Limits = field(repr=False)
    token_lock: int | None = None
    key: str | None = field(default=None, repr=False)

    @property
    def spec(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def url(self) -> str:
        return self.base_url or HOME_URLS.get(self.provider, "")

    @property
    def at_home(self) -> bool:
        """Whether the address is the provider's own, and not a compatible server's."""
        host = urlsplit(self.url).hostname or ""
        return f".{host}".endswith(f".api.{self.provider}.com")


def choose(
    settings: Settings,
    model: str | None = None,
    *,
    file_model: str | None = None,
    selected_config: str | None = None,
    max_tokens: int | None = None,
    effort: str | None = None,
    max_thinking_tokens: int | None = None,
) -> Model:
    if effort is not None and effort.lower() not in EFFORTS:
        raise ChatError(f"The effort must be one of {', '.join(EFFORTS)}; {effort!r} is not.")
    if max_tokens is not None and max_tokens < 1:
        raise ChatError(f"The token limit must be at least 1; {max_tokens} is not.")
    label, reason = _first_match(settings, model, file_model, selected_config)
    allowed = settings.lock.models
    if allowed is not None and label not in allowed:
        raise ChatError(
            f"{label} ({reason}) is not among the models that {settings.lock.path} allows: {', '.join(allowed)}."
        )
    entry = _entry(settings, label, reason)
    name = entry.model or DEFAULT_MODELS[entry.provider]
    tokens = min(filter(None, (max_tokens or entry.max_tokens, settings.lock.max_tokens)), default=None)
    return Model(
        label=label,
        provider=entry.provider,
        name=name,
        base_url=entry.base_url or _url_from_environment(entry.provider),
        max_tokens=tokens,
        max_thinking_tokens=entry.max_thinking_tokens if max_thinking_tokens is None else max_thinking_tokens,
        effort=effort.lower() if effort else entry.effort,
        context_tokens=entry.context_tokens or (LOCAL_CONTEXT_TOKENS if entry.provider == "local" else None),
        reason=reason,
        entry=entry,
        limits=settings.limits,
        token_lock=settings.lock.max_tokens,
    )


def choices(settings: Settings) -> list[str]:
    """The models that a picker can offer without asking anybody."""
    if settings.lock.models is not None:
        return list(settings.lock.models)
    named = [*settings.models, _variable("CHATMD_MODEL"), settings.default, *(label for label, _ in _fallbacks())]
    return list(dict.fromkeys(filter(None, named)))


def has_local_extra() -> bool:
    return all(find_spec(module) for module in ("xllamacpp", "gguf", "huggingface_hub"))


def _first_match(settings: Settings, model: str | None, in_file: str | None, selected: str | None) -> tuple[str, str]:
    if model:
        return model.strip(), "asked for by name"
    if in_file and (not selected or in_file in settings.models or in_file.partition(":")[0] in PROVIDERS):
        return in_file, "model in the file's preamble"
    if selected:
        if selected not in settings.models:
            known = ", ".join(settings.models) or "none yet; `chatmd setup` adds one"
            raise ChatError(f"selectedConfig={selected!r} is not an entry of chatmd.toml. Known entries: {known}.")
        return selected, "selectedConfig in the file's preamble"
    if named := _variable("CHATMD_MODEL"):
        return named, "CHATMD_MODEL"
    allowed = settings.lock.models
    if settings.default and (allowed is None or settings.default in allowed):
        return settings.default, f"the default in {settings.default_from}"
    if allowed is not None:
        if not allowed:
            raise NoModelError(f"{settings.lock.path} allows no model. Ask whoever looks after that file.")
        return allowed[0], f"the first that {settings.lock.path} allows"
    if found := _fallbacks():
        return found[0]
    if len(settings.models) == 1:
        return next(iter(settings.models)), "the only entry in chatmd.toml"
    if settings.models:
        raise NoModelError(f'No model is chosen. Put default = "NAME" in chatmd.toml: {", ".join(settings.models)}.')
    raise NoModelError(_WAYS)


def _fallbacks() -> list[tuple[str, str]]:
    found = [(provider, f"{name} is set") for provider, name in KEY_VARIABLES.items() if _variable(name)]
    if has_local_extra():
        found.append(("local", "no default model and no key is set"))
    return [(f"{provider}:{DEFAULT_MODELS[provider]}", reason) for provider, reason in found]


def _entry(settings: Settings, label: str, reason: str) -> Entry:
    if label in settings.models:
        return settings.models[label]
    prefix, _, name = label.partition(":")
    for provider in PROVIDERS:
        if prefix.lower() == provider:
            return Entry(provider, name.strip() or None)
    if label.startswith(("claude-", "gpt-")):
        close = [f"{'anthropic' if label.startswith('claude-') else 'openai'}:{label}"]
    else:
        close = get_close_matches(label, [*settings.models, *(f"{p}:{name}".rstrip(":") for p in PROVIDERS)], 1)
    entries = f", or one of {', '.join(settings.models)}" if settings.models else ", or an entry of chatmd.toml"
    guess = f" Did you mean {close[0]}?" if close else ""
    raise ChatError(
        f"There is no model {label!r} ({reason}).{guess} A model is PROVIDER:NAME ({', '.join(PROVIDERS)}){entries}."
    )


def _url_from_environment(provider: str) -> str | None:
    url = _variable(URL_VARIABLES[provider]) if provider in URL_VARIABLES else ""
    if url:
        check_url(url, URL_VARIABLES[provider])
    return url or None


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
