"""Feeds the sentences of many texts through one batch, and puts the texts together again."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from t5spec.checkpoint.load import describe_model
from t5spec.decoding.batch import Batch
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.ordered import in_order
from t5spec.decoding.prompts import Prompt
from t5spec.decoding.request import Request
from t5spec.errors import OptionError
from t5spec.text.attempts.attempt import Brief
from t5spec.text.attempts.frames import frames_labels
from t5spec.text.attempts.sentence import Sentence
from t5spec.text.checks.doubts import quoted
from t5spec.text.checks.judge import thresholds_for
from t5spec.text.languages.tasks import Task
from t5spec.text.pending import PendingText
from t5spec.text.pieces import Piece
from t5spec.text.prepare.preparing import Prepared
from t5spec.text.prepare.spans import Segment
from t5spec.text.translation import Translation

_REMEMBERED_SENTENCES = 2048

Label = TypeVar("Label")


class Client:
    """Texts with one set of options, which the scheduler treats as one caller's.

    A repeated sentence is translated once.
    """

    def __init__(self, decoder: SpeculativeDecoder, batch: Batch, options: dict[str, Any]) -> None:
        self._batch, self._batch_size = batch, decoder.limits.batch_size
        self._options = batch.checked(**options)
        # Sampling, leniency and constraints lower the log-probabilities on purpose.
        is_likeliest = not self._options.draft_shapes_text and not self._options.constrains
        model = describe_model(decoder.model)
        self._thresholds = thresholds_for(model) if is_likeliest else None
        self._frames_labels = frames_labels(model, self._options)
        self.waiting: deque[Sentence] = deque()
        self.running: list[Sentence] = []
        self._seen: OrderedDict[tuple[Task, Segment], Sentence] = OrderedDict()
        self._count = 0
        self.n_likeliest = 0  # as a request has it

    @property
    def is_busy(self) -> bool:
        return bool(self.waiting or self.running)

    def add(self, text: Prepared) -> PendingText:
        self._count += sum(isinstance(part, Segment) for part in text.parts)
        if self._options.output_prefix and self._count > 1:
            raise OptionError("`output_prefix` can begin only one sentence; give one at a time")
        parts: list[str | Sentence] = []
        own = []
        for part in text.parts:
            if isinstance(part, str):
                parts.append(part)
                continue
            if (key := (text.task, part)) not in self._seen:
                self._seen[key] = Sentence(part, self._brief(text, part))
                own.append(self._seen[key])
            self._seen.move_to_end(key)
            parts.append(self._seen[key])
        self.waiting += own
        return PendingText(parts, own, text.warnings, text.wraps)

    def start_longest_first(self) -> None:
        """So that no long sentence runs on alone at the end."""
        self.waiting = deque(sorted(self.waiting, key=lambda each: -len(each.segment.text)))

    def feed(self) -> None:
        """Give the batch as many sentences as it could run."""
        while self.waiting and len(self.running) < self._batch_size:
            self.running.append(sentence := self.waiting.popleft())
            sentence.start(self._submit)

    def update(self) -> None:
        for sentence in self.running:
            sentence.update()
            if not sentence.request and not sentence.is_done:
                self.waiting.appendleft(sentence)
        self.running = [sentence for sentence in self.running if sentence.request]
        while len(self._seen) > _REMEMBERED_SENTENCES:
            self._seen.popitem(last=False)

    def _submit(self, prompt: Prompt, **changes: Any) -> Request:
        source, options = self._batch.encode(prompt), self._options.but(**changes)
        request = self._batch.enqueue(source, options, client=self)
        request.n_likeliest = self.n_likeliest
        return request

    def _brief(self, text: Prepared, sentence: Segment) -> Brief:
        return Brief(
            text.task,
            text.alphabet,
            quoted(sentence.text),
            self._prefix(text),
            self._thresholds,
            keeps_beams=self._options.num_alternatives > 0,
            frames_labels=self._frames_labels and text.task.source == "en",
            tokens=text.tokens,
        )

    def _prefix(self, text: Prepared) -> str:
        """What the one sentence is to begin with: without any bullet or tag that stands before."""
        prefix, first = self._options.output_prefix, text.parts[0]
        words = prefix if isinstance(prefix, str) else text.alphabet.tokenizer.decode(prefix)
        return words.removeprefix(first if isinstance(first, str) else "").strip()


class Pipeline:
    """Use it from one thread at a time. A `shared` one keeps room for clients that come later."""

    def __init__(self, decoder: SpeculativeDecoder, *, shared: bool = False) -> None:
        self._batch = Batch(decoder.engine, decoder.options, shared=shared)
        self._decoder = decoder
        self._clients: list[Client] = []

    @property
    def rows(self) -> int:
        return len(self._batch)

    def open(self, **options: Any) -> Client:
        self._clients.append(client := Client(self._decoder, self._batch, options))
        return client

    def close(self, client: Client) -> None:
        """Its sentences leave the batch at the next step."""
        self._clients.remove(client)
        for sentence in client.running:
            if sentence.request:
                sentence.request.cancel()

    def step(self) -> None:
        for client in self._clients:
            client.feed()
        self._batch.short_step()
        for client in self._clients:
            client.update()

    def translations(
        self,
        pendings: Iterable[tuple[Label, PendingText | None]],
        is_ready: Callable[[], bool] = lambda: True,
    ) -> Iterator[tuple[Label, Translation | None]]:
        """In order. `pendings` may add them as it goes; `is_ready` says that it wouldn't block."""

        def wants_more() -> bool:
            return sum(len(each.waiting) for each in self._clients) < size and is_ready()

        size = self._decoder.limits.batch_size
        done = in_order(iter(pendings), self.step, _is_done, wants_more, size)
        return ((label, pending.translation() if pending else None) for label, pending in done)

    def pieces(self, pending: PendingText) -> Iterator[Piece]:
        """As they are settled. Nothing runs ahead of the reader."""
        yield from pending.read()
        while not pending.is_done:
            self.step()
            yield from pending.read()


def _is_done(labelled: tuple[object, PendingText | None]) -> bool:
    return labelled[1] is None or labelled[1].is_done
