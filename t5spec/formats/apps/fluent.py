"""Fluent's `.ftl`, parsed by fluent.syntax. Terms are names, and stay."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from fluent.syntax import FluentParser, ast

from t5spec.formats.apps.monolingual import Monolingual, branch_of
from t5spec.formats.splicing.passage import Inline, InlineTag, Words, has_words
from t5spec.text.languages.plurals import CATEGORIES, example_of
from t5spec.text.prepare.spans import Kind

_NO_PROSE = re.compile(r"(?i).*(?:key|keycode|style|width|height|url|href)")


class Fluent(Monolingual):
    def find_passages(self) -> None:
        buffer, members = self.buffer, []
        if stray := re.search(r"\r(?!\n)", buffer.text):  # a comment would hide all after it
            raise buffer.damaged(stray.start(), "ends in a lone CR; Fluent needs line feeds")
        try:
            entries: Any = FluentParser().parse(buffer.text).body
        except RecursionError:
            raise buffer.damaged(0, "begins a file that is nested too deep") from None
        for entry in entries:
            if isinstance(entry, ast.Junk):
                fault: Any = entry.annotations[0]
                raise buffer.damaged(fault.span.start, f"isn't Fluent ({fault.message})")
            if isinstance(entry, ast.Message):
                self._read(entry.value)
                for attribute in entry.attributes:
                    if not _NO_PROSE.fullmatch(attribute.id.name):
                        self._read(attribute.value)
            if isinstance(entry, ast.Message | ast.Term):
                own: Any = entry
                dash = "-" * isinstance(entry, ast.Term)
                value = buffer.text.index("=", own.id.span.end) + 1
                end = value + len(buffer.text[value : own.span.end].rstrip())
                members.append((dash + own.id.name, own.id.span.start - len(dash), value, end))
        self.tree = branch_of(buffer, range(len(buffer.text)), members)

    def _read(self, pattern: Any, count: tuple[str, int] = ("", 0)) -> None:
        if pattern:
            for each in pattern.elements:
                if isinstance(select := getattr(each, "expression", None), ast.SelectExpression):
                    self._read_variants(select)
            self.buffer.splice(*self._span(pattern), self._translate(pattern, count))

    def _read_variants(self, select: Any) -> None:
        text, target = self.buffer.text, self.reading.target
        variable = text[select.selector.span.start : select.selector.span.end]
        variants = {
            getattr(each.key, "name", None) or each.key.value: each for each in select.variants
        }
        is_plural = all(name in CATEGORIES or name.isdigit() for name in variants)
        for name, variant in variants.items():
            number = int(name) if name.isdigit() else example_of(name, target)
            self._read(variant.value, (variable * is_plural, number))
        for form in self.missing_forms(variants) if is_plural else ():
            other = variants["other"]
            write = self._translate(other.value, (variable, example_of(form, target)))
            line = text.rfind("\n", 0, other.span.start) + 1
            margin = " " * (text.index("[", other.span.start) - line)
            opening = f"{margin}[{form}] "
            self.insert(line, partial(self._variant, opening, write, other.value))

    def _variant(self, opening: str, write: Callable[[], str | None], pattern: Any) -> str:
        text = write() or self.buffer.copied([range(*self._span(pattern))])
        return opening + text + self.buffer.newline

    def _translate(self, pattern: Any, count: tuple[str, int]) -> Callable[[], str | None]:
        if not has_words(content := list(self._content(pattern, count))):
            return lambda: None
        passage = self.buffer.passage(self._span(pattern)[0], content)

        def write() -> str | None:
            text = self.buffer.written(passage.translation or (), _escaped).strip()
            # At a line's start, these would begin a variant or an attribute.
            text = re.sub(r"(\A|\n\n *)([\[*.])", r'\1{ "\2" }', text)
            return text if passage.is_changed else None

        return write

    def _content(self, pattern: Any, count: tuple[str, int]) -> Iterator[Inline]:
        text, (done, end) = self.buffer.text, self._span(pattern)
        spans: list[Any] = [
            each.span for each in pattern.elements if isinstance(each, ast.Placeable)
        ]
        for start, stop in [*((each.start, each.end) for each in spans), (end, end)]:
            for index, part in enumerate(re.split(r"((?:\r?\n *){2,})", text[done:start])):
                yield (
                    InlineTag([part], Kind.BREAK)
                    if index % 2
                    else Words(re.sub(r" *\r?\n *", " ", part))
                )
            if start < (done := stop):
                is_count = text[start:stop].strip("{ }") == count[0]
                yield InlineTag(
                    [range(start, stop)], Kind.WORD, reading=str(count[1]) if is_count else None
                )

    def _span(self, pattern: Any) -> tuple[int, int]:
        written = self.buffer.text[(start := pattern.span.start) : pattern.span.end]
        return start + len(written) - len(written.lstrip()), start + len(written.rstrip())


def _escaped(text: str) -> str:
    return re.sub(r"[{}]", r'{ "\g<0>" }', re.sub(r"\s*[\r\n]\s*", " ", text))
