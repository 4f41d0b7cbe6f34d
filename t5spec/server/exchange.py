"""What every route does with a request: read it within limits, and wait for the models."""

import asyncio
import json
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from t5spec.errors import T5SpecError, naming
from t5spec.server.model_thread import ModelThread, Order, Update
from t5spec.text.languages import Task
from t5spec.text.preparing import Prepared
from t5spec.text.translation import Translation
from t5spec.translator import Translator

MAX_BODY_BYTES = 1 << 20
MAX_CHARACTERS = 100_000
MAX_TEXTS = 2000
_BODY_SECONDS = 30

Fields = dict[str, Any]
Events = AsyncGenerator[Update | list[Translation], None]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Service:
    translator: Translator
    models: ModelThread
    api_key: str | None = None
    only_task: Task | None = None  # the one that a fine-tuned model's prefix stands for

    def check_key(self, request: Request, status: int, sent: object = None) -> None:
        if self.api_key is None:
            return
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        key = self.api_key.encode(errors="replace")
        offered = (str(each).encode(errors="replace") for each in (sent or "", bearer))
        if not any(secrets.compare_digest(each, key) for each in offered):
            raise Refusal(status, "the API key is missing or wrong")

    def prepared(self, texts: list[str], read: Callable[[str], tuple[Task, str]]) -> list[Prepared]:
        """`read` gives a text's task and its words. This takes time, so call it off the loop."""
        prepared = []
        for index, each in enumerate(texts):
            with naming(f"at index {index}") if len(texts) > 1 else nullcontext():
                task, text = read(each)
                prepared.append(self.translator.prepare(text, task))
        return prepared

    async def events(self, request: Request, order: Order) -> Events:
        """Ends with the translations. If the client leaves, so do its rows."""
        loop = asyncio.get_running_loop()
        mailbox: asyncio.Queue[Any] = asyncio.Queue()
        order.notify = lambda event: loop.call_soon_threadsafe(mailbox.put_nowait, event)

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            order.cancelled = True
            mailbox.put_nowait(ClientDisconnect())

        watcher = asyncio.create_task(watch())
        self.models.submit(order)
        try:
            while isinstance(event := await mailbox.get(), Update):
                yield event
            if isinstance(event, Exception):
                raise event
            yield event
        finally:
            order.cancelled = True
            watcher.cancel()

    async def translations(self, request: Request, order: Order) -> list[Translation]:
        *_, last = [event async for event in self.events(request, order)]
        assert isinstance(last, list)
        return last


async def read_fields(request: Request) -> Fields:
    """From JSON or a form, with the query's as a fallback."""
    body = await _read_body(request)
    fields: Fields = dict(request.query_params)
    kind = request.headers.get("content-type", "").lower()
    if "json" in kind or body.lstrip().startswith(b"{"):
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError):
            raise T5SpecError("the body isn't valid JSON") from None
        if not isinstance(parsed, dict):
            raise T5SpecError("the body must be a JSON object")
        return fields | parsed

    async def replay() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, replay).form(max_fields=MAX_TEXTS + 20) as form:
        values = {name: form.getlist(name) for name in form}
    return fields | {name: each[0] if len(each) == 1 else each for name, each in values.items()}


async def _read_body(request: Request) -> bytes:
    too_large = Refusal(413, f"the body is larger than {MAX_BODY_BYTES:,} bytes; split the text")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise Refusal(408, f"the body took more than {_BODY_SECONDS} s to arrive") from None
    return bytes(body)


def texts_in(fields: Fields, name: str) -> list[str]:
    if (value := fields.get(name)) is None:
        raise T5SpecError(f"the request lacks {name}")
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise T5SpecError(f"{name} must be a string or a list of strings")
    if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_CHARACTERS:
        raise T5SpecError(
            f"{name} has more than {MAX_CHARACTERS:,} characters or {MAX_TEXTS:,} texts; split it"
        )
    return texts


def options_in(fields: Fields, names: Sequence[str]) -> dict[str, Any]:
    """The decoder checks the values. A form sends its numbers as text."""

    def number(value: Any) -> Any:
        try:
            return json.loads(value[:40]) if isinstance(value, str) else value
        except ValueError:
            return value

    return {name: number(fields[name]) for name in names if fields.get(name) not in (None, "")}


def event_stream(messages: AsyncIterator[Fields | str]) -> StreamingResponse:
    async def lines() -> AsyncIterator[str]:
        async for message in messages:
            yield f"data: {message if isinstance(message, str) else json.dumps(message)}\n\n"

    return StreamingResponse(
        lines(), media_type="text/event-stream", headers={"Cache-Control": "no-store"}
    )
