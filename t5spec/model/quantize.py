"""int8 weights: each group of 128 shares a bfloat16 scale."""

from typing import NamedTuple

import numpy as np

from t5spec.errors import OptionError
from t5spec.model.tensors import BFLOAT16, Tensor, cast, widened

GROUP = 128
QUANTIZATIONS = ("int8",)


class Quantized(NamedTuple):
    """`[outputs, inputs]` values. Groups run along the inputs, or if `sparse`, the outputs."""

    values: Tensor
    scales: Tensor
    sparse: bool


Weight = Tensor | Quantized


def as_floats(weight: Weight) -> Tensor:
    if not isinstance(weight, Quantized):
        return weight
    outputs, inputs = weight.values.shape
    scales = widened(weight.scales).repeat(GROUP, axis=0 if weight.sparse else 1)
    floats: Tensor = weight.values * scales[:outputs, :inputs]
    return floats


def check_quantization(name: str | None) -> None:
    if name is not None and name not in QUANTIZATIONS:
        raise OptionError(f"`quantize` must be int8, not {name!r}")


def scales_shape(shape: tuple[int, ...], sparse: bool) -> tuple[int, int]:
    outputs, inputs = shape
    return (-(-outputs // GROUP), inputs) if sparse else (outputs, -(-inputs // GROUP))


def quantize(weights: Weight, *, sparse: bool = False) -> Quantized:
    if isinstance(weights, Quantized):
        return weights
    values = np.empty(weights.shape, np.int8)
    scales = np.empty(scales_shape(weights.shape, sparse), np.float32)
    inputs = weights.shape[1]
    for first in range(0, len(weights), GROUP):  # a few rows at a time stay in the cache
        rows = slice(first, first + GROUP)
        block = widened(weights[rows])
        if sparse:
            scales[first // GROUP] = scale = _scale(np.abs(block).max(axis=0))
            values[rows] = np.rint(block / scale)
            continue
        if inputs % GROUP:
            block = np.pad(block, [(0, 0), (0, -inputs % GROUP)])
        # AVX2 adds two neighbours' products in 16 bits, so their sum must fit a byte as well.
        bounds = np.maximum(np.abs(block[:, ::2]), np.abs(block[:, 1::2]))
        np.maximum(bounds, np.abs(block[:, ::2] + block[:, 1::2]), out=bounds)
        scales[rows] = scale = _scale(bounds.reshape(len(block), -1, GROUP // 2).max(axis=2))
        levels = np.rint(block.reshape(len(block), -1, GROUP) / scale[:, :, None])
        values[rows] = levels.reshape(len(block), -1)[:, :inputs]
    return Quantized(values, cast(scales, BFLOAT16), sparse)


def _scale(bound: Tensor) -> Tensor:
    """The least bfloat16 that brings `bound` within 127."""
    bits = np.maximum(bound / np.float32(127), np.float32(1e-30)).view(np.uint32)
    scale: Tensor = ((bits + np.uint32(0xFFFF)) & np.uint32(0xFFFF0000)).view(np.float32)
    return scale
