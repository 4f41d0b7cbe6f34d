"""The one thread that runs the models. Orders join its batch between steps."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from t5spec.text.document import Document
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Client
from t5spec.text.preparing import Prepared
from t5spec.text.translation import Translation
from t5spec.translator import Translator


class Update(NamedTuple):
    """The next pieces of the text at `position`."""

    position: int
    pieces: list[Piece]


# An order's last event is its translations, or the error that ended it.
Event = Update | list[Translation] | Exception


@dataclass(eq=False)
class Order:
    texts: Sequence[Prepared]
    options: dict[str, Any]
    streams: bool = False
    notify: Callable[[Event], object] = lambda event: None
    cancelled: bool = False  # any thread may set it
    documents: list[Document] = field(default_factory=list)


class ModelThread:
    def __init__(self, translator: Translator) -> None:
        self._pipeline = translator.pipeline(shared=True)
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
        order.documents = [client.add(text) for text in order.texts]
        if order.streams:
            order.notify(Update(0, []))  # tells that it was accepted

    def _report(self, order: Order) -> None:
        if order.cancelled:
            self._pipeline.close(self._clients.pop(order))
            return
        for position, document in enumerate(order.documents if order.streams else ()):
            if pieces := document.read():
                order.notify(Update(position, pieces))
        if not self._clients[order].is_busy:
            self._end(order, [document.translation() for document in order.documents])

    def _end(self, order: Order, event: Event) -> None:
        if client := self._clients.pop(order, None):
            self._pipeline.close(client)
        order.notify(event)

    def _size(self, order: Order) -> int:
        requests = (sentence.request for sentence in self._clients[order].running)
        return sum(len(each.source) + len(each.tokens) for each in requests if each)
