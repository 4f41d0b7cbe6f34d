"""JSON files of an app's messages, as i18next, ARB and browser extensions have them."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.apps.monolingual import Monolingual
from t5spec.formats.apps.plural_keys import FORM, with_all_forms
from t5spec.formats.base import Contents, Reading
from t5spec.formats.catalogues.grafting import Member
from t5spec.formats.catalogues.json_tree import name_of, tree_of
from t5spec.formats.catalogues.template import Template
from t5spec.formats.revisable import Message
from t5spec.formats.splicing.buffer import (
    SourceBuffer,
)
from t5spec.formats.splicing.passage import Inline, Passage
from t5spec.formats.tables.jsonl import JsonArray, JsonLines, not_json
from t5spec.formats.tables.nested import MAX_DEPTH
from t5spec.formats.textfile import TextFile
from t5spec.text.languages.plurals import example_of

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_COUNT = r"\{\{count\}\}"
_MESSAGE = {"message", "defaultMessage"}
_BESIDE_A_MESSAGE = ("description", "placeholders", "id", "meaning")


class _Object(list[tuple[str, Any]]):
    """An object, with any repeated keys."""


def open_json(file: TextFile, reading: Reading) -> Contents:
    """An array of records is a table, and so are objects line by line."""
    if _start_of(file).startswith("["):
        is_table = reading.columns != [None] or re.match(r"\[\s*[{\]]", _start_of(file))
        return (JsonArray if is_table else Messages)(file, reading)
    if reading.columns != [None] or _is_by_line(file) or not reading.task:
        return JsonLines(file, reading)
    return Messages(file, reading)


def holds_messages(file: TextFile) -> bool:
    """Whether a JSON file that lies in a folder seems to be neither settings nor data."""
    if file.name.lower().endswith(".arb"):
        return True
    try:
        root = json.loads(file.whole(), object_pairs_hook=_Object)
        values = [value for _, value, is_message in _leaves(root, "", True) if is_message]
    except T5SpecError:
        return False
    except (ValueError, RecursionError):  # if it is meant as messages, its fault has to be told
        return (
            _start_of(file).startswith("{")
            and not _is_by_line(file)
            and "//" not in _start_of(file)
        )
    are_texts = isinstance(root, _Object) and all(isinstance(value, str) for value in values)
    return are_texts and any(re.search(r"^[^\W\d_a-z]|\w \w", value) for value in values)


def _start_of(file: TextFile) -> str:
    return re.sub(r"^[^!-~]+|\0", "", next(file.chunks(), b"").decode("latin-1"))


def _is_by_line(file: TextFile) -> bool:
    lines = (line.strip() for line in file.lines() if line.strip())
    return next(lines, "").endswith("}") and next(lines, "").startswith("{")


class Messages(Monolingual):
    separator = ","

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self._given: str | None = None
        super().__init__(file, reading)

    def set_target(self, reading: Reading) -> None:
        for name in ("tree", "leaves"):
            vars(self).pop(name, None)
        super().set_target(reading)

    def find_passages(self) -> None:
        self.passage_at: dict[int, Passage] = {}
        self._given = text = self._given or self.buffer.text
        name, target, self._added_lines = self.file.name, self.reading.target, list[int]()
        if self.reading.task and self.reading.task.raw:
            raise OptionError(f"`raw` would break the messages of {name}; drop it")
        try:
            root = json.loads(text, object_pairs_hook=_Object)
            leaves = list(_leaves(root, "", True))
            if '_other"' in text and target != self.reading.source:
                text, self._added_lines = with_all_forms(text, target)
                leaves = list(_leaves(json.loads(text, object_pairs_hook=_Object), "", True))
        except (ValueError, RecursionError) as error:
            raise T5SpecError(f"{not_json(name, error)}; mend it") from None
        self.buffer = SourceBuffer(name, text, target)
        strings = (leaf for leaf in leaves if isinstance(leaf[1], str))
        for (key, value, is_message), match in zip(strings, _STRING.finditer(text), strict=True):
            if key == "@@locale":
                self.buffer.splice(*match.span(), self._locale)
            elif is_message:
                self._translate(key, value, match.span())

    @cached_property
    def tree(self) -> Member:  # type: ignore[override]
        return tree_of(self.buffer.text)

    @cached_property
    def leaves(self) -> dict[str, Member]:
        """All but metadata."""
        return {leaf.key: leaf for leaf in _values(self.tree)}

    def messages(self) -> list[Message]:
        def message(leaf: Member) -> Message:
            text = json.loads(leaf.tail) if leaf.tail.startswith('"') else leaf.tail
            family = form[1] if (form := FORM.fullmatch(leaf.key)) else ""
            is_done = bool(text.strip()) and leaf.tail != "null"
            place, is_text = self._place(leaf.start), leaf.start in self.passage_at
            return Message(leaf.key, place, text, text, is_done, family=family, is_text=is_text)

        return list(map(message, self.leaves.values()))

    def _locale(self) -> str | None:
        return self.buffer.target and json.dumps(self.buffer.target)

    def _place(self, at: int) -> str:
        return f"line {self.buffer.line(at) - bisect_right(self._added_lines, at)}"

    def _translate(self, key: str, value: str, span: tuple[int, int]) -> None:
        def write(content: Sequence[Inline]) -> str:
            text = template.finished(self.buffer.written(content, str))
            return json.dumps(text, ensure_ascii=False)

        form = FORM.fullmatch(key)
        count = str(example_of(form[2], self.reading.target)) if form else None
        template = Template(value, _COUNT, lambda each: count if each == "{{count}}" else None)
        place = self._place(span[0])
        if passage := self.buffer.translate(*span, template.content, write, place):
            self.passage_at[span[0]] = passage


def _values(member: Member) -> Iterator[Member]:
    if member.children is None:
        yield member
    names = set(map(name_of, member.children or ()))
    for child in member.children or ():
        # A browser needs a message's placeholders in every language.
        if name_of(child) == "placeholders" or not _is_metadata(name_of(child), names):
            yield from _values(child)


def _is_metadata(name: str, names: set[str]) -> bool:
    """`names` are those of all the members of its object."""
    has_message = names & _MESSAGE and names <= {*_MESSAGE, *_BESIDE_A_MESSAGE}
    return name.startswith(("@", "$")) or bool(has_message and name in _BESIDE_A_MESSAGE)


def _leaves(
    value: Any, key: str, is_message: bool, depth: int = 0
) -> Iterator[tuple[str, Any, bool]]:
    """Keys and values as they are written, each with whether it is a message."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, _Object):
        names = {name for name, _ in value}
        for name, member in value:
            yield "", name, False
            yield from _leaves(
                member, name, is_message and not _is_metadata(name, names), depth + 1
            )
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, key, is_message, depth + 1)
    else:
        yield key, value, is_message
