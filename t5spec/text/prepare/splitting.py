"""Cuts a text into the sentences that the model gets, and all that lies between them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain

import regex
import sentencex

from t5spec.text.languages.alphabet import OTHER_LETTER
from t5spec.text.prepare.abbreviations import ends_in_abbreviation
from t5spec.text.prepare.spans import Kind, Segment, Span

# T5 learnt from single sentences, and leaves out more and more of a longer input.
LONGEST_SENTENCE = 400
_MOST_MARKERS = 32
_NARROWEST, _WIDEST, _RAGGED = 36, 130, 20  # hard-wrapped lines, in characters
_FULL_SHARE = 0.85  # of the widest line; those of a PDF are equal in points, not in characters
_WINDOW = 4000  # characters

_FILLER = "\ua7b5"  # a lower-case letter that no real text is likely to hold
_CHOICE_FILLER = "\ua7b7"  # another, for a span that has words of its own, such as Japanese
_AS_WORDS = _FILLER + _CHOICE_FILLER
_FILLERS = {Kind.WORD: _FILLER, Kind.CHOICE: _CHOICE_FILLER, Kind.MARK: "\u2000", Kind.BREAK: "\f"}
_LINE = regex.compile(r"[^\n\r\t\v\f\x1c-\x1e\x85\u2028\u2029]+")
_WRAP = regex.compile(r"(?<=[\S\u2000])[ \t]*+(?:\r\n?|\n)[ \t]*+(?=[\S\u2000])")
# Lines that begin in lower case, and in which no sentence ends.
_LIST = regex.compile(
    r"(?=\p{Ll})(?<=\A|[\n:]\s{0,80}\n)(?:\p{Ll}[^\n.!?]*+(?:\n|\Z)){1,200}+(?=[ \t\r]*+(?:\n|\Z))"
)
# Spans that travel as one.
_MARKER = regex.compile(rf"[{_FILLER}\u2000][{_FILLER}\s]*+|{_CHOICE_FILLER}++")
_ALIGNED = regex.compile(r"(?<=\S) {3,}+| \| ")  # the columns of a table
_WORDS = regex.compile(rf"[^\P{{L}}{_FILLER}]{{2}}|[\p{{Lo}}]")
UNREADABLE = regex.compile(rf"(?=.*{OTHER_LETTER.pattern})[\p{{L}}\p{{M}}\p{{N}}]{{2,}}")
# Where sentencex sees an end and there is none.
_NO_END = regex.compile(
    r"""(?<=\b(?:Ms|Mx|Ft|Vol|Cllr|approx)\.) | (?<=\b[ap]\.m\.)\ [A-Z]{2}
    | ["”’'] | (?<=\b\w\.)\w""",
    regex.VERBOSE,
)
# Where to cut an overlong sentence, best first.
_CLAUSE_BREAKS = [
    regex.compile(pattern)
    for pattern in (r"(?<=[.!?;:])\s+|(?<=[。；：])", r"(?<=[,–—])\s+|(?<=[，、])", r"\s+", r"\X\K")
]


def unwrapped(whole: Segment, *, warily: bool = False) -> str:
    """Join hard-wrapped lines. Blank lines, list items and fenced code keep their breaks.

    `warily`, so do lines that seem to end where their writer wanted, as an address's do.
    """
    text, outline = whole.text, _outline(*whole)
    wraps = [wrap.span() for wrap in _WRAP.finditer(outline)]
    bounds = [0, *chain(*(_forced(text, outline, wraps) if warily else wraps)), len(text)]
    return " ".join(text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))


def _forced(text: str, outline: str, wraps: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The breaks within a sentence, and those after a line that is about as long as theirs."""
    lines = [line.span() for line in regex.finditer(r"[^\r\n]+", outline)]
    starts = [start for start, _ in lines]

    def line_at(at: int) -> str:
        return text[slice(*lines[bisect_right(starts, at) - 1])].rstrip()

    pairs = {wrap: (line_at(wrap[0] - 1), line_at(wrap[1])) for wrap in wraps}
    listed = {at for block in _LIST.finditer(outline) for at in range(*block.span())}
    pairs = {wrap: pair for wrap, pair in pairs.items() if wrap[0] not in listed}
    certain = {wrap for wrap, pair in pairs.items() if is_wrapped(*pair)}
    width = max((len(pairs[wrap][0]) for wrap in certain), default=0)
    for wrap, (line, below) in pairs.items():
        needed = len(line) + len(below.split()[0])
        is_full = width >= _NARROWEST and needed >= _FULL_SHARE * width and len(line) <= _WIDEST
        if is_full or wrap in certain:
            yield wrap


def is_wrapped(line: str, next_line: str) -> bool:
    """Whether a sentence seems to run on from one line into the next."""
    line, next_line = line.strip(), next_line.strip()
    if not (regex.match(r"[\p{L}\d,]", line[-1:]) and regex.match(r"\p{Ll}+[ ,.]", next_line)):
        return False
    is_full = _NARROWEST <= len(line) <= _WIDEST and len(next_line) < len(line) + _RAGGED
    is_one_sentence = line[0].isupper() and " " in line and next_line[-1] in ".!?"
    return is_full or (is_one_sentence and len(line) <= _WIDEST and line[-1] != ",")


def split_text(whole: Segment, language: str | None) -> Iterator[str | Segment]:
    """Strings are to be kept as they are."""
    (text, spans), outline = whole, _outline(*whole)
    starts = [span.start for span in spans]
    done = 0
    for start, end in _sentences(outline, language or "en"):
        first, last = bisect_left(starts, start), bisect_left(starts, end)
        # A mark just outside joins the sentence if its partner is inside.
        while first and spans[first - 1].start >= done and _is_within(spans[first - 1], start, end):
            first -= 1
            start = spans[first].start
        while last < len(spans) and _is_within(spans[last], start, end):
            if outline[end : spans[last].start].strip():
                break
            end = spans[last].end
            last += 1
        yield text[done:start]
        yield Segment(text[start:end], tuple(span.shifted(-start) for span in spans[first:last]))
        done = end
    yield text[done:]


def _is_within(span: Span, start: int, end: int) -> bool:
    return span.partner is not None and start <= span.partner < end


def _outline(text: str, spans: Sequence[Span]) -> str:
    """The text at the same length, with each span as a word, a space or a break."""
    parts, done = [], 0
    for span in spans:
        is_prose = span.kind is Kind.WORD and UNREADABLE.fullmatch(text, span.start, span.end)
        filler = _CHOICE_FILLER if is_prose else _FILLERS[span.kind]
        parts += [text[done : span.start], filler * (span.end - span.start)]
        done = span.end
    outline = "".join(parts) + text[done:]
    return _ALIGNED.sub(lambda gap: "\f" * len(gap[0]), outline)


def _sentences(outline: str, language: str) -> Iterator[tuple[int, int]]:
    for line in _LINE.finditer(outline):
        if not _WORDS.search(line[0]):
            continue
        # A capital, because a span may well begin a sentence.
        shown = regex.sub(f"(?<![{_AS_WORDS}])[{_AS_WORDS}]", "X", line[0]).replace("\u2000", " ")
        for start, end in _bounds(shown, language):
            for clause in _clauses(outline, line.start() + start, line.start() + end):
                if _WORDS.search(outline, *clause):
                    yield clause


def _bounds(line: str, language: str) -> list[tuple[int, int]]:
    bounds: list[tuple[int, int]] = []
    for start, end, is_rest in _sentences_by_window(line, language):
        runs_on = bounds and (
            is_rest
            or _NO_END.match(line, last := bounds[-1][1])
            or ends_in_abbreviation(line[max(last - 10, 0) : last], line[start:end], language)
        )
        bounds.append((bounds.pop()[0] if runs_on else start, end))
    return bounds


def _sentences_by_window(line: str, language: str) -> Iterator[tuple[int, int, bool]]:
    """Each one's bounds, and whether it is the rest of one that a window cut.

    sentencex takes time by the square of a line's quotation marks, so it gets a part at a time.
    """
    first, is_rest = 0, False
    while first < len(line):
        window, found = line[first : first + _WINDOW], [(0, 0)]
        for sentence in filter(None, map(str.strip, sentencex.segment(language, window))):
            start = window.index(sentence, found[-1][1])
            found.append((start, start + len(sentence)))
        del found[0]
        # The next window begins with this one's last sentence, unless that would gain too little.
        repeats = first + _WINDOW < len(line) and len(found) > 1 and found[-1][0] > _WINDOW // 2
        step = found.pop()[0] if repeats else _WINDOW
        for index, (start, end) in enumerate(found):
            yield first + start, first + end, is_rest and index == 0
        first, is_rest = first + step, not repeats


def _clauses(outline: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Halve at the best break near the middle, until every part is short enough."""
    length = end - start - sum(outline.count(filler, start, end) for filler in _AS_WORDS)
    if length <= LONGEST_SENTENCE and len(_MARKER.findall(outline, start, end)) <= _MOST_MARKERS:
        yield start, end
        return
    middle = (start + end) // 2
    for reach in (min((end - start) // 3, LONGEST_SENTENCE), end - start):
        for pattern in _CLAUSE_BREAKS:
            found = pattern.finditer(
                outline, max(start + 1, middle - reach), min(end, middle + reach)
            )
            breaks = [m for m in found if m.end() < end and outline[m.end() - 1] not in _AS_WORDS]
            if breaks:
                cut = min(breaks, key=lambda match: abs(match.start() - middle))
                # The search may have begun or ended within a mark, which counts as white space.
                left, right = (
                    outline[start : cut.start()].rstrip(),
                    outline[cut.end() : end].lstrip(),
                )
                yield from _clauses(outline, start, start + len(left))
                yield from _clauses(outline, end - len(right), end)
                return
