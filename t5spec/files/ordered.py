"""Translates an input's records in order, in constant memory."""

import queue
import threading
from collections import deque
from collections.abc import Iterator

from t5spec.decoding.decoder import LOOKAHEAD, SpeculativeDecoder
from t5spec.files.base import Record
from t5spec.text.languages import Task
from t5spec.text.pipeline import Document, Pipeline, Translation


def translate_records(
    decoder: SpeculativeDecoder, task: Task, records: Iterator[Record], *, is_pipe: bool
) -> Iterator[tuple[Record, Translation | None]]:
    pipeline, batch_size = Pipeline(decoder), decoder.limits.batch_size
    job = pipeline.open(task)
    feed = _PipeFeed(records) if is_pipe else None
    pending: deque[tuple[Record, Document | None]] = deque()
    failure: Exception | None = None
    while pending or not failure:
        while (
            not failure and len(job.waiting) < batch_size and len(pending) < LOOKAHEAD * batch_size
        ):
            try:
                if not (record := feed.take(wait=not pending) if feed else next(records)):
                    break
                pending.append((record, None if record.text is None else job.add(record.text)))
            except Exception as error:  # the records before a faulty one come first
                failure = error
        pipeline.step()
        while pending and (not (document := pending[0][1]) or document.is_done):
            yield pending.popleft()[0], document.translation() if document else None
    if not isinstance(failure, StopIteration):
        raise failure


class _PipeFeed:
    """Reads on a thread of its own, so that a silent pipe doesn't hold up finished lines."""

    def __init__(self, records: Iterator[Record]) -> None:
        self._queue: queue.Queue[Record | Exception] = queue.Queue(64)
        threading.Thread(target=self._read, args=[records], daemon=True).start()

    def take(self, *, wait: bool) -> Record | None:
        try:
            item = self._queue.get(wait)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def _read(self, records: Iterator[Record]) -> None:
        try:
            while True:
                self._queue.put(next(records))
        except Exception as error:  # StopIteration too
            self._queue.put(error)
