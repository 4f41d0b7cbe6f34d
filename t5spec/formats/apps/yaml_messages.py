"""YAML files of messages, as Rails, Symfony and Hugo have them."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import yaml

from t5spec.errors import OptionError
from t5spec.formats.apps.monolingual import Monolingual, branch_of
from t5spec.formats.base import Contents
from t5spec.formats.catalogues.grafting import Member
from t5spec.formats.catalogues.template import Template
from t5spec.formats.revisable import UnmatchedError
from t5spec.formats.splicing.passage import has_words
from t5spec.text.languages.plurals import CATEGORIES, example_of
from t5spec.text.languages.tags import find_code

_COUNT = r"%\{count\}|%count%|\{\{\ ?\.(?:Plural)?Count\ ?\}\}"
_BESIDE_A_MESSAGE = ("id", "description", "hash")  # in Hugo's, beside `translation` or `other`


class YamlMessages(Monolingual):
    def find_passages(self) -> None:
        buffer = self.buffer
        try:
            root = yaml.compose(buffer.text, yaml.SafeLoader)  # which expands nothing
            if not isinstance(root, yaml.CollectionNode):
                raise OptionError(
                    f"{self.file.name} has no YAML messages; `format` txt reads it as text"
                )
            self._steps: set[int] = set()  # of its indentation
            self._language: Any = root.value[0][0] if _has_language_key(root) else None
            self.tree = self._branch(root, range(len(buffer.text)), "")
        except (yaml.YAMLError, RecursionError) as error:
            at = getattr(getattr(error, "problem_mark", None), "index", 0)
            problem = getattr(error, "problem", "it is too deep, or has a control character")
            raise buffer.damaged(at, f"isn't YAML ({problem})") from None

    def words_of(self, leaf: Member) -> str:
        return "" if (words := leaf.tail.strip()) in ('""', "''", "~") else words

    def over(self, old: Self, kept: Mapping[str, str]) -> Contents:
        if len(self._steps | old._steps) > max(len(self._steps), 1):
            raise UnmatchedError("it is indented otherwise than its source")
        return super().over(old, kept)

    def _branch(self, node: Any, whole: range, key: str) -> Member:
        if not _is_branch(node):  # a list at the top, which can only be replaced whole
            self._read(node)
            return branch_of(
                self.buffer,
                whole,
                [("messages", node.start_mark.index, node.start_mark.index, self._end(node))],
            )
        members: list[tuple[str, int, int | Member, int]] = []
        for name, value in node.value:
            start, after = name.start_mark.index, name.end_mark.index
            if value.start_mark.index < after:  # an alias
                end = re.compile(r"[^*]*\*[^\s,]*").match(self.buffer.text, after).end()  # type: ignore[union-attr]
                members.append((str(name.value), start, after, end))
            elif _is_branch(value):
                members.append(
                    (name.value, start, self._subtree(name, value, key), self._end(value))
                )
            else:
                self._read(value)
                colon = self.buffer.text.index(":", after) + 1
                members.append((str(name.value), start, colon, max(self._end(value), colon)))
        return branch_of(self.buffer, whole, members, key)

    def _subtree(self, name: Any, value: Any, key: str) -> Member:
        text, first = self.buffer.text, value.value[0][0].start_mark
        self._steps.add(first.column - name.start_mark.column)
        line = re.compile(r"[^\r\n]*").match(text, name.end_mark.index)
        assert line
        if name is self._language:
            language = (self.reading.target or "").replace("_", "-")
            written = json.dumps(language) if language == "no" else language  # or it is false
            self.buffer.splice(name.start_mark.index, name.end_mark.index, lambda: written or None)
        own = "" if name is self._language else f"{key}.{name.value}".lstrip(".")
        branch = self._branch(value, range(line.end(), self._end(value)), own)
        return branch._replace(head=text[name.start_mark.index : line.end()])

    def _read(self, node: Any, number: int = 0) -> None:
        if isinstance(node, yaml.ScalarNode):
            if write := self._translate(node, number):
                self.buffer.splice(self._start(node), self._end(node), write)
            return
        is_list, done = isinstance(node, yaml.SequenceNode), node.start_mark.index
        pairs: list[Any] = [(None, each) for each in node.value] if is_list else node.value
        names = {} if is_list else {str(name.value): (name, value) for name, value in pairs}
        for name, value in pairs:
            is_beside = (
                name and name.value in _BESIDE_A_MESSAGE and {"translation", "other"} & set(names)
            )
            if value.start_mark.index >= done and not is_beside:  # and so no alias
                is_form = name and name.value in CATEGORIES and "one" in names
                self._read(value, example_of(name.value, self.reading.target) if is_form else 0)
                done = self._end(value)
        for form in self.missing_forms(names) if "one" in names else ():
            name, other = names["other"]
            if isinstance(other, yaml.ScalarNode):
                write = self._translate(other, example_of(form, self.reading.target))
                gap = (
                    ", " if node.flow_style else self.buffer.newline + " " * name.start_mark.column
                )
                self.insert(name.start_mark.index, partial(_form, form, write, other.value, gap))

    def _translate(self, node: Any, number: int) -> Callable[[], str | None] | None:
        if not node.tag.endswith(":str"):
            return None
        count = re.compile(_COUNT, re.VERBOSE)
        template = Template(
            node.value, _COUNT, lambda p: str(number) if number and count.match(p) else None
        )
        if not has_words(template.content):
            return None
        passage = self.buffer.passage(self._start(node), template.content)

        def write() -> str | None:
            text = template.finished(self.buffer.written(passage.translation or (), str))
            as_yaml = yaml.safe_dump(
                [text], allow_unicode=True, width=1 << 30, default_flow_style=True
            )
            is_plain = not node.style and as_yaml == f"[{text}]\n"
            return None if not passage.is_changed else text if is_plain else _quoted(text)

        return write

    def _start(self, node: Any) -> int:
        """After its anchor and its tag."""
        named = re.compile(r"(?:[&!]\S*\s*)*").match(self.buffer.text, node.start_mark.index)
        return named.end() if named else 0

    def _end(self, node: Any) -> int:
        """Without the blank lines and the comments that the parser counts as a block's."""
        start, end = node.start_mark.index, node.end_mark.index
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            last = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
            if last.start_mark.index > start:
                return self._end(last)
        return int(start + len(self.buffer.text[start:end].rstrip()))


def _form(name: str, write: Callable[[], str | None] | None, source: str, gap: str) -> str:
    return f"{name}: {(write and write()) or _quoted(source)}{gap}"


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, allow_unicode=True, width=1 << 30, default_style='"').rstrip("\n")


def _is_branch(node: Any) -> bool:
    """A plural is one message."""
    if not isinstance(node, yaml.MappingNode) or node.flow_style:
        return False
    names = {str(name.value) for name, _ in node.value}
    return "other" not in names or not names <= {*CATEGORIES, *_BESIDE_A_MESSAGE}


def _has_language_key(root: Any) -> bool:
    if not (_is_branch(root) and len(root.value) == 1 and _is_branch(root.value[0][1])):
        return False
    name = str(root.value[0][0].value)
    return bool(re.fullmatch(r"[a-z]{2}(?:[_-]\w{2,4})?", name) and find_code(name))
