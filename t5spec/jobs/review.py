"""The sentences of a job that need a look, as a table with the least sure first."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from t5spec.atomic import check_writable
from t5spec.formats.registry import check_own_table
from t5spec.formats.tables.cells import write_table
from t5spec.jobs.ledger import Ledger
from t5spec.jobs.resuming.journal import Entry
from t5spec.jobs.updating.revision import Change


class _Finding(NamedTuple):
    place: str
    source: str
    translation: str
    confidence: float | None  # None for a doubt about a whole text, or one from an older job
    reason: str
    before: str = ""  # what an update replaced or removed


class Review:
    """With no `path`, it only counts."""

    def __init__(self, path: Path | None, ledger: Ledger, source: Path | None = None) -> None:
        self.path, self._source = path, source
        self.count = 0
        self._rows: list[_Finding] = []
        if path:
            check_own_table(path, "review")
            check_writable(path)
            ledger.writes(path, "the `review`")

    def add(self, place: str, source: str, entry: Entry) -> None:
        doubtful = [sentence for sentence in entry.get("sentences", ()) if sentence["warnings"]]
        rows = [
            _Finding(
                place, each["source"], each["text"], each["confidence"], "; ".join(each["warnings"])
            )
            for each in doubtful
        ]
        told = {
            *entry.get("notes", ()),
            *(warning for each in doubtful for warning in each["warnings"]),
        }
        if others := [warning for warning in entry["warnings"] if warning not in told]:
            rows.append(_Finding(place, source, entry["text"], None, "; ".join(others)))
        self.count += len(rows)
        self._rows += rows if self.path else []

    def add_change(self, place: str, change: Change) -> None:
        self.count += 1
        if self.path:
            texts = change.source, change.translation
            self._rows.append(_Finding(place, *texts, None, change.reason, change.before))

    def write(self) -> None:
        if self.path:
            rows = sorted(self._rows, key=lambda row: row.confidence or 0)
            names = _Finding._fields[: None if any(row.before for row in rows) else -1]
            write_table(self.path, (_cells(row, names) for row in rows), names, like=self._source)


def _cells(row: _Finding, names: Sequence[str]) -> dict[str, object]:
    confidence = None if row.confidence is None else f"{row.confidence:.2f}"
    cells = row._asdict() | {"confidence": confidence}
    return {name: cells[name] for name in names}
