"""The teacher's form, which is sent as plain text: a hub's proxy may refuse the usual kind above 1,000 fields."""

from collections import defaultdict
from urllib.parse import unquote

from aiohttp import web

Form = defaultdict[str, list[str]]


async def form_of(request: web.Request) -> Form:
    """A field is a line. Only a scope could hold a line end, so the page quotes those."""
    form = Form(list)
    for line in (await request.read()).decode(errors="replace").split("\r\n"):
        name, _, value = line.partition("=")
        form[name].append(unquote(value) if name == "scope" else value)
    return form
