"""Keeps a passage's content as bytes, which take a tenth of the room of its objects."""

import marshal
from collections.abc import Iterable, Sequence
from typing import Any

from t5spec.formats.splicing.passage import Inline, InlineTag, Part, Passage, Words
from t5spec.text.prepare.spans import Kind


class PackedPassage(Passage):
    """For documents, which have many. Its codes are new objects each time that they are read."""

    __slots__ = ("_content", "_translation")

    @property
    def content(self) -> Sequence[Inline]:
        return _unpacked(marshal.loads(self._content))

    @content.setter
    def content(self, content: Sequence[Inline]) -> None:
        self._content = marshal.dumps(_packed(content))

    @property
    def translation(self) -> list[Inline] | None:
        return None if self._translation is None else _unpacked(marshal.loads(self._translation))

    @translation.setter
    def translation(self, content: list[Inline] | None) -> None:
        self._translation = None if content is None else marshal.dumps(_packed(content))


def _packed(content: Iterable[Inline]) -> list[tuple[Any, ...]]:
    return [
        item[:]
        if isinstance(item, Words)
        else (
            _bounds(item.opening),
            item.kind.name,
            item.content and _packed(item.content),
            _bounds(item.closing),
            item.style,
            item.shown,
            item.reading,
        )
        for item in content
    ]


def _unpacked(packed: Iterable[tuple[Any, ...]]) -> list[Inline]:
    def code(opening: Any, kind: str, content: Any, closing: Any, *rest: Any) -> InlineTag:
        inner = content and _unpacked(content)
        return InlineTag(_parts(opening), Kind[kind], inner, _parts(closing), *rest)

    return [Words(*item) if isinstance(item[0], str) else code(*item) for item in packed]


def _bounds(parts: Iterable[Part]) -> list[str | tuple[int, int]]:
    return [part if isinstance(part, str) else (part.start, part.stop) for part in parts]


def _parts(bounds: Iterable[str | tuple[int, int]]) -> list[Part]:
    return [each if isinstance(each, str) else range(*each) for each in bounds]
