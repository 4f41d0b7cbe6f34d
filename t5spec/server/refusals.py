"""Every failure becomes a status and a body, in the shape that the route's own API has."""

import logging
import traceback
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from t5spec.errors import T5SpecError

log = logging.getLogger("t5spec.server")

_CLIENT_LEFT = 499  # as nginx logs it
_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


class Refusal(Exception):
    """`details` go into the body: OpenAI's `param` and `code`, or a table's `columns`."""

    def __init__(self, status: int, message: str, **details: Any) -> None:
        super().__init__(message.encode(errors="replace").decode())
        self.status, self.details = status, details

    def body(self, path: str) -> dict[str, Any]:
        if not path.startswith("/v1/"):
            columns = self.details.get("columns")
            return {"error": str(self)} | ({"columns": columns} if columns else {})
        kind = _TYPES.get(self.status, "invalid_request_error")
        error = {"message": str(self), "type": kind, "param": None, "code": None}
        return {"error": error | self.details}


def as_refusal(error: BaseException) -> Refusal:
    if isinstance(error, BaseExceptionGroup):
        return as_refusal(error.exceptions[0])
    if isinstance(error, Refusal):
        return error
    if isinstance(error, T5SpecError):
        return Refusal(400, str(error), **getattr(error, "details", {}))
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail)
    if isinstance(error, ClientDisconnect):
        return Refusal(_CLIENT_LEFT, "the client left")
    # An error's message may quote the text, so only its kind and its place are logged.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "the server failed; its log says where")
