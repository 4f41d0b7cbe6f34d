"""JSON files of an app's messages, as i18next, ARB and browser extensions have them."""

import json
import re
from collections.abc import Container, Iterator, Mapping
from functools import partial
from typing import Self

from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.apps.monolingual import Monolingual, PluralForm
from t5spec.formats.base import Reading
from t5spec.formats.catalogues.grafting import Node
from t5spec.formats.catalogues.json_tree import name_of, tree_of
from t5spec.formats.catalogues.template import printf_in
from t5spec.formats.tables.jsonl import JsonArray, JsonLines, not_json
from t5spec.formats.tables.nested import MAX_DEPTH
from t5spec.formats.textfile import TextFile
from t5spec.formats.units import Contents, Unit
from t5spec.text.languages.plurals import example_of

_FORM = re.compile(r"(.+)_(zero|one|two|few|many|other|plural)")  # i18next gives each a key
_QUOTE = partial(json.dumps, ensure_ascii=False)
_MESSAGE = {"message", "defaultMessage"}
_BESIDE_A_MESSAGE = ("description", "placeholders", "id", "meaning")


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
        is_object = isinstance(json.loads(text := file.whole()), dict)
        values = [
            json.loads(leaf.tail) for leaf, is_message in _leaves(tree_of(text)) if is_message
        ]
    except T5SpecError:
        return False
    except (ValueError, RecursionError):  # if it is meant as messages, its fault has to be told
        return (
            _start_of(file).startswith("{")
            and not _is_by_line(file)
            and "//" not in _start_of(file)
        )
    are_texts = is_object and all(isinstance(value, str) for value in values)
    return are_texts and any(re.search(r"^[^\W\d_a-z]|\w \w", value) for value in values)


def _start_of(file: TextFile) -> str:
    return re.sub(r"^[^!-~]+|\0", "", next(file.chunks(), b"").decode("latin-1"))


def _is_by_line(file: TextFile) -> bool:
    lines = (line.strip() for line in file.lines() if line.strip())
    return next(lines, "").endswith("}") and next(lines, "").startswith("{")


class Messages(Monolingual):
    def parse(self) -> Node:
        if self.reading.task and self.reading.task.raw:
            raise OptionError(f"`raw` would break the messages of {self.file.name}; drop it")
        try:
            json.loads(self.buffer.text)
            self._leaves = list(_leaves(tree := tree_of(self.buffer.text)))
        except (ValueError, RecursionError) as error:
            raise T5SpecError(f"{not_json(self.file.name, error)}; mend it") from None
        target, plurals = self.reading.target, dict[str, dict[str, PluralForm]]()
        for leaf, is_message in self._leaves:
            span = range(leaf.start, leaf.start + len(leaf.tail))
            if leaf.key == "@@locale" and target:
                self.buffer.splice(span.start, span.stop, lambda: _QUOTE(target.replace("-", "_")))
            if is_message and leaf.tail.startswith('"'):
                form, text = _FORM.fullmatch(leaf.key), json.loads(leaf.tail)
                number = example_of(form[2], target) if form else 0
                self.add_value(span, text, _QUOTE, printf_in(text, is_usual=False), number)
                if form:
                    whole = range(span.start - len(leaf.head), span.stop)
                    plurals.setdefault(form[1], {})[form[2]] = PluralForm(whole, span)
        for key, forms in plurals.items():
            if "one" in forms:
                self.add_plural(forms, ",", is_ordinal=key.endswith("_ordinal"))
        return tree

    def leaves(self) -> Iterator[Node]:
        """A browser needs a message's placeholders in every language."""
        return (
            leaf
            for leaf, is_message in self._leaves
            if is_message or (".placeholders." in leaf.key and not leaf.key.startswith("@"))
        )

    def find_units(self) -> Iterator[Unit]:
        for unit in super().find_units():
            unit.plural = form[1] if (form := _FORM.fullmatch(unit.id)) else ""
            yield unit

    def merged(self, old: Self, kept: Mapping[str, str], dropped: Container[str]) -> Self:
        """ARB's `@key` describes `key`, and goes with it."""
        owners = ((leaf.key, re.sub(r"^@([^.]*).*", r"\1", leaf.key)) for leaf, _ in old._leaves)
        return super().merged(old, kept, {key for key, owner in owners if owner in dropped})


def _leaves(node: Node, is_message: bool = True, depth: int = 0) -> Iterator[tuple[Node, bool]]:
    """Each with whether it is a message, and no metadata."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if node.children is None:
        yield node, is_message
    names = list(map(name_of, node.children or ()))
    is_described = not _MESSAGE.isdisjoint(names) and {*names} <= {*_MESSAGE, *_BESIDE_A_MESSAGE}
    for name, child in zip(names, node.children or (), strict=True):
        is_metadata = name.startswith(("@", "$")) or (is_described and name not in _MESSAGE)
        yield from _leaves(child, is_message and not is_metadata, depth + 1)
