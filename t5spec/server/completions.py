"""OpenAI's completions API."""

import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from t5spec.decoding.options import check_whole
from t5spec.decoding.results import Stats
from t5spec.errors import T5SpecError
from t5spec.server.exchange import Fields, Service, event_stream, options_in, read_fields, texts_in
from t5spec.server.model_thread import Order, Update
from t5spec.text.languages import Task
from t5spec.text.translation import Translation

MAX_TOKENS = 4096
_OPTIONS = ("max_tokens", "temperature", "top_k", "top_p", "seed", "delta", "num_draft")
# Each with the one value that asks for nothing. Clients send these as a matter of course.
_UNSUPPORTED: dict[str, Any] = {
    "n": 1,
    "best_of": 1,
    "echo": False,
    "logprobs": None,
    "suffix": "",
    "stop": [],
    "logit_bias": {},
    "presence_penalty": 0,
    "frequency_penalty": 0,
}


def routes(service: Service) -> APIRouter:
    router, model = APIRouter(prefix="/v1"), service.translator.decoder.model.name
    started = int(time.time())

    @router.get("/models")
    async def models(request: Request) -> dict[str, Any]:
        service.check_key(request, 401)
        card = {"id": model, "object": "model", "created": started, "owned_by": "t5spec"}
        return {"object": "list", "data": [card]}

    @router.post("/chat/completions")
    async def chat() -> None:
        raise T5SpecError("T5 is no chat model; use /v1/completions")

    @router.post("/completions")
    async def completions(request: Request) -> Response:
        service.check_key(request, 401)
        fields = await read_fields(request)
        order = await run_in_threadpool(_order, service, fields)
        head = {"id": f"cmpl-{secrets.token_hex(12)}", "object": "text_completion"} | {
            "created": int(time.time()),
            "model": model,
        }
        if not order.streams:
            done = await service.translations(request, order)
            choices = [_choice(index, each.text, each) for index, each in enumerate(done)]
            return JSONResponse(head | {"choices": choices, "usage": _usage(done)})

        events = service.events(request, order)
        await anext(events)  # a mistake is raised before the response begins
        settings = fields.get("stream_options")

        async def messages() -> AsyncIterator[Fields | str]:
            async for event in events:
                if isinstance(event, Update):
                    for piece in event.pieces:
                        yield head | {"choices": [_choice(event.position, piece.text)]}
                    continue
                for index, each in enumerate(event):
                    yield head | {"choices": [_choice(index, "", each)]}
                if isinstance(settings, dict) and settings.get("include_usage"):
                    yield head | {"choices": [], "usage": _usage(event)}
            yield "[DONE]"

        return event_stream(messages())

    return router


def _order(service: Service, fields: Fields) -> Order:
    for name, neutral in _UNSUPPORTED.items():
        if fields.get(name) not in (None, neutral):
            raise T5SpecError(f"this server doesn't support {name}; leave it out")
    options = options_in(fields, _OPTIONS)
    check_whole("max_tokens", options.get("max_tokens", 1), 1, MAX_TOKENS)
    if options.get("temperature", service.translator.decoder.options.temperature) == 0:
        options |= {"top_k": 0, "top_p": 1.0}  # the likeliest token passes any filter
    if not (prompts := texts_in(fields, "prompt")):
        raise T5SpecError("the list of prompts is empty")

    def read(prompt: str) -> tuple[Task, str]:
        layer = options_in(fields, ["retry"])
        return service.translator.split_prompt(prompt, layer, raw=fields.get("raw") is True)

    return Order(service.prepared(prompts, read), options, streams=fields.get("stream") is True)


def _choice(index: int, text: str, ended: Translation | None = None) -> Fields:
    choice = {"index": index, "text": text, "logprobs": None}
    if ended is None:
        return choice | {"finish_reason": None}
    return choice | {"finish_reason": ended.finish_reason, "warnings": ended.warnings}


def _usage(translations: list[Translation]) -> Fields:
    stats = Stats.total(each.stats for each in translations)
    return {
        "prompt_tokens": stats.n_prompt,
        "completion_tokens": stats.n_tokens,
        "total_tokens": stats.n_prompt + stats.n_tokens,
        "completion_tokens_details": {
            "accepted_prediction_tokens": stats.n_accepted,
            "rejected_prediction_tokens": stats.n_draft - stats.n_accepted,
        },
    }
