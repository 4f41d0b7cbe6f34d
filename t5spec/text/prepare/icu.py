"""The plurals and selects of ICU messages: `{n, plural, one {# file} other {# files}}`."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

_LONGEST = 5000  # characters
_MOST_WITHIN = 24  # other choices
OPENING = regex.compile(
    r"\{\s{0,40}+\w{1,60}+\s{0,40}+,\s{0,40}+(plural|selectordinal|select)\s{0,40}+,"
    r"(?:\s{0,40}+offset:\s?\d{1,9}+)?+"
)
_BRANCH = regex.compile(
    r"(?P<head>\s*+(?P<key>=?[\w.-]++)\s*+\{)(?P<text>(?:[^{}]++|\{(?&text)\})*+)\}"
)
_WORD = regex.compile(r"(?:(?P<braces>\{(?:[^{}]++|(?&braces))*+\})|<[^<>]*+>|\S)++|\s++")
_CLOSING = regex.compile(r"\s*+\}")
# A number of each category that reads well in English and in the target languages.
_EXAMPLES = {"zero": "0", "one": "1", "two": "2", "few": "3"}
_OTHER_EXAMPLE = "7"


class Branch(NamedTuple):
    head: str  # its key and its brace, as they are written
    text: str
    example: str  # a number that its `#` may stand for


class Selector(NamedTuple):
    start: int
    end: int
    opening: str
    branches: list[Branch]
    closing: str

    def with_texts(self, texts: list[str]) -> str:
        branches = (f"{b.head}{text}}}" for b, text in zip(self.branches, texts, strict=True))
        return self.opening + "".join(branches) + self.closing


def choices_in(text: str) -> Iterator[Selector]:
    """The outermost ones, in order."""
    done = 0
    for opening in OPENING.finditer(text) if "{" in text else ():
        if opening.start() < done:
            continue
        branches, position, limit = [], opening.end(), opening.start() + _LONGEST
        while branch := _BRANCH.match(text, position, limit):
            key, position = branch["key"], branch.end()
            is_exact = regex.fullmatch(r"=\d{1,9}", key)
            example = key[1:] if is_exact else _EXAMPLES.get(key, _OTHER_EXAMPLE)
            words = text[branch.end("head") : position - 1]
            branches.append(Branch(branch["head"], words, example))
        closing = _CLOSING.match(text, position, limit)
        if (
            branches
            and closing
            and len(OPENING.findall(text, opening.end(), position)) <= _MOST_WITHIN
        ):
            done = closing.end()
            yield Selector(opening.start(), done, opening[0], branches, closing[0])


def shared_ends(texts: list[str]) -> tuple[str, list[str], str]:
    """The whole words that all begin with, what differs, and the words that all end with."""
    words = [[match[0] for match in _WORD.finditer(text)] for text in texts]

    def count(rows: list[list[str]]) -> int:
        same = 0
        for column in zip(*rows, strict=False):
            if len(set(column)) > 1 or regex.search("[#<*]", column[0]):  # these stay inside
                break
            same += 1
        return max(min(same, min(map(len, rows)) - 1), 0)

    first = count(words)
    last = count([row[first:][::-1] for row in words])
    middles = ["".join(row[first : len(row) - last]) for row in words]
    return "".join(words[0][:first]), middles, "".join(words[0][len(words[0]) - last :])
