"""XLIFF 1.2 and 2. Each missing target is filled, and marked as needing review."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Self

from t5spec.errors import OptionError
from t5spec.formats.base import Author, Contents, Pair
from t5spec.formats.catalogues.grafting import grafted
from t5spec.formats.catalogues.inline_codes import content_of, tagged_alike
from t5spec.formats.catalogues.xliff_units import Units
from t5spec.formats.revisable import Message, UnmatchedError
from t5spec.formats.splicing import xml
from t5spec.formats.splicing.buffer import TextDocument
from t5spec.formats.splicing.passage import Passage
from t5spec.formats.splicing.xml import Element
from t5spec.text.languages.tags import find_code

_CONTAINERS = ("file", "body", "group", "unit")
_SEGMENTS = ("trans-unit", "segment")


class Xliff(TextDocument):
    declaration, has_references, is_bilingual = xml.DECLARATION, True, True
    keeps_dropped = False

    @cached_property
    def _root(self) -> Element:
        return xml.parse(self.buffer)

    @cached_property
    def _units(self) -> Units:
        return Units(self.buffer, self._root)

    def find_passages(self) -> None:
        self._open: set[Element] = set()  # the segments to fill
        if (root := self._root).name != "xliff":
            raise OptionError(
                f"{self.file.name} is XML, but no XLIFF; `format` txt reads it as text"
            )
        self._is_first_version = root.attributes.get("version", "1").startswith("1")
        key = "target-language" if self._is_first_version else "trgLang"
        for owner in root.descendants("file") if self._is_first_version else [root]:
            segments = list(self._segments(owner, True, False))
            empty = [(segment, keeps) for segment, keeps in segments if _lacks_target(segment)]
            self._open.update(segment for segment, _ in empty)
            if passages := [self._fill(*each) for each in empty]:
                self._set_language(owner, key, passages[0], is_begun=len(empty) < len(segments))

    def messages(self) -> list[Message]:
        def message(key: str, unit: Element) -> Message:
            segments = [unit] if unit.name in _SEGMENTS else unit.children
            source, text = (
                "".join(_outline(own) for each in segments if (own := each.child(name)))
                for name in ("source", "target")
            )
            source, text = " ".join(source.split()), " ".join(text.split())
            is_done = self._open.isdisjoint(segments)
            # The words of a target that is marked as new would be replaced.
            is_stale = (
                any(_has_target(each) for each in segments if each in self._open) and text != source
            )
            place = self.buffer.place(unit.start)
            notes = [note.text.strip() for note in unit.descendants("note")]
            return Message(key, place, source, text, is_done, is_stale, notes=notes)

        return [message(*each) for each in self._units.by_key.items()]

    def pairs(self) -> Iterator[Pair]:
        is_first = self._is_first_version
        names = ("source-language", "target-language") if is_first else ("srcLang", "trgLang")
        for owner in self._root.descendants("file") if is_first else [self._root]:
            origin, language = (owner.get(name) or "" for name in names)
            for segment, _ in self._segments(owner, True, False):
                source, target = segment.child("source"), segment.child("target")
                if source and target and segment not in self._open:
                    state = f"{target.get('state')} {segment.get('subState')}"
                    author = Author.UNCHECKED if "needs-" in state else Author.PERSON
                    texts = tagged_alike(self.buffer.text, source, target)
                    yield Pair(origin, language or target.get("lang") or "", *texts, author)

    def over(self, old: Self, kept: Mapping[str, str]) -> Contents:
        if old._is_first_version != self._is_first_version:
            raise UnmatchedError("it has another version of XLIFF than its source")
        ours, theirs = self._units, old._units
        values = {
            key: theirs.written(kept[key], unit.attributes.get("id"))
            if key in kept
            else ours.written(key)
            for key, unit in ours.by_key.items()
        }
        tree = grafted(ours.tree(), theirs.tree(like=self._root), values, theirs.by_key)
        return Xliff(old.file, self.reading, tree.written(""))

    def _segments(
        self, element: Element, is_allowed: bool, keeps_space: bool
    ) -> Iterator[tuple[Element, bool]]:
        says = element.attributes.get("translate")
        is_allowed = says == "yes" or (is_allowed and says != "no")
        if (space := element.attributes.get("xml:space")) is not None:
            keeps_space = space == "preserve"
        if element.name in _SEGMENTS:
            source = element.child("source")
            if is_allowed and source and source.content:
                yield element, keeps_space
            return
        for child in element.children:
            if child.prefix == element.prefix and child.name in (*_CONTAINERS, *_SEGMENTS):
                yield from self._segments(child, is_allowed, keeps_space)

    def _fill(self, segment: Element, keeps_space: bool) -> Passage:
        buffer, target = self.buffer, segment.child("target")
        source = segment.child("seg-source") or segment.child("source")
        assert source
        keeps_space |= source.attributes.get("xml:space") == "preserve"
        passage = buffer.passage(source.start, content_of(source, keeps_space))
        state: dict[str, str | None] = {"state": "needs-review-translation"}
        if not self._is_first_version:  # which has no such state, but lets a tool refine one
            refined = xml.start_tag(
                buffer, segment, {"state": "translated", "subState": "t5spec:needs-review"}
            )
            buffer.splice(segment.start, segment.inner_start, partial(_if_done, passage, refined))
            state = {}
        if target:
            opening = re.sub(r"/>\Z", ">", xml.start_tag(buffer, target, state))
        else:
            state |= {"xml:space": space} if (space := source.attributes.get("xml:space")) else {}
            before = buffer.text[segment.inner_start : source.start]
            attributes = "".join(f' {name}="{value}"' for name, value in state.items())
            opening = f"{before[len(before.rstrip()) :]}<{source.prefix}target{attributes}>"

        def write() -> str | None:
            content = buffer.written(passage.translation or (), xml.escape)
            return _if_done(passage, f"{opening}{content}</{(target or source).prefix}target>")

        place = (target.start, target.end) if target else (source.end, source.end)
        buffer.splice(*place, write)
        return passage

    def _set_language(self, owner: Element, key: str, passage: Passage, *, is_begun: bool) -> None:
        own, target = owner.attributes.get(key), self.reading.target
        if not target or (own and find_code(own) == find_code(target)):
            return
        if own and is_begun:
            self.file.remark(
                f"{self.file.name} has translations into {own}, and gets others into {target} "
                "beside them; you may have meant another file"
            )
            return
        tag = xml.start_tag(self.buffer, owner, {key: target.replace("_", "-")})
        self.buffer.splice(owner.start, owner.inner_start, partial(_if_done, passage, tag))


def _if_done(passage: Passage, text: str) -> str | None:
    return None if passage.translation is None else text


def _lacks_target(segment: Element) -> bool:
    states = {each.get("state") for each in (segment, segment.child("target")) if each}
    return not _has_target(segment) or not states.isdisjoint(("new", "needs-translation"))


def _has_target(segment: Element) -> bool:
    target = segment.child("target")
    return bool(target and (target.text.strip() or any(e.name != "mrk" for e in target.children)))


def _outline(element: Element) -> str:
    """Its words, and its codes by their ids. A translator's tool may add marks of its own."""
    parts = (
        each
        if isinstance(each, str)
        else _outline(each)
        if each.name in ("mrk", "sm", "em")
        else f"<{each.name} {each.get('id') or ''}>{_outline(each)}"
        for each in element.content
    )
    return "".join(parts)
