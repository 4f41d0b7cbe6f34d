"""A message's text, with the placeholders and the markup that programs put into it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import regex

from t5spec.formats.splicing.passage import Inline, InlineTag, Passage, with_placeholders
from t5spec.text.pieces import Piece, joined
from t5spec.text.prepare.icu import OPENING
from t5spec.text.prepare.lines import rewrapped, unwrapped, with_wraps
from t5spec.text.prepare.spans import Segment

# The text layer knows braces, printf's directives and tags by itself.
_CONVENTIONS = r"""
      # Sphinx's roles
      (?::[\w:+.-]{1,40}:|\{[\w:+-]{1,40}\})`(?:(?P<label>[^`<>]+?)\s*+<[^`<>]++>|[^`]++)`
    | (?<![\w`])`(?:(?P<label>[^`<>]+?)\s*+<[^`<>]++>|[^`]++)`__?(?!\w)     # Sphinx's links
    | (?<![\w|])\|\w[\w.-]{0,60}+\|_{0,2}(?![\w|]) | \[[#*\w-]{1,40}\]_(?!\w)
    | \$t\([^()]{1,200}\) | @(?:\.\w+)?:[\w.]*\w                            # another message
    | \$\w{1,60}\$ | (?<![\w$])\$(?:[A-Za-z_]\w{0,60}+|[1-9](?![.,]?\d))
    | (?<![\w:/&]):[A-Za-z][A-Za-z_]{1,40}+(?![\w:])                        # Laravel's
    | \[\[[^\[\]]{1,100}\]\] | %<\w{1,60}>[\d.]*[a-z] | %L\d\b
    | (?<![\d%])%[-_]?[aAbBHIjmMpSyYzZ](?![A-Za-z])                         # strftime's
"""
_UNNAMED = r"%[-+0\#',]*(?:\d+|\*)?(?:\.\d+)?(?:hh?|ll?|[Ljzt])?[sdiufFeEgGxXocpr@]"
_DIRECTIVE = (
    rf"%(?:\d+\$)?\#@\w+@|%arg\b|%(?:\(\w+\)|\d+\$)?{_UNNAMED[1:]}|%\{{\w+\}}|%<\w+>\w?|%\d+%"
)
_COUNT = r"%(?:\(\w+\)|\d+\$)?l*[diu]|%\((?:n|num|count)\)s|\{(?:n|num|count)\}"
_FIELD = r"(?P<letter>[yYMLdDEecaAhHkKmsSzZXxQqwWGjFlgiNPT])(?P=letter)"
_DATE_PATTERN = regex.compile(
    rf"(?:(?:(?:{_FIELD}++)++|{_FIELD}*+o?)(?![A-Za-z])|'[^']*+'|\[[^\]]*+\]|[ ,.:/()·–-])++"
)


class Template:
    """`grammar` matches its format's own placeholders. The model may read a `reading` for one."""

    def __init__(
        self,
        text: str,
        grammar: str = "(?!)",
        reading: Callable[[str], str | None] = lambda _: None,
    ) -> None:
        # A sentence that is broken to fit a window is translated whole, and broken again.
        sentence, wraps = unwrapped(with_wraps(Segment(text)))
        is_one = "\n" not in sentence.text.strip() and not OPENING.search(text)
        text, self._wraps = (sentence.text, wraps) if is_one else (text, ())
        self._leads_to_code = bool(regex.search(r"[\w)`*]::\Z", text))  # in reStructuredText
        pattern = regex.compile(f"{grammar}|{_CONVENTIONS}", regex.VERBOSE)
        self.content: Sequence[Inline] = (
            with_placeholders(text, _DATE_PATTERN)
            if _is_date_pattern(text)
            else with_placeholders(text[:-1] if self._leads_to_code else text, pattern, reading)
        )

    def finished(self, text: str) -> str:
        """Its translation, in its form."""
        if self._leads_to_code:
            text = text.rstrip(" \xa0\u202f:.") + "::"
        text = joined(rewrapped([Piece(text)], self._wraps))
        # ICU would take this apostrophe for the start of a quotation.
        return regex.sub(r"(?<=\p{L})'(?=<[\w/]|\{)", "’", text)


def _is_date_pattern(text: str) -> bool:
    """As "MMM d, yyyy" and "N j, Y" are, and "A" and "Do" aren't."""
    if len(text) > 100 or not _DATE_PATTERN.fullmatch(text):
        return False
    fields = regex.findall(r"[A-Za-z]+", regex.sub(r"'[^']*'|\[[^\]]*\]", " ", text))
    return len(fields) > 1 or any(field[0] == field[1:2] for field in fields)


class Printf:
    """A text's directives. The model reads `number` for a count, and so inflects its words."""

    def __init__(self, text: str, number: int = 0, *, is_format: bool | None = None) -> None:
        seems_one = bool(regex.search(rf"(?<![\d%])(?:{_DIRECTIVE})", text))
        self._is_format = seems_one if is_format is None else is_format
        self._counts, self._number = regex.findall(_COUNT, text), number
        # Any other sign stays too, since only one that the translation adds may be doubled.
        self.grammar = (
            rf"{_COUNT}|%%|{_DIRECTIVE}|%\w?" if self._is_format else rf"(?:{_COUNT})(?!\w)"
        )

    def reading(self, placeholder: str) -> str | None:
        return str(self._number) if self._number and self._counts == [placeholder] else None

    def content(self, text: str, escape: Callable[[str], str]) -> Iterator[Inline]:
        """For a text that is a part of a message."""
        pattern = regex.compile(f"{self.grammar}|{_CONVENTIONS}", regex.VERBOSE)
        for item in with_placeholders(text, pattern, self.reading):
            if isinstance(item, InlineTag):
                item = replace(
                    item,
                    opening=[escape(str(item.opening[0]))],
                    closing=[escape(str(e)) for e in item.closing],
                )
            yield item

    def escaped(self, words: str) -> str:
        return words.replace("%", "%%") if self._is_format else words

    @staticmethod
    def numbered(passage: Passage) -> list[Inline]:
        """Directives with no name take their values in order, so moved ones have to be numbered."""
        translation = passage.translation or []
        before, after = (
            [
                i
                for i in items
                if isinstance(i, InlineTag) and regex.fullmatch(_UNNAMED, str(i.shown))
            ]
            for items in (passage.content, translation)
        )
        if before == after:
            return translation
        numbered = {code: f"%{n}${str(code.shown)[1:]}" for n, code in enumerate(before, 1)}
        return [InlineTag([numbered[i]]) if i in numbered else i for i in translation]
