"""LibreTranslate's API for texts, and what our page needs beyond it."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from itertools import accumulate
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import Field

from t5spec.decoding.options import PLAIN, check_whole
from t5spec.errors import T5SpecError
from t5spec.server.forms import Fields, Form, Texts, Translating, Whole, listed, read_fields
from t5spec.server.service import Service, each_named
from t5spec.server.streams import Messages, event_stream
from t5spec.sharing.model_thread import Order, by_pieces, whole
from t5spec.sharing.texts import HtmlText, Text
from t5spec.text.languages.detection import Detected, detect
from t5spec.text.languages.tags import language_name
from t5spec.text.pieces import Piece
from t5spec.text.prepare.spans import Segment
from t5spec.text.translation import Translation

MAX_ALTERNATIVES = 10
_SPARE_BEAMS = 2  # one may be the translation itself, and another doubtful

Language = Annotated[str | None, Field(description="a language's code, such as de")]


class PairForm(Translating):
    source: Language = None
    target: Language = None
    paragraphs: Annotated[bool | Literal["auto"], Field(description="true, false or auto")] = False


class TranslateForm(PairForm):
    q: Texts
    format: Annotated[Literal["text", "html"], Field(description="text or html")] = "text"
    alternatives: Whole = None


class DetectForm(Form):
    q: Texts


class _Exchange:
    """One request to translate. Making it takes time, so do that off the loop."""

    def __init__(self, service: Service, form: TranslateForm) -> None:
        check_whole("alternatives", form.alternatives or 0, 0, MAX_ALTERNATIVES)
        self._service, self._form = service, form
        source, self._detected = form.source, None
        if source == "auto":
            self._read(service.sources_for(form.target)[0])
            passages = (passage for text in self._texts for passage in text.passages)
            source, self._detected = service.detected(form.target, passages)
        self._read(source)
        prepared = each_named(
            self._texts,
            lambda text: [service.translator.prepare(each, self._task) for each in text.passages],
        )
        self.prepared = [each for own in prepared for each in own]

    async def messages(self, request: Request, *, streams: bool) -> AsyncGenerator[Any, None]:
        """Those of a stream, which begins with None and ends with the answer."""
        is_plain = self._form.format == "text"
        order = Order(
            self.prepared, self._form.options, by_pieces if streams and is_plain else whole
        )
        counts = [len(text.passages) for text in self._texts]
        owners = [index for index, count in enumerate(counts) for _ in range(count)]
        firsts, missing = list(accumulate(counts, initial=0)), list(counts)
        ended: dict[int, Translation] = {}
        done: dict[int, Translation] = {}
        async for updates in self._service.updates(request, order):
            if not updates:
                yield None
            for position, pieces, result in updates:
                index, verdict = owners[position], {}
                if result:
                    ended[position] = result
                    missing[index] -= 1
                if not missing[index]:
                    own = [ended[at] for at in range(firsts[index], firsts[index + 1])]
                    done[index] = translation = self._texts[index].translation(own)
                    pieces = pieces if is_plain else [Piece(translation.text)]
                    verdict = {
                        "confidence": translation.confidence,
                        "warnings": translation.warnings,
                    }
                if streams and (pieces or verdict):
                    yield {"index": index, "pieces": [each._asdict() for each in pieces]} | verdict
        translations = [done[index] for index in range(len(self._texts))]
        stats = {"stats": [each.stats.as_dict() for each in translations]} if streams else {}
        yield await self._answer(request, translations) | stats

    def _read(self, source: str | None) -> None:
        form, kind = self._form, HtmlText if self._form.format == "html" else Text
        task = self._service.task(form.target, source, form)
        self._task = replace(task, paragraphs=form.paragraphs)
        self._texts = each_named(listed(form.q, "q"), lambda text: kind(text, task))

    async def _answer(self, request: Request, translations: list[Translation]) -> Fields:
        answer: dict[str, list[Any]] = {
            "translatedText": [each.text for each in translations],
            "confidence": [each.confidence for each in translations],
        }
        if self._detected:
            answer["detectedLanguage"] = [_as_libretranslate(self._detected)] * len(translations)
        if self._form.alternatives:
            answer["alternatives"] = await self._alternatives(request, translations)
        if any(each.warnings for each in translations):
            answer["warnings"] = [each.warnings for each in translations]
        is_list = isinstance(self._form.q, list)
        return {name: values if is_list else values[0] for name, values in answer.items()}

    async def _alternatives(self, request: Request, best: list[Translation]) -> list[list[str]]:
        """From a beam search of their own, so that asking for them doesn't change the best."""
        if self._form.format == "html":
            return [[] for _ in best]
        count = self._form.alternatives or 0
        beams = {"num_beams": count + _SPARE_BEAMS, "num_alternatives": count + _SPARE_BEAMS - 1}
        order = Order(self.prepared, PLAIN | {"temperature": 0, "top_k": 0, "top_p": 1} | beams)

        def others(chosen: Translation, searched: Translation) -> list[str]:
            found = [searched, *searched.alternatives]
            texts = (each.text for each in found if {*each.warnings} <= {*chosen.warnings})
            return [text for text in dict.fromkeys(texts) if text != chosen.text][:count]

        return list(map(others, best, await self._service.results(request, order)))


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    async def checked_fields(request: Request) -> Fields:
        fields = await read_fields(request)
        service.check_key(request, 403, fields.get("api_key"))
        return fields

    async def exchange_for(request: Request) -> _Exchange:
        form = TranslateForm.of(await checked_fields(request))
        return await run_in_threadpool(_Exchange, service, form)

    @router.get("/languages")
    @router.post("/languages", include_in_schema=False)
    async def languages() -> list[Fields]:
        """Each language's `code`, `name` and `targets`."""
        pairs = service.pairs
        return [
            language_entry(code) | {"targets": list(pairs.get(code, ()))}
            for code in dict.fromkeys([*pairs, *service.targets])
        ]

    @router.post("/translate", openapi_extra=TranslateForm.spec())
    async def translate(request: Request) -> Response:
        """Gives `translatedText` and `confidence`. Where they apply, it also gives `warnings`,
        `alternatives` and `detectedLanguage`. For a list of texts, each of them is a list."""
        messages = (await exchange_for(request)).messages(request, streams=False)
        return JSONResponse([message async for message in messages][-1])

    @router.post("/translate/stream", openapi_extra=TranslateForm.spec())
    async def stream(request: Request) -> Response:
        """Events with a text's `index` and its next `pieces`, and then the usual answer."""
        messages: Messages = (await exchange_for(request)).messages(request, streams=True)
        return await event_stream(request, messages)

    @router.post("/detect", openapi_extra=DetectForm.spec())
    async def detect_language(request: Request) -> list[Fields]:
        """A list of one `language`, with its `confidence` from 0 to 100."""
        texts = listed(DetectForm.of(await checked_fields(request)).q, "q")
        return [_as_libretranslate(await run_in_threadpool(detect, texts))]

    @router.post("/page/sentences", include_in_schema=False)
    async def sentences(request: Request) -> Fields:
        """For the page, which asks only for the sentences that it hasn't got."""
        prepared = (await exchange_for(request)).prepared
        parts = [
            {"sentence": part.text} if isinstance(part, Segment) else {"kept": part}
            for text in prepared
            for part in text.parts
        ]
        return {"parts": parts, "warnings": [each for text in prepared for each in text.warnings]}

    @router.post("/suggest", include_in_schema=False)
    async def suggest() -> None:
        raise T5SpecError("this server doesn't take suggestions")

    return router


def language_entry(code: str) -> Fields:
    return {"code": code, "name": language_name(code)}


def _as_libretranslate(detected: Detected) -> Fields:
    return {"language": detected.language, "confidence": round(100 * detected.confidence, 1)}
