"""Where a model's key comes from, and the file that keeps the keys given to `setup`."""

import json
import os
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from jupyter_core.paths import secure_write

from chatmd_jupyter.config import colab
from chatmd_jupyter.config.addresses import is_under
from chatmd_jupyter.config.loading import read_text, user_file
from chatmd_jupyter.config.provider import Model
from chatmd_jupyter.errors import RUN_SETUP, ChatError, ProviderError


@dataclass(frozen=True)
class Key:
    value: str = field(repr=False)
    source: str


class MissingKey(ProviderError):
    def __init__(self, model: Model, variable: str) -> None:
        cure = colab.cure(variable) or "Set it before Jupyter starts"
        super().__init__(
            f"{model.label} needs a key, and {variable} is not set. {cure}, or {RUN_SETUP}.",
            "auth",
        )
        self.variable = variable


def keys_file() -> Path:
    return user_file().with_name("chatmd-credentials.json")


def find_key(model: Model) -> Key | None:
    """The key to send, or None for a server that may need none. Raises ProviderError where one is needed."""
    key = _first_found(model) if model.service.takes_key or model.entry.api_key_env else None
    if key and not (key.value.isascii() and key.value.isprintable() and " " not in key.value):
        raise ProviderError(f"The key from {key.source} holds blanks or odd characters. Copy it again.", "auth")
    if key is None and (variable := _needed_variable(model)):
        raise MissingKey(model, variable)
    return key


def with_key(model: Model) -> Model:
    key = find_key(model)
    return replace(model, key=key.value, key_source=key.source) if key else model


def store_key(model: Model, key: str) -> None:
    """Keep `key` for this entry at this address, in a file that only its owner can read."""
    stored = _stored()
    stored.setdefault(_address(model), {})[model.label] = key
    path = keys_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    copy = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with secure_write(str(copy)) as file:
            json.dump(stored, file, indent=2)
        os.replace(copy, os.path.realpath(path))
    except RuntimeError:
        raise ChatError(f"{path.parent} cannot keep a file private. Put the key in an environment variable.") from None
    finally:
        copy.unlink(missing_ok=True)


def _first_found(model: Model) -> Key | None:
    if model.key:
        return Key(model.key, model.key_source)
    if key := _from_environment(model.entry.api_key_env):
        return key
    stored = _stored().get(_address(model), {})
    if model.label in stored:
        return Key(stored[model.label], str(keys_file()))
    # The provider's usual variable never goes to an address that an entry names: that server is somebody else's.
    usual = () if model.is_elsewhere else (model.service.key_variable, *model.service.other_key_variables)
    names = [model.entry.api_key_env] if model.entry.api_key_env else list(filter(None, usual))
    others = [] if model.entry.api_key_env else [Key(value, str(keys_file())) for value in stored.values()]
    # Secrets come last, since asking for one can put a dialog before the user.
    return next(filter(None, chain(map(_from_environment, names), others, map(_from_colab, names))), None)


def _needed_variable(model: Model) -> str | None:
    """A gateway that stands in for the provider may want no key."""
    own = model.service.url
    is_own = is_under(model.url, own) if own else not model.is_elsewhere
    return model.entry.api_key_env or (model.service.key_variable if is_own else None)


def _from_environment(name: str | None) -> Key | None:
    value = os.environ.get(name, "").strip() if name else ""
    return Key(value, name) if name and value else None


def _from_colab(name: str) -> Key | None:
    value = colab.secret(name)
    return Key(value, f"Colab's secret {name}") if value else None


def _address(model: Model) -> str:
    """Keys are filed by address, so that changing an entry's address does not send its key there."""
    return model.url.partition("?")[0].rstrip("/") or model.service.name


def _stored() -> dict[str, dict[str, str]]:
    try:
        stored = json.loads(read_text(keys_file()) or "{}")
        return {url: {name: key.strip() for name, key in keys.items()} for url, keys in stored.items()}
    except (ValueError, AttributeError):
        raise ProviderError(f"{keys_file()} is damaged. Delete it and run `chatmd setup` again.", "auth") from None
