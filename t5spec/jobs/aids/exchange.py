"""Brings people's translations into a memory, and takes a memory out as TMX."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from t5spec.atomic import check_writable, locked, write_atomically
from t5spec.errors import OptionError
from t5spec.formats.base import Author, Pair
from t5spec.formats.catalogues.tmx import write_tmx
from t5spec.formats.registry import check_own_table
from t5spec.jobs.aids.memory_file import is_in
from t5spec.jobs.aids.memory_table import MemoryTable
from t5spec.jobs.aids.pairs import read_pairs
from t5spec.jobs.conflicts import PathConflicts
from t5spec.text.languages.tags import find_code, language_code, language_tag
from t5spec.text.memory import key_of

_Key = tuple[str, str, str]


class Imported(NamedTuple):
    n_added: int
    n_known: int
    n_unchecked: int
    n_disputed: int  # sources with several translations, of which the commonest was taken
    n_overruled: int  # rows of a person's that an added one now outranks


def import_pairs(
    memory: Path, paths: Sequence[Path], source: str | None, target: str | None
) -> Imported:
    check_own_table(memory, "memory")
    check_writable(memory)
    conflicts = PathConflicts()
    for path in paths:
        conflicts.reads(path, "the input")
    conflicts.writes(memory, "the `memory`")
    versions, n_unchecked = defaultdict[_Key, Counter[Pair]](Counter), 0
    for pair in read_pairs(paths, source, target):
        if pair.author is Author.UNCHECKED:
            n_unchecked += 1
        else:
            versions[_key(pair)][pair] += 1
    chosen = {key: own.most_common(1)[0][0] for key, own in versions.items()}
    table = MemoryTable(memory)
    with locked(memory.resolve().parent):
        while True:  # until no editor saves meanwhile
            known = _in_force(table.pairs(), source or "en")
            if table.is_doubtful:
                raise OptionError(f"the `memory` {memory} isn't Unicode; save it as UTF-8 first")
            fresh = {key: pair for key, pair in chosen.items() if _adds(pair, known.get(key))}
            if not fresh or table.append(fresh.values(), upgrades=True):
                break
    n_disputed = sum(len({pair.text for pair in own}) > 1 for own in versions.values())
    n_overruled = sum(key in known and known[key].author is Author.PERSON for key in fresh)
    return Imported(len(fresh), len(chosen) - len(fresh), n_unchecked, n_disputed, n_overruled)


def export_pairs(memory: Path, output: Path, source: str | None, target: str | None) -> int:
    """Returns how many. A row that names no source language is taken to be in `source`."""
    if not memory.is_file():
        raise OptionError(f"there is no file {memory}; check the `memory`")
    check_own_table(memory, "memory")
    conflicts = PathConflicts()
    conflicts.reads(memory, "the `memory`")
    conflicts.writes(output, "the `output`")
    source, target = (each and language_code(each, with_script=True) for each in (source, target))
    pairs = [
        pair._replace(source_language=origin, language=language)
        for (origin, language, _), pair in _in_force(
            MemoryTable(memory).pairs(), source or "en"
        ).items()
        if find_code(origin)
        and find_code(language)
        and is_in(origin, source or "")
        and is_in(language, target or "")
    ]
    with write_atomically(output, like=memory) as file:
        write_tmx(file, pairs)
    return len(pairs)


def _in_force(pairs: Iterable[Pair], source: str) -> dict[_Key, Pair]:
    named = (pair._replace(source_language=pair.source_language or source) for pair in pairs)
    # Of two with one source the later counts, so a person's come after all of ours.
    ranked = sorted(named, key=lambda pair: pair.author is not Author.MODEL)
    return {_key(pair): pair for pair in ranked}


def _key(pair: Pair) -> _Key:
    return language_tag(pair.source_language), language_tag(pair.language), key_of(pair.source)


def _adds(pair: Pair, known: Pair | None) -> bool:
    """A person's word for what the model wrote is worth a row too."""
    is_confirmed = known and known.text == pair.text and known.author is Author.PERSON
    return not known or (pair.author is Author.PERSON and not is_confirmed)
