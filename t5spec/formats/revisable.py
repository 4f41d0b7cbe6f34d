"""What a format offers so that its translation can be updated: blocks, or messages with keys."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple, Protocol, Self, runtime_checkable

from t5spec.errors import OptionError
from t5spec.formats.base import Contents, Record


class UnmatchedError(OptionError):
    """A translation can't be paired with its source, so it has to be left as it is."""


class TextBlock(NamedTuple):
    """A paragraph, a cell or a cue: a part that a document has in any language."""

    place: str
    lead: str  # all that stands between the block before and this one
    text: str  # as it is written
    records: Sequence[Record] = ()  # each has a `rest` that can `take` its translation
    kind: str = ""
    context: str = ""  # what else its translation depends on
    anchor: str = ""  # what its translation has to hold, for links to arrive
    rest: Any = None  # whatever the format needs to write it
    runs_on: bool = False  # it is translated together with the block before


@runtime_checkable
class Outlined(Protocol):
    keeps_layout: bool  # or only the words of an earlier translation's blocks

    def blocks(self) -> list[TextBlock]:
        """The last is empty, and has the file's end as its lead."""

    def translated(self, block: TextBlock) -> TextBlock:
        """With the translations that its records have taken."""

    def write_blocks(self, out: BinaryIO, blocks: Sequence[TextBlock]) -> None:
        """One for each of its own. Some may be an earlier translation's."""


class Message(NamedTuple):
    key: str
    place: str
    source: str
    text: str  # its translation; in a file of one language, the same as `source`
    is_done: bool  # nothing of it is left to translate
    is_stale: bool = False  # the file says that `text` isn't for this source
    family: str = ""  # what the forms of a plural share, where each has its own key
    is_text: bool = True  # and no number or sign
    notes: Sequence[str] = ()  # those that would go with it


@runtime_checkable
class Keyed(Protocol):
    is_bilingual: bool
    keeps_dropped: bool  # the translations of messages that are gone

    def messages(self) -> list[Message]: ...

    def over(self, old: Self, kept: Mapping[str, str]) -> Contents:
        """`old` with these messages. `kept` has the key in `old` of each that stays as it is."""
