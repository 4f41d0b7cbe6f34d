"""Keys and values in plain MLX, as dense arrays that attention reads with no copy.

Each request has a lane of its own, which its beams share. The lanes of one array have one length,
so requests of very different sizes go on different shelves.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import mlx.core as mx
import numpy as np

from t5spec.model.backend import Layout
from t5spec.model.config import T5Config
from t5spec.model.slots import History, Seat, Slots
from t5spec.model.stock.padding import ROUNDED, Gather, Rectangle, Sizes
from t5spec.model.tensors import Tensor

_SMALLEST_SHELF = 512  # tokens of source and output, which holds any ordinary sentence
_SHELF_RATIO = 4


class _Store:
    """For each layer, `[2, lanes, heads, length, head size]`."""

    def __init__(self, config: T5Config, dtype: mx.Dtype) -> None:
        shape = 2, 0, config.num_heads, 0, config.d_kv
        self.layers = [mx.zeros(shape, dtype) for _ in range(config.num_decoder_layers)]

    def writer(self, lanes: Tensor, slots: Tensor, rows: Tensor, sizes: Sizes) -> "_Writer":
        """Makes room, and prepares to write the keys and values that end the given rows."""
        _, lane_count, heads, length, size = self.layers[0].shape
        more_lanes = max(ROUNDED.lanes(int(lanes.max()) + 1) - lane_count, 0)
        more_length = max(ROUNDED.length(int(slots.max()) + 1) - length, 0)
        if more_lanes or more_length:
            growth = [(0, 0), (0, more_lanes), (0, 0), (0, more_length), (0, 0)]
            self.layers = [mx.pad(layer, growth) for layer in self.layers]
        gather, places = Gather.padded(rows, sizes), (sizes.indices(lanes), sizes.indices(slots))

        def write(layer: int, projected: mx.array) -> mx.array:
            written = gather(projected[:, -2 * heads * size :]).reshape(-1, 2, heads, size)
            self.layers[layer][:, places[0], :, places[1]] = written
            return self.layers[layer]

        return write


_Writer = Callable[[int, mx.array], mx.array]


@dataclass(eq=False)
class _Shelf:
    lanes: Slots
    source: _Store
    output: _Store


@dataclass(eq=False)
class _Lane(Seat):
    shelf: _Shelf
    index: int


class DenseCache:
    def __init__(self, config: T5Config, dtype: mx.Dtype, sizes: Sizes) -> None:
        self._config, self._dtype, self._sizes = config, dtype, sizes
        self._shelves: dict[int, _Shelf] = {}

    def open(self, source_length: int, longest_output: int) -> Seat:
        size = _SMALLEST_SHELF
        while size < source_length + longest_output:
            size *= _SHELF_RATIO
        if size not in self._shelves:
            stores = (_Store(self._config, self._dtype) for _ in range(2))
            self._shelves[size] = _Shelf(Slots(), *stores)
        shelf = self._shelves[size]
        return _Lane(list(range(source_length)), Slots(), shelf, *shelf.lanes.claim(1))

    def close(self, seat: Seat) -> None:
        lane = _as_lane(seat)
        lane.shelf.lanes.release([lane.index])
        self._shelves = {size: shelf for size, shelf in self._shelves.items() if shelf.lanes.used}

    def source_writer(self, seats: Sequence[Seat]) -> _Writer:
        counts, writers = [len(seat.source_slots) for seat in seats], []
        for shelf, members, lanes, rows in _by_shelf(seats, counts):
            slots = np.concatenate([seats[i].source_slots for i in members])
            row_lanes = np.repeat(lanes, [counts[i] for i in members])
            writers.append(shelf.source.writer(row_lanes, slots, rows, self._sizes))

        def write(layer: int, projected: mx.array) -> mx.array:
            first, *others = (each(layer, projected) for each in writers)
            written: mx.array = mx.depends(first, others) if others else first
            return written

        return write

    def begin(self, histories: Sequence[History], counts: Sequence[int]) -> "_Pass":
        keys = [history.extend(count) for history, count in zip(histories, counts, strict=True)]
        seats, sizes, parts = [history.seat for history in histories], self._sizes, []
        cells, filled = np.empty(sum(counts), int), 0
        for shelf, members, lanes, rows in _by_shelf(seats, counts):
            asked = [counts[i] for i in members]
            fresh = np.concatenate([keys[i][-counts[i] :] for i in members])
            write = shelf.output.writer(np.repeat(lanes, asked), fresh, rows, sizes)
            layouts = (
                Layout(asked, [keys[i] for i in members], True, histories[0].window),
                Layout(asked, [seats[i].source_slots for i in members]),
            )
            output, source = (Rectangle(layout, lanes, rows, sizes) for layout in layouts)
            parts.append(_Part(shelf, write, output, source))
            cells[rows] = filled + output.cells
            filled += output.lanes * output.queries
        return _Pass(parts, Gather.padded(cells, sizes))


@dataclass(frozen=True)
class _Part:
    """One shelf's share of a pass."""

    shelf: _Shelf
    write: _Writer
    output: Rectangle
    source: Rectangle


@dataclass(frozen=True)
class _Pass:
    parts: list[_Part]
    in_order: Gather

    def attend_to_output(self, layer: int, projected: mx.array, bias: mx.array) -> mx.array:
        mixed = [p.output.attend(projected, p.write(layer, projected), bias) for p in self.parts]
        return self.in_order(mx.concatenate(mixed))

    def attend_to_source(self, layer: int, queries: mx.array) -> mx.array:
        mixed = [p.source.attend(queries, p.shelf.source.layers[layer], None) for p in self.parts]
        return self.in_order(mx.concatenate(mixed))


def _as_lane(seat: Seat) -> _Lane:
    assert isinstance(seat, _Lane)
    return seat


def _by_shelf(
    seats: Sequence[Seat], counts: Sequence[int]
) -> Iterator[tuple[_Shelf, list[int], list[int], Tensor]]:
    """Each shelf, which of the seats are on it, their lanes, and their rows among all."""
    lanes = [*map(_as_lane, seats)]
    rows = np.split(np.arange(sum(counts)), np.cumsum(counts))
    for shelf in dict.fromkeys(lane.shelf for lane in lanes):
        members = [i for i, lane in enumerate(lanes) if lane.shelf is shelf]
        own_rows = np.concatenate([rows[i] for i in members])
        yield shelf, members, [lanes[i].index for i in members], own_rows
