"""All the checks of one attempt."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from t5spec.checkpoint.base import Description
from t5spec.checkpoint.family import Family, family_of
from t5spec.text.checks import numbers, units
from t5spec.text.checks.doubts import Cause, Doubt, quoted
from t5spec.text.checks.language import is_copy, other_language, words_of
from t5spec.text.languages.tags import language_name
from t5spec.text.languages.tasks import Task

# The usual length of a text in characters, beside its English.
_LENGTHS = {"en": 1.0, "de": 1.15, "fr": 1.18, "ro": 1.1}
_SHORT_SHARE = 0.6
_SHORTEST_JUDGED = 40  # characters
_LONG_SHARE, _LONG_MARGIN = 1.7, 12
_CONVERSION = regex.compile(r"(?r)\d ?[\p{L}°/]{1,12} \(\D?$")  # as in "300 km (190 miles)"
# T5 takes a source in lower case for a sentence's second half, and may leave out its first word.
_MIDWAY = regex.compile(r"[,;:]|-\p{L}")
_DENIAL = regex.compile(r"(?i)\b(?:not|never|cannot)\b(?! only| just)(?<!(?:than|or) not)|n['’]t\b")
# Generous, since a denial can also become a prefix or a word such as "hardly".
_DENIALS = {
    "de": r"\b(?:nich|kein|nie|nein|ohne|weder|kaum|erst\b|noch\b|nur\b|oder\?)"
    r"|\bun(?!d\b|s\b|ser|ter)|los\b|verb[oi]|verweig|fehl|vermeid",
    "fr": r"\b(?:ne|pas|non|ni|sans|jamais|aucune?|rien|guère)\b|\bn['’]"
    r"|\b(?:imp|in[acdeuv]|évit|refus)",
    "ro": r"\b(?:nu|n|fără)\b|\b(?:nici|ne\w{4}|nim|imp|in[acdeuv]|evit|refuz)",
}


class Thresholds(NamedTuple):
    """Of an attempt's mean log-probability."""

    retry_short: float  # for a short sentence
    retry: float
    warn: float


@lru_cache(16)
def thresholds_for(model: Description) -> Thresholds:
    """docs/checks.md has the measurements. An unmeasured family gets Flan-T5's."""
    family = family_of(model.origin, model.config, model.tokenizer)
    if family is Family.T5:
        return Thresholds(-0.6, -0.75, -0.85)
    # Flan-T5 is far less sure of a good translation, and another attempt seldom does better.
    least = -1.6 if model.config.is_small else -1.3
    return Thresholds(least, least, least)


def doubts_about(source: str, output: str, task: Task, shown: str) -> Iterator[Doubt]:
    """By the words alone. Both texts have blanks for their spans, and `shown` names the source."""
    origin, target = task.source, task.target
    about = f"the translation of {shown}"
    if words_of(source) and not words_of(output):
        yield Doubt(Cause.EMPTY, f"{about} has no words")
    elif is_copy(source, output, origin, target):
        yield Doubt(Cause.COPY, f"{about} is mostly a copy of it, and may be untranslated")
    elif language := other_language(output, target):
        yield Doubt(Cause.LANGUAGE, f"{about} seems to be in {language_name(language)}")

    length, written = (len(" ".join(text.split())) for text in (source, output))
    if origin in _LENGTHS and target in _LENGTHS:
        expected = length * _LENGTHS[target] / _LENGTHS[origin]
        if length >= _SHORTEST_JUDGED and written < _SHORT_SHARE * expected:
            yield too_short(shown)
        elif written > _LONG_SHARE * expected + _LONG_MARGIN:
            yield Doubt(Cause.LENGTH, f"{about} is far longer, and may have an invented part")
    if source[:1].isalnum() and _MIDWAY.match(output):
        yield Doubt(Cause.LENGTH, f"{about} begins in mid-sentence, and may lack a part")

    denial = _DENIALS.get(target or "") if origin == "en" and _DENIAL.search(source) else None
    if denial and not regex.search(denial, output, regex.IGNORECASE):
        yield Doubt(Cause.NEGATION, f"{about} may have lost a negation")
    yield from _about_numbers(source, output, task, about)


def too_short(shown: str) -> Doubt:
    return Doubt(Cause.LENGTH, f"the translation of {shown} is far shorter, and may lack a part")


def _about_numbers(source: str, output: str, task: Task, about: str) -> Iterator[Doubt]:
    if not regex.search(r"\d", source + output):
        return
    for kind, compare in (("number", numbers.compare), ("unit of", units.compare)):
        missing, added = compare(source, output, task.source, task.target)
        new = [quoted(output[each.start : each.end]) for each in added]
        for each in missing:
            old = f"the {kind} {quoted(source[each.start : each.end])}"
            change = f"changes {old} to {new.pop(0)}" if new else f"lacks {old}"
            if not added and _CONVERSION.search(source, 0, each.start):
                yield Doubt(Cause.CONVERSION, f"{about} {change}")
            else:
                yield Doubt(Cause.NUMBER, f"{about} {change}", (each.start, each.end))
        for text in new:
            yield Doubt(Cause.NUMBER, f"{about} has the {kind} {text}, which the source lacks")
        if missing or added:  # the units of wrong numbers would only say it again
            return
