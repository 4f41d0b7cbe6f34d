"""Output text that remembers which model wrote each part of it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

GAP = "\ufffd"  # stands for `<unk>` until it is repaired


class Piece(NamedTuple):
    """A part of a streamed translation. The texts of all its pieces join to the whole."""

    text: str
    from_draft: bool = False
    corrected: bool = False  # it replaces a drafted token that was rejected


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def joined(pieces: Iterable[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def blanked(text: str, ranges: Iterable[tuple[int, int]], blank: str = " ") -> str:
    """With blanks in those places, so that all else keeps its own."""
    characters = list(text)
    for start, end in ranges:
        characters[start:end] = blank * (end - start)
    return "".join(characters)


def edited(pieces: Sequence[Piece], edits: Iterable[Edit]) -> list[Piece]:
    """Apply edits that don't overlap. New text joins the piece in which its edit starts."""
    characters = list(joined(pieces))
    for start, end, text in edits:
        characters[start:end] = [text] + [""] * (end - start - 1)
    result, position = [], 0
    for piece in pieces:
        text = "".join(characters[position : (position := position + len(piece.text))])
        if text:
            result.append(piece._replace(text=text))
    return result
