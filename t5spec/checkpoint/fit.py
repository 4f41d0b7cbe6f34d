"""A model and the memory: refuses one that can't fit, before it is loaded."""

import math

import mlx.core as mx

from t5spec.checkpoint.base import Checkpoint, Description
from t5spec.errors import OptionError
from t5spec.machine import usable_memory
from t5spec.model.backend import Backend
from t5spec.model.config import EMBEDDING, HEAD
from t5spec.model.quantize import as_floats
from t5spec.model.tensors import narrowed

_SAMPLE = "decoder.layers.0.self_attention.query_proj.weight"
_METAL_LIMIT = "max_recommended_working_set_size"


def check_fit(model: Description, ops: Backend, quantize: str | None) -> None:
    shapes = model.config.tensor_shapes()
    shapes.setdefault(HEAD, shapes[EMBEDDING])  # a tied head is packed as a copy
    matrices = sum(math.prod(s) for name, s in shapes.items() if model.config.is_matrix(name))
    embedding = math.prod(shapes[EMBEDDING])
    available = _available(ops)
    if 4 * (matrices + embedding) <= available:
        return
    stored_int8 = isinstance(model, Checkpoint) and model.quantize
    width = weight_bytes(model, ops)
    in_int8 = matrices + width * embedding
    needed = in_int8 if quantize or stored_int8 else width * (matrices + embedding)
    if needed > available:
        remedy = "choose a smaller model"
        if needed > in_int8:
            remedy = f"with `quantize` int8 it needs {in_int8 / 1e9:.1f} GB"
        raise OptionError(
            f"{model.origin} needs at least {needed / 1e9:.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is free; {remedy}"
        )


def weight_bytes(model: Description, ops: Backend) -> int:
    if ops.name != "cpu-tuned":
        return ops.dtype.size
    if not isinstance(model, Checkpoint) or model.quantize:
        return 2
    return narrowed(as_floats(model.read(_SAMPLE)))[0].itemsize


def _available(ops: Backend) -> int:
    gpu = mx.device_info(ops.device) if ops.name == "gpu" else {}
    if "free_memory" in gpu:  # CUDA
        return int(gpu["free_memory"]) + mx.get_cache_memory()
    if _METAL_LIMIT in gpu:  # Apple's GPUs may use a part of the host's memory
        return min(int(gpu[_METAL_LIMIT]) - mx.get_active_memory(), usable_memory())
    return usable_memory()


def keep_resident(ops: Backend) -> None:
    """Or macOS may page a large model's weights out between two passes."""
    if ops.name == "gpu" and (limit := mx.device_info(ops.device).get(_METAL_LIMIT)):
        mx.set_wired_limit(int(limit))
