"""From a model's name to its checkpoint."""

import os
from pathlib import Path
from typing import NamedTuple

from t5spec.checkpoint import cache, hub, mlx_examples
from t5spec.checkpoint.archive import Archive
from t5spec.checkpoint.base import Checkpoint, Description
from t5spec.checkpoint.folder import describe_folder, open_folder
from t5spec.checkpoint.npz import METADATA, describe_npz, open_npz
from t5spec.errors import T5SpecError

ModelName = str | os.PathLike[str]


class Place(NamedTuple):
    """A file or a folder, and the name of its model if it doesn't hold one itself."""

    path: Path
    name: str

    def describe(self) -> Description:
        if self.path.is_dir():
            return describe_folder(self.path, self.name)
        if METADATA in (archive := Archive(self.path)):
            return describe_npz(archive)
        return mlx_examples.describe_weights(archive, self.name)

    def open(self) -> Checkpoint:
        if self.path.is_dir():
            return open_folder(self.path, self.name)
        if METADATA in (archive := Archive(self.path)):
            return open_npz(archive)
        return mlx_examples.open_weights(archive, self.name)


def locate(model: ModelName, *, progress: bool = False) -> Checkpoint:
    """A model that isn't on this machine yet is fetched from the Hub."""
    name = checked_name(model)
    return (find(name) or Place(cache.fetch(name, progress=progress), name)).open()


def describe(model: ModelName) -> Description:
    """Like `locate`, but neither downloads nor reads any weights."""
    name = checked_name(model)
    return (find(name) or Place(hub.download_description(name), name)).describe()


def find(model: ModelName) -> Place | None:
    """Try, in order: `NAME.npz` in the current folder, a path, and the user's cache."""
    name = checked_name(model)
    if not name.endswith(".npz") and (local := Path(npz_name(name))).is_file():
        return Place(local, name)
    cached = cache.cached_path(name)
    return find_path(name) or (Place(cached, name) if cached.is_file() else None)


def lasting_name(model: ModelName) -> str:
    """One that means the same model from any current folder."""
    name, place = checked_name(model), find(model)
    is_own = place and place.path != cache.cached_path(name)
    return str(place.path.absolute()) if place and is_own else name


def find_path(name: str) -> Place | None:
    """None if `name` can only be a Hub name."""
    path = Path(name)
    if path.is_dir():
        return Place(path, path.resolve().name)
    if path.is_file():
        return Place(path, mlx_examples.named_after(path))
    if name.endswith(".npz") or name.startswith((".", "/")):
        raise T5SpecError(f"there is no file or folder {name}; check the path")
    return None


def npz_name(name: str) -> str:
    return f"{name.removesuffix('.npz').rstrip('/').replace('/', '-')}.npz"


def checked_name(model: ModelName) -> str:
    if not isinstance(model, str | os.PathLike):
        raise T5SpecError(f"a model's name must be a string or a path, not {type(model).__name__}")
    name = os.path.expanduser(model)  # noqa: PTH111 (Path would drop a leading "./")
    if not name.strip():
        raise T5SpecError("the model's name is empty; name one, such as t5-small")
    if "\0" in name or max(len(os.fsencode(part)) for part in name.split("/")) > 240:
        raise T5SpecError(f"{name[:40]!r} is no file, folder or Hugging Face Hub name; check it")
    return name
