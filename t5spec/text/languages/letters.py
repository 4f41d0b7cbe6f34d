"""Restores the letters that a model can't write, such as Ä, œ and Ș.

The model marks where such a letter belongs. The language's commonest word that fits says which it
is, or failing that, the commonest word that shares the most letters around the gap.
"""

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import regex

from t5spec.text.pieces import GAP, Edit
from t5spec.text.prepare.spans import Carries

_GAPPED_WORD = regex.compile(rf"(?<![\p{{L}}{GAP}])\p{{L}}*+{GAP}[\p{{L}}{GAP}]*+")
_QUOTATION = regex.compile(r"""["“„«]|(?<!\w)['‘]""")
_SENTENCE_START = regex.compile(r"(?r)(?:^|[.!?:«“„(—]|(?<!\w)\")\W*$")
_ANY_ACCENTED = r"[^\x00-\x7f]"
_INNER_QUOTES = {"de": "‚"}
_LONGEST_CONTEXT = 8  # letters on each side of a gap
_LEAST_CONTEXT = 2
_SURE_CONTEXT = 4
_NATIVE_SHARE = 1e-4  # of all words, for a letter to belong to a language


class Repair(NamedTuple):
    edits: list[Edit]
    warnings: list[str]


@cache
def word_frequencies(language: str | None) -> dict[str, float]:
    """Commonest first, and empty for a language that has no list."""
    import wordfreq

    if language not in wordfreq.available_languages("small"):
        return {}
    return dict(wordfreq.get_frequency_dict(language, "small"))


@cache
def native_letters(language: str | None) -> frozenset[str]:
    """The letters beyond ASCII that a language's own words use, in both cases."""
    if language in (None, "en"):
        return frozenset()
    shares: dict[str, float] = {}
    for word, share in word_frequencies(language).items():
        for letter in () if word.isascii() else filter(str.isalpha, set(word)):
            shares[letter] = shares.get(letter, 0) + share
    letters = "".join(letter for letter, share in shares.items() if share >= _NATIVE_SHARE)
    return frozenset(letters + letters.upper())


class Letters:
    def __init__(self, language: str | None, carries: Carries) -> None:
        self._language = language
        self._carries = carries
        # A stream asks for the same words at every step.
        self._filled = lru_cache(4096)(self._fill)

    def repair(self, output: str, source: str) -> Repair:
        """Each word's repair depends only on the text before it, so it can be streamed."""
        edits, warnings = [], []
        for match in _GAPPED_WORD.finditer(output) if GAP in output else ():
            begins = bool(_SENTENCE_START.search(output, 0, match.start()))
            word, is_sure = self._filled(match[0], begins, bool(_QUOTATION.search(source)))
            edits.append(Edit(match.start(), match.end(), word))
            if not is_sure:
                shown = match[0].replace(GAP, "?")
                outcome = "it is left out" if len(word) < len(shown) else f"{word!r} is a guess"
                warnings.append(f"the model can't write a character of {shown!r}; {outcome}")
        return Repair(edits, warnings)

    def spelling(self, word: str, plain: str) -> str:
        """A loan word as the language spells it: with its accents, unless it drops them."""
        shares = word_frequencies(self._language)
        return plain if shares.get(_folded(plain), 0) > shares.get(_folded(word), 0) else word

    @cached_property
    def _words(self) -> str:
        """The words that may need repair, one to a line."""
        words = word_frequencies(self._language)
        return "\n" + "".join(
            f"{word}\n" for word in words if word.isalpha() and not word.isascii()
        )

    @cached_property
    def _unwritable(self) -> tuple[str, str]:
        """Patterns for the letters that the model lacks in lower case, and in either case."""
        letters = [c for c in sorted(set(self._words)) if not c.isascii() and c != c.upper()]
        lower = "".join(c for c in letters if not self._carries(c))
        either = "".join(c for c in letters if c in lower or not self._carries(c.upper()))
        return f"[{lower}{GAP}]", f"[{either}{GAP}]"

    def _fill(self, word: str, begins_sentence: bool, source_quotes: bool) -> tuple[str, bool]:
        """The repaired word, and whether that is certain enough to need no warning."""
        parts = word.split(GAP)
        folded = [_folded(part) for part in parts]
        in_capitals = word.isupper()
        may_be_capital = [in_capitals or not parts[0]] + [in_capitals] * (len(parts) - 2)
        gaps = [self._unwritable[each] for each in may_be_capital]
        # Now and then a model leaves a gap for an accented letter that it does have.
        letters, share = self._look_up(folded, gaps, in_capitals)
        if not letters and len(word) > _SURE_CONTEXT:
            letters, share = self._look_up(folded, [_ANY_ACCENTED] * len(gaps), False)

        if word == GAP and share < _NATIVE_SHARE:
            return "", False
        quote = _INNER_QUOTES.get(self._language or "")
        if (
            quote
            and source_quotes
            and (not letters or word[1:].istitle())
            and self._precedes_word(word)
        ):
            return quote + parts[1], True

        is_sure = bool(letters)
        if not letters:
            guesses = [self._guess(folded, index, gap) for index, gap in enumerate(gaps)]
            letters = [letter for letter, _ in guesses]
            is_sure = all(context >= _SURE_CONTEXT for _, context in guesses)
        # A word that starts with a letter which the model has in lower case must need a capital.
        is_name = word != GAP and not parts[0] and not self._carries(letters[0].upper())
        if in_capitals:
            letters = [letter.upper() for letter in letters]
        elif not parts[0] and (begins_sentence or (is_name and self._carries(letters[0]))):
            letters[0] = letters[0].upper()
        return parts[0] + "".join(map(str.__add__, letters, parts[1:])), is_sure

    def _precedes_word(self, word: str) -> bool:
        """Whether a whole word follows the one gap, which then was no letter."""
        rest = word.removeprefix(GAP)
        is_word = rest.istitle() or _folded(rest) in word_frequencies(self._language)
        return is_word and GAP not in rest

    def _look_up(self, parts: list[str], gaps: list[str], fused: bool) -> tuple[list[str], float]:
        """The letters of the commonest word that fits, and its frequency.

        Neighbouring unknown letters leave one gap, which is likely only in capitals.
        """
        groups = [f"({gap}{{1,{2 if fused else 1}}})" for gap in gaps]
        pattern = parts[0] + "".join(map(str.__add__, groups, parts[1:]))
        if match := regex.search(f"\n{pattern}\n", self._words):
            return list(match.groups()), word_frequencies(self._language)[match[0].strip()]
        return [], 0

    def _guess(self, parts: list[str], index: int, gap: str) -> tuple[str, int]:
        """A letter for one gap, and how many letters around it speak for that."""
        left = parts[index] if index else f"\n{parts[0]}"
        right = parts[index + 1] if index + 2 < len(parts) else f"{parts[-1]}\n"
        for before, after in _contexts(left, right):
            if match := regex.search(f"{before}({gap}){after}", self._words):
                return match[1], len(before + after)
        return "", 0


def _contexts(left: str, right: str) -> Iterator[tuple[str, str]]:
    """Widest first."""
    for width in range(2 * _LONGEST_CONTEXT, _LEAST_CONTEXT - 1, -1):
        for before in range(min(len(left), _LONGEST_CONTEXT), 0, -1):
            if 1 <= width - before <= min(len(right), _LONGEST_CONTEXT):
                yield left[-before:], right[: width - before]


def _folded(text: str) -> str:
    """As the word lists spell it."""
    return text.casefold().replace("ş", "ș").replace("ţ", "ț")
