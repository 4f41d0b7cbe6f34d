"""The languages on offer, and the task that a client's wish comes to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from t5spec.core import Core
from t5spec.errors import RequestError, T5SpecError, naming
from t5spec.formats.registry import SUFFIXES
from t5spec.sharing.model_thread import ModelThread
from t5spec.text.glossary import Glossary
from t5spec.text.languages.detection import Detected, detect
from t5spec.text.languages.tags import find_code, language_name
from t5spec.text.languages.tasks import Paragraphs, Task
from t5spec.text.prepare.custom_patterns import checked_patterns
from t5spec.text.prepare.spans import Segment

Given = TypeVar("Given")
Made = TypeVar("Made")


class Wish(NamedTuple):
    """What a client asks for. A `source` of "auto" is detected, and `options` are a decoder's."""

    options: dict[str, Any]
    target: str | None = None
    source: str | None = None
    paragraphs: Paragraphs = "auto"
    raw: bool = False
    retry: bool | None = None
    glossary: Mapping[str, str | None] | None = None
    protect: str | Sequence[str] = ()
    context: bool | None = None
    formality: str | None = None

    def applied(self, task: Task) -> Task:
        """Its terms are added to the translator's, and beat them."""
        if self.glossary and task.raw:
            raise RequestError("a glossary needs a translation that isn't raw", param="glossary")
        glossary = Glossary(self.glossary, task.glossary) if self.glossary else task.glossary
        retry = task.retry if self.retry is None else self.retry
        protect = task.protect + checked_patterns(self.protect)
        task = replace(task, glossary=glossary, retry=retry, protect=protect)
        context = task.context if self.context is None else self.context
        formality = self.formality or task.formality
        return replace(task, paragraphs=self.paragraphs, context=context, formality=formality)


class Route(NamedTuple):
    core: Core  # the model that takes the task
    task: Task


class SharedTranslator:
    """A pair goes to the first model that has it.

    `only_task` is the one that a fine-tuned model's prefix stands for.
    """

    suffixes = tuple(SUFFIXES)
    detect, language_name = staticmethod(detect), staticmethod(language_name)

    def __init__(
        self, core: Core, only_task: Task | None = None, more: Sequence[Core] = ()
    ) -> None:
        self.core, self.only_task, self.cores = core, only_task, (core, *more)
        self.models, model = ModelThread(self.cores), core.decoder.model
        self.about: dict[str, object] = {
            "model": model.name,
            "backend": model.backend,
            "delta": core.decoder.delta,
        }
        self.name, self.pairs = model.name, core.languages
        if only_task:
            self.pairs = {only_task.source or "en": (str(only_task.target),)}
        for each in more:
            for source, targets in each.languages.items():
                self.pairs[source] = tuple(dict.fromkeys(self.pairs.get(source, ()) + targets))
        if more:
            self.about["more_models"] = [each.decoder.model.name for each in more]
        self.targets = list(dict.fromkeys(code for own in self.pairs.values() for code in own))
        self.names = [self.name, *(f"{self.name}:{code}" for code in self.targets)]
        self._sources: dict[str | None, list[str]] = {}

    def route(self, wish: Wish, source: str | None, among: Sequence[Core] = ()) -> Route:
        def by(core: Core) -> Route:
            task, only = core.task(wish.target, source), self.only_task
            if (core is self.core and only) and (
                task.target != only.target or task.source not in (None, only.source or "en")
            ):
                pair = f"{only.source or 'en'} to {only.target}"
                raise T5SpecError(f"this server translates {pair} only")
            return Route(core, task)

        core, task = first_that(by, among or self.cores)
        return Route(core, wish.applied(task))

    def first_route(self, wish: Wish) -> Route:
        """The one to read a text with, before its language can be detected."""
        is_auto = wish.source == "auto"
        return self.route(wish, self.sources_for(wish.target)[0] if is_auto else wish.source)

    def target_in(self, name: object) -> str | None:
        """The language in a name like `t5-large:de`."""
        model, _, language = name.rpartition(":") if isinstance(name, str) else ("", "", "")
        return language if model == self.name and find_code(language) else None

    def unknown(self, name: object) -> RequestError:
        known = ", ".join(self.names[1:9])
        problem = f"there is no model {name!r:.60}; /v1/models lists ours, such as {known}"
        return RequestError(problem, 404, param="model", code="model_not_found")

    def detected(self, target: str | None, texts: Iterable[str | Segment]) -> Detected:
        """Unclear text is taken to be in a language that can be translated."""
        return detect(texts, self.sources_for(target))

    def route_from(self, wish: Wish, found: Detected) -> Route:
        """A model that needs no source isn't told one that was only detected."""
        sources = self.sources_for(wish.target)
        source = found.language if found.language in sources else None
        if source and self._needs_source((route := self.route(wish, source)).core):
            return route
        if others := [core for core in self.cores if not self._needs_source(core)]:
            return self.route(wish, None, others)
        raise T5SpecError(
            f"the text seems to be in {language_name(found.language)} ({found.language}), but "
            f"this server translates into {wish.target} only from "
            f"{', '.join(map(language_name, sources))}"
        )

    def sources_for(self, target: str | None) -> list[str]:
        """Raises if there is none."""
        if known := self._sources.get(target):
            return known
        sources, failures = [], []
        for source in self.pairs or ["en"]:
            try:
                self.route(Wish({}, target), source)
                sources.append(source)
            except T5SpecError as error:
                failures.append(error)
        if not sources:
            raise failures[0]
        if target in self.targets:  # and not one of its endless spellings
            self._sources[target] = sources
        return sources

    def _needs_source(self, core: Core) -> bool:
        only = self.only_task if core is self.core else None
        return bool(only.source if only else core.needs_source)


def first_that(attempt: Callable[[Core], Made], cores: Sequence[Core]) -> Made:
    """If all of them refuse, this raises the last one's reason."""
    for core in cores[:-1]:
        with suppress(T5SpecError):
            return attempt(core)
    return attempt(cores[-1])


def each_named(items: Sequence[Given], make: Callable[[Given], Made]) -> list[Made]:
    """An error says which of several it is about."""
    made = []
    for index, item in enumerate(items):
        with naming(f"at index {index}") if len(items) > 1 else nullcontext():
            made.append(make(item))
    return made
