"""The one door to translating: for the library, the command line, the server and Ray."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import fields, replace
from functools import cached_property
from hashlib import sha256
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO, overload

from t5spec.checkpoint.load import Model, describe_model
from t5spec.checkpoint.locate import ModelName, at_revision
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.options import split_settings
from t5spec.decoding.pair import AUTO, DEFAULT_MODEL, DraftChoice, Loading, load_pair
from t5spec.decoding.prompts import Vocabulary, each_of
from t5spec.errors import OptionError, T5SpecError, naming
from t5spec.formats.base import FileOptions
from t5spec.jobs.aids.glossary_file import read_glossary
from t5spec.jobs.aids.memory_file import MemoryFile, language_of, remembering
from t5spec.jobs.folder import source_at
from t5spec.jobs.observer import FileResult, Observer, Recorder
from t5spec.jobs.plan import run_jobs
from t5spec.jobs.sources import Source
from t5spec.jobs.workers import OwnWorkers, Workers
from t5spec.text.glossary import Glossary
from t5spec.text.languages.tasks import Languages, Task
from t5spec.text.memory import Memory
from t5spec.text.pending import PendingText
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Client, Pipeline
from t5spec.text.prepare.preparing import Prepared, check, prepare
from t5spec.text.prepare.spans import Segment
from t5spec.text.translation import Translation

PathName = str | os.PathLike[str]
GlossaryChoice = Mapping[str, str | None] | Glossary | PathName | None


class Translator:
    """Translates real text, and keeps its layout, its placeholders and its foreign letters.

    `draft_model` defaults to the small model of the target's family; None means no draft.
    `prefix` is what a fine-tuned model's prompts start with. `device`, `dtype`, `quantize`,
    `revision` and `progress` are `load_model`'s, and `options` are `SpeculativeDecoder`'s.
    `draft_quantize="none"` drafts in full precision.

    With `retry`, a doubtful sentence is tried again; without, it only gets its warning. `glossary`
    is a dict of terms and their translations, or a table's path. `memory` is the path of a
    translation memory, which is read and added to. Each call may bring its own of these three.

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
        memory: PathName | Memory | None = None,
        **options: Any,
    ) -> None:
        if split_settings(**options)[0].num_beams > 1 and draft_model == AUTO:
            draft_model = None  # beam search doesn't draft
        model = at_revision(model, revision)
        self._models, self._options = (model, draft_model), options
        self._loading = Loading(device, draft_device, dtype, quantize, progress, draft_quantize)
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
        is_path = isinstance(memory, str | os.PathLike)
        self._memory = _path(memory, "memory").absolute() if is_path else memory
        self._memories: dict[tuple[Path, str], MemoryFile] = {}
        if self._loads_at_once:
            _ = self.decoder

    def __reduce__(self) -> tuple[Any, ...]:
        decoder, glossary = self.decoder, self._glossary
        keywords: dict[str, Any] = {
            "prefix": self._prefix,
            "retry": self._retry,
            "glossary": glossary,
            "memory": self._memory,
        }
        # Whoever caches results by the pickle has to notice an edited glossary or memory.
        files = [each for each in (glossary, self._memory) if isinstance(each, Path)]
        terms = b"".join(file.read_bytes() for file in files if file.is_file())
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
            pendings = [self._pending(client, text, task)]
        else:
            pendings = list(self._pendings(client, each_of(text, "the texts"), task))
        client.start_longest_first()
        translations = list(_translations(pipeline, pendings, task))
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
        pendings = self._pendings(client, each_of(texts, "the texts"), task)
        return _translations(pipeline, pendings, task)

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
        target: str | Sequence[str] | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: bool = False,
        review: PathName | None = None,
        **options: Any,
    ) -> FileResult:
        """Write a file's or a folder's translation. Called again, it goes on where it was.

        `target` may be several languages, as "de,fr". `review` is a path for the table of doubtful
        sentences. It also takes `format`, `column`, `columns`, `output_column`, `sheet`,
        `delimiter`, `no_header`, `encoding` and `output_encoding`.
        """
        given = {f.name: options.pop(f.name) for f in fields(FileOptions) if f.name in options}
        tasks = self.tasks(target, source, options, raw=raw, paragraphs=paragraphs)
        input_path, output_path = _path(input, "input"), _path(output, "output")
        review_path = None if review is None else _path(review, "review")
        with closing(Recorder(shows_progress=self._loading.progress)) as recorder:
            opened = source_at(input_path, FileOptions(**given), recorder.remark)
            self.translate_source(opened, output_path, tasks, recorder, review_path, **options)
        return recorder.result

    # The rest is for the command line, the server and Ray, which know their `Task` already.

    @property
    def needs_source(self) -> bool:
        """Whether a prompt names the language that it translates from."""
        return self._languages.needs_source

    def task(
        self,
        target: str | None,
        source: str | None = None,
        options: dict[str, Any] | None = None,
        **layer: bool,
    ) -> Task:
        """`layer` is `raw` and `paragraphs`. This takes what isn't decoding out of `options`."""
        return self._completed(self._languages.task(target, source, **layer), options or {})

    def tasks(
        self, targets: object, source: str | None, options: dict[str, Any], **layer: bool
    ) -> list[Task]:
        """For one language, a list of them, or several with commas between."""
        own: dict[str, Any] = {
            name: options.pop(name) for name in ("retry", "glossary", "memory") if name in options
        }
        names: Any = targets.split(",") if isinstance(targets, str) else targets
        names = names if isinstance(names, list | tuple) and names else [targets]
        if names[1:] and self._prefix is not None:
            raise OptionError("a `prefix` stands for one language; name one as `target`")
        tasks = (self.task(name, source, dict(own), **layer) for name in names)
        return list({task.target: task for task in tasks}.values())

    def split_prompt(
        self, prompt: str, options: dict[str, Any] | None = None, **layer: bool
    ) -> tuple[Task, str]:
        """The task that a whole prompt asks for, and its text."""
        task, text = self._languages.split_prompt(prompt, **layer)
        return self._completed(task, options or {}), text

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
        **options: Any,
    ) -> None:
        chosen = split_settings(**self._options | options)[0]
        if chosen.output_prefix:
            raise OptionError("`output_prefix` can begin only one sentence, not a whole file")
        if chosen.num_alternatives and not as_json:
            raise OptionError("a file has no place for `num_alternatives`, except with `json`")
        spared = [task.memory.path for task in tasks if isinstance(task.memory, MemoryFile)]
        if source.path and any(source.path.resolve() == path.resolve() for path in spared):
            raise OptionError("the `memory` can't be the input too; name another file")
        spared += [self._glossary] if isinstance(self._glossary, Path) else []
        run_jobs(
            source,
            output,
            tasks,
            workers or OwnWorkers(lambda: self.decoder, options),
            observer,
            check_text=self.check,
            review=review,
            spared=spared,
            as_json=as_json,
        )

    def _completed(self, task: Task, options: dict[str, Any]) -> Task:
        retry = options.pop("retry", self._retry)
        if not isinstance(retry, bool):
            raise OptionError(f"`retry` must be true or false, not {retry!r:.40}")
        for name in ("glossary", "memory"):
            if task.raw and options.get(name):
                raise OptionError(f"`raw` and `{name}` can't go together; drop one")
        glossary, memory = options.pop("glossary", ...), options.pop("memory", self._memory)
        if task.raw:
            return replace(task, retry=retry)
        if glossary is ...:  # the translator's own is read once
            if (pair := (task.source, task.target)) not in self._glossaries:
                self._glossaries[pair] = _glossary(self._glossary, task)
            glossary = self._glossaries[pair]
        glossary, memory = _glossary(glossary, task), self._opened(memory, task)
        return replace(task, retry=retry, glossary=glossary, memory=memory)

    def _opened(self, memory: object, task: Task) -> Memory | None:
        if memory is None or isinstance(memory, Memory):
            return memory
        key = _path(memory, "memory").absolute(), language_of(task)
        if key not in self._memories:
            self._memories[key] = MemoryFile(*key)
        self._memories[key].refresh()
        return self._memories[key]

    def _pendings(self, client: Client, texts: Iterator[Any], task: Task) -> Iterator[Any]:
        for index, text in enumerate(texts):
            with naming(f"at index {index}"):
                pending = self._pending(client, text, task)
            yield pending

    def _pending(self, client: Client, text: Any, task: Task) -> PendingText | None:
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


def _translations(
    pipeline: Pipeline, pendings: Iterable[PendingText | None], task: Task
) -> Iterator[Any]:
    with remembering(task):
        for _, translation in pipeline.translations(enumerate(pendings)):
            _learn(translation, task)
            yield translation


def _pieces(pipeline: Pipeline, pending: PendingText, task: Task) -> Iterator[Piece]:
    with remembering(task):
        yield from pipeline.pieces(pending)
        _learn(pending.translation(), task)


def _learn(translation: Translation | None, task: Task) -> None:
    if translation and task.memory:
        task.memory.learn(map(vars, translation.sentences))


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
