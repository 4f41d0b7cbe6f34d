"""From a model's name to its checkpoint."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import platformdirs

from t5spec.atomic import check_writable, write_atomically
from t5spec.checkpoint import hub
from t5spec.checkpoint.archive import Archive
from t5spec.checkpoint.base import Checkpoint, Description, check_shapes
from t5spec.checkpoint.folder import open_folder
from t5spec.checkpoint.hf_config import parse_config, read_json
from t5spec.checkpoint.hf_tokenizer import read_tokenizer
from t5spec.checkpoint.npz import METADATA, open_npz, write_npz
from t5spec.errors import T5SpecError, first_line
from t5spec.model.config import EMBEDDING, HEAD
from t5spec.model.quantize import check_quantization
from t5spec.model.tensors import FLOAT_TYPES, same_values

ModelName = str | os.PathLike[str]


def locate(model: ModelName, *, progress: bool = False) -> Checkpoint:
    """Try, in order: a `.npz` path, `NAME.npz` here, a folder, the user's cache, the Hub."""
    name = _checked(model)
    if checkpoint := _open_local(name):
        return checkpoint
    _fill_cache(name, progress)
    return _open_file(_cached(name), name)


def describe(model: ModelName) -> Description:
    """Like `locate`, but downloads no weights. It is a `Checkpoint` if they are here already."""
    name = _checked(model)
    return _open_local(name) or _describe_folder(hub.download_description(name), name)


def convert(
    model: ModelName,
    output: ModelName | None = None,
    *,
    dtype: str | None = None,
    quantize: str | None = None,
    progress: bool = False,
) -> Path:
    """Write a Hub model or a folder as one `.npz`, by default `NAME.npz` in the current folder."""
    name = _checked(model)
    if dtype is not None and dtype not in FLOAT_TYPES:
        raise T5SpecError(f"dtype must be one of {', '.join(FLOAT_TYPES)}, not {dtype!r}")
    check_quantization(quantize)
    path = Path(output or npz_name(Path(name).resolve().name if Path(name).exists() else name))
    check_writable(path)
    if path.exists() and Path(name).exists() and path.samefile(name):
        raise T5SpecError(f"the output would replace {name}; choose another path")
    checkpoint = _open_path(name) or open_folder(hub.download(name, progress=progress), name)
    with write_atomically(path) as file:
        write_npz(file, checkpoint, dtype, quantize, progress=progress)
    return path


def npz_name(name: str) -> str:
    return f"{name.removesuffix('.npz').rstrip('/').replace('/', '-')}.npz"


def cache_folder() -> Path:
    return Path(os.environ.get("T5SPEC_CACHE") or platformdirs.user_cache_dir("t5spec"))


def _checked(model: ModelName) -> str:
    name = os.path.expanduser(model)  # noqa: PTH111 (Path would drop a leading "./")
    if not name.strip():
        raise T5SpecError("the model's name is empty; name one, such as t5-small")
    if "\0" in name or max(len(os.fsencode(part)) for part in name.split("/")) > 240:
        raise T5SpecError(f"{name[:40]!r} is no file, folder or Hugging Face Hub name; check it")
    return name


def _cached(name: str) -> Path:
    return cache_folder() / "models" / f"{name.replace('/', '--')}.npz"


def _open_local(name: str) -> Checkpoint | None:
    if not name.endswith(".npz") and (local := Path(npz_name(name))).is_file():
        return _open_file(local, name)
    if checkpoint := _open_path(name):
        return checkpoint
    return _open_file(_cached(name), name) if _cached(name).is_file() else None


def _describe_folder(folder: Path, name: str) -> Description:
    config = parse_config(read_json(folder / "config.json"), name)
    return Description(name, config, read_tokenizer(folder))


def _open_path(name: str) -> Checkpoint | None:
    """None if `name` can only be a Hub name."""
    path = Path(name)
    if path.is_dir():
        return open_folder(path, path.resolve().name)
    if path.is_file():
        # mlx-examples wrote the "/" of google/flan-t5-small as "-".
        return _open_file(path, re.sub(r"^(google-t5(?=-t5-)|google)-", r"\1/", path.stem))
    if name.endswith(".npz") or name.startswith((".", "/")):
        raise T5SpecError(f"there is no file or folder {name}; check the path")
    return None


def _open_file(path: Path, name: str) -> Checkpoint:
    archive = Archive(path)
    if METADATA in archive.shapes:
        return open_npz(archive)
    if EMBEDDING in archive.shapes:
        return _open_bare_weights(archive, name)
    raise T5SpecError(f"{path} holds no T5 model; write one with `t5spec convert`")


def _open_bare_weights(archive: Archive, name: str) -> Checkpoint:
    """mlx-examples' files hold no config or tokenizer, so those come from the model's source."""
    try:
        folder = Path(name) if Path(name).is_dir() else hub.download_description(name)
    except T5SpecError as error:
        raise T5SpecError(
            f"{archive.path} holds weights only, so it needs the config and tokenizer of the "
            f"model that it is named after, but {error}"
        ) from error
    description = _describe_folder(folder, name)
    config = description.config
    if HEAD in archive.shapes:
        tied = same_values(archive.read(HEAD), archive.read(EMBEDDING))
        config = replace(config, tied_head=tied)
    check_shapes(config.tensor_shapes(), archive.shapes, str(archive.path))
    return Checkpoint(name, config, description.tokenizer, archive.read)


def _fill_cache(name: str, progress: bool) -> None:
    from filelock import FileLock

    path = _cached(name)
    hub.download_description(name)  # a wrong name fails here, and leaves nothing behind
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if path.is_file():  # another process got there first
                return
            if progress:
                print(f"Fetching {name} into {path.parent}, this once.", file=sys.stderr)
            checkpoint = open_folder(hub.download(name, progress=progress), name)
            with write_atomically(path, locked=True) as file:
                write_npz(file, checkpoint, progress=progress)
    except OSError as error:
        raise T5SpecError(
            f"can't use {path.parent}: {first_line(error)}; set T5SPEC_CACHE to another folder"
        ) from error
