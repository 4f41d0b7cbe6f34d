"""The steps that `Translator`'s calls are made of, for callers that know their `Task`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from t5spec.checkpoint.load import Model, describe_model
from t5spec.checkpoint.locate import ModelName
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.options import split_settings
from t5spec.decoding.pair import DraftChoice, Loading, load_pair
from t5spec.decoding.prompts import Vocabulary
from t5spec.errors import OptionError
from t5spec.jobs.aids.choice import Aids
from t5spec.jobs.aids.memory_file import remembering
from t5spec.jobs.observer import Observer
from t5spec.jobs.plan import run_jobs
from t5spec.jobs.sources import Source
from t5spec.jobs.updating.keeper import Mode
from t5spec.jobs.workers import OwnWorkers, Workers
from t5spec.text.languages.tasks import Languages, Task
from t5spec.text.pending import PendingText
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Pipeline
from t5spec.text.prepare.preparing import Prepared, check, prepare
from t5spec.text.prepare.spans import Segment


class Core:
    """It loads its models at their first use, so that a mistake in the input is found before."""

    def __init__(
        self,
        models: tuple[Model | ModelName, DraftChoice],
        loading: Loading,
        prefix: str | None,
        aids: Aids,
        options: dict[str, Any],
    ) -> None:
        self._models, self._loading, self._prefix = models, loading, prefix
        self._aids, self._options = aids, options
        description = describe_model(models[0])
        self._vocabulary = Vocabulary(description.tokenizer, description.config)
        self._languages = Languages(description, prefix)

    @cached_property
    def decoder(self) -> SpeculativeDecoder:
        models = load_pair(*self._models, self._loading)
        return SpeculativeDecoder(*models, self._vocabulary.tokenizer, **self._options)

    @property
    def languages(self) -> dict[str, tuple[str, ...]]:
        """For each source language that the model's family knows, the codes of its targets."""
        return dict(self._languages.pairs)

    @property
    def needs_source(self) -> bool:
        """Whether a prompt names the language that it translates from."""
        return self._languages.needs_source

    def task(
        self,
        target: str | None,
        source: str | None = None,
        options: dict[str, Any] | None = None,
        **layer: Any,
    ) -> Task:
        """`layer` is `raw` and `paragraphs`. This takes what isn't decoding out of `options`."""
        return self._aids.given_to(
            self._languages.task(target, source, **layer), self._aids.taken_from(options or {})
        )

    def tasks(
        self, targets: object, source: str | None, options: dict[str, Any], **layer: Any
    ) -> list[Task]:
        """For one language, a list of them, or several with commas between."""
        own = self._aids.taken_from(options)
        names: Any = targets.split(",") if isinstance(targets, str) else targets
        names = names if isinstance(names, list | tuple) and names else [targets]
        if names[1:] and self._prefix is not None:
            raise OptionError("a `prefix` stands for one language; name one as `target`")
        tasks = (self.task(name, source, dict(own), **layer) for name in names)
        return list({task.target: task for task in tasks}.values())

    def split_prompt(
        self, prompt: str, options: dict[str, Any] | None = None, **layer: Any
    ) -> tuple[Task, str]:
        """The task that a whole prompt asks for, and its text."""
        task, text = self._languages.split_prompt(prompt, **layer)
        return self._aids.given_to(task, self._aids.taken_from(options or {})), text

    def check(self, text: str, task: Task) -> None:
        check(text, task, self._vocabulary)

    def prepare(self, text: str | Segment, task: Task) -> Prepared:
        return prepare(text, task, self._vocabulary)

    def pipeline(self, *, shared: bool = False) -> Pipeline:
        """For driving the texts of many clients at once."""
        return Pipeline(self.decoder, shared=shared)

    def begin(self, text: str, task: Task, **options: Any) -> tuple[Iterator[Piece], PendingText]:
        """The pending has its translation once all the pieces have been read."""
        prepared = self.prepare(text, task)
        pending = (pipeline := self.pipeline()).open(**options).add(prepared)
        return _pieces(pipeline, pending, task), pending

    def translate_source(
        self,
        source: Source,
        output: Path | BinaryIO,
        tasks: Sequence[Task],
        observer: Observer,
        review: Path | None = None,
        *,
        workers: Workers | None = None,
        as_json: bool = False,
        glossary: Path | None = None,
        update: bool = False,
        check: bool = False,
        least_sure: int = 0,
        **options: Any,
    ) -> None:
        for name, value in (("update", update), ("check", check)):
            if not isinstance(value, bool):
                raise OptionError(f"`{name}` must be true or false, not {value!r:.40}")
        chosen = split_settings(**self._options | options)[0]
        if chosen.output_prefix:
            raise OptionError("`output_prefix` can begin only one sentence, not a whole file")
        if chosen.num_alternatives and not as_json:
            raise OptionError("a file has no place for `num_alternatives`, except with `json`")
        glossary = glossary or self._aids.glossary_file
        workers = workers or OwnWorkers(lambda: self.decoder, options)
        mode = Mode.CHECK if check else Mode.UPDATE if update else Mode.REPLACE
        run_jobs(
            source,
            output,
            tasks,
            workers,
            observer,
            self.check,
            review,
            glossary,
            as_json,
            mode,
            least_sure,
        )


def translations(
    pipeline: Pipeline, pendings: Iterable[PendingText | None], task: Task
) -> Iterator[Any]:
    """In order, and each goes into the task's memory."""
    with remembering(task):
        for _, translation in pipeline.translations(enumerate(pendings)):
            if translation and task.memory:
                task.memory.learn(map(vars, translation.sentences))
            yield translation


def _pieces(pipeline: Pipeline, pending: PendingText, task: Task) -> Iterator[Piece]:
    yield from pipeline.pieces(pending)
    list(translations(pipeline, [pending], task))
