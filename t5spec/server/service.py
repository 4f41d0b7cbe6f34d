"""What every route needs: the key, the languages on offer, and the models' thread."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from t5spec.errors import T5SpecError, naming
from t5spec.server.forms import Translating
from t5spec.server.refusals import Refusal
from t5spec.sharing.model_thread import ModelThread, Order, Update
from t5spec.text.glossary import Glossary
from t5spec.text.languages.detection import Detected, detect
from t5spec.text.languages.tags import language_name
from t5spec.text.languages.tasks import Task
from t5spec.text.prepare.spans import Segment
from t5spec.translator import Translator

Given = TypeVar("Given")
Made = TypeVar("Made")


@dataclass(frozen=True)
class Service:
    translator: Translator
    models: ModelThread
    api_key: str | None = None
    only_task: Task | None = None  # the one that a fine-tuned model's prefix stands for

    @property
    def pairs(self) -> dict[str, tuple[str, ...]]:
        if task := self.only_task:
            return {task.source or "en": (str(task.target),)}
        return self.translator.languages

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(code for targets in self.pairs.values() for code in targets))

    def check_key(self, request: Request, status: int, sent: object = None) -> None:
        if self.api_key is None:
            return
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        key, *offered = (
            str(each).strip().encode(errors="replace")
            for each in (self.api_key, sent or "", bearer)
        )
        if not any(secrets.compare_digest(each, key) for each in offered):
            raise Refusal(status, "the API key is missing or wrong", code="invalid_api_key")

    def task(self, target: str | None, source: str | None, form: Translating) -> Task:
        task = self.translator.task(target, source)
        if (only := self.only_task) and (
            task.target != only.target or task.source not in (None, only.source or "en")
        ):
            raise T5SpecError(f"this server translates {only.source or 'en'} to {only.target} only")
        return as_asked(task, form)

    def detected(
        self, target: str | None, texts: Iterable[str | Segment]
    ) -> tuple[str | None, Detected]:
        """The source to translate from, which is None where the model isn't told it."""
        only = self.only_task
        if not (only.source if only else self.translator.needs_source):
            return None, detect(texts)
        sources = self.sources_for(target)
        if (found := detect(texts, sources)).language not in sources:
            raise T5SpecError(
                f"the text seems to be in {language_name(found.language)} ({found.language}), but "
                f"this server translates into {target} only from "
                f"{', '.join(map(language_name, sources))}"
            )
        return found.language, found

    def sources_for(self, target: str | None) -> list[str]:
        """Raises if there is none."""
        sources, failures = [], []
        for source in self.pairs or ["en"]:
            try:
                self.task(target, source, Translating())
                sources.append(source)
            except T5SpecError as error:
                failures.append(error)
        if not sources:
            raise failures[0]
        return sources

    async def updates(self, request: Request, order: Order) -> AsyncGenerator[list[Update], None]:
        """The first is empty. If the client leaves, so do its rows."""
        async with mailbox_for(request) as (mailbox, order.notify):
            self.models.submit(order)
            try:
                while (event := await mailbox.get()) is not None:
                    if isinstance(event, Exception):
                        raise event
                    yield event
            finally:
                order.cancelled = True

    async def results(self, request: Request, order: Order) -> list[Any]:
        events = self.updates(request, order)
        ended = {each.position: each.result async for updates in events for each in updates}
        return [ended[position] for position in range(len(order.texts))]


@asynccontextmanager
async def mailbox_for(
    request: Request,
) -> AsyncIterator[tuple[asyncio.Queue[Any], Callable[[object], object]]]:
    """A queue, and a way for other threads to post to it. It gets an error if the client leaves."""
    loop, mailbox = asyncio.get_running_loop(), asyncio.Queue[Any]()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        mailbox.put_nowait(ClientDisconnect())

    def post(event: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(mailbox.put_nowait, event)

    watcher = asyncio.create_task(watch())
    try:
        yield mailbox, post
    finally:
        watcher.cancel()


def as_asked(task: Task, form: Translating) -> Task:
    """A request's terms are added to the server's, and beat them."""
    if form.glossary and task.raw:
        raise Refusal(400, "a glossary needs a translation that isn't raw", param="glossary")
    glossary = Glossary(form.glossary, task.glossary) if form.glossary else task.glossary
    return replace(task, glossary=glossary, **form.given("retry"))


def each_named(items: Sequence[Given], make: Callable[[Given], Made]) -> list[Made]:
    """An error says which of several it is about."""
    made = []
    for index, item in enumerate(items):
        with naming(f"at index {index}") if len(items) > 1 else nullcontext():
            made.append(make(item))
    return made
