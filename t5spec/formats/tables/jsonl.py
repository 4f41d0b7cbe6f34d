"""JSON Lines, and a JSON array of records. Each object is copied as it was, and gains keys."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from t5spec.errors import T5SpecError
from t5spec.formats.base import (
    Reading,
    by_row,
    choose_column,
    match_name,
    row_passages,
)
from t5spec.formats.tables.nested import as_text, key_paths, value_at
from t5spec.formats.textfile import TextFile, TextWriter, without_end
from t5spec.formats.units import Contents, Passage

_BETWEEN = re.compile(r"[\s,]*")

# A line's number, and what is written there: an object, with the text after it, or only text.
Piece = tuple[int, Any, str, str]


class JsonLines(Contents):
    def __init__(self, file: TextFile, reading: Reading) -> None:
        self._file, self._reading = file, reading

    def passages(self) -> Iterator[Passage]:
        """An object that lacks a column gets null, but some object must have it."""
        columns, names = list(self._reading.columns), dict[str, None]()
        unseen = set(range(len(columns)))
        for number, row, written, after in self._pieces():
            place, where = f"line {number}", f"{self._file.name}, line {number}"
            if not written:
                yield Passage(place, None, (written, after))
                continue
            if not isinstance(row, dict):
                raise T5SpecError(f"{where} holds a JSON {type(row).__name__}; give objects")
            self._reading.check_new(list(row), where)
            paths = {".".join(path): path for path in key_paths(row, where)}
            own, texts = list(paths), list[str | None]([None] * len(columns))
            for index, column in enumerate(columns):
                # A pipe can't wait for its end to report a wrong name.
                is_due = index in unseen and not self._file.path
                if column is None or match_name(column, own) or is_due:
                    columns[index] = column = own[choose_column(column, own, where)]
                    texts[index] = as_text(value_at(row, paths[column]), where)
                    unseen.discard(index)
            names |= dict.fromkeys(own[:100] if unseen and len(names) < 100 else ())
            yield from row_passages(place, texts, (written, after))
        for index in unseen if names else ():
            choose_column(columns[index], list(names), self._file.name)

    def write(self, out: BinaryIO, passages: Iterable[Passage]) -> None:
        writer = TextWriter(out, self._reading.options.output_encoding)
        for (written, after), translations in by_row(passages):
            if written:
                opening = written[:-1].rstrip()
                added = dict(zip(self._reading.new_columns, translations, strict=True))
                indent = re.match(r"\{(\r?\n\s*)", opening)
                comma = f",{indent[1] if indent else ' '}"
                members = json.dumps(added, ensure_ascii=False, separators=(comma, ": "))[1:-1]
                comma = "" if opening.strip() == "{" else comma
                written = f"{opening}{comma}{members}{written[len(opening) :] if indent else '}'}"
            writer.write(written + after)

    def _pieces(self) -> Iterator[Piece]:
        for number, line in enumerate(map(without_end, self._file.lines()), 1):
            if not line.strip():
                yield number, None, "", f"{line}\n"
                continue
            try:
                yield number, json.loads(line, strict=False), line.rstrip(), "\n"
            except (ValueError, RecursionError) as error:
                remedy = "give one whole object a line"
                raise T5SpecError(f"{not_json(self._file.name, error, number)}; {remedy}") from None


class JsonArray(JsonLines):
    def _pieces(self) -> Iterator[Piece]:
        text, decoder = self._file.whole(), json.JSONDecoder(strict=False)
        try:
            decoder.decode(text)
        except (ValueError, RecursionError) as error:
            raise T5SpecError(f"{not_json(self._file.name, error)}; mend it") from None
        done, start, line = 0, text.index("[") + 1, 1
        while text[(start := _skipped(text, start))] != "]":
            line += text.count("\n", done, start)
            yield line, None, "", text[done:start]
            row, done = decoder.raw_decode(text, start)
            yield line, row, text[start:done], ""
            line, start = line + text.count("\n", start, done), done
        yield line, None, "", text[done:]


def _skipped(text: str, start: int) -> int:
    return between.end() if (between := _BETWEEN.match(text, start)) else start


def not_json(name: str, error: Exception, line: int | None = None) -> str:
    line = line or getattr(error, "lineno", None)
    reason = getattr(error, "msg", "it is too large or too deep")
    return f"{name}{f', line {line}' if line else ''} isn't JSON ({reason})"
