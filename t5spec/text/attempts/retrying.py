"""Tries a doubtful sentence again in other ways, and keeps the best attempt.

A retry changes only what the target reads. The drafter's words have no part in it, so the text
doesn't depend on the drafter.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from t5spec.text.attempts.attempt import Attempt, Brief, Frame, RawAttempt
from t5spec.text.attempts.frames import frames_for
from t5spec.text.attempts.outcome import Outcome
from t5spec.text.checks.doubts import Cause, Doubt, quoted
from t5spec.text.checks.language import is_foreign, words_of
from t5spec.text.checks.numbers import NUMBER, localised
from t5spec.text.glossary import Term, has_term
from t5spec.text.prepare.markers import STYLES
from t5spec.text.prepare.spans import Kind, Segment, Span

# Yields each attempt that it wants made, gets its outcome, and returns the final one.
Attempts = Generator[RawAttempt, Outcome, Outcome]

_MOST_ATTEMPTS = 5
_SHORT_SENTENCE, _LONGEST_NAME = 15, 3  # words
_OF_MEANING = Cause.EMPTY, Cause.LOOP, Cause.LANGUAGE, Cause.COPY, Cause.UNSURE
_OF_WORDING = Cause.LENGTH, Cause.NEGATION, Cause.NUMBER


class _Way(NamedTuple):
    style: int = 0
    frame: Frame | None = None
    swapped: frozenset[Span] = frozenset()  # terms that the model reads in the target language
    hidden: frozenset[Span] = frozenset()  # terms and numbers that go through it as markers


def best_of_attempts(segment: Segment, brief: Brief) -> Attempts:
    glossary = brief.task.glossary
    terms = glossary.find(segment) if glossary else []
    swapped = frozenset(_swapped(segment, term, brief) for term in terms)
    if terms and not words_of((labelled := segment.with_spans(swapped)).blanked()):
        return Outcome(brief.styling.on_source(labelled))

    # A verb or an adjective fits its sentence best where the model comes to it by itself.
    lower = {term.start for term in terms if term.translation.islower() and brief.task.retry}
    way: _Way | None = _Way(swapped=frozenset(span for span in swapped if span.start not in lower))
    tried: dict[_Way, Outcome] = {}
    while way is not None:
        masked = segment.with_spans([*way.swapped, *way.hidden])
        outcome = yield Attempt(masked, brief, way.style, way.frame)
        tried[way] = outcome.with_each_beam(
            lambda each: each.doubting(*_missing_terms(segment, terms, each, brief))
        )
        best_way = max(tried, key=lambda each: tried[each].confidence)
        if not brief.task.retry or (outcome.was_cut and len(tried) == 1):  # others would be cut too
            return tried[way]
        untried = (w for w in _remedies(segment, brief, swapped, best_way, tried) if w not in tried)
        way = next(untried, None) if len(tried) < _MOST_ATTEMPTS else None
    return _name_or(_with_best_others(tried[best_way], list(tried.values())), segment, brief)


def _with_best_others(best: Outcome, tried: Sequence[Outcome]) -> Outcome:
    """The beams of one attempt tend to share its fault, so those of all attempts compete."""
    if not (best.alternatives and tried[1:]):
        return best
    found = [each for outcome in tried for each in (outcome, *outcome.alternatives)]
    others = {best.text: best}
    for each in sorted(found, key=lambda each: -each.confidence):
        others.setdefault(each.text, each)
    return replace(best, alternatives=list(others.values())[1 : len(best.alternatives) + 1])


def _remedies(
    segment: Segment, brief: Brief, terms: frozenset[Span], way: _Way, tried: dict[_Way, Outcome]
) -> Iterator[_Way]:
    """What might mend the attempt made in `way`, the most promising first."""
    outcome = tried[way]
    frames = [] if brief.prefix else frames_for(segment, brief)
    framed = [way._replace(frame=frame) for frame in frames]
    thresholds, is_short = brief.thresholds, len(segment.text.split()) <= _SHORT_SENTENCE
    if outcome.has(*_OF_MEANING):
        yield from framed
    elif thresholds and not any(each.frame for each in tried):
        # Another attempt costs more for a long sentence, and its mean says more as it is.
        least = thresholds.retry_short if is_short else thresholds.retry
        # A lone word can be sure and wrong: t5-large makes "Abstimmungen" of "File".
        if outcome.likelihood < least or segment.text.isalpha():
            yield from framed[:1]
    if parts := [doubt.at for doubt in outcome.doubts if doubt.at]:
        unread = {span for span in terms if (span.start, span.end) in parts} - way.swapped
        yield way._replace(swapped=way.swapped | unread)
        hidden = way.hidden | set(_hidden(segment, parts, terms, brief))
        yield from (way._replace(hidden=hidden, style=style) for style in (1, 0))  # 1 is digits
    if outcome.has(Cause.SPAN):
        yield from (way._replace(style=style) for style in range(len(STYLES)))
    if outcome.has(Cause.TERM, *_OF_WORDING):
        yield from framed if is_short else framed[:1]


def _swapped(segment: Segment, term: Term, brief: Brief) -> Span:
    # The model reads a plural ending as English, and turns it into the target's own.
    is_capital = segment.text[term.start].isupper() and not words_of(segment.text[: term.start])
    text = term.translation[:1].upper() + term.translation[1:] if is_capital else term.translation
    ending = "s" if term.is_plural and not text.endswith("s") else ""
    rendering = text.upper() if brief.styling.in_capitals else text
    return Span(term.start, term.end, Kind.TERM, reading=text + ending, rendering=rendering)


def _hidden(
    segment: Segment, parts: list[tuple[int, int]], terms: frozenset[Span], brief: Brief
) -> Iterator[Span]:
    renderings, done, task = {span.start: span.rendering for span in terms}, 0, brief.task
    for start, end in sorted(parts):
        if start >= done:
            text = segment.text[start:end]
            number = NUMBER.sub(lambda m: localised(m[0], task.source, task.target), text)
            yield Span(start, done := end, Kind.WORD, rendering=renderings.get(start) or number)


def _missing_terms(
    segment: Segment, terms: Sequence[Term], outcome: Outcome, brief: Brief
) -> Iterator[Doubt]:
    for start, end, translation, _ in terms:
        if not has_term(outcome.text, translation):
            term = f"the glossary's {quoted(translation)} for {quoted(segment.text[start:end])}"
            yield Doubt(Cause.TERM, f"the translation of {brief.shown} lacks {term}", (start, end))


def _name_or(best: Outcome, segment: Segment, brief: Brief) -> Outcome:
    """A lone name gives the model nothing to go on, and is best left as it is."""
    words, task = regex.findall(r"\p{L}+", segment.blanked()), brief.task
    if not best.has(*_OF_MEANING, *_OF_WORDING) or len(words) > _LONGEST_NAME or brief.prefix:
        return best
    if any(w.islower() or is_foreign(w.casefold(), task.source, task.target) for w in words):
        return best
    return Outcome(brief.styling.on_source(segment))
