"""One sentence on its way through the model: masked, watched, repaired, and if need be retried."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.decoding.beam import UNUSED_DRAFT
from t5spec.decoding.request import Request, cut_warning
from t5spec.decoding.results import Chunk, Stats
from t5spec.text.languages import Task
from t5spec.text.letters import Letters
from t5spec.text.loops import LoopWatch
from t5spec.text.markers import STYLES, Masked
from t5spec.text.pieces import GAP, Edit, Piece, edited, joined
from t5spec.text.spans import Carries
from t5spec.text.splitting import Source

# A translation has about as many tokens as its source.
_SHORT_SHARE = 0.5
_SHORTEST_JUDGED = 8


@dataclass(frozen=True)
class Tools:
    """What the sentences of one task share."""

    task: Task
    tokenizer: Tokenizer
    carries: Carries
    letters: Letters


class Outcome(NamedTuple):
    pieces: list[Piece]
    tokens: list[int]
    warnings: list[str]
    was_cut: bool
    misplaced: int = 0


class Sentence:
    """`start` it, then `update` it after each step. It may ask to be started again."""

    def __init__(self, source: Source, tools: Tools) -> None:
        self.source = source
        self.request: Request | None = None
        self.outcome: Outcome | None = None
        self.stats = Stats()
        self._tools = tools
        self._attempts: list[Outcome] = []

    def start(self, submit: Callable[[str], Request]) -> None:
        task = self._tools.task
        self._watched = 0
        self._loop_end: int | None = None
        if task.raw:
            self.request = submit(task.prefix + self.source.text)
            return
        carries, letters = self._tools.carries, self._tools.letters
        self._masked = Masked(self.source, len(self._attempts), carries, letters)
        self.request = submit(task.prefix + self._masked.text)
        self._source_tokens = self.request.source[len(self._tools.tokenizer.encode(task.prefix)) :]
        self._watch = LoopWatch(self._source_tokens)

    def update(self) -> None:
        """Afterwards it has a `request` if it runs on, and an `outcome` if it is done."""
        assert self.request
        request, is_raw = self.request, self._tools.task.raw
        while not is_raw and self._loop_end is None and self._watched < len(request.tokens):
            self._watched += 1
            if self._watch.loops_at(request.tokens[self._watched - 1]):
                # The output ends here, however many more tokens its last step brought.
                self._loop_end = self._watched
                request.cancel()
        if not (result := request.result):
            return
        self.request = None
        self.stats.add(result.stats)
        if is_raw:
            was_cut = result.finish_reason == "length"
            self.outcome = Outcome(_pieces(request.chunks), result.tokens, result.warnings, was_cut)
            return
        self._attempts.append(self._judge(request))
        if not self._attempts[-1].misplaced or len(self._attempts) == len(STYLES):
            self.outcome = min(self._attempts, key=lambda attempt: attempt.misplaced)
            del self._masked, self._watch, self._attempts

    def settled(self) -> list[Piece]:
        """The start of the outcome's pieces, as far as nothing can change it any more."""
        if self.outcome:
            return self.outcome.pieces
        if not self.request or self.source.spans:  # a span may need another attempt
            return []
        chunks = self.request.chunks[: self._loop_end]
        if self._tools.task.raw:
            return _pieces(chunks)
        last_word = max((i for i, c in enumerate(chunks) if c.text.startswith(" ")), default=0)
        pieces = _pieces(chunks[:last_word], self._tools.tokenizer.unknown)
        return edited(pieces, self._repair(joined(pieces))[0])

    def _repair(self, output: str) -> tuple[list[Edit], list[str]]:
        edits, warnings = self._tools.letters.repair(output, self.source.text)
        if "…" in self.source.text and "..." not in self.source.text:  # tokenizers spell it out
            edits += [Edit(*dots.span(), "…") for dots in re.finditer(r"\.{3}", output)]
        return edits, warnings

    def _judge(self, request: Request) -> Outcome:
        assert request.result
        chunks = request.chunks[: self._loop_end]
        pieces = _pieces(chunks, self._tools.tokenizer.unknown)
        restored = self._masked.restore(joined(pieces))
        blanks = [Edit(start, end, " " * (end - start)) for start, end, _ in restored.edits]
        repairs, warnings = self._repair(joined(edited(pieces, blanks)))
        pieces = edited(pieces, restored.edits + repairs)

        opening = _opening(self.source.text)
        was_cut = self._loop_end is None and request.result.finish_reason == "length"
        if was_cut:
            warnings.append(cut_warning(request.max_tokens))
        elif self._loop_end is not None:
            warnings.append(f"the model repeated itself on {opening}, and was stopped")
        elif not joined(pieces).strip():
            warnings.append(f"the model wrote nothing for {opening}, so that is left as it was")
            return Outcome([*pieces, Piece(self.source.text)], request.tokens, warnings, False)
        elif max(len(chunks) / _SHORT_SHARE, _SHORTEST_JUDGED) < len(self._source_tokens):
            warnings.append(f"the translation of {opening} is far shorter, and may lack a part")
        warnings += [
            f"{_opening(span)} is kept, but may be out of place in the translation of {opening}"
            for span in restored.misplaced
        ]
        if UNUSED_DRAFT in request.warnings:
            warnings.append(UNUSED_DRAFT)
        pieces = [p for p in (Piece(restored.before), *pieces, Piece(restored.after)) if p.text]
        tokens = request.tokens[: self._loop_end]
        return Outcome(pieces, tokens, warnings, was_cut, len(restored.misplaced))


def _pieces(chunks: Sequence[Chunk], gap_token: int | None = None) -> list[Piece]:
    pieces = (
        Piece(GAP if c.token == gap_token else c.text, c.from_draft, c.corrected) for c in chunks
    )
    return [piece for piece in pieces if piece.text]


def _opening(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")
