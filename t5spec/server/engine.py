"""The one thread that runs the models. Requests join its batch between steps."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.text.languages import Task
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Document, Job, Pipeline, Translation


class Update(NamedTuple):
    """The next pieces of the text at `position`."""

    position: int
    pieces: list[Piece]


# An order's last event is its translations, or the error that ended it.
Event = Update | list[Translation] | Exception


@dataclass(eq=False)
class Order:
    texts: Sequence[tuple[Task, str]]
    options: dict[str, Any]
    streams: bool = False
    notify: Callable[[Event], object] = lambda event: None
    cancelled: bool = False  # any thread may set it
    jobs: dict[Task, Job] = field(default_factory=dict)
    documents: list[Document] = field(default_factory=list)


class Engine:
    def __init__(self, decoder: SpeculativeDecoder) -> None:
        self.decoder = decoder
        self._pipeline = self._new_pipeline()
        self._inbox: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._orders: list[Order] = []
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._thread.start()

    @property
    def rows(self) -> int:
        return self._pipeline.rows

    def submit(self, order: Order) -> None:
        self._inbox.put(order)

    def stop(self) -> None:
        self._inbox.put(None)
        self._thread.join()

    def _new_pipeline(self) -> Pipeline:
        # A long document leaves room, so that a short request starts at the next step.
        return Pipeline(self.decoder, spare_rows=self.decoder.limits.batch_size // 4)

    def _run(self) -> None:
        while True:
            while not self._inbox.empty() or not (self._orders or self.rows):
                if (order := self._inbox.get()) is None:
                    return
                self._open(order)
            try:
                for order in [order for order in self._orders if order.cancelled]:
                    self._close(order)
                self._pipeline.step()
                for order in list(self._orders):
                    self._report(order)
            except Exception as error:  # no request's fault, since each was checked on its way in
                for order in self._orders:
                    order.notify(
                        RuntimeError(type(error).__name__).with_traceback(error.__traceback__)
                    )
                self._orders, self._pipeline = [], self._new_pipeline()

    def _open(self, order: Order) -> None:
        self._orders.append(order)
        try:
            for task, text in order.texts:
                if task not in order.jobs:
                    order.jobs[task] = self._pipeline.open(task, **order.options)
                order.documents.append(order.jobs[task].add(text))
        except Exception as error:
            self._close(order)
            order.notify(error)
        else:
            if order.streams:
                order.notify(Update(0, []))  # tells that it was accepted

    def _report(self, order: Order) -> None:
        for position, document in enumerate(order.documents if order.streams else ()):
            if pieces := document.read():
                order.notify(Update(position, pieces))
        if not any(job.waiting or job.running for job in order.jobs.values()):
            self._close(order)
            order.notify([document.translation() for document in order.documents])

    def _close(self, order: Order) -> None:
        self._orders.remove(order)
        for job in order.jobs.values():
            self._pipeline.close(job)
