"""The ops in plain MLX: what GPUs run, and the reference for the tuned kernels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

from t5spec.model.backend import Array, Attend, Layers, Layout, MatrixKind, Norm, Ranking
from t5spec.model.config import Activation, T5Config
from t5spec.model.quantize import GROUPS, Quantized, Weight, as_floats, in_nibbles
from t5spec.model.stock.cache import DenseCache
from t5spec.model.stock.padding import AS_THEY_ARE, ROUNDED, Gather, Rectangle
from t5spec.model.tensors import Tensor, narrowed, to_mlx

_ACTIVATIONS: dict[Activation, Callable[[mx.array], mx.array]] = {
    "none": lambda x: x,
    "relu": lambda x: mx.maximum(x, 0),
    "gelu": lambda x: x * (1 + mx.erf(x * 0.5**0.5)) / 2,
    "gelu_tanh": lambda x: x * mx.sigmoid(x * (1.59576912 + 0.07135482 * x * x)),
    "silu": lambda x: x * mx.sigmoid(x),
}
_SMOOTH: tuple[Activation, ...] = ("gelu", "gelu_tanh", "silu")


class _Matrix(NamedTuple):
    multiply: Callable[[mx.array], mx.array]
    gated: bool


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
        self.free_rows = 16.0 if as_gpu else 1.0
        self._sizes = ROUNDED if as_gpu else AS_THEY_ARE
        # One kernel for each activation. On a CPU, compiling would need a compiler.
        self._activations = _ACTIVATIONS | {
            name: mx.compile(_ACTIVATIONS[name], shapeless=True) for name in _SMOOTH if not on_cpu
        }

    def matrix(
        self, parts: Sequence[Weight], kind: MatrixKind = "dense", *, streamed: bool = False
    ) -> _Matrix:
        gated, sparse = kind == "gated", kind == "sparse"
        quantized = [part for part in parts if isinstance(part, Quantized)]
        # MLX takes whole groups only.
        if quantized and quantized[0].values.shape[not sparse] % GROUPS[quantized[0].bits] == 0:
            return _Matrix(self._quantized_product(quantized, sparse), gated)
        transposed = to_mlx(np.concatenate(narrowed(*map(as_floats, parts)))).astype(self.dtype).T
        mx.eval(transposed)
        return _Matrix(lambda x: x @ transposed, gated)

    def _quantized_product(
        self, parts: Sequence[Quantized], sparse: bool
    ) -> Callable[[mx.array], mx.array]:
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
        group = GROUPS[bits]
        return lambda x: mx.quantized_matmul(x, words, steps, biases, not sparse, group, bits)

    def table(self, rows: Tensor) -> mx.array:
        return to_mlx(rows)

    def take(self, table: mx.array, rows: Sequence[int] | Array) -> mx.array:
        return mx.take(table, self._sizes.indices(rows), axis=0).astype(mx.float32)

    def linear(
        self,
        x: mx.array,
        matrix: _Matrix,
        *,
        norm: Norm | None = None,
        activation: Activation = "none",
        residual: mx.array | None = None,
    ) -> mx.array:
        if norm:
            x = mx.fast.rms_norm(x, norm.weight, norm.epsilon)
        y = matrix.multiply(x.astype(self.dtype))
        if matrix.gated:
            gate, y = mx.split(y, 2, axis=1)
            y = self._activations[activation](gate) * y
        else:
            y = self._activations[activation](y)
        return y if residual is None else residual + y

    def encoder_attention(self, layout: Layout, heads: int) -> Attend:
        lanes = range(len(layout.key_slots))
        from_zero = replace(layout, key_slots=[range(len(slots)) for slots in layout.key_slots])
        rows = np.arange(sum(layout.query_counts)) + (layout.first_query or 0)
        rectangle = Rectangle(from_zero, lanes, rows, self._sizes)
        keys = np.zeros((rectangle.lanes, rectangle.length), int)
        for lane, slots in zip(keys, layout.key_slots, strict=False):
            lane[: len(slots)] = slots
        in_lanes, in_order = Gather(keys.ravel()), Gather.padded(rectangle.cells, self._sizes)

        def attend(projected: mx.array, bias: mx.array) -> mx.array:
            memory = in_lanes(projected[:, projected.shape[1] // 3 :])
            memory = memory.reshape(*keys.shape, 2, heads, -1).transpose(2, 0, 3, 1, 4)
            return in_order(rectangle.attend(projected, memory, bias))

        return attend

    def cache(self, config: T5Config, *, narrow: bool = False) -> DenseCache:
        return DenseCache(config, self.dtype, self._sizes)

    def fuse(self, x: mx.array) -> mx.array:
        return x

    def compile(self, layers: Layers) -> Layers:
        return layers

    def rank(
        self, logits: mx.array, candidates: Sequence[int] | Array | None = None, count: int = 1
    ) -> Ranking:
        logits = logits.astype(mx.float32)
        if count == 1:
            tokens = mx.argmax(logits, axis=1, keepdims=True)
        else:
            tokens = mx.argsort(-logits, axis=1)[:, :count]
        asked = tokens[:, 0] if candidates is None else self._sizes.indices(candidates)
        logprobs = mx.take_along_axis(logits, mx.concatenate([tokens, asked[:, None]], 1), axis=1)
        logprobs = logprobs - mx.logsumexp(logits, axis=1, keepdims=True)
        return Ranking(tokens, logprobs[:, :-1], logprobs[:, -1])

    def export(self, logits: mx.array, rows: slice) -> mx.array:
        return logits[rows].astype(mx.float32)
