"""The decoder's keys and values.

All the sequences of a batch keep theirs in one pool, a slot per token. A sequence is then just a
list of slots: it rolls back, slides its window or branches into beams without moving any data.
"""

import copy
from collections import OrderedDict
from collections.abc import Sequence

import mlx.core as mx

from t5spec.model.backend import Backend
from t5spec.model.config import T5Config

GROWTH_STEP = 16
_FIRST_CAPACITY = 128


class SlotPool:
    def __init__(self, config: T5Config, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        self._free: list[int] = []
        self.capacity = 0
        self.layers: list[mx.array] = []

    @property
    def used(self) -> int:
        return self.capacity - len(self._free)

    def reserve(self, count: int) -> None:
        if count > len(self._free):
            self._grow(max(self.used + count, self.capacity * 3 // 2, _FIRST_CAPACITY))

    def claim(self, count: int) -> list[int]:
        self.reserve(count)
        claimed, self._free = self._free[:count], self._free[count:]
        return claimed

    def release(self, slots: Sequence[int]) -> None:
        # Kept in order, so that a sequence's slots tend to be neighbours in memory.
        self._free = sorted([*self._free, *slots])

    def _grow(self, capacity: int) -> None:
        config = self._config
        shape = (2 * config.num_heads, capacity, config.d_kv)
        if not self.layers:
            self.layers = [
                self._backend.grow(None, shape) for _ in range(config.num_decoder_layers)
            ]
        else:
            for index, layer in enumerate(self.layers):
                self.layers[index] = self._backend.grow(layer, shape)
                mx.clear_cache()  # or MLX would keep every outgrown array for reuse
        self._free += range(self.capacity, capacity)
        self.capacity = capacity


class DecoderCache:
    """One sequence's slots: its source's, and those of the `offset` tokens decoded so far.

    With a `window`, slots are reused once no query can see them. That happens only in `roll_back`,
    which settles how far the sequence really got. Until then drafted tokens go to spare slots, so
    they never overwrite an entry that a rejection needs back.
    """

    def __init__(self, pool: SlotPool, source_length: int, window: int | None = None) -> None:
        self.pool = pool
        self.window = window
        self.source_slots = pool.claim(source_length)
        self.offset = 0
        self._slots: list[int] = []
        self._first = 0  # the position that `_slots[0]` holds

    def extend(self, count: int) -> list[int]:
        """Make room for `count` more tokens. Returns all the slots in use, in order."""
        self.offset += count
        needed = self.offset - self._first
        if (missing := needed - len(self._slots)) > 0:
            self._slots += self.pool.claim(-(-missing // GROWTH_STEP) * GROWTH_STEP)
        return self._slots[:needed]

    def roll_back(self, offset: int) -> None:
        """Keep at most the first `offset` tokens. No later call may go back further."""
        self.offset = min(self.offset, offset)
        if self.window and (expired := self.offset + 1 - self.window - self._first) > 0:
            self._slots = self._slots[expired:] + self._slots[:expired]
            self._first += expired

    def branch(self) -> "DecoderCache":
        """A cache that shares all that this one holds, and has one slot of its own.

        Branches are never released or rolled back. They last as long as their pool.
        """
        branch = copy.copy(self)
        branch._slots = self._slots[: self.offset - self._first] + self.pool.claim(1)
        return branch

    def release(self) -> None:
        self.pool.release(self.source_slots + self._slots)
        self.source_slots, self._slots = [], []


class EncoderCache:
    """The encoder's output for the most recently used sources, within `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self._entries: OrderedDict[tuple[int, ...], mx.array] = OrderedDict()

    def get(self, source: tuple[int, ...]) -> mx.array | None:
        if source not in self._entries:
            return None
        self._entries.move_to_end(source)
        return self._entries[source]

    def put(self, source: tuple[int, ...], encoded: mx.array) -> None:
        if source in self._entries or encoded.nbytes > self.max_bytes:
            return
        self._entries[source] = encoded
        self.bytes += encoded.nbytes
        while self.bytes > self.max_bytes:
            self.bytes -= self._entries.popitem(last=False)[1].nbytes
