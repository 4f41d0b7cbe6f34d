"""A translation memory's file, which people edit. docs/memory.md describes its formats."""

import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from t5spec.atomic import write_atomically
from t5spec.checkpoint.fingerprint import state_of
from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.base import Author, Pair, listed, match_name
from t5spec.formats.registry import format_of
from t5spec.formats.tables.cells import Cells, unguarded
from t5spec.jobs.aids.glossary_file import open_own_table, own_file, refuse_merged
from t5spec.text.languages.tags import find_code

COLUMNS = ("language", "source", "translation")
COLUMNS_OF_FORMAT_2 = ("source_language", "written_by")
MAX_MEMORY_BYTES = 500_000_000
ANY_LANGUAGE = "any"


class MemoryTable:
    """Rows are only ever added, so a person's order, notes and other columns stay."""

    _columns: list[int]  # where ours are among its own
    _width: int
    _is_empty: bool

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state: list[int] | None = None
        self._start_empty()

    @property
    def has_changed(self) -> bool:
        """Since it was read or added to."""
        return self._state_now() != self._state

    def pairs(self) -> Iterator[Pair]:
        state = self._state_now()
        self._start_empty()
        if state and self.path.stat().st_size > MAX_MEMORY_BYTES:
            raise T5SpecError(f"{self.path} is larger than {MAX_MEMORY_BYTES:,} bytes; split it")
        if state and any(line.strip() for line in own_file(self.path).lines()):
            yield from self._pairs()
        self._state = state

    def append(self, pairs: Iterable[Pair], *, upgrades: bool = False) -> bool:
        """False, with the file left alone, if it has changed since it was read.

        One of format 1 stays so, unless this `upgrades` it.
        """
        cells, line, is_same = Cells(self._delimiter), "\n", False
        lines = (
            [cells.row(COLUMNS + COLUMNS_OF_FORMAT_2)]
            if self._is_empty
            else own_file(self.path).lines()
        )
        columns, width = self._columns, self._width
        if upgrades and len(columns) == len(COLUMNS):
            lines, columns, width = self._upgraded(), [*columns, width, width + 1], width + 2

        def is_wanted() -> bool:
            nonlocal is_same
            return (is_same := not self.has_changed)

        with write_atomically(self.path, is_locked=True, is_wanted=is_wanted) as file:
            file.write("\ufeff".encode())
            for line in lines:
                file.write((line.rstrip("\r\n") + "\n" if line.endswith("\r") else line).encode())
            file.write(b"" if line.endswith(("\n", "\r")) else b"\n")
            for origin, language, source, text, author in pairs:
                own = language, source, text, origin, _signature(author, source, text)
                values = dict(zip(columns, own, strict=False))
                file.write(cells.row(map(values.get, range(width))).encode())
        if is_same:
            self._state, self._is_empty = self._state_now(), False
            self._columns, self._width = columns, width
        return is_same

    def _start_empty(self) -> None:
        self._delimiter = "\t" if format_of(self.path) == "tsv" else ","
        self._width, self._columns, self._is_empty = 5, list(range(5)), True
        self.is_doubtful = False  # its encoding is a guess

    def _state_now(self) -> list[int] | None:
        return state_of(self.path) if self.path.exists() else None

    def _pairs(self) -> Iterator[Pair]:
        table = open_own_table(file := own_file(self.path), sample_lines=1)
        rows = (row for row in table.rows() if any(row.cells))
        header = next(rows).cells
        if not is_memory(header):
            raise OptionError(
                f"the `memory` {self.path} has the columns {listed(header)}; its first row must "
                f"name {', '.join(COLUMNS)}"
            )
        self._delimiter, self._width, self._is_empty = table.dialect.delimiter, len(header), False
        names = COLUMNS + (COLUMNS_OF_FORMAT_2 if is_memory(header, COLUMNS_OF_FORMAT_2) else ())
        self._columns = [match_name(name, header)[0] for name in names]
        for row in rows:
            refuse_merged(row, self._columns[:3], self._delimiter, self.path, self._has_language)
            if any(row.cells[self._width :]):
                raise T5SpecError(
                    f"{self.path}, line {row.line} has more cells than the table has columns; "
                    "quote a text that holds the delimiter"
                )
            pair = self._pair(row.cells)
            if not (pair.source and pair.text):
                continue
            if _names_a_task(pair.language) and _names_a_task(pair.source_language or "en"):
                yield pair
            else:
                name = pair.source_language if _names_a_task(pair.language) else pair.language
                problem = f"{name!r:.40} is no language, so that row isn't used; give a code"
                file.remark(f"{self.path}, line {row.line}: {problem} such as de", "language")
        self.is_doubtful = file.is_legacy

    def _pair(self, cells: list[str]) -> Pair:
        language, source, text, *rest = (
            cells[i].strip() if i < len(cells) else "" for i in self._columns
        )
        source, text = unguarded(source), unguarded(text)
        if not rest:
            return Pair("", language, source, text, Author.UNKNOWN)
        signed = (
            a for a in (Author.MODEL, Author.UNKNOWN) if rest[1] == _signature(a, source, text)
        )
        return Pair(rest[0], language, source, text, next(signed, Author.PERSON))

    def _has_language(self, cells: list[str]) -> bool:
        name = cells[self._columns[0]].strip()
        return name == ANY_LANGUAGE or name.endswith(":") or bool(find_code(name))

    def _upgraded(self) -> Iterator[str]:
        """Its rows are signed too, so that a later edit shows."""
        is_header, delimiter = True, self._delimiter
        for _, cells, written in open_own_table(own_file(self.path), sample_lines=1).rows():
            if not any(cells):
                yield f"{written}\n"
                continue
            _, _, source, text, _ = self._pair(cells)
            added = (
                COLUMNS_OF_FORMAT_2 if is_header else ("", _signature(Author.UNKNOWN, source, text))
            )
            for _ in cells[self._width :]:
                written = written[: written.rindex(delimiter)]
            yield delimiter.join([written, *[""] * (self._width - len(cells)), *added]) + "\n"
            is_header = False


def is_memory(header: list[str], columns: tuple[str, ...] = COLUMNS) -> bool:
    return all(len(match_name(name, header)) == 1 for name in columns)


def _signature(author: Author, source: str, text: str) -> str:
    """With a checksum, which an edit of the row undoes."""
    words = " ".join(f"{source} {text}".split()).encode(errors="replace")
    return author.value if author is Author.PERSON else f"{author.value} {zlib.crc32(words):08x}"


@lru_cache(256)
def _names_a_task(language: str) -> bool:
    is_prefix = not language.replace("-", "").replace("_", "").isalpha()
    return bool(language) and (is_prefix or language == ANY_LANGUAGE or bool(find_code(language)))
