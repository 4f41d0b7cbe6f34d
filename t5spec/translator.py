"""The one door to translating: for the library, the command line, the server and Ray."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import fields, replace
from functools import cached_property
from hashlib import sha256
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO, overload

from t5spec.checkpoint.load import Model, describe_model
from t5spec.checkpoint.locate import ModelName
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.options import split_settings
from t5spec.decoding.pair import AUTO, DEFAULT_MODEL, DraftChoice, Loading, load_pair
from t5spec.decoding.prompts import Vocabulary, each_of
from t5spec.errors import OptionError, T5SpecError, naming
from t5spec.files.base import FileOptions, default_output_column
from t5spec.files.glossary import read_glossary
from t5spec.files.inputs import Input, check_output, open_file
from t5spec.files.job import FileJob
from t5spec.files.progress import FileResult, Observer, Recorder
from t5spec.files.review import Review
from t5spec.text.document import Document
from t5spec.text.glossary import Glossary
from t5spec.text.languages import Languages, Task
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Client, Pipeline
from t5spec.text.preparing import Prepared, check, prepare
from t5spec.text.translation import Translation

PathName = str | os.PathLike[str]
GlossaryChoice = Mapping[str, str | None] | Glossary | PathName | None


class Translator:
    """Translates real text, and keeps its layout, its placeholders and its foreign letters.

    `draft_model` defaults to the small model of the target's family; None means no draft.
    `prefix` is what a fine-tuned model's prompts start with. `device`, `dtype`, `quantize` and
    `progress` are `load_model`'s, and `options` are `SpeculativeDecoder`'s.
    `draft_quantize="none"` drafts in full precision.

    With `retry`, a doubtful sentence is tried again; without, it only gets its warning. `glossary`
    is a dict of terms and their translations, or a table's path. Each call may bring its own.

    It pickles as its settings, and loads its models again when it is unpickled.
    """

    _loads_at_once = True

    def __init__(
        self,
        model: Model | ModelName = DEFAULT_MODEL,
        draft_model: DraftChoice = AUTO,
        *,
        prefix: str | None = None,
        device: str | None = None,
        draft_device: str | None = None,
        dtype: str | None = None,
        quantize: str | None = None,
        draft_quantize: str | None = None,
        revision: str | None = None,
        progress: bool = False,
        retry: bool = True,
        glossary: GlossaryChoice = None,
        **options: Any,
    ) -> None:
        if split_settings(**options)[0].num_beams > 1 and draft_model == AUTO:
            draft_model = None  # beam search doesn't draft
        self._models, self._options = (model, draft_model), options
        self._loading = Loading(
            device, draft_device, dtype, quantize, progress, draft_quantize, revision
        )
        description = describe_model(model)
        self._vocabulary = Vocabulary(description.tokenizer, description.config)
        self._languages = Languages(description, prefix)
        self._prefix, self._retry = prefix, retry
        self._glossary = glossary
        if isinstance(glossary, Mapping) and glossary:
            self._glossary = Glossary(glossary)
        elif isinstance(glossary, str | os.PathLike):
            self._glossary = _path(glossary, "glossary").absolute()
        self._glossaries: dict[tuple[str | None, str | None], Glossary | None] = {}
        if self._loads_at_once:
            _ = self.decoder

    def __reduce__(self) -> tuple[Any, ...]:
        decoder, glossary = self.decoder, self._glossary
        keywords = {"prefix": self._prefix, "retry": self._retry, "glossary": glossary}
        # Whoever caches results by the pickle has to notice an edited glossary.
        is_file = isinstance(glossary, Path) and glossary.is_file()
        terms = glossary.read_bytes() if isinstance(glossary, Path) and is_file else b""
        models = decoder.model, decoder.draft_model
        return _unpickled, (type(self), models, keywords | decoder.settings, sha256(terms).digest())

    @cached_property
    def decoder(self) -> SpeculativeDecoder:
        models = load_pair(*self._models, self._loading)
        return SpeculativeDecoder(*models, self._vocabulary.tokenizer, **self._options)

    @property
    def languages(self) -> dict[str, tuple[str, ...]]:
        """For each source language that the model's family knows, the codes of its targets."""
        return dict(self._languages.pairs)

    @overload
    def translate(
        self, text: str, target: str | None = None, source: str | None = None, **options: Any
    ) -> Translation: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        target: str | None = None,
        source: str | None = None,
        **options: Any,
    ) -> list[Translation]: ...

    def translate(
        self,
        text: Any,
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: bool = False,
        **options: Any,
    ) -> Any:
        """A list gives a list. Languages are codes or names, and `source` defaults to English.

        `raw` gives the model's own output. `paragraphs` joins hard-wrapped lines.
        A missing value, such as None or NaN, gives None.
        """
        task = self.task(target, source, options, raw=raw, paragraphs=paragraphs)
        client = (pipeline := self.pipeline()).open(**options)
        if is_one := isinstance(text, str | bytes) or _is_missing(text):
            documents = [self._document(client, text, task)]
        else:
            documents = list(self._documents(client, each_of(text, "the texts"), task))
        client.start_longest_first()
        translations = list(_translations(pipeline, documents))
        return translations[0] if is_one else translations

    def translate_iter(
        self,
        texts: Iterable[str],
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: bool = False,
        **options: Any,
    ) -> Iterator[Translation]:
        """Like `translate`, but takes each text only when the batch has room for it."""
        task = self.task(target, source, options, raw=raw, paragraphs=paragraphs)
        client = (pipeline := self.pipeline()).open(**options)
        return _translations(pipeline, self._documents(client, each_of(texts, "the texts"), task))

    def stream(
        self,
        text: str,
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: bool = False,
        **options: Any,
    ) -> Iterator[Piece]:
        """Yield the translation as it is settled: pieces with `text`, `from_draft`, `corrected`."""
        task = self.task(target, source, options, raw=raw, paragraphs=paragraphs)
        return self.begin(text, task, **options)[0]

    def translate_file(
        self,
        input: PathName,
        output: PathName,
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: bool = False,
        review: PathName | None = None,
        **options: Any,
    ) -> FileResult:
        """Write a file's translation, whole or not at all. Called again, it goes on where it was.

        `review` is a path for the table of doubtful sentences.
        It also takes `column`, `output_column`, `format`, `encoding`, `delimiter` and `no_header`.
        """
        task = self.task(target, source, options, raw=raw, paragraphs=paragraphs)
        given = {f.name: options.pop(f.name) for f in fields(FileOptions) if f.name in options}
        given["output_column"] = given.get("output_column") or default_output_column(task.target)
        reading = FileOptions(**given, paragraphs=paragraphs)
        input_path, output_path = _path(input, "input"), _path(output, "output")
        check_output(output_path, input_path)
        doubts = Review(
            None if review is None else _path(review, "review"), input_path, output_path
        )
        with (
            open_file(input_path, reading, output_path, spool=True) as opened,
            closing(Recorder(doubts, shows_progress=self._loading.progress)) as recorder,
        ):
            self.translate_input(opened, output_path, task, recorder, **options)
        doubts.write()
        return recorder.result

    # The rest is for the command line, the server and Ray, which know their `Task` already.

    def task(
        self,
        target: str | None,
        source: str | None = None,
        options: dict[str, Any] | None = None,
        **layer: bool,
    ) -> Task:
        """`layer` is `raw` and `paragraphs`. This takes `retry` and `glossary` out of `options`."""
        return self._completed(self._languages.task(target, source, **layer), options or {})

    def split_prompt(
        self, prompt: str, options: dict[str, Any] | None = None, **layer: bool
    ) -> tuple[Task, str]:
        """The task that a whole prompt asks for, and its text."""
        task, text = self._languages.split_prompt(prompt, **layer)
        return self._completed(task, options or {}), text

    def check(self, text: str, task: Task) -> None:
        check(text, task, self._vocabulary)

    def prepare(self, text: str, task: Task) -> Prepared:
        return prepare(text, task, self._vocabulary)

    def pipeline(self, *, shared: bool = False) -> Pipeline:
        """For driving the texts of many clients at once."""
        return Pipeline(self.decoder, shared=shared)

    def begin(self, text: str, task: Task, **options: Any) -> tuple[Iterator[Piece], Document]:
        """The document has its translation once all the pieces have been read."""
        prepared = self.prepare(text, task)
        document = (pipeline := self.pipeline()).open(**options).add(prepared)
        return pipeline.pieces(document), document

    def translate_input(
        self,
        input: Input,
        output: Path | BinaryIO,
        task: Task,
        observer: Observer,
        *,
        as_json: bool = False,
        **options: Any,
    ) -> None:
        chosen = split_settings(**self._options | options)[0]
        if chosen.output_prefix:
            raise OptionError("`output_prefix` can begin only one sentence, not a whole file")
        if chosen.num_alternatives and not as_json:
            raise OptionError("a file has no place for `num_alternatives`, except with `json`")
        count = input.count(lambda text: self.check(text, task))  # before any model loads
        job = FileJob(self.decoder, input, task, options, observer, as_json=as_json)
        job.run(output, count)

    def _completed(self, task: Task, options: dict[str, Any]) -> Task:
        retry = options.pop("retry", self._retry)
        if not isinstance(retry, bool):
            raise OptionError(f"`retry` must be true or false, not {retry!r:.40}")
        if "glossary" in options:
            glossary = _glossary(options.pop("glossary"), task)
            if glossary and task.raw:
                raise OptionError("`raw` and `glossary` can't go together; drop one")
        else:  # the translator's own is read once
            if (pair := (task.source, task.target)) not in self._glossaries and not task.raw:
                self._glossaries[pair] = _glossary(self._glossary, task)
            glossary = None if task.raw else self._glossaries[pair]
        return replace(task, retry=retry, glossary=glossary)

    def _documents(self, client: Client, texts: Iterator[Any], task: Task) -> Iterator[Any]:
        for index, text in enumerate(texts):
            with naming(f"at index {index}"):
                document = self._document(client, text, task)
            yield document

    def _document(self, client: Client, text: Any, task: Task) -> Document | None:
        text = text.as_py() if hasattr(text, "as_py") else text  # from an Arrow column
        return None if _is_missing(text) else client.add(self.prepare(text, task))


class DeferredTranslator(Translator):
    """Loads its models at their first use, so that a mistake in the input is found before that."""

    _loads_at_once = False


def _unpickled(
    kind: type[Translator], models: tuple[Any, Any], keywords: dict[str, Any], _terms: bytes
) -> Translator:
    return kind(*models, **keywords)


def _is_missing(value: object) -> bool:
    """As Python, NumPy and pandas mark it."""
    is_nan = isinstance(value, Real) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _translations(pipeline: Pipeline, documents: Iterable[Document | None]) -> Iterator[Any]:
    return (each for _, each in pipeline.translations(enumerate(documents)))


def _glossary(choice: object, task: Task) -> Glossary | None:
    if choice is None or isinstance(choice, Glossary):
        return choice
    if isinstance(choice, Mapping):
        return Glossary(choice) if choice else None
    if isinstance(choice, str | os.PathLike):
        return read_glossary(_path(choice, "glossary"), task.source, task.target)
    raise OptionError(f"`glossary` must be a dict or a table's path, not {type(choice).__name__}")


def _path(name: object, what: str) -> Path:
    if not isinstance(name, str | os.PathLike) or not os.fspath(name):
        raise T5SpecError(f"the {what} must be a file's path, not {name!r:.40}")
    return Path(name).expanduser()
