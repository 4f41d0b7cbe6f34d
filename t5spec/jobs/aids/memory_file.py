"""A translation memory's file: a table of language, source and translation, which people edit."""

import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from t5spec.atomic import check_writable, locked, write_atomically
from t5spec.checkpoint.fingerprint import state_of
from t5spec.errors import OptionError, OptionWarning, T5SpecError
from t5spec.formats.base import listed, match_name
from t5spec.formats.registry import check_own_table, format_of
from t5spec.formats.tables.cells import Cells, unguarded
from t5spec.jobs.aids.glossary_file import open_own_table, own_file, refuse_merged
from t5spec.text.languages.tags import closest_tag, find_code
from t5spec.text.languages.tasks import Task
from t5spec.text.memory import Memory

COLUMNS = ("language", "source", "translation")
MAX_MEMORY_BYTES = 500_000_000
_ANY_LANGUAGE = "any"
_SAVING_SECONDS = 5
_SAVING_SHARE = 0.02  # of a job's time


class MemoryFile(Memory):
    """Rows are only ever added, so a person's order, notes and other columns stay."""

    def __init__(self, path: Path, language: str) -> None:
        super().__init__()
        check_own_table(path, "memory")
        check_writable(path)
        self.path, self._language = path, language
        self.added: list[str] = []  # the sources that the running job has saved
        self._state: list[int] | None = None
        self._saving = threading.RLock()
        self._due = time.monotonic() + _SAVING_SECONDS
        self._start_empty()
        self.refresh()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets what it knows, but not its file."""
        return Memory, (), {"_known": self._known}

    def refresh(self) -> None:
        """Takes in what a person or another job has written since."""
        with self._saving:
            if (state := self._state_now()) != self._state:
                self.replace(self._rows())
                self._state = state
                self._tell_of_lost_rows()

    def learn(self, sentences: Iterable[Mapping[str, Any]]) -> None:
        with self._saving:
            super().learn(sentences)
        if time.monotonic() > self._due:
            self.save()

    def save(self) -> None:
        if not self.fresh:
            return
        started = time.monotonic()
        with self._saving, locked(self.path.resolve().parent):
            self.refresh()
            while self.fresh and not self._is_doubtful and not self._append(self.fresh):
                self.refresh()  # an editor saved meanwhile
            if self.fresh and self._is_doubtful:
                self._warn("gains no rows while its encoding is only a guess; save it as UTF-8")
            else:
                self.added += self.fresh
                self.fresh = {}
        now = time.monotonic()
        self._due = now + max(_SAVING_SECONDS, (now - started) / _SAVING_SHARE)

    def _tell_of_lost_rows(self) -> None:
        """They aren't added again, since a person may have deleted them on purpose."""
        if lost := {source for source in self.added if source not in self._known}:
            self.added = [source for source in self.added if source not in lost]
            self._warn(
                f"no longer has {len(lost):,} of the rows that this job added, perhaps because an "
                "editor saved an older copy; the next run translates those afresh"
            )

    def _warn(self, problem: str) -> None:
        warnings.warn(f"the `memory` {self.path} {problem}", OptionWarning, stacklevel=1)

    def _state_now(self) -> list[int] | None:
        return state_of(self.path) if self.path.exists() else None

    def _start_empty(self) -> None:
        self._delimiter = "\t" if format_of(self.path) == "tsv" else ","
        self._width, self._columns, self._is_empty = 3, [0, 1, 2], True
        self._is_doubtful = False

    def _rows(self) -> Iterator[tuple[str, str]]:
        self._start_empty()
        if not self.path.exists():
            return
        if self.path.stat().st_size > MAX_MEMORY_BYTES:
            raise T5SpecError(f"{self.path} is larger than {MAX_MEMORY_BYTES:,} bytes; split it")
        file = own_file(self.path)
        if not any(line.strip() for line in file.lines()):
            return
        table = open_own_table(file, sample_lines=1)
        rows = (row for row in table.rows() if any(row.cells))
        header = next(rows).cells
        if any(len(match_name(name, header)) != 1 for name in COLUMNS):
            raise OptionError(
                f"the `memory` {self.path} has the columns {listed(header)}; its first row must "
                f"name {', '.join(COLUMNS)}"
            )
        self._delimiter, self._width, self._is_empty = table.dialect.delimiter, len(header), False
        self._columns = [match_name(name, header)[0] for name in COLUMNS]
        is_ours = cache(lambda name: name == self._language or closest_tag(name, [self._language]))
        for row in rows:
            line, cells, _ = row
            refuse_merged(row, self._columns, self._delimiter, self.path, self._has_language)
            if any(cells[self._width :]):
                raise T5SpecError(
                    f"{self.path}, line {line} has more cells than the table has columns; quote a "
                    "text that holds the delimiter"
                )
            language, source, text = (
                cells[i].strip() if i < len(cells) else "" for i in self._columns
            )
            if source and text and is_ours(language):
                yield unguarded(source), unguarded(text)
            elif source and text and not _names_a_task(language):
                problem = f"{language!r:.40} is no language, so that row isn't used; give a code"
                file.remark(f"{self.path}, line {line}: {problem} such as de", "language")
        self._is_doubtful = file.is_legacy

    def _has_language(self, cells: list[str]) -> bool:
        name = cells[self._columns[0]].strip()
        return name == self._language or bool(find_code(name))

    def _append(self, rows: Mapping[str, str]) -> bool:
        """False, with the file left alone, if it has changed since it was read."""
        cells, line, is_same = Cells(self._delimiter), "\n", False

        def is_wanted() -> bool:
            nonlocal is_same
            return (is_same := self._state_now() == self._state)

        with write_atomically(self.path, is_locked=True, is_wanted=is_wanted) as file:
            file.write("\ufeff".encode())
            for line in [cells.row(COLUMNS)] if self._is_empty else own_file(self.path).lines():
                file.write((line.rstrip("\r\n") + "\n" if line.endswith("\r") else line).encode())
            file.write(b"" if line.endswith(("\n", "\r")) else b"\n")
            for source, text in rows.items():
                values = dict(zip(self._columns, (self._language, source, text), strict=True))
                file.write(cells.row(map(values.get, range(self._width))).encode())
        if is_same:
            self._state, self._is_empty = self._state_now(), False
        return is_same


def language_of(task: Task) -> str:
    """As its rows name it. A fine-tuned model may have only its prefix."""
    return task.target or task.prefix.strip() or _ANY_LANGUAGE


@lru_cache(256)
def _names_a_task(language: str) -> bool:
    is_prefix = not language.replace("-", "").replace("_", "").isalpha()
    return bool(language) and (is_prefix or language == _ANY_LANGUAGE or bool(find_code(language)))


@contextmanager
def remembering(task: Task) -> Iterator[None]:
    """Stores what was learnt, also if the work is interrupted."""
    try:
        yield
    finally:
        if isinstance(task.memory, MemoryFile):
            task.memory.save()
            task.memory.refresh()
            task.memory.added.clear()
