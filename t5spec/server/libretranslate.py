"""LibreTranslate's API, and a streaming form of it for the web page."""

import html
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from t5spec.errors import T5SpecError
from t5spec.server.exchange import Fields, Service, event_stream, options_in, read_fields, texts_in
from t5spec.server.model_thread import Order, Update
from t5spec.text.language_tags import language_name
from t5spec.text.translation import Translation

# Within a tag, and for the characters of markup, an entity has to stay one.
_ENTITY = re.compile(r"(?is:<(script|style)\b.*?(?:</\1>|\Z))|<[^<>]*>|(?P<entity>&#?\w{1,32};)")


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.api_route("/languages", methods=["GET", "POST"])
    async def languages() -> list[dict[str, Any]]:
        pairs = _pairs(service)
        codes = dict.fromkeys([*pairs, *(code for targets in pairs.values() for code in targets)])
        return [
            {"code": code, "name": language_name(code), "targets": list(pairs.get(code, ()))}
            for code in codes
        ]

    @router.post("/translate")
    async def translate(request: Request) -> Response:
        fields = await read_fields(request)
        order = await run_in_threadpool(_order, service, request, fields)
        return JSONResponse(_answer(fields, order, await service.translations(request, order)))

    @router.post("/translate/stream")
    async def stream(request: Request) -> Response:
        fields = await read_fields(request)
        order = replace(await run_in_threadpool(_order, service, request, fields), streams=True)
        events = service.events(request, order)
        await anext(events)  # a mistake is raised before the response begins

        async def messages() -> AsyncIterator[Fields]:
            async for event in events:
                if isinstance(event, Update):
                    yield {"index": event.position, "pieces": [p._asdict() for p in event.pieces]}
                else:
                    stats = [translation.stats.as_dict() for translation in event]
                    yield _answer(fields, order, event) | {"stats": stats}

        return event_stream(messages())

    @router.post("/detect")
    @router.post("/translate_file")
    @router.post("/suggest")
    async def unsupported(request: Request) -> None:
        raise T5SpecError(f"this server doesn't support {request.url.path}; use /translate")

    return router


def _pairs(service: Service) -> dict[str, tuple[str, ...]]:
    if task := service.only_task:
        return {task.source or "en": (str(task.target),)}
    return service.translator.languages


def _order(service: Service, request: Request, fields: Fields) -> Order:
    service.check_key(request, 403, fields.get("api_key"))
    texts = texts_in(fields, "q")
    if (kind := fields.get("format") or "text") not in ("text", "html"):
        raise T5SpecError("format must be text or html")
    if fields.get("alternatives") not in (None, "", 0, "0"):
        raise T5SpecError("this server gives no alternatives; leave that field out")
    target, source = fields.get("target") or None, fields.get("source") or None
    layer = options_in(fields, ["retry", "paragraphs"])
    paragraphs = kind == "html" or layer.pop("paragraphs", False) is True
    task = service.translator.task(target, source, layer, paragraphs=paragraphs)
    if (only := service.only_task) and (
        task.target != only.target or task.source not in (None, only.source or "en")
    ):
        raise T5SpecError(f"this server translates {only.source or 'en'} to {only.target} only")
    if kind == "html":
        texts = [_ENTITY.sub(_readable, text) for text in texts]
    prepared = service.prepared(texts, lambda text: (task, text))
    return Order(prepared, options_in(fields, ["delta", "num_draft"]))


def _readable(match: re.Match[str]) -> str:
    """The model reads "don't", but not "don&#39;t"."""
    character = html.unescape(match["entity"] or "<")
    return match[0] if character in "<>&\xa0" else character


def _answer(fields: Fields, order: Order, translations: list[Translation]) -> Fields:
    def shaped(values: list[Any]) -> Any:
        return values if isinstance(fields["q"], list) else values[0]

    answer = {"translatedText": shaped([each.text for each in translations])}
    if fields.get("source") == "auto" and all(text.task.source for text in order.texts):
        only = [{"language": text.task.source, "confidence": 100.0} for text in order.texts]
        answer["detectedLanguage"] = shaped(only)
    if any(each.warnings for each in translations):
        answer["warnings"] = shaped([each.warnings for each in translations])
    return answer
