"""Stands before every route: bounds the queue, shapes errors, and logs without a user's words."""

import logging
import time
import traceback

from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from t5spec.errors import T5SpecError
from t5spec.server.exchange import Refusal

log = logging.getLogger("t5spec.server")

_CLIENT_LEFT = 499  # as nginx logs it
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


class Gate:
    def __init__(self, app: ASGIApp, max_queue: int) -> None:
        self._app = app
        self._places = max_queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        # A place is taken before the body is read, so a flood can't fill the memory.
        is_work = scope["method"] == "POST"
        self._places -= is_work
        try:
            if is_work and self._places < 0:
                raise Refusal(429, "the server is busy; try again shortly")
            await self._app(scope, receive, watched)
        except Exception as error:
            refusal = _as_refusal(error)
            if not status:
                await error_response(scope, refusal)(scope, receive, watched)
        finally:
            self._places += is_work
        route = getattr(scope.get("route"), "path", "-")
        log.info("%s %s %d %.3f s", scope["method"], route, status, time.perf_counter() - started)


def error_response(scope: Scope, refusal: Refusal) -> JSONResponse:
    error: object = str(refusal).encode(errors="replace").decode()
    if scope["path"].startswith("/v1/"):
        kind = _ERROR_TYPES.get(refusal.status, "invalid_request_error")
        error = {"message": error, "type": kind, "param": None, "code": None}
    headers = {"Retry-After": "1"} if refusal.status == 429 else None
    return JSONResponse({"error": error}, refusal.status, headers)


def _as_refusal(error: BaseException) -> Refusal:
    if isinstance(error, BaseExceptionGroup):
        return _as_refusal(error.exceptions[0])
    if isinstance(error, Refusal):
        return error
    if isinstance(error, T5SpecError):
        return Refusal(400, str(error))
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail)
    if isinstance(error, ClientDisconnect):
        return Refusal(_CLIENT_LEFT, "the client left")
    # An error's message may quote the text, so only its kind and its place are logged.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "the server failed; its log says where")
