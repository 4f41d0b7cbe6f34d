"""Reads a pipe on a thread of its own, so that its silence doesn't hold up finished lines."""

import queue
import threading
from collections.abc import Iterator

from t5spec.files.base import Record


class ReadAhead(Iterator[Record]):
    def __init__(self, records: Iterator[Record]) -> None:
        self._queue: queue.Queue[Record | Exception] = queue.Queue(64)
        threading.Thread(target=self._read, args=[records], daemon=True).start()

    def is_ready(self) -> bool:
        return not self._queue.empty()

    def __next__(self) -> Record:
        if isinstance(item := self._queue.get(), Exception):
            raise item
        return item

    def _read(self, records: Iterator[Record]) -> None:
        try:
            while True:
                self._queue.put(next(records))
        except Exception as error:  # StopIteration too
            self._queue.put(error)
