"""One model's part in a batch: encoding sources, and keeping each request's cache."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import mlx.core as mx

from t5spec.decoding.request import Request
from t5spec.model.cache import DecoderCache, EncoderCache, SlotPool
from t5spec.model.t5 import T5

# Larger groups are no faster, and need more memory.
_ENCODER_TOKENS = 512


class Runner:
    def __init__(
        self, network: T5, role: Literal["target", "draft"], seen: EncoderCache, window: int | None
    ) -> None:
        self.network = network
        self.ops = network.ops
        self.caches: dict[Request, DecoderCache] = {}
        self.pool = SlotPool(network.config, network.ops)
        self._role = role
        self._seen = seen
        self._window = window

    @contextmanager
    def working(self, rows: Sequence[Request], phase: str = "decode") -> Iterator[None]:
        """Run on the model's device, and charge the time to `rows`."""
        started = time.perf_counter()
        with mx.stream(self.ops.device):
            yield
        share = (time.perf_counter() - started) / len(rows)
        for row in rows:
            vars(getattr(row.stats, self._role))[phase] += share

    def start(self, rows: Sequence[Request]) -> None:
        """Give a cache, with its source's keys and values, to each row that has none."""
        for group in _groups([row for row in rows if row not in self.caches]):
            with self.working(group, "encode"):
                self.pool.reserve(sum(len(row.source) for row in group))
                caches = [DecoderCache(self.pool, len(row.source), self._window) for row in group]
                self.network.store_sources(self._encoded(group), caches)
            self.caches.update(zip(group, caches, strict=True))

    def _encoded(self, rows: Sequence[Request]) -> list[mx.array]:
        known = {r.source: hit for r in rows if (hit := self._seen.get(r.source)) is not None}
        if fresh := list(dict.fromkeys(row.source for row in rows if row.source not in known)):
            states = self.network.encode(fresh)
            mx.eval(states)
            for source, state in zip(fresh, states, strict=True):
                known[source] = state
                self._seen.put(source, state)
        return [known[row.source] for row in rows]

    def unread(self, row: Request) -> list[int]:
        """The tokens of `row` that its cache lacks. The start token counts as the first."""
        offset = self.caches[row].offset
        return (
            row.tokens[offset - 1 :] if offset else [self.network.config.start_token, *row.tokens]
        )

    def read(
        self, rows: Sequence[Request], blocks: Sequence[Sequence[int]], *, last_only: bool = False
    ) -> mx.array:
        """Append a block of tokens to each row's cache. Returns the logits after each token."""
        return self.network.decode(
            [token for block in blocks for token in block],
            [len(block) for block in blocks],
            [self.caches[row] for row in rows],
            last_only=last_only,
        )

    def roll_back(self, row: Request) -> None:
        """Forget rejected tokens. The newest kept one is left unread, for the next pass."""
        if row in self.caches:
            self.caches[row].roll_back(len(row.tokens))

    def release(self, row: Request) -> None:
        if cache := self.caches.pop(row, None):
            cache.release()


def _groups(rows: Sequence[Request]) -> Iterator[list[Request]]:
    group: list[Request] = []
    for row in rows:
        if group and sum(len(each.source) for each in (*group, row)) > _ENCODER_TOKENS:
            yield group
            group = []
        group.append(row)
    if group:
        yield group
