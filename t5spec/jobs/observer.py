"""What a file's job tells while it runs, and at its end."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from t5spec.decoding.results import Stats
from t5spec.jobs.resuming.journal import Entry
from t5spec.jobs.review import Review
from t5spec.jobs.updating.revision import Change, Tally
from t5spec.progress import progress_bar


class Observer(Protocol):
    def started(self, total: int | None, done: int = 0, changed: bool = False) -> None:
        """`done` texts are there already. `changed`: there is work for other input or settings."""

    def finished(self, place: str, entry: Entry, stats: Stats | None) -> None:
        """`stats` is None for a text that an earlier run translated."""

    def remark(self, warning: Warning) -> None:
        """About a file as a whole, such as a guess at its encoding."""

    def failed(self, error: Exception) -> None:
        """One of a folder's files is left out."""

    def ended(self, review: Review) -> None:
        """One language is done."""

    def revised(self, place: str, change: Change) -> None:
        """An update did something that a person should see."""

    def tallied(self, tally: Tally) -> None:
        """What one language's update did, or would do."""


@dataclass
class FileResult:
    n_texts: int = 0
    n_resumed: int = 0  # of them, those that an earlier run translated
    n_doubtful: int = 0  # sentences that need a look
    warnings: list[str] = field(default_factory=list)  # each begins with its place
    stats: Stats = field(default_factory=Stats)
    # An update's passages or messages, and the files that weren't current.
    n_kept: int = 0
    n_added: int = 0
    n_changed: int = 0
    n_dropped: int = 0
    n_stale_files: int = 0


class Recorder:
    """Fills a `FileResult`."""

    def __init__(self, *, shows_progress: bool) -> None:
        self.result = FileResult()
        self._shown = shows_progress
        self._bar: Any = None

    def started(self, total: int | None, done: int = 0, changed: bool = False) -> None:
        self.result.n_resumed += done
        self._bar = progress_bar(total=total, unit=" texts", shown=self._shown)

    def finished(self, place: str, entry: Entry, stats: Stats | None) -> None:
        self.result.n_texts += 1
        self.result.warnings += [f"{place}: {warning}" for warning in entry["warnings"]]
        self.result.stats.add(stats or Stats())
        self._bar.update()

    def remark(self, warning: Warning) -> None:
        self.result.warnings.append(str(warning))

    def failed(self, error: Exception) -> None:
        self.result.warnings.append(str(error))

    def ended(self, review: Review) -> None:
        self.result.n_doubtful += review.count
        self.close()

    def revised(self, place: str, change: Change) -> None:
        self.result.warnings.append(f"{place}: {change.warning}")

    def tallied(self, tally: Tally) -> None:
        for name, count in vars(tally).items():
            setattr(self.result, name, getattr(self.result, name) + count)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
