"""Writes an input's translation to a stream, or to a file in a way that survives a kill."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import mlx.core as mx

from t5spec.checkpoint.load import Model
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.errors import T5SpecError, naming
from t5spec.files.base import Record
from t5spec.files.identity import job_identity
from t5spec.files.inputs import Input
from t5spec.files.journal import Entry, Journal, work_folder
from t5spec.files.pipe import ReadAhead
from t5spec.files.progress import Observer
from t5spec.text.document import Document
from t5spec.text.languages import Task
from t5spec.text.pipeline import Pipeline
from t5spec.text.preparing import HARD_WRAPPED, prepare

Entries = Iterator[tuple[Record, Entry | None]]


class FileJob:
    """With `as_json`, it writes an object for each text in place of the input's format."""

    def __init__(
        self,
        decoder: SpeculativeDecoder,
        input: Input,
        task: Task,
        options: dict[str, Any],
        observer: Observer,
        *,
        as_json: bool = False,
    ) -> None:
        self._decoder, self._input, self._task, self._options = decoder, input, task, options
        self._observer, self._as_json = observer, as_json
        self._pipeline = Pipeline(decoder)
        self._client = self._pipeline.open(**options)

    def run(self, output: Path | BinaryIO, count: int | None) -> None:
        """There are `count` texts, if that is known."""
        if isinstance(output, Path):
            self._run_to_file(output.resolve(), count)
            return

        def flushing(entries: Entries) -> Entries:
            for each in entries:
                yield each
                output.flush()

        self._observer.started(count)
        self._write(output, flushing(self._translated(self._input.records(), lambda _: None)))

    def _run_to_file(self, output: Path, count: int | None) -> None:
        """The output appears whole or not at all, and a later run takes up an unfinished one."""
        digest, decoder = self._input.digest(), self._decoder
        settings = decoder.options.but(**self._options), decoder.limits.max_kv_size
        models = _mark(decoder.model), _mark(decoder.draft_model)
        identity = job_identity(digest, self._input.options, self._task, *settings, *models)
        with work_folder(output) as folder, closing(Journal(folder, identity)) as journal:
            self._observer.started(count, journal.count, journal.has_others)
            partial = folder / "output"
            try:
                with partial.open("wb") as out:
                    self._write(out, self._resumed(journal))
                    out.flush()
                    os.fsync(out.fileno())
                if self._input.digest() != digest:
                    raise T5SpecError(f"{self._input.name} changed during the job; run it again")
                partial.replace(output)
            finally:
                partial.unlink(missing_ok=True)

    def _write(self, out: BinaryIO, entries: Entries) -> None:
        if not self._as_json:
            texts = ((record, entry["text"] if entry else None) for record, entry in entries)
            self._input.format.write(out, texts)
            return
        for _, entry in entries:
            if entry:
                out.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())

    def _resumed(self, journal: Journal) -> Entries:
        records = self._input.records()
        for record, entry in paired(records, journal.entries()):
            if entry:
                self._observer.finished(record.place, str(record.text), entry, None)
            yield record, entry
        yield from self._translated(records, journal.append)

    def _translated(self, records: Iterator[Record], keep: Callable[[Entry], None]) -> Entries:
        pipe = ReadAhead(records) if self._input.is_pipe else None
        documents = ((record, self._document(record)) for record in pipe or records)
        is_ready = pipe.is_ready if pipe else lambda: True
        for record, translation in self._pipeline.translations(documents, is_ready):
            entry = None
            if translation:
                keep(entry := translation.as_dict() | {"backend": self._decoder.model.backend})
                self._observer.finished(record.place, str(record.text), entry, translation.stats)
            yield record, entry

    def _document(self, record: Record) -> Document | None:
        if record.text is None:
            return None
        with naming(f"{self._input.name}, {record.place}"):
            text = prepare(record.text, self._task, self._decoder.engine.vocabulary)
        if record.is_run_on and not self._task.raw:
            text.warnings.append(HARD_WRAPPED)
        return self._client.add(text)


def paired(records: Iterator[Record], entries: Iterable[Entry]) -> Entries:
    """Gives each record that has a text the next entry, and reads none past the last entry's."""
    for entry in entries:
        for record in records:
            yield record, None if record.text is None else entry
            if record.text is not None:
                break


def _mark(model: object) -> object:
    if not isinstance(model, Model):
        return type(model).__name__
    network = model.network
    exact = network.ops.dtype == mx.float32
    # Format 1's own drafts were int8, and its jobs must still be found.
    precision = "int8" if network.is_draft else network.quantization
    mark = {"weights": model.sampled_fingerprint, "int8": precision == "int8", "exact": exact}
    return mark | {"int4": True} if precision == "int4" else mark
