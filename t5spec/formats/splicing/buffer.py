"""A file's text, the passages in it, and the places where their translations go."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, NamedTuple

import numpy as np

from t5spec.errors import T5SpecError
from t5spec.formats.base import Reading, Record, Translated
from t5spec.formats.revisable import TextBlock
from t5spec.formats.splicing.allowance import Allowance
from t5spec.formats.splicing.passage import Inline, Part, Passage, Words, has_words
from t5spec.formats.textfile import TextFile, TextWriter

Write = Callable[[Sequence[Inline]], str]
# Hears of each passage as it is found, and may raise to stop the parsing.
WATCH = ContextVar[Callable[[Passage], None] | None]("watch", default=None)


class _Splice(NamedTuple):
    start: int
    end: int
    write: Callable[[], str | None]  # None leaves what is there


@dataclass(slots=True)
class _Rewriting:
    """A third of a closure's size."""

    passage: Passage
    write: Write

    def __call__(self) -> str | None:
        return self.write(self.passage.translation or ()) if self.passage.is_changed else None


class _Extent(NamedTuple):
    start: int
    end: int
    kind: str = ""
    anchor: str = ""


class SourceBuffer:
    """All that no splice covers keeps its characters. Splices may lie within one another."""

    def __init__(
        self, name: str, text: str, target: str | None = None, allowance: Allowance | None = None
    ) -> None:
        self.name, self.text = name, text
        self._allowance = allowance or Allowance(name, is_prose=False)
        self.target = target  # which may change, so a splice looks it up as it is written
        self._passages: list[tuple[int, Passage]] = []
        self._splices: list[_Splice] = []
        self._extents: list[_Extent] = []

    @property
    def passages(self) -> list[Passage]:
        return [passage for _, passage in sorted(self._passages, key=lambda each: each[0])]

    @property
    def starts(self) -> list[int]:
        """Of its passages."""
        return sorted(at for at, _ in self._passages)

    @cached_property
    def newline(self) -> str:
        return found[0] if (found := re.search(r"\r\n?|\n", self.text)) else "\n"

    def line(self, at: int) -> int:
        return bisect_right(self._line_starts, at) + 1

    def place(self, at: int) -> str:
        return f"line {self.line(at)}"

    def damaged(self, at: int, cause: str) -> T5SpecError:
        return T5SpecError(f"{self.name}, {self.place(at)} {cause}")

    def passage(self, at: int, content: Sequence[Inline], place: str | None = None) -> Passage:
        passage = self._allowance.kind(place or self.place(at), content)
        self._passages.append((at, passage))
        self._allowance.take(passage)
        if watch := WATCH.get():
            watch(passage)
        return passage

    def splice(self, start: int, end: int, write: Callable[[], str | None]) -> None:
        self._splices.append(_Splice(start, end, write))

    def block(self, start: int, end: int, kind: str = "", anchor: str = "") -> None:
        """Its bounds don't depend on its words, so its translation has the same."""
        self._extents.append(_Extent(start, end, kind, anchor))

    def blocks(self) -> list[TextBlock]:
        """The outermost ones, each with the passages that begin in it."""
        self.sort()
        text, blocks, done = self.text, [], 0
        starts, passages = self.starts, self.passages
        extents = sorted(self._extents, key=lambda each: (each.start, -each.end))
        for start, end, kind, anchor in [*extents, _Extent(len(text), len(text))]:
            if start >= done:
                own = list(
                    records_of(passages[bisect_left(starts, start) : bisect_left(starts, end)])
                )
                parts, place = (range(done, start), range(start, end)), self.place(start)
                blocks.append(
                    TextBlock(
                        place, text[done:start], text[start:end], own, kind, "", anchor, parts
                    )
                )
                done = end
        return blocks

    def translate(
        self,
        start: int,
        end: int,
        content: Sequence[Inline],
        write: Write,
        place: str | None = None,
    ) -> Passage | None:
        """In its place, if it has words, and if its translation differs from them."""
        if not has_words(content):
            return None
        own = self.passage(start, content, place)
        if not (self._extents and self._extents[-1].start <= start < end <= self._extents[-1].end):
            self.block(start, end)
        self.splice(start, end, _Rewriting(own, write))
        return own

    def written(self, content: Iterable[Inline], escape: Callable[[str], str]) -> str:
        return "".join(
            escape(item.text)
            if isinstance(item, Words)
            else self.copied(item.opening)
            + self.written(item.content or (), escape)
            + self.copied(item.closing)
            for item in content
        )

    def copied(self, parts: Iterable[Part]) -> str:
        return "".join(p if isinstance(p, str) else "".join(self._spliced(p)) for p in parts)

    def translated(self) -> str:
        self.sort()
        return self.copied([range(len(self.text))])

    def sort(self) -> None:
        """Before any part is `copied`."""
        self._splices.sort(key=lambda each: (each.start, each.end > each.start, -each.end))

    def _spliced(self, part: range) -> Iterator[str]:
        done, first = part.start, bisect_left(self._splices, part.start, key=lambda s: s.start)
        for index in range(first, len(self._splices)):
            start, end, write = self._splices[index]
            if start > part.stop:
                break
            if done <= start and end <= part.stop and (text := write()) is not None:
                yield self.text[done:start] + text
                done = end
        yield self.text[done : part.stop]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [match.end() for match in re.finditer(r"\r\n?|\n", self.text)]


def character_offsets(data: bytes) -> Sequence[int]:
    """For parsers that count the bytes of UTF-8."""
    if data.isascii():
        return range(len(data) + 1)
    is_first = np.frombuffer(b"\0" + data, np.uint8) & 0xC0 != 0x80
    return memoryview(np.cumsum(is_first, dtype=np.int32) - 1)  # type: ignore[arg-type]


def records_of(passages: Iterable[Passage]) -> Iterator[Record]:
    return (Record(each.place, each.segment, each, before=each.before) for each in passages)


def take_translations(translated: Translated) -> None:
    for record, translation in translated:
        if translation is not None:
            record.rest.take(translation)


class TextDocument:
    """A format that is one text file. A subclass finds its passages, in `text` if that is given."""

    declaration: re.Pattern[str] | None = None  # its group 1 is the encoding that a file names
    is_bilingual = False  # its passages depend on the target, though its syntax doesn't
    has_references = False  # with which any encoding can hold any character

    def __init__(self, file: TextFile, reading: Reading, text: str | None = None) -> None:
        self.file, self.reading = file, reading
        self._declared = self._declared_in(next(file.chunks(), b"").decode("latin-1"))
        text = file.whole(self._declared) if text is None else text
        allowance = Allowance(file.name, is_prose=isinstance(self, Prose))
        self.buffer = SourceBuffer(file.name, text, reading.target, allowance)
        self.find_passages()

    def find_passages(self) -> None:
        raise NotImplementedError

    def set_target(self, reading: Reading) -> None:
        self.reading, self.buffer.target = reading, reading.target
        if self.is_bilingual:
            self.buffer = SourceBuffer(self.file.name, self.buffer.text, reading.target)
            self.find_passages()

    def records(self) -> Iterator[Record]:
        return records_of(self.buffer.passages)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        take_translations(translated)
        self.write_text(out, self.buffer.translated())

    def write_text(self, out: BinaryIO, text: str) -> None:
        asked = self.reading.options.output_encoding
        encoding = asked or (None if self.file.has_mark else self._declared)
        if encoding and self.has_references:
            text = text.encode(encoding, "xmlcharrefreplace").decode(encoding)
        elif encoding and not asked and text.encode(encoding, "ignore").decode(encoding) != text:
            encoding = None
        if self.declaration and (found := self.declaration.search(text)):
            own = encoding or "utf-8"
            if self.codec(found[1]) != self.codec(own):
                text = (
                    text[: found.start(1)] + own.removesuffix("-sig").upper() + text[found.end(1) :]
                )
        TextWriter(out, encoding, lambda: self.file.has_mark).write(text)

    def _declared_in(self, start: str) -> str | None:
        found = self.declaration and self.declaration.search(start)
        name = found and self.codec(found[1])
        return name if name and "a".encode(name) == b"a" else None  # it was readable as ASCII

    def codec(self, name: str) -> str | None:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            return None
        return codecs.lookup(name).name.removesuffix("-sig")


class Prose(TextDocument):
    """One whose passages have only their order to go by."""

    keeps_layout = True

    def blocks(self) -> list[TextBlock]:
        return self.buffer.blocks()

    def translated(self, block: TextBlock) -> TextBlock:
        lead, text = (self.buffer.copied([part]) for part in block.rest)
        return block._replace(lead=lead, text=text)

    def write_blocks(self, out: BinaryIO, blocks: Sequence[TextBlock]) -> None:
        self.write_text(out, "".join(block.lead + block.text for block in blocks))
