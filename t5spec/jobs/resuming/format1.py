"""Unfinished jobs of format 1. Their entries go by position, so they need the readers they had."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from t5spec.checkpoint.fingerprint import sampled_fingerprint
from t5spec.checkpoint.load import Model
from t5spec.formats.base import Reading, match_name
from t5spec.formats.documents.cues import Cues
from t5spec.formats.opening import Input, open_input
from t5spec.formats.plain import PlainText
from t5spec.formats.registry import format_of
from t5spec.formats.tables.delimited import Delimited
from t5spec.formats.tables.header import Row
from t5spec.formats.tables.jsonl import JsonLines
from t5spec.formats.textfile import TextFile
from t5spec.jobs.folder import FolderSource
from t5spec.jobs.resuming.identity import Marks, chosen
from t5spec.jobs.resuming.journal import Entry, folder_for, journal_path, journals_in
from t5spec.jobs.resuming.log import whole_lines
from t5spec.jobs.sources import DatasetSource, Parts, Source
from t5spec.jobs.workers import Workers
from t5spec.text.languages.tasks import Task


class _Table(Delimited):
    def _declared(self, first_line: str) -> re.Match[str] | None:
        return None

    def _header(self, rows: list[Row], column: str | None) -> Row | None:
        widths = Counter(min(row.n_filled, 2) for row in rows)
        full = [row for row in rows if row.n_filled > 1] if widths[2] > widths[1] else []
        naming = (row for row in full + rows if column and match_name(column, row.cells))
        return next(naming, None) or next(iter(full + rows), None)

    def _is_shifted(self, row: Row) -> bool:
        return any(row.cells[len(self.names) :])

    def _refuse_merging(self, row: Row) -> None:
        self._file.remark(f"{self._file.name}, line {row.line} takes in the rows after it")


_READERS: dict[str, Any] = {"csv": _Table, "tsv": _Table, "srt": Cues, "vtt": Cues}
_READERS |= {"jsonl": JsonLines, "json": JsonLines}


def unfinished(
    source: Source, task: Task, workers: Workers, output: Path, named: Path | None
) -> tuple[Parts, Iterator[Entry]] | None:
    """The readers that this very job began with, and its entries, if it has any of format 1."""
    headers = (next(whole_lines(path), (0, {}))[1] for path in journals_in(folder_for(output)))
    if all(header.get("format_version") != 1 for header in headers):
        return None
    by_lines = replace(task, paragraphs=task.paragraphs is True)
    parts = source.parts(by_lines, named, _open)
    reading = chosen(replace(source.options, output_column=None, output_encoding=None))
    reading |= {"paragraphs": True} if task.paragraphs is True else {}
    own = {"format_version": 1, "input": _digest(source, parts), "reading": reading}
    identity = workers.identity(task, Marks(_mark_of, sampled_fingerprint))
    if not (path := journal_path(folder_for(output), identity | own)).is_file():
        return None
    return parts, (entry for _, entry in islice(whole_lines(path), 1, None))


def _open(file: TextFile, named: Path | None, reading: Reading) -> Input:
    kind = reading.options.format or format_of(named or reading.output) or "txt"
    if kind == "parquet":
        return open_input(file, named, reading)
    is_arb = named and named.suffix.lower() == ".arb"
    reading = replace(reading, options=replace(reading.options, format=kind))
    reader = PlainText if is_arb else _READERS.get(kind, PlainText)
    return Input(file, kind, reader(file, reading), reading)


def _digest(source: Source, parts: Parts) -> object:
    if isinstance(source, FolderSource):
        return {str(name): _sha256(file.chunks()) for name, file in source.files.items()}
    if isinstance(source, DatasetSource):
        return _sha256(repr(record.text).encode() for record in parts[Path()]().records())
    return _sha256(source.file.chunks())


def _sha256(chunks: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _mark_of(model: object) -> object:
    if not isinstance(model, Model):
        return type(model).__name__
    network = model.network
    precision = "int8" if network.is_draft else network.quantization  # its own drafts were int8
    exact = str(network.ops.dtype).endswith("float32")
    mark = {"weights": model.sampled_fingerprint, "int8": precision == "int8", "exact": exact}
    return mark | {"int4": True} if precision == "int4" else mark
