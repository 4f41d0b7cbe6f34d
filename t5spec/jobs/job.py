"""Translates a source into one language: to a stream, or in a way that survives a kill."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from t5spec.decoding.results import Stats
from t5spec.errors import T5SpecError, naming
from t5spec.formats.opening import Input
from t5spec.formats.registry import FORMATS
from t5spec.formats.textfile import UnwritableError
from t5spec.jobs.observer import Observer
from t5spec.jobs.resuming import format1
from t5spec.jobs.resuming.journal import (
    STAGING,
    Entry,
    Journal,
    journals_in,
    work_folder,
)
from t5spec.jobs.review import Review
from t5spec.jobs.shared_context import SharedContext
from t5spec.jobs.sources import Source
from t5spec.jobs.updating.keeper import Keeper, Mode
from t5spec.jobs.workers import Item, Workers
from t5spec.text.languages.tasks import Task
from t5spec.text.translation import Translation

_BY_ROWS = (
    "txt",
    "dataset",
    *(name for name, each in FORMATS.items() if each.is_table),
)  # whose places need no file's name


class Job:
    """With `as_json`, it writes an object for each text in place of the input's format."""

    def __init__(
        self,
        source: Source,
        output: Path | BinaryIO,
        task: Task,
        workers: Workers,
        observer: Observer,
        review: Review,
        *,
        as_json: bool = False,
        mode: Mode = Mode.REPLACE,
    ) -> None:
        self._source, self._task, self._workers = source, task, workers
        self._output = output.resolve() if isinstance(output, Path) else output
        self._observer, self._review, self._as_json = observer, review, as_json
        self.failures: list[T5SpecError] = []  # of a folder's files, which stop no other
        self._count: int | None = 0
        named = output if isinstance(output, Path) and not as_json else None
        self._parts = source.parts(task, named)
        self._parser = "folder" if source.is_folder else ""
        self._inherited: Iterable[Entry] = ()
        self._copied, self._mode, self._keeper = source.copied, mode, None
        if named and source.is_updatable:
            self._keeper = Keeper(source, named, task.target, mode, observer.remark)
        if (
            isinstance(self._output, Path)
            and mode is Mode.REPLACE
            and (old := format1.unfinished(source, task, workers, self._output, named))
        ):
            (self._parts, self._inherited), self._parser = old, "format 1"

    def check(self, check_text: Callable[[str, Task], None]) -> None:
        """Counts the texts, and finds any fault in the input before a model has to load."""
        count, keeper = 0, self._keeper
        for name, open_part in list(self._parts.items()):
            with self._failing_alone(name):
                if not (revised := keeper.revising(name, open_part) if keeper else open_part):
                    del self._parts[name]
                    continue
                self._parts[name] = revised
                input, own = revised(), 0
                self._parser = self._parser or input.kind
                if input.is_pipe:
                    self._count = None
                    return
                for record in input.records():
                    with naming(f"{input.file.name}, {record.place}"):
                        check_text(record.words, self._task)
                    own += record.text is not None
                count += own
        self._count, self._copied = count, []
        for name in self._source.copied:
            with self._failing_alone(name):
                if not keeper or keeper.needs_copying(name):
                    self._copied.append(name)

    def run(self) -> None:
        output, keeper = self._output, self._keeper
        if keeper:
            keeper.remark_on_outputs()
        is_idle = keeper and self._mode is Mode.UPDATE and not (self._parts or self._copied)
        if not isinstance(output, Path):
            self._observer.started(self._count)
            for _, input, items in self._translated(None):
                self._write(input, output, _flushing(items, output))
            self._review.write()
        elif not (self._mode is Mode.CHECK or (keeper and is_idle and keeper.is_settled)):
            self._run_to_path(output)
        self._observer.ended(self._review)
        if keeper and self._mode is not Mode.REPLACE:
            self._observer.tallied(keeper.tally)

    def _run_to_path(self, output: Path) -> None:
        """The output appears whole or not at all, and a later run takes up an unfinished one."""
        identity = self._workers.identity(self._task) if self._count else {}
        identity |= {"parser": self._parser}
        settle = self._keeper.settle if self._keeper else lambda: None
        with work_folder(output, settle) as folder, closing(Journal(folder, identity)) as journal:
            self._resume(journal)
            staging = folder / STAGING
            for name, input, items in self._translated(journal):
                with self._failing_alone(name, UnwritableError):
                    self._stage(input, staging / name, items)
                    self._note_staged(name, staging, input)
            for name in self._copied:
                with self._failing_alone(name):
                    self._source.copy(name, staging)
                    self._note_staged(name, staging)
            self._publish(staging, output)
            for path in [] if self.failures else journals_in(folder):
                path.unlink()

    def _note_staged(self, name: Path, staging: Path, input: Input | None = None) -> None:
        if self._keeper:
            self._keeper.note_staged(name, staging / name, input)

    def _publish(self, staging: Path, output: Path) -> None:
        """A person's words are shown and stored before they leave the output."""
        if keeper := self._keeper:
            keeper.prepare(staging)
            for path, change in keeper.changes():
                self._review.add_change(place := f"{path}, {change.place}".rstrip(", "), change)
                self._observer.revised(place, change)
        if self._mode is Mode.REPLACE or staging.exists() or self._review.count:
            self._review.write()
        if staging.exists():  # or every file failed, or was current
            self._source.publish(staging, output)

    def _stage(self, input: Input, path: Path, items: Iterable[Item]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("wb") as out:
                self._write(input, out, items)
                out.flush()
                os.fsync(out.fileno())
        except UnwritableError:
            path.unlink()
            raise
        input.check_unchanged()

    def _resume(self, journal: Journal) -> None:
        texts = (i.record.text for i in self._items(None) if i.record and i.record.text is not None)
        for entry, text in zip(self._inherited, texts, strict=False):
            journal.adopt(text, entry)
        done = sum(bool(item.entry) for item in self._items(journal)) if journal.count else 0
        has_changed = done < journal.count or (journal.has_others and not done)
        self._observer.started(self._count, done, has_changed)

    def _items(self, journal: Journal | None) -> Iterator[Item]:
        for name, open_part in list(self._parts.items()):
            yield Item(name, input := open_part())
            shared = SharedContext(name, input, self._task)
            for record in input.records():
                context, entry = shared.enter(record), None
                if journal and record.text is not None:
                    entry = journal.find(record.text, context.digest)
                entry = None if self._is_corrected(entry) else entry
                yield Item(name, input, record, entry, shared, context)

    def _is_corrected(self, entry: Entry | None) -> bool:
        """Whether the memory has come to say otherwise since the entry was made."""
        if not (entry and (memory := self._task.memory)):
            return False
        for sentence in entry.get("sentences", ()):
            known = memory.recall(
                sentence["source"], only_peoples=sentence.get("in_context", False)
            )
            # Only what the model had no part in is certain, so that may be from a deleted row.
            if known != sentence["text"] and (known or sentence["confidence"] == 1):
                return True
        return False

    def _translated(self, journal: Journal | None) -> Iterator[tuple[Path, Input, Iterator[Item]]]:
        """One stream for all files, so that small ones share a batch."""
        is_pipe = self._count is None
        items = (item for item in self._items(journal))
        if self._count != 0:  # or no model has to load
            items = self._workers.translated(
                lambda: self._items(journal), self._task, is_pipe=is_pipe
            )
        with closing(items):
            for name, own in groupby((self._noted(i, journal) for i in items), lambda i: i.part):
                yield name, next(own).input, own  # noqa: B031 (its first item only opens it)

    def _noted(self, item: Item, journal: Journal | None) -> Item:
        record, entry = item.record, item.entry
        if not (record and record.text is not None and entry):
            return item
        if journal and item.stats is not None:
            journal.append(record.text, entry | {"context": item.context.digest})
        if memory := self._task.memory:
            memory.learn(entry.get("sentences", ()))
        is_named = self._source.is_folder or item.input.kind not in _BY_ROWS
        place = f"{item.input.file.name}, {record.place}" if is_named else record.place
        self._review.add(place, record.words, entry)
        self._observer.finished(place, entry, item.stats)
        return item

    def _write(self, input: Input, out: BinaryIO, items: Iterable[Item]) -> None:
        if not self._as_json:
            texts = ((i.record, i.entry["text"] if i.entry else None) for i in items if i.record)
            input.contents.write(out, texts)
            return
        entries: Iterator[Entry] = filter(None, (item.entry for item in items))
        if input.kind == "txt" and self._task.paragraphs == "auto":
            entries = (each for entry in entries for each in _by_lines(entry))
        for entry in entries:
            out.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())

    @contextmanager
    def _failing_alone(self, name: Path, kind: type[T5SpecError] = T5SpecError) -> Iterator[None]:
        try:
            yield
        except kind as error:
            if not self._source.skips_bad_files:
                raise
            self._parts.pop(name, None)
            if name.name not in str(error):
                error.args = (f"{name}: {error}",)
            self.failures.append(error)
            self._observer.failed(error)


def _by_lines(entry: Entry) -> Iterator[Entry]:
    """Of lines that were translated together, the first has the warnings and the statistics."""
    first, *others = entry["text"].split("\n")
    yield entry | {"text": first}
    for line in others:
        yield Translation(line, [], Stats(), [], "stop").as_dict() | {
            name: entry[name] for name in ("confidence", "backend") if name in entry
        }


def _flushing(items: Iterator[Item], out: BinaryIO) -> Iterator[Item]:
    for item in items:
        yield item
        out.flush()
