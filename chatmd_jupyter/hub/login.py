"""The hub's OAuth for the teacher's page. All its state is in cookies, so any of several gateways can go on with it."""

import hashlib
import hmac
import secrets
from urllib.parse import urlencode

from aiohttp import web
from tornado.web import HTTPError

from chatmd_jupyter.hub.form import form_of
from chatmd_jupyter.hub.identity import Identities, token_in
from chatmd_jupyter.hub.refusals import Refused

_TOKEN, _STATE = "chatmd-gateway", "chatmd-gateway-state"


class Login:
    def __init__(self, identities: Identities) -> None:
        self._identities, self._hub, self.prefix = identities, identities.hub, identities.prefix

    async def require_teacher(self, request: web.Request) -> None:
        """The hub is asked each time, so signing out there holds at once."""
        token = token_in(request)
        if is_by_cookie := not token:
            token = request.cookies.get(_TOKEN, "")
            # Students' servers share the hub's origin, so a script of theirs could fetch this with a teacher's cookie.
            if request.headers.get("Sec-Fetch-Mode", "navigate") != "navigate":
                raise Refused(403, "This page is not given to scripts. Open it in a tab of its own.")
        try:
            user = await self._identities.user(token)
        except Refused as refused:
            if refused.status != 401 or not is_by_cookie:
                raise
            if request.method != "GET":
                raise Refused(403, "You are signed out, so nothing was changed. Open the page again.") from None
            raise self._to_the_hub(request) from None
        if not user.is_teacher:
            raise Refused(403, f"This page is for teachers, and you are signed in as {user.student.name}.")
        if is_by_cookie and request.method != "GET" and not _is_xsrf((await form_of(request))["_xsrf"], request):
            raise Refused(403, "This form is out of date, so nothing was changed. Open the page again.")

    async def callback(self, request: web.Request) -> web.Response:
        state = request.query.get("state", "")
        verifier = request.cookies.get(f"{_STATE}-{state}")
        again = Refused(403, "Signing in did not finish. Open the page again.")
        if not verifier or "code" not in request.query:
            raise again
        try:
            token = await self._hub.token_for_code(request.query["code"], code_verifier=verifier, sync=False)
        except HTTPError:
            raise again from None
        onward = web.HTTPSeeOther(self.prefix)
        onward.del_cookie(f"{_STATE}-{state}", path=self.prefix)
        self._keep(request, onward, _TOKEN, token)
        raise onward

    def _to_the_hub(self, request: web.Request) -> web.HTTPFound:
        verifier, challenge, method = self._hub.generate_pkce_code_challenge()
        state = secrets.token_hex(16)
        query = urlencode({"state": state, "code_challenge": challenge, "code_challenge_method": method})
        onward = web.HTTPFound(f"{self._hub.login_url}&{query}")
        # A cookie for each state, so that two tabs can sign in at once.
        self._keep(request, onward, f"{_STATE}-{state}", verifier, seconds=600)
        return onward

    def _keep(
        self, request: web.Request, response: web.StreamResponse, name: str, value: str, seconds: int | None = None
    ) -> None:
        is_secure = request.headers.get("X-Forwarded-Proto", request.scheme).startswith("https")
        response.set_cookie(
            name, value, path=self.prefix, httponly=True, samesite="Lax", secure=is_secure, max_age=seconds
        )


def xsrf(request: web.Request) -> str:
    """Only somebody who can read the page, or the cookie, can know it."""
    return hmac.new(request.cookies.get(_TOKEN, "").encode(errors="replace"), b"xsrf", hashlib.sha256).hexdigest()


def _is_xsrf(given: list[str], request: web.Request) -> bool:
    return hmac.compare_digest("".join(given).encode(), xsrf(request).encode())
