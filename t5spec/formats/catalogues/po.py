"""gettext's PO and POT files. Only empty translations are filled, and are marked as fuzzy."""

import gettext
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from t5spec.formats.splicing.manuscript import TextDocument
from t5spec.formats.splicing.passage import Code, Inline, Passage, Words, with_placeholders
from t5spec.text.languages.tags import find_code

# No library tells where a field lies in the file, which is all that is needed of the grammar.
_STRING = r'"(?:[^"\\\r\n]++|\\.)*+"'
_TOKEN = re.compile(
    rf"\s*+(?:(?P<comment>#[^\r\n]*+)|(?P<key>msgctxt|msgid_plural|msgid|msgstr(?:\[\d+\])?)"
    rf"(?P<value>(?:\s*+{_STRING})++)|\Z)"
)
_ORDER = re.compile(r"(?:msgctxt )?msgid (?:msgstr|msgid_plural msgstr\[0\](?: msgstr\[\d+\])*)")
_ESCAPES = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_UNNAMED = r"%[-+0#']*(?:\d+|\*)?(?:\.\d+)?(?:hh?|ll?|[Ljzt])?[sdiufFeEgGxXocpr@]"
_DIRECTIVE = re.compile(rf"%%|{_UNNAMED}|%\(\w+\)[\d.]*[sdif]|%\d+\$l*[sdu]")
_COUNT = re.compile(r"%(?:\(\w+\)|\d+\$)?l*[diu]|%\((?:n|num|count)\)s|\{(?:n|num|count)\}")
_EXAMPLES = (1, 7, *range(2, 200), 0)


class _Entry(NamedTuple):
    comments: list[re.Match[str]]
    fields: dict[str, re.Match[str]]

    @property
    def start(self) -> int:
        return next(iter(self.fields.values())).start("key")

    @property
    def translations(self) -> list[str]:
        return [self.text(key) for key in self.fields if key.startswith("msgstr")]

    def text(self, key: str) -> str:
        written = "".join(each[1:-1] for each in re.findall(_STRING, self.fields[key]["value"]))
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), written)


class Catalogue(TextDocument):
    declaration = re.compile(r"(?m)^(?:msgstr )?\".*Content-Type: text/plain; *charset=([\w.:-]+)")
    is_bilingual = True

    @cached_property
    def _parsed(self) -> list[_Entry]:
        return list(self._entries())

    def find_passages(self) -> None:
        entries = self._parsed
        header = next(
            (e for e in entries if not e.text("msgid") and "msgctxt" not in e.fields), None
        )
        messages = [entry for entry in entries if entry is not header]
        lines = header.translations[0].splitlines() if header else []
        self._settings = {
            name: value.strip() for name, _, value in (e.partition(":") for e in lines)
        }
        empty = [
            e
            for e in messages
            if not all(e.translations) and e.text("msgid") != "translator-credits"
        ]
        if not empty:
            return
        settings = self._completed_settings(any(any(e.translations) for e in messages))
        self._examples = self._plural_examples(
            settings["Plural-Forms"], header.start if header else 0
        )
        passages = [passage for entry in empty for passage in self._fill(entry)]

        def write_header() -> str | None:
            if settings == self._settings or all(each.translation is None for each in passages):
                return None
            text = "".join(f"{name}: {value}\n" for name, value in settings.items() if name)
            field, newline = self._field("msgstr", text), self.manuscript.newline
            return field if header else f'msgid ""{newline}{field}{newline * 2}'

        last = header and list(header.fields.values())[-1]
        self.manuscript.splice(*((last.start("key"), last.end()) if last else (0, 0)), write_header)

    def _entries(self) -> Iterator[_Entry]:
        manuscript, entry, at = self.manuscript, _Entry([], {}), 0
        while True:
            if not (token := _TOKEN.match(manuscript.text, at)):
                rest = manuscript.text[at : at + 200]
                at += len(rest) - len(rest.lstrip())
                raise manuscript.damaged(
                    at, "is neither a comment, nor a keyword with a closed string"
                )
            key, is_end = token["key"] or "", not token.lastgroup
            has_translation = any(name.startswith("msgstr") for name in entry.fields)
            if entry.fields and (
                is_end or key in entry.fields or (has_translation and not key.startswith("msgstr"))
            ):
                if not _ORDER.fullmatch(" ".join(entry.fields)):
                    problem = (
                        f"has an entry of {', '.join(entry.fields)}; it needs msgid, then msgstr"
                    )
                    raise manuscript.damaged(entry.start, problem)
                yield entry
                entry = _Entry([], {})
            if is_end:
                return
            if key:
                entry.fields[key] = token
            elif token["comment"].startswith("#~"):
                entry.comments.clear()  # they were an obsolete entry's
            else:
                entry.comments.append(token)
            at = token.end()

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
                [n for n in _EXAMPLES if form_of(n) == form] for form in range(int(count) or 1)
            ]
        except (IndexError, ValueError, ArithmeticError):
            raise self.manuscript.damaged(
                at, f"has Plural-Forms that can't be read: {forms:.80}"
            ) from None
        return [next((n for n in own if n > 1), own[0] if own else 7) for own in numbers]

    def _fill(self, entry: _Entry) -> list[Passage]:
        manuscript, newline = self.manuscript, self.manuscript.newline
        flags = next((each for each in entry.comments if each["comment"].startswith("#,")), None)
        flagged = " ".join(
            each["comment"] for each in entry.comments if each["comment"].startswith("#,")
        )
        sources = {"msgstr": ("msgid", 0)}
        if "msgid_plural" in entry.fields:
            sources = {
                f"msgstr[{form}]": ("msgid" if number == 1 else "msgid_plural", number)
                for form, number in enumerate(self._examples)
            }
        written = [field for key, field in entry.fields.items() if key.startswith("msgstr")]
        passages = {
            key: manuscript.passage(entry.start, _content(entry.text(source), flagged, number))
            for key, (source, number) in sources.items()
            if key not in entry.fields or not entry.text(key)
        }
        if not passages:
            return []
        first = next(iter(passages.values()))

        def write_field(key: str) -> str:
            if key not in passages:
                return manuscript.text[entry.fields[key].start("key") : entry.fields[key].end()]
            return self._field(key, self._text_of(passages[key], flagged))

        def if_filled(write: Callable[[], str]) -> Callable[[], str | None]:
            return lambda: None if first.translation is None else write()

        fields = if_filled(lambda: newline.join(map(write_field, sources)))
        manuscript.splice(written[0].start("key"), written[-1].end(), fields)
        if not re.search(r"\bfuzzy\b", flagged):
            earlier = (c.start("comment") for c in entry.comments if c["comment"].startswith("#|"))
            at = flags.start("comment") + 2 if flags else next(earlier, entry.start)
            manuscript.splice(
                at, at, if_filled(lambda: " fuzzy," if flags else f"#, fuzzy{newline}")
            )
        return list(passages.values())

    def _text_of(self, passage: Passage, flags: str) -> str:
        """Directives with no name take their values in order, so moved ones have to be numbered."""
        translation = passage.translation or []
        before, after = (
            [i for i in items if isinstance(i, Code) and re.fullmatch(_UNNAMED, str(i.shown))]
            for items in (passage.content, translation)
        )
        if before != after and re.search(r"\b(?<!no-)(?:c|objc|php|javascript|awk)-format", flags):
            numbered = {code: f"%{n}${str(code.shown)[1:]}" for n, code in enumerate(before, 1)}
            translation = [Words(numbered[i]) if i in numbered else i for i in translation]
        elif before != after:
            self.file.remark(
                f"{self.file.name}, {passage.place}: the translation has its placeholders in "
                "another order, so they would get each other's values; give them names"
            )
        return self.manuscript.written(translation, str)

    def _field(self, key: str, text: str) -> str:
        escapes = {ord(character): f"\\{letter}" for letter, character in _ESCAPES.items()}
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        lines = lines if len(lines) == 1 else ["", *lines]
        quoted = [f'"{line.translate(escapes)}"' for line in lines]
        return f"{key} {self.manuscript.newline.join(quoted)}"


def _content(text: str, flags: str, number: int) -> Sequence[Inline]:
    """The model reads `number` for a plural's count, and so inflects the words around it."""
    counts = _COUNT.findall(text) if number else []
    is_format = re.search(r"(?<![\w-])(?!no-)[\w-]+-format", flags)
    pattern = re.compile(
        f"{_COUNT.pattern}|{_DIRECTIVE.pattern}" if is_format else _COUNT.pattern + r"(?!\w)"
    )
    return with_placeholders(text, pattern, lambda each: str(number) if counts == [each] else None)
