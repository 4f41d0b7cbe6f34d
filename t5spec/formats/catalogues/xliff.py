"""XLIFF 1.2 and 2. Each missing target is filled, and marked as needing review."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

from t5spec.errors import OptionError
from t5spec.formats.splicing import xml
from t5spec.formats.splicing.manuscript import TextDocument
from t5spec.formats.splicing.passage import Code, Inline, Passage, Words
from t5spec.formats.splicing.xml import Element
from t5spec.text.languages.tags import find_code
from t5spec.text.prepare.spans import Kind

_CONTAINERS = ("file", "body", "group", "unit")
_SEGMENTS = ("trans-unit", "segment")
_PAIRS = ("g", "pc", "mrk")
_HALVES = {"ex": "bx", "ept": "bpt", "ec": "sc", "em": "sm"}  # each closing one's opening
_MARKS = (*_HALVES, *_HALVES.values(), "it")


class Xliff(TextDocument):
    declaration, has_references, is_bilingual = xml.DECLARATION, True, True

    @cached_property
    def _root(self) -> Element:
        return xml.parse(self.manuscript)

    def find_passages(self) -> None:
        if (root := self._root).name != "xliff":
            raise OptionError(
                f"{self.file.name} is XML, but no XLIFF; `format` txt reads it as text"
            )
        self._is_first_version = root.attributes.get("version", "1").startswith("1")
        key = "target-language" if self._is_first_version else "trgLang"
        for owner in root.descendants("file") if self._is_first_version else [root]:
            segments = list(self._segments(owner, True, False))
            empty = [(segment, keeps) for segment, keeps in segments if _lacks_target(segment)]
            if passages := [self._fill(*each) for each in empty]:
                self._set_language(owner, key, passages[0], is_begun=len(empty) < len(segments))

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
        manuscript, target = self.manuscript, segment.child("target")
        source = segment.child("seg-source") or segment.child("source")
        assert source
        keeps_space |= source.attributes.get("xml:space") == "preserve"
        passage = manuscript.passage(source.start, _content(source, keeps_space))
        state: dict[str, str | None] = {"state": "needs-review-translation"}
        if not self._is_first_version:  # which has no such state, but lets a tool refine one
            refined = xml.start_tag(
                manuscript, segment, {"state": "translated", "subState": "t5spec:needs-review"}
            )
            manuscript.splice(
                segment.start, segment.inner_start, partial(_if_done, passage, refined)
            )
            state = {}
        if target:
            opening = re.sub(r"/>\Z", ">", xml.start_tag(manuscript, target, state))
        else:
            state |= {"xml:space": space} if (space := source.attributes.get("xml:space")) else {}
            before = manuscript.text[segment.inner_start : source.start]
            attributes = "".join(f' {name}="{value}"' for name, value in state.items())
            opening = f"{before[len(before.rstrip()) :]}<{source.prefix}target{attributes}>"

        def write() -> str | None:
            content = manuscript.written(passage.translation or (), xml.escape)
            return _if_done(passage, f"{opening}{content}</{(target or source).prefix}target>")

        place = (target.start, target.end) if target else (source.end, source.end)
        manuscript.splice(*place, write)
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
        tag = xml.start_tag(self.manuscript, owner, {key: target.replace("_", "-")})
        self.manuscript.splice(owner.start, owner.inner_start, partial(_if_done, passage, tag))


def _if_done(passage: Passage, text: str) -> str | None:
    return None if passage.translation is None else text


def _lacks_target(segment: Element) -> bool:
    target = segment.child("target")
    return not target or not (target.text.strip() or any(e.name != "mrk" for e in target.children))


def _content(element: Element, keeps_space: bool) -> list[Inline]:
    content: list[Inline] = []
    opened: list[tuple[Element, int]] = []  # halves of pairs, with their index in `content`
    for each in element.content:
        if isinstance(each, str):
            content.append(Words(each if keeps_space else re.sub(r"\s*\n\s*", " ", each)))
        elif each.name in _PAIRS and each.content and not _is_protected(each):
            opening, closing = each.tags
            content.append(Code([opening], Kind.MARK, _content(each, keeps_space), [closing]))
        elif opened and _closes(each, opened[-1][0]):
            first, index = opened.pop()
            pair = Code([first.whole], Kind.MARK, content[index + 1 :], [each.whole])
            content[index:] = [
                Code([range(first.start, each.end)], Kind.WORD) if _is_protected(first) else pair
            ]
        else:
            if each.name in _HALVES.values() and len(opened) < 3:
                opened.append((each, len(content)))
            is_break = each.get("ctype") == "lb" or each.get("subType") in ("xlf:lb", "xlf:pb")
            kind = Kind.BREAK if is_break else Kind.MARK if each.name in _MARKS else Kind.WORD
            content.append(Code([each.whole], kind))
    return content


def _is_protected(element: Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") == "protected"


def _closes(second: Element, first: Element) -> bool:
    reference = second.get("startRef") or second.get("rid") or second.get("id")
    names = first.get("rid"), first.get("id")
    return _HALVES.get(second.name) == first.name and reference in names
