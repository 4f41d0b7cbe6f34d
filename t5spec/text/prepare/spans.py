"""Finds what must come through a translation unchanged."""

import html
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import regex

from t5spec.text.pieces import blanked
from t5spec.text.prepare.icu import choices_in
from t5spec.text.prepare.protecting import matches_of


class Kind(Enum):
    WORD = auto()  # plays a word's part in its sentence: a placeholder, a path, a foreign name
    MARK = auto()  # decorates the words around it: a tag, an emoji
    BREAK = auto()  # no sentence runs across it: a block's tag, a bullet, fenced code
    CHOICE = auto()  # an ICU plural or select, whose branches are translated
    TERM = auto()  # of the glossary; the model may inflect it


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    end: int
    kind: Kind
    partner: int | None = None  # where the other one of a pair of marks starts
    reading: str | None = None  # what the model may read in its place, rather than a marker
    rendering: str | None = None  # what the translation gets in its place, if not the same text

    def shifted(self, by: int) -> "Span":
        partner = None if self.partner is None else self.partner + by
        return replace(self, start=self.start + by, end=self.end + by, partner=partner)


class Segment(NamedTuple):
    """Text with its spans, in order: a whole text, or one sentence of it."""

    text: str
    spans: tuple[Span, ...] = ()

    def blanked(self) -> str:
        """Its own words, each in its place."""
        return blanked(self.text, ((span.start, span.end) for span in self.spans))

    def with_spans(self, more: Iterable[Span]) -> "Segment":
        """Of two that begin in one place, the later wins. Each replaces those within it."""
        by_start, spans = {span.start: span for span in (*self.spans, *more)}, list[Span]()
        for _, span in sorted(by_start.items()):
            if not spans or spans[-1].end <= span.start:
                spans.append(span)
        return Segment(self.text, tuple(spans))

    def replaced(self, start: int, end: int, text: str = "") -> "Segment":
        """Without the spans that begin in that part."""

        def moved(at: int) -> int:
            return at + len(text) - (end - start) if at >= end else at

        spans = (
            replace(
                s, start=moved(s.start), end=moved(s.end), partner=s.partner and moved(s.partner)
            )
            for s in self.spans
            if not start <= s.start < end
        )
        return Segment(self.text[:start] + text + self.text[end:], tuple(spans))

    def rendered(self, start: int, end: int) -> str:
        """That part, with each span as the translation is to have it."""
        text = self.text[start:end]
        for span in reversed([span for span in self.spans if span.rendering is not None]):
            if start <= span.start < end:
                text = f"{text[: span.start - start]}{span.rendering}{text[span.end - start :]}"
        return text


_BLOCKS = (
    "address|article|aside|blockquote|body|br|button|caption|dd|div|dl|dt|figcaption|figure|footer"
    "|form|h[1-6]|head|header|hr|html|li|main|nav|ol|option|p|section|table|tbody|td|th|thead"
    "|title|tr|ul"
)
_ATTRIBUTES = r"""(?:\s(?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[^<>]){0,500}+)?"""
_ENDING = r"""[^\s<>"'`.,;:!?)\]”’»*]"""  # what an address can end with
_FLAT = r"[^{}\n]{1,200}+"
_BRACES = rf"\{{(?:{_FLAT}|\{{(?:{_FLAT}|\{{{_FLAT}\}}){{0,20}}+\}}){{0,20}}+\}}"
_OPERAND = r"(?:\b[A-Za-z]\b|-?\d++(?:\.\d++)?+)"
# "A." may be an initial, unless another line begins with a capital of its own.
_ITEM = (
    r"(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]|[A-Z]\)|\((?:\d{1,3}|[a-zA-Z]|[ivx]{2,4})\)"
    r"|A\.(?=.*+\n\s*+B\.[ ])|(?<=^[ \t]*[A-Y]\.[ ].{0,500}\n\s{0,20})[B-Z]\."
)
# Its day and month can't be told apart, and T5 would give it the form of one of its readings.
_DATE = (
    r"(?<![\w/.-])(?:\d\d?(?:/\d\d?/|-\d\d?-)(?:\d\d){1,2}"
    r"|(?<=\b(?i:on|by|due|from|until|since)[ ])\d\d?/\d\d?)(?![\w/]|[.-]\d)"
)
# Repeats are bounded or possessive, so that no text makes the search quadratic.
_PATTERN = regex.compile(
    rf"""
    (?P<BREAK>
        ^[ \t]*+```.*+\n (?:(?![ \t]*+```).*+\n){{0,2000}}+ [ \t]*+```
      | <!--(?s:.{{0,5000}}?)--> | <[!?][A-Za-z][^<>]{{0,500}}+>
      | (?i:<(?P<verbatim>script|style|pre)\b (?s:(?!<(?P=verbatim)\b).)*? </(?P=verbatim)>)
      | (?i:</?(?:{_BLOCKS}){_ATTRIBUTES}/?>)
      | ^[ \t]*+ (?:(?:[-–—*+•·>]|\#{{1,6}}|\[[ xX]\]|{_ITEM})[ \t]++)++
      | \\n | \\[rt](?![a-z])
    ) | (?P<MARK>
        \{{\\[^{{}}\n]{{1,200}}+\}}                         # a subtitle's styling
      | <\d\d:[\d:.]{{6,12}}>
      | \x1b\[[\d;]{{0,30}}+[A-Za-z]                        # a terminal's colours
    ) | (?P<WORD>
        ``[^\n]{{1,500}}?`` | `[^`\n]{{1,500}}+`
      | (?i:<(?P<literal>code|kbd|samp|var)\b[^<>]{{0,500}}+>.{{0,500}}?</(?P=literal)>)
      | <(?:extra_id_\d++|pad|unk|2[a-z][\w-]{{0,20}}+)>
      | [$%\#]?{_BRACES}
      | (?<![\d%])%(?:\d++\$|\(\w{{1,60}}+\))?              # printf
            [-+0\#]?\d{{0,3}}(?:\.\d++)?l{{0,2}}[sdiufgxXr@](?![a-z]{{2}})
      | (?<![\d%])%(?:\w{{1,60}}+%|\d\b) | (?<![\w$])\$[A-Za-z_]\w++
      | \[\[[^\[\]\n]{{1,100}}+\]\] | {_DATE}
      | &(?:[a-zA-Z]{{2,10}}|\#\d{{1,7}}|\#x[\da-fA-F]{{1,6}});
      | <?\b(?:[a-z][a-z+]{{1,15}}://|www\.|mailto:)
            (?:[^\s<>"()]|\([^\s()]{{0,200}}+\))*(?:{_ENDING}|\([^\s()]{{0,200}}+\))
      | (?<![\w.+-])[\w.+-]{{1,64}}+@[\w-]++(?:\.[\w-]++)++
      | (?:\b[A-Za-z]:|(?<![\w\\])\\)\\                    # a Windows path
            (?:[\w.()-]++(?:\ [A-Z(][\w.()-]*+){{1,3}}\\|[^\s<>"])*{_ENDING}
      | (?<![\w/<.:~])(?:~|\.{{1,2}})?/[\w.@+-][\w.@+/-]*(?<!\.)
      | (?<![\w./\\-])(?:[\w.-]++[/\\])*+                  # a file's or a host's name
            [\w-]{{2,}}+(?:\.[\w-]++)*?\.[a-z][a-z\d]{{1,4}}\b(?:/[\w./-]*\w)?
      | (?<!\w)_*+[A-Za-z][A-Za-z\d]*+(?:_++[A-Za-z\d]++)++_*+   # snake_case
      | ^(?<=(?i:thanks|you|regards|best|sincerely|cheers|wishes|love),\r?\n)   # a signature
            \p{{Lu}}\p{{Ll}}++(?=[ \t\r]*+$)
      | (?<!\w)__[a-z]++__(?!\w)                            # Python's own names
      | (?<![\w@\#&])[@\#][A-Za-z]\w++ | (?<![\w-])--[a-z][\w-]++ | \\[a-zA-Z]++
      | {_OPERAND}\ ?(?:[<>!=]=|[<>≤≥≠≈^×÷±])\ ?{_OPERAND}
      | (?<!\S)[A-Za-z\d+/=_-]{{40,}}+                       # a hash or a key
    ) | (?P<tag> <(?P<closing>/)?(?P<name>[A-Za-z\d][\w:-]{{0,40}}+)[\w.]{{0,60}}+{_ATTRIBUTES}/?> )
      | (?P<emphasis> (?P<name>\*{{1,3}}+|~~) )
      | (?P<underscore>
            (?<!\w)(?P<name>_{{1,2}}+)(?=\p{{L}}[^_\n]{{0,300}}+(?<!\s)(?P=name)(?!\w))
          | (?<=(?<!\w)_{{1,2}}\p{{L}}[^_\n]{{0,300}})(?<!\s)(?P<name>_{{1,2}}+)(?!\w)
        )
    """,
    regex.VERBOSE | regex.MULTILINE,
)
# Flags are taken apart from other symbols, because `\X` counts back to the start of their run.
_WORD_OR_SYMBOL = regex.compile(
    r"(?P<word>[\p{L}\p{N}][\p{L}\p{N}\p{M}]*+(?<![\ufe0f\u20e3]))"
    r"|\p{Regional_Indicator}++\p{M}*+|\X"
)
_MATCHED_KINDS = Kind.WORD, Kind.MARK, Kind.BREAK
_EMOJI = regex.compile(r"\p{Emoji_Presentation}|\ufe0f")
_NUMBER_AFTER = regex.compile(r"\d++(?:[.,]\d++)*+")
_NOT_PLAIN = regex.compile(r"[^\sA-Za-z0-9.,;:!?'\"()-]")
# These only say how the source's words are to be set, so they go with those words.
_HINT = regex.compile(r"(?<=\p{Latin})[\u00ad\u200b-\u200d\u2060]++(?=\p{Latin})")
_LIGATURE = regex.compile("[ﬀ-ﬆ]")

Carries = Callable[[str], bool]


def plain(text: str) -> str:
    """`text` with no ligatures, hyphenation hints or odd hyphens, which a model reads badly."""
    if text.isascii():
        return text
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _HINT.sub("", text))
    return regex.sub("[\u2010\u2011]", "-", text)


def with_plain_letters(whole: Segment) -> str:
    """The model reads "don't" and "café", but neither "don&#39;t" nor "caf&eacute;"."""
    text, parts, done = whole.text, [], 0
    for span in whole.spans:
        character = html.unescape(text[span.start : span.end]) if text[span.start] == "&" else ""
        neighbours = text[max(span.start - 1, 0) : span.start] + text[span.end : span.end + 1]
        if regex.fullmatch(r"[\p{L}'’‘-]", character) and any(map(str.isalpha, neighbours)):
            parts += [text[done : span.start], character]
            done = span.end
    return "".join(parts) + text[done:]


def find_spans(text: str, carries: Carries, protect: Sequence[str] = ()) -> tuple[Span, ...]:
    """In order. `carries` tells whether the model can read and write a character."""
    usual = _usual_spans(text, carries)
    if not (own := [Span(*at, Kind.WORD) for each in protect for at in matches_of(each, text)]):
        return usual
    spans: list[Span] = []
    for span in sorted([*usual, *own], key=lambda each: (each.start, -each.end)):
        if not spans or spans[-1].end <= span.start:
            spans.append(span)
        elif spans[-1].end < span.end:
            spans[-1] = Span(spans[-1].start, span.end, Kind.WORD)
    paired = {span.start for span in spans if span.partner is not None}
    return tuple(s if s.partner in paired else replace(s, partner=None) for s in spans)


def _usual_spans(text: str, carries: Carries) -> tuple[Span, ...]:
    choices = [Span(choice.start, choice.end, Kind.CHOICE) for choice in choices_in(text)]
    if not choices:
        return _outside_choices(text, carries)
    rest = blanked(text, ((choice.start, choice.end) for choice in choices), "(")
    spans: list[Span] = []
    for span in sorted([*_outside_choices(rest, carries), *choices], key=lambda each: each.start):
        if not spans or spans[-1].end <= span.start:  # a choice in code is code
            spans.append(span)
    return tuple(spans)


def _outside_choices(text: str, carries: Carries) -> tuple[Span, ...]:
    spans: list[Span] = []
    opened: defaultdict[str, list[int]] = defaultdict(list)
    position = 0
    for match in _PATTERN.finditer(text):
        spans += _uncarried(text, position, match.start(), carries)
        start, position = match.span()
        kind = next((kind for kind in _MATCHED_KINDS if match[kind.name]), Kind.MARK)
        span = Span(start, position, kind)
        if name := match["name"]:
            before, after = text[start - 1 : start].strip(), text[position : position + 1].strip()
            closes = match["closing"] if match["tag"] else before
            if closes and opened[name]:
                first = opened[name].pop()
                spans[first] = replace(spans[first], partner=start)
                span = replace(span, partner=spans[first].start)
            elif not match["closing"] and (match["tag"] or after):
                opened[name].append(len(spans))
        spans.append(span)
    spans += _uncarried(text, position, len(text), carries)
    return tuple(_as_word(text, span) for span in spans)


def _as_word(text: str, span: Span) -> Span:
    """A lone tag with a space on each side, like `<file>` here, is what its sentence speaks of."""
    is_lone_tag = span.kind is Kind.MARK and span.partner is None and text[span.start] == "<"
    before, after = text[max(span.start - 2, 0) : span.start], text[span.end : span.end + 1]
    if is_lone_tag and regex.fullmatch(r"\w ", before) and not after.isalnum():
        return replace(span, kind=Kind.WORD)
    return span


def _uncarried(text: str, start: int, end: int, carries: Carries) -> Iterator[Span]:
    if not _NOT_PLAIN.search(text, start, end):
        return
    done = start
    for match in _WORD_OR_SYMBOL.finditer(text, start, end):
        found = unicodedata.normalize("NFC", match[0])
        is_readable = all(c.isspace() or c == "…" or carries(c) for c in found)
        if match.start() < done or (is_readable and not _EMOJI.search(found)):
            continue
        first, done = match.span()
        kind = Kind.WORD if match["word"] else Kind.MARK
        if not match["word"] and (number := _NUMBER_AFTER.match(text, done, end)):
            kind, done = Kind.WORD, number.end()  # ¥9,000 or ~5
        yield Span(first, done, kind)
