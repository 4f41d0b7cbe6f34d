"""What every format comes down to: records with a text each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, Protocol

from t5spec.errors import OptionError, T5SpecError


@dataclass(frozen=True)
class FileOptions:
    """docs/files.md explains each."""

    format: str | None = None
    column: str | None = None
    output_column: str | None = None  # None when a table is only read
    encoding: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    paragraphs: bool = False


class Record(NamedTuple):
    place: str  # for messages, such as "line 3"
    text: str | None  # None for what is only copied, such as a header
    rest: Any = None  # whatever the format needs to write the record again
    is_null: bool = False  # a row of data that has no text
    is_run_on: bool = False  # the first line that seems to go on with the sentence before it


Translated = Iterable[tuple[Record, str | None]]


class Format(Protocol):
    def records(self) -> Iterator[Record]:
        """Each call starts again from the top."""

    def write(self, out: BinaryIO, translated: Translated) -> None:
        """Write each record as soon as it comes."""


class ColumnError(OptionError):
    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


def default_output_column(target: str | None) -> str:
    return f"translation_{target}" if target else "translation"


def match_name(wanted: str, names: Sequence[str]) -> list[int]:
    """Where `wanted` is among `names`: as it is spelled, or else in another case or spacing."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    folded = wanted.strip().casefold()
    return exact or [index for index, name in enumerate(names) if name.strip().casefold() == folded]


def choose_column(wanted: str | None, names: Sequence[str], source: str) -> int:
    if wanted is None and len(names) == 1:
        return 0
    found = [] if wanted is None else match_name(wanted, names)
    if len(found) > 1:
        raise T5SpecError(f"{source} has {len(found)} columns named {wanted!r}; rename all but one")
    if not found:
        problem = "has several columns" if wanted is None else f"has no column {wanted!r}"
        raise ColumnError(f"{source} {problem}; with `column`, name one of {listed(names)}", names)
    return found[0]


def check_new_column(name: str | None, names: Sequence[str], source: str) -> None:
    if name is not None and match_name(name, names):
        raise OptionError(
            f"{source} has a column {name!r} already; name another with `output_column`"
        )


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"{name!r:.40}" for name in names[:20])
    return shown + (f" and {len(names) - 20} more" if len(names) > 20 else "")
