"""What a job translates: a file or a pipe, or a data set. `folder.py` has a folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from t5spec.atomic import check_writable, move_into_place
from t5spec.errors import OptionError
from t5spec.formats.base import FileOptions, Reading
from t5spec.formats.opening import Input, kind_of, open_input, rereadable
from t5spec.formats.registry import FORMATS, format_of
from t5spec.formats.tables.arrow import table_format
from t5spec.formats.tables.dataset import load_split, open_dataset
from t5spec.formats.textfile import TextFile
from t5spec.jobs.conflicts import PathConflicts
from t5spec.text.languages.tasks import Task

Opener = Callable[[TextFile, Path | None, Reading], Input]
Warn = Callable[[Warning], object]
# How to open each file, by its path within the output. An output that is one file has ".".
Parts = dict[Path, Callable[[], Input]]


class Source:
    """A file, or with no `path`, standard input."""

    is_folder = skips_bad_files = False
    is_updatable = True

    def __init__(self, path: Path | None, options: FileOptions, warn: Warn) -> None:
        self.path, self.options = path, options
        self.copied: list[Path] = []  # files that go into the output as they are
        self.file = TextFile(str(path or "standard input"), path, options.encoding, warn)
        self._inputs: dict[tuple[Opener, Path | None], Input] = {}

    def named_for(self, language: str | None) -> Self:
        """With its files' outputs named as their platforms expect them in that language."""
        return self

    @property
    def translated(self) -> list[Path | None]:
        return [self.path]

    @property
    def origins(self) -> dict[Path, Path | None]:
        """What each file of the output is made from, by its path within that."""
        return {Path(): self.file.path}

    @property
    def is_bilingual(self) -> bool:
        own = FORMATS.get(self.options.format or format_of(self.path) or "")
        return bool(own and own.is_bilingual and not self.is_folder)

    def enter_output(self, output: Path, conflicts: PathConflicts) -> None:
        """Refuses one that can't be written, or not without harm."""
        check_writable(output)
        conflicts.writes(output, "the `output`")

    @contextmanager
    def opened(self, output: Path | None, *, is_streamed: bool) -> Iterator[None]:
        """Only a job that `is_streamed` can do with a pipe that it reads once."""
        if FORMATS[kind_of(self.path, self.options, output)].is_streamed and is_streamed:
            yield
            return
        with rereadable(self.file) as self.file:
            yield

    def parts(self, task: Task, output: Path | None, opener: Opener = open_input) -> Parts:
        """`output` is the one whose name tells its format."""
        reading = Reading(self.options, task, output=output)
        return {Path(): partial(self._kept, opener, self.file, self.path, reading)}

    def copy(self, name: Path, folder: Path) -> None:
        """One of `copied`, which only a folder has."""
        raise NotImplementedError

    def publish(self, staged: Path, output: Path) -> None:
        move_into_place(staged, output, like=self.path)

    def _kept(self, opener: Opener, file: TextFile, named: Path | None, reading: Reading) -> Input:
        """So that a file is parsed once, for all its languages."""
        if not ((kept := self._inputs.get((opener, named))) and kept.set_target(reading.task)):
            kept = self._inputs[opener, named] = opener(file, named, reading)
        return kept


class DatasetSource(Source):
    is_updatable = False

    def __init__(
        self, name: str, config: str | None, split: str | None, options: FileOptions, warn: Warn
    ) -> None:
        super().__init__(Path(name), options, warn)
        self.file, self._names = TextFile(name, None, None, warn), (name, config, split)

    @cached_property
    def _dataset(self) -> Any:
        return load_split(*self._names)

    @contextmanager
    def opened(self, output: Path | None, *, is_streamed: bool) -> Iterator[None]:
        yield

    def parts(self, task: Task, output: Path | None, opener: Opener = open_input) -> Parts:
        kind, reading = (
            table_format(output, self.options.format or "jsonl"),
            Reading(self.options, task),
        )
        table = open_dataset(self.file, self._dataset, reading, kind)
        return {Path(): lambda: Input(self.file, "dataset", table, reading)}

    def enter_output(self, output: Path, conflicts: PathConflicts) -> None:
        super().enter_output(output, conflicts)
        if (folder := Path(self.file.name)).exists() and output.resolve().is_relative_to(
            folder.resolve()
        ):
            raise OptionError(
                f"the `output` would replace or alter the data set {folder}; name another"
            )
