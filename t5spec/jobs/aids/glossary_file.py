"""Reads a glossary: a table of terms and their translations, as people export it."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import regex

from t5spec.errors import OptionError, T5SpecError, naming
from t5spec.formats.base import FileOptions, Reading, listed
from t5spec.formats.registry import check_own_table, format_of
from t5spec.formats.tables.delimited import Delimited
from t5spec.formats.tables.header import Row
from t5spec.formats.textfile import TextFile
from t5spec.text.glossary import Glossary
from t5spec.text.languages.tags import find_code, language_name

MAX_TERMS = 200_000
_MOST_TITLES = 10
_SAMPLE_LINES = 200

_SOURCE = regex.compile(
    r"(?i)\W*(?:source|src|original|term|word|phrase)s?(?:[\W_](?:term|text))?\W*"
)
_TARGET = regex.compile(r"(?i)\W*(?:target|tgt|trg|translat(?:ion|ed))s?(?:[\W_](?:term|text))?\W*")
_ROLE = regex.compile(r"(?i)source|target|translation|term|text")


class _Columns(NamedTuple):
    first_row: int
    columns: tuple[int, int]  # of the terms, and of their translations
    width: int


def read_glossary(path: Path, source: str | None, target: str | None) -> Glossary:
    if not path.is_file():
        raise OptionError(f"there is no file {path}; check the `glossary`")
    check_own_table(path, "glossary")
    table = open_own_table(own_file(path))
    rows = list(islice((row for row in table.rows() if row.n_filled), MAX_TERMS + 1))
    if len(rows) > MAX_TERMS:
        raise T5SpecError(f"{path} has more than {MAX_TERMS:,} rows; split it")
    layout = _layout(
        [[cell.strip() for cell in row.cells] for row in rows], source or "en", target, path
    )
    terms: dict[str, tuple[int, str]] = {}
    for row in rows[layout.first_row :]:
        refuse_merged(row, layout.columns, table.dialect.delimiter, path)
        line, cells = row.line, [cell.strip() for cell in row.cells]
        if any(cells[layout.width :]):
            raise T5SpecError(
                f"{path}, line {line} has more cells than the table has columns; quote a term "
                "that holds the delimiter"
            )
        term, translation = (cells[i] if i < len(cells) else "" for i in layout.columns)
        if translation and not term:
            raise T5SpecError(f"{path}, line {line} has no term for {translation!r:.40}; add it")
        if term and terms.setdefault(term, (line, translation))[1] != translation:
            raise T5SpecError(
                f"{path}, lines {terms[term][0]} and {line} translate {term!r:.40} differently; "
                "keep one"
            )
    with naming(str(path)):
        return Glossary({term: translation for term, (_, translation) in terms.items()})


def own_file(path: Path) -> TextFile:
    """The option `encoding` is the input's alone."""
    return TextFile(str(path), path, remedy="save it as UTF-8")


def open_own_table(file: TextFile, sample_lines: int = _SAMPLE_LINES) -> Delimited:
    """One that a person keeps for us, whose rows needn't be even."""
    kind = format_of(file.path)
    sample = list(islice(filter(str.strip, file.lines()), sample_lines))
    delimiter = max("\t;,|", key=lambda each: sum(each in line for line in sample))
    is_declared = "".join(sample[:1]).lower().startswith("sep=")
    options = FileOptions(kind, "1", delimiter=None if is_declared else delimiter, no_header=True)
    return Delimited(file, Reading(options))


def refuse_merged(
    row: Row,
    columns: Sequence[int],
    delimiter: str,
    path: Path,
    is_row: Callable[[list[str]], object] = bool,
) -> None:
    """A text may have a line break, but then what follows that doesn't look like a row."""
    has_break = any("\n" in cell for index, cell in enumerate(row.cells) if index in columns)
    following = (line.split(delimiter) for line in row.written.split("\n")[1:])
    if has_break and any(len(cells) > max(columns) and is_row(cells) for cells in following):
        raise T5SpecError(
            f"{path}, line {row.line} opens a quotation that takes in the next rows; mend its "
            "quotation marks"
        )


def _layout(rows: list[list[str]], source: str, target: str | None, path: Path) -> _Columns:
    """The first row that fills two cells is a header if it names both columns."""
    index, cells = next(
        ((i, row) for i, row in enumerate(rows) if sum(map(bool, row)) > 1), (0, [])
    )
    languages = [language_in(cell) for cell in cells]

    def named(language: str | None, role: regex.Pattern[str]) -> list[int]:
        same = [i for i, each in enumerate(languages) if language and each == language]
        return same or [i for i, cell in enumerate(cells) if role.fullmatch(cell)]

    ours, theirs = named(source, _SOURCE), named(target and find_code(target), _TARGET)
    if len(ours) == len(theirs) == 1 and index <= _MOST_TITLES:
        return _Columns(index + 1, (ours[0], theirs[0]), len(cells))
    names_others = (ours and any(languages[1:])) or (theirs and languages[0])
    if not any(cells[2:]) and not names_others:
        return _Columns(0, (0, 1), 2)
    into = language_name(target) if target else "translation"
    raise T5SpecError(
        f"{path} has the columns {listed(cells)}; its first row must name one "
        f"{language_name(source)} and one {into}"
    )


def language_in(heading: str) -> str | None:
    """Of `de`, `de-DE`, `German`, `German (de)` or `target_de`."""
    words = regex.findall(r"[\p{L}-]+", _ROLE.sub(" ", heading).replace("_", " "))
    return find_code(words[0]) if 1 <= len(words) <= 3 else None
