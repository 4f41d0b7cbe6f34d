"""OpenAI's API: completions, chats that translate, and the names that pick a language."""

import time
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from t5spec.decoding.options import check_whole
from t5spec.errors import T5SpecError
from t5spec.server.forms import Fields, listed, read_fields
from t5spec.server.openai.answers import Answer, ChatAnswer
from t5spec.server.openai.forms import ChatForm, CompletionForm, OpenAiForm, refuse_unsupported
from t5spec.server.refusals import Refusal
from t5spec.server.service import Service, as_asked, each_named
from t5spec.server.streams import Messages, event_stream
from t5spec.sharing.completion import Completion
from t5spec.sharing.model_thread import Order
from t5spec.text.languages.tags import find_code
from t5spec.text.languages.tasks import Task
from t5spec.text.prepare.preparing import Prepared, prepare_tokens

MAX_TOKENS = 4096  # of a completion, whose model may write that many at a stretch


class _Prompts:
    """Turns what a request sends into texts for the models. It takes time: call it off the loop."""

    def __init__(self, service: Service) -> None:
        self._service, self._translator = service, service.translator
        self.model = service.translator.decoder.model.name
        self.names = [self.model, *(f"{self.model}:{code}" for code in service.targets)]

    def of_completion(self, form: CompletionForm) -> list[Prepared]:
        check_whole("max_tokens", form.max_tokens or 1, 1, MAX_TOKENS)
        if not (prompts := form.prompts):
            raise Refusal(400, "the list of prompts is empty", param="prompt")
        listed([each if isinstance(each, str) else " " * len(each) for each in prompts], "prompt")
        return each_named(prompts, partial(self._of_prompt, form))

    def of_chat(self, form: ChatForm) -> list[Prepared]:
        [text], only = listed(form.text, "the message"), self._service.only_task
        target = self._target_in(form.model)
        if not target and form.model not in (None, self.model):
            raise self.unknown(form.model)
        if not (target or only):
            task, text = self._translator.split_prompt(text, raw=bool(form.raw))
            if task.raw and not form.raw:
                problem = f"the model's name picks the language; use one like {self.names[-1]}"
                raise Refusal(400, problem, param="model")
            return [self._translator.prepare(text, as_asked(task, form))]
        return [self._translation(text, only.target if only else target, form)]

    def unknown(self, name: object) -> Refusal:
        names = ", ".join(self.names[1:9])
        problem = f"there is no model {name!r:.60}; /v1/models lists ours, such as {names}"
        return Refusal(404, problem, param="model", code="model_not_found")

    def _of_prompt(self, form: CompletionForm, prompt: str | list[int]) -> Prepared:
        if not isinstance(prompt, str):
            vocabulary = self._translator.decoder.engine.vocabulary
            tokens = vocabulary.source(prompt)
            prompt = vocabulary.tokenizer.decode(tokens)
            if not prompt.strip() or vocabulary.tokenizer.encode(prompt) != [*tokens[:-1]]:
                return prepare_tokens(tokens, as_asked(Task(raw=True), form), vocabulary)
        task, text = self._translator.split_prompt(prompt, raw=bool(form.raw))
        if task.raw and (target := self._target_in(form.model)):
            return self._translation(prompt, target, form)
        return self._translator.prepare(text, as_asked(task, form))

    def _translation(self, text: str, target: str | None, form: OpenAiForm) -> Prepared:
        task = self._service.task(target, self._service.detected(target, [text])[0], form)
        if form.raw:
            task = as_asked(self._translator.task(task.target, task.source, raw=True), form)
        return self._translator.prepare(text, task)

    def _target_in(self, name: object) -> str | None:
        model, _, language = name.rpartition(":") if isinstance(name, str) else ("", "", "")
        if model != self.model or not find_code(language):
            return None
        try:
            self._service.sources_for(language)
        except T5SpecError:
            raise self.unknown(name) from None
        return language


def routes(service: Service) -> APIRouter:
    router, prompts, started = APIRouter(prefix="/v1"), _Prompts(service), int(time.time())
    decoder = service.translator.decoder

    def card(name: str) -> Fields:
        return {"id": name, "object": "model", "created": started, "owned_by": "t5spec"}

    async def checked_fields(request: Request) -> Fields:
        service.check_key(request, 401)
        refuse_unsupported(fields := await read_fields(request))
        return fields

    def order_for(form: OpenAiForm, texts: list[Prepared]) -> Order:
        options = form.options
        if options.get("temperature", decoder.options.temperature) == 0:
            options |= {"top_k": 0, "top_p": 1.0}  # the likeliest token passes any filter
        # A translation is made whole and then cut, so that it is checked like any other.
        if form.limit and any(text.task.raw for text in texts):
            options["max_tokens"] = min(form.limit, MAX_TOKENS)
        limits: dict[str, Any] = {"max_tokens": form.limit, "stops": [*filter(None, form.stop)]}
        reader = partial(Completion, tokenizer=decoder.tokenizer, **limits)
        return Order(texts, options, reader, form.n_likeliest or 0)

    async def respond(
        request: Request, form: OpenAiForm, texts: list[Prepared], kind: type[Answer]
    ) -> Response:
        name = form.model if form.model in prompts.names else prompts.model
        answer = kind(name, decoder.tokenizer, len(texts), form.n_likeliest)

        async def messages() -> Messages:
            async for updates in service.updates(request, order_for(form, texts)):
                if not updates:
                    yield None
                for chunk in (each for update in updates for each in answer.chunks(*update)):
                    yield chunk
            if (form.stream_options or {}).get("include_usage"):
                yield answer.usage_chunk()
            yield "[DONE]"

        if form.stream:
            return await event_stream(request, messages())
        async for _ in messages():
            pass
        return JSONResponse(answer.whole())

    @router.get("/models")
    async def models(request: Request) -> Fields:
        """The model's own name, and one for each language, such as `t5-large:fr`."""
        service.check_key(request, 401)
        return {"object": "list", "data": list(map(card, prompts.names))}

    @router.get("/models/{name:path}")
    async def model(request: Request, name: str) -> Fields:
        service.check_key(request, 401)
        if name not in prompts.names:
            raise prompts.unknown(name)
        return card(name)

    @router.post("/completions", openapi_extra=CompletionForm.spec("application/json"))
    async def completions(request: Request) -> Response:
        """The prompt is the model's whole input, with its task's prefix."""
        form = CompletionForm.of(await checked_fields(request))
        return await respond(
            request, form, await run_in_threadpool(prompts.of_completion, form), Answer
        )

    @router.post("/chat/completions", openapi_extra=ChatForm.spec("application/json"))
    async def chat(request: Request) -> Response:
        """Translates the last user message into the language that the model's name ends in."""
        form = ChatForm.of(await checked_fields(request))
        return await respond(
            request, form, await run_in_threadpool(prompts.of_chat, form), ChatAnswer
        )

    return router
