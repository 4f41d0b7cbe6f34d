"""Stands between a job and its output, so that nothing of a person's is lost there."""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from t5spec.errors import OptionError, OptionWarning, T5SpecError
from t5spec.formats.opening import Input
from t5spec.formats.registry import FORMATS, format_of
from t5spec.formats.revisable import UnmatchedError
from t5spec.jobs.resuming.journal import folder_for
from t5spec.jobs.sources import Source, Warn
from t5spec.jobs.updating.output_file import OutputFile
from t5spec.jobs.updating.record import RecordFile, Rounds
from t5spec.jobs.updating.revision import Change, Tally

Opening = Callable[[], Input]


class Mode(Enum):
    REPLACE = auto()
    UPDATE = auto()
    CHECK = auto()  # finds what an update would do


class Keeper:
    def __init__(
        self, source: Source, output: Path, language: str | None, mode: Mode, warn: Warn
    ) -> None:
        self._source, self._output, self._language = source, output.resolve(), language
        self.mode, self._warn, self._shown = mode, warn, output
        self._record = RecordFile(self._output, source.is_folder, source.path)
        self._last = self._record.read() or Rounds(language)
        if mode is not Mode.REPLACE and self._last.language != language:
            raise OptionError(
                f"{output} is in {self._last.language}, by its record; name that as `target`, or "
                "another `output`"
            )
        self._files = {
            name: OutputFile(origin, output / name, self._last.files.get(str(name)))
            for name, origin in source.origins.items()
        }
        self._staged: dict[Path, bool] = {}  # whether what it replaces is worth a copy

    @property
    def tally(self) -> Tally:
        return sum((file.tally for file in self._files.values()), Tally())

    @property
    def is_settled(self) -> bool:
        """Nothing is to be remembered, and nothing is left of a job that was killed."""
        is_stored = self._rounds() == self._last and self._record.path.exists()
        return (is_stored or self._source.is_bilingual) and not folder_for(self._output).exists()

    def revising(self, name: Path, opening: Opening) -> Opening | None:
        """What to open in its place, unless that file is current."""
        if self.mode is Mode.REPLACE:
            return opening
        # A new link in another file may need an anchor in this one.
        is_apart = format_of(name) not in ("md", "mdx") or self._has_same_sources
        if is_apart and self._files[name].is_plainly_current():
            return None
        revised = partial(self._revised, name, opening)
        return (lambda: revised() or opening()) if revised() else None

    def needs_copying(self, name: Path) -> bool:
        return self.mode is Mode.REPLACE or self._files[name].needs_copying()

    def note_staged(self, name: Path, staged: Path, input: Input | None = None) -> None:
        self._files[name].note_staged(staged, input)
        self._staged[name] = not (input and FORMATS[input.kind].is_table)

    def changes(self) -> Iterator[tuple[Path, Change]]:
        return ((file.path, change) for file in self._files.values() for change in file.changes)

    def remark_on_outputs(self) -> None:
        files = self._files.values()
        if trusted := [file.path for file in files if file.is_taken_on_trust]:
            others = f" and {len(trusted) - 1:,} more files" if trusted[1:] else ""
            self._remark(
                f"there is no record of the last round for {trusted[0]}{others}, so the "
                "translations there are taken as current"
            )
        for name in self._orphans() if self.mode is not Mode.REPLACE else ():
            self._remark(
                f"the source no longer has {name}; delete {self._shown / name} if it should go"
            )
        for file in files if self.mode is Mode.CHECK else ():
            if file.tally.n_stale_files:
                self._remark(f"{file.path} is {'out of date' if file.is_there else 'missing'}")

    def prepare(self, staging: Path) -> None:
        """The last step before the staged files replace the output's."""
        for name, is_worth_a_copy in self._staged.items():
            file = self._files[name]
            if self.mode is Mode.UPDATE and file.was_touched:
                raise T5SpecError(f"{file.path} changed during the job; run it again")
            if is_worth_a_copy and file.would_lose_words(staging / name):
                self._keep_copy(self._output / name)
        self._record.prepare(self._rounds())

    def settle(self) -> None:
        # A lone PO or XLIFF file is its own record.
        self._record.settle(is_shown=self.mode is Mode.UPDATE and not self._source.is_bilingual)

    @cached_property
    def _has_same_sources(self) -> bool:
        return all(
            self._files[name].has_same_source
            for name in self._source.origins.keys() - self._source.copied
        )

    def _revised(self, name: Path, opening: Opening) -> Input | None:
        file = self._files[name]
        try:
            return file.revised(opening())
        except UnmatchedError as error:
            file.tally = Tally(n_stale_files=1)
            problem = f"{file.path} is left as it is: {error}"
            if self.mode is Mode.CHECK:
                self._remark(problem)
                return None
            raise UnmatchedError(
                f"{problem}; mend that, or drop `update` to have it replaced and a copy of it kept"
            ) from None

    def _rounds(self) -> Rounds:
        files = {str(name): file.next for name, file in self._files.items() if file.next}
        files |= {name: self._last.files[name] for name in self._orphans()}
        displaced = [
            {"file": str(name), "place": change.place, "words": change.before}
            for name, file in self._files.items()
            for change in file.changes
            if change.is_displaced
        ]
        fresh = [each for each in displaced if each not in self._last.displaced]
        return Rounds(self._language, files, self._last.displaced + fresh)

    def _orphans(self) -> list[str]:
        gone = (name for name in self._last.files if Path(name) not in self._files)
        return [name for name in gone if os.path.lexists(self._output / name)]

    def _keep_copy(self, path: Path) -> None:
        for number in count(1):
            copy = path.with_name(f"{path.name[:240]}{f'.{number}' if number > 1 else ''}.bak")
            is_taken = self._source.is_folder and copy.relative_to(self._output) in self._files
            if not (is_taken or os.path.lexists(copy)):
                shutil.copy2(path, copy)
            if (
                not is_taken
                and copy.is_file()
                and not copy.is_symlink()
                and filecmp.cmp(path, copy, shallow=False)
            ):
                break
        if self.mode is Mode.UPDATE:
            remedy = "only its words are carried over"
        else:
            remedy = "`update` would keep its words in place"
        self._remark(f"{path} isn't as t5spec wrote it, and is kept as {copy.name}; {remedy}")

    def _remark(self, message: str) -> None:
        self._warn(OptionWarning(message))
