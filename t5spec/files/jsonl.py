"""JSON Lines. Each object is copied as it was written, and gains one key."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from t5spec.errors import T5SpecError
from t5spec.files.base import (
    FileOptions,
    Record,
    Translated,
    check_new_column,
    choose_column,
    match_name,
)
from t5spec.files.lines import TextFile, without_end
from t5spec.files.nested import as_text, key_paths, value_at


class JsonLines:
    def __init__(self, file: TextFile, options: FileOptions) -> None:
        self._file = file
        self._column = options.column
        self._output_column = options.output_column

    def records(self) -> Iterator[Record]:
        """An object that lacks the column gets null, but some object must have it."""
        column, names = self._column, dict[str, None]()
        was_found = False
        for number, line in enumerate(map(without_end, self._file.lines()), 1):
            place = f"line {number}"
            if not line.strip():
                yield Record(place, None, line)
                continue
            where = f"{self._file.name}, {place}"
            row = _parse(line, where)
            check_new_column(self._output_column, list(row), where)
            paths = {".".join(path): path for path in key_paths(row)}
            own = list(paths)
            text = None
            # A pipe can't wait for its end to report a wrong name.
            if column is None or match_name(column, own) or not (was_found or self._file.path):
                column = own[choose_column(column, own, where)]
                text, was_found = as_text(value_at(row, paths[column]), where), True
            elif not was_found:
                names |= dict.fromkeys(own[:100] if len(names) < 100 else ())
            yield Record(place, text, line, is_null=text is None)
        if names and not was_found:
            choose_column(column, list(names), self._file.name)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        for record, translation in translated:
            line = record.rest
            if line.strip():
                opening = line.rstrip()[:-1].rstrip()
                added = json.dumps({self._output_column: translation}, ensure_ascii=False)
                line = opening + ("" if opening.strip() == "{" else ", ") + added[1:]
            out.write(f"{line}\n".encode())


def _parse(line: str, where: str) -> dict[str, Any]:
    try:
        row = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too large or too deep")
        raise T5SpecError(f"{where} isn't JSON ({reason}); give one whole object a line") from None
    if not isinstance(row, dict):
        raise T5SpecError(f"{where} holds a JSON {type(row).__name__}; give one object a line")
    return row
