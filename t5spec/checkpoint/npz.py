"""A converted model: one self-contained `.npz`. docs/models.md describes the format."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from t5spec.checkpoint.archive import Archive, write_archive
from t5spec.checkpoint.base import Checkpoint, check_shapes
from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.errors import T5SpecError, first_line
from t5spec.model.config import T5Config
from t5spec.model.tensors import FLOAT_TYPES, Tensor, cast_exactly

FORMAT_VERSION = 1
METADATA = "t5spec.json"
TOKENIZER = "tokenizer.json"


def write_npz(
    file: IO[bytes], checkpoint: Checkpoint, dtype: str | None = None, *, progress: bool = False
) -> None:
    """By default, in the narrowest type that holds every weight exactly."""
    names = list(checkpoint.config.tensor_shapes())
    stored = dtype or narrowest_type(checkpoint)
    metadata = {
        "format_version": FORMAT_VERSION,
        "origin": checkpoint.origin,
        "dtype": stored,
        "config": asdict(checkpoint.config),
    }

    def arrays() -> Iterator[tuple[str, Tensor]]:
        yield METADATA, np.frombuffer(json.dumps(metadata).encode(), np.uint8)
        yield TOKENIZER, np.frombuffer(checkpoint.tokenizer.definition.encode(), np.uint8)
        label = f"Converting {checkpoint.origin} ({stored})"
        for name in tqdm(names, label, unit=" tensors", leave=False, disable=not progress):
            yield name, _cast(name, checkpoint.read(name), stored)

    write_archive(file, arrays())


def narrowest_type(checkpoint: Checkpoint) -> str:
    names = checkpoint.config.tensor_shapes()
    for narrow in ("bfloat16", "float16"):
        dtype = FLOAT_TYPES[narrow]
        if all(cast_exactly(checkpoint.read(name), dtype) is not None for name in names):
            return narrow
    return "float32"


def _cast(name: str, tensor: Tensor, dtype: str) -> Tensor:
    try:
        with np.errstate(over="raise"):
            return tensor.astype(FLOAT_TYPES[dtype], copy=False)
    except FloatingPointError:
        raise T5SpecError(f"{name} overflows {dtype}; choose bfloat16 or float32") from None


def open_npz(archive: Archive) -> Checkpoint:
    metadata = _read_metadata(archive)
    try:
        config, origin = T5Config(**metadata["config"]), str(metadata["origin"])
        tokenizer = Tokenizer(archive.read(TOKENIZER).tobytes().decode())
        check_shapes(config, archive.shapes, str(archive.path))
    except (KeyError, TypeError, UnicodeError) as error:
        raise _damaged(archive, error) from error
    return Checkpoint(origin, config, tokenizer, archive.read)


def _read_metadata(archive: Archive) -> dict[str, Any]:
    text = archive.read(METADATA).tobytes()
    try:
        metadata = dict(json.loads(text))
        version = int(metadata["format_version"])
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(archive, error) from error
    if version > FORMAT_VERSION:
        raise T5SpecError(
            f"{archive.path} has format version {version}, and this t5spec reads up to "
            f"{FORMAT_VERSION}; upgrade t5spec, or convert the model again"
        )
    return metadata


def _damaged(archive: Archive, error: Exception) -> T5SpecError:
    return T5SpecError(
        f"{archive.path} has a damaged description ({first_line(error)}); convert the model again"
    )
