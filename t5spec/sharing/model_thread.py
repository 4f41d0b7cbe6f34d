"""The one thread that runs the models. Orders join its batch between steps."""

import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from t5spec.text.pipeline import Client, Pipeline
from t5spec.translator import Translator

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


Start = Callable[[Client], Reader]  # it gives a text's sentences to the client


@dataclass(eq=False)
class Order:
    texts: Sequence[tuple[Translator, Start]]  # each with the model that is to translate it
    options: Mapping[str, Any]
    notify: Callable[[Event], object] = lambda event: None
    cancelled: bool = False  # any thread may set it
    unfinished: dict[int, Reader] = field(default_factory=dict)


class ModelThread:
    """Several models take turns, a step each, since each would use all the cores."""

    def __init__(self, translators: Sequence[Translator]) -> None:
        self._pipelines = {
            translator: Pipeline(translator.decoder, shared=True) for translator in translators
        }
        self._inbox: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._clients: dict[Order, dict[Translator, Client]] = {}
        self._thread = threading.Thread(target=self._run, name="models", daemon=True)
        self._thread.start()

    @property
    def rows(self) -> int:
        return sum(pipeline.rows for pipeline in self._pipelines.values())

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
            for translator in self._pipelines:
                self._step(translator)
            for order in list(self._clients):
                self._attend(order, self._report)

    def _step(self, translator: Translator) -> None:
        try:
            self._pipelines[translator].step()
        except Exception as error:
            # Such as a lack of memory. The largest order is the likeliest cause, and the
            # others go on from where they were.
            sizes = {
                order: _size(own[translator])
                for order, own in self._clients.items()
                if translator in own
            }
            if sizes:
                self._end(max(sizes, key=sizes.__getitem__), error)

    def _attend(self, order: Order, action: Callable[[Order], None]) -> None:
        try:
            action(order)
        except Exception as error:
            self._end(order, error)

    def _open(self, order: Order) -> None:
        clients = self._clients[order] = {}
        for translator in {translator for translator, _ in order.texts} or islice(
            self._pipelines, 1
        ):
            clients[translator] = self._pipelines[translator].open(
                **order.options
            )  # which checks the options
        order.unfinished = dict(
            enumerate(start(clients[translator]) for translator, start in order.texts)
        )
        order.notify([])

    def _report(self, order: Order) -> None:
        if order.cancelled:
            self._close(order)
            return
        is_busy = any(client.is_busy for client in self._clients[order].values())
        count = _WATCHED_TEXTS if is_busy else None
        read = [Update(at, *reader()) for at, reader in islice(order.unfinished.items(), count)]
        if updates := [update for update in read if update.fresh or update.result]:
            order.notify(updates)
        for update in updates:
            if update.result:
                del order.unfinished[update.position]
        if not order.unfinished:
            self._end(order, None)

    def _end(self, order: Order, event: Event) -> None:
        self._close(order)
        order.notify(event)

    def _close(self, order: Order) -> None:
        for translator, client in self._clients.pop(order, {}).items():
            self._pipelines[translator].close(client)


def _size(client: Client) -> int:
    requests = (sentence.request for sentence in client.running)
    return sum(len(each.source) + len(each.tokens) for each in requests if each)
