"""Word files: their text, headers, footers and notes."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from t5spec.formats.base import Reading, Record, Translated
from t5spec.formats.documents.docx_paragraph import Paragraph
from t5spec.formats.revisable import TextBlock
from t5spec.formats.splicing import xml
from t5spec.formats.splicing.buffer import SourceBuffer, records_of, take_translations
from t5spec.formats.splicing.package import Package
from t5spec.formats.splicing.passage import Passage, text_of
from t5spec.formats.splicing.xml import Element
from t5spec.formats.textfile import TextFile

_REMARKABLE = re.compile("delText|moveFrom|dataBinding")
_STORIES = ("header", "footer", "footnotes", "endnotes")


class WordFile:
    keeps_layout = False  # Word numbers a file's links and pictures anew at each save

    kind = "docx"

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self._package = package = Package(file, self.kind)
        self._buffers, self._paragraphs = [], dict[Passage, Paragraph]()
        for path, story in dict(self.stories(package, package.main_part())).items():
            package.edit(path, buffer := package.text_of(path))
            self._buffers.append(buffer)
            related = package.related(path)
            for remark in _remarks(buffer):
                file.remark(f"{file.name}: {story}{remark}")
            for number, element in enumerate(self.paragraphs(buffer), 1):
                paragraph = Paragraph(buffer, element, related)
                if passage := paragraph.translate(f"{story}paragraph {number}"):
                    self._paragraphs[passage] = paragraph

    def stories(self, package: Package, main: str) -> Iterator[tuple[str, str]]:
        """The parts that have text, each with what a place in it begins with."""
        yield main, ""
        for path in package.related_parts(main, *_STORIES):
            yield path, f"{path.rpartition('/')[2].removesuffix('.xml')}, "

    def paragraphs(self, buffer: SourceBuffer) -> Iterator[Element]:
        for outer in xml.outermost(buffer, "p"):
            yield outer
            yield from (each for each in outer.descendants("p") if each.prefix == outer.prefix)

    def set_target(self, reading: Reading) -> None:
        pass  # it names no language

    def records(self) -> Iterator[Record]:
        return records_of(passage for each in self._buffers for passage in each.passages)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        take_translations(translated)
        self._package.write(out)

    def blocks(self) -> list[TextBlock]:
        def block(record: Record) -> TextBlock:
            words, own = text_of(record.rest.content), self._paragraphs[record.rest]
            return TextBlock(record.place, "", words, [record], context=record.words, rest=own)

        return [*map(block, self.records()), TextBlock("its end", "", "")]

    def translated(self, block: TextBlock) -> TextBlock:
        return block._replace(
            text="".join(text_of(r.rest.translation or ()) for r in block.records)
        )

    def write_blocks(self, out: BinaryIO, blocks: Sequence[TextBlock]) -> None:
        for record, block in zip(self.records(), blocks, strict=False):
            if block.rest is not (own := self._paragraphs[record.rest]):
                record.rest.translation, record.rest.is_changed = own.worded_as(block.rest), True
        self._package.write(out)


def _remarks(buffer: SourceBuffer) -> Iterator[str]:
    if not _REMARKABLE.search(buffer.text):
        return
    root = xml.parse(buffer)
    if next(root.descendants("delText"), None) or next(root.descendants("moveFrom"), None):
        yield (
            "it has tracked deletions, which stay untranslated at the ends of their paragraphs; "
            "accept or reject them first"
        )
    for control in root.descendants("sdt"):
        own, content = control.child("sdtPr"), control.child("sdtContent")
        if own and own.child("dataBinding") and content and re.search(r"[^\W\d]{2}", content.text):
            yield (
                f"Word fills the control {content.text.strip()!r:.60} from the file's data, and so "
                "may undo its translation; type that in again"
            )
