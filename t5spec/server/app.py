"""Puts the routes together, and runs them."""

import signal
import socket
from pathlib import Path
from typing import Any, NoReturn

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from t5spec.errors import OptionError, first_line
from t5spec.server import completions, libretranslate
from t5spec.server.exchange import Service
from t5spec.server.gate import Gate

_PAGE_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


def create_app(service: Service, max_queue: int) -> FastAPI:
    # FastAPI's own pages load scripts from elsewhere.
    app = FastAPI(openapi_url=None)
    page = Path(__file__).with_name("page.html").read_text("utf-8")
    decoder = service.translator.decoder

    @app.get("/")
    async def index() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {
            "status": "ok",
            "model": decoder.model.name,
            "backend": decoder.model.backend,
            "delta": decoder.delta,
            "rows": service.models.rows,
            "needs_key": service.api_key is not None,
        }

    @app.exception_handler(HTTPException)
    async def leave_to_gate(request: Request, error: HTTPException) -> NoReturn:
        raise error

    app.include_router(libretranslate.routes(service))
    app.include_router(completions.routes(service))
    app.add_middleware(Gate, max_queue=max_queue)
    return app


def bind(host: str, port: int) -> socket.socket:
    """Done before the models load, so that a taken port fails at once. It doesn't listen yet."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        bound = socket.socket(family, kind, protocol)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except (OSError, UnicodeError) as error:
        raise OptionError(
            f"can't listen on {host}, port {port}: {first_line(error)}; "
            "choose another `host` or `port`"
        ) from error
    return bound


def serve(app: FastAPI, bound: socket.socket) -> None:
    """Until SIGTERM or Ctrl-C, and then until what is in flight has finished."""
    # uvicorn's access log holds query strings, where a text or a key may be.
    server = uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning", ws="none"))
    # uvicorn raises the signal again once it has stopped, and a clean stop should exit with 0.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    server.run([bound])
