"""Writes a model as one `.npz` of the user's own."""

from pathlib import Path

from t5spec.atomic import check_writable, write_atomically
from t5spec.checkpoint import hub
from t5spec.checkpoint.locate import ModelName, Place, checked_name, find_path, npz_name
from t5spec.checkpoint.npz import write_npz
from t5spec.errors import OptionError, T5SpecError
from t5spec.model.quantize import check_quantization
from t5spec.model.tensors import FLOAT_TYPES


def convert(
    model: ModelName,
    output: ModelName | None = None,
    *,
    dtype: str | None = None,
    quantize: str | None = None,
    progress: bool = False,
) -> Path:
    """Write a Hub model or a folder as one `.npz`, by default `NAME.npz` in the current folder.

    `dtype` is the type that the weights are stored in: by default the narrowest that loses nothing.
    """
    name = checked_name(model)
    if dtype is not None and dtype not in FLOAT_TYPES:
        raise OptionError(f"`dtype` must be one of {', '.join(FLOAT_TYPES)}, not {dtype!r}")
    check_quantization(quantize)
    place = find_path(name)
    path = Path(output or npz_name(place.path.resolve().name if place else name))
    check_writable(path)
    if place and path.exists() and path.samefile(place.path):
        raise T5SpecError(f"the output would replace {name}; choose another path")
    checkpoint = (place or Place(hub.download(name, progress=progress), name)).open()
    with write_atomically(path) as file:
        write_npz(file, checkpoint, dtype, quantize, progress=progress)
    return path
