"""Translates an input's records in order, in constant memory."""

import json
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from t5spec.checkpoint.load import Model
from t5spec.decoding.decoder import LOOKAHEAD, SpeculativeDecoder
from t5spec.decoding.results import Stats
from t5spec.errors import T5SpecError
from t5spec.files.base import FileOptions, Record
from t5spec.files.inputs import Input
from t5spec.files.journal import Entry, Journal, work_folder
from t5spec.text.languages import Task
from t5spec.text.pipeline import Document, Pipeline, Translation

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
        digest = self._source.digest()
        with (
            work_folder(output) as folder,
            closing(Journal(folder, self._identity(digest, options))) as journal,
        ):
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

    def _identity(self, digest: str, options: FileOptions) -> dict[str, Any]:
        """All that a translation's text depends on."""
        decoder = self._decoder
        settings = asdict(decoder.options) | {"max_kv_size": decoder.limits.max_kv_size}
        models: list[object] = [decoder.model]
        if decoder.options.draft_shapes_text:
            models.append(decoder.draft_model)
        else:
            del settings["num_draft"]
        return {
            "input": digest,
            "reading": asdict(options) | {"output_column": None},
            "task": asdict(self._task),
            "settings": settings,
            "models": [
                [m.fingerprint, m.network.int8, m.network.ops.exact]
                if isinstance(m, Model)
                else type(m).__name__
                for m in models
            ],
        }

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
        for entry in journal.entries():
            for record in records:
                if record.text is not None:
                    self._observer.finished(record.place, entry["warnings"], None)
                    yield record, entry
                    break
                yield record, None
        yield from self._translated(records, journal.append)

    def _translated(self, records: Iterator[Record], keep: Callable[[Entry], None]) -> Entries:
        backend = self._decoder.model.backend
        for record, translation in translate_records(
            self._decoder, self._task, self._source, records
        ):
            entry = None
            if translation:
                keep(entry := translation.as_dict() | {"backend": backend})
                self._observer.finished(record.place, translation.warnings, translation.stats)
            yield record, entry


def translate_records(
    decoder: SpeculativeDecoder, task: Task, source: Input, records: Iterator[Record]
) -> Iterator[tuple[Record, Translation | None]]:
    pipeline, batch_size = Pipeline(decoder), decoder.limits.batch_size
    job = pipeline.open(task)
    feed = _PipeFeed(records) if source.is_pipe else None
    pending: deque[tuple[Record, Document | None]] = deque()
    failure: Exception | None = None
    while pending or not failure:
        while (
            not failure and len(job.waiting) < batch_size and len(pending) < LOOKAHEAD * batch_size
        ):
            try:
                if not (record := feed.take(wait=not pending) if feed else next(records)):
                    break
                pending.append((record, None if record.text is None else job.add(record.text)))
            except Exception as error:  # the records before a faulty one come first
                failure = error
        pipeline.step()
        while pending and (not (document := pending[0][1]) or document.is_done):
            yield pending.popleft()[0], document.translation() if document else None
    if not isinstance(failure, StopIteration):
        raise failure


class _PipeFeed:
    """Reads on a thread of its own, so that a silent pipe doesn't hold up finished lines."""

    def __init__(self, records: Iterator[Record]) -> None:
        self._queue: queue.Queue[Record | Exception] = queue.Queue(64)
        threading.Thread(target=self._read, args=[records], daemon=True).start()

    def take(self, *, wait: bool) -> Record | None:
        try:
            item = self._queue.get(wait)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def _read(self, records: Iterator[Record]) -> None:
        try:
            while True:
                self._queue.put(next(records))
        except Exception as error:  # StopIteration too
            self._queue.put(error)
