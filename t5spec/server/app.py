"""Puts the routes together, and runs them."""

import signal
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from sse_starlette.sse import AppStatus
from starlette.exceptions import HTTPException

from t5spec import __version__
from t5spec.errors import OptionError, first_line
from t5spec.server.connection import Connection
from t5spec.server.gate import Gate
from t5spec.server.libretranslate import files, texts
from t5spec.server.libretranslate.downloads import Downloads
from t5spec.server.openai.routes import routes as openai_routes
from t5spec.server.service import Service

_PAGE = {path.name: path for path in Path(__file__).with_name("page").iterdir()}
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; connect-src 'self'; img-src data:; script-src 'self'; style-src 'self'"
    ),
    "Cache-Control": "no-cache",  # or an upgrade would mix old files with new ones
}


def create_app(
    service: Service, downloads: Downloads, max_queue: int, cors_origins: Sequence[str] = ()
) -> FastAPI:
    # FastAPI's own pages load scripts from elsewhere.
    pages: dict[str, Any] = {"openapi_url": "/spec", "docs_url": None, "redoc_url": None}
    app = FastAPI(title="t5spec", version=__version__, **pages)

    @app.get("/", include_in_schema=False)
    @app.get("/page/{name}", include_in_schema=False)
    async def page(request: Request) -> Response:
        if not (path := _PAGE.get(request.path_params.get("name", "index.html"))):
            raise HTTPException(404)
        return FileResponse(path, headers=_PAGE_HEADERS)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {
            "status": "ok",
            **service.shared.about,
            "rows": service.shared.models.rows,
            "needs_key": service.api_key is not None,
        }

    @app.exception_handler(HTTPException)
    async def leave_to_gate(request: Request, error: HTTPException) -> NoReturn:
        raise error

    app.include_router(texts.routes(service))
    app.include_router(files.routes(service, downloads))
    app.include_router(openai_routes(service))
    app.add_middleware(Gate, max_queue=max_queue)
    if cors_origins:  # outside the gate, so that a browser may read the errors too
        app.add_middleware(
            CORSMiddleware,
            allow_origins=cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Content-Disposition", "Retry-After"],
        )
    return app


def bind(host: str, port: int) -> socket.socket:
    """Done before the models load, so that a taken port fails at once. It doesn't listen yet."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = found[0]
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
    config = uvicorn.Config(app, access_log=False, log_level="warning", http=Connection, ws="none")
    server = uvicorn.Server(config)
    AppStatus.disable_automatic_graceful_drain()  # which would cut streams off
    # uvicorn raises the signal again once it has stopped, and a clean stop should exit with 0.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    server.run([bound])
