"""Feeds the sentences of many texts through one batch, and puts the texts together again."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import regex

from t5spec.decoding.batch import Batch
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.prompts import check_text
from t5spec.decoding.results import FinishReason, Stats
from t5spec.errors import T5SpecError
from t5spec.text.languages import Task
from t5spec.text.letters import letters_for, native_letters
from t5spec.text.pieces import Piece, joined
from t5spec.text.sentence import Sentence, Tools
from t5spec.text.spans import find_spans, plain
from t5spec.text.splitting import Source, split_text, unwrapped

MAX_TEXT_CHARACTERS = 1_000_000
_REMEMBERED_SENTENCES = 2048
_OTHER_LETTER = regex.compile(r"[^\P{L}\p{Latin}]")
_OTHER_SCRIPT = regex.compile(rf"(?:{_OTHER_LETTER.pattern}\W{{0,2}}){{12}}")


@dataclass(frozen=True)
class Translation:
    text: str
    warnings: list[str]
    stats: Stats  # of the work done for it, which leaves out sentences that were seen before
    tokens: list[int]  # what the model wrote, sentence after sentence
    finish_reason: FinishReason  # "length" if any sentence reached its limit

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"stats": self.stats.as_dict()}


def check_size(text: str, what: str = "the text") -> None:
    check_text(text, what)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise T5SpecError(f"{what} is longer than {MAX_TEXT_CHARACTERS:,} characters; split it")


class Document:
    """One text: its sentences, and what lies between them."""

    def __init__(self, parts: list[str | Sentence], own: list[Sentence], notes: list[str]) -> None:
        self._parts = parts
        self._own = own
        self._notes = notes
        self._unfinished = [part for part in parts if isinstance(part, Sentence)]
        self._read_parts = self._read_pieces = 0

    def read(self) -> list[Piece]:
        """What has been settled since the last call. All calls together give the whole text."""
        fresh: list[Piece] = []
        while self._read_parts < len(self._parts):
            part = self._parts[self._read_parts]
            pieces = [Piece(part)] if isinstance(part, str) else part.settled()
            fresh += pieces[self._read_pieces :]
            self._read_pieces = len(pieces)
            if isinstance(part, Sentence) and not part.outcome:
                break
            self._read_parts, self._read_pieces = self._read_parts + 1, 0
        return fresh

    @property
    def is_done(self) -> bool:
        while self._unfinished and self._unfinished[-1].outcome:
            self._unfinished.pop()
        return not self._unfinished

    def translation(self) -> Translation:
        """Call it once `is_done`."""
        texts = (p if isinstance(p, str) else joined(p.settled()) for p in self._parts)
        outcomes = [p.outcome for p in self._parts if isinstance(p, Sentence) and p.outcome]
        warnings = [warning for outcome in outcomes for warning in outcome.warnings]
        return Translation(
            "".join(texts),
            list(dict.fromkeys(self._notes + warnings)),
            Stats.total(sentence.stats for sentence in self._own),
            [token for outcome in outcomes for token in outcome.tokens],
            "length" if any(outcome.was_cut for outcome in outcomes) else "stop",
        )


class Job:
    """Texts with one task and one set of options. A repeated sentence is translated once."""

    def __init__(self, batch: Batch, tools: Tools, options: dict[str, Any]) -> None:
        batch.checked(**options)
        self.waiting: deque[Sentence] = deque()
        self.running: list[Sentence] = []
        self._batch = batch
        self._tools = tools
        self._options = options
        self._seen: OrderedDict[Source, Sentence] = OrderedDict()

    def add(self, text: str) -> Document:
        check_size(text)
        parts: list[str | Sentence] = []
        own, notes = [], []
        for part in self._split(text):
            if isinstance(part, str):
                parts += [part] if part else []
                if not part.isascii() and _OTHER_SCRIPT.search(part):
                    notes = ["text in a script that the model can't read is left as it was"]
                continue
            if part not in self._seen:
                self._seen[part] = Sentence(part, self._tools)
                own.append(self._seen[part])
            self._seen.move_to_end(part)
            parts.append(self._seen[part])
        self.waiting += own
        return Document(parts, own, notes)

    def _split(self, text: str) -> list[str | Source]:
        task, carries = self._tools.task, self._tools.carries
        if not task.raw:
            text = plain(text)
            if task.paragraphs:
                text = unwrapped(text, find_spans(text, carries))
            return list(split_text(text, find_spans(text, carries), task.source))
        if not text.strip():
            return [text]
        self._batch.encode(task.prefix + text)  # refuses a long one now, and not amid others
        return [Source(text)]

    def start_longest_first(self) -> None:
        """So that no long sentence runs on alone at the end."""
        self.waiting = deque(sorted(self.waiting, key=lambda each: -len(each.source.text)))

    def start_next(self) -> None:
        sentence = self.waiting.popleft()
        sentence.start(lambda prompt: self._batch.add(prompt, **self._options))
        self.running.append(sentence)

    def update(self) -> None:
        for sentence in self.running:
            sentence.update()
            if not sentence.request and not sentence.outcome:
                self.waiting.appendleft(sentence)
        self.running = [sentence for sentence in self.running if sentence.request]
        while len(self._seen) > _REMEMBERED_SENTENCES:
            self._seen.popitem(last=False)


class Pipeline:
    """Use it from one thread at a time. One job leaves `spare_rows` of the batch to newcomers."""

    def __init__(self, decoder: SpeculativeDecoder, spare_rows: int = 0) -> None:
        self._decoder = decoder
        self._batch = decoder.batch()
        self._spare_rows = spare_rows
        self._jobs: list[Job] = []

    def open(self, task: Task, **options: Any) -> Job:
        self._jobs.append(job := Job(self._batch, self._tools(task), options))
        return job

    def close(self, job: Job) -> None:
        """Drop a job. Its rows leave the batch at the next step."""
        self._jobs.remove(job)
        for sentence in job.running:
            if sentence.request:
                sentence.request.cancel()

    @property
    def rows(self) -> int:
        return len(self._batch)

    def step(self) -> None:
        while jobs := [job for job in self._jobs if job.waiting]:
            job = min(jobs, key=lambda each: len(each.running))
            if self._batch.room <= (self._spare_rows if job.running else 0):
                break
            job.start_next()
        self._batch.step()
        for job in self._jobs:
            job.update()

    def stream(self, document: Document) -> Iterator[Piece]:
        """Step until `document` is done."""
        yield from document.read()
        while not document.is_done:
            self.step()
            yield from document.read()

    def _tools(self, task: Task) -> Tools:
        tokenizer = self._decoder.tokenizer

        def carries(character: str) -> bool:
            if not tokenizer.carries(character):
                # The model knows its source language's words, even with a gap for a letter.
                return character in native_letters(task.source)
            # T5 has a few small Cyrillic letters, but can't read Russian.
            return not _OTHER_LETTER.match(character) or tokenizer.carries(character.upper()[0])

        return Tools(task, tokenizer, carries, letters_for(task.target, tokenizer))
