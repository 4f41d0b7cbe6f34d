"""The ops in plain MLX."""

from collections.abc import Callable, Sequence
from typing import Any

import mlx.core as mx
import numpy as np

from t5spec.model.backend import Array, Block, Layers, Layout, MatrixKind, Norm, Pace, Ranking
from t5spec.model.config import Activation, T5Config
from t5spec.model.quantize import GROUPS, Quantized, Weight, as_floats, in_nibbles
from t5spec.model.stock.attention import Attention, Toolkit, among_rows
from t5spec.model.stock.cache import DenseCache
from t5spec.model.stock.padding import AS_THEY_ARE, ROUNDED
from t5spec.model.stock.steps import PLAIN, TRACED, Matrix, Stream
from t5spec.model.tensors import Tensor, narrowed, to_mlx

# A layer is 16 launches of about 5 microseconds. Apple's GPUs read about 0.2 TB/s, and CUDA's 1.5.
_APPLE = Pace(free_rows=16, launch_weights=8e6)
_CUDA = Pace(free_rows=128, launch_weights=60e6)


class StockBackend:
    """Matrix products and attention run in `dtype`. The residual stream stays in float32.

    `as_gpu` makes a CPU work as a GPU would, so that the way can be tested without one.
    """

    xp: Any = mx
    load_threads = 1

    def __init__(self, device: mx.Device, dtype: mx.Dtype, *, as_gpu: bool = False) -> None:
        on_cpu = device == mx.Device(mx.cpu)
        as_gpu = as_gpu or not on_cpu
        self.name = "cpu-stock" if on_cpu else "gpu"
        self.device = device
        self.dtype = dtype
        # A GPU picks its kernels by the number of rows, and each rounds in its own way.
        self.batch_invariant = self.cheap_sync = not as_gpu
        self.pace = (_CUDA if mx.cuda.is_available() else _APPLE) if as_gpu else Pace(free_rows=1)
        # On a CPU, each fused kernel would take a compiler a second.
        self._sizes, self._steps = (ROUNDED, TRACED) if as_gpu else (AS_THEY_ARE, PLAIN)
        self._kit = Toolkit(dtype, self._sizes, self._steps)

    def matrix(
        self, parts: Sequence[Weight], kind: MatrixKind = "dense", *, streamed: bool = False
    ) -> Matrix:
        gated, sparse = kind == "gated", kind == "sparse"
        quantized = [part for part in parts if isinstance(part, Quantized)]
        # MLX takes whole groups only.
        if quantized and quantized[0].values.shape[not sparse] % GROUPS[quantized[0].bits] == 0:
            return self._quantized(quantized, gated, sparse)
        transposed = to_mlx(np.concatenate(narrowed(*map(as_floats, parts)))).astype(self.dtype).T
        mx.eval(transposed)
        return Matrix(gated, transposed)

    def _quantized(self, parts: Sequence[Quantized], gated: bool, sparse: bool) -> Matrix:
        values = np.concatenate([part.values for part in parts])
        scales, bits = np.concatenate([part.scales for part in parts]), parts[0].bits
        if sparse:
            values, scales = np.ascontiguousarray(values.T), np.ascontiguousarray(scales.T)
        # MLX's weights are `scale * unsigned integer + bias`.
        unsigned = in_nibbles(values) if bits == 4 else values.view(np.uint8) ^ 0x80
        words = mx.array(unsigned.view(np.uint32))
        steps = to_mlx(scales).astype(self.dtype)
        biases = -(2 ** (bits - 1)) * steps
        mx.eval(steps, biases)
        return Matrix(gated, words, (steps, biases, not sparse, GROUPS[bits], bits))

    def table(self, rows: Tensor) -> mx.array:
        return to_mlx(rows)

    def take(self, table: mx.array, rows: Sequence[int] | Array) -> mx.array:
        return mx.take(table, self._sizes.indices(rows), axis=0).astype(mx.float32)

    def linear(
        self,
        x: mx.array,
        matrix: Matrix,
        *,
        norm: Norm | None = None,
        activation: Activation = "none",
        residual: mx.array | None = None,
    ) -> mx.array:
        y = self._steps.linear(x.astype(self.dtype), matrix, norm, activation)
        return y if residual is None else residual + y

    def block(self, x: Stream, block: Block, attention: Attention | None = None) -> Stream:
        if attention:
            return attention.run(self._steps.attention, x, block)
        return self._steps.feed_forward(x, block)

    def encoder_attention(self, layout: Layout, heads: int) -> Callable[[mx.array], Attention]:
        return among_rows(layout, self._kit)

    def cache(self, config: T5Config, *, narrow: bool = False) -> DenseCache:
        return DenseCache(config, self._kit)

    def fuse(self, x: mx.array) -> mx.array:
        return x

    def compile(self, layers: Layers) -> Layers:
        """Each block is traced by itself, for the reasons in `steps.py`."""
        return lambda x, context: layers((x, x.astype(self.dtype)), context)[0]

    def rank(
        self, logits: mx.array, candidates: Sequence[int] | Array | None = None, count: int = 1
    ) -> Ranking:
        asked = None if candidates is None else self._sizes.indices(candidates)
        return Ranking(*self._steps.rank(logits, asked, count))

    def export(self, logits: mx.array, rows: slice) -> mx.array:
        return logits[rows].astype(mx.float32)
