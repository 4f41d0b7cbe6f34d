"""An unfinished job's translations, kept beside its output. docs/files.md describes the format."""

import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from t5spec.atomic import write_atomically
from t5spec.errors import T5SpecError, first_line

FORMAT_VERSION = 2
_SYNC_SECONDS = 5
_JOURNALS = "[0-9a-f]" * 16 + ".jsonl"

Entry = dict[str, Any]


class Journal:
    """One file for each input and settings, so that a mistyped flag costs no finished work."""

    def __init__(self, folder: Path, identity: Mapping[str, Any]) -> None:
        self._path, header = _place(folder, identity, FORMAT_VERSION)
        if (older := _place(folder, identity, 1)[0]).exists() and not self._path.exists():
            _migrate(older, self._path, header)
        self.has_others = any(path != self._path for path in folder.glob(_JOURNALS))
        self._file = self._path.open("ab", buffering=0)
        self._synced = time.monotonic()
        self.count = -1  # the header is no entry
        size = 0
        with self._path.open("rb") as file:
            for line in file:
                if not _is_whole(line):
                    break
                self.count, size = self.count + 1, size + len(line)
        self._file.truncate(size)
        if self.count < 0:
            self.count = 0
            self._write(header)

    def entries(self) -> Iterator[Entry]:
        """Those that were there when the journal was opened."""
        with self._path.open("rb") as file:
            file.readline()
            for _ in range(self.count):
                yield json.loads(file.readline())

    def append(self, entry: Entry) -> None:
        self._write(json.dumps(entry) + "\n")
        if time.monotonic() > self._synced + _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        self._file.close()

    def _write(self, line: str) -> None:
        data = line.encode()
        while data:
            data = data[self._file.write(data) :]


def _place(folder: Path, identity: Mapping[str, Any], version: int) -> tuple[Path, str]:
    """A journal's path, and its first line."""
    header = json.dumps({"format_version": version, **identity}, sort_keys=True) + "\n"
    return folder / f"{hashlib.sha256(header.encode()).hexdigest()[:16]}.jsonl", header


def _migrate(older: Path, path: Path, header: str) -> None:
    """The entries of format 1 are those of format 2, with fewer fields."""
    with older.open("rb") as old, write_atomically(path, is_locked=True) as new:
        old.readline()
        new.write(header.encode())
        shutil.copyfileobj(old, new)
    older.unlink()


def _is_whole(line: bytes) -> bool:
    try:
        return line.endswith(b"\n") and isinstance(json.loads(line), dict)
    except ValueError:
        return False


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """A folder that one job at a time may use. It is removed once the job has succeeded."""
    folder = output.with_name(f"{output.name[:200]}.unfinished")
    try:
        folder.mkdir(exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield folder
            for journal in folder.glob(_JOURNALS):
                journal.unlink()
        except BlockingIOError:
            raise T5SpecError(
                f"another job is writing {output}; wait, or name another file"
            ) from None
        else:
            with suppress(OSError):
                folder.rmdir()  # unless it holds something of the user's
        finally:
            os.close(lock)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise T5SpecError(
            f"can't write {output}: {first_line(error)}; mend that, and the same command goes on "
            "from where it stopped"
        ) from error
