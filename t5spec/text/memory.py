"""A translation memory for one language: sentences that were translated, or corrected, before."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from t5spec.text.context.examples import Examples
from t5spec.text.prepare.normalising import plain

# A document's inline codes are numbered through a paragraph, and in here through a sentence.
CODE = re.compile(r"(?<=<)\d+(?=/?>)|(?<=</)\d+(?=>)")


class Memory:
    def __init__(self) -> None:
        self.fresh: dict[str, str] = {}  # learnt, and not yet stored
        self.examples = Examples({})  # the rows that aren't ours
        self._known: dict[str, str] = {}

    def replace(
        self, rows: Iterable[tuple[str, str]], ours: Iterable[tuple[str, str]] = ()
    ) -> None:
        """Of two `rows` with one source, the later counts. All outrank those that are `ours`."""
        peoples = {key_of(source): text for source, text in rows}
        if peoples != self.examples.pairs:
            self.examples = Examples(peoples)
        self._known = {key_of(source): text for source, text in ours} | peoples
        self.fresh = {
            source: text for source, text in self.fresh.items() if source not in self._known
        }
        self._known |= self.fresh

    def recall(self, source: str, *, only_peoples: bool = False) -> str | None:
        numbers, rows = _numbers(source), self.examples.pairs if only_peoples else self._known
        text = rows.get(key_of(_renumbered(source, numbers)))
        return text and _renumbered(text, {ours: theirs for theirs, ours in numbers.items()})

    def learn(self, sentences: Iterable[Mapping[str, Any]]) -> None:
        """Takes `TranslatedSentence`s as dicts, except those with a warning or a context."""
        for sentence in sentences:
            numbers = _numbers(sentence["source"])
            key = key_of(_renumbered(sentence["source"], numbers))
            if not (sentence["warnings"] or sentence.get("in_context") or key in self._known):
                self._known[key] = self.fresh[key] = _renumbered(sentence["text"], numbers)


def key_of(source: str) -> str:
    source = source if source.isascii() else plain(unicodedata.normalize("NFC", source))
    return " ".join(source.split())


def _numbers(source: str) -> dict[str, str]:
    return {old: str(new) for new, old in enumerate(dict.fromkeys(CODE.findall(source)), 1)}


def _renumbered(text: str, numbers: Mapping[str, str]) -> str:
    return CODE.sub(lambda match: numbers.get(match[0], match[0]), text) if numbers else text
