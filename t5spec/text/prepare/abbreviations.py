"""Tells an abbreviation's full stop from a sentence's, by word lists."""

from functools import cache
from itertools import islice

import regex

from t5spec.text.languages.letters import word_frequencies
from t5spec.text.languages.lexicon import lemma_of

_LAST_WORD = regex.compile(r"(?r)(?P<number>\d )?(?<![\w'’./-])(?P<word>\p{L}\p{Ll}{1,5})\.$")
_COMMON = 5e-5  # as a share of all words; no abbreviation is so common
# How many of the commonest words count as each.
_OPENERS = 200  # these have a capital only where a sentence begins
_CUT, _CONTRACTED = 20_000, 3_000


def ends_in_abbreviation(sentence: str, following: str, language: str) -> bool:
    """Whether `sentence` goes on in what follows it."""
    if not (last := _LAST_WORD.search(sentence)):
        return False
    word, usual = last["word"], word_frequencies(language)
    if not usual or usual.get(small := word.lower(), 0) > _COMMON:
        return False
    if not (first := regex.match(r"\W*(\p{Lu}\p{L}*)", following)):
        return _is_cut(small, language) or (
            _is_contracted(small, language) and not lemma_of(small, language)
        )
    is_unit = last["number"] and (len(word) == 2 or word.endswith("s"))  # as in "3 wks."
    if is_unit or not 2 < len(word) < 6 or first[1].lower() in islice(usual, _OPENERS):
        return False
    is_short = _is_cut(small, language) or (word == small and _is_contracted(small, language))
    return is_short and not lemma_of(small, language) and not lemma_of(word, language)


def _is_cut(short: str, language: str) -> bool:
    """As "excl" is, from a word that is more than an inflection of it."""
    return short[-1] not in "aeiou" and short in _beginnings(language)


def _is_contracted(short: str, language: str) -> bool:
    """As "govt" is. It keeps a word's ends, and few of its vowels."""
    if sum(map(short.count, "aeiou")) > (len(short) > 3 or short[0] in "aeiou"):
        return False
    words = _by_ends(language).get((short[0], short[-1]), ())
    remains = (iter(word) for word in words if len(word) >= len(short) + 3)
    return any(all(letter in rest for letter in short) for rest in remains)


@cache
def _beginnings(language: str) -> frozenset[str]:
    words = islice(word_frequencies(language), _CUT)
    return frozenset(word[:end] for word in words for end in range(2, min(len(word) - 3, 7)))


@cache
def _by_ends(language: str) -> dict[tuple[str, str], list[str]]:
    words: dict[tuple[str, str], list[str]] = {}
    for word in islice(word_frequencies(language), _CONTRACTED):
        words.setdefault((word[0], word[-1]), []).append(word)
    return words
