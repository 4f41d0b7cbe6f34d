"""Tables that come as Arrow batches: Parquet files, and the data sets of `datasets`."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from t5spec.errors import OptionError, T5SpecError, first_line, import_extra
from t5spec.formats.base import Reading, by_row, row_passages
from t5spec.formats.registry import format_of, refuse_unreadable
from t5spec.formats.tables.cells import Cells
from t5spec.formats.tables.nested import KeyPath, as_text
from t5spec.formats.textfile import TextFile, TextWriter
from t5spec.formats.units import Contents, Passage

OUTPUT_FORMATS = ("parquet", "jsonl", "csv", "tsv")
BATCH_ROWS = 1024


class ArrowTable(Contents):
    """`batches` gives tables of `schema`. They are written in one of `OUTPUT_FORMATS`."""

    def __init__(
        self,
        file: TextFile,
        schema: Any,
        batches: Callable[[], Iterator[Any]],
        reading: Reading,
        output_format: str,
    ) -> None:
        self._pa = import_extra("pyarrow", "data", f"reading {file.name}")
        self._file, self._schema, self._batches = file, schema, batches
        self._reading, self._output_format = reading, output_format
        self._paths = text_columns(schema, reading, file.name)
        if output_format == "parquet" and reading.options.output_encoding:
            raise OptionError("Parquet has no use for `output_encoding`; drop it")
        for field in schema if output_format != "parquet" and reading.task else ():
            if _holds_bytes(field.type):
                raise OptionError(
                    f"{output_format} can't hold the bytes in the column {field.name!r}; "
                    "name a .parquet file as the `output`"
                )

    def passages(self) -> Iterator[Passage]:
        number = 0
        for batch in self._batches():
            for values in zip(*(column_values(batch, path) for path in self._paths), strict=True):
                place = f"row {(number := number + 1)}"
                texts = [as_text(value, f"{self._file.name}, {place}") for value in values]
                yield from row_passages(place, texts, batch)

    def write(self, out: BinaryIO, passages: Iterable[Passage]) -> None:
        schema = self._schema
        for name in self._reading.new_columns:
            schema = schema.append(self._pa.field(name, self._pa.string()))
        tables = self._tables(passages, schema)
        if self._output_format == "parquet":
            parquet = import_extra("pyarrow.parquet", "data", "Parquet")
            with parquet.ParquetWriter(out, schema) as file:
                for table in tables:
                    file.write_table(table)
            return
        writer = TextWriter(out, self._reading.options.output_encoding)
        rows = (row for table in tables for row in table.to_pylist())
        if self._output_format == "jsonl":
            for row in rows:
                writer.write(f"{self._json(row)}\n")
            return
        cells = Cells("," if self._output_format == "csv" else "\t")
        writer.write(cells.row(schema.names))
        for row in rows:
            values = (self._json(v) if isinstance(v, list | dict) else v for v in row.values())
            writer.write(cells.row(values))
        if remark := cells.remark():
            self._file.remark(f"in the translation of {self._file.name}, {remark}")

    def _tables(self, passages: Iterable[Passage], schema: Any) -> Iterator[Any]:
        rows: list[list[str | None]] = []
        for batch, texts in by_row(passages):
            rows.append(texts)
            if len(rows) == len(batch):
                added = (
                    self._pa.array(each, self._pa.string()) for each in zip(*rows, strict=True)
                )
                yield self._pa.Table.from_arrays([*batch.columns, *added], schema=schema)
                rows = []

    def _json(self, value: Any) -> str:
        return json.dumps(self._finite(value), ensure_ascii=False, default=str)

    def _finite(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._finite(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._finite, value))
        if isinstance(value, float) and not math.isfinite(value):
            name = self._file.name
            self._file.remark(f"{name} has NaN or infinity, which JSON lacks; null takes its place")
            return None
        return value


def table_format(output: Path | None, otherwise: str) -> str:
    refuse_unreadable(output)
    kind = (format_of(output) or otherwise) if output else "jsonl"
    if (kind := "jsonl" if kind == "json" else kind) not in OUTPUT_FORMATS:
        raise OptionError(
            f"a table can't be written as {kind}; end the `output` in .{', .'.join(OUTPUT_FORMATS)}"
        )
    return kind


def open_parquet(source: TextFile, reading: Reading) -> ArrowTable:
    name, path, output_format = source.name, source.path, table_format(reading.output, "parquet")
    pyarrow = import_extra("pyarrow", "data", f"reading {name}")
    parquet = import_extra("pyarrow.parquet", "data", f"reading {name}")

    def damaged(error: Exception) -> T5SpecError:
        return T5SpecError(f"{name} is damaged, or is no Parquet file ({first_line(error):.100})")

    def batches() -> Iterator[Any]:
        try:
            with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield from file.iter_batches(BATCH_ROWS, use_threads=False)
        except (OSError, pyarrow.ArrowException) as error:
            raise damaged(error) from error

    try:
        schema = parquet.read_schema(path)
    except (OSError, pyarrow.ArrowException) as error:
        raise damaged(error) from error
    return ArrowTable(source, schema, batches, reading, output_format)


def text_columns(schema: Any, reading: Reading, name: str) -> list[KeyPath]:
    paths = list(_leaves(schema))
    reading.check_new(schema.names, name)
    return [paths[index] for index in reading.choose([".".join(path) for path in paths], name)]


def column_values(batch: Any, path: KeyPath) -> list[Any]:
    import pyarrow.compute

    column = batch.column(path[0])
    for key in path[1:]:
        column = pyarrow.compute.struct_field(column, [key])
    return list(column.to_pylist())


def _leaves(fields: Any) -> Iterator[KeyPath]:
    for field in fields:
        if str(field.type).startswith("struct"):
            yield from ((field.name, *rest) for rest in _leaves(field.type))
        else:
            yield (field.name,)


def _holds_bytes(kind: Any) -> bool:
    inner = [kind.field(index).type for index in range(kind.num_fields)]
    inner = inner or [getattr(kind, k) for k in ("storage_type", "value_type") if hasattr(kind, k)]
    return any(map(_holds_bytes, inner)) if inner else "binary" in str(kind)
