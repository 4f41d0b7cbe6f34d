"""Updates a document, by merging two sets of changes since the last round.

The source's changes decide which blocks there are. Where it has none, the output's own text stays,
with whatever a person has corrected, added or removed.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import BinaryIO

from t5spec.formats.base import Author, Contents, Pair, Record, Translated
from t5spec.formats.revisable import Outlined, TextBlock, UnmatchedError
from t5spec.formats.splicing.buffer import take_translations
from t5spec.jobs.updating.pairing import Mark, digest_of, marked, paired
from t5spec.jobs.updating.record import Stamp, Stamps
from t5spec.jobs.updating.revision import CHANGED, DROPPED, Change, Revision, Tally

_NOWHERE = TextBlock("", "", "")


class _Standing:
    """The output as it is now, by the blocks of the last round."""

    def __init__(self, stamps: list[Stamp], blocks: list[TextBlock], marks: list[Mark]) -> None:
        self._stamps = stamps
        places = _paired([stamp.output for stamp in stamps], marks)
        self.blocks: dict[
            int, TextBlock
        ] = {}  # a person's additions are part of the next one's lead
        self.added_before: dict[int, list[TextBlock]] = {}
        self.edited = {i for j, i in places.items() if marks[j].digest != stamps[i].output.digest}
        self.unsure: set[int] = set()  # they may have been split, joined or moved
        added = {mark.digest for j, mark in enumerate(marks) if j not in places}
        for (j0, i0), (j, i) in pairwise([(-1, -1), *sorted(places.items())]):
            extra, missing = blocks[j0 + 1 : j], range(i0 + 1, i)
            lead = "".join(block.lead + block.text for block in extra) + blocks[j].lead
            self.blocks[i] = blocks[j]._replace(lead=lead)
            if extra:
                self.added_before[i] = extra
            if extra or missing:
                self.unsure |= (neighbours := self.edited & {i0, i})
                moved = (each for each in missing if stamps[each].output.digest in added)
                self.unsure.update(missing if extra or neighbours else moved)
        self.edited |= {i for i, stamp in enumerate(stamps) if stamp.is_edited}

    def removed(self) -> Iterator[range]:
        for is_there, run in groupby(range(len(self._stamps)), self.blocks.__contains__):
            if not is_there:
                yield range((own := list(run))[0], own[-1] + 1)

    def place(self, index: int) -> str:
        return self.blocks[min(each for each in self.blocks if each >= index)].place

    def has_own_lead(self, index: int) -> bool:
        return _words_digest(self.blocks[index].lead) != self._stamps[index].output.lead


class DocumentRevision(Revision):
    """`i` counts the blocks of the last round, and `j` those of the source as it is now."""

    def __init__(self, new: Outlined, old: Outlined, last: Stamps) -> None:
        self._new, self._blocks, theirs = new, new.blocks(), old.blocks()
        self._marks, marks = list(map(_source_mark, self._blocks)), list(map(_output_mark, theirs))
        stamps = last if isinstance(last, list) else []
        self.has_record, self.keeps_all = bool(stamps), new.keeps_layout
        self._stamps = stamps = stamps or _in_step(new, self._blocks, theirs, is_edited=True)
        self._old = standing = _Standing(stamps, theirs, marks)
        self._earlier = _paired([stamp.source for stamp in stamps], self._marks, may_move=True)
        self._same = {
            j: i
            for j, i in self._earlier.items()
            if stamps[i].source.digest == self._marks[j].digest
        }
        self._drop_partly_changed()
        self._leads = self._kept_leads()
        self._refuse_tangles()
        old_text = "".join(block.lead + block.text for block in theirs)
        self._newline = found[0] if (found := re.search(r"\r?\n", old_text)) else None

        worded = [j for j, block in enumerate(self._blocks) if block.records]
        n_kept, n_paired = (sum(j in each for j in worded) for each in (self._same, self._earlier))
        self._dropped = sorted(standing.blocks.keys() - self._earlier.values())
        n_dropped = sum(bool(standing.blocks[i].records) for i in self._dropped)
        self.tally = Tally(n_kept, len(worded) - n_paired, n_paired - n_kept, n_dropped)
        self.is_current = n_kept == len(worded) and old_text == "".join(
            block.lead + block.text for block in self._merged()
        )

    def records(self) -> Iterator[Record]:
        fresh = (block for j, block in enumerate(self._blocks) if j not in self._same)
        return iter({id(each.rest): each for block in fresh for each in block.records}.values())

    def pairs(self) -> Iterator[Pair]:
        """The blocks that stay, which tell the form of address and are too long to be examples."""
        for j, i in self._same.items():
            if i in self._old.blocks and self._blocks[j].records:
                yield Pair("", "", self._blocks[j].text, self._old.blocks[i].text, Author.UNKNOWN)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        take_translations(translated)
        self._new.write_blocks(out, self._merged())

    def outcome(self, written: Callable[[], Contents] | None) -> tuple[Stamps, list[Change]]:
        merged, stamps = self._merged(), []
        for j, block in enumerate(merged):
            mark, i = _output_mark(block), self._same.get(j)
            if i is not None and i not in self._old.blocks:
                mark = self._stamps[i].output
            elif j in self._leads:
                mark = mark._replace(lead=self._stamps[self._leads[j]].output.lead)
            stamps.append(Stamp(self._marks[j], mark, i in self._old.edited))
        return stamps, list(self._changes(merged))

    def _merged(self) -> list[TextBlock]:
        def own(block: TextBlock) -> TextBlock:
            block = self._new.translated(block)
            lead, text = (re.sub(r"\r?\n", self._newline or r"\g<0>", each) for each in block[1:3])
            return block._replace(lead=lead, text=text)

        def merged(j: int, block: TextBlock) -> TextBlock:
            fresh, theirs = own(block), self._old.blocks
            lead = theirs.get(self._leads[j], _NOWHERE).lead if j in self._leads else fresh.lead
            if j not in self._same:
                return fresh._replace(lead=lead)
            kept = theirs.get(self._same[j], _NOWHERE)
            anchor = block.anchor if kept.text and block.anchor not in kept.text else ""
            return kept._replace(lead=lead, text=kept.text + anchor)

        return [merged(j, block) for j, block in enumerate(self._blocks)]

    def _drop_partly_changed(self) -> None:
        """Blocks that are translated together stay only if all are as they were, and in order."""
        starts = [j for j, block in enumerate(self._blocks) if not block.runs_on]
        for start, end in pairwise(starts):
            first = self._same.get(start, -len(self._blocks))
            if any(self._same.get(j) != i for i, j in enumerate(range(start, end), first)):
                for j in range(start, end):
                    self._same.pop(j, None)

    def _kept_leads(self) -> dict[int, int]:
        """One that the source hasn't changed stays after its block, or else before the next."""
        after = {j + 1: i + 1 for j, i in [(-1, -1), *self._earlier.items()]}
        leads, unused = {}, set(range(len(self._stamps)))
        kept = set(self._same.values())
        for run in self._old.removed():
            if kept.isdisjoint(run):  # the lead that spans them no longer fits
                unused -= {*run, run.stop}
        for j, i in [*after.items(), *self._earlier.items()]:
            is_free = i in unused and j not in leads and j < len(self._marks)
            if is_free and self._stamps[i].source.lead == self._marks[j].lead:
                leads[j] = i
                unused.remove(i)
        return leads

    def _refuse_tangles(self) -> None:
        old, places = self._old, {i: j for j, i in self._same.items()}
        tangled = {*(old.unsure - places.keys()), *(old.added_before.keys() - self._leads.values())}
        for run in old.removed():
            # What a person removed stays away only if all around it is as it was.
            first = places.get(run.start, -1)
            is_intact = all(
                self._leads.get(j) == i and (i == run.stop or self._same.get(j) == i)
                for j, i in enumerate([*run, run.stop], first)
            )
            if not is_intact and not places.keys().isdisjoint(run):
                tangled.add(run.start)
        if not self._new.keeps_layout:
            tangled |= {*old.added_before, *(run.start for run in old.removed())}
        if tangled:
            raise UnmatchedError(
                f"near {old.place(min(tangled))}, passages were added, removed, split or moved, "
                "and the source's changes can't be fitted to that"
            )

    def _changes(self, merged: list[TextBlock]) -> Iterator[Change]:
        old = self._old
        for j, block in enumerate(self._blocks):
            i = self._earlier.get(j)
            if j not in self._same and i in old.edited and i in old.blocks:
                yield Change(
                    block.place, CHANGED, block.text, merged[j].text, old.blocks[i].text, True
                )
            beside = (self._leads.get(each, -1) for each in (j, j + 1))
            if i is None and (added := next(filter(None, map(old.added_before.get, beside)), None)):
                reason = (
                    "it is new, and stands beside text that a person added, which it may repeat"
                )
                yield Change(block.place, reason, block.text, merged[j].text, added[0].text)
        for i in self._dropped:
            block = old.blocks[i]
            if i in old.edited:
                yield Change(f"former {block.place}", DROPPED, before=block.text, is_displaced=True)
        for i in sorted(old.blocks.keys() - self._leads.values()):
            if old.has_own_lead(i) and (i == 0 or i - 1 in old.blocks):
                reason = "the source has changed what stands before it, so an edit there is undone"
                place, lead = f"former {old.blocks[i].place}", old.blocks[i].lead.strip()
                yield Change(place, reason, before=lead, is_displaced=True)


def first_stamps(source: Outlined, written: Outlined) -> list[Stamp]:
    """Of a translation that is all ours."""
    return _in_step(source, source.blocks(), written.blocks(), is_edited=False)


def _in_step(
    source: Outlined, ours: list[TextBlock], theirs: list[TextBlock], *, is_edited: bool
) -> list[Stamp]:
    if [block.kind for block in ours] != [block.kind for block in theirs]:
        raise UnmatchedError(
            f"it has no record, and its {len(theirs) - 1:,} passages don't line up with the "
            f"{len(ours) - 1:,} of its source"
        )

    def stamp(own: TextBlock, output: TextBlock) -> Stamp:
        lead = source.translated(own).lead if is_edited else output.lead
        mark = _output_mark(output._replace(lead=lead))
        return Stamp(_source_mark(own), mark, is_edited and own.text != output.text)

    return list(map(stamp, ours, theirs))


def _paired(old: list[Mark], new: list[Mark], *, may_move: bool = False) -> dict[int, int]:
    """The ends of two files always belong together."""
    return paired(old[:-1], new[:-1], may_move=may_move) | {len(new) - 1: len(old) - 1}


def _source_mark(block: TextBlock) -> Mark:
    mark = marked(f"{block.text} {block.context}", block.lead.replace("\r", ""))
    # Spaces matter in code.
    return mark if block.records else mark._replace(digest=digest_of(block.text.replace("\r", "")))


def _output_mark(block: TextBlock) -> Mark:
    return marked(block.text)._replace(lead=_words_digest(block.lead))


def _words_digest(lead: str) -> str:
    """A formatter that changes bullets or aligns a table has made no edit."""
    return digest_of(" ".join(re.findall(r"\w+", lead)), 3)
