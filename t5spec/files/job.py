"""Writes an input's translation to a stream, or to a file in a way that survives a kill."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, Protocol

from t5spec.checkpoint.load import Model
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.results import Stats
from t5spec.errors import T5SpecError
from t5spec.files.base import FileOptions, Record
from t5spec.files.identity import job_identity
from t5spec.files.inputs import Input
from t5spec.files.journal import Entry, Journal, work_folder
from t5spec.files.ordered import translate_records
from t5spec.text.languages import Task

Entries = Iterator[tuple[Record, Entry | None]]


class Observer(Protocol):
    def started(self, count: int = 0, changed: bool = False) -> None:
        """`count` texts are done already. `changed`: there is work for other input or settings."""

    def finished(self, place: str, warnings: list[str], stats: Stats | None) -> None:
        """`stats` is None for a text that an earlier run translated."""


class FileJob:
    """With `as_json`, it writes an object for each text in place of the input's format."""

    def __init__(
        self,
        decoder: SpeculativeDecoder,
        task: Task,
        source: Input,
        observer: Observer,
        *,
        as_json: bool = False,
    ) -> None:
        self._decoder, self._task, self._source = decoder, task, source
        self._observer, self._as_json = observer, as_json

    def run_to_stream(self, out: BinaryIO) -> None:
        def flushing(entries: Entries) -> Entries:
            for each in entries:
                yield each
                out.flush()

        self._observer.started()
        self._write(out, flushing(self._translated(self._source.records(), lambda _: None)))

    def run_to_file(self, output: Path, options: FileOptions) -> None:
        """The output appears whole or not at all, and a later run takes up an unfinished one."""
        output = output.resolve()
        digest, decoder = self._source.digest(), self._decoder
        settings = (options, self._task, decoder.options, decoder.limits.max_kv_size)
        identity = job_identity(digest, *settings, _mark(decoder.model), _mark(decoder.draft_model))
        with work_folder(output) as folder, closing(Journal(folder, identity)) as journal:
            self._observer.started(journal.count, journal.has_others)
            partial = folder / "output"
            try:
                with partial.open("wb") as out:
                    self._write(out, self._resumed(journal))
                    out.flush()
                    os.fsync(out.fileno())
                if self._source.digest() != digest:
                    raise T5SpecError(f"{self._source.name} changed during the job; run it again")
                partial.replace(output)
            finally:
                partial.unlink(missing_ok=True)

    def _write(self, out: BinaryIO, entries: Entries) -> None:
        if not self._as_json:
            texts = ((record, entry["text"] if entry else None) for record, entry in entries)
            self._source.format.write(out, texts)
            return
        for _, entry in entries:
            if entry:
                out.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())

    def _resumed(self, journal: Journal) -> Entries:
        records = self._source.records()
        for record, entry in paired(records, journal.entries()):
            if entry:
                self._observer.finished(record.place, entry["warnings"], None)
            yield record, entry
        yield from self._translated(records, journal.append)

    def _translated(self, records: Iterator[Record], keep: Callable[[Entry], None]) -> Entries:
        decoder, is_pipe = self._decoder, self._source.is_pipe
        for record, translation in translate_records(decoder, self._task, records, is_pipe=is_pipe):
            entry = None
            if translation:
                keep(entry := translation.as_dict() | {"backend": decoder.model.backend})
                self._observer.finished(record.place, translation.warnings, translation.stats)
            yield record, entry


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
    return {"weights": model.fingerprint, "int8": network.int8, "exact": network.ops.exact}
