"""Notices a text in another language than it should be in, and a copy of the source."""

import io
import lzma
from functools import cache
from typing import Any

import numpy as np
import regex

from t5spec.text.languages.letters import word_frequencies

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+")
_TITLE = regex.compile(r'(?<=\w )["“]\p{Lu}[^"“”]{1,60}["”]')
# A sentence with enough of these needs no identifier, which takes half a second to load.
_OWN_WORDS = {
    "en": "the and of to you your it that this with for are were not have has be at from they we",
    "de": "der die das den dem und ist nicht ein eine einen sie ich wir mit für auf zu von wurde",
    "fr": "le les des du est une et pas vous nous dans pour sur au qui sont avec été je cette",
    "ro": "și şi în este să nu cu pe pentru care din sunt fost mai că această acest",
}
_OWN_SHARE = 0.15
_FEWEST_WORDS = 3
_ODDS = 0.02  # for the expected language, against the likeliest
_COPIED_SHARE = 0.5
_RARER = 8  # a word that is this much rarer in the target language doesn't belong to it


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def other_language(text: str, expected: str | None) -> str | None:
    """The language that `text` is clearly in, if that isn't the expected one."""
    words = words_of(text)
    if expected is None or len(words) < _FEWEST_WORDS:
        return None
    own = _OWN_WORDS.get(expected, "").split()
    if sum(word in own for word in words) >= _OWN_SHARE * len(words):
        return None
    # A row of capitalised words is as likely to be names, which belong to no language.
    if not regex.search(r"(?<![\p{L}\p{M}])\p{Ll}{2}", text):
        return None
    chances = language_chances(text)
    likeliest, chance = next(iter(chances.items()))
    if chances.get(expected, 1) >= _ODDS * chance:
        return None
    # A few words can mislead the identifier, so the word lists have to agree with it.
    ours, theirs = word_frequencies(expected), word_frequencies(likeliest)
    shares = [(ours.get(word, 0), theirs.get(word, 0)) for word in words]
    home, away = sum(a > b for a, b in shares), sum(b > a for a, b in shares)
    return None if home >= away and 3 * home >= len(words) else likeliest


def language_chances(text: str) -> dict[str, float]:
    """The likeliest first."""
    return dict(_identifier().rank(" ".join(words_of(text))))


def is_copy(source: str, output: str, origin: str | None, target: str | None) -> bool:
    """Whether the output is mostly the source's own words. Names and titles don't count."""
    theirs, words = set(words_of(_TITLE.sub(" ", source))), words_of(output)
    copied = [word for word in words if word in theirs]
    if origin == target or len(copied) <= _COPIED_SHARE * len(words):
        return False
    return 3 * sum(is_foreign(word, origin, target) for word in copied) > len(words)


def is_foreign(word: str, origin: str | None, target: str | None) -> bool:
    """Whether a word of the source language is out of place in the target language."""
    usual = word_frequencies(target)
    return bool(usual) and word_frequencies(origin).get(word, 0) > _RARER * usual.get(word, 1e-6)


@cache
def _identifier() -> Any:
    """The library's own loader needs a temporary file, which a full or read-only disk refuses."""
    from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

    model = np.load(io.BytesIO(lzma.decompress((MODEL_DIR / MODEL_FILE).read_bytes())))
    moves, rows = memoryview(model["nextmove"]), model["nextmove_row"].tolist()
    tables = model["ptc"], model["pc"], model["classes"].tolist(), moves, model["out_feat"].tolist()
    return LanguageIdentifier(*tables, norm_probs=True, tk_row=rows)
