"""What every format comes down to: records with a text each."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol, runtime_checkable

from t5spec.errors import OptionError, T5SpecError
from t5spec.text.languages.tasks import Task
from t5spec.text.prepare.spans import Segment


@dataclass(frozen=True)
class FileOptions:
    """docs/files.md explains each."""

    format: str | None = None
    column: str | None = None
    output_column: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    columns: Sequence[str] | None = None
    sheet: str | None = None
    output_encoding: str | None = None

    def __post_init__(self) -> None:
        if (columns := self.columns) is None:
            return
        if not (isinstance(columns, list | tuple) and {type(each) for each in columns} == {str}):
            raise OptionError(f"`columns` must be a list of names, not {columns!r:.40}")
        for other in ("column", "output_column"):
            if getattr(self, other) is not None:
                raise OptionError(f"`columns` and `{other}` can't go together; drop one")
        if len({name.strip().casefold() for name in columns}) < len(columns):
            raise OptionError("`columns` names a column twice; name it once")


@dataclass(frozen=True)
class Reading:
    """All that a format may need to know."""

    options: FileOptions
    task: Task | None = None  # None where a file is only read
    linked: Container[str] = ()  # the fragments that links in other files lead to
    output: Path | None = None  # whose name tells what to write it as

    @property
    def source(self) -> str:
        return (self.task and self.task.source) or "en"

    @property
    def target(self) -> str | None:
        return self.task.target if self.task else None

    @property
    def columns(self) -> Sequence[str | None]:
        return self.options.columns or [self.options.column]

    @property
    def new_columns(self) -> list[str]:
        if not self.task:
            return []
        if self.options.columns:
            return [f"{name}_{self.target or 'translation'}" for name in self.options.columns]
        return [self.options.output_column or default_output_column(self.target)]

    def choose(self, names: Sequence[str], source: str) -> list[int]:
        """Where the columns to translate are."""
        chosen = [choose_column(column, names, source) for column in self.columns]
        self.check_new(names, source)
        return chosen

    def check_new(self, names: Sequence[str], source: str) -> None:
        remedy = "rename it" if self.options.columns else "name another with `output_column`"
        for name in self.new_columns:
            if match_name(name, names):
                raise OptionError(f"{source} has a column {name!r} already; {remedy}")


class Record(NamedTuple):
    place: str  # for messages, such as "line 3"
    text: str | Segment | None  # None for what is only copied, such as a header
    rest: Any = None  # whatever the format needs to write the record again
    is_null: bool = False  # a cell of data that has no text
    ends_row: bool = True  # a row has a record for each column that is translated
    before: Sequence[str | Segment] = ()  # the texts that it goes on from, as a subtitle does

    @property
    def words(self) -> str:
        return self.text.text if isinstance(self.text, Segment) else self.text or ""


class Author(Enum):
    PERSON = "person"
    MODEL = "t5spec"
    UNKNOWN = "unknown"
    UNCHECKED = "unchecked"  # marked as fuzzy, or as needing a review


class Pair(NamedTuple):
    """A text and its translation. A language is empty where the file doesn't name it."""

    source_language: str
    language: str
    source: str
    text: str
    author: Author = Author.PERSON


Translated = Iterable[tuple[Record, str | None]]


class Contents(Protocol):
    def records(self) -> Iterator[Record]:
        """Each call starts again from the top."""

    def write(self, out: BinaryIO, translated: Translated) -> None:
        """Write each record as soon as the format allows."""


@runtime_checkable
class Parsed(Protocol):
    """Contents that were parsed whole, which need not be done again for another language."""

    def set_target(self, reading: Reading) -> None:
        """It differs from the last one only in its target."""


@runtime_checkable
class Bilingual(Protocol):
    def pairs(self) -> Iterator[Pair]:
        """The translations that it has already."""


class ColumnError(OptionError):
    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names
        self.sheets: Sequence[str] = ()  # a workbook's, the one with these columns first


def default_output_column(target: str | None) -> str:
    return f"translation_{target}" if target else "translation"


def match_name(wanted: str, names: Sequence[str]) -> list[int]:
    """Where `wanted` is among `names`: as it is spelled, or else in another case or spacing."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    folded = wanted.casefold().split()
    return exact or [index for index, name in enumerate(names) if name.casefold().split() == folded]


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


def row_records(place: str, texts: Sequence[str | None], rest: Any) -> Iterator[Record]:
    for number, text in enumerate(texts, 1):
        yield Record(place, text, rest, is_null=text is None, ends_row=number == len(texts))


def by_row(translated: Translated) -> Iterator[tuple[Record, list[str | None]]]:
    texts: list[str | None] = []
    for record, translation in translated:
        texts.append(translation)
        if record.ends_row:
            yield record, texts
            texts = []


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"{name!r:.40}" for name in names[:20])
    return shown + (f" and {len(names) - 20} more" if len(names) > 20 else "")
