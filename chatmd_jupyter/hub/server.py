"""The gateway's addresses, and its life from start to stop."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from aiohttp import web

from chatmd_jupyter.errors import size_in_words
from chatmd_jupyter.hub import asking, entries, models
from chatmd_jupyter.hub.budgets import NANOS
from chatmd_jupyter.hub.database import DatabaseError
from chatmd_jupyter.hub.identity import Identities
from chatmd_jupyter.hub.ledger import Ledger, uncounted
from chatmd_jupyter.hub.login import Login
from chatmd_jupyter.hub.page import Page
from chatmd_jupyter.hub.refusals import Refused
from chatmd_jupyter.hub.relay import Relay
from chatmd_jupyter.hub.settings import Course
from chatmd_jupyter.providers.wire.exchange import Exchange

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_NOT_SAVED = "The gateway cannot reach its database, so it sends and saves nothing. The hub's log has the cause."
log = logging.getLogger(__package__)


class Api:
    """What a student's programs call."""

    def __init__(
        self, course: Course, served: dict[str, models.Served], identities: Identities, ledger: Ledger, relay: Relay
    ) -> None:
        self._course, self._served, self._ledger, self._relay = course, served, ledger, relay
        self._student = identities.student

    async def ask(self, protocol: type[Exchange], request: web.Request) -> web.StreamResponse:
        student = await self._student(request)
        try:
            body = asking.parsed(data := await request.read())
        except web.HTTPRequestEntityTooLarge:
            size = size_in_words(self._course.request_bytes)
            raise Refused(413, f"The class allows requests of up to {size}. Remove an attachment.") from None
        served = models.find(self._served, request.match_info.get("model") or body.get("model"), protocol)
        return await self._relay.answer(request, student, asking.asked(served, protocol, body, len(data)))

    async def listed(self, request: web.Request) -> web.Response:
        await self._student(request)
        data = [{"id": label, "object": "model", "type": "model", "display_name": label} for label in self._served]
        return web.json_response({"object": "list", "data": data, "has_more": False})

    async def offer(self, request: web.Request) -> web.Response:
        await self._student(request)
        return web.json_response({"models": {label: one.offer for label, one in self._served.items()}})

    async def standing(self, request: web.Request) -> web.Response:
        student = await self._student(request)
        books = await self._ledger.read(lambda db: entries.accounts(db, self._course, student.scopes))
        purses = books.purses(student.scopes)
        budgets = [{"title": one.title, "budget": one.budget / NANOS, "left": one.left / NANOS} for one in purses]
        paused = books.is_paused(student)
        return web.json_response({"contact": self._course.contact, "paused": paused, "budgets": budgets})

    async def other(self, request: web.Request) -> web.Response:
        raise Refused(404, f"The class gateway passes on only POST {', '.join(models.PATHS.values())}.")


@asynccontextmanager
async def serving(course: Course, host: str | None, port: int) -> AsyncIterator[str]:
    """Gives the path of the teacher's page. Raises ChatError for whatever would fail every request."""
    served, identities = await models.serve(course), Identities()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(identities.close)
        stack.push_async_callback((ledger := Ledger(course)).close)
        await ledger.write(lambda db: None)
        stack.push_async_callback((relay := Relay(course, ledger)).close)
        api, login = Api(course, served, identities, ledger, relay), Login(identities)
        app = _application(course, api, Page(course, ledger, login), login)
        # No access log: the address of a sign-in holds its code. A stop waits no longer than the hub does.
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=2)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, host, port, backlog=1024).start()
        yield identities.prefix


def _application(course: Course, api: Api, page: Page, login: Login) -> web.Application:
    app, prefix = web.Application(client_max_size=course.request_bytes), login.prefix.rstrip("/")

    def add(method: str, path: str, handler: Handler, tell: Callable[[Refused], web.Response]) -> None:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                return await handler(request)
            except Refused as refused:
                return tell(refused)
            except DatabaseError as error:
                log.error("%s", error)
                return tell(Refused(503, _NOT_SAVED) if tell == page.refusal else uncounted(course))

        app.router.add_route(method, path, handle)

    async def to_the_page(request: web.Request) -> web.Response:
        raise web.HTTPFound(login.prefix)

    add("GET", f"{prefix}/", page.show, page.refusal)
    add("GET", f"{prefix}/spending.csv", page.spreadsheet, page.refusal)
    add("GET", f"{prefix}/oauth_callback", login.callback, page.refusal)
    add("POST", f"{prefix}/budget", page.set_budget, page.refusal)
    add("POST", f"{prefix}/pause", page.pause, page.refusal)
    if prefix:
        add("GET", prefix, to_the_page, page.refusal)
    # Students come straight to the gateway, or through the hub's proxy.
    for root in {"", prefix}:
        for protocol, path in models.PATHS.items():
            for base in (root, f"{root}/models/{{model}}"):
                add("POST", base + path, partial(api.ask, protocol), Refused.response)
        for path, handler in [("/v1/models", api.listed), ("/offer", api.offer), ("/standing", api.standing)]:
            add("GET", root + path, handler, Refused.response)
    add("*", "/{other:.*}", api.other, Refused.response)
    return app
