"""One file's update: what stays, what changes, and what a person should see of that."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import BinaryIO, NamedTuple

from t5spec.formats.base import Contents, Record, Translated
from t5spec.jobs.updating.record import Stamps

CHANGED = "its source has changed, so it was translated afresh"
DROPPED = "the source no longer has it"


@dataclass(frozen=True)
class Tally:
    """Of passages or messages."""

    n_kept: int = 0
    n_added: int = 0
    n_changed: int = 0
    n_dropped: int = 0
    n_stale_files: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Change(NamedTuple):
    place: str
    reason: str
    source: str = ""
    translation: str = ""
    before: str = ""
    is_displaced: bool = False  # `before` may be a person's, and the output no longer has it

    @property
    def warning(self) -> str:
        return f"{self.reason}; it said {self.before!r}" if self.is_displaced else self.reason


class Revision:
    """Stands in for its source's contents, with only the records that need translating."""

    tally: Tally
    is_current: bool  # the output needn't be written
    has_record: bool
    keeps_all = True  # that a person wrote in the output, or else says what it doesn't

    def records(self) -> Iterator[Record]:
        raise NotImplementedError

    def write(self, out: BinaryIO, translated: Translated) -> None:
        raise NotImplementedError

    def outcome(self, written: Callable[[], Contents] | None) -> tuple[Stamps, list[Change]]:
        """Once it is found to be current, or else can be read back as `written`."""
        raise NotImplementedError
