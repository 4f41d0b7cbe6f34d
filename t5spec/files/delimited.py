"""CSV and TSV. Each row is copied as it was written, and gains one cell."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from t5spec.errors import OptionError, T5SpecError
from t5spec.files.base import (
    FileOptions,
    Record,
    Translated,
    check_new_column,
    choose_column,
    match_name,
)
from t5spec.files.lines import MAX_RECORD_CHARACTERS, TextFile, without_end

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_FORMULA = re.compile(r"(?![-+]?[\d.,]+%?\Z|[-+]\Z)(?:\s*[-=+@＝＋－＠]|[\t\r])")


class _Row(NamedTuple):
    line: int
    cells: list[str]
    written: str


class _Dialect(NamedTuple):
    delimiter: str
    quoted: bool = True


class Delimited:
    def __init__(self, file: TextFile, options: FileOptions) -> None:
        self._file = file
        self._output_column = options.output_column
        usual = "\t" if options.format == "tsv" else ","
        delimiters = _named(options.delimiter) or usual + _DELIMITERS.replace(usual, "")
        samples = {d: self._sample(d) for d in delimiters}
        column = None if options.no_header else options.column
        headers = {d: _find_header(rows, column) for d, rows in samples.items()}
        delimiter = max(delimiters, key=lambda d: _fit(samples[d], headers[d], column))
        if not (header := headers[delimiter]):
            raise T5SpecError(f"{file.name} is empty; give a table with a header")
        self._dialect = _Dialect(delimiter, delimiter != "\t" or self._uses_quotes())
        self._header_line = 0 if options.no_header else header.line
        self.names = header.cells
        if options.no_header:
            self.names = [str(number) for number in range(1, len(header.cells) + 1)]
        self._column = choose_column(options.column, self.names, file.name)
        check_new_column(options.output_column, self.names, file.name)

    def records(self) -> Iterator[Record]:
        delimiter, width = self._dialect.delimiter, len(self.names)
        for line, cells, written in self._rows(self._dialect):
            place = f"line {line}"
            if line < self._header_line or not (written.strip() or len(cells) > 1):
                yield Record(place, None, (written, None))
            elif line == self._header_line:
                yield Record(place, None, (written, self._output_column))
            elif any(cells[width:]):
                raise OptionError(
                    f"{self._file.name}, {place} has {len(cells)} cells, but the table has {width} "
                    f"columns; quote cells that hold {delimiter!r}, or name another `delimiter`"
                )
            else:
                for _ in cells[width:]:
                    written = written[: written.rindex(delimiter)]
                missing = max(width - len(cells), 0)
                text = (cells + [""] * missing)[self._column]
                yield Record(place, text, (written + delimiter * missing, None))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells, titles and header included."""
        return ((row.line, row.cells) for row in self._rows(self._dialect))

    def write(self, out: BinaryIO, translated: Translated) -> None:
        for record, translation in translated:
            row, heading = record.rest
            if (cell := heading if translation is None else translation) is not None:
                row += self._dialect.delimiter + as_cell(cell, *self._dialect)
            out.write(f"{row}\n".encode())

    def _rows(self, dialect: _Dialect, strict: bool = True) -> Iterator[_Row]:
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in self._file.lines():
                taken.append(line)
                yield line

        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
        reader = csv.reader(
            lines(),
            delimiter=dialect.delimiter,
            quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
            skipinitialspace=dialect.delimiter in ",;",
            strict=strict,
        )
        line = 1
        try:
            for cells in reader:
                yield _Row(line, cells, without_end("".join(taken)))
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            raise OptionError(
                f"{self._file.name}, line {line} isn't a valid row ({error}); mend its quotation "
                "marks, or name another `delimiter`"
            ) from None

    def _sample(self, delimiter: str) -> list[_Row]:
        rows = self._rows(_Dialect(delimiter), strict=False)
        return list(islice((row for row in rows if "".join(row.cells).strip()), _SAMPLE_ROWS))

    def _uses_quotes(self) -> bool:
        """Spreadsheets quote the cells of a TSV file. In corpora, a quotation mark is just text."""
        widths = {len(row.cells) for row in self._rows(_Dialect("\t", False)) if row.cells}
        with suppress(OptionError):
            rows = self._rows(_Dialect("\t"))
            return len(widths) > 1 or not any("\n" in row.written for row in rows)
        return False


def as_cell(text: str, delimiter: str = ",", quoted: bool = True) -> str:
    """Quoted if need be, and marked as text if a spreadsheet would run it."""
    if _FORMULA.match(text if quoted else text.lstrip('"')):
        text = f"'{text}"
    if quoted and (
        set(text) & {*_DELIMITERS.replace(",", ""), delimiter, *'"\n\r'} or text[:1] == " "
    ):
        return '"' + text.replace('"', '""') + '"'
    return text


def _named(delimiter: str | None) -> str | None:
    delimiter = {"tab": "\t", r"\t": "\t"}.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise OptionError(f"`delimiter` must be one character or tab, not {delimiter!r:.20}")
    return delimiter


def _filled(row: _Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _find_header(rows: list[_Row], column: str | None) -> _Row | None:
    """The first row that names `column` and is no title, which fills one cell of several."""
    widths = Counter(min(_filled(row), 2) for row in rows)
    full = [row for row in rows if _filled(row) > 1] if widths[2] > widths[1] else []
    naming = (row for row in full + rows if column and match_name(column, row.cells))
    return next(naming, None) or next(iter(full + rows), None)


def _fit(rows: list[_Row], header: _Row | None, column: str | None) -> tuple[bool, bool, float]:
    """How well a delimiter explains a sample."""
    if header is None:
        return False, False, 0
    body = [row for row in rows if row.line >= header.line]
    even = sum(len(row.cells) == len(header.cells) for row in body) / len(rows)
    return bool(column and match_name(column, header.cells)), len(header.cells) > 1, even
