"""Sequences of any lengths as the rectangles that MLX's attention takes, in few shapes.

MLX reuses a buffer only for one of nearly the same size, and on CUDA it builds a graph for each
new shape. So on a GPU every size is rounded up.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import mlx.core as mx
import numpy as np

from t5spec.model.backend import Array, Layout
from t5spec.model.tensors import Tensor, to_mlx

_SHORTEST = 32


class Sizes(NamedTuple):
    """What each kind of size becomes."""

    rows: Callable[[int], int]
    lanes: Callable[[int], int]
    length: Callable[[int], int]

    def indices(self, rows: Sequence[int] | Array) -> mx.array:
        """`rows`, with the last one repeated for each spare row."""
        spare = self.rows(len(rows)) - len(rows)
        if not isinstance(rows, mx.array):
            return mx.array(np.pad(np.array(rows, np.uint32), (0, spare), "edge"))
        return mx.concatenate([rows, mx.broadcast_to(rows[-1:], (spare,))]) if spare else rows


def power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _few_rows(size: int) -> int:
    """1 to 8, then 12, 16, 24, 32, 48 and so on."""
    whole = power_of_two(size)
    return size if size <= 8 else whole * 3 // 4 if size <= whole * 3 // 4 else whole


ROUNDED = Sizes(_few_rows, power_of_two, lambda size: power_of_two(max(size, _SHORTEST)))
AS_THEY_ARE = Sizes(int, int, int)


class Rectangle:
    """A layout as `[lanes, queries, length]`. Sequence i has its keys in lane `lanes[i]`.

    Sequences may share a lane, as beams do, since the mask shows each only its own slots.
    `rows` says where among the activations each query is, and `cells` where its result is.
    """

    def __init__(self, layout: Layout, lanes: Sequence[int], rows: Tensor, sizes: Sizes) -> None:
        counts = np.array(layout.query_counts)
        sequence = np.repeat(np.arange(len(counts)), counts)  # of each query
        lane = np.array(lanes)[sequence]
        place = _rank_among_equals(lane)
        self.lanes = sizes.lanes(max(lanes) + 1)
        self.queries = sizes.rows(int(place.max()) + 1)
        self.length = sizes.length(max(map(max, layout.key_slots)) + 1)
        self.cells: Tensor = lane * self.queries + place

        key_positions = np.full((len(counts), self.length), -1)
        for positions, slots in zip(key_positions, layout.key_slots, strict=True):
            positions[slots] = np.arange(len(slots))
        first = np.array([*map(len, layout.key_slots)]) - counts
        if layout.first_query is not None:
            first[:] = layout.first_query
        query_positions = first[sequence] + _rank_among_equals(sequence)

        # A spare cell repeats the first query, so that no row of the mask is empty.
        query = np.zeros((self.lanes, self.queries), int)
        query.flat[self.cells] = np.arange(len(self.cells))
        keys = key_positions[sequence[query]]
        self._offsets = keys - query_positions[query][:, :, None]
        visible = keys >= 0
        if layout.causal:
            visible &= self._offsets <= 0
        if layout.window:
            visible &= self._offsets > -layout.window
        self._visible = to_mlx(visible[:, None])
        self._gather = Gather(rows[query].ravel())
        self._biased: tuple[mx.array, mx.array] | None = None

    def attend(self, projected: mx.array, memory: mx.array, bias: mx.array | None) -> mx.array:
        """`memory` is `[2, lanes, heads, length, size]` or larger, and is read in place."""
        _, _, heads, _, size = memory.shape
        keys, values = (memory[i, : self.lanes, :, : self.length] for i in (0, 1))
        queries = self._gather(projected[:, : heads * size])
        queries = queries.reshape(self.lanes, self.queries, heads, size).swapaxes(1, 2)
        mask = self._visible if bias is None else self._with_bias(bias, queries.dtype)
        mixed = mx.fast.scaled_dot_product_attention(queries, keys, values, scale=1.0, mask=mask)
        return mixed.swapaxes(1, 2).reshape(-1, heads * size)

    def _with_bias(self, bias: mx.array, dtype: mx.Dtype) -> mx.array:
        if self._biased is None or self._biased[0] is not bias:
            reach = bias.shape[1] // 2
            columns = (np.clip(self._offsets, -reach, reach) + reach).astype(np.uint32)
            mask = mx.take(bias.astype(dtype), mx.array(columns), axis=1).swapaxes(0, 1)
            # Contiguous, or Metal would copy it in every layer.
            self._biased = bias, mx.contiguous(mx.where(self._visible, mask, -mx.inf))
        return self._biased[1]


class Gather:
    """Takes the same rows in every layer, for nothing where they are all in their places."""

    def __init__(self, rows: Tensor) -> None:
        self._count = len(rows)
        in_place = np.array_equal(rows, np.arange(len(rows)))
        self._rows = None if in_place else mx.array(rows.astype(np.uint32))

    def __call__(self, x: mx.array) -> mx.array:
        return x[: self._count] if self._rows is None else x[self._rows]

    @classmethod
    def padded(cls, rows: Tensor, sizes: Sizes) -> "Gather":
        return cls(np.pad(rows, (0, sizes.rows(len(rows)) - len(rows)), "edge"))


def _rank_among_equals(values: Tensor) -> Tensor:
    """How many equal values come before each."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks
