"""A translation memory's file: a table of language, source and translation, which people edit."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from t5spec.atomic import check_writable, locked, write_atomically
from t5spec.checkpoint.fingerprint import state_of
from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.base import listed, match_name
from t5spec.formats.registry import check_own_table, format_of
from t5spec.formats.tables.cells import Cells, unguarded
from t5spec.jobs.aids.glossary_file import open_own_table, own_file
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
            if (state := state_of(self.path) if self.path.exists() else None) != self._state:
                self.replace(self._rows())
                self._state = state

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
            self._append(self.fresh)
            self._state, self.fresh = state_of(self.path), {}
        now = time.monotonic()
        self._due = now + max(_SAVING_SECONDS, (now - started) / _SAVING_SHARE)

    def _start_empty(self) -> None:
        self._delimiter = "\t" if format_of(self.path) == "tsv" else ","
        self._width, self._columns, self._is_empty = 3, [0, 1, 2], True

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
        for line, cells, _ in rows:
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

    def _append(self, rows: Mapping[str, str]) -> None:
        cells, line = Cells(self._delimiter), "\n"
        with write_atomically(self.path, is_locked=True) as file:
            file.write("\ufeff".encode())
            for line in [cells.row(COLUMNS)] if self._is_empty else own_file(self.path).lines():
                file.write((line.rstrip("\r\n") + "\n" if line.endswith("\r") else line).encode())
            file.write(b"" if line.endswith(("\n", "\r")) else b"\n")
            for source, text in rows.items():
                values = dict(zip(self._columns, (self._language, source, text), strict=True))
                file.write(cells.row(map(values.get, range(self._width))).encode())
        self._is_empty = False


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
