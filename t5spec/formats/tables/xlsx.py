"""Excel workbooks. One sheet gains a column for each that is translated, and all else stays."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import BinaryIO, NamedTuple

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
from t5spec.formats.splicing.manuscript import Manuscript
from t5spec.formats.splicing.package import Package
from t5spec.formats.splicing.xml import Element
from t5spec.formats.tables.header import SAMPLE_ROWS, Row, find_header, remark_on
from t5spec.formats.textfile import TextFile, UnwritableError

_MOST_COLUMNS, _LONGEST_CELL = 16_384, 32_767  # Excel's


class _Line(NamedTuple):
    number: int
    element: Element
    cells: dict[int, Element]  # by their columns, from 0


class Workbook:
    _manuscript: Manuscript
    _lines: list[_Line]
    _path: str
    _header_number: int

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self._file, self._reading = file, reading
        self._package = package = Package(file, "xlsx")
        book = package.read(main := package.main_part())[1]
        related = package.related(main)
        shared = (
            package.read(path)[1] for kind, path in related.values() if kind == "sharedStrings"
        )
        self._strings = [_string(each) for table in shared for each in table.children]
        listing = sorted(
            book.descendants("sheet"), key=lambda s: (s.get("state") or "visible") != "visible"
        )
        targets = {sheet.get("name") or "": related.get(sheet.get("id") or "") for sheet in listing}
        sheets = {
            name: each[1] for name, each in targets.items() if each and each[0] == "worksheet"
        }
        if wanted := reading.options.sheet:
            if not (found := match_name(wanted, names := list(sheets))):
                raise OptionError(
                    f"{file.name} has the sheets {listed(names)}; name one as `sheet`"
                )
            sheets = {names[found[0]]: sheets[names[found[0]]]}
        chosen = self._open_first(sheets)
        if len(sheets) > 1:
            file.remark(f"{file.name}: only {chosen!r} is translated; `sheet` chooses another")

    def turn_to(self, reading: Reading) -> None:
        reading.check_new(*self._header)
        self._reading = reading

    def records(self) -> Iterator[Record]:
        for line in self._lines:
            if line.number > self._header_number:
                texts = [self._text(line.cells.get(column)) for column in self._columns]
                yield from row_records(f"row {line.number}", texts, line)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        self._manuscript = Manuscript(self._manuscript.name, self._manuscript.text)
        self._package.edit(self._path, self._manuscript)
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
                problem = problem or error
        raise problem or T5SpecError(f"{self._file.name} is empty; give a table with a header")

    def _open(self, name: str, path: str) -> bool:
        self._manuscript, self._sheet = self._package.read(path)
        try:
            self._lines = list(_lines(self._sheet))
            filled = [line for line in self._lines if any(map(self._shown, line.cells.values()))]
        except (ValueError, IndexError):
            raise T5SpecError(f"{name} is damaged: a cell's address or string is wrong") from None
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
            _column(e.attributes.get("ref", "").rpartition(":")[2])
            for e in self._sheet.descendants("mergeCell")
        )
        self._header_number, self._first_new = header.line, max([*used, *merged]) + 1
        if self._first_new + len(self._columns) > _MOST_COLUMNS:
            raise T5SpecError(f"{name} has no room for another column")
        self._path, self._header = path, (header.cells, name)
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
            return _string(inline)
        value = stored.text if (stored := cell.child("v")) else ""
        if value and cell.get("t") == "s":
            return self._strings[int(value)]
        return value or ("=" if cell.child("f") else "")

    def _add_cells(self, line: _Line, texts: Sequence[str | None]) -> None:
        """As inline strings, which no spreadsheet takes for formulas."""
        p, manuscript = line.element.prefix, self._manuscript
        for column, (source, text) in enumerate(
            zip(self._columns, texts, strict=True), self._first_new
        ):
            if not text:
                continue
            if len(text) > _LONGEST_CELL:
                raise UnwritableError(
                    f"{self._file.name}, row {line.number}: the translation overfills a cell"
                )
            own = line.cells[source].get("s") or ""
            style = f' s="{own}"' if own.isdigit() else ""
            words = re.sub(
                r"_(?=x[\da-fA-F]{4}_)|[\0-\b\v-\x1f]", lambda m: f"_x{ord(m[0]):04X}_", text
            )
            cell = (
                f'<{p}c r="{_letters(column)}{line.number}"{style} t="inlineStr"><{p}is>'
                f'<{p}t xml:space="preserve">{xml.escape(words)}</{p}t></{p}is></{p}c>'
            )
            end = max(each.end for index, each in line.cells.items() if index <= column)
            start = line.cells[column].start if column in line.cells else end  # an empty one goes
            manuscript.splice(start, end, partial(str, cell))
        if any(texts):
            tag = xml.start_tag(manuscript, line.element, {"spans": None})
            manuscript.splice(line.element.start, line.element.inner_start, lambda: tag)

    def _widen(self) -> None:
        """The sheet's stated size takes in the new columns, and each is as wide as its source."""
        manuscript, last = self._manuscript, self._first_new + len(self._columns) - 1
        if dimension := self._sheet.child("dimension"):
            first, _, corner = dimension.attributes.get("ref", "A1").partition(":")
            bottom = max(line.number for line in self._lines)
            ref = f"{first}:{_letters(max(last, _column(corner)))}{bottom}"
            tag = xml.start_tag(manuscript, dimension, {"ref": xml.escape(ref)})
            manuscript.splice(dimension.start, dimension.inner_start, lambda: tag)
        if not (widths := self._sheet.child("cols")):
            return
        bounds = {
            each: [int(each.get(key) or 0) for key in ("min", "max")] for each in widths.children
        }
        if any(high > self._first_new for _, high in bounds.values()):
            return
        added = []
        for new, source in enumerate(self._columns, self._first_new + 1):
            changes = {"min": str(new), "max": str(new), "hidden": None}
            own = (each for each, (low, high) in bounds.items() if low <= source + 1 <= high)
            added += [xml.start_tag(manuscript, each, changes).rstrip("/>") + "/>" for each in own]
        manuscript.splice(widths.inner_end, widths.inner_end, lambda: "".join(added))


def _lines(sheet: Element) -> Iterator[_Line]:
    number = 0
    for row in data.children if (data := sheet.child("sheetData")) else ():
        number, column, cells = int(row.get("r") or number + 1), -1, {}
        for cell in (each for each in row.children if each.name == "c"):
            column = _column(address) if (address := cell.get("r")) else column + 1
            cells[column] = cell
        yield _Line(number, row, cells)


def _string(element: Element) -> str:
    """Without its phonetic guides."""
    text = "".join(
        e.text if e.name == "t" else _string(e) for e in element.children if e.name in ("t", "r")
    )
    if element.name == "r":
        return text
    return re.sub(r"_x((?![dD][89a-fA-F])[\da-fA-F]{4})_", lambda m: chr(int(m[1], 16)), text)


def _column(address: str) -> int:
    letters = re.sub("[^A-Z]", "", address.upper())[:3]
    return sum((ord(letter) - 64) * 26**i for i, letter in enumerate(letters[::-1])) - 1


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)
