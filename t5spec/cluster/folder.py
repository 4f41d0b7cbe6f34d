"""Translates a folder of Parquet or JSON Lines files."""

import os
import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from t5spec.checkpoint.fingerprint import sampled_fingerprint
from t5spec.checkpoint.locate import locate
from t5spec.cluster.connection import check_installed, connected
from t5spec.cluster.pool import translate_texts
from t5spec.decoding.options import split_settings
from t5spec.decoding.pair import AUTO, DraftChoice, Loading, is_name
from t5spec.decoding.results import Stats
from t5spec.errors import OptionError, T5SpecError
from t5spec.files.base import FileOptions, Translated
from t5spec.files.identity import chosen, job_identity
from t5spec.files.inputs import Input, open_file
from t5spec.files.job import paired
from t5spec.files.journal import Entry, Journal, work_folder
from t5spec.files.progress import Observer
from t5spec.text.languages import Task


class FolderJob:
    """Only the texts travel. This process reads and writes the files, so all else stays exact."""

    def __init__(
        self,
        folder: Path | None,
        output: Path | None,
        options: FileOptions,
        check: Callable[[str], None],
    ) -> None:
        """`check` raises for a text that can't be translated."""
        check_installed()
        if folder is None or output is None or not folder.is_dir():
            raise OptionError("`ray` needs a folder of files as `input`, and a new one as `output`")
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise OptionError(f"{output} exists already; name a new folder as `output`")
        if not output.resolve().parent.is_dir() or output.resolve().is_relative_to(
            folder.resolve()
        ):
            raise OptionError(f"`output` must be in a folder that exists, outside {folder}")
        self._output, self._options = output.resolve(), options
        self._inputs: dict[Path, Input] = {}
        self.skipped: list[Path] = []
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if not path.is_file() or any(part.startswith((".", "_")) for part in name.parts):
                continue
            if path.suffix.lower() not in (".parquet", ".pq", ".jsonl", ".ndjson", ".json"):
                self.skipped.append(name)
                continue
            with open_file(path, options, name) as input:
                self._inputs[name] = input
        if not self._inputs:
            raise T5SpecError(f"{folder} has no .parquet or .jsonl files; name a folder that has")
        self._counts = {name: input.count(check) or 0 for name, input in self._inputs.items()}
        self.count = sum(self._counts.values())

    def run(
        self,
        address: str,
        task: Task,
        keywords: dict[str, Any],
        threads: int | None,
        observer: Observer,
    ) -> None:
        identity = self._identity(task, dict(keywords))
        worker = keywords | vars(task) | {"progress": False}
        for role in ("model", "draft_model"):  # a worker has another current folder
            if isinstance(name := worker[role], str) and Path(name).exists():
                worker[role] = str(Path(name).resolve())
        with ExitStack() as stack:
            folder = stack.enter_context(work_folder(self._output))
            journal = stack.enter_context(closing(Journal(folder, identity)))
            ray = stack.enter_context(connected(address))
            observer.started(self.count, journal.count, journal.has_others)
            fresh = stack.enter_context(closing(self._translate(ray, journal, worker, threads)))
            staging = folder / "output"
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            self._write(staging, chain(journal.entries(), fresh), journal.count, observer)
            staging.replace(self._output)

    def _identity(self, task: Task, keywords: dict[str, Any]) -> dict[str, Any]:
        """As a file's job has, but from the checkpoints, because this process loads no model."""
        loading = chosen(replace(Loading.taken_from(keywords), progress=False))

        def mark(model: DraftChoice) -> object:
            if not is_name(model):
                return model if model == AUTO else type(model).__name__
            return {"weights": sampled_fingerprint(locate(model, progress=True)), **loading}

        models = mark(keywords.pop("model")), mark(keywords.pop("draft_model"))
        keywords = {name: value for name, value in keywords.items() if name not in vars(task)}
        options, limits = split_settings(**keywords)
        digests = {str(name): input.digest() for name, input in self._inputs.items()}
        return job_identity(digests, self._options, task, options, limits.max_kv_size, *models)

    def _write(self, folder: Path, entries: Iterator[Entry], old: int, observer: Observer) -> None:
        """The first `old` entries are an earlier run's."""
        stats = chain(repeat(None, old), repeat(Stats()))

        def translated(input: Input, count: int) -> Translated:
            records = input.records()
            for record, entry in paired(records, islice(entries, count)):
                if entry:
                    place = f"{input.name}, {record.place}"
                    observer.finished(place, str(record.text), entry, next(stats))
                yield record, entry["text"] if entry else None
            yield from ((record, None) for record in records)

        for name, input in self._inputs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as out:
                input.format.write(out, translated(input, self._counts[name]))
                out.flush()
                os.fsync(out.fileno())

    def _translate(
        self, ray: Any, journal: Journal, worker: dict[str, Any], threads: int | None
    ) -> Generator[Entry, None, None]:
        records = (record for input in self._inputs.values() for record in input.records())
        texts = islice((r.text for r in records if r.text is not None), journal.count, None)
        for entry in translate_texts(ray, texts, self.count - journal.count, worker, threads):
            journal.append(entry)
            yield entry
