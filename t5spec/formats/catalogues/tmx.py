"""TMX 1.4, in which translators' tools exchange their memories."""

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from t5spec import __version__
from t5spec.errors import T5SpecError
from t5spec.formats.base import Author, Pair
from t5spec.formats.catalogues.inline_codes import tagged_alike
from t5spec.formats.splicing import xml
from t5spec.formats.splicing.buffer import TextDocument
from t5spec.text.languages.tags import find_code

_HEADER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
    f'  <header creationtool="t5spec" creationtoolversion="{__version__}" segtype="sentence"'
    ' o-tmf="t5spec" adminlang="en" srclang="{}" datatype="plaintext"/>\n  <body>\n'
)
_AUTHORS = {"t5spec": Author.MODEL, "t5spec-unknown": Author.UNKNOWN}


class Tmx(TextDocument):
    declaration = xml.DECLARATION

    def find_passages(self) -> None:
        self._root = xml.parse(self.buffer)
        if self._root.name != "tmx":
            raise T5SpecError(f"{self.file.name} is XML, but no TMX; export it as that")

    def pairs(self, wanted: str | None) -> Iterator[Pair]:
        """From the language that is `wanted`, or else a unit's own source, into each other."""
        usual = (header := self._root.child("header")) and header.get("srclang")
        for unit in self._root.descendants("tu"):
            variants = [
                (each.get("lang") or "", own)
                for each in unit.children
                if (own := each.child("seg"))
            ]
            origin = find_code(wanted or unit.get("srclang") or usual) or "en"
            source = next((each for each in variants if find_code(each[0]) == origin), None)
            # A tool names whoever has changed a unit since.
            author = _AUTHORS.get(
                unit.get("changeid") or unit.get("creationid") or "", Author.PERSON
            )
            for language, segment in variants:
                if source and find_code(language) != origin:
                    texts = tagged_alike(self.buffer.text, source[1], segment)
                    yield Pair(source[0], language, *texts, author)


def write_tmx(out: BinaryIO, pairs: Iterable[Pair]) -> None:
    """Their languages have to be tags."""
    pairs, names = list(pairs), {author: name for name, author in _AUTHORS.items()}
    origins = {pair.source_language for pair in pairs}
    out.write(_HEADER.format(origins.pop() if len(origins) == 1 else "*all*").encode())
    for origin, language, source, text, author in pairs:
        creator = f' creationid="{names[author]}"' if author in names else ""
        variants = "".join(
            f'      <tuv xml:lang="{tag}"><seg>{_segment(words)}</seg></tuv>\n'
            for tag, words in ((origin, source), (language, text))
        )
        out.write(f'    <tu srclang="{origin}"{creator}>\n{variants}    </tu>\n'.encode())
    out.write(b"  </body>\n</tmx>\n")


def _segment(text: str) -> str:
    def code(tag: re.Match[str]) -> str:
        closes, number, is_lone = tag.groups()
        if is_lone:
            return f'<ph x="{number}">{tag[0]}</ph>'
        if not 0 <= text.find(f"<{number}>") < text.find(f"</{number}>"):
            return tag[0]
        return (
            f'<ept i="{number}">{tag[0]}</ept>'
            if closes
            else f'<bpt i="{number}" x="{number}">{tag[0]}</bpt>'
        )

    return re.sub(r"&lt;(/?)(\d+)(/?)&gt;", code, xml.escape(text))
