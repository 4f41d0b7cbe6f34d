"""The user's cache, where each Hub model is converted once."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import platformdirs

from t5spec.atomic import write_atomically
from t5spec.checkpoint import hub
from t5spec.checkpoint.archive import Archive
from t5spec.checkpoint.base import Checkpoint
from t5spec.checkpoint.folder import open_folder
from t5spec.checkpoint.npz import open_npz, write_npz
from t5spec.errors import T5SpecError, first_line


def cache_folder() -> Path:
    return Path(os.environ.get("T5SPEC_CACHE") or platformdirs.user_cache_dir("t5spec"))


def cached_path(name: str) -> Path:
    return cache_folder() / "models" / f"{name.replace('/', '--')}.npz"


def fetch(name: str, *, progress: bool = False) -> Path:
    path = cached_path(name)
    hub.download_description(name)  # a wrong name fails here, and leaves nothing behind

    def write(file: BinaryIO) -> None:
        if progress:
            print(f"Fetching {name} into {path.parent}, this once.", file=sys.stderr)
        write_npz(file, open_folder(hub.download(name, progress=progress), name), progress=progress)

    write_once(path, path.is_file, write)
    return path


def quantized_copy(checkpoint: Checkpoint, quantize: str, *, progress: bool = False) -> Checkpoint:
    """A copy that spares a cached model's quantisation at every start, if one can be kept."""
    original = cached_path(checkpoint.origin)
    if checkpoint.path != original or checkpoint.quantize:
        return checkpoint
    path = original.parent / quantize / original.name

    def is_current() -> bool:
        return path.is_file() and path.stat().st_mtime >= original.stat().st_mtime

    try:
        if not is_current():
            write_once(
                path,
                is_current,
                lambda file: write_npz(file, checkpoint, None, quantize, progress=progress),
            )
    except T5SpecError:  # a read-only or full cache costs only time
        return checkpoint
    return open_npz(Archive(path))


def write_once(path: Path, is_done: Callable[[], bool], write: Callable[[BinaryIO], None]) -> None:
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not is_done():  # or another process got there first
                with write_atomically(path, is_locked=True) as file:
                    write(file)
    except OSError as error:
        raise T5SpecError(
            f"can't use {path.parent}: {first_line(error)}; set T5SPEC_CACHE to another folder"
        ) from error
