"""Reads translations that exist already, from whatever files people keep them in."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.base import ColumnError, FileOptions, Pair, Reading, by_row, listed
from t5spec.formats.catalogues.po import Catalogue
from t5spec.formats.catalogues.tmx import Tmx
from t5spec.formats.catalogues.xliff import Xliff
from t5spec.formats.opening import open_input
from t5spec.formats.registry import FORMATS, format_of, suffix_of
from t5spec.formats.revisable import Keyed
from t5spec.formats.tables.cells import unguarded
from t5spec.jobs.aids.glossary_file import language_in, open_own_table, own_file, refuse_merged
from t5spec.jobs.aids.memory_file import is_in
from t5spec.jobs.aids.memory_table import MemoryTable, is_memory
from t5spec.text.languages.tags import find_code, language_code, language_name
from t5spec.text.languages.tasks import Task

_MOST_TITLES = 10
_COPIED_WORDS = 3  # a text this long that its translation repeats is still to be translated


def read_pairs(paths: Sequence[Path], source: str | None, target: str | None) -> Iterator[Pair]:
    """Those from `source` into `target`, where these are given. Each names both its languages.

    Of catalogues in one language, the first is the source of those after it.
    """
    source, target = (each and language_code(each, with_script=True) for each in (source, target))
    catalogues = [path for path in paths if format_of(path) == "json"]
    if len(catalogues) == 1:
        raise OptionError(f"{catalogues[0]} has one language; give its source first, and then it")
    for path in paths:
        if not path.is_file():
            raise T5SpecError(f"{path} is no file; check the path")
    for path in paths if not catalogues else (each for each in paths if each is not catalogues[0]):
        pairs = (
            _of_catalogues(catalogues[0], path) if path in catalogues else _of_file(path, source)
        )
        languages, is_empty = set(), True
        for origin, language, words, text, author in pairs:
            if not (words.strip() and text.strip()):
                continue
            if not (language := language if find_code(language) else target or ""):
                raise OptionError(f"{path} doesn't name its language; give it as `target`")
            languages.add(own := (origin if find_code(origin) else source or "en", language))
            if is_in(own[0], source or "") and is_in(language, target or ""):
                is_empty = False
                yield Pair(*own, words.strip(), text.strip(), author)
        if is_empty:
            found = listed(sorted(" into ".join(each) for each in languages))
            problem = f"has only translations from {found}" if found else "has no translations"
            raise OptionError(f"{path} {problem}; check the file, `source` and `target`")


def _of_file(path: Path, source: str | None) -> Iterator[Pair]:
    file, kind = own_file(path), format_of(path)
    reading = Reading(FileOptions(kind))
    if suffix_of(path) == "tmx":
        return Tmx(file, reading).pairs(source)
    if kind in ("po", "xliff"):
        return (Catalogue if kind == "po" else Xliff)(file, reading).pairs()
    if kind in ("csv", "tsv", "txt"):
        return _of_delimited(path, source or "en")
    if kind and FORMATS[kind].is_table:
        return _of_table(path, source or "en")
    raise T5SpecError(
        f"can't take translations from {path}; give TMX, PO, XLIFF, a table with a column for "
        "each language, or two JSON catalogues"
    )


def _of_catalogues(source: Path, path: Path) -> Iterator[Pair]:
    def messages(own: Path) -> dict[str, str]:
        contents = open_input(own_file(own), own, Reading(FileOptions(), Task())).contents
        if not isinstance(contents, Keyed):
            raise T5SpecError(f"{own} holds records, and no messages; save it as CSV")
        return {
            each.key: each.text for each in contents.messages() if each.is_done and each.is_text
        }

    ours, theirs = messages(source), messages(path)
    if ours.keys().isdisjoint(theirs):
        raise T5SpecError(f"{path} has none of the keys of {source}; give two of one catalogue")
    languages = _language_of(source), _language_of(path)
    for key, words in ours.items():
        text = theirs.get(key, "")
        if text != words or len(words.split()) < _COPIED_WORDS:
            yield Pair(*languages, words, text)


def _language_of(path: Path) -> str:
    """As in `de.json`, `app_de.arb`, `pt-BR.json` or `de/messages.json`."""
    tag = r"(?:^|[._-])([a-z]{2}(?:[_-](?:[A-Z]{2}|[A-Z][a-z]{3}))?)$"
    found = (re.search(tag, name) for name in (path.stem, path.absolute().parent.name))
    return next((each[1] for each in found if each and find_code(each[1])), "")


def _of_delimited(path: Path, source: str) -> Iterator[Pair]:
    table = open_own_table(own_file(path), sample_lines=_MOST_TITLES)
    rows = (row for row in table.rows() if row.n_filled)
    header = next((row.cells for row in rows if row.n_filled > 1), [])
    if is_memory(header):
        yield from MemoryTable(path).pairs()
        return
    languages = _languages(header, source, path)
    for row in rows:
        refuse_merged(
            row,
            list(languages),
            table.dialect.delimiter,
            path,
            lambda cells: (
                len(cells) == len(header) and '"' not in cells[0] and not cells[1].startswith(" ")
            ),
        )
        if any(row.cells[len(header) :]):
            raise T5SpecError(
                f"{path}, line {row.line} has more cells than the table has columns; quote a text "
                "that holds the delimiter"
            )
        cells = row.cells + [""] * len(header)
        yield from _of_row(list(languages.values()), [unguarded(cells[i]) for i in languages])


def _of_table(path: Path, source: str) -> Iterator[Pair]:
    def opened(columns: list[str] | None) -> Iterator[list[str | None]]:
        records = open_input(own_file(path), path, Reading(FileOptions(columns=columns))).records()
        return (cells for _, cells in by_row((each, each.words) for each in records))

    try:
        names = [str(next(opened(None), ""))]
    except ColumnError as error:  # which is how a table tells its columns
        names = list(error.names)
    languages = _languages(names, source, path)
    for cells in opened([names[index] for index in languages]):
        yield from _of_row(list(languages.values()), cells)


def _of_row(languages: list[str], cells: Sequence[str | None]) -> Iterator[Pair]:
    for language, text in zip(languages[1:], cells[1:], strict=True):
        yield Pair(languages[0], language, cells[0] or "", text or "")


def _languages(header: Sequence[str], source: str, path: Path) -> dict[int, str]:
    """By their columns, with the source first. A column named id isn't in Indonesian."""
    names = (name.rpartition(".")[2].strip() for name in header)
    named = {
        index: name
        if re.fullmatch(r"[a-z]{2}[_-]\w{2,4}", name) and find_code(name)
        else language_in(name) or ""
        for index, name in enumerate(names)
        if name.lower() not in ("id", "no", "nr", "key", "ref", "tag", "src", "to")
    }
    ours = [index for index, name in named.items() if name and is_in(name, source)]
    theirs = {index: name for index, name in named.items() if name and index not in ours}
    if len(ours) != 1 or not theirs:
        found = f"the columns {listed(header)}" if header[1:] else "fewer than two columns"
        raise OptionError(
            f"{path} has {found}; its header must name their languages, as "
            f"en and de do, with one in {language_name(source)} or another `source`"
        )
    return {ours[0]: named[ours[0]], **theirs}
