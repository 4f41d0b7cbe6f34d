"""Who translates a job's texts: this process, or in `cluster/`, Ray's workers."""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.results import Stats
from t5spec.errors import naming
from t5spec.formats.base import Record
from t5spec.formats.opening import Input
from t5spec.formats.pipe import ReadAhead
from t5spec.jobs.resuming.identity import MARKS, Marks, job_identity
from t5spec.jobs.resuming.journal import Entry
from t5spec.jobs.shared_context import RecordContext, SharedContext
from t5spec.text.languages.tasks import Task
from t5spec.text.pending import PendingText
from t5spec.text.pipeline import Pipeline
from t5spec.text.prepare.preparing import Prepared
from t5spec.text.translation import Translation


class Item(NamedTuple):
    """A record on its way through a job. Each input begins with an empty one."""

    part: Path  # the name of its output
    input: Input
    record: Record | None = None
    entry: Entry | None = None
    shared: SharedContext | None = None
    context: RecordContext = RecordContext()
    stats: Stats | None = None  # None unless this run translated it

    @property
    def is_wanted(self) -> bool:
        return bool(self.record and self.record.text is not None and not self.entry)

    def prepared(self, decoder: SpeculativeDecoder) -> Prepared | None:
        """None unless it `is_wanted`. Call it on all items, in order."""
        if self.entry and self.shared:
            self.shared.recall(self.entry)
        if self.entry or not (self.record and self.shared) or self.record.text is None:
            return None
        with naming(f"{self.input.file.name}, {self.record.place}"):
            return self.shared.prepared(self.record.text, self.context, decoder.engine.vocabulary)

    def with_translation(self, done: Translation | None, decoder: SpeculativeDecoder) -> "Item":
        if not done:
            return self
        entry = done.as_dict() | {"backend": decoder.model.backend}
        return self._replace(entry=entry, stats=done.stats)


class Workers(Protocol):
    def identity(self, task: Task, marks: Marks = MARKS) -> dict[str, Any]: ...

    def translated(
        self, items: Callable[[], Iterator[Item]], task: Task, *, is_pipe: bool
    ) -> Generator[Item, None, None]:
        """In order, with an entry for each that `is_wanted`. A pipe's `items` come only once."""


class OwnWorkers:
    """`decoder` is called only once the input has been checked."""

    def __init__(self, decoder: Callable[[], SpeculativeDecoder], options: dict[str, Any]) -> None:
        self._decoder, self._options = decoder, options

    def identity(self, task: Task, marks: Marks = MARKS) -> dict[str, Any]:
        decoder, mark = self._decoder(), marks.loaded
        settings = decoder.options.but(**self._options), decoder.limits.max_kv_size
        return job_identity(task, *settings, mark(decoder.model), mark(decoder.draft_model))

    def translated(
        self, items: Callable[[], Iterator[Item]], task: Task, *, is_pipe: bool
    ) -> Generator[Item, None, None]:
        decoder = self._decoder()
        client = (pipeline := Pipeline(decoder)).open(**self._options)

        def pending(item: Item) -> PendingText | None:
            return client.add(text) if (text := item.prepared(decoder)) else None

        pipe = ReadAhead(items()) if is_pipe else None
        pendings = ((item, pending(item)) for item in pipe or items())
        for item, done in pipeline.translations(pendings, pipe.is_ready if pipe else lambda: True):
            yield item.with_translation(done, decoder)
