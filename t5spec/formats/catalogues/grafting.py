"""Brings a catalogue's messages into its translation, which keeps its own order and layout."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple


class Member(NamedTuple):
    """A file's text as a tree. A leaf has no `children`, and its value is its `tail`."""

    key: str
    space: str
    head: str
    children: list["Member"] | None
    tail: str
    start: int = 0  # of a leaf's value

    def leaves(self) -> Iterator["Member"]:
        if self.children is None:
            yield self
        for child in self.children or ():
            yield from child.leaves()

    def written(self, separator: str) -> str:
        inner = separator.join(child.written(separator) for child in self.children or ())
        return self.space + self.head + inner + self.tail


class Keys:
    """Tells apart those that a file repeats."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def unique(self, key: str) -> str:
        self._counts[key] += 1
        return key if self._counts[key] == 1 else f"{key} ({self._counts[key]})"


def grafted(new: Member, old: Member, values: Mapping[str, str], dropped: Container[str]) -> Member:
    """`values` has one for each of `new`'s messages. A missing one follows the one before it."""

    def merged(ours: Member, theirs: Member | None) -> Member:
        if ours.children is None:
            return (own := theirs or ours)._replace(tail=values.get(ours.key, own.tail))
        if not (theirs and theirs.children):
            children = [merged(child, None) for child in ours.children]
            frame = (
                theirs._replace(tail=theirs.tail if "\n" in theirs.tail else ours.tail)
                if theirs
                else ours
            )
            return frame._replace(children=children)
        own_by_name, their_names = (
            {_name(c): c for c in ours.children},
            set(map(_name, theirs.children)),
        )
        added, previous = defaultdict(list), None
        for child in ours.children:
            if _name(child) in their_names:
                previous = _name(child)
            elif any(leaf.key in values for leaf in child.leaves()):
                added[previous].append(merged(child, None))
        children = []
        for child in theirs.children:
            if _name(child) in own_by_name:
                children += [*added.pop(None, ()), merged(own_by_name[_name(child)], child)]
                children += added[_name(child)]
            elif not any(leaf.key in values or leaf.key in dropped for leaf in child.leaves()):
                children.append(child)
        return theirs._replace(children=children + added[None])

    return merged(_indented(new, _indentation(new), _indentation(old) or _indentation(new)), old)


def _name(member: Member) -> tuple[str, str]:
    """An object can't take the place of a list, or of a message."""
    return member.key, "" if member.children is None else member.tail.strip()[-1:]


def _indentation(root: Member) -> str:
    """A line's end, and one level."""
    spaces = (re.search(r"\r?\n[ \t]*\Z", child.space) for child in root.children or ())
    return next((found[0] for found in spaces if found), "")


def _indented(member: Member, old: str, new: str) -> Member:
    old_level, new_level = old.lstrip("\r\n"), new.lstrip("\r\n")

    def line(match: re.Match[str]) -> str:
        levels = match[1].replace(old_level, new_level) if old_level else match[1]
        return new.removesuffix(new_level) + levels

    if old == new or not old:
        return member
    space, tail = (re.sub(r"\r?\n([ \t]*)", line, each) for each in (member.space, member.tail))
    if member.children is None:
        return member._replace(space=space)
    children = [_indented(child, old, new) for child in member.children]
    return member._replace(space=space, children=children, tail=tail)
