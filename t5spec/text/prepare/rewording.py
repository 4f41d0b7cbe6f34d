"""English that T5 misreads, put in words that it reads rightly."""

from collections.abc import Iterator
from functools import cache

import regex

from t5spec.text.checks.numbers import locale_for
from t5spec.text.languages.tasks import Task
from t5spec.text.pieces import Edit
from t5spec.text.prepare.abbreviations import ends_in_abbreviation
from t5spec.text.prepare.spans import Segment

_HOUR = r"(?<![\w.,:])(1[0-2]|0?[1-9])(?:[.:]([0-5]\d(?::[0-5]\d)?))?"
_TIME = regex.compile(
    rf"(?i)(?:{_HOUR}(\s?[-–]\s?|\s(?:to|and|or|until|till)\s))?"  # the start of a range
    rf"{_HOUR}\s?([ap])(?:\.\s?m\b(?:\.(?!\W*$))?|m\b)"
)
# As in "May 3 until 5 pm" and "Room 2 - 5 pm". A day of the week is followed by its hours.
_NUMBERED = regex.compile(
    r"(?r)\b(?!(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|From|Between|Open|At)\w*)\p{Lu}\p{Ll}+\.? $"
)
# Abbreviated, these come out as their opposites.
_SHORT_DENIAL = regex.compile(r"\b(?:[Ww]/o\b|[Ee]xcl\b(?:\.?(?= \w)|(?P<last>(?=\W*$))))")
# T5 met letters mostly in parliaments, and addresses these to their presidents.
_CLOSING = regex.compile(
    r"""(?ix) ^(?:with\ )?(?:my\ |our\ )?(?:
        (?:(?:very|best|kind|kindest|warm|warmest|many|and|thanks)\ ){0,4} regards
      | (?:very\ )?(?:yours\ (?P<manner>sincerely|faithfully|truly|respectfully)|(?&manner)\ yours)
      | (?:(?&manner)|best|yours|cheers|warmly|cordially)(?=,$) | sincerely(?=[,.]?$)
    ) (?=[,.!]?$ | ,\ (?-i:\p{Lu}\S*\ ?){1,3}$)"""
)
_PLAIN_CLOSINGS = {"de": "With friendly greetings", "fr": "Cordially", "ro": "With respect"}
_TO_STRANGERS = regex.compile(
    r"(?i)^(?:dear sirs?(?: or |/| and )madams?|dear sirs|to whom it may concern)(?=[,:!]?$)"
)


def reworded(segment: Segment, task: Task) -> Segment:
    """The glossary's terms stay as they are."""
    if task.source != "en" or not (edits := list(_edits(segment.blanked(), task.target))):
        return segment
    terms = task.glossary.find(segment) if task.glossary else []
    for start, end, text in sorted(edits, reverse=True):
        if all(term.end <= start or end <= term.start for term in terms):
            segment = segment.replaced(start, end, text)
    return segment


def _edits(text: str, target: str | None) -> Iterator[Edit]:
    if target in _PLAIN_CLOSINGS and (closing := _CLOSING.match(text)):
        yield Edit(*closing.span(), _PLAIN_CLOSINGS[target])
    elif target in _PLAIN_CLOSINGS and (greeting := _TO_STRANGERS.match(text)):
        yield Edit(*greeting.span(), "Ladies and gentlemen")
    for time in _TIME.finditer(text):
        if _counts_to_24(target):
            yield Edit(*time.span(), _on_24_hours(time))
    for short in _SHORT_DENIAL.finditer(text):
        word = "without" if "/" in short[0] else "excluded" if short["last"] == "" else "excluding"
        yield Edit(*short.span(), short[0][0] + word[1:])
    # T5 may stop at a full stop, and leave out the rest.
    for stop in regex.finditer(r"(?<=\b(?!excl)\p{Ll}{2,6})\.(?= [\p{Lu}\d])", text):
        if ends_in_abbreviation(text[: stop.end()], text[stop.end() :], "en"):
            yield Edit(*stop.span(), "")


def _on_24_hours(time: regex.Match[str]) -> str:
    """T5 may drop the "a.m." and keep the hour."""
    first, first_minutes, between, hour, minutes, half = time.groups()
    end = int(hour) % 12 + (12 if half in "pP" else 0)
    written = f"{end}:{minutes or '00'}"
    if not first:
        return written
    if _NUMBERED.search(time.string, 0, time.start()):
        return time.string[time.start() : time.start(4)] + written
    start = (end - (end - int(first)) % 12) % 24  # the last such hour before the end
    return f"{start}:{first_minutes or '00'}{between}{written}"


@cache
def _counts_to_24(language: str | None) -> bool:
    locale = locale_for(language)
    return bool(locale) and "H" in locale.time_formats["short"].pattern
