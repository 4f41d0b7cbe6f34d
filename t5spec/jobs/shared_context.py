"""The context that the texts of one input share: people's translations, and a form of address."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from t5spec.decoding.prompts import Vocabulary
from t5spec.formats.base import Author, Bilingual, Record
from t5spec.formats.opening import Input
from t5spec.formats.revisable import Keyed, Outlined
from t5spec.jobs.resuming.journal import Entry
from t5spec.jobs.updating.revision import Revision
from t5spec.text.checks.formality import own_form
from t5spec.text.context.examples import Examples
from t5spec.text.context.occurrence import Address
from t5spec.text.languages.tasks import Task
from t5spec.text.prepare.preparing import Prepared, prepare

_LONGEST_RUN = 20  # lines of plain text with no blank one; more make a corpus, and no letter


class SharedContext:
    """A document or a catalogue keeps to one form. A row, a cue or a corpus's line has its own."""

    def __init__(self, name: Path, input: Input, task: Task) -> None:
        self._name, self._input, self._task = name, input, task
        is_whole = isinstance(input.contents, Outlined | Keyed | Revision)
        self._is_one_text = is_whole and input.kind not in ("srt", "vtt", "workbook")
        self._is_one_text &= task.uses_context and task.paragraphs is not False
        self._run = 0

    def enter(self, record: Record) -> str:
        """Takes each record in order. Returns a digest of the context that it is translated in."""
        if self._input.kind == "txt":
            self._run = self._run + 1 if record.words.strip() else 0
            self._is_one_text &= self._run <= _LONGEST_RUN
        context = str(self._name) if self._is_one_text else [each.text for each in record.before]
        return hashlib.sha256(repr(context).encode()).hexdigest()[:8] if context else ""

    def prepared(self, record: Record, context: str, vocabulary: Vocabulary) -> Prepared:
        assert record.text is not None
        task, address = self._shared
        text = prepare(record.text, task, vocabulary, record.before)
        return text._replace(address=address if context and not record.before else None)

    def recall(self, entry: Entry) -> None:
        """Takes the form that an earlier run gave to the input's first texts."""
        address = self._shared[1]
        if not (address.form or address.last):
            pairs = ((each["source"], each["text"]) for each in entry.get("sentences", ()))
            address.form = next(self._forms(pairs), None)

    @cached_property
    def _shared(self) -> tuple[Task, Address]:
        task, contents = self._task, self._input.contents
        if not (task.uses_context and isinstance(contents, Bilingual)):
            return task, Address()
        pairs = [pair for pair in contents.pairs() if pair.source and pair.text]
        peoples = {pair.source: pair.text for pair in pairs if pair.author is Author.PERSON}
        forms = Counter(self._forms(peoples.items()))
        forms = forms or Counter(self._forms((pair.source, pair.text) for pair in pairs))
        if peoples:
            remembered = task.examples.pairs if task.examples else {}
            task = replace(task, examples=Examples({**remembered, **peoples}))
        return task, Address(max(forms, key=forms.__getitem__, default=None))

    def _forms(self, pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
        forms = (own_form(*pair, self._task.source, self._task.target) for pair in pairs)
        return filter(None, forms)
