"""What a job translates: a file or a pipe, or a data set. `folder.py` has a folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from t5spec.atomic import check_writable, move_into_place
from t5spec.errors import OptionError
from t5spec.formats import registry as formats
from t5spec.formats.base import FileOptions, Reading
from t5spec.formats.opening import Input, kind_of, open_input, rereadable, table_format
from t5spec.formats.tables.dataset import load_split, open_dataset
from t5spec.formats.textfile import TextFile
from t5spec.jobs.resuming import format1
from t5spec.text.languages.tasks import Task

Warn = Callable[[Warning], object]
# How to open each file, by its path within the output. An output that is one file has ".".
Parts = dict[Path, Callable[[], Input]]


class Source:
    """A file, or with no `path`, standard input."""

    is_folder = skips_bad_files = False

    def __init__(self, path: Path | None, options: FileOptions, warn: Warn) -> None:
        self.path, self.options = path, options
        self.copied: list[Path] = []  # files that go into the output as they are
        self._file = TextFile(str(path or "standard input"), path, options.encoding, warn)

    def check_output(self, output: Path) -> None:
        check_writable(output)
        with suppress(OSError):  # one of the two doesn't exist
            if self._would_alter(output):
                raise OptionError(
                    "the output would replace or alter the input; name another `output`"
                )

    @contextmanager
    def opened(self, output: Path | None, *, is_streamed: bool) -> Iterator[None]:
        """Only a job that `is_streamed` can do with a pipe that it reads once."""
        if kind_of(self.path, self.options, output) in formats.STREAMED and is_streamed:
            yield
            return
        with rereadable(self._file) as self._file:
            yield

    def parts(self, task: Task, output: Path | None, *, as_released: bool = False) -> Parts:
        """`output` is the one whose name tells its format."""
        opener = format1.open_as_released if as_released else open_input
        reading = Reading(self.options, task)
        return {Path(): cache(lambda: opener(self._file, self.path, reading, output))}

    def digest(self, parts: Parts) -> object:
        """Of its content, as format 1 has it."""
        return format1.digest_of(self._file)

    def copy(self, name: Path, folder: Path) -> None:
        """One of `copied`, which only a folder has."""
        raise NotImplementedError

    def publish(self, staged: Path, output: Path) -> None:
        move_into_place(staged, output)

    def _would_alter(self, output: Path) -> bool:
        return os.path.samestat(output.stat(), os.stat(self.path or 0))  # noqa: PTH116


class DatasetSource(Source):
    def __init__(
        self, name: str, config: str | None, split: str | None, options: FileOptions, warn: Warn
    ) -> None:
        super().__init__(Path(name), options, warn)
        self._file, self._names = TextFile(name, None, None, warn), (name, config, split)

    @cached_property
    def _dataset(self) -> Any:
        return load_split(*self._names)

    @contextmanager
    def opened(self, output: Path | None, *, is_streamed: bool) -> Iterator[None]:
        yield

    def parts(self, task: Task, output: Path | None, *, as_released: bool = False) -> Parts:
        kind = table_format(output, self.options.format or "jsonl")
        table = open_dataset(self._file, self._dataset, Reading(self.options, task), kind)
        return {Path(): lambda: Input(self._file, "dataset", table)}

    def digest(self, parts: Parts) -> object:
        return format1.digest_of_texts(parts[Path()]())

    def _would_alter(self, output: Path) -> bool:
        return output.resolve().is_relative_to(Path(self._file.name).resolve(strict=True))
