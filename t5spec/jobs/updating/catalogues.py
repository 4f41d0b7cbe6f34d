"""Updates a catalogue, whose messages are paired by their keys."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from t5spec.formats.base import Author, Bilingual, Contents, Pair, Record, Translated
from t5spec.formats.revisable import Keyed, Message, UnmatchedError
from t5spec.jobs.updating.pairing import Mark, digest_of, marked, paired
from t5spec.jobs.updating.record import Stamp, Stamps
from t5spec.jobs.updating.revision import CHANGED, DROPPED, Change, Revision, Tally


class CatalogueRevision(Revision):
    def __init__(self, new: Keyed, old: Keyed, stamps: Stamps) -> None:
        self._is_bilingual, self._keeps_dropped = new.is_bilingual, new.keeps_dropped
        self._ours = ours = {each.key: each for each in new.messages()}
        self._theirs = theirs = {each.key: each for each in old.messages()}
        self._stamps = stamps if isinstance(stamps, dict) else {}
        self.has_record = new.is_bilingual or bool(self._stamps) or not theirs
        if not self.has_record and ours.keys().isdisjoint(theirs):
            raise UnmatchedError("it has none of its source's keys")
        self._kept = kept = self._same_sources()
        used, families = set(kept.values()), {each.family for each in ours.values()} - {""}
        rest = [each for each in theirs.values() if each.key not in used]
        # A language may have plural forms that the source's lacks.
        known = ours.keys() | self._stamps.keys()
        self._forms = [each for each in rest if each.key not in known and each.family in families]
        kept |= {each.key: each.key for each in self._forms}
        self._changed = {
            e.key: e for e in rest if e.key in ours and e.key not in kept and _has_words(e)
        }
        gone = [each for each in rest if each.key not in kept or each.key in ours]
        self._dropped = {each.key: each for each in gone if each.key not in self._changed}
        self._dropped = {k: e for k, e in self._dropped.items() if k not in ours or _has_words(e)}
        if new.keeps_dropped:
            self._pair_reworded()
        n_kept = sum(key in kept and self._is_done(key) for key in ours)
        n_changed, is_renamed = len(self._changed), any(key != kept[key] for key in kept)
        self.tally = Tally(n_kept, len(ours) - n_kept - n_changed, n_changed, len(self._dropped))
        self.is_current = n_kept == len(ours) and not (self._dropped or is_renamed)
        self._merged = None if self.is_current else new.over(old, kept)

    def records(self) -> Iterator[Record]:
        return self._merged.records() if self._merged else iter(())

    def pairs(self) -> Iterator[Pair]:
        """The translations that stay."""
        if isinstance(self._merged, Bilingual):
            yield from self._merged.pairs()
            return
        for key in (key for key in self._ours if key in self._kept):
            author = Author.PERSON if self._is_edited(self._kept[key]) else Author.MODEL
            yield Pair("", "", self._ours[key].source, self._theirs[self._kept[key]].text, author)

    def write(self, out: BinaryIO, translated: Translated) -> None:
        assert self._merged
        self._merged.write(out, translated)

    def outcome(self, written: Callable[[], Contents] | None) -> tuple[Stamps, list[Change]]:
        now = self._theirs
        if written and isinstance(contents := written(), Keyed):
            now = {each.key: each for each in contents.messages()}
        stamps = {
            key: _stamp(message, now[key], key in self._kept and self._is_edited(self._kept[key]))
            for key, message in self._ours.items()
            if not self._is_bilingual
        }
        return stamps, list(self._changes(now))

    def _same_sources(self) -> dict[str, str]:
        """For each message whose source has a translation, the key that this has now."""
        kept, spare = {}, defaultdict(list)
        for key, theirs in self._theirs.items():
            ours, source = self._ours.get(key), self._source_of(theirs)
            is_usable = theirs.is_done or self._is_bilingual or (ours and not ours.is_done)
            if theirs.is_stale or not is_usable:
                continue
            if ours and source in (None, digest_of(ours.source)):
                kept[key] = key
            elif theirs.is_done and not self._keeps_dropped:  # there another key is another context
                spare[source].append(key)
        for key, ours in self._ours.items():
            if key not in kept and (renamed := spare[digest_of(ours.source)]):
                kept[key] = renamed.pop(0)
        return kept

    def _pair_reworded(self) -> None:
        """Where a source is its own key, a changed one looks like one dropped and one added."""
        old, new = list(self._theirs.values()), list(self._ours.values())
        pairs = paired(*([marked(each.key) for each in side] for side in (old, new)), may_move=True)
        for ours, theirs in ((new[j], old[i]) for j, i in pairs.items()):
            if theirs.key in self._dropped and theirs.text and ours.key not in self._theirs:
                self._changed[ours.key] = self._dropped.pop(theirs.key)

    def _changes(self, now: dict[str, Message]) -> Iterator[Change]:
        for key, old in self._changed.items():
            ours = self._ours[key]
            change = Change(now[key].place, CHANGED, ours.source, now[key].text)
            yield self._with_words(change, old, ours.notes)
        for old in self._dropped.values():
            source = old.source if self._is_bilingual else ""
            yield self._with_words(Change(f"{old.key!r:.80}", DROPPED, source), old)
        families = {self._ours[key].family for key in self._changed}
        for form in (form for form in self._forms if form.family in families):
            reason = "the source of this plural has changed, and this form was left"
            yield Change(now[form.key].place, reason, "", form.text)

    def _with_words(self, change: Change, old: Message, notes: Sequence[str] = ()) -> Change:
        before = "\n".join([old.text, *(note for note in old.notes if note not in notes)])
        is_obsolete = self._keeps_dropped and old.key not in self._ours
        is_displaced = _has_words(old) and self._is_edited(old.key) and not is_obsolete
        return change._replace(before=before, is_displaced=is_displaced)

    def _source_of(self, theirs: Message) -> str | None:
        """A digest of what it translates, if that is known."""
        if self._is_bilingual:
            return digest_of(theirs.source)
        return stamp.source.digest if (stamp := self._stamps.get(theirs.key)) else None

    def _is_done(self, key: str) -> bool:
        return self._theirs[self._kept[key]].is_done or not self._is_bilingual

    def _is_edited(self, key: str) -> bool:
        stamp = self._stamps.get(key)
        return (
            not stamp or stamp.is_edited or stamp.output.digest != digest_of(self._theirs[key].text)
        )


def first_stamps(source: Keyed, written: Keyed) -> dict[str, Stamp]:
    """Of a translation that is all ours. A file of two languages needs none."""
    pairs = zip(source.messages(), written.messages(), strict=True)
    return {} if source.is_bilingual else {a.key: _stamp(a, b, False) for a, b in pairs}


def _stamp(source: Message, output: Message, is_edited: bool) -> Stamp:
    return Stamp(Mark(digest_of(source.source)), Mark(digest_of(output.text)), is_edited)


def _has_words(message: Message) -> bool:
    return message.text.strip() not in ("", "null") or bool(message.notes)
