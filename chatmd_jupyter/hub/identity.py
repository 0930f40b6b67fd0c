"""Whose a token is, by the hub's own service authentication."""

import asyncio
import os
import time
from dataclasses import dataclass

from aiohttp import web
from jupyterhub.httpclient import JupyterHubHTTPClient
from jupyterhub.services.auth import HubOAuth
from tornado.web import HTTPError

from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.hub.budgets import Student
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.service import TEACHING

_REMEMBER_SECONDS = 300
_FROM_THE_HUB = ("JUPYTERHUB_API_TOKEN", "JUPYTERHUB_API_URL", "JUPYTERHUB_SERVICE_NAME")


@dataclass(frozen=True)
class User:
    student: Student
    is_teacher: bool


class Identities:
    def __init__(self) -> None:
        if missing := [name for name in _FROM_THE_HUB if not os.environ.get(name)]:
            raise ChatError(
                f"The gateway is a JupyterHub service, and {missing[0]} is not set. Have the hub start it, with "
                "`chatmd_jupyter.hub.add_gateway` in jupyterhub_config.py, or set the variables of an external service."
            )
        name = os.environ["JUPYTERHUB_SERVICE_NAME"]
        self.prefix = os.environ.get("JUPYTERHUB_SERVICE_PREFIX", f"/services/{name}/").rstrip("/") + "/"
        self.hub = HubOAuth(
            api_url=os.environ["JUPYTERHUB_API_URL"],
            base_url=self.prefix,
            oauth_client_id=os.environ.get("JUPYTERHUB_CLIENT_ID", f"service-{name}"),
        )
        self._access = self.hub.access_scopes
        # HubOAuth's own cache would send each of a burst of first requests to the hub, and keep every bad token.
        self._known: dict[str, tuple[float, asyncio.Future[User]]] = {}

    async def student(self, request: web.Request) -> Student:
        """Never by a cookie, with which any page could spend its visitor's money."""
        token, now = token_in(request), time.monotonic()
        until, found = self._known.get(token, (0, None))
        if found is None or until < now:
            found = asyncio.ensure_future(self.user(token))
            found.add_done_callback(lambda done: (done.cancelled() or done.exception()) and self._known.pop(token, 0))
            self._known.pop(token, None)
            self._known[token] = now + _REMEMBER_SECONDS, found
            while self._known[oldest := next(iter(self._known))][0] < now:
                del self._known[oldest]
        return (found.result() if found.done() else await asyncio.shield(found)).student

    async def user(self, token: str) -> User:
        """As the hub sees them now. Raises Refused."""
        is_token = token and token.isascii() and token.isprintable()
        try:
            model = await self.hub.user_for_token(token, use_cache=False, sync=False) if is_token else None
        except HTTPError:
            raise Refused(503, "The class gateway cannot reach JupyterHub to check who you are.", wait=2) from None
        if not model:
            cure = "Send JUPYTERHUB_API_TOKEN as the key, or restart your server."
            raise Refused(401, f"JupyterHub does not know this token. {cure}")
        if model.get("kind") != "user" or not self.hub.check_scopes(self._access, model):
            cure = "Restart your server if it is older than the gateway, or ask whoever runs the hub."
            raise Refused(403, f"The token of {model['name']} has no access to the class gateway. {cure}")
        student = Student(model["name"], tuple(sorted(set(model.get("groups", ())))))
        return User(student, bool(self.hub.check_scopes({TEACHING}, model)))

    async def close(self) -> None:
        await JupyterHubHTTPClient.loop_instance().close()


def token_in(request: web.Request) -> str:
    return request.headers.get("X-Api-Key") or request.headers.get("Authorization", "").partition(" ")[2].strip()
