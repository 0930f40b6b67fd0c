"""A class gateway on loopback, in this process or in its own, with a stand-in for the one call that it makes to a hub.

The token of the user NAME is `token-NAME`. `ada+lab` is ada, in the group lab. `teacher` may teach, and `outsider` has
no access.
"""

import asyncio
import csv
import io
import json
import os
import threading
from contextlib import AsyncExitStack
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import quote, unquote

import httpx2
import tomlkit

from support.command import Command
from support.lab import free_port

KEY = "the-class-key-0123456789"
PAGE = "/services/chatmd/"
CONTACT = "Dr Reed (reed@example.edu)"
#: A token of input costs a millionth of a dollar, and one of output a hundred times that.
PRICES = {"input": 1, "output": 100}
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}


def token_of(name):
    return f"token-{quote(name)}"


def course(server, **settings):
    models = {
        "chat": {"provider": "openai", "base_url": f"{server.url}/v1"},
        "responses": {"provider": "openai", "base_url": f"{server.url}/v1", "api": "responses"},
        "anthropic": {"provider": "anthropic", "base_url": server.url},
    }
    models = {name: entry | {"model": f"scripted-{name}"} for name, entry in models.items()}
    models |= settings.pop("models", {})
    models = {name: {"api_key_env": "CLASS_KEY", "prices": PRICES} | entry for name, entry in models.items()}
    usual = {"contact": CONTACT, "max_tokens": 1000, "budgets": {"student": {"daily": 100}}, "models": models}
    return tomlkit.dumps(usual | settings)


def question(protocol, text="Hi", **fields):
    said = {"input": text} if protocol == "responses" else {"messages": [{"role": "user", "content": text}]}
    return {"model": protocol, "stream": True, **said, **fields}


class HubStandIn(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WhoAmI)
        self.asked = []
        self.environment = {
            "JUPYTERHUB_API_URL": f"http://127.0.0.1:{self.server_port}/hub/api",
            "JUPYTERHUB_API_TOKEN": "the-service-token",
            "JUPYTERHUB_SERVICE_NAME": "chatmd",
            "CLASS_KEY": KEY,
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _WhoAmI(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.server.asked.append(token := self.headers["Authorization"].removeprefix("token "))
        name, *groups = unquote(token.removeprefix("token-")).split("+")
        scopes = ["access:services!service=chatmd"] * (name != "outsider")
        scopes += ["custom:chatmd:teach"] * (name == "teacher")
        body = json.dumps({"kind": "user", "name": name, "groups": groups, "scopes": scopes}).encode()
        self.send_response(200 if token.startswith("token-") else 403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Calls:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, verify=False, timeout=60)

    def headers(self, name):
        return {"Authorization": f"Bearer {token_of(name)}"}

    def ask(self, name, protocol="chat", text="Hi", **fields):
        return self.http.post(PATHS[protocol], json=question(protocol, text, **fields), headers=self.headers(name))

    def stream(self, name, protocol="chat", **fields):
        return self.http.stream("POST", PATHS[protocol], json=question(protocol, **fields), headers=self.headers(name))

    def teach(self, action, **form):
        return self.submit(action, form.items(), self.headers("teacher"))

    def submit(self, action, fields, headers):
        text = "".join(f"{name}={value}\r\n" for name, value in fields)
        return self.http.post(PAGE + action, content=text, headers=headers | {"Content-Type": "text/plain"})

    def rows(self, name=None):
        text = self.http.get(f"{PAGE}spending.csv", headers=self.headers("teacher")).content.decode("utf-8-sig")
        return [row for row in csv.DictReader(io.StringIO(text)) if name in (None, row["student"])]

    def spent(self, name=None):
        return sum(Decimal(row["dollars"]) for row in self.rows(name))

    def is_settled(self, name=None):
        return all(row["unsettled"] == "0" for row in self.rows(name))


class Gateway(Calls):
    """On a loop of its own in this process."""

    def __init__(self, hub, path, settings):
        from chatmd_jupyter.hub.server import serving
        from chatmd_jupyter.hub.settings import read_course

        super().__init__()
        path.write_text(settings)
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        with mock.patch.dict(os.environ, hub.environment):
            self._run(self._stack.enter_async_context(serving(read_course(path), "127.0.0.1", self.port)))

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.http.close()
        self._run(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)


class GatewayProcess(Calls):
    """`chatmd gateway`, which is killed on leaving."""

    def __init__(self, hub, path, settings):
        super().__init__()
        path.write_text(settings)
        self.command = Command("gateway", path, "--listen", self.url, env=os.environ | hub.environment)

    def __enter__(self):
        self.command.says("Serving")
        return self

    def __exit__(self, *error):
        self.command.__exit__()
        self.http.close()
