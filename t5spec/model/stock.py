"""The ops in plain MLX: what GPUs run, and the reference for the tuned kernels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

from t5spec.model.backend import Layout, Norm, Ranking, Small
from t5spec.model.config import Activation
from t5spec.model.quantize import GROUP, Quantized, Weight, as_floats
from t5spec.model.tensors import narrowed, to_mlx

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


class _PaddedLayout:
    """A layout as the rectangles that `scaled_dot_product_attention` takes."""

    def __init__(self, layout: Layout, dtype: mx.Dtype) -> None:
        query_counts = np.array(layout.query_counts)[:, None]
        key_counts = np.array([len(slots) for slots in layout.key_slots])[:, None]
        queries, keys = np.arange(query_counts.max()), np.arange(key_counts.max())
        self.sequences, self.queries = len(query_counts), len(queries)

        self._run = _as_run(layout.key_slots[0]) if self.sequences == 1 else None
        if not self._run:
            slots = np.zeros((self.sequences, len(keys)), np.uint32)
            slots[keys < key_counts] = np.concatenate(layout.key_slots)
            self._slots = mx.array(slots)

        # Padding repeats a sequence's last query, so that no row of the mask is empty.
        own = np.minimum(queries, query_counts - 1)
        self.pad = self.unpad = None
        if query_counts.min() < len(queries):
            first_rows = np.cumsum(query_counts, axis=0) - query_counts
            self.pad = mx.array((first_rows + own).ravel().astype(np.uint32))
            self.unpad = mx.array(np.flatnonzero(queries < query_counts).astype(np.uint32))

        self._offsets = keys - (key_counts - query_counts + own)[:, :, None]
        visible = np.broadcast_to((keys < key_counts)[:, None], self._offsets.shape)
        if layout.causal:
            visible = visible & (self._offsets <= 0)
        if layout.window:
            visible = visible & (self._offsets > -layout.window)
        self._visible = None if visible.all() else to_mlx(visible[:, None])
        self._dtype = dtype
        self._biased: tuple[mx.array, mx.array] | None = None

    def keys_and_values(self, cache: mx.array) -> Any:
        """Each is `[sequences, heads, keys, size]`. A lone sequence's are views, not copies."""
        if self._run:
            return mx.split(cache[None, :, self._run], 2, axis=1)
        return mx.split(mx.take(cache, self._slots, axis=1).swapaxes(0, 1), 2, axis=1)

    def mask(self, bias: mx.array | None) -> mx.array | None:
        if bias is None:
            return self._visible
        if self._biased is None or self._biased[0] is not bias:
            reach = bias.shape[1] // 2
            columns = (np.clip(self._offsets, -reach, reach) + reach).astype(np.uint32)
            mask = mx.take(bias, mx.array(columns), axis=1).swapaxes(0, 1).astype(self._dtype)
            if self._visible is not None:
                mask = mx.where(self._visible, mask, -mx.inf)
            self._biased = bias, mask
        return self._biased[1]


class StockBackend:
    """Matrix products and attention run in `dtype`. The residual stream stays in float32."""

    xp: Any = mx
    load_threads = 1

    def __init__(self, device: mx.Device, dtype: mx.Dtype) -> None:
        on_cpu = device == mx.Device(mx.cpu)
        self.name = "cpu-stock" if on_cpu else "gpu"
        self.device = device
        self.dtype = dtype
        self.exact = dtype == mx.float32
        self.cheap_sync = on_cpu
        self.free_rows = 1.0 if on_cpu else 16.0
        # One kernel for each activation. On a CPU, compiling would need a compiler.
        self._activations = _ACTIVATIONS | {
            name: mx.compile(_ACTIVATIONS[name], shapeless=True) for name in _SMOOTH if not on_cpu
        }

    def matrix(
        self, parts: Sequence[Weight], *, gated: bool = False, sparse: bool = False
    ) -> _Matrix:
        quantized = [part for part in parts if isinstance(part, Quantized)]
        # MLX takes whole groups only.
        if quantized and quantized[0].values.shape[0 if sparse else 1] % GROUP == 0:
            return _Matrix(self._quantized_product(quantized, sparse), gated)
        transposed = to_mlx(np.concatenate(narrowed(*map(as_floats, parts)))).astype(self.dtype).T
        mx.eval(transposed)
        return _Matrix(lambda x: x @ transposed, gated)

    def _quantized_product(
        self, parts: Sequence[Quantized], sparse: bool
    ) -> Callable[[mx.array], mx.array]:
        values = np.concatenate([part.values for part in parts])
        scales = np.concatenate([part.scales for part in parts])
        if sparse:
            values, scales = np.ascontiguousarray(values.T), np.ascontiguousarray(scales.T)
        # MLX's weights are `scale * unsigned byte + bias`.
        words = mx.array((values.view(np.uint8) ^ 0x80).view(np.uint32))
        steps = to_mlx(scales).astype(self.dtype)
        biases = -128 * steps
        mx.eval(steps, biases)
        return lambda x: mx.quantized_matmul(x, words, steps, biases, not sparse, GROUP, 8)

    def take(self, table: mx.array, rows: Sequence[int] | Small) -> mx.array:
        indices = rows if isinstance(rows, mx.array) else mx.array(np.array(rows, np.uint32))
        return mx.take(table, indices, axis=0).astype(mx.float32)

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

    def grow(self, cache: mx.array | None, shape: tuple[int, int, int]) -> mx.array:
        if cache is None:
            return mx.zeros(shape, self.dtype)
        return mx.pad(cache, [(0, 0), (0, shape[1] - cache.shape[1]), (0, 0)])

    def slots(self, slots: Sequence[int]) -> slice | mx.array:
        return _as_run(slots) or mx.array(np.array(slots, np.uint32))

    def store(self, cache: mx.array, projected: mx.array, slots: slice | mx.array) -> mx.array:
        planes, _, size = cache.shape
        cache[:, slots] = _by_head(projected, size)[-planes:]
        return cache

    def plan(self, layout: Layout) -> _PaddedLayout:
        return _PaddedLayout(layout, self.dtype)

    def attend(
        self,
        projected: mx.array,
        cache: mx.array | None,
        plan: _PaddedLayout,
        heads: int,
        bias: mx.array | None = None,
    ) -> mx.array:
        size = projected.shape[1] // (3 * heads) if cache is None else cache.shape[2]
        if cache is None:
            cache = _by_head(projected, size)[heads:]
        keys, values = plan.keys_and_values(cache)
        queries = projected[:, : heads * size]
        if plan.pad is not None:
            queries = queries[plan.pad]
        queries = queries.reshape(plan.sequences, plan.queries, heads, size).swapaxes(1, 2)
        mixed = mx.fast.scaled_dot_product_attention(
            queries, keys, values, scale=1.0, mask=plan.mask(bias)
        )
        mixed = mixed.swapaxes(1, 2).reshape(-1, heads * size)
        return mixed if plan.unpad is None else mixed[plan.unpad]

    def fuse(self, x: mx.array) -> mx.array:
        return x

    def rank(self, logits: mx.array, candidates: Sequence[int] | None = None) -> Ranking:
        logits = self.export(logits)
        best = mx.argmax(logits, axis=1)
        chosen = best if candidates is None else mx.array(np.array(candidates, np.uint32))
        logprobs = mx.take_along_axis(logits, mx.stack([best, chosen], axis=1), axis=1)
        logprobs = logprobs - mx.logsumexp(logits, axis=1, keepdims=True)
        return Ranking(best, logprobs[:, 0], logprobs[:, 1])

    def export(self, logits: mx.array) -> mx.array:
        return logits.astype(mx.float32)


def _as_run(slots: Sequence[int]) -> slice | None:
    first, end = slots[0], slots[0] + len(slots)
    return slice(first, end) if list(slots) == list(range(first, end)) else None


def _by_head(projected: mx.array, head_size: int) -> mx.array:
    return projected.reshape(projected.shape[0], -1, head_size).swapaxes(0, 1)
