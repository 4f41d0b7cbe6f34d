"""What `t5spec translate` shows besides the translation."""

import os
import sys
from collections import Counter
from dataclasses import astuple
from typing import Any

from t5spec.cli import message_of
from t5spec.decoding.results import Stats
from t5spec.jobs.resuming.journal import Entry
from t5spec.jobs.review import Review
from t5spec.jobs.updating.revision import Change, Tally
from t5spec.progress import note, progress_bar
from t5spec.text.pieces import Piece

_DRAFTED, _CORRECTED, _PLAIN = "\033[32m", "\033[1;33m", "\033[0m"
_SAME_WARNINGS = 20


def warn(message: str) -> None:
    note(f"t5spec: warning: {message}")


def uses_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def coloured(piece: Piece) -> str:
    colour = _DRAFTED if piece.from_draft else _CORRECTED if piece.corrected else ""
    return f"{colour}{piece.text}{_PLAIN}" if colour else piece.text


def show_stats(stats: Stats, backend: str, *, verbose: bool) -> None:
    line = (
        f"{stats.n_tokens:,} tokens in {stats.seconds:.2f} s, "
        f"{stats.tokens_per_second:.1f} tokens/s"
    )
    if stats.n_draft:
        line += f"; accepted {stats.n_accepted:,} of {stats.n_draft:,} drafted"
        line += f" in {stats.draft_precision}" if stats.draft_precision else ""
    note(f"{line}; {stats.n_steps:,} steps on {backend} in {stats.precision}")
    if not verbose:
        return
    for role, timing in (("target", stats.target), ("draft", stats.draft)):
        if phases := [f"{phase} {s:.3f} s" for phase, s in vars(timing).items() if s]:
            note(f"{role}: {', '.join(phases)}")
    if uses_colour() and stats.n_draft:
        note(f"{_DRAFTED}drafted and kept{_PLAIN}, {_CORRECTED}corrected by the target{_PLAIN}")


def show_doubts(review: Review, heading: str = "") -> None:
    count = "1 sentence needs" if review.count == 1 else f"{review.count:,} sentences need"
    where = f"see {review.path}" if review.path else "--review FILE lists them"
    note(heading + (f"{count} a look; {where}." if review.count else "No sentence needs a look."))


def show_tally(tally: Tally, heading: str, *, is_check: bool) -> None:
    words = "to keep,to add,to change,to drop" if is_check else "kept,added,changed,dropped"
    counts = zip(astuple(tally), words.split(","), strict=False)
    verdict = "Out of date: " if is_check else ""
    verdict = verdict if tally.n_stale_files else "Up to date: "
    note(f"{heading}{verdict}{', '.join(f'{count:,} {word}' for count, word in counts)}.")


class Progress:
    """Watches a file's job. A pipe has no length, and gets no bar."""

    def __init__(self, *, shown: bool = True) -> None:
        self.stats = Stats()
        self.reviews: list[Review] = []  # of each language that is done
        self.tallies: list[Tally] = []
        self._shown = shown
        self._bar: Any = None
        self._warned: Counter[str] = Counter()
        self._failures: set[str] = set()

    def started(self, total: int | None, done: int = 0, changed: bool = False) -> None:
        if changed:
            outcome = "the texts that are the same are kept" if done else "starting anew"
            warn(f"the input or the settings have changed since the unfinished job; {outcome}")
        if done:
            note(f"Resuming: {done:,} of {total:,} texts are done already.")
        shown = self._shown and bool(total)
        self._bar = progress_bar(total=total, initial=done, unit=" texts", smoothing=0, shown=shown)

    def remark(self, warning: Warning) -> None:
        warn(message_of(warning))

    def failed(self, error: Exception) -> None:
        if str(error) not in self._failures:  # each language finds it again
            self._failures.add(str(error))
            note(f"t5spec: error: {message_of(error)}")

    def ended(self, review: Review) -> None:
        self.close()
        self.reviews.append(review)

    def finished(self, place: str, entry: Entry, stats: Stats | None) -> None:
        for warning in entry["warnings"]:
            self._warn(place, warning)
        if stats and self._bar is not None:
            self.stats.add(stats)
            self._bar.update()

    def revised(self, place: str, change: Change) -> None:
        self._warn(place, change.warning)

    def tallied(self, tally: Tally) -> None:
        self.tallies.append(tally)

    def _warn(self, place: str, warning: str) -> None:
        if len(self._warned) < 1000 or warning in self._warned:
            self._warned[warning] += 1
        if self._warned[warning] <= _SAME_WARNINGS:
            warn(f"{place}: {warning}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        for warning, count in self._warned.items():
            if count > _SAME_WARNINGS:
                warn(f"{count - _SAME_WARNINGS:,} more texts: {warning}")
        self._warned.clear()
