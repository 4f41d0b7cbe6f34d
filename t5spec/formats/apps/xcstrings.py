"""Xcode's string catalogues, which hold all languages. What is added is marked for review."""

import copy
import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Self

from t5spec.errors import T5SpecError
from t5spec.formats.base import Contents
from t5spec.formats.catalogues.json_tree import name_of, tree_of
from t5spec.formats.catalogues.template import Printf, Template
from t5spec.formats.revisable import Message
from t5spec.formats.splicing.buffer import TextDocument
from t5spec.formats.splicing.passage import Passage
from t5spec.formats.tables.jsonl import not_json
from t5spec.text.languages.plurals import categories_of, example_of

Json = dict[str, Any]


class StringCatalogue(TextDocument):
    is_bilingual, keeps_dropped = True, False

    def find_passages(self) -> None:
        text, self._language = self.buffer.text, (self.reading.target or "").replace("_", "-")
        try:
            self._root = json.loads(text)
            self._filled: list[tuple[Json, Passage, partial[str]]] = []
            self._added: dict[str, Json] = {}
            [strings] = (m for m in tree_of(text).children or () if name_of(m) == "strings")
            self._starts = {name_of(each): each.start for each in strings.children or ()}
            for key, entry in self._root["strings"].items():
                if self._is_open(entry):
                    self._added[key] = own = copy.deepcopy(self._source(key))
                    self._fill(own, self._starts[key], 0)
        except (json.JSONDecodeError, RecursionError) as error:
            raise T5SpecError(f"{not_json(self.file.name, error)}; mend it") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise T5SpecError(f"{self.file.name} is no string catalogue of Xcode's") from None
        self.buffer.splice(0, len(text.rstrip()), self._written)

    def messages(self) -> list[Message]:
        def message(key: str, entry: Json) -> Message:
            own = entry.get("localizations", {}).get(self._language, {})
            source, text = ("\n".join(_values(each)) for each in (self._source(key), own))
            return Message(
                key, self.buffer.place(self._starts[key]), source, text, key not in self._added
            )

        return [message(*each) for each in self._root["strings"].items()]

    def over(self, old: Self, kept: Mapping[str, str]) -> Contents:
        root = json.loads(self.buffer.text)
        for key, entry in root["strings"].items():
            theirs = old._root["strings"].get(kept.get(key, key), {}).get("localizations", {})
            left = (root["sourceLanguage"], None if key in kept else self._language)
            if carried := {name: own for name, own in theirs.items() if name not in left}:
                entry["localizations"] = dict(
                    sorted((entry.get("localizations", {}) | carried).items())
                )
        return StringCatalogue(old.file, self.reading, _dumped(root))

    def _is_open(self, entry: Json) -> bool:
        own = entry.get("localizations", {}).get(self._language, {})
        is_new = not any(_values(own)) or own.get("stringUnit", {}).get("state") == "new"
        return is_new and entry.get("shouldTranslate", True) and bool(self._language)

    def _source(self, key: str) -> Json:
        """A string that has none is its own key."""
        own = self._root["strings"][key].get("localizations", {}).get(self._root["sourceLanguage"])
        return own or {"stringUnit": {"state": "new", "value": key}}

    def _fill(self, node: Json, at: int, number: int) -> None:
        for name, value in node.items():
            if name == "stringUnit":
                printf = Printf(value["value"], number)
                template = Template(value["value"], printf.grammar, printf.reading)
                passage = self.buffer.passage(at, template.content)
                self._filled.append(
                    (value, passage, partial(self._text, passage, template, printf))
                )
            elif name == "plural":
                for form in categories_of(self._language) if "other" in value else ():
                    value.setdefault(form, copy.deepcopy(value["other"]))
                node[name] = dict(sorted(value.items()))
                for form, own in node[name].items():
                    self._fill(own, at, example_of(form, self._language))
            elif isinstance(value, dict):
                self._fill(value, at, number)

    def _text(self, passage: Passage, template: Template, printf: Printf) -> str:
        return template.finished(self.buffer.written(printf.numbered(passage), printf.escaped))

    def _written(self) -> str | None:
        if all(passage.translation is None for _, passage, _ in self._filled):
            return None
        for unit, _, text in self._filled:
            unit |= {"state": "needs_review", "value": text()}
        root = json.loads(self.buffer.text)
        for key, own in self._added.items():
            entry = root["strings"][key]
            entry["localizations"] = dict(
                sorted((entry.get("localizations", {}) | {self._language: own}).items())
            )
        return _dumped(root).replace("\n", self.buffer.newline)


def _values(node: Json) -> Iterator[str]:
    for name, value in node.items():
        if isinstance(value, dict):
            yield from [value.get("value", "")] if name == "stringUnit" else _values(value)


def _dumped(root: Json) -> str:
    """As Xcode does."""
    return json.dumps(root, ensure_ascii=False, indent=2, separators=(",", " : "))
