"""Choose the model for one request, and remember why."""

import os
from dataclasses import fields, replace
from difflib import get_close_matches
from importlib.util import find_spec
from itertools import islice

from chatmd_jupyter.config import colab, gateway, registry
from chatmd_jupyter.config.addresses import is_under
from chatmd_jupyter.config.checking import check_url
from chatmd_jupyter.config.provider import Model, Provider
from chatmd_jupyter.config.schema import EFFORTS, Entry, Settings
from chatmd_jupyter.errors import RUN_SETUP, ChatError

INSTALL_LOCAL = 'pip install "chatmd-jupyter[local]"'

# Beside `selectedConfig`, any other `model` may be that entry's own word for it, such as Ollama's `mistral:7b`.
_BEFORE_SELECTED_CONFIG = ("anthropic", "openai", "local", "claude-code")
_CHOSEN_BY_KEY = ("anthropic", "openai")
_FOR_ALL = (
    "provider",
    "model",
    "system",
    "max_tokens",
    "max_thinking_tokens",
    "context_tokens",
    "effort",
    "temperature",
)
_WAYS = f"""No model is set up. Any one of these gives you one:
  - {RUN_SETUP} for a hosted model or Ollama
  - set ANTHROPIC_API_KEY or OPENAI_API_KEY{{secret}}
  - set CHATMD_MODEL to a service and its model, such as ollama:NAME, or openrouter:NAME with OPENROUTER_API_KEY
  - {INSTALL_LOCAL} for a small model that runs here, with no key
  - set CHATMD_MODEL=claude-code to use the Claude Code that you have installed"""


class NoModelError(ChatError):
    """Nothing names a model, and there is none to fall back on."""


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
    provider, entry = _entry(settings, label, reason)
    if not (name := entry.model or provider.default_model):
        cure = f"Add `model` to its entry, {label}," if label in settings.models else f"Write {provider.name}:NAME,"
        raise ChatError(f"{provider} needs a model's name ({reason}). {cure} or run `chatmd setup` to choose one.")
    url, is_elsewhere = _address(provider, entry)
    if provider.sdk not in (None, provider.name):
        # To an SDK, and for prices, a preset is an entry that names another seller's server.
        entry = replace(entry, base_url=url or provider.url)
    locks = settings.lock.max_tokens, entry.max_tokens if gateway.serves(url or "") else None
    lock = min(filter(None, locks), default=None)
    tokens = min(filter(None, (max_tokens or entry.max_tokens, lock)), default=None)
    return Model(
        label=label,
        service=provider,
        name=name,
        base_url=url,
        max_tokens=tokens,
        max_thinking_tokens=entry.max_thinking_tokens if max_thinking_tokens is None else max_thinking_tokens,
        effort=effort.lower() if effort else entry.effort,
        context_tokens=entry.context_tokens or provider.abilities.context_tokens,
        reason=reason,
        entry=entry,
        limits=settings.limits,
        token_lock=lock,
        is_elsewhere=is_elsewhere,
    )


def choices(settings: Settings) -> list[str]:
    """The models that a picker can offer without asking anybody."""
    if settings.lock.models is not None:
        return list(settings.lock.models)
    named = [*gateway.entries_if_up(), *settings.models, _variable("CHATMD_MODEL"), settings.default]
    named += [label for label, _ in _fallbacks()]
    return list(dict.fromkeys(filter(None, named)))


def has_local_extra() -> bool:
    return all(find_spec(module) for module in ("xllamacpp", "gguf", "huggingface_hub"))


def provider_named(name: str, where: str = "The provider") -> Provider:
    if provider := registry.find(name):
        return provider
    known = registry.names()
    close = get_close_matches(name.lower(), known, 1)
    cure = f"Did you mean {close[0]}?" if close else "If it is a plug-in, install its package in this environment."
    raise ChatError(f"{where} must be one of {', '.join(known)}. {cure}")


def provider_of(entry: Entry, label: str, where: str = "In chatmd.toml, ") -> Provider:
    """Checked only when the entry is used: one chatmd.toml serves environments with and without a plug-in."""
    provider = provider_named(entry.provider, f"{where}models.{label}.provider")
    taken = {*_FOR_ALL, *provider.settings, *(["base_url"] if provider.has_address else [])}
    if others := [key for key in _keys_set(entry) if key not in taken]:
        raise ChatError(f"{where}models.{label}.{others[0]} is not a setting of {provider.name}. Remove it.")
    return provider


def own_url(provider: Provider) -> str | None:
    """Where its models are, unless an entry says otherwise."""
    return _url_from_environment(provider) or provider.url


def _first_match(settings: Settings, model: str | None, in_file: str | None, selected: str | None) -> tuple[str, str]:
    if model:
        return model.strip(), "asked for by name"
    if in_file and (not selected or in_file in settings.models or in_file.partition(":")[0] in _BEFORE_SELECTED_CONFIG):
        return in_file, "model in the file's preamble"
    if selected:
        if selected not in settings.models and selected not in gateway.entries():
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
    if offered := gateway.entries():
        return next(iter(offered)), "the first model of the class gateway"
    if found := _fallbacks():
        return found[0]
    if len(settings.models) == 1:
        return next(iter(settings.models)), "the only entry in chatmd.toml"
    if settings.models:
        raise NoModelError(f'No model is chosen. Put default = "NAME" in chatmd.toml: {", ".join(settings.models)}.')
    raise NoModelError(_WAYS.format(secret=", or add a Colab secret of that name" if colab.is_here() else ""))


def _fallbacks() -> list[tuple[str, str]]:
    variables = {name: provider_named(name).key_variable or "" for name in _CHOSEN_BY_KEY}
    found = [(name, f"{variable} is set") for name, variable in variables.items() if _variable(variable)]
    for read in (colab.known, colab.secret):
        secrets = ((name, f"Colab has a secret {variable}") for name, variable in variables.items() if read(variable))
        found = found or list(islice(secrets, 1))
    if has_local_extra():
        found.append(("local", "no default model and no key is set"))
    return [(f"{name}:{provider_named(name).default_model}", reason) for name, reason in found]


def _entry(settings: Settings, label: str, reason: str) -> tuple[Provider, Entry]:
    prefix, _, name = label.partition(":")
    if entry := settings.models.get(label) or _of_the_class(label):
        provider = provider_of(entry, label)
    elif found := registry.find(prefix.lower()):
        provider, entry = found, Entry(found.name, name.strip() or None)
    else:
        raise _unknown(settings, label, reason)
    own = _keys_set(entry)
    return provider, replace(entry, **{key: value for key, value in provider.defaults.items() if key not in own})


def _of_the_class(label: str) -> Entry | None:
    """A gateway that is down keeps nobody from a provider of their own."""
    if ":" in label or not gateway.address():
        return None
    return (gateway.entries_if_up() if registry.find(label.lower()) else gateway.entries()).get(label)


def _keys_set(entry: Entry) -> list[str]:
    bare = Entry(entry.provider)
    return [field.name for field in fields(Entry) if getattr(entry, field.name) != getattr(bare, field.name)]


def _unknown(settings: Settings, label: str, reason: str) -> ChatError:
    (prefix, colon, name), providers = label.partition(":"), registry.names()
    known = [*gateway.entries_if_up(), *settings.models]
    if label.startswith(("claude-", "gpt-")):
        close = [f"{'anthropic' if label.startswith('claude-') else 'openai'}:{label}"]
    else:
        close = get_close_matches(label, known, 1)
        close += [f"{provider}{colon}{name}" for provider in get_close_matches(prefix.lower(), providers, 1, 0.85)]
    entries = f", or one of {', '.join(known)}" if known else ", or an entry of chatmd.toml"
    guess = f" Did you mean {close[0]}?" if close else ""
    return ChatError(
        f"There is no model {label!r} ({reason}).{guess} A model is PROVIDER:NAME ({', '.join(providers)}){entries}."
    )


def _address(provider: Provider, entry: Entry) -> tuple[str | None, bool]:
    """The base URL unless it is the usual one, and whether the entry puts it on somebody else's server."""
    if entry.base_url:
        url = provider.read_url(entry.base_url) if provider.read_url else entry.base_url
        if own := provider.url or _url_from_environment(provider):
            return url, not is_under(url, own)
        return url, not (provider.is_own_url and provider.is_own_url(url))
    if not own_url(provider) and provider.url_variables:
        raise ChatError(
            f"{provider} needs an address, and {provider.url_variables[0]} is not set. Set it before Jupyter starts, "
            f"or {RUN_SETUP}."
        )
    # One that needs no key is a server that the user runs, and its errors should point there.
    return _url_from_environment(provider) or (None if provider.key_variable else provider.url), False


def _url_from_environment(provider: Provider) -> str | None:
    for name in provider.url_variables:
        if url := _variable(name):
            check_url(url := provider.read_url(url) if provider.read_url else url, name)
            return url
    return None


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
