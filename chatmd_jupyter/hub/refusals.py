"""The gateway's own refusals, in a shape that both SDKs read and that chatmd shows word for word."""

import json
import math

from aiohttp import web

from chatmd_jupyter.config.gateway import OWN_ERROR

_KINDS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
}


class Refused(Exception):
    """With `wait`, a client may try again after that many seconds. Without, it is told not to."""

    def __init__(self, status: int, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait

    @property
    def body(self) -> str:
        kind = _KINDS.get(self.status, "api_error" if self.status >= 500 else "invalid_request_error")
        return json.dumps({"type": "error", "error": {"type": kind, "code": OWN_ERROR, "message": str(self)}})

    def event(self) -> bytes:
        """For a stream that has begun. The first line end closes an event that the provider left open."""
        return f"\nevent: error\ndata: {self.body}\n\n".encode()

    def response(self) -> web.Response:
        headers = {"x-should-retry": "false"} if self.wait is None else {"retry-after": str(math.ceil(self.wait))}
        return web.json_response(text=self.body, status=self.status, headers=headers)
