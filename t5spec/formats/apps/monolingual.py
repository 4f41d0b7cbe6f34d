"""What all catalogues of one language share: a tree of messages, and its graft onto an old one."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import BinaryIO, Self

from t5spec.formats.base import Contents, Reading, Record, Translated
from t5spec.formats.catalogues.grafting import Keys, Member, grafted
from t5spec.formats.revisable import Message
from t5spec.formats.splicing.buffer import (
    SourceBuffer,
    TextDocument,
    records_of,
    take_translations,
)
from t5spec.formats.splicing.passage import Passage
from t5spec.text.languages.plurals import categories_of

# Stands before a line end that a file doesn't begin with, so that each member can have its own.
_TOP = "\0"


class Monolingual(TextDocument):
    """A subclass finds its passages, and gives the `tree` of its text. A plural is one leaf."""

    keeps_dropped = False
    separator = ""  # between two members
    tree: Member

    def set_target(self, reading: Reading) -> None:
        self.reading, text = reading, self.buffer.text
        self.buffer = SourceBuffer(self.file.name, text, reading.target)
        self.find_passages()

    @cached_property
    def leaves(self) -> dict[str, Member]:
        """Its messages. What only stands between them has a key that begins with <."""
        return {leaf.key: leaf for leaf in self.tree.leaves() if not leaf.key.startswith("<")}

    def messages(self) -> list[Message]:
        def message(leaf: Member) -> Message:
            text, place = self.words_of(leaf), self.buffer.place(leaf.start)
            return Message(leaf.key, place, text, text, bool(text.strip()))

        return list(map(message, self.leaves.values()))

    def words_of(self, leaf: Member) -> str:
        return leaf.tail.strip()

    def passages_of(self, leaves: Iterable[Member]) -> Iterator[Passage]:
        starts, passages = self.buffer.starts, self.buffer.passages
        for leaf in leaves:
            first, end = (bisect_left(starts, leaf.start + n) for n in (0, len(leaf.tail)))
            yield from passages[first:end]

    def over(self, old: Self, kept: Mapping[str, str]) -> Contents:
        return _Grafted(self, old, kept)

    def missing_forms(self, own: Iterable[str]) -> list[str]:
        """The plural categories that the target has, and a message with those doesn't."""
        own, is_translated = set(own), self.reading.target != self.reading.source
        needed = categories_of(self.reading.target) if "other" in own and is_translated else {}
        return [each for each in needed if each not in own]

    def insert(self, at: int, write: Callable[[], str]) -> None:
        self.buffer.splice(at, at, write)


class _Grafted:
    def __init__(self, new: Monolingual, old: Monolingual, kept: Mapping[str, str]) -> None:
        self._new, self._old, self._kept = new, old, kept

    def records(self) -> Iterator[Record]:
        fresh = (leaf for key, leaf in self._new.leaves.items() if key not in self._kept)
        return records_of(self._new.passages_of(fresh))

    def write(self, out: BinaryIO, translated: Translated) -> None:
        take_translations(translated)
        new, old = self._new, self._old
        new.buffer.sort()
        values = {
            key: old.leaves[self._kept[key]].tail
            if key in self._kept
            else new.buffer.copied([range(leaf.start, leaf.start + len(leaf.tail))])
            for key, leaf in new.leaves.items()
        }
        gone = old.leaves.keys() - new.leaves.keys() - self._kept.keys()
        tree = grafted(new.tree, old.tree, values, gone | {f"@{key}" for key in gone})
        old.write_text(out, re.sub(rf"\A{_TOP}\r?\n?", "", tree.written(new.separator)))


def branch_of(
    buffer: SourceBuffer,
    whole: range,
    members: Iterable[tuple[str, int, int | Member, int]],
    key: str = "",
) -> Member:
    """Each has its name, its start, its value's start or its own branch, and its end.

    A comment belongs to the member under it, unless a blank line lies between them.
    """
    text, done, keys, children = buffer.text, whole.start, Keys(), list[Member]()
    top = "" if whole.start else buffer.newline
    for name, start, value, end in members:
        gap = (top if not children else "") + text[done:start]
        apart, space, comment = _divided(gap)
        if apart:
            children.append(Member(keys.unique(f"<{apart.strip()}"), "", "", None, apart))
        if isinstance(value, Member):
            children.append(value._replace(space=space, head=comment + value.head))
        else:
            own = keys.unique(f"{key}.{name}" if key else name)
            children.append(
                Member(own, space, comment + text[start:value], None, text[value:end], value)
            )
        done = end
    head = _TOP if top and children else ""
    return Member(key, "", head, children, text[done : whole.stop])


def _divided(gap: str) -> Sequence[str]:
    """What stands apart, the space after that, and the comment right above the next member."""
    lines = gap.split("\n")
    blank = max((i for i, line in enumerate(lines[:-1]) if not line.strip()), default=0)
    apart = "\n".join(lines[: blank + 1]).rstrip() if lines[1:] else ""
    comment = gap[len(apart) :].lstrip()
    return apart, gap[len(apart) : len(gap) - len(comment)], comment
