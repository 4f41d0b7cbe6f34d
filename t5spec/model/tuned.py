"""The ops as the C++ primitives under `kernels/`, for Linux CPUs."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np

from t5spec.errors import first_line
from t5spec.machine import usable_cpus
from t5spec.model.backend import Array, Attend, Layout, Matrix, Norm, Ranking
from t5spec.model.config import Activation, T5Config
from t5spec.model.quantize import Quantized, Weight
from t5spec.model.tensors import BFLOAT16, Tensor, narrowed
from t5spec.model.tuned_cache import PooledCache, native_layout

INTERFACE = 2  # rises with `kernels/build_info.py.in` when the bindings change


class KernelsUnavailable(Exception):
    """Says why, and how to get them."""


@functools.cache
def load_kernels() -> Any:
    reinstall = "reinstall t5spec (`pip install --force-reinstall --no-cache-dir .` in a checkout)"
    try:
        build = importlib.import_module("t5spec_kernels")
    except ImportError:
        raise KernelsUnavailable(
            f"the CPU kernels are not built; install g++ 11 or later, then {reinstall}"
        ) from None
    # Checked first, because importing against another MLX can crash the process.
    mlx_version = mx.__version__  # type: ignore[attr-defined]
    if mlx_version != build.MLX_VERSION:
        raise KernelsUnavailable(
            f"the CPU kernels were built for MLX {build.MLX_VERSION}, not {mlx_version}; "
            f"run `pip install 'mlx[cpu]=={build.MLX_VERSION}'`"
        )
    if build.INTERFACE != INTERFACE:
        raise KernelsUnavailable(f"the CPU kernels are from another version of t5spec; {reinstall}")
    try:
        native = importlib.import_module("t5spec_kernels.native")
        native.fuse(mx.array(0))  # fails if the two don't share nanobind's ABI
    except (ImportError, TypeError) as error:
        raise KernelsUnavailable(
            f"the CPU kernels don't load ({first_line(error)}); {reinstall}"
        ) from error
    native.set_thread_count(usable_cpus())
    return native


class TunedBackend:
    """float32 arithmetic, on weights that are kept in bfloat16 wherever that is exact."""

    name = "cpu-tuned"
    xp: Any = np
    dtype = mx.float32
    batch_invariant = True
    cheap_sync = True

    def __init__(self, isa: Any) -> None:
        self.device = mx.Device(mx.cpu)
        self.isa = isa
        self.free_rows = 6.0
        self._native = load_kernels()
        self._activations = dict(self._native.Activation.__members__)
        self.load_threads = min(4, self._native.thread_count())

    def matrix(
        self, parts: Sequence[Weight], *, gated: bool = False, sparse: bool = False
    ) -> Matrix:
        floats = narrowed(*(part for part in parts if not isinstance(part, Quantized)))
        quantized = [part for part in parts if isinstance(part, Quantized)]
        values = [_bits(each) for each in floats + [part.values for part in quantized]]
        scales = [_bits(part.scales) for part in quantized]
        return self._native.matrix(self.isa, values, scales, gated, sparse)

    def take(self, table: mx.array, rows: Sequence[int]) -> mx.array:
        taken: mx.array = self._native.take(table, rows)
        return taken

    def linear(
        self,
        x: mx.array,
        matrix: Matrix,
        *,
        norm: Norm | None = None,
        activation: Activation = "none",
        residual: mx.array | None = None,
    ) -> mx.array:
        weight, epsilon = norm or (None, 0.0)
        y: mx.array = self._native.linear(
            x, matrix, weight, epsilon, self._activations[activation], residual
        )
        return y

    def encoder_attention(self, layout: Layout, heads: int) -> Attend:
        prepared = native_layout(self._native, layout)
        return lambda x, bias: self._native.attend(self.isa, x, None, prepared, heads, bias)

    def cache(self, config: T5Config) -> PooledCache:
        return PooledCache(self._native, self.isa, config)

    def fuse(self, x: mx.array) -> mx.array:
        fused: mx.array = self._native.fuse(x)
        return fused

    def rank(
        self, logits: mx.array, candidates: Sequence[int] | None = None, count: int = 1
    ) -> Ranking:
        candidates = candidates or [0] * logits.shape[0]
        ranked = np.array(self._native.rank(self.isa, logits, candidates, count))
        return Ranking(ranked[:, :count].astype(np.int32), ranked[:, count:-1], ranked[:, -1])

    def export(self, logits: mx.array, rows: slice) -> Array:
        # A float32 running sum would drop rare tokens.
        return np.asarray(logits)[rows].astype(np.float64)


def _bits(tensor: Tensor) -> Tensor:
    return np.ascontiguousarray(tensor.view(np.uint16) if tensor.dtype == BFLOAT16 else tensor)
