"""Excel workbooks. One sheet gains a column for each that is translated, and all else stays."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import BinaryIO

from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.base import (
    ColumnError,
    Reading,
    Record,
    Translated,
    by_row,
    listed,
    match_name,
    row_records,
)
from t5spec.formats.splicing import xml
from t5spec.formats.splicing.buffer import SourceBuffer
from t5spec.formats.splicing.package import Package
from t5spec.formats.splicing.xml import Element
from t5spec.formats.tables.header import SAMPLE_ROWS, Row, find_header, remark_on
from t5spec.formats.tables.xlsx_cells import (
    Line,
    check_fits,
    damage_refused,
    lines_of,
    sheets_of,
    string_of,
    written_string,
)
from t5spec.formats.tables.xlsx_layout import Area, column_of, letters_of, widen_sheet, widen_table
from t5spec.formats.textfile import TextFile

_MOST_COLUMNS = 16_384  # Excel's


class Workbook:
    _buffer: SourceBuffer
    _lines: list[Line]
    _path: str
    _header_number: int

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self._file, self._reading = file, reading
        self._package = package = Package(file, "xlsx")
        book = package.read(main := package.main_part())[1]
        shared = map(package.text_of, package.related_parts(main, "sharedStrings"))
        self._strings = [string_of(each) for part in shared for each in xml.outermost(part, "si")]
        sheets = sheets_of(package, book)
        self._sheet_names = list(sheets)
        if wanted := reading.options.sheet:
            if not (found := match_name(wanted, names := list(sheets))):
                raise OptionError(
                    f"{file.name} has the sheets {listed(names)}; name one as `sheet`"
                )
            sheets = {names[found[0]]: sheets[names[found[0]]]}
        chosen = self._open_first(sheets)
        if len(sheets) > 1:
            file.remark(
                f"{file.name}: only {chosen!r} is translated; `sheet` chooses another, and "
                "`format` workbook translates all in place"
            )

    def set_target(self, reading: Reading) -> None:
        reading.check_new(*self._header)
        self._reading = reading

    def records(self) -> Iterator[Record]:
        for line in self._lines:
            if line.number > self._header_number and line.number not in self._foreign_rows:
                texts = [self._text(line.cells.get(column)) for column in self._columns]
                yield from row_records(f"row {line.number}", texts, line)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        self._buffer = SourceBuffer(self._buffer.name, self._buffer.text)
        self._package.edit(self._path, self._buffer)
        rows = [(record.rest, texts) for record, texts in by_row(translated)]
        for line in self._lines:
            if line.number == self._header_number:
                self._add_cells(line, self._reading.new_columns)
        for line, texts in rows:
            self._add_cells(line, texts)
        self._widen()
        self._package.write(out)

    def _open_first(self, sheets: dict[str, str]) -> str:
        """The first that has the columns."""
        problem: T5SpecError | None = None
        for name, path in sheets.items():
            try:
                if self._open(f"{self._file.name}, sheet {name!r}", path):
                    return name
            except ColumnError as error:
                error.sheets = [name, *(each for each in self._sheet_names if each != name)]
                problem = problem or error
        raise problem or T5SpecError(f"{self._file.name} is empty; give a table with a header")

    def _open(self, name: str, path: str) -> bool:
        self._buffer, self._sheet = self._package.read(path)
        with damage_refused(name):
            self._lines = list(lines_of(self._sheet))
            filled = [line for line in self._lines if any(map(self._shown, line.cells.values()))]
        if not filled:
            return False
        used = {i for line in filled for i, cell in line.cells.items() if self._shown(cell)}
        options = self._reading.options
        columns = range(0 if options.no_header else min(used), max(used) + 1)
        rows = [
            Row(line.number, [self._shown(line.cells.get(column)) for column in columns])
            for line in islice(filled, SAMPLE_ROWS)
        ]
        header = Row(0, [str(column + 1) for column in columns])
        if not options.no_header:
            header = find_header(rows, self._reading.columns[0]) or header
        self._columns = [columns[index] for index in self._reading.choose(header.cells, name)]
        if header.line and (remark := remark_on(header, rows, self._reading.columns[0], "row")):
            self._file.remark(f"{name}: {remark}")
        merged = (
            column_of(e.attributes.get("ref", "").rpartition(":")[2])
            for e in self._sheet.descendants("mergeCell")
        )
        self._header_number, self._first_new = header.line, max([*used, *merged]) + 1
        if self._first_new + len(self._columns) > _MOST_COLUMNS:
            raise T5SpecError(f"{name} has no room for another column")
        self._path, self._header = path, (header.cells, name)
        self._sort_tables(name)
        return True

    def _text(self, cell: Element | None) -> str | None:
        """None for a formula, a number or a date."""
        if cell is None or cell.child("f"):
            return None
        return self._shown(cell) or None if cell.get("t") in ("s", "str", "inlineStr") else None

    def _shown(self, cell: Element | None) -> str:
        if cell is None:
            return ""
        if inline := cell.child("is"):
            return string_of(inline)
        value = stored.text if (stored := cell.child("v")) else ""
        if value and cell.get("t") == "s":
            return self._strings[int(value)]
        return value or ("=" if cell.child("f") else "")

    def _add_cells(self, line: Line, texts: Sequence[str | None]) -> None:
        """As inline strings, which no spreadsheet takes for formulas."""
        p, buffer = line.element.prefix, self._buffer
        for column, (source, text) in enumerate(
            zip(self._columns, texts, strict=True), self._first_new
        ):
            if not text:
                continue
            check_fits(text, f"{self._file.name}, row {line.number}")
            own = line.cells[source].get("s") or ""
            style = f' s="{own}"' if own.isdigit() else ""
            cell = (
                f'<{p}c r="{letters_of(column)}{line.number}"{style} t="inlineStr">'
                f"<{p}is>{written_string(text, p)}</{p}is></{p}c>"
            )
            end = max(each.end for index, each in line.cells.items() if index <= column)
            start = line.cells[column].start if column in line.cells else end  # an empty one goes
            buffer.splice(start, end, partial(str, cell))
        if any(texts):
            tag = xml.start_tag(buffer, line.element, {"spans": None})
            buffer.splice(line.element.start, line.element.inner_start, lambda: tag)

    def _widen(self) -> None:
        new = range(self._first_new, self._first_new + len(self._columns))
        bottom = max(line.number for line in self._lines)
        widen_sheet(self._buffer, self._sheet, new, self._columns, bottom)
        if self._table:
            self._package.edit(self._table, (part := self._package.read(self._table))[0])
            widen_table(*part, new, self._reading.new_columns)

    def _sort_tables(self, name: str) -> None:
        """Only the table that has the header is translated, since another has other columns."""
        self._table, self._foreign_rows = "", set[int]()
        for path in self._package.related_parts(self._path, "table"):
            table = self._package.read(path)[1]
            (columns, rows), title = Area.of(table), table.get("displayName")
            if not any(column in columns for column in self._columns):
                continue
            if rows.start > self._header_number > 0 and table.get("headerRowCount") != "0":
                self._foreign_rows.update(n for n, *_ in self._lines if n in rows)
                self._file.remark(
                    f"{name}: the table {title!r} has a header of its own, and is left as it is; "
                    "move it to another sheet"
                )
            elif rows.start == self._header_number and columns.stop == self._first_new:
                self._table = path
            else:
                self._file.remark(
                    f"{name}: the translations lie outside the table {title!r}, so sorting that "
                    "would part them from their rows"
                )
