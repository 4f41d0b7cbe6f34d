"""Attention as data, which is worked out once for a pass and serves all its layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

from t5spec.model.backend import Layout
from t5spec.model.stock.padding import FAR, Grid, Sizes
from t5spec.model.stock.steps import Rectangle, Rows, Steps, attend


class Toolkit(NamedTuple):
    """How one backend computes."""

    dtype: mx.Dtype
    sizes: Sizes
    steps: Steps


class Pattern:
    """Which keys each query sees: those whose offsets lie within the bounds `seen`.

    Each of `unbiased` has the offsets in place of its mask.
    """

    def __init__(self, unbiased: Sequence[Rectangle], seen: tuple[int, int], steps: Steps) -> None:
        self._unbiased, self._seen, self._mask = unbiased, seen, steps.mask
        self._bias: mx.array | None = None
        self._rectangles: list[Rectangle] = []

    def with_bias(self, bias: mx.array) -> list[Rectangle]:
        if bias is not self._bias:  # most models have one for all layers
            self._rectangles = [
                own._replace(mask=self._mask(own.mask, bias, self._seen)) for own in self._unbiased
            ]
            self._bias = bias
        return self._rectangles


@dataclass(slots=True)
class Attention:
    """One layer's. `stores` has the memories of all layers, for each rectangle."""

    rectangles: list[Rectangle]
    order: Rows
    stores: Sequence[list[Any]] = ()
    layer: int = 0

    def __call__(self, projected: mx.array) -> mx.array:
        return self.run(attend, projected)[0]

    def run(self, step: Callable[..., list[mx.array]], *first: object) -> list[mx.array]:
        """Puts each memory that the step wrote in the old one's place, so that MLX may reuse it."""
        stores, layer = self.stores, self.layer
        results = step(*first, self.rectangles, [store[layer] for store in stores], self.order)
        if self.rectangles[0].addresses:
            for store in reversed(stores):
                store[layer] = results.pop()
        return results


def among_rows(layout: Layout, kit: Toolkit) -> Callable[[mx.array], Attention]:
    """For a layout whose slots are row numbers. It has a lane for each sequence."""
    counts, slots, sizes = layout.query_counts, layout.key_slots, kit.sizes
    grid, first = Grid(counts, range(len(counts)), sizes), layout.first_query or 0
    length = sizes.rows(max(map(len, slots)))
    offsets = grid.offsets(replace(layout, key_slots=[range(len(own)) for own in slots]), length)
    if len(counts) == 1 and layout.first_query is None and grid.is_in_place:
        rectangle, order = Rectangle(offsets, None), None
    else:
        queries = mx.array([first + query for query in grid.queries], mx.uint32)
        keys = np.zeros((grid.shape[0], length), np.uint32)
        for lane, own in zip(keys, slots, strict=False):
            lane[: len(own)] = own
        rectangle = Rectangle(offsets, queries, keys=mx.array(keys.ravel()))
        order = sizes.indices(grid.cells)
    pattern = Pattern([rectangle], (-FAR, FAR), kit.steps)
    return lambda bias: Attention(pattern.with_bias(bias), order)
