"""What is remembered of an output's last round. docs/updating.md describes the format."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from t5spec.atomic import write_atomically
from t5spec.checkpoint.store.cache import cache_folder
from t5spec.errors import T5SpecError, first_line
from t5spec.jobs.resuming.journal import STAGING, folder_for
from t5spec.jobs.updating.pairing import Mark

FORMAT_VERSION = 1
SUFFIX = ".t5spec"
_CACHED_SECONDS = 365 * 24 * 3600


class Stamp(NamedTuple):
    """A passage in the source and in the output."""

    source: Mark
    output: Mark
    is_edited: bool = False  # its words may be a person's

    def __str__(self) -> str:
        marks = (":".join(filter(None, mark)) for mark in (self.source, self.output))
        return " ".join(marks) + (" edited" if self.is_edited else "")

    @classmethod
    def read(cls, line: str) -> "Stamp":
        source, output, *rest = line.split()
        return cls(Mark(*source.split(":")), Mark(*output.split(":")), rest == ["edited"])


Stamps = list[Stamp] | dict[str, Stamp]  # a document's, or a catalogue's by their keys


@dataclass(frozen=True)
class Round:
    """Of one file. `source` and `output` are digests of their bytes."""

    source: str
    output: str
    is_ours: bool  # no byte of that output is a person's
    count: int | None = None  # of its passages or messages, if all are known to be current
    passages: Stamps = field(default_factory=dict)


@dataclass(frozen=True)
class Rounds:
    language: str | None = None
    files: Mapping[str, Round] = field(default_factory=dict)  # by their paths within the output
    displaced: list[dict[str, str]] = field(default_factory=list)  # people's words


class RecordFile:
    """It lies with the output once that has been updated. Until then it lies in the cache.

    A new one waits in the job's own folder while the output is replaced. After a kill, it is
    true of each file that is no longer staged there.
    """

    def __init__(self, output: Path, is_folder: bool, like: Path | None) -> None:
        self.path = record_path(output, is_folder)
        key = hashlib.sha256(bytes(output)).hexdigest()
        self._cached, self._like = cache_folder() / "outputs" / key[:2] / key[2:32], like
        self._waiting, self._staging = (folder_for(output) / name for name in ("record", STAGING))

    def read(self) -> Rounds | None:
        settled = _read(self.path) if self.path.exists() else _read_if_whole(self._cached)
        if not (waiting := _read_if_whole(self._waiting)):
            return settled
        staged = {name for name in waiting.files if os.path.lexists(self._staging / name)}
        files = {name: own for name, own in waiting.files.items() if name not in staged}
        files |= (
            {name: own for name, own in settled.files.items() if name in staged} if settled else {}
        )
        return replace(waiting, files=files) if files else settled

    def prepare(self, rounds: Rounds) -> None:
        with write_atomically(self._waiting, is_locked=True, like=self._like) as file:
            file.write(_written(rounds))

    def settle(self, *, is_shown: bool) -> None:
        if self._waiting.exists() and (rounds := self.read()):
            content = _written(rounds)
            if not (is_shown or rounds.displaced or self.path.exists()):
                with suppress(OSError, T5SpecError):  # without it, a copy too many is kept
                    self._cache(content)
            elif not (self.path.exists() and self.path.read_bytes() == content):
                self.path.parent.mkdir(exist_ok=True)
                with write_atomically(self.path, is_locked=True, like=self._like) as file:
                    file.write(content)
                with suppress(OSError):
                    self._cached.unlink()
        self._waiting.unlink(missing_ok=True)

    def _cache(self, content: bytes) -> None:
        self._cached.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(self._cached, like=self._like) as file:
            file.write(content)
        for path in self._cached.parent.iterdir():
            if path.stat().st_mtime < time.time() - _CACHED_SECONDS:
                path.unlink()


def record_path(output: Path, is_folder: bool) -> Path:
    return output / SUFFIX if is_folder else output.with_name(f".{output.name[:200]}{SUFFIX}")


def _written(rounds: Rounds) -> bytes:
    def entry(own: Round) -> dict[str, Any]:
        lines: Any = list(map(str, own.passages))
        if isinstance(own.passages, dict):
            lines = {key: str(stamp) for key, stamp in own.passages.items()}
        return vars(own) | {"passages": lines}

    files = {name: entry(own) for name, own in sorted(rounds.files.items())}
    whole = {"format_version": FORMAT_VERSION, **vars(rounds), "files": files}
    return f"{json.dumps(whole, indent=1, ensure_ascii=False)}\n".encode(errors="backslashreplace")


def _read_if_whole(path: Path) -> Rounds | None:
    with suppress(T5SpecError):
        return _read(path)
    return None


def _read(path: Path) -> Rounds:
    def own_round(entry: dict[str, Any]) -> Round:
        if isinstance(lines := entry["passages"], dict):
            entry["passages"] = {key: Stamp.read(line) for key, line in lines.items()}
        else:
            entry["passages"] = list(map(Stamp.read, lines))
        return Round(**entry)

    try:
        whole = json.loads(path.read_bytes())
        if (version := whole["format_version"]) == FORMAT_VERSION:
            files = {name: own_round(entry) for name, entry in whole["files"].items()}
            return Rounds(whole["language"], files, list(map(dict, whole.get("displaced", ()))))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise T5SpecError(
            f"can't read the record {path} ({first_line(error):.100}); restore it, or delete it "
            "to have the output taken as current"
        ) from error
    raise T5SpecError(f"the record {path} has format {version!r:.20}; upgrade t5spec")
