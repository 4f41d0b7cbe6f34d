"""Apple's `.strings` and Java's `.properties`: a key, a value, and backslashes."""

import re
from collections.abc import Sequence

from t5spec.formats.apps.monolingual import Monolingual, branch_of
from t5spec.formats.catalogues.grafting import Member
from t5spec.formats.catalogues.template import Printf, Template
from t5spec.formats.splicing.passage import Inline

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_GAP = r"(?:\s++|/\*.*?\*/|//[^\r\n]*+)*+"
_APPLE = re.compile(
    rf"{_GAP}(?:(?P<key>{_QUOTED}|[\w.$:/-]++){_GAP}(?:={_GAP}(?P<value>{_QUOTED}|[\w.$:/-]++){_GAP})?;|\Z)",
    re.S,
)
_JAVA = re.compile(
    r"(?:\s++|[#!][^\r\n]*+)*+(?:\Z|(?P<key>(?:[^\s=:\\]|\\[^\r\n])*+)[ \t\f]*+[=:]?[ \t\f]*+"
    r"(?P<value>(?:[^\\\r\n]++|\\(?:\r\n|.|\Z))*+))",
    re.S,
)
_ESCAPE = re.compile(r"\\(?:[uU]([\da-fA-F]{4})|(?:\r\n?|\n)[ \t\f]*+|(.))", re.S)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "f": "\f"}
_ESCAPES = {ord(sign): f"\\{letter}" for letter, sign in _CONTROLS.items()} | {ord("\\"): "\\\\"}


class _Entries(Monolingual):
    entry: re.Pattern[str]

    def find_passages(self) -> None:
        buffer, at, members = self.buffer, 0, []
        while (entry := self.entry.match(buffer.text, at)) and entry["key"] is not None:
            at, has_value = entry.end(), entry["value"] is not None
            start = entry.start("value") if has_value else at
            members.append((_unescaped(entry["key"].strip('"')), entry.start("key"), start, at))
            if has_value:
                self.translate(entry["value"], entry.span("value"))
        if not entry:
            at += len(re.match(_GAP, buffer.text[at:], re.S)[0])  # type: ignore[index]
            raise buffer.damaged(at, 'is no entry like "key" = "value";')
        self.tree = branch_of(buffer, range(len(buffer.text)), members)

    def translate(self, value: str, span: tuple[int, int]) -> None:
        raise NotImplementedError


class AppleStrings(_Entries):
    entry = _APPLE

    def words_of(self, leaf: Member) -> str:
        return _unescaped(re.sub(r'\A"|"?\s*;\Z', "", leaf.tail))

    def translate(self, value: str, span: tuple[int, int]) -> None:
        def write(_: Sequence[Inline]) -> str:
            assert passage
            text = template.finished(self.buffer.written(printf.numbered(passage), printf.escaped))
            return '"{}"'.format(text.translate(_ESCAPES).replace('"', '\\"'))

        printf = Printf(text := _unescaped(value[1:-1] if value[0] == '"' else value))
        template = Template(text, printf.grammar)
        passage = self.buffer.translate(*span, template.content, write)


class Properties(_Entries):
    entry = _JAVA

    def find_passages(self) -> None:
        # Older readers take any file for Latin-1, so only one that is UTF-8 already stays so.
        self._is_escaped = self.file.is_legacy or self.buffer.text.isascii()
        super().find_passages()

    def words_of(self, leaf: Member) -> str:
        return _unescaped(leaf.tail)

    def translate(self, value: str, span: tuple[int, int]) -> None:
        def escape(words: str) -> str:
            return printf.escaped(words.replace("'", "''") if has_arguments else words)

        def write(_: Sequence[Inline]) -> str:
            assert passage
            text = template.finished(self.buffer.written(printf.numbered(passage), escape))
            text = re.sub(r"\A(?=[ =:])", r"\\", text.translate(_ESCAPES))
            return re.sub(r"[^\0-~]", _as_units, text) if self._is_escaped else text

        text = _unescaped(value)
        # MessageFormat takes a lone apostrophe for a quotation.
        if has_arguments := bool(re.search(r"\{\d+[,}]", text)):
            text = text.replace("''", "'")
        template = Template(text, (printf := Printf(text)).grammar)
        passage = self.buffer.translate(*span, template.content, write)


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else _CONTROLS.get(escape[2], escape[2] or "")

    return (
        _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _as_units(character: re.Match[str]) -> str:
    return "\\u" + character[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
