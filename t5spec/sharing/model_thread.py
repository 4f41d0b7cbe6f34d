"""The one thread that runs the models. Orders join its batch between steps."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from t5spec.core import Core
from t5spec.text.pipeline import Client

_WATCHED_TEXTS = 256  # of an order's unfinished ones; they start in turn, so no later one runs

# Called after each step. It gives what is new of a text, and once that has ended, its result.
Reader = Callable[[], tuple[Sequence[Any], Any]]


class Update(NamedTuple):
    """What the reader of the text at `position` gave."""

    position: int
    fresh: Sequence[Any]
    result: Any


# An order's first event is an empty list, which says that it was accepted. None is its end.
Event = list[Update] | Exception | None


@dataclass(eq=False)
class Order:
    texts: Sequence[Callable[[Client], Reader]]  # each gives its sentences to the client
    options: dict[str, Any]
    notify: Callable[[Event], object] = lambda event: None
    cancelled: bool = False  # any thread may set it
    unfinished: dict[int, Reader] = field(default_factory=dict)


class ModelThread:
    def __init__(self, core: Core) -> None:
        self._pipeline = core.pipeline(shared=True)
        self._inbox: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._clients: dict[Order, Client] = {}
        self._thread = threading.Thread(target=self._run, name="models", daemon=True)
        self._thread.start()

    @property
    def rows(self) -> int:
        return self._pipeline.rows

    def submit(self, order: Order) -> None:
        self._inbox.put(order)

    def stop(self) -> None:
        self._inbox.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            while not self._inbox.empty() or not (self._clients or self.rows):
                if (order := self._inbox.get()) is None:
                    return
                self._attend(order, self._open)
            try:
                self._pipeline.step()
            except Exception as error:
                # Such as a lack of memory. The largest order is the likeliest cause, and the
                # others go on from where they were.
                if self._clients:
                    self._end(max(self._clients, key=self._size), error)
            for order in list(self._clients):
                self._attend(order, self._report)

    def _attend(self, order: Order, action: Callable[[Order], None]) -> None:
        try:
            action(order)
        except Exception as error:
            self._end(order, error)

    def _open(self, order: Order) -> None:
        self._clients[order] = client = self._pipeline.open(**order.options)
        order.unfinished = dict(enumerate(start(client) for start in order.texts))
        order.notify([])

    def _report(self, order: Order) -> None:
        if order.cancelled:
            self._pipeline.close(self._clients.pop(order))
            return
        count = _WATCHED_TEXTS if self._clients[order].is_busy else None
        read = [Update(at, *reader()) for at, reader in islice(order.unfinished.items(), count)]
        if updates := [update for update in read if update.fresh or update.result]:
            order.notify(updates)
        for update in updates:
            if update.result:
                del order.unfinished[update.position]
        if not order.unfinished:
            self._end(order, None)

    def _end(self, order: Order, event: Event) -> None:
        if client := self._clients.pop(order, None):
            self._pipeline.close(client)
        order.notify(event)

    def _size(self, order: Order) -> int:
        requests = (sentence.request for sentence in self._clients[order].running)
        return sum(len(each.source) + len(each.tokens) for each in requests if each)
