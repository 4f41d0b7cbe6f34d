"""What a file's job tells while it runs, and at its end."""

from collections.abc import Callable
from dataclasses import dataclass, field

from t5spec.decoding.results import Stats
from t5spec.jobs.resuming.journal import Entry
from t5spec.jobs.review import Review
from t5spec.jobs.updating.merge import Tally
from t5spec.progress import TextProgress


@dataclass
class FileResult:
    n_texts: int = 0
    n_resumed: int = 0  # of them, those that an earlier run translated
    n_doubtful: int = 0  # sentences that need a look
    warnings: list[str] = field(default_factory=list)  # each begins with its place
    stats: Stats = field(default_factory=Stats)
    # An update's units, and the files that weren't current.
    n_kept: int = 0
    n_added: int = 0
    n_changed: int = 0
    n_dropped: int = 0
    n_stale_files: int = 0


class Monitor:
    """Fills a `FileResult`, and shows the progress. A pipe has no length, and gets no bar."""

    def __init__(self, *, shows_progress: bool = False) -> None:
        self.result = FileResult()
        self._shown = shows_progress
        self._bar: TextProgress | None = None
        self.characters = 0  # of the texts that the job which starts next has to translate

    def started(self, total: int | None, done: int = 0, changed: bool = False) -> None:
        """`done` texts are there already. `changed`: there is work for other input or settings."""
        self.result.n_resumed += done
        self._bar = TextProgress(total, done, self.characters) if self._shown and total else None

    def advanced(self, characters: int, ahead: Callable[[], float]) -> None:
        """The models are loaded, and those characters have just been translated."""
        if self._bar:
            self._bar.advance(characters, ahead)

    def finished(self, place: str, entry: Entry, stats: Stats | None) -> None:
        """`stats` is None for a text that an earlier run translated."""
        self.result.n_texts += 1
        for warning in entry["warnings"]:
            self.warn(warning, place)
        if stats:
            self.result.stats.add(stats)
            if self._bar:
                self._bar.done += 1

    def warn(self, warning: object, place: str = "") -> None:
        """One that is an error says that a file of a folder is left out."""
        self.result.warnings.append(f"{place}: {warning}" if place else str(warning))

    def ended(self, review: Review, tally: Tally | None) -> None:
        """One language is done. `tally` is what its update did, or would do."""
        self.result.n_doubtful += review.count
        for name, count in (tally or {}).items():
            setattr(self.result, name, getattr(self.result, name) + count)
        self.close()

    def close(self) -> None:
        if self._bar:
            self._bar.close()
