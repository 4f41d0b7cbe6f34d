"""From a model's name to its checkpoint."""

import os
import re
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from t5spec.checkpoint.base import Checkpoint, Description
from t5spec.checkpoint.hf import freshness, hub
from t5spec.checkpoint.hf.folder import describe_folder, open_folder
from t5spec.checkpoint.store import cache, mlx_examples
from t5spec.checkpoint.store.archive import Archive
from t5spec.checkpoint.store.npz import METADATA, describe_npz, open_npz
from t5spec.errors import OptionError, T5SpecError

ModelName = str | os.PathLike[str]
Given = TypeVar("Given")


class Location(NamedTuple):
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
    """A model that isn't on this machine yet, or has changed, is fetched from the Hub."""
    name = checked_name(model)
    return (find_own(name) or Location(cache.fetch(name, progress=progress), name)).open()


def describe(model: ModelName) -> Description:
    """Like `locate`, but neither downloads nor reads any weights."""
    if own := find_own(name := checked_name(model)):
        return own.describe()
    cached = cache.cached_path(name)
    if not cached.is_file() or freshness.is_outdated(name, cached):
        with suppress(T5SpecError) if cached.is_file() else nullcontext():
            return Location(hub.Snapshot(name).folder, hub.repository_of(name)).describe()
    return Location(cached, name).describe()


def is_here(model: ModelName) -> bool:
    return bool(find_own(name := checked_name(model))) or cache.cached_path(name).is_file()


def find_own(name: str) -> Location | None:
    """Try `NAME.npz` in the current folder, and then a path."""
    if not name.endswith(".npz") and (local := Path(npz_name(name))).is_file():
        return Location(local, name)
    return find_path(name)


def at_revision(model: Given, revision: str | None) -> Given | str:
    """A Hub name with its revision, which makes it another name to the cache and to `NAME.npz`."""
    if revision is None:
        return model
    if not isinstance(revision, str) or not re.fullmatch(r"\w[\w./+-]{0,99}", revision):
        raise OptionError(f"`revision` must be a branch, a tag or a commit, not {revision!r:.40}")
    if not isinstance(model, str) or "@" in model or model.endswith(".npz") or model[:1] in "./~":
        raise OptionError("`revision` needs the plain name of a model on the Hub; drop one")
    return f"{model}@{revision}"


def lasting_name(model: ModelName) -> str:
    """One that means the same model from any current folder."""
    own = find_own(name := checked_name(model))
    return str(own.path.absolute()) if own else name


def find_path(name: str) -> Location | None:
    """None if `name` can only be a Hub name."""
    path = Path(name)
    if path.is_dir():
        return Location(path, path.resolve().name)
    if path.is_file():
        return Location(path, mlx_examples.named_after(path))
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
