"""Keys and values for the tuned kernels, which read each slot where it lies.

All of a batch share one pool for each layer, as `[2 * heads, slots, head size]`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import mlx.core as mx

from t5spec.model.backend import Layout
from t5spec.model.config import T5Config
from t5spec.model.slots import History, Seat, Slots

_STRIDE = 16
_GROWTH = 128  # slots at least, so that one sentence seldom needs a second copy


class PooledCache:
    def __init__(self, native: Any, isa: Any, config: T5Config) -> None:
        self.native, self.isa, self.config = native, isa, config
        self.layers: list[Any] = [None] * config.num_decoder_layers
        self._slots = Slots(_STRIDE)
        self._capacity = 0

    def open(self, source_length: int, longest_output: int) -> Seat:
        return Seat(self._slots.claim(source_length), self._slots)

    def close(self, seat: Seat) -> None:
        self._slots.release(seat.source_slots)

    def source_writer(self, seats: Sequence[Seat]) -> Callable[[int, mx.array], mx.array]:
        self._grow()
        slots = self.native.slots([slot for seat in seats for slot in seat.source_slots])
        return lambda layer, projected: self.native.store(self.layers[layer], projected, slots)

    def begin(self, histories: Sequence[History], counts: Sequence[int]) -> "_Pass":
        keys = [history.extend(count) for history, count in zip(histories, counts, strict=True)]
        self._grow()
        fresh = [slot for own, count in zip(keys, counts, strict=True) for slot in own[-count:]]
        output = Layout(counts, keys, causal=True, window=histories[0].window)
        # A request's beams ask together, so that its source comes from memory once.
        seated = groupby(zip(histories, counts, strict=True), lambda each: each[0].seat)
        asked = [(sum(count for _, count in own), seat.source_slots) for seat, own in seated]
        source = Layout([count for count, _ in asked], [slots for _, slots in asked])
        layouts = (native_layout(self.native, each) for each in (output, source))
        return _Pass(self, self.native.slots(fresh), *layouts)

    def _grow(self) -> None:
        if self._slots.end <= self._capacity:
            return
        self._capacity = max(self._slots.end, self._capacity + max(self._capacity // 4, _GROWTH))
        shape = 2 * self.config.num_heads, self._capacity, self.config.d_kv
        for index, layer in enumerate(self.layers):
            self.layers[index] = self.native.grow(layer, *shape)
            if layer is not None:
                mx.clear_cache()  # or MLX would keep every outgrown array for reuse


@dataclass(frozen=True)
class _Pass:
    cache: PooledCache
    fresh_slots: Any
    output_layout: Any
    source_layout: Any

    def attend_to_output(self, layer: int, projected: mx.array, bias: mx.array) -> mx.array:
        pool = self.cache.native.store(self.cache.layers[layer], projected, self.fresh_slots)
        return self._attend(projected, pool, self.output_layout, bias)

    def attend_to_source(self, layer: int, queries: mx.array) -> mx.array:
        return self._attend(queries, self.cache.layers[layer], self.source_layout, None)

    def _attend(self, x: mx.array, pool: mx.array, layout: Any, bias: mx.array | None) -> mx.array:
        cache = self.cache
        mixed: mx.array = cache.native.attend(
            cache.isa, x, pool, layout, cache.config.num_heads, bias
        )
        return mixed


def native_layout(native: Any, layout: Layout) -> Any:
    return native.layout(
        layout.query_counts, layout.key_slots, layout.causal, layout.window or 0, layout.first_query
    )
