"""Restores the letters that a model can't write, such as Ä, œ and Ș.

The model marks where such a letter belongs. The language's commonest word that fits says which it
is, or failing that, the commonest word that shares the most letters around the gap.
"""

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import regex

from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.text.pieces import GAP, Edit
from t5spec.text.spans import Carries

_GAPPED_WORD = regex.compile(rf"(?<![\p{{L}}{GAP}])\p{{L}}*+{GAP}[\p{{L}}{GAP}]*+")
_QUOTATION = regex.compile(r"""["“„«]|(?<!\w)['‘]""")
_SENTENCE_START = regex.compile(r"(?:^|[.!?] )\W*$")
_INNER_QUOTES = {"de": "‚", "fr": "‹"}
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


@lru_cache(16)
def letters_for(language: str | None, tokenizer: Tokenizer) -> "Letters":
    return Letters(language, tokenizer.carries)


class Letters:
    def __init__(self, language: str | None, carries: Carries) -> None:
        self._language = language
        self._carries = carries

    def repair(self, output: str, source: str) -> Repair:
        """Each word's repair depends only on the text before it, so it can be streamed."""
        edits, warnings = [], []
        for match in _GAPPED_WORD.finditer(output) if GAP in output else ():
            begins = bool(_SENTENCE_START.search(output, 0, match.start()))
            word, is_sure = self._fill(match[0], begins, bool(_QUOTATION.search(source)))
            edits.append(Edit(*match.span(), word))
            if not is_sure:
                shown = match[0].replace(GAP, "?")
                outcome = "it is left out" if len(word) < len(shown) else f"{word!r} is a guess"
                warnings.append(f"the model can't write a character of {shown!r}; {outcome}")
        return Repair(edits, warnings)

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
        parts = word.split(GAP)
        in_capitals = sum(map(str.isupper, word)) >= 1 and word.upper() == word
        gaps = [
            self._unwritable[in_capitals or (index == 0 and not parts[0])]
            for index in range(len(parts) - 1)
        ]
        folded = [_folded(part) for part in parts]
        whole = "".join(
            f"{p}({gap}{{1,{1 + in_capitals}}})" for p, gap in zip(folded, gaps, strict=False)
        )
        match = regex.search(f"\n{whole}{folded[-1]}\n", self._words)

        frequencies = word_frequencies(self._language)
        filled_share = frequencies[match[0].strip()] if match else 0
        if word == GAP and filled_share < _NATIVE_SHARE:
            return "", False
        quote = _INNER_QUOTES.get(self._language or "") if source_quotes else None
        if quote and len(parts) == 2 and not parts[0] and parts[1]:
            # A capital after the gap begins a word, and so may one that is a word as it stands.
            if parts[1].istitle() or frequencies.get(folded[1], 0) > filled_share:
                return quote + parts[1], True

        if match:
            letters, is_sure = list(match.groups()), True
        else:
            guesses = [self._guess(folded, index, gap) for index, gap in enumerate(gaps)]
            letters = [letter for letter, _ in guesses]
            is_sure = all(context >= _SURE_CONTEXT for _, context in guesses)
        filled = parts[0]
        for letter, part in zip(letters, parts[1:], strict=True):
            is_capital = in_capitals or (not filled and (begins_sentence or self._carries(letter)))
            filled += (letter.upper() if is_capital else letter) + part
        return filled, is_sure

    def _guess(self, parts: list[str], index: int, gap: str) -> tuple[str, int]:
        """A letter for one gap, and how many letters around it speak for that."""
        left = "\n" * (index == 0) + parts[index]
        right = parts[index + 1] + "\n" * (index + 2 == len(parts))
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
