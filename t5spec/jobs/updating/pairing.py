"""Pairs two versions of a text's passages, of which only hashes are known."""

import hashlib
import re
import string
import zlib
from base64 import urlsafe_b64encode
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_SLOTS = 12
_ALIKE = 1 / 3  # of two passages' words
_NEAR = 30  # passages


class Mark(NamedTuple):
    digest: str
    sketch: str = ""  # two agree in about the share of their letters that the texts do in words
    lead: str = ""  # a digest of what stands before it


def digest_of(text: str, size: int = 6) -> str:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=size).digest()
    return urlsafe_b64encode(digest).decode()


def marked(text: str, lead: str = "") -> Mark:
    """A wrapped text has the mark of the same one unwrapped. Its sketch is a MinHash."""
    codes = sorted(zlib.crc32(word.encode()) for word in re.findall(r"\w{3,}", text.lower()))
    slots = {code % _SLOTS: string.ascii_letters[code // _SLOTS % 52] for code in codes}
    sketch = "".join(slots.get(slot, ".") for slot in range(_SLOTS))
    return Mark(digest_of(" ".join(text.split())), sketch, digest_of(lead, 3))


def paired(old: Sequence[Mark], new: Sequence[Mark], *, may_move: bool = False) -> dict[int, int]:
    """For each of `new` that has one, its place in `old`: as the same text, or as an edit of it."""
    matcher = SequenceMatcher(None, [each.digest for each in old], [each.digest for each in new])
    pairs: dict[int, int] = {}
    hunks = []
    for tag, first, end, new_first, new_end in matcher.get_opcodes():
        if tag == "equal":
            pairs.update(zip(range(new_first, new_end), range(first, end), strict=True))
        else:
            hunks.append((range(first, end), range(new_first, new_end)))
    if may_move:
        left = defaultdict[str, deque[int]](deque)
        for index in (index for olds, _ in hunks for index in olds):
            left[old[index].digest].append(index)
        for index in (index for _, news in hunks for index in news):
            if same := left[new[index].digest]:
                pairs[index] = same.popleft()
    taken = set(pairs.values())
    for olds, news in hunks:
        rest = [i for i in olds if i not in taken], [i for i in news if i not in pairs]
        pairs.update(_edits(old, new, *rest))
    return pairs


def _edits(
    old: Sequence[Mark], new: Sequence[Mark], olds: list[int], news: list[int]
) -> Iterator[tuple[int, int]]:
    """Those that are most like each other, and between them, runs of one length in their order."""
    old_done = new_done = 0
    for at, index in enumerate(olds):
        near = range(new_done, min(new_done + _NEAR, len(news)))
        scores = {each: _likeness(old[index], new[news[each]]) for each in near}
        if not scores or (score := max(scores.values())) < _ALIKE:
            continue
        best = max(scores, key=scores.__getitem__)
        if all(
            _likeness(old[rival], new[news[best]]) <= score for rival in olds[at + 1 : at + _NEAR]
        ):
            yield from _in_order(olds[old_done:at], news[new_done:best])
            yield news[best], index
            old_done, new_done = at + 1, best + 1
    yield from _in_order(olds[old_done:], news[new_done:])


def _in_order(olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
    if len(olds) == len(news):
        yield from zip(news, olds, strict=True)


def _likeness(one: Mark, other: Mark) -> float:
    if one.digest == other.digest:
        return 2
    slots = [a == b for a, b in zip(one.sketch, other.sketch, strict=False) if not a == b == "."]
    return sum(slots) / len(slots) if slots else 0
