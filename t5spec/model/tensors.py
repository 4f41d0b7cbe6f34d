"""Weights on the host, as NumPy arrays, and exact conversions between their types."""

from typing import Any

import ml_dtypes
import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]

BFLOAT16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
FLOAT_TYPES: dict[str, np.dtype[Any]] = {
    "bfloat16": BFLOAT16,
    "float16": np.dtype(np.float16),
    "float32": np.dtype(np.float32),
}


def cast_exactly(tensor: Tensor, dtype: np.dtype[Any]) -> Tensor | None:
    """`tensor` as `dtype`, or None if that would change a value."""
    if tensor.dtype == dtype:
        return tensor
    wide = np.ascontiguousarray(tensor, np.float32)
    if dtype == BFLOAT16:
        if np.bitwise_or.reduce(wide.view(np.uint32), axis=None) & 0xFFFF:
            return None
        return wide.view(np.uint16)[..., 1::2].copy().view(BFLOAT16)
    with np.errstate(over="ignore"):
        cast = wide.astype(dtype, copy=False)
    return cast if cast is wide or np.array_equal(cast, wide) else None


def narrowed(*tensors: Tensor) -> list[Tensor]:
    """The tensors in bfloat16 if all of them fit it exactly, and otherwise in float32."""
    narrow = []
    for tensor in tensors:
        if (cast := cast_exactly(tensor, BFLOAT16)) is None:
            return [np.ascontiguousarray(each, np.float32) for each in tensors]
        narrow.append(np.ascontiguousarray(cast))
    return narrow


def widened(tensor: Tensor) -> Tensor:
    if tensor.dtype != BFLOAT16:
        return tensor.astype(np.float32, copy=False)
    return np.left_shift(tensor.view(np.uint16), 16, dtype=np.uint32).view(np.float32)


def to_mlx(tensor: Tensor) -> mx.array:
    if tensor.dtype != BFLOAT16:
        return mx.array(tensor)
    array = mx.array(tensor.view(np.uint16)).view(mx.bfloat16, stream=mx.Device(mx.cpu))
    mx.eval(array)
    return array
