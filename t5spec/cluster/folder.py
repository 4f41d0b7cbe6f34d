"""Translates a folder of Parquet or JSON Lines files."""

import os
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Any

from t5spec.checkpoint.load import fingerprint
from t5spec.checkpoint.locate import locate
from t5spec.cluster.connection import connected
from t5spec.cluster.worker import RayTranslator
from t5spec.decoding.results import Stats
from t5spec.errors import OptionError, T5SpecError
from t5spec.files.base import FileOptions, Record
from t5spec.files.inputs import Input, open_file
from t5spec.files.job import Observer
from t5spec.files.journal import Entry, Journal, work_folder
from t5spec.text.languages import Task

_MOST_DEFAULT_THREADS = 4
_BLOCK_TEXTS = 128
_MOST_BLOCKS = 20_000


class FolderJob:
    """Only the texts travel. This process reads and writes the files, so all else stays exact."""

    def __init__(self, folder: Path | None, output: Path | None, options: FileOptions) -> None:
        if folder is None or output is None or not folder.is_dir():
            raise OptionError("`ray` needs a folder of files as `input`, and a new one as `output`")
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise OptionError(f"{output} exists already; name a new folder as `output`")
        if not output.resolve().parent.is_dir() or output.resolve().is_relative_to(
            folder.resolve()
        ):
            raise OptionError(f"`output` must be in a folder that exists, outside {folder}")
        self._output, self._options = output.resolve(), options
        self._sources: dict[Path, Input] = {}
        self.skipped: list[Path] = []
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if not path.is_file() or any(part.startswith((".", "_")) for part in name.parts):
                continue
            if path.suffix.lower() not in (".parquet", ".pq", ".jsonl", ".ndjson", ".json"):
                self.skipped.append(name)
                continue
            with open_file(path, options, name) as source:
                self._sources[name] = source
        if not self._sources:
            raise T5SpecError(f"{folder} has no .parquet or .jsonl files; name a folder that has")
        self.count = sum(source.count() or 0 for source in self._sources.values())

    def run(
        self,
        address: str,
        task: Task,
        keywords: dict[str, Any],
        threads: int | None,
        observer: Observer,
    ) -> None:
        identity = {
            "inputs": {str(name): source.digest() for name, source in self._sources.items()},
            "column": self._options.column,
            "task": asdict(task),
            "settings": {
                k: v if isinstance(v, str | int | float) else type(v).__name__
                for k, v in keywords.items()
            },
            "model": fingerprint(locate(keywords["model"], progress=True)),
        }
        worker = keywords | asdict(task) | {"progress": False}
        for role in ("model", "draft_model"):  # a worker has another current folder
            if isinstance(name := worker[role], str) and Path(name).exists():
                worker[role] = str(Path(name).resolve())
        with ExitStack() as stack:
            folder = stack.enter_context(work_folder(self._output))
            journal = stack.enter_context(closing(Journal(folder, identity)))
            ray = stack.enter_context(connected(address))
            observer.started(journal.count, journal.has_others)
            fresh = stack.enter_context(closing(self._translate(ray, journal, worker, threads)))
            staging = folder / "output"
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            entries = chain(((e, False) for e in journal.entries()), ((e, True) for e in fresh))
            for path, source in self._sources.items():
                (staging / path).parent.mkdir(parents=True, exist_ok=True)
                with (staging / path).open("wb") as out:
                    source.format.write(out, _paired(source, entries, observer))
                    out.flush()
                    os.fsync(out.fileno())
            staging.replace(self._output)

    def _translate(
        self, ray: Any, journal: Journal, worker: dict[str, Any], threads: int | None
    ) -> Generator[Entry, None, None]:
        import pyarrow as pa

        records = (record for source in self._sources.values() for record in source.records())
        texts = islice((r.text for r in records if r.text is not None), journal.count, None)
        cores, workers = _share_cores(ray.nodes(), threads)
        left = self.count - journal.count
        size = max(min(_BLOCK_TEXTS, left // (4 * workers)), left // _MOST_BLOCKS, 1)
        blocks = iter(lambda: list(islice(texts, size)), [])
        dataset = ray.data.from_arrow_refs([ray.put(pa.table({"text": b})) for b in blocks])
        dataset.context.execution_options.preserve_order = True
        columns = {"column": "text", "output_column": "out", "warnings_column": "warnings"}
        translated = dataset.map_batches(
            RayTranslator,
            fn_constructor_kwargs=worker | columns,
            batch_format="pyarrow",
            batch_size=size,
            compute=ray.data.ActorPoolStrategy(size=workers),
            num_cpus=cores,
        )
        try:
            for batch in translated.iter_batches(batch_size=None, batch_format="pyarrow"):
                for row in batch.to_pylist():
                    entry = {"text": row["out"], "warnings": row["warnings"].splitlines()}
                    journal.append(entry)
                    yield entry
        except ray.exceptions.RayError as error:
            reason = str(error).strip().splitlines()[-1]
            raise T5SpecError(f"a Ray worker failed: {reason}") from error


def _paired(
    source: Input, entries: Iterator[tuple[Entry, bool]], observer: Observer
) -> Iterator[tuple[Record, str | None]]:
    for record in source.records():
        if record.text is None:
            yield record, None
            continue
        entry, is_fresh = next(entries)
        observer.finished(
            f"{source.name}, {record.place}", entry["warnings"], Stats() if is_fresh else None
        )
        yield record, entry["text"]


def _share_cores(nodes: Sequence[dict[str, Any]], threads: int | None) -> tuple[int, int]:
    """The cores of each worker, and the number of workers."""
    counts = [n for node in nodes if node["Alive"] and (n := int(node["Resources"].get("CPU", 0)))]
    cores = threads or max(min(_MOST_DEFAULT_THREADS, min(counts, default=0) // 2), 1)
    if not (workers := sum(count // cores for count in counts)):
        raise OptionError(f"no node of this Ray has {cores} cores; ask for fewer `threads`")
    return cores, workers
