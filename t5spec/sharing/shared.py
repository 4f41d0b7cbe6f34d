"""The languages on offer, and the task that a client's wish comes to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar

from t5spec.core import Core
from t5spec.errors import RequestError, T5SpecError, naming
from t5spec.formats.registry import SUFFIXES
from t5spec.sharing.model_thread import ModelThread
from t5spec.text.glossary import Glossary
from t5spec.text.languages.detection import Detected, detect
from t5spec.text.languages.tags import find_code, language_name
from t5spec.text.languages.tasks import Task
from t5spec.text.prepare.protecting import checked_patterns
from t5spec.text.prepare.spans import Segment

Given = TypeVar("Given")
Made = TypeVar("Made")


class Wish(NamedTuple):
    """What a client asks for. A `source` of "auto" is detected, and `options` are a decoder's."""

    options: dict[str, Any]
    target: str | None = None
    source: str | None = None
    paragraphs: bool | Literal["auto"] = False
    raw: bool = False
    retry: bool | None = None
    glossary: Mapping[str, str | None] | None = None
    protect: str | Sequence[str] = ()

    def applied(self, task: Task) -> Task:
        """Its terms are added to the translator's, and beat them."""
        if self.glossary and task.raw:
            raise RequestError("a glossary needs a translation that isn't raw", param="glossary")
        glossary = Glossary(self.glossary, task.glossary) if self.glossary else task.glossary
        retry = task.retry if self.retry is None else self.retry
        protect = task.protect + checked_patterns(self.protect)
        return replace(
            task, glossary=glossary, retry=retry, protect=protect, paragraphs=self.paragraphs
        )


class SharedTranslator:
    """`only_task` is the one that a fine-tuned model's prefix stands for."""

    suffixes = tuple(SUFFIXES)
    detect, language_name = staticmethod(detect), staticmethod(language_name)

    def __init__(self, core: Core, only_task: Task | None = None) -> None:
        self.core, self.only_task, self.models = core, only_task, ModelThread(core)
        model = core.decoder.model
        self.about = {"model": model.name, "backend": model.backend, "delta": core.decoder.delta}
        self.name, self.pairs = model.name, core.languages
        if only_task:
            self.pairs = {only_task.source or "en": (str(only_task.target),)}
        self.targets = list(dict.fromkeys(code for own in self.pairs.values() for code in own))
        self.names = [self.name, *(f"{self.name}:{code}" for code in self.targets)]

    def task(self, wish: Wish, source: str | None) -> Task:
        task = self.core.task(wish.target, source)
        if (only := self.only_task) and (
            task.target != only.target or task.source not in (None, only.source or "en")
        ):
            raise T5SpecError(f"this server translates {only.source or 'en'} to {only.target} only")
        return wish.applied(task)

    def first_task(self, wish: Wish) -> Task:
        """The one to read a text with, before its language can be detected."""
        is_auto = wish.source == "auto"
        return self.task(wish, self.sources_for(wish.target)[0] if is_auto else wish.source)

    def target_in(self, name: object) -> str | None:
        """The language in a name like `t5-large:de`."""
        model, _, language = name.rpartition(":") if isinstance(name, str) else ("", "", "")
        return language if model == self.name and find_code(language) else None

    def unknown(self, name: object) -> RequestError:
        known = ", ".join(self.names[1:9])
        problem = f"there is no model {name!r:.60}; /v1/models lists ours, such as {known}"
        return RequestError(problem, 404, param="model", code="model_not_found")

    def detected(
        self, target: str | None, texts: Iterable[str | Segment]
    ) -> tuple[str | None, Detected]:
        """The source to translate from, which is None where the model isn't told it."""
        only = self.only_task
        if not (only.source if only else self.core.needs_source):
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
                self.task(Wish({}, target), source)
                sources.append(source)
            except T5SpecError as error:
                failures.append(error)
        if not sources:
            raise failures[0]
        return sources


def each_named(items: Sequence[Given], make: Callable[[Given], Made]) -> list[Made]:
    """An error says which of several it is about."""
    made = []
    for index, item in enumerate(items):
        with naming(f"at index {index}") if len(items) > 1 else nullcontext():
            made.append(make(item))
    return made
