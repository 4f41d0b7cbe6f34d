"""Reads a glossary: a table of terms and their translations, as people export it."""

from collections.abc import Sequence
from pathlib import Path

import regex

from t5spec.errors import OptionError, T5SpecError, naming
from t5spec.files.base import FileOptions, listed
from t5spec.files.delimited import Delimited
from t5spec.files.inputs import format_of
from t5spec.files.lines import TextFile
from t5spec.text.glossary import Glossary
from t5spec.text.languages import find_code, language_name

MAX_TERMS = 200_000

_SOURCE = regex.compile(
    r"(?i)\W*(?:source|src|original|term|word|phrase)s?(?:[\W_](?:term|text))?\W*"
)
_TARGET = regex.compile(r"(?i)\W*(?:target|tgt|trg|translat(?:ion|ed))s?(?:[\W_](?:term|text))?\W*")
_ROLE = regex.compile(r"(?i)source|target|translation|term|text")


def read_glossary(path: Path, source: str | None, target: str | None) -> Glossary:
    if not path.is_file():
        raise OptionError(f"there is no file {path}; check the `glossary`")
    if (kind := format_of(path)) not in ("csv", "tsv", "txt", None):
        raise OptionError(f"the `glossary` {path} is {kind}; save it as CSV or TSV")
    file, options = TextFile(str(path), path), FileOptions(kind, column="1", no_header=True)
    table = Delimited(file, options)
    rows = ((line, [cell.strip() for cell in cells]) for line, cells in table.rows())
    terms: dict[str, tuple[int, str]] = {}
    columns = None
    for line, cells in rows:
        if columns is None and any(cells):
            columns, is_header = _columns(cells, source or "en", target, path)
            width = len(cells)
            if is_header:
                continue
        if not columns or not any(cells):
            continue
        if any(cells[max(width, 2) :]):
            raise T5SpecError(
                f"{path}, line {line} has more cells than the first row; quote a term that holds "
                "the delimiter"
            )
        term, translation = (cells[index] if index < len(cells) else "" for index in columns)
        if translation and not term:
            raise T5SpecError(f"{path}, line {line} has no term for {translation!r:.40}; add it")
        if term and terms.setdefault(term, (line, translation))[1] != translation:
            raise T5SpecError(
                f"{path}, lines {terms[term][0]} and {line} translate {term!r:.40} differently; "
                "keep one"
            )
        if len(terms) > MAX_TERMS:
            raise T5SpecError(f"{path} has more than {MAX_TERMS:,} terms; split it")
    with naming(str(path)):
        return Glossary({term: translation for term, (_, translation) in terms.items()})


def _columns(
    cells: Sequence[str], source: str, target: str | None, path: Path
) -> tuple[tuple[int, int], bool]:
    """Those of the terms and of their translations, and whether this first row is a header."""
    languages = [_language(cell) for cell in cells]

    def named(language: str | None, role: regex.Pattern[str]) -> list[int]:
        same = [i for i, each in enumerate(languages) if language and each == language]
        return same or [i for i, cell in enumerate(cells) if role.fullmatch(cell)]

    ours, theirs = named(source, _SOURCE), named(target and find_code(target), _TARGET)
    if len(ours) == len(theirs) == 1:
        return (ours[0], theirs[0]), True
    filled = len("\0".join(cells).rstrip("\0").split("\0"))
    if ours and filled == 1:  # a list of terms that all stay
        return (ours[0], len(cells)), True
    if filled <= 2 and not (ours and any(languages[1:])) and not (theirs and languages[0]):
        return (0, 1), False
    into = language_name(target) if target else "translation"
    raise T5SpecError(
        f"{path} has the columns {listed(cells)}; its first row must name one "
        f"{language_name(source)} and one {into}"
    )


def _language(heading: str) -> str | None:
    """Of `de`, `de-DE`, `German`, `German (de)` or `target_de`."""
    words = regex.findall(r"[\p{L}-]+", _ROLE.sub(" ", heading).replace("_", " "))
    return find_code(words[0]) if 1 <= len(words) <= 3 else None
