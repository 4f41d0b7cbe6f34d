"""Unfinished jobs of format 1. Their entries go by position, so they need the readers they had."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from t5spec.checkpoint.load import Model
from t5spec.formats.base import FileOptions, Format, Reading, match_name
from t5spec.formats.documents.cues import Cues
from t5spec.formats.opening import Input, open_input
from t5spec.formats.plain import PlainText
from t5spec.formats.registry import format_of
from t5spec.formats.tables.delimited import Delimited
from t5spec.formats.tables.header import Row
from t5spec.formats.tables.jsonl import JsonLines
from t5spec.formats.textfile import TextFile
from t5spec.jobs.resuming.identity import chosen
from t5spec.jobs.resuming.journal import Entry, journal_path, journals_in
from t5spec.jobs.resuming.log import whole_lines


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


def has_journals(folder: Path) -> bool:
    headers = (next(whole_lines(path), (0, {}))[1] for path in journals_in(folder))
    return any(header.get("format_version") == 1 for header in headers)


def open_as_released(
    file: TextFile, named: Path | None, reading: Reading, output: Path | None
) -> Input:
    kind = reading.options.format or format_of(named or output) or "txt"
    if kind == "parquet":
        return open_input(file, named, reading, output)
    reader = (
        PlainText if named and named.suffix.lower() == ".arb" else _READERS.get(kind, PlainText)
    )
    opened: Format = reader(file, replace(reading, options=replace(reading.options, format=kind)))
    return Input(file, kind, opened)


def entries_of(
    folder: Path, identity: Mapping[str, Any], digest: object, options: FileOptions
) -> Iterator[Entry] | None:
    """Those of the journal of this very job, if there is one."""
    reading = chosen(replace(options, output_column=None, output_encoding=None))
    reading |= {"paragraphs": True} if identity["task"].get("paragraphs") else {}
    path = journal_path(
        folder, {**identity, "format_version": 1, "input": digest, "reading": reading}
    )
    return (entry for _, entry in islice(whole_lines(path), 1, None)) if path.is_file() else None


def digest_of(file: TextFile) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    return digest.hexdigest()


def digest_of_texts(input: Input) -> str:
    digest = hashlib.sha256()
    for record in input.records():
        digest.update(repr(record.text).encode())
    return digest.hexdigest()


def mark_as_released(model: object) -> object:
    if not isinstance(model, Model):
        return type(model).__name__
    network = model.network
    precision = "int8" if network.is_draft else network.quantization  # its own drafts were int8
    exact = str(network.ops.dtype).endswith("float32")
    mark = {"weights": model.sampled_fingerprint, "int8": precision == "int8", "exact": exact}
    return mark | {"int4": True} if precision == "int4" else mark
