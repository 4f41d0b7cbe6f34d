"""Tries a doubtful sentence again in other ways, and keeps the best attempt.

A retry changes only what the target reads. The drafter's words have no part in it, so the text
doesn't depend on the drafter.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import regex

from t5spec.text.attempts.attempt import Attempt, Brief, Frame, RawAttempt
from t5spec.text.attempts.comparing import Affirmations, disagreement
from t5spec.text.attempts.frames import GREETING, first_frames, frames_for
from t5spec.text.attempts.outcome import Outcome
from t5spec.text.attempts.terms import missing_terms, swapped, terms_in
from t5spec.text.checks.copies import is_foreign, needs_translating
from t5spec.text.checks.doubts import Cause, Doubt, quoted
from t5spec.text.checks.language import words_of
from t5spec.text.checks.numbers import NUMBER, localised
from t5spec.text.prepare.markers import STYLES
from t5spec.text.prepare.spans import Kind, Segment, Span

# Yields each attempt that it wants made, gets its outcome, and returns the final one.
Attempts = Generator[RawAttempt, Outcome, Outcome]

_MOST_RETRIES = 4
_SHORT_SENTENCE, _LONGEST_NAME = 15, 3  # words
_OF_MEANING = Cause.EMPTY, Cause.LOOP, Cause.LANGUAGE, Cause.COPY, Cause.UNSURE
_OF_WORDING = Cause.LENGTH, Cause.NEGATION, Cause.NUMBER, Cause.NAME


class _Way(NamedTuple):
    style: int = 0
    frame: Frame | None = None
    swapped: frozenset[Span] = frozenset()  # terms that the model reads in the target language
    hidden: frozenset[Span] = frozenset()  # terms and numbers that go through it as markers


def best_of_attempts(segment: Segment, brief: Brief) -> Attempts:
    terms = terms_in(segment, brief)
    spans = frozenset(swapped(segment, term, brief) for term in terms)
    if terms and not words_of((labelled := segment.with_spans(spans)).blanked()):
        return Outcome(brief.styling.on_source(labelled))

    # A verb or an adjective fits its sentence best where the model comes to it by itself.
    lower = {term.start for term in terms if term.translation.islower() and brief.task.retry}
    given = frozenset(span for span in spans if span.start not in lower)
    first = [_Way(frame=frame, swapped=given) for frame in first_frames(segment, brief)]
    way: _Way | None = first[0]
    tried, affirmations = dict[_Way, Outcome](), Affirmations(brief)
    while way is not None:
        masked = segment.with_spans([*way.swapped, *way.hidden])
        outcome = yield Attempt(masked, brief, way.style, way.frame)
        outcome = yield from affirmations.compared(masked, outcome, way.style, way.frame)
        tried[way] = outcome.with_each_beam(
            lambda each: each.doubting(
                *missing_terms(segment, terms, each.text, brief), *_lost_name(segment, each, brief)
            )
        )
        best_way = max(tried, key=lambda each: tried[each].confidence)
        if not brief.task.retry or (outcome.was_cut and len(tried) == 1):  # others would be cut too
            return tried[way]
        ways = chain(first, _remedies(segment, brief, spans, best_way, tried))
        is_spent = len(tried) - len(first) == _MOST_RETRIES
        way = None if is_spent else next((each for each in ways if each not in tried), None)
    best = _with_best_others(tried[best_way], list(tried.values()))
    if first[1:] and brief.thresholds and not terms:
        best = best.doubting(*disagreement(tried[best_way], [tried[w] for w in first], brief))
    return _name_or(best, segment, brief)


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
    is_unsure = thresholds and is_short and outcome.likelihood < thresholds.retry_short
    # A lone word can be sure and wrong: t5-large makes "Abstimmungen" of "File".
    is_worth_one = thresholds and (outcome.likelihood < thresholds.retry or segment.text.isalpha())
    if outcome.has(*_OF_MEANING):
        yield from framed
    elif (is_unsure or is_worth_one) and not any(each.frame for each in tried):
        yield from framed[:1]
    if parts := [doubt.at for doubt in outcome.doubts if doubt.at]:
        unread = {span for span in terms if (span.start, span.end) in parts} - way.swapped
        yield way._replace(swapped=way.swapped | unread)
        hidden = way.hidden | set(_hidden(segment, parts, terms, brief))
        yield from (way._replace(hidden=hidden, style=style) for style in (1, 0))  # 1 is digits
    if outcome.has(Cause.SPAN):
        yield from (way._replace(style=style) for style in range(len(STYLES)))
    if is_unsure or outcome.has(Cause.TERM, *_OF_WORDING):
        yield from framed if is_short else framed[:1]  # which costs more for a long sentence


def _hidden(
    segment: Segment, parts: list[tuple[int, int]], terms: frozenset[Span], brief: Brief
) -> Iterator[Span]:
    renderings, done, task = {span.start: span.rendering for span in terms}, 0, brief.task
    for start, end in sorted(parts):
        if start >= done:
            text = segment.text[start:end]
            number = NUMBER.sub(lambda m: localised(m[0], task.source, task.target), text)
            yield Span(start, done := end, Kind.WORD, rendering=renderings.get(start) or number)


def _lost_name(segment: Segment, outcome: Outcome, brief: Brief) -> Iterator[Doubt]:
    """The model may greet a whole assembly instead."""
    if not (brief.frames_labels and GREETING.fullmatch(segment.text)):
        return
    name = segment.blanked().rstrip(",").rpartition(" ")[2]
    is_lost = name.istitle() and name not in ("Sir", "Madam") and name not in outcome.text
    if is_lost and not needs_translating(name, "en", brief.task.target):
        yield Doubt(Cause.NAME, f"the translation of {brief.shown} lacks the name {quoted(name)}")


def _name_or(best: Outcome, segment: Segment, brief: Brief) -> Outcome:
    """A lone name gives the model nothing to go on, and is best left as it is."""
    words, task = regex.findall(r"\p{L}+", segment.blanked()), brief.task
    if not best.has(*_OF_MEANING, *_OF_WORDING) or len(words) > _LONGEST_NAME or brief.prefix:
        return best
    pair = task.source, task.target
    if any(
        w.islower() or is_foreign(w.casefold(), *pair) or needs_translating(w, *pair) for w in words
    ):
        return best
    return Outcome(brief.styling.on_source(segment))
