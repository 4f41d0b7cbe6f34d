"""Gets a draft for each row of a batch, from a `Drafter` or from a draft model."""

import math
import operator
import time
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import mlx.core as mx
import numpy as np

from t5spec.decoding import sampling
from t5spec.decoding.drafters import Drafter
from t5spec.decoding.request import Draft, Request
from t5spec.decoding.runner import Runner
from t5spec.decoding.tuner import Plan
from t5spec.errors import T5SpecError
from t5spec.model.backend import Small, to_host
from t5spec.model.config import T5Config

# Bounds the spare slots that a draft model needs to catch up with a long output.
_CATCH_UP_TOKENS = 32


class Proposal(NamedTuple):
    drafts: list[Draft]
    passes: Sequence[int] = ()  # the number of rows in each pass that it took
    seconds: float = 0.0


class FromDrafter:
    def __init__(self, drafter: Drafter, target: T5Config) -> None:
        self._drafter = drafter
        self._target = target

    def propose(self, plans: dict[Request, Plan]) -> Proposal:
        started = time.perf_counter()
        drafts = [self._ask(row, plan.length) for row, plan in plans.items()]
        lengths = [plan.length for plan in plans.values()]
        passes = [sum(length > place for length in lengths) for place in range(max(lengths))]
        return Proposal(drafts, passes, time.perf_counter() - started)

    def _ask(self, row: Request, limit: int) -> Draft:
        if limit == 0:
            return Draft()
        started = time.perf_counter()
        guessed = self._drafter.draft(row.source, tuple(row.tokens), limit)
        row.stats.draft.decode += time.perf_counter() - started
        name, size = type(self._drafter).__name__, self._target.vocab_size
        try:
            tokens = [operator.index(token) for token in islice(guessed, limit)]
        except TypeError as error:
            raise T5SpecError(f"{name}.draft must return a list of tokens ({error})") from error
        if strays := [token for token in tokens if not 0 <= token < size]:
            raise T5SpecError(f"{name}.draft returned {strays[0]}; tokens run from 0 to {size - 1}")
        return _ended(Draft(tokens), self._target)


class _Pass(NamedTuple):
    rows: list[Request]
    tokens: Small
    top_logprobs: Small


class FromModel:
    """A row's source is encoded at its first draft, so a row that never drafts costs nothing."""

    def __init__(self, runner: Runner, target: T5Config) -> None:
        self._runner = runner
        self._ops = runner.ops
        self._target = target

    def propose(self, plans: dict[Request, Plan]) -> Proposal:
        drafts = {row: Draft() for row in plans}
        rows = [row for row, plan in plans.items() if plan.length]
        if not rows:
            return Proposal(list(drafts.values()))
        self._runner.start(rows)
        with self._runner.working(rows):
            blocks = [self._catch_up(row) for row in rows]
            started = time.perf_counter()
            logits = self._runner.read(rows, blocks, last_only=True)
            run = self._run_while_sure if self._ops.cheap_sync else self._run_blind
            passes = run(self._choose(rows, logits, drafts), plans, drafts)
        ended = [_ended(draft, self._target) for draft in drafts.values()]
        return Proposal(ended, passes, time.perf_counter() - started)

    def _run_while_sure(
        self, last: _Pass, plans: dict[Request, Plan], drafts: dict[Request, Draft]
    ) -> list[int]:
        passes = []
        while True:
            passes.append(len(last.rows))
            _record([last], drafts)
            rows = []
            for row in last.rows:
                draft, plan = drafts[row], plans[row]
                # Dropping a sampled token for what it is would bias the output.
                if not row.options.samples and not plan.wants_last(draft):
                    draft.cut(-1)
                elif plan.wants_more(draft) and draft.tokens[-1] != self._target.eos_token:
                    rows.append(row)
            if not rows:
                return passes
            logits = self._runner.read(rows, [drafts[row].tokens[-1:] for row in rows])
            last = self._choose(rows, logits, drafts)

    def _run_blind(
        self, last: _Pass, plans: dict[Request, Plan], drafts: dict[Request, Draft]
    ) -> list[int]:
        """Each pass feeds the next on the device, and the host waits once, at the end."""
        passes = [last]
        while going := [i for i, row in enumerate(last.rows) if plans[row].length > len(passes)]:
            mx.async_eval(last.tokens)
            rows = [last.rows[i] for i in going]
            tokens = last.tokens if len(rows) == len(last.rows) else last.tokens[mx.array(going)]
            caches = [self._runner.caches[row] for row in rows]
            logits = self._runner.network.decode(tokens, [1] * len(rows), caches)
            passes.append(last := self._choose(rows, logits, drafts))
        _record(passes, drafts)
        return [len(each.rows) for each in passes]

    def _catch_up(self, row: Request) -> list[int]:
        """Read what the target wrote while the draft model rested. Returns the last few tokens."""
        # Two models with the same pieces may still differ in their spare embedding rows.
        highest = self._runner.network.config.vocab_size - 1
        unread = [min(token, highest) for token in self._runner.unread(row)]
        while len(unread) > _CATCH_UP_TOKENS:
            mx.eval(self._runner.read([row], [unread[:_CATCH_UP_TOKENS]], last_only=True))
            self._runner.roll_back(row)
            unread = unread[_CATCH_UP_TOKENS:]
        return unread

    def _choose(self, rows: list[Request], logits: mx.array, drafts: dict[Request, Draft]) -> _Pass:
        xp = self._ops.xp
        tokens, top_logprobs, _ = self._ops.rank(logits)
        sampled = [(i, row) for i, row in enumerate(rows) if row.options.samples]
        scores = self._ops.export(logits)[:, : self._target.vocab_size] if sampled else np.empty(0)
        for i, row in sampled:
            q = sampling.distribution(xp, scores[i : i + 1], row.options)
            drafts[row].distributions.append(q)
            tokens[i : i + 1] = sampling.draw(xp, q, row.uniforms(1))
        return _Pass(rows, tokens, top_logprobs)


def _record(passes: Sequence[_Pass], drafts: dict[Request, Draft]) -> None:
    host = iter(to_host(*(array for each in passes for array in (each.tokens, each.top_logprobs))))
    for each in passes:
        for row, token, logprob in zip(each.rows, next(host), next(host), strict=True):
            drafts[row].tokens.append(token)
            drafts[row].confidences.append(math.exp(logprob))


def _ended(draft: Draft, target: T5Config) -> Draft:
    """Cut a draft after its EOS, or before a token that the target has no row for."""
    for place, token in enumerate(draft.tokens):
        if token == target.eos_token or token >= target.vocab_size:
            draft.cut(place + (token == target.eos_token))
            break
    return draft
