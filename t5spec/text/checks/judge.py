"""All the checks of one attempt."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from t5spec.checkpoint.base import Description
from t5spec.checkpoint.family import Family, family_of
from t5spec.text.checks import numbers, units
from t5spec.text.checks.copies import is_copy
from t5spec.text.checks.denials import changed_denial
from t5spec.text.checks.doubts import Cause, Doubt, quoted
from t5spec.text.checks.language import other_language, words_of
from t5spec.text.languages.tags import language_name
from t5spec.text.languages.tasks import Task

# The usual length of a text in characters, beside its English.
_LENGTHS = {"en": 1.0, "de": 1.15, "fr": 1.18, "ro": 1.1}
_SHORT_SHARE = 0.6
_SHORTEST_JUDGED = 40  # characters
# In any language, a translation has about as many tokens as its source.
_FEW_TOKENS_SHARE, _FEWEST_TOKENS_JUDGED = 0.5, 8
_LONG_SHARE, _LONG_MARGIN = 1.7, 12
_CONVERSION = regex.compile(r"(?r)\d ?[\p{L}°/]{1,12} \(\D?$")  # as in "300 km (190 miles)"
# T5 takes a source in lower case for a sentence's second half, and may leave out its first word.
_MIDWAY = regex.compile(r"[,;:]|-\p{L}")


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


def doubts_about(
    source: str, output: str, task: Task, shown: str, tokens: tuple[int, int] = (0, 0)
) -> Iterator[Doubt]:
    """Both texts have blanks for their spans, and that many `tokens`. `shown` names the source."""
    origin, target = task.source, task.target
    about = f"the translation of {shown}"
    if words_of(source) and not words_of(output):
        yield Doubt(Cause.EMPTY, f"{about} has no words")
    elif is_copy(source, output, origin, target):
        yield Doubt(Cause.COPY, f"{about} is mostly a copy of it, and may be untranslated")
    elif language := other_language(output, target):
        yield Doubt(Cause.LANGUAGE, f"{about} seems to be in {language_name(language)}")

    length, written = (len(" ".join(text.split())) for text in (source, output))
    is_known = origin in _LENGTHS and target in _LENGTHS
    expected = length * _LENGTHS[str(target)] / _LENGTHS[str(origin)] if is_known else None
    has_few_letters = expected and length >= _SHORTEST_JUDGED and written < _SHORT_SHARE * expected
    if has_few_letters or tokens[0] > max(tokens[1] / _FEW_TOKENS_SHARE, _FEWEST_TOKENS_JUDGED):
        yield Doubt(Cause.LENGTH, f"{about} is far shorter, and may lack a part")
    if expected is not None and written > _LONG_SHARE * expected + _LONG_MARGIN:
        yield Doubt(Cause.LENGTH, f"{about} is far longer, and may have an invented part")
    if source[:1].isalnum() and _MIDWAY.match(output):
        yield Doubt(Cause.LENGTH, f"{about} begins in mid-sentence, and may lack a part")

    if change := changed_denial(source, output, origin, target):
        yield Doubt(Cause.NEGATION, f"{about} may have {change} a negation")
    yield from _about_numbers(source, output, task, about)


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
