"""What `jupyterhub_config.py` needs for a gateway: the service, the roles, and its address for every student."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from chatmd_jupyter.config.choice import provider_of
from chatmd_jupyter.config.gateway import ADDRESS_VARIABLE
from chatmd_jupyter.hub.settings import Course, read_course

TEACHING = "custom:chatmd:teach"
_NAME = "chatmd"
_ACCESS = f"access:services!service={_NAME}"
_PASSED_ON = ("TZ", "PGPASSWORD", "SSL_CERT_FILE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class _Inherited(str):
    """A variable's name. The hub saves a service's environment in its database, but calls any callable value."""

    def __call__(self, spawner: object) -> str:
        return os.environ.get(self, "")


def add_gateway(
    c: Any, settings: str | Path, *, teachers: Iterable[str] = (), url: str = "http://127.0.0.1:10101"
) -> None:
    """Add to the hub's configuration `c`, keeping what it has. The hub and the students' servers must reach `url`."""
    from jupyterhub.roles import get_default_roles

    path = Path(settings).absolute()
    service = {
        "name": _NAME,
        "url": url,
        "command": [sys.executable, "-m", "chatmd_jupyter", "gateway", str(path), "--with-parent"],
        "environment": {name: _Inherited(name) for name in _variables(read_course(path)) if name in os.environ},
        "oauth_client_allowed_scopes": [TEACHING],
        "oauth_no_confirm": True,
    }
    c.JupyterHub.services.append(service)
    c.JupyterHub.custom_scopes.update({TEACHING: {"description": "See a class's spending, and set its budgets"}})
    c.Spawner.environment.update({ADDRESS_VARIABLE: url})

    given = c.JupyterHub.load_roles
    roles = {role["name"]: role for role in (given if isinstance(given, list) else given.get_value([]))}
    for usual in get_default_roles():
        if usual["name"] in ("user", "server"):
            role = roles.setdefault(usual["name"], {"name": usual["name"]})
            role["scopes"] = [*role.get("scopes", usual["scopes"]), _ACCESS]
    teacher = roles.setdefault("chatmd-teacher", {"name": "chatmd-teacher"})
    teacher["scopes"] = [*teacher.get("scopes", ()), _ACCESS, TEACHING]
    teacher["users"] = [*teacher.get("users", ()), *([teachers] if isinstance(teachers, str) else teachers)]
    c.JupyterHub.load_roles = list(roles.values())


def _variables(course: Course) -> list[str]:
    """The hub gives a service almost none of its own environment."""
    names = [*_PASSED_ON, *map(str.lower, _PASSED_ON)]
    for label, entry in course.models.items():
        provider = provider_of(entry, label)
        keys = [entry.api_key_env] if entry.api_key_env else [provider.key_variable, *provider.other_key_variables]
        names += [*filter(None, keys), *provider.url_variables]
    return names
