"""Tables that come as Arrow batches: Parquet files, and the data sets of `datasets`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from t5spec.errors import OptionError, T5SpecError, first_line, import_extra
from t5spec.files.base import FileOptions, Record, Translated, check_new_column, choose_column
from t5spec.files.delimited import as_cell
from t5spec.files.nested import KeyPath, as_text

OUTPUT_FORMATS = ("parquet", "jsonl", "csv", "tsv")
BATCH_ROWS = 1024


class ArrowTable:
    """`batches` gives tables of `schema`. They are written in one of `OUTPUT_FORMATS`."""

    def __init__(
        self,
        name: str,
        schema: Any,
        batches: Callable[[], Iterator[Any]],
        options: FileOptions,
        output_format: str,
    ) -> None:
        self._pa = import_extra("pyarrow", "data", f"reading {name}")
        self._name, self._schema, self._batches = name, schema, batches
        self._output_column, self._output_format = options.output_column, output_format
        self.path = text_column(schema, options, name)
        for field in schema if output_format != "parquet" and options.output_column else ():
            if "binary" in str(field.type):
                raise OptionError(
                    f"{output_format} can't hold the bytes in the column {field.name!r}; "
                    "name a .parquet file as the `output`"
                )

    def records(self) -> Iterator[Record]:
        number = 0
        for batch in self._batches():
            for value in column_values(batch, self.path):
                place = f"row {(number := number + 1)}"
                yield Record(place, as_text(value, f"{self._name}, {place}"), batch, value is None)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        field = self._pa.field(self._output_column, self._pa.string())
        schema = self._schema.append(field)
        tables = (
            self._pa.table(batch).append_column(field, self._pa.array(texts, field.type))
            for batch, texts in _by_batch(translated)
        )
        if self._output_format == "parquet":
            with import_extra("pyarrow.parquet", "data", "Parquet").ParquetWriter(
                out, schema
            ) as file:
                for table in tables:
                    file.write_table(table)
            return
        delimiter = {"csv": ",", "tsv": "\t"}.get(self._output_format)
        if delimiter:
            out.write(_delimited(schema.names, delimiter).encode())
        for row in (row for table in tables for row in table.to_pylist()):
            line = _delimited(row.values(), delimiter) if delimiter else f"{_json(row)}\n"
            out.write(line.encode())


def open_parquet(name: str, path: Path, options: FileOptions, output_format: str) -> ArrowTable:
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
    return ArrowTable(name, schema, batches, options, output_format)


def text_column(schema: Any, options: FileOptions, name: str) -> KeyPath:
    paths = list(_leaves(schema))
    check_new_column(options.output_column, schema.names, name)
    return paths[choose_column(options.column, [".".join(path) for path in paths], name)]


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


def _by_batch(translated: Translated) -> Iterator[tuple[Any, list[str | None]]]:
    texts: list[str | None] = []
    for record, translation in translated:
        texts.append(translation)
        if len(texts) == len(record.rest):
            yield record.rest, texts
            texts = []


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _delimited(values: Any, delimiter: str) -> str:
    texts = (
        _json(v) if isinstance(v, list | dict) else "" if v is None else str(v) for v in values
    )
    return delimiter.join(as_cell(text, delimiter) for text in texts) + "\n"
