"""A translation memory for one language: sentences that were translated, or corrected, before."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain
from typing import Any

from t5spec.text.prepare.spans import plain

# A document's inline codes are numbered through a paragraph, and in here through a sentence.
CODE = re.compile(r"(?<=<)\d+(?=/?>)|(?<=</)\d+(?=>)")
_END = 16  # characters; a sentence that changed a little has one of its two ends intact
_MOST_CANDIDATES = 20
_LEAST_LIKENESS = 0.6  # as a share of the words


class Memory:
    def __init__(self) -> None:
        self.fresh: dict[str, str] = {}  # learnt, and not yet stored
        self._known: dict[str, str] = {}

    def replace(self, rows: Iterable[tuple[str, str]]) -> None:
        """Of two rows with one source, the later counts."""
        self._known = {_key(source): text for source, text in rows}
        self.fresh = {
            source: text for source, text in self.fresh.items() if source not in self._known
        }
        self._known |= self.fresh
        vars(self).pop("_by_ends", None)

    def recall(self, source: str) -> str | None:
        numbers = _numbers(source)
        text = self._known.get(_key(_renumbered(source, numbers)))
        return text and _renumbered(text, {ours: theirs for theirs, ours in numbers.items()})

    def nearest(self, source: str) -> str | None:
        """The translation of a sentence that differs only a little."""
        numbers = _numbers(source)
        key = _key(_renumbered(source, numbers))
        matcher = SequenceMatcher(b=key.split(), autojunk=False)

        def likeness(other: str) -> float:
            matcher.set_seq1(other.split())
            return matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0

        groups = (self._by_ends.get(end, [])[-_MOST_CANDIDATES:] for end in _ends(key))
        best = max(chain(*groups), key=likeness, default=None)
        if best is None or likeness(best) < _LEAST_LIKENESS:
            return None
        return _renumbered(self._known[best], {ours: theirs for theirs, ours in numbers.items()})

    def learn(self, sentences: Iterable[Mapping[str, Any]]) -> None:
        """Each has `source`, `text` and `warnings`. One with a warning isn't learnt."""
        for sentence in sentences:
            numbers = _numbers(sentence["source"])
            key = _key(_renumbered(sentence["source"], numbers))
            if not (sentence["warnings"] or key in self._known):
                self._known[key] = self.fresh[key] = _renumbered(sentence["text"], numbers)
                for end in _ends(key) if "_by_ends" in vars(self) else ():
                    self._by_ends[end].append(key)

    @cached_property
    def _by_ends(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for source in list(self._known):
            for end in _ends(source):
                groups[end].append(source)
        return groups


def _key(source: str) -> str:
    source = source if source.isascii() else plain(unicodedata.normalize("NFC", source))
    return " ".join(source.split())


def _ends(source: str) -> tuple[str, str]:
    return source[:_END], source[-_END:]


def _numbers(source: str) -> dict[str, str]:
    return {old: str(new) for new, old in enumerate(dict.fromkeys(CODE.findall(source)), 1)}


def _renumbered(text: str, numbers: Mapping[str, str]) -> str:
    return CODE.sub(lambda match: numbers.get(match[0], match[0]), text) if numbers else text
