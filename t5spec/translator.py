"""The library's calls for real text."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import fields
from hashlib import sha256
from numbers import Real
from typing import Any, overload

from t5spec.atomic import PathName, as_path
from t5spec.checkpoint.load import Model
from t5spec.checkpoint.locate import ModelName, at_revision
from t5spec.core import Core, translations
from t5spec.decoding.options import split_settings
from t5spec.decoding.pair import AUTO, DEFAULT_MODEL, DraftChoice, Loading
from t5spec.decoding.prompts import each_of
from t5spec.errors import T5SpecWarning, naming
from t5spec.formats.base import FileOptions
from t5spec.jobs.aids.choice import Aids, GlossaryChoice
from t5spec.jobs.folder import source_at
from t5spec.jobs.observer import FileResult, Recorder
from t5spec.text.languages.tasks import Paragraphs, Task
from t5spec.text.memory import Memory
from t5spec.text.pending import PendingText
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Client
from t5spec.text.translation import Translation


class Translator(Core):
    """Translates real text, and keeps its layout, its placeholders and its foreign letters.

    `draft_model` defaults to the small model of the target's family; None means no draft.
    `prefix` is what a fine-tuned model's prompts start with. `device`, `dtype`, `quantize`,
    `revision` and `progress` are `load_model`'s, and `options` are `SpeculativeDecoder`'s.
    `draft_quantize="none"` drafts in full precision.

    With `retry`, a doubtful sentence is tried again; without, it only gets its warning. `glossary`
    is a dict of terms and their translations, or a table's path. `memory` is the path of a
    translation memory, which is read and added to. `protect` has regular expressions for what is to
    stay as it is. With `context`, a sentence is translated after the nearest translation by a
    person, or after the sentence that it refers to. `formality` is "formal" or "informal". Each
    call may bring its own of these six.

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
        protect: Sequence[str] = (),
        context: bool = True,
        formality: str | None = None,
        **options: Any,
    ) -> None:
        if split_settings(**options)[0].num_beams > 1 and draft_model == AUTO:
            draft_model = None  # beam search doesn't draft
        model = at_revision(model, revision)
        loading = Loading(device, draft_device, dtype, quantize, progress, draft_quantize)
        aids = Aids(retry, glossary, memory, protect, context, formality)
        super().__init__((model, draft_model), loading, prefix, aids, options)
        if self._loads_at_once:
            _ = self.decoder

    def __reduce__(self) -> tuple[Any, ...]:
        decoder, keywords = self.decoder, {"prefix": self._prefix, **self._aids.keywords}
        # Whoever caches results by the pickle has to notice an edited glossary or memory.
        terms = b"".join(file.read_bytes() for file in self._aids.files if file.is_file())
        models = decoder.model, decoder.draft_model
        return _unpickled, (type(self), models, keywords | decoder.settings, sha256(terms).digest())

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
        paragraphs: Paragraphs = "auto",
        **options: Any,
    ) -> Any:
        """A list gives a list. Languages are codes or names, and `source` defaults to English.

        `raw` gives the model's own output. Hard-wrapped prose is translated by its sentences and
        keeps its lines. `paragraphs=True` joins a paragraph's lines, and False takes each alone.
        A missing value, such as None or NaN, gives None.
        """
        task = self.task(target, source, options, raw=raw, paragraphs=paragraphs)
        client = (pipeline := self.pipeline()).open(**options)
        if is_one := isinstance(text, str | bytes) or _is_missing(text):
            pendings = [self._pending(client, text, task)]
        else:
            pendings = list(self._pendings(client, each_of(text, "the texts"), task))
        client.start_longest_first()
        done = list(translations(pipeline, pendings, task))
        return done[0] if is_one else done

    def translate_iter(
        self,
        texts: Iterable[str],
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: Paragraphs = "auto",
        **options: Any,
    ) -> Iterator[Translation]:
        """Like `translate`, but takes each text only when the batch has room for it."""
        task = self.task(target, source, options, raw=raw, paragraphs=paragraphs)
        client = (pipeline := self.pipeline()).open(**options)
        pendings = self._pendings(client, each_of(texts, "the texts"), task)
        return translations(pipeline, pendings, task)

    def stream(
        self,
        text: str,
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: Paragraphs = "auto",
        **options: Any,
    ) -> Iterator[Piece]:
        """Yield the translation as it is settled: pieces with `text`, `from_draft`, `corrected`.

        After the last piece, each of its warnings is issued as a `T5SpecWarning`.
        """
        task = self.task(target, source, options, raw=raw, paragraphs=paragraphs)
        return _then_warnings(*self.begin(text, task, **options))

    def translate_file(
        self,
        input: PathName,
        output: PathName,
        target: str | Sequence[str] | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: Paragraphs = "auto",
        review: PathName | None = None,
        update: bool = False,
        check: bool = False,
        least_sure: int = 0,
        **options: Any,
    ) -> FileResult:
        """Write a file's or a folder's translation. Called again, it goes on where it was.

        `target` may be several languages, as "de,fr". `review` is a path for the table of doubtful
        sentences, which has the `least_sure` ones too. It also takes `format`, `column`, `columns`,
        `output_column`, `sheet`, `delimiter`, `no_header`, `encoding` and `output_encoding`.

        With `update`, only what is missing or has a changed source is translated, and all else in
        the output stays. `check` only counts that: the output is current if `n_stale_files` is 0.
        """
        given = {f.name: options.pop(f.name) for f in fields(FileOptions) if f.name in options}
        own = options.get("glossary")
        glossary = as_path(own, "glossary") if isinstance(own, str | os.PathLike) else None
        tasks = self.tasks(target, source, options, raw=raw, paragraphs=paragraphs)
        input_path, output_path = as_path(input, "input"), as_path(output, "output")
        review_path = None if review is None else as_path(review, "review")
        options |= {
            "glossary": glossary,
            "update": update,
            "check": check,
            "least_sure": least_sure,
        }
        with closing(Recorder(shows_progress=self._loading.progress)) as recorder:
            opened = source_at(input_path, FileOptions(**given), recorder.remark, tasks[0].source)
            self.translate_source(opened, output_path, tasks, recorder, review_path, **options)
        return recorder.result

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


def _then_warnings(pieces: Iterator[Piece], pending: PendingText) -> Iterator[Piece]:
    yield from pieces
    for warning in pending.translation().warnings:
        warnings.warn(warning, T5SpecWarning, stacklevel=2)


def _unpickled(
    kind: type[Translator], models: tuple[Any, Any], keywords: dict[str, Any], _terms: bytes
) -> Translator:
    return kind(*models, **keywords)


def _is_missing(value: object) -> bool:
    """As Python, NumPy and pandas mark it."""
    is_nan = isinstance(value, Real) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")
