"""One sentence on its way through the model: masked, watched, repaired, and if need be retried."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from t5spec.checkpoint.tokenizer import TextStream
from t5spec.decoding.drafting.proposer import UNUSED_DRAFT
from t5spec.decoding.request import Request, cut_warning
from t5spec.decoding.results import Chunk, Result, Stats
from t5spec.errors import T5SpecError
from t5spec.text.alphabet import Alphabet
from t5spec.text.languages import Task
from t5spec.text.loops import LoopWatch
from t5spec.text.markers import STYLES, Masked
from t5spec.text.pieces import GAP, Edit, Piece, edited, joined
from t5spec.text.spans import Segment

# A translation has about as many tokens as its source.
_SHORT_SHARE = 0.5
_SHORTEST_JUDGED = 8


class Outcome(NamedTuple):
    pieces: list[Piece]
    warnings: list[str]
    tokens: Sequence[int] = ()
    logprobs: Sequence[float] = ()
    score: float = 0.0
    was_cut: bool = False
    misplaced: int = 0
    alternatives: Sequence["Outcome"] = ()


class Sentence:
    """`start` it, then `update` it after each step. It may ask to be started again.

    Its translation begins with `prefix`, exactly as that is written.
    """

    def __init__(self, segment: Segment, task: Task, alphabet: Alphabet, prefix: str) -> None:
        self.segment = segment
        self.request: Request | None = None
        self.outcome: Outcome | None = None
        self.stats = Stats()
        self._task, self._alphabet, self._prefix = task, alphabet, prefix
        self._attempts: list[Outcome] = []

    def start(self, submit: Callable[..., Request]) -> None:
        with self._failing_alone():
            self._loop_end: int | None = None
            if self._task.raw:
                self.request = submit(self._task.prefix + self.segment.text)
                return
            self._masked = Masked(self.segment, len(self._attempts), self._alphabet)
            self._masked_prefix = self._masked.hide(self._prefix)
            prompt = self._task.prefix + self._masked.text
            self.request = submit(prompt, output_prefix=self._masked_prefix)
            skipped = len(self._alphabet.tokenizer.encode(self._task.prefix))
            self._source_tokens = self.request.source[skipped:]
            self._watch, self._watched = LoopWatch(self._source_tokens), len(self.request.forced)

    def update(self) -> None:
        """Afterwards it has a `request` if it runs on, and an `outcome` if it is done."""
        if not (request := self.request):
            return
        if not self._task.raw:
            self._stop_any_loop(request)
        if not (result := request.result):
            return
        self.request = None
        self.stats.add(result.stats)
        with self._failing_alone():
            others = [
                self._judge(request, each, self._chunks(each)) for each in result.alternatives
            ]
            outcome = self._judge(request, result, request.chunks[: self._loop_end])
            self._attempts.append(outcome._replace(alternatives=others))
            if not outcome.misplaced or len(self._attempts) == len(STYLES):
                self.outcome = min(self._attempts, key=lambda attempt: attempt.misplaced)
                self._attempts.clear()

    def settled(self) -> list[Piece]:
        """The start of the outcome's pieces, as far as nothing can change it any more."""
        if self.outcome:
            return self.outcome.pieces
        if not self.request or self.segment.spans:  # a span may need another attempt
            return []
        chunks = self.request.chunks[: self._loop_end]
        if self._task.raw:
            return _pieces(chunks)
        last_word = max((i for i, c in enumerate(chunks) if c.text.startswith(" ")), default=0)
        pieces = self._written(self.request, chunks[:last_word])
        return self._edited(pieces, self._repair(joined(pieces))[0])

    @contextmanager
    def _failing_alone(self) -> Iterator[None]:
        """A sentence that can't be translated takes no other with it."""
        try:
            yield
        except Exception as error:
            cause = str(error) if isinstance(error, T5SpecError) else f"{error!r:.80}"
            warning = f"{_opening(self.segment.text)} failed, and is left as it was: {cause}"
            if self.request:
                self.request.cancel()
            self.request, self.outcome = None, Outcome([Piece(self.segment.text)], [warning])

    def _stop_any_loop(self, request: Request) -> None:
        while self._loop_end is None and self._watched < len(request.tokens):
            self._watched += 1
            if self._watch.loops_at(request.tokens[self._watched - 1]):
                # The output ends here, however many more tokens its last step brought.
                self._loop_end = self._watched
                request.cancel()

    def _chunks(self, result: Result) -> list[Chunk]:
        text = TextStream(self._alphabet.tokenizer)
        scored = zip(result.tokens, result.logprobs, strict=True)
        return [Chunk(text.push(token), token, logprob, False) for token, logprob in scored]

    def _written(self, request: Request, chunks: Sequence[Chunk]) -> list[Piece]:
        """The output with its markers and gaps. The prefix is as the model got it, and has none."""
        own = _pieces(chunks[len(request.forced) :], self._alphabet.tokenizer.unknown)
        return [Piece(self._masked_prefix), *own] if self._prefix else own

    def _edited(self, pieces: list[Piece], edits: list[Edit]) -> list[Piece]:
        if end := len(self._masked_prefix):
            edits = [Edit(0, end, self._prefix), *(each for each in edits if each.start >= end)]
        return edited(pieces, edits)

    def _repair(self, output: str) -> tuple[list[Edit], list[str]]:
        source = self.segment.text
        edits, warnings = self._alphabet.letters.repair(output, source)
        if "…" in source and "..." not in source:  # tokenizers spell it out
            edits += [Edit(*dots.span(), "…") for dots in re.finditer(r"\.{3}", output)]
        return edits, warnings

    def _judge(self, request: Request, result: Result, chunks: Sequence[Chunk]) -> Outcome:
        has_looped = result is request.result and self._loop_end is not None
        was_cut = not has_looped and result.finish_reason == "length"
        tokens, logprobs = result.tokens[: len(chunks)], result.logprobs[: len(chunks)]
        score = sum(logprobs) / len(logprobs) if has_looped else result.score
        raw = Outcome(_pieces(chunks), result.warnings, tokens, logprobs, score, was_cut)
        if self._task.raw:
            return raw

        pieces = self._written(request, chunks)
        restored = self._masked.restore(joined(pieces))
        blanks = [Edit(start, end, " " * (end - start)) for start, end, _ in restored.edits]
        repairs, warnings = self._repair(joined(edited(pieces, blanks)))
        pieces = self._edited(pieces, restored.edits + repairs)

        opening = _opening(self.segment.text)
        if was_cut:
            warnings.append(cut_warning(request.max_tokens))
        elif has_looped:
            warnings.append(f"the model repeated itself on {opening}, and was stopped")
        elif not joined(pieces).strip():
            warnings.append(f"the model wrote nothing for {opening}, so that is left as it was")
            return raw._replace(pieces=[*pieces, Piece(self.segment.text)], warnings=warnings)
        elif max(len(chunks) / _SHORT_SHARE, _SHORTEST_JUDGED) < len(self._source_tokens):
            warnings.append(f"the translation of {opening} is far shorter, and may lack a part")
        warnings += [
            f"{_opening(span)} is kept, but may be out of place in the translation of {opening}"
            for span in restored.misplaced
        ]
        if UNUSED_DRAFT in request.warnings:
            warnings.append(UNUSED_DRAFT)
        # Nothing may stand before a prefix.
        head, rest = (pieces[:1], pieces[1:]) if self._prefix else ([], pieces)
        pieces = [
            p for p in (*head, Piece(restored.before), *rest, Piece(restored.after)) if p.text
        ]
        return raw._replace(pieces=pieces, warnings=warnings, misplaced=len(restored.misplaced))


def _pieces(chunks: Sequence[Chunk], gap_token: int | None = None) -> list[Piece]:
    pieces = (
        Piece(GAP if c.token == gap_token else c.text, c.from_draft, c.corrected) for c in chunks
    )
    return [piece for piece in pieces if piece.text]


def _opening(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")
