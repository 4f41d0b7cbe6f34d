"""Columns that may lie inside others, named like `translation.en`."""

from collections.abc import Iterator, Mapping
from typing import Any

from t5spec.errors import OptionError, T5SpecError

MAX_DEPTH = 200

KeyPath = tuple[str, ...]


def key_paths(row: Mapping[str, Any], where: str, above: KeyPath = ()) -> Iterator[KeyPath]:
    if len(above) > MAX_DEPTH:
        raise T5SpecError(f"{where} is nested more than {MAX_DEPTH} deep; flatten it")
    for key, value in row.items():
        if isinstance(value, Mapping) and value:
            yield from key_paths(value, where, (*above, key))
        else:
            yield (*above, key)


def value_at(row: Any, path: KeyPath) -> Any:
    for key in path:
        row = row.get(key) if isinstance(row, Mapping) else None
    return row


def as_text(value: Any, where: str) -> str | None:
    """None stays None, and a number is its own translation."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise OptionError(f"{where} holds a {type(value).__name__}, not text; name another `column`")
