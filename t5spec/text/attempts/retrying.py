"""Tries a doubtful sentence again in other ways, and keeps the best attempt.

A retry changes only what the target reads. The drafter's words have no part in it, so the text
doesn't depend on the drafter.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import regex

from t5spec.text.attempts.attempt import Attempt, Brief, Candidate, RawAttempt
from t5spec.text.attempts.comparing import Affirmations, disagreement
from t5spec.text.attempts.frames import first_frames, frames_for
from t5spec.text.attempts.outcome import Outcome
from t5spec.text.attempts.terms import missing_terms, swapped, terms_in
from t5spec.text.checks.copies import is_foreign, needs_translating
from t5spec.text.checks.doubts import Cause
from t5spec.text.checks.language import words_of
from t5spec.text.pieces import Edit
from t5spec.text.prepare.markers import STYLES
from t5spec.text.prepare.spans import Kind, Segment, Span

# Yields each attempt that it wants made, gets its outcome, and returns the final one.
Attempts = Generator[RawAttempt, Outcome, Outcome]

_MOST_RETRIES = 4
_SHORT_SENTENCE, _LONGEST_NAME = 15, 3  # words
_OF_MEANING = Cause.EMPTY, Cause.LOOP, Cause.LANGUAGE, Cause.COPY, Cause.UNSURE
_OF_WORDING = Cause.LENGTH, Cause.NEGATION, Cause.NUMBER, Cause.UNIT, Cause.PHRASE


def best_of_attempts(segment: Segment, brief: Brief) -> Attempts:
    """Translates the plain reading, and then tries the repairs that its doubts call for."""
    terms = terms_in(segment, brief)
    spans = frozenset(swapped(segment, term, brief) for term in terms)
    if terms and not words_of((labelled := segment.with_spans(spans)).blanked()):
        return Outcome(brief.styling.on_source(labelled))

    # A verb or an adjective fits its sentence best where the model comes to it by itself.
    lower = {term.start for term in terms if term.translation.islower() and brief.task.retry}
    given = frozenset(span for span in spans if span.start not in lower)
    first = [
        Candidate(frame=frame, terms=given, is_recased=brief.styling.in_capitals)
        for frame in first_frames(segment, brief)
    ]
    candidate: Candidate | None = first[0]
    tried, affirmations = dict[Candidate, Outcome](), Affirmations(brief)
    while candidate is not None:
        outcome = yield Attempt(segment, brief, candidate)
        outcome = yield from affirmations.compared(segment, outcome, candidate)
        tried[candidate] = outcome.with_each_beam(
            lambda each: each.doubting(*missing_terms(segment, terms, each.text, brief))
        )
        best = _best_of(tried)
        if not brief.task.retry or (outcome.was_cut and len(tried) == 1):  # others would be cut too
            return tried[candidate]
        candidates = chain(first, _repairs(segment, brief, spans, best, tried))
        is_spent = len(tried) - len(first) == _MOST_RETRIES
        candidate = None if is_spent else next((r for r in candidates if r not in tried), None)
    outcome = _with_best_others(tried[best], list(tried.values()))
    if first[1:] and brief.thresholds and not terms:
        outcome = outcome.doubting(*disagreement(tried[best], [tried[r] for r in first], brief))
    return _name_or(outcome, segment, brief)


def _best_of(tried: dict[Candidate, Outcome]) -> Candidate:
    """A rewriting counts only if it fails fewer checks than every reading without one."""
    least = min(outcome.penalty for candidate, outcome in tried.items() if not candidate.rewrites)
    fit = (r for r, outcome in tried.items() if not r.rewrites or outcome.penalty < least)
    return max(fit, key=lambda candidate: tried[candidate].confidence)


def _with_best_others(best: Outcome, tried: Sequence[Outcome]) -> Outcome:
    """The beams of one attempt tend to share its fault, so those of all attempts compete."""
    if not (best.alternatives and tried[1:]):
        return best
    found = [each for outcome in tried for each in (outcome, *outcome.alternatives)]
    others = {best.text: best}
    for each in sorted(found, key=lambda each: -each.confidence):
        others.setdefault(each.text, each)
    return replace(best, alternatives=list(others.values())[1 : len(best.alternatives) + 1])


def _repairs(
    segment: Segment,
    brief: Brief,
    terms: frozenset[Span],
    candidate: Candidate,
    tried: dict[Candidate, Outcome],
) -> Iterator[Candidate]:
    """What might mend the attempt that had this reading, the most promising first."""
    outcome = tried[candidate]
    placed = [(*doubt.at, doubt) for doubt in outcome.doubts if doubt.at]
    if rewrites := {Edit(start, end, d.rewrite) for start, end, d in placed if d.rewrite}:
        yield candidate._replace(rewrites=candidate.rewrites | rewrites)
    frames = [] if brief.prefix else frames_for(segment, brief)
    framed = [candidate._replace(frame=frame) for frame in frames]
    thresholds, is_short = brief.thresholds, len(segment.text.split()) <= _SHORT_SENTENCE
    is_unsure = thresholds and is_short and outcome.likelihood < thresholds.retry_short
    # A lone word can be sure and wrong: t5-large makes "Abstimmungen" of "File".
    is_worth_one = thresholds and (outcome.likelihood < thresholds.retry or segment.text.isalpha())
    if outcome.has(*_OF_MEANING):
        yield from framed
    elif (is_unsure or is_worth_one) and not any(each.frame for each in tried):
        yield from framed[:1]
    missing = {
        term for term in terms for start, end, _ in placed if (start, end) == (term.start, term.end)
    }
    yield candidate._replace(terms=candidate.terms | missing)
    hidden = {
        Span(start, end, Kind.WORD, rendering=d.rendering)
        for start, end, d in placed
        if d.rendering
    }
    hidden |= {Span(term.start, term.end, Kind.WORD, rendering=term.rendering) for term in missing}
    if hidden:
        for style in (1, 0):  # 1 is digits
            yield candidate._replace(hidden=candidate.hidden | hidden, style=style)
    if outcome.doubts:
        yield candidate._replace(is_recased=False)
    if outcome.has(Cause.SPAN):
        yield from (candidate._replace(style=style) for style in range(len(STYLES)))
    if is_unsure or outcome.has(Cause.TERM, *_OF_WORDING):
        yield from framed if is_short else framed[:1]  # which costs more for a long sentence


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
