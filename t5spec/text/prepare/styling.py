"""Ways of writing that the model can't read, which are taken off a sentence and put back on."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from t5spec.text.languages.letters import word_frequencies
from t5spec.text.pieces import Edit, Piece, edited, joined
from t5spec.text.prepare.spans import Segment

_ACCESS_KEY = regex.compile(r"(?<![\w&])(\p{L}*+)([_&])(\p{L}\p{Ll}*+)(?![\w;&])")
_LONGEST_LABEL = 8  # words
_CAPITALS_SHARE = 0.85


class Styling(NamedTuple):
    in_capitals: bool = False
    access_key: str = ""  # a menu's mark and its letter, such as `_O`

    def applied(self, pieces: list[Piece], kept: Sequence[Edit]) -> list[Piece]:
        """`kept` are the edits that put spans back, whose text stays as it is."""
        edits, text = {edit.start: edit for edit in kept}, joined(pieces)
        if not any(self):
            return edited(pieces, kept)
        covered = {at for edit in kept for at in range(edit.start, edit.end)}
        free = [at for at, letter in enumerate(text) if letter.isalpha() and at not in covered]
        if self.in_capitals:
            edits |= {at: Edit(at, at + 1, text[at].upper()) for at in free}
        if self.access_key and free:
            mark, letter = self.access_key[0], self.access_key[1]
            at = next((at for at in free if text[at].casefold() == letter.casefold()), free[0])
            edits[at] = Edit(at, at + 1, mark + (edits[at].text if at in edits else text[at]))
        return edited(pieces, edits.values())

    def on_source(self, segment: Segment) -> list[Piece]:
        """For a sentence that needs no model."""
        spans = (Edit(s.start, s.end, segment.rendered(s.start, s.end)) for s in segment.spans)
        return self.applied([Piece(segment.text)], list(spans))


def unstyled(segment: Segment, language: str | None) -> tuple[Segment, Styling]:
    access_key = ""
    if mark := _access_key(segment, language):
        access_key, at = segment.text[mark.start(2) :][:2], mark.start(2)
        spans = (span for span in segment.spans if not span.start <= at < span.end)
        segment = Segment(segment.text, tuple(spans)).replaced(at, at + 1)
    words = segment.blanked()
    letters = [letter for letter in words if letter.isupper() or letter.islower()]
    capitals = sum(map(str.isupper, letters))
    # Short words alone, as in "OK" and "EU-US", are abbreviations.
    is_long = regex.search(r"\p{Lu}{4}|\p{Lu}{2}\W+\p{Lu}+\W+\p{Lu}{2}|\p{Lu}{2} \p{Lu}{2}", words)
    if not is_long or capitals < _CAPITALS_SHARE * len(letters):
        return segment, Styling(False, access_key)
    first = words.index(letters[0])
    stay = {first, *(match.start() for match in regex.finditer(r"\bI\b", words))}
    text = "".join(
        letter if at in stay or words[at] == " " else letter.lower()[0]
        for at, letter in enumerate(segment.text)
    )
    return Segment(text, segment.spans), Styling(True, access_key)


def _access_key(segment: Segment, language: str | None) -> regex.Match[str] | None:
    """A short label's one mark before or within an ordinary word: `_Open`, `E&xit`, `Save _as`."""
    text = segment.text
    marks = list(_ACCESS_KEY.finditer(text))
    if len(marks) != 1 or len(text.split()) > _LONGEST_LABEL or not text.lstrip("_&")[0].isupper():
        return None
    (mark,) = marks
    word = mark[1] + mark[3]
    around = (span for span in segment.spans if span.start <= mark.start(2) < span.end)
    if any((span.start, span.end) != mark.span() for span in around) or len(word) < 2:
        return None
    if not mark[1] and word.istitle():
        return mark
    # Not a name from a program, or "R&D". A label doesn't end like a sentence.
    is_label = not regex.search(r"(?<!\.)[.!?]$", text) and word[1:].islower()
    return mark if is_label and word.casefold() in word_frequencies(language) else None
