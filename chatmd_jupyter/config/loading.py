"""Find every `chatmd.toml` in Jupyter's config directories, and lay them over each other."""

import codecs
import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_dir, jupyter_config_path

from chatmd_jupyter.config.checking import checked
from chatmd_jupyter.config.schema import Limits, Lock, Settings
from chatmd_jupyter.errors import ChatError

FILE_NAME = "chatmd.toml"
_PATH_VARIABLES = ("JUPYTER_CONFIG_PATH", "JUPYTER_NO_CONFIG", "JUPYTER_PREFER_ENV_PATH")


def user_file() -> Path:
    return Path(jupyter_config_dir(), FILE_NAME)


def search_path() -> list[Path]:
    """The user's own file comes first, though Jupyter puts a virtual environment before it: `setup` writes there."""
    return list(_search_path(user_file(), *map(os.environ.get, _PATH_VARIABLES)))


@lru_cache(maxsize=8)
def _search_path(own: Path, *_: str | None) -> tuple[Path, ...]:
    """Jupyter asks the disk and the user database who owns the environment, which is too slow for every question."""
    # An empty part of JUPYTER_CONFIG_PATH would mean the current folder, where a shared chat could bring its own file.
    others = [Path(folder, FILE_NAME) for folder in jupyter_config_path() if folder]
    return tuple(dict.fromkeys([own, *others]))


def load() -> Settings:
    """A stronger file replaces a weaker one's entries whole, and its other settings key by key."""
    merged: dict[str, Any] = {"models": {}, "mcp_servers": {}, "files": ()}
    limits: dict[str, Any] = {}
    lock = Lock()
    for path in reversed(search_path()):
        if (text := read_text(path)) is None:
            continue
        try:
            table, values = map(dict, _parsed(text))
        except (tomllib.TOMLDecodeError, ChatError) as error:
            raise ChatError(f"{path}: {error}") from None
        limits |= table.get("limits", {})
        merged["mcp_servers"] |= values.pop("mcp_servers", {})
        entries = values.pop("models", {})
        if lock.models is not None:
            entries = {name: entry for name, entry in entries.items() if name not in lock.models}
            if values.get("default") not in lock.models:
                values.pop("default", None)
        merged["models"] |= entries
        if "lock" in values:
            lock = _tightened(lock, values["lock"], path)
        if "default" in values:
            merged["default_from"] = path
        merged |= values | {"files": (path, *merged["files"])}
    merged |= {"limits": Limits(**limits), "lock": lock}
    return Settings(**merged)


def read_text(path: Path) -> str | None:
    """Notepad and PowerShell save with a BOM or as UTF-16."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError:
        raise ChatError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        if isinstance(error, PermissionError) and not _is_visible(path):
            return None
        raise ChatError(f"{path} cannot be read: {error.strerror}.") from None


@lru_cache(maxsize=8)
def _parsed(text: str) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """The file as written and as checked. Every question reads the settings, and they seldom change."""
    table = tomllib.loads(text)
    return table, checked(Settings, table)


def _is_visible(path: Path) -> bool:
    try:
        path.stat()
    except OSError:
        return False
    return True


def _tightened(lock: Lock, more: Lock, path: Path) -> Lock:
    """A lock nearer to the user can narrow the system's, and never widen it."""
    if lock.path is None:
        return replace(more, path=path)
    models = lock.models
    if more.models is not None:
        models = tuple(name for name in more.models if models is None or name in models)
    tightest: dict[str, Any] = {
        name: min((value for one in (lock, more) if (value := getattr(one, name)) is not None), default=None)
        for name in ("max_tokens", "max_cost", "daily_cost")
    }
    return replace(lock, models=models, private_data=lock.private_data or more.private_data, **tightest)
