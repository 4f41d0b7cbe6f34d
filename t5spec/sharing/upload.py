"""Translates an uploaded file in a thread of its own. Its texts join the models' shared batch."""

import queue
import re
import shutil
from collections.abc import Callable, Generator, Iterator
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from t5spec.decoding.results import Stats
from t5spec.errors import T5SpecError
from t5spec.formats.base import ColumnError, FileOptions, Record
from t5spec.jobs.observer import Recorder
from t5spec.jobs.resuming.journal import Entry
from t5spec.jobs.sources import Source
from t5spec.jobs.workers import Item
from t5spec.server.forms import ONE_OR_MORE, Fields, Name, Switch
from t5spec.server.libretranslate.texts import PairForm
from t5spec.server.refusals import Refusal
from t5spec.server.service import Service
from t5spec.sharing.model_thread import Event, Order
from t5spec.text.languages.tasks import Task
from t5spec.text.translation import Translation

MAX_FILE_BYTES = 10_000_000
MAX_FILE_CHARACTERS = 1_000_000
MAX_FILE_TEXTS = 100_000
_TEXTS_AT_ONCE = 256
_MOST_WARNINGS = 200


class FileForm(PairForm):
    format: Annotated[Name, BeforeValidator(lambda name: None if name == "text" else name)] = None
    column: Name = None
    columns: Annotated[
        list[str] | None,
        ONE_OR_MORE,
        Field(description="a column's name, given once for each column"),
    ] = None
    output_column: Name = None
    sheet: Name = None
    delimiter: Name = None
    no_header: Switch = None
    encoding: Name = None
    output_encoding: Name = None


class FileJob(Recorder):
    """It is both the job's observer and its workers. `tell` hears of its progress."""

    def __init__(self, service: Service, form: FileForm, tell: Callable[[Fields], object]) -> None:
        super().__init__(shows_progress=False)
        self._service, self._form, self._tell = service, form, tell
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._total, self._confidence = 0, 1.0

    def cancel(self) -> None:
        """Any thread may call this."""
        self._events.put(ClientDisconnect())

    def run(self, upload: UploadFile, folder: Path) -> tuple[Path, Fields]:
        """Returns the translation, which is all that is left in `folder`, and facts about it."""
        path = folder / "upload" / _safe_name(upload.filename or "")
        path.parent.mkdir()
        try:
            with path.open("wb") as copy:
                shutil.copyfileobj(upload.file, copy)
            output = self._translate(path, folder)
        except T5SpecError as error:
            columns = list(error.names)[:200] if isinstance(error, ColumnError) else []
            raise Refusal(400, _without_folders(str(error), path), columns=columns) from None
        finally:
            shutil.rmtree(path.parent, ignore_errors=True)
        warnings = [_without_folders(each, path) for each in self.result.warnings[:_MOST_WARNINGS]]
        facts = {"confidence": self._confidence, "n_doubtful": self.result.n_doubtful}
        return output, facts | ({"warnings": warnings} if warnings else {})

    def started(self, total: int | None, done: int = 0, changed: bool = False) -> None:
        super().started(total, done, changed)
        self._total = total or 0
        self._tell({"done": done, "total": self._total})

    def finished(self, place: str, entry: Entry, stats: Stats | None) -> None:
        super().finished(place, entry, stats)
        self._confidence = min(self._confidence, entry["confidence"])
        self._tell({"done": self.result.n_texts, "total": self._total})

    def identity(self, task: Task, marks: object = None) -> dict[str, Any]:
        return {}  # nothing resumes it

    def translated(
        self, items: Callable[[], Iterator[Item]], task: Task, *, is_pipe: bool
    ) -> Generator[Item, None, None]:
        decoder, rest = self._service.translator.decoder, items()
        while group := [(i, i.prepared(task, decoder)) for i in islice(rest, _TEXTS_AT_ONCE)]:
            order = Order([text for _, text in group if text], self._form.options)
            translations = self._translations(order)
            try:
                for item, text in group:
                    yield item.with_translation(next(translations) if text else None, decoder)
            finally:
                order.cancelled = True

    def _translations(self, order: Order) -> Iterator[Translation]:
        order.notify = self._events.put
        self._service.models.submit(order)
        ended: dict[int, Translation] = {}
        for position in range(len(order.texts)):
            while position not in ended:
                if isinstance(event := self._events.get(), Exception):
                    raise event
                ended |= {update.position: update.result for update in event or ()}
            yield ended.pop(position)

    def _translate(self, path: Path, folder: Path) -> Path:
        service, form = self._service, self._form
        options = FileOptions(**form.given(*(field.name for field in fields(FileOptions))))
        source = Source(path, options, self.remark)
        is_auto = form.source == "auto"
        origin = service.sources_for(form.target)[0] if is_auto else form.source
        task = service.task(form.target, origin, form)
        suffix = ".po" if path.suffix.lower() == ".pot" else path.suffix
        output = folder / f"{path.stem}.{task.target}{suffix}"
        records = _within_limits(source.parts(task, output)[Path()]().records(), path.name)
        if is_auto:
            origin, _ = service.detected(form.target, (each.text or "" for each in records))
            task = service.task(form.target, origin, form)
        is_wanted = form.paragraphs != "auto" or any(record.is_run_on for record in records)
        task = replace(task, paragraphs=is_wanted and form.paragraphs)
        service.translator.translate_source(source, output, [task], self, workers=self)
        return output


def _within_limits(records: Iterator[Record], name: str) -> list[Record]:
    kept, size = [], 0
    for record in records:
        kept.append(record._replace(rest=None))
        size += len(record.words)
        if size > MAX_FILE_CHARACTERS or len(kept) > MAX_FILE_TEXTS:
            raise T5SpecError(
                f"{name} has more than {MAX_FILE_CHARACTERS:,} characters or {MAX_FILE_TEXTS:,} "
                "texts to translate; split it"
            )
    return kept


def _safe_name(given: str) -> str:
    """Without any folder, and short enough for a file system in any script."""
    name = Path(re.sub(r"[^\w .,()+@-]", "_", re.split(r"[/\\]", given)[-1]).strip(" .") or "file")
    return name.stem[:40] + name.suffix[:10]


def _without_folders(message: str, upload: Path) -> str:
    return message.replace(f"{upload.parent}/", "").replace(f"{upload.parent.parent}/", "")
