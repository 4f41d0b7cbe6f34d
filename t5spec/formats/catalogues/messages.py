"""JSON files of an app's messages, as i18next, ARB and browser extensions have them."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.base import Contents, Reading
from t5spec.formats.splicing.manuscript import TextDocument
from t5spec.formats.splicing.passage import Inline, with_placeholders
from t5spec.formats.tables.jsonl import JsonArray, JsonLines, not_json
from t5spec.formats.textfile import TextFile

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_PLACEHOLDER = re.compile(r"\$t\([^()]{1,200}\)|@(?:\.\w+)?:[\w.]*\w|\$\w{1,60}\$|\{\{count\}\}")
_PLURAL_EXAMPLES = {"one": "1", "other": "7", "plural": "7"}
_MESSAGE = {"message", "defaultMessage"}
_BESIDE_A_MESSAGE = ("description", "placeholders", "id", "meaning")


class _Members(list[tuple[str, Any]]):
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
        root = json.loads(file.whole(), object_pairs_hook=_Members)
        values = [value for _, value, is_message in _leaves(root, "", True) if is_message]
    except T5SpecError:
        return False
    except (ValueError, RecursionError):  # if it is meant as messages, its fault has to be told
        return (
            _start_of(file).startswith("{")
            and not _is_by_line(file)
            and "//" not in _start_of(file)
        )
    are_texts = isinstance(root, _Members) and all(isinstance(value, str) for value in values)
    return are_texts and any(re.search(r"^[^\W\d_a-z]|\w \w", value) for value in values)


def _start_of(file: TextFile) -> str:
    return re.sub(r"^[^!-~]+|\0", "", next(file.chunks(), b"").decode("latin-1"))


def _is_by_line(file: TextFile) -> bool:
    lines = (line.strip() for line in file.lines() if line.strip())
    return next(lines, "").endswith("}") and next(lines, "").startswith("{")


class Messages(TextDocument):
    def find_passages(self) -> None:
        text, name = self.manuscript.text, self.file.name
        if self.reading.task and self.reading.task.raw:
            raise OptionError(f"`raw` would break the messages of {name}; drop it")
        try:
            leaves = list(_leaves(json.loads(text, object_pairs_hook=_Members), "", True))
        except (ValueError, RecursionError) as error:
            raise T5SpecError(f"{not_json(name, error)}; mend it") from None
        strings = (leaf for leaf in leaves if isinstance(leaf[1], str))
        for (key, value, is_message), match in zip(strings, _STRING.finditer(text), strict=True):
            if key == "@@locale":
                self.manuscript.splice(*match.span(), self._locale)
            elif is_message:
                self._translate(key, value, match.span())

    def _locale(self) -> str | None:
        return self.manuscript.target and json.dumps(self.manuscript.target)

    def _translate(self, key: str, value: str, span: tuple[int, int]) -> None:
        def write(content: Sequence[Inline]) -> str:
            return json.dumps(self.manuscript.written(content, str), ensure_ascii=False)

        example = _PLURAL_EXAMPLES.get(key.rpartition("_")[2])
        content = with_placeholders(value, _PLACEHOLDER, lambda p: example if "{" in p else None)
        self.manuscript.translate(*span, content, write)


def _leaves(value: Any, key: str, is_message: bool) -> Iterator[tuple[str, Any, bool]]:
    """Keys and values as they are written, each with whether it is a message."""
    if isinstance(value, _Members):
        names = {name for name, _ in value}
        has_own = names & _MESSAGE and names <= {*_MESSAGE, *_BESIDE_A_MESSAGE}
        for name, member in value:
            yield "", name, False
            is_metadata = name.startswith(("@", "$")) or (has_own and name in _BESIDE_A_MESSAGE)
            yield from _leaves(member, name, is_message and not is_metadata)
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, key, is_message)
    else:
        yield key, value, is_message
