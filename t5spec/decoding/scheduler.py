"""Decides which requests hold a place in the batch, and which of those take part in a step.

It is fair between *clients*: a client is whoever waits for the answers, such as one HTTP request
with all its sentences. A client's own requests start in their order.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from t5spec.decoding.options import Limits
from t5spec.decoding.request import Request

# Work is counted in rows of the target: one for each token that it encodes or verifies.
_LIGHT_STEP = 8  # what one sentence needs in a step
_LEAD = 128  # how far ahead of the others a client may get, and how much it may start at once
_SHORT_PROMPT = 256  # tokens


class _Load(NamedTuple):
    rows: int
    tokens: int


@dataclass(eq=False)
class _Client:
    waiting: OrderedDict[Request, None] = field(default_factory=OrderedDict)
    running: dict[Request, float] = field(default_factory=dict)  # with the work already counted
    work: float = 0.0


class Scheduler:
    """A `shared` batch keeps a quarter of its rows and tokens for the short requests of newcomers.

    So it has two lanes, and in each a request that is alone always fits, however large.
    """

    def __init__(self, limits: Limits, *, shared: bool) -> None:
        self._limits = limits
        self._shared = shared
        self._whole = _Load(limits.batch_size, limits.token_budget)
        self._main_lane = _Load(*(size - shared * size // 4 for size in self._whole))
        self._clients: dict[Hashable, _Client] = {}
        self._busy: dict[_Client, None] = {}  # those with running requests
        self._in_quick_lane: dict[Request, bool] = {}  # every running request
        self._served: list[_Client] = []

    def add(self, request: Request, client: Hashable) -> None:
        self._clients.setdefault(client, _Client()).waiting[request] = None

    def remove(self, request: Request, client: Hashable) -> None:
        own = self._clients[client]
        own.waiting.pop(request, None)
        own.running.pop(request, None)
        self._in_quick_lane.pop(request, None)
        if not own.running:
            self._busy.pop(own, None)
            if not own.waiting:
                del self._clients[client]

    def is_running(self, request: Request) -> bool:
        return request in self._in_quick_lane

    def schedule(self) -> list[Request]:
        """The requests for the next step.

        A client that has had far more work than another sits out until that one has caught up.
        So beside a light client, a heavy one gets about as much work in a step as the light one.
        """
        for client in self._served:
            done = sum(request.work - counted for request, counted in client.running.items())
            client.work += max(done, _LIGHT_STEP)
            client.running = {request: request.work for request in client.running}
        least = min((client.work for client in self._busy), default=0.0)
        self._admit(least)
        self._served = [client for client in self._busy if client.work <= least + _LEAD]
        return [request for client in self._served for request in client.running]

    def _admit(self, least_work: float) -> None:
        """Whoever holds the least goes next. If that doesn't fit, nobody takes its lane from it."""
        if self._total(self._in_quick_lane).rows >= self._whole.rows:
            return
        due = (c for c in self._clients.values() if not c.running or c.work <= least_work + _LEAD)
        started = {client: 0 for client in due if client.waiting}  # tokens, in this step
        closed: set[bool] = set()
        while started and self._total(self._in_quick_lane).rows < self._whole.rows:
            client = min(started, key=self._share)
            request = next(iter(client.waiting))
            quick = self._is_quick(client)
            if not self._fits(request, quick):
                closed.add(quick)
                started = {c: n for c, n in started.items() if self._is_quick(c) not in closed}
                continue
            if not client.running:
                client.work, self._busy[client] = least_work, None
            del client.waiting[request]
            client.running[request], self._in_quick_lane[request] = request.work, quick
            started[client] += len(request.source)
            if not client.waiting or False in closed or (self._shared and started[client] >= _LEAD):
                del started[client]

    def _is_quick(self, client: _Client) -> bool:
        """Whether its next request would take the quick lane."""
        is_short = len(next(iter(client.waiting)).source) <= _SHORT_PROMPT
        return self._shared and is_short and not client.running

    def _fits(self, request: Request, quick: bool) -> bool:
        in_quick = [each for each, lane in self._in_quick_lane.items() if lane]
        in_main = [each for each, lane in self._in_quick_lane.items() if not lane]
        if not (in_quick or in_main):
            return True
        (in_quick if quick else in_main).append(request)
        fast, main = self._total(in_quick), self._total(in_main)
        if len(in_quick if quick else in_main) == 1:
            return fast.rows + main.rows <= self._whole.rows
        if not quick and any(map(int.__gt__, main, self._main_lane)):
            return False
        tokens = fast.tokens + min(main.tokens, self._main_lane.tokens)
        return fast.rows + main.rows <= self._whole.rows and tokens <= self._whole.tokens

    def _share(self, client: _Client) -> float:
        """Of the rows or of the tokens, whichever it holds more of."""
        if not client.running:
            return 0.0
        held = self._total(client.running)
        return max(held.rows / self._whole.rows, held.tokens / self._whole.tokens)

    def _total(self, requests: Iterable[Request]) -> _Load:
        rows = tokens = 0
        for request in requests:
            width, longest = int(request.options.num_beams), request.longest_output
            rows += width
            tokens += len(request.source) + width * min(
                longest, self._limits.max_kv_size or longest
            )
        return _Load(rows, int(tokens))
