"""Inline markup can change what the model understands: "Do <b>not</b> restart" became an order.

So such a sentence is also translated without its markup, which is then put on the right words.
"""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from t5spec.text.attempt import Attempt, Brief, Outcome
from t5spec.text.checks.doubts import Cause, Doubt, quoted
from t5spec.text.checks.language import words_of
from t5spec.text.pieces import Edit, edited
from t5spec.text.retrying import Attempts, best_of_attempts
from t5spec.text.spans import Segment, Span, find_spans
from t5spec.text.styling import Styling

_SAME_WORDS = 0.8  # as a share of the letters
_LIKE_WORDS = 0.5
_SAME_SENTENCE = 0.85
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]++")

Range = tuple[int, int]


class _Pair(NamedTuple):
    first: Span
    second: Span
    opening: str
    closing: str


def meaning_first(segment: Segment, brief: Brief) -> Attempts:
    marked = yield from best_of_attempts(segment, brief)
    if not (pairs := _pairs(segment)):
        return marked
    bare = yield from best_of_attempts(_without(segment, pairs), brief)
    stripped, contents = _stripped(marked.text, pairs)
    is_sound = not marked.has(Cause.SPAN) and marked.penalty <= bare.penalty
    if (is_sound and stripped == bare.text) or marked.penalty < bare.penalty:
        return marked

    words = _words(bare.text)
    places = [_find(each, bare.text, words, _SAME_WORDS) for each in contents]
    if not marked.has(Cause.SPAN) and (placed := _placed(bare, pairs, places)):
        return placed
    if is_sound and _likeness(stripped, bare.text) >= _SAME_SENTENCE:
        return marked

    doubts = []
    for index, pair in enumerate(pairs):
        if places[index] is None or marked.has(Cause.SPAN):
            inner = Segment(" ".join(segment.blanked()[pair.first.end : pair.second.start].split()))
            alone = yield Attempt(inner, replace(brief, styling=Styling()))
            places[index] = _find(alone.text, bare.text, words, _LIKE_WORDS)
        if places[index] is None:
            places[index] = _in_proportion(segment, pair, words)
            warning = f"is kept, but may be out of place in the translation of {brief.shown}"
            doubts.append(Doubt(Cause.SPAN, f"{quoted(pair.opening)} {warning}"))
    if placed := _placed(bare, pairs, places):
        return placed.doubting(*doubts)
    warning = f"its markup may have changed the meaning of {brief.shown}"
    return marked.doubting(Doubt(Cause.SPAN, warning))


def _pairs(segment: Segment) -> list[_Pair]:
    """Those with words between them, in the order in which they open."""
    text, words = segment.text, segment.blanked()
    spans = {span.start: span for span in segment.spans}
    halves = ((span, spans.get(span.partner or -1)) for span in segment.spans)
    return [
        _Pair(first, second, text[first.start : first.end], text[second.start : second.end])
        for first, second in halves
        if second and words_of(words[first.end : second.start])
    ]


def _without(segment: Segment, pairs: Sequence[_Pair]) -> Segment:
    for span in sorted((span for pair in pairs for span in pair[:2]), key=lambda s: -s.start):
        segment = segment.without(span.start, span.end)
    return segment


def _stripped(text: str, pairs: Sequence[_Pair]) -> tuple[str, list[str]]:
    """A translation without the pairs, and what each of them holds there."""
    marks = {mark for pair in pairs for mark in (pair.opening, pair.closing)}
    parts = regex.split(r"(\L<marks>)", text, marks=marks)
    contents = [""] * len(pairs)
    unopened, opened = list(range(len(pairs))), list[int]()
    for between, mark in zip(parts[::2], parts[1::2], strict=False):
        for index in opened:
            contents[index] += between
        if opened and mark == pairs[opened[-1]].closing:
            opened.pop()
        elif fitting := [index for index in unopened if pairs[index].opening == mark]:
            unopened.remove(fitting[0])
            opened.append(fitting[0])
    return " ".join("".join(parts[::2]).split()), contents


def _words(text: str) -> list[Range]:
    """A protected span counts as one, so that no markup can land within it."""
    spans = [(span.start, span.end) for span in find_spans(text, lambda character: True)]
    words = (match.span() for match in _WORD.finditer(text))
    return sorted(spans + [w for w in words if not any(s < w[1] and w[0] < e for s, e in spans)])


def _find(wanted: str, text: str, words: Sequence[Range], least: float) -> Range | None:
    """The run of words that is most like `wanted`."""
    count = len(_words(wanted))
    wanted = regex.sub(r"^[\s\p{Po}]+|[\s\p{Po}]+$", "", wanted)
    matcher, best, best_likeness = SequenceMatcher(b=wanted.casefold(), autojunk=False), None, least
    for length in range(max(count - 1, 1), count + 2):
        for (start, _), (_, end) in zip(words, words[length - 1 :], strict=False):
            matcher.set_seq1(text[start:end].casefold())
            if matcher.quick_ratio() > best_likeness and matcher.ratio() > best_likeness:
                best, best_likeness = (start, end), matcher.ratio()
    return best


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, words_of(first), words_of(second), autojunk=False).ratio()


def _in_proportion(segment: Segment, pair: _Pair, words: Sequence[Range]) -> Range | None:
    """As far through the translation as it is through the source."""
    text = segment.blanked()
    before, through = (len(words_of(text[: span.start])) for span in pair[:2])
    scale = len(words) / len(words_of(text))
    first = min(round(before * scale), len(words) - 1)
    return (words[first][0], words[max(round(through * scale) - 1, first)][1]) if words else None


def _placed(
    bare: Outcome, pairs: Sequence[_Pair], places: Sequence[Range | None]
) -> Outcome | None:
    """None if a pair has no place, or if two would cross or come to hold one another."""
    found = [place for place in places if place]
    if len(found) < len(pairs):
        return None
    for index, (start, end) in enumerate(found):
        for outer, (outer_start, outer_end) in zip(pairs, found[:index], strict=False):
            is_inside = outer_start <= start and end <= outer_end
            is_apart = end <= outer_start or outer_end <= start
            if not (is_inside if pairs[index].first.start < outer.second.start else is_apart):
                return None
    letters = dict(enumerate(bare.text))
    for pair, (start, end) in reversed(list(zip(pairs, found, strict=True))):  # inner ones first
        letters[start] = pair.opening + letters[start]
        letters[end - 1] += pair.closing
    edits = [Edit(at, at + 1, text) for at, text in letters.items()]
    return replace(bare, pieces=edited(bare.pieces, edits))
