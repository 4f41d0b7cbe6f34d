"""Android's `strings.xml`: its strings, their arrays and their plurals."""

import re
from collections.abc import Callable, Iterator

from t5spec.errors import OptionError
from t5spec.formats.apps.monolingual import Monolingual, branch_of
from t5spec.formats.catalogues.grafting import Member
from t5spec.formats.catalogues.template import Printf
from t5spec.formats.splicing import xml
from t5spec.formats.splicing.passage import Inline, InlineTag, has_words
from t5spec.formats.splicing.xml import Element
from t5spec.text.languages.plurals import example_of
from t5spec.text.prepare.spans import Kind

_MESSAGES = ("string", "string-array", "plurals")
_ESCAPED = re.compile(r'\\u([\da-fA-F]{4})|\\(.)|"|\s+', re.S | re.ASCII)
_CONTROLS = {"n": "\n", "t": "\t"}


class Resources(Monolingual):
    declaration, has_references = xml.DECLARATION, True

    def find_passages(self) -> None:
        buffer, members = self.buffer, []
        if (root := xml.parse(buffer)).name != "resources":
            raise OptionError(
                f"{self.file.name} is XML, but not Android's strings; `format` txt reads it as text"
            )
        done = root.inner_start
        for each in root.children:
            if each.name in _MESSAGES and each.get("translatable") != "false":
                self._read(each)
                name = f"{each.name} {each.get('name')} {each.get('product') or ''}".strip()
                members.append((name.removeprefix("string "), each.start, each.start, each.end))
            else:  # Android takes it from the default resources, and its lint objects to a copy
                start = done + len(buffer.text[done : each.start].rstrip())
                buffer.splice(start, each.end, str)
                members.append(
                    (f"<{each.name} {each.get('name')}", each.start, each.start, each.end)
                )
            done = each.end
        inner = branch_of(buffer, range(root.inner_start, len(buffer.text)), members)
        self.tree = inner._replace(head=buffer.text[: root.inner_start])

    def words_of(self, leaf: Member) -> str:
        return re.sub(r"\A<[^>]*>|</[\w-]+>\Z", "", leaf.tail).strip()

    def _read(self, element: Element) -> None:
        is_format = element.get("formatted") != "false"
        items = {item.get("quantity") or str(i): item for i, item in enumerate(element.children)}
        for name, item in {"": element}.items() if element.name == "string" else items.items():
            number = example_of(name, self.reading.target) if element.name == "plurals" else 0
            write = self._translate(item, is_format, number)
            self.buffer.splice(item.inner_start, item.inner_end, write)
        for form in self.missing_forms(items):
            write = self._translate(
                items["other"], is_format, example_of(form, self.reading.target)
            )
            self._add_form(form, element, items["other"], write)

    def _add_form(
        self, form: str, plural: Element, other: Element, write: Callable[[], str | None]
    ) -> None:
        text, opening = (
            self.buffer.text,
            xml.start_tag(self.buffer, other, {"quantity": form}),
        )
        before, source = (
            text[plural.inner_start : other.start],
            text[other.inner_start : other.inner_end],
        )
        closing = text[other.inner_end : other.end] + before[len(before.rstrip()) :]
        self.insert(other.start, lambda: opening + (write() or source) + closing)

    def _translate(self, item: Element, is_format: bool, number: int) -> Callable[[], str | None]:
        self._is_quoted = False
        printf = Printf(item.text if is_format else "", number)
        content = list(self._content(item, printf))
        if not has_words(content) or item.text.lstrip().startswith(("@", "?")):  # a reference
            return lambda: None
        passage = self.buffer.passage(item.inner_start, content)

        def write() -> str | None:
            if not passage.is_changed:
                return None
            is_data = "<![CDATA[" in self.buffer.text[item.inner_start : item.inner_end]
            is_data &= not item.children

            def escape(words: str) -> str:
                words = _escaped(printf.escaped(words))
                return words.replace("]]>", "]]&gt;") if is_data else xml.escape(words)

            text = self.buffer.written(printf.numbered(passage), escape)
            text = re.sub(r"\A(?=[@?])", r"\\", text)
            text = f'"{text}"' if re.search(r"\A | \Z|  ", text) else text
            return f"<![CDATA[{text}]]>" if is_data else text

        return write

    def _content(self, element: Element, printf: Printf) -> Iterator[Inline]:
        for index, each in enumerate(element.content):
            if isinstance(each, str):
                if element.name in ("string", "item"):
                    each = each.lstrip(" \t\r\n") if index == 0 else each
                    each = each.rstrip(" \t\r\n") if index == len(element.content) - 1 else each
                yield from printf.content(_ESCAPED.sub(self._unescaped, each), _in_xml)
            elif each.name == "g" or not each.content:  # xliff:g marks what isn't translated
                yield InlineTag([each.whole], Kind.WORD, reading=printf.reading(each.text))
            else:
                yield InlineTag(
                    [each.tags[0]], Kind.MARK, list(self._content(each, printf)), [each.tags[1]]
                )

    def _unescaped(self, match: re.Match[str]) -> str:
        """Spaces count only between quotes."""
        if match[0] == '"':
            self._is_quoted = not self._is_quoted
            return ""
        if match[1]:
            return chr(code) if not 0xD800 <= (code := int(match[1], 16)) < 0xE000 else match[0]
        return (
            _CONTROLS.get(match[2], match[2]) if match[2] else match[0] if self._is_quoted else " "
        )


def _escaped(text: str) -> str:
    text = re.sub(r"""\\(?!u[dD][89a-fA-F])|['"]""", r"\\\g<0>", text)  # but for half an emoji
    return text.replace("\n", "\\n").replace("\t", "\\t")


def _in_xml(text: str) -> str:
    return xml.escape(_escaped(text))
