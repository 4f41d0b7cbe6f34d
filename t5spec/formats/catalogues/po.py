"""gettext's PO and POT files. Only empty translations are filled, and are marked as fuzzy."""

import gettext
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Self

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from t5spec.formats.base import Author, Contents, Pair, Record
from t5spec.formats.catalogues.po_entries import PoEntry, entries_in, written_field
from t5spec.formats.catalogues.po_merging import merged
from t5spec.formats.catalogues.template import Printf, Template
from t5spec.formats.revisable import Message
from t5spec.formats.splicing.buffer import TextDocument
from t5spec.formats.splicing.passage import Passage
from t5spec.text.languages.plurals import EXAMPLES
from t5spec.text.languages.tags import find_code

_NUMBERING = "c objc php javascript awk java-printf".split()  # the formats that have %1$s
_PRINTF = [*_NUMBERING, *"python perl lua ruby tcl elisp boost".split()]


class Catalogue(TextDocument):
    declaration = re.compile(r"(?m)^(?:msgstr )?\".*Content-Type: text/plain; *charset=([\w.:-]+)")
    is_bilingual = keeps_dropped = True

    @cached_property
    def _parsed(self) -> list[PoEntry]:
        return list(entries_in(self.buffer))

    def find_passages(self) -> None:
        entries = self._parsed
        header = next((entry for entry in entries if not entry.key), None)
        messages = [entry for entry in entries if entry is not header]
        lines = header.translations[0].splitlines() if header else []
        self._settings = {
            name: value.strip() for name, _, value in (e.partition(":") for e in lines)
        }
        empty = list(filter(_is_open, messages))
        if not empty:
            return
        settings = self._completed_settings(any(any(e.translations) for e in messages))
        self._examples = self._plural_examples(
            settings["Plural-Forms"], header.start if header else 0
        )

        def write_header() -> str | None:
            if settings == self._settings or all(each.translation is None for each in passages):
                return None
            text = "".join(f"{name}: {value}\n" for name, value in settings.items() if name)
            field = written_field("msgstr", text, newline := self.buffer.newline)
            return field if header else f'msgid ""{newline}{field}{newline * 2}'

        last = header and list(header.fields.values())[-1]
        self.buffer.splice(*((last.start("key"), last.end()) if last else (0, 0)), write_header)
        passages = [passage for entry in empty for passage in self._fill(entry)]

    def records(self) -> Iterator[Record]:
        if stale := [entry for entry in self._parsed if entry.is_stale]:
            self.file.remark(
                f"{self.file.name}, {self.buffer.place(stale[0].start)}: a fuzzy entry has the "
                f"translation of an earlier source, and is left ({len(stale):,} in all); `update` "
                "translates those afresh"
            )
        return super().records()

    def messages(self) -> list[Message]:
        def message(entry: PoEntry) -> Message:
            source, text = "\n".join(entry.sources), "\n".join(filter(None, entry.translations))
            place = self.buffer.place(entry.start)
            return Message(entry.key, place, source, text, not _is_open(entry), entry.is_stale)

        return [message(entry) for entry in self._parsed if entry.key]

    def pairs(self) -> Iterator[Pair]:
        """Of a plural, the forms for 1 and for 7, which are those that a memory is asked for."""
        forms = self._completed_settings(is_begun=True)["Plural-Forms"]
        examples = self._plural_examples(forms, 0)
        languages = [self._settings.get(name, "") for name in ("X-Source-Language", "Language")]
        for entry in self._parsed:
            if entry.key and entry.sources[0] != "translator-credits":
                author = Author.UNCHECKED if "fuzzy" in entry.flags else Author.PERSON
                numbers = examples if entry.sources[1:] else [1]
                for number, text in zip(numbers, entry.translations, strict=False):
                    if number in (1, 7):
                        yield Pair(
                            languages[0], languages[1], entry.sources[number > 1], text, author
                        )

    def over(self, old: Self, kept: Mapping[str, str]) -> Contents:
        changed = {entry.key for entry in old._parsed} - kept.keys()
        return Catalogue(old.file, self.reading, merged(self._parsed, old.buffer, changed))

    def _completed_settings(self, is_begun: bool) -> dict[str, str]:
        """The header's, for the target language. One that has translations keeps its own."""
        settings, target = dict(self._settings), self.reading.target
        own = settings.get("Language", "")
        is_other = bool(target and find_code(own) not in (None, find_code(target)))
        if is_other and is_begun:
            self.file.remark(
                f"{self.file.name} has translations into {own}, and gets others into {target} "
                "beside them; you may have meant its template"
            )
        elif target and (is_other or not find_code(own)):
            settings["Language"] = target
        has_forms = re.search(r"nplurals\s*=\s*\d", settings.get("Plural-Forms", ""))
        if not has_forms or (not is_begun and settings.get("Language") != own):
            try:
                settings["Plural-Forms"] = get_plural(target or "en").plural_forms
            except (UnknownLocaleError, ValueError):
                settings["Plural-Forms"] = get_plural("en").plural_forms
        if not self.codec(settings.get("Content-Type", "").partition("charset=")[2]):
            settings["Content-Type"] = "text/plain; charset=UTF-8"
        usual = {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"}
        return settings if self._settings else usual | settings

    def _plural_examples(self, forms: str, at: int) -> list[int]:
        """A number for each form. It is 1 only for a form that no larger number has."""
        try:
            count, formula = re.findall(r"nplurals\s*=\s*(\d)\s*;\s*plural\s*=([^;]+)", forms)[0]
            form_of = gettext.c2py(formula.strip())
            numbers = [
                [n for n in EXAMPLES if form_of(n) == form] for form in range(int(count) or 1)
            ]
        except (IndexError, ValueError, ArithmeticError):
            raise self.buffer.damaged(
                at, f"has Plural-Forms that can't be read: {forms:.80}"
            ) from None
        return [next((n for n in own if n > 1), own[0] if own else 7) for own in numbers]

    def _fill(self, entry: PoEntry) -> list[Passage]:
        buffer, newline = self.buffer, self.buffer.newline
        flags = next((each for each in entry.comments if each["comment"].startswith("#,")), None)
        flagged = " ".join(entry.remarks(","))
        sources = {"msgstr": ("msgid", 0)}
        if "msgid_plural" in entry.fields:
            sources = {
                f"msgstr[{form}]": ("msgid" if number == 1 else "msgid_plural", number)
                for form, number in enumerate(self._examples)
            }
        written = [field for key, field in entry.fields.items() if key.startswith("msgstr")]
        formats = {flag.strip().removesuffix("-format") for flag in entry.flags}
        templates = {
            key: _template(entry.text(source), formats, number)
            for key, (source, number) in sources.items()
            if key not in entry.fields or not entry.text(key)
        }
        passages = {k: buffer.passage(entry.start, t.content) for k, t in templates.items()}
        if not passages:
            return []
        first = next(iter(passages.values()))

        def write_field(key: str) -> str:
            if key not in passages:
                return buffer.text[entry.fields[key].start("key") : entry.fields[key].end()]
            return written_field(
                key, templates[key].finished(self._text_of(passages[key], formats)), newline
            )

        def if_filled(write: Callable[[], str]) -> Callable[[], str | None]:
            return lambda: None if first.translation is None else write()

        fields = if_filled(lambda: newline.join(map(write_field, sources)))
        buffer.splice(written[0].start("key"), written[-1].end(), fields)
        if not re.search(r"\bfuzzy\b", flagged):
            earlier = (c.start("comment") for c in entry.comments if c["comment"].startswith("#|"))
            at = flags.start("comment") + 2 if flags else next(earlier, entry.start)
            buffer.splice(at, at, if_filled(lambda: " fuzzy," if flags else f"#, fuzzy{newline}"))
        return list(passages.values())

    def _text_of(self, passage: Passage, formats: set[str]) -> str:
        if (translation := Printf.numbered(passage)) != passage.translation and formats.isdisjoint(
            _NUMBERING
        ):
            translation = passage.translation or []
            self.file.remark(
                f"{self.file.name}, {passage.place}: the translation has its placeholders in "
                "another order, so they would get each other's values; give them names"
            )
        doubled = "%" if formats.intersection(_PRINTF) else "'" if "java" in formats else ""
        return self.buffer.written(translation, lambda text: text.replace(doubled, 2 * doubled))


def _is_open(entry: PoEntry) -> bool:
    return not all(entry.translations) and entry.text("msgid") != "translator-credits"


def _template(text: str, formats: set[str], number: int) -> Template:
    printf = Printf(text, number, is_format=not formats.isdisjoint(_PRINTF))
    qt = r"|%L?(?:\d\d?|n)" if formats & {"qt", "qt-plural", "kde", "kde-kuit"} else ""
    text = text.replace("''", "'") if "java" in formats else text
    return Template(text, printf.grammar + qt, printf.reading)
