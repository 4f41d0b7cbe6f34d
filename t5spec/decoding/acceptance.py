"""Which drafted tokens the target keeps, and which token it adds.

`p` is the target's distribution, `q` the drafter's, and `x` a drafted token.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile
from typing import Any

import mlx.core as mx
import numpy as np

from t5spec.decoding import sampling
from t5spec.decoding.request import Choice, Draft, Request
from t5spec.model.backend import Backend, Ranking, Small, to_host


def accept(
    ops: Backend, logits: mx.array, rows: Sequence[Request], drafts: Sequence[Draft]
) -> list[list[Choice]]:
    """Each row's new tokens. `logits` has a row for each drafted token, and one to spare."""
    starts = accumulate((len(draft.tokens) + 1 for draft in drafts), initial=0)
    spans = [slice(at, at + len(d.tokens) + 1) for at, d in zip(starts, drafts, strict=False)]
    ranking = ops.rank(logits, [token for draft in drafts for token in (*draft.tokens, 0)])
    scores = ops.export(logits) if any(row.options.samples for row in rows) else None
    draws = {
        row: _draw(ops.xp, scores[span], ranking.best_logprob[span], row, draft)
        for row, draft, span in zip(rows, drafts, spans, strict=True)
        if scores is not None and row.options.samples
    }
    host = iter(to_host(*ranking, *(array for arrays in draws.values() for array in arrays)))
    whole = Ranking(next(host), next(host), next(host))

    choices = []
    for row, draft, span in zip(rows, drafts, spans, strict=True):
        own = Ranking(*(column[span] for column in whole))
        if row in draws:
            ratios, tokens, logprobs = next(host), next(host), next(host)
            verdicts = _ratio_test(row, ratios)
        else:
            tokens, logprobs = own.best, own.best_logprob
            verdicts = _judge_greedy(row, draft, own)
        kept = len(list(takewhile(bool, verdicts)))
        choices.append(
            [Choice(draft.tokens[i], own.candidate_logprob[i], True) for i in range(kept)]
            + [Choice(tokens[kept], logprobs[kept], corrected=kept < len(draft.tokens))]
        )
    return choices


def _judge_greedy(row: Request, draft: Draft, own: Ranking) -> Iterator[bool]:
    count, delta = len(draft.tokens), row.options.delta
    if row.options.accept_rule == "ratio":
        q = draft.confidences or [1.0] * count
        return _ratio_test(row, [math.exp(own.candidate_logprob[i]) / q[i] for i in range(count)])
    return (
        x == own.best[i]
        or (delta > 0 and math.exp(own.candidate_logprob[i] - own.best_logprob[i]) >= 1 - delta)
        for i, x in enumerate(draft.tokens)
    )


def _ratio_test(row: Request, ratios: Sequence[float]) -> Iterator[bool]:
    """Keep `x` if `u - delta < p(x) / q(x)`. Strictly, so that at 0 a `p` of 0 never passes."""
    for u, ratio in zip(row.uniforms(len(ratios)).tolist(), ratios, strict=True):
        yield u - row.options.delta < ratio


def _draw(
    xp: Any, logits: Small, best_logprobs: Small, row: Request, draft: Draft
) -> tuple[Small, Small, Small]:
    """`p(x) / q(x)`, and for each place the token that would end the draft, and its logprob."""
    p = weights = sampling.distribution(xp, logits, row.options)
    ratios = p[0, :0]
    if draft.tokens:
        x = xp.array(np.array(draft.tokens, np.int32))
        q = _drafter_distributions(xp, draft, x, p.shape[1])
        ratios = sampling.pick(xp, p[:-1], x) / sampling.pick(xp, q, x)
        weights = xp.concatenate([sampling.residual(xp, p[:-1], q), p[-1:]])
    tokens = sampling.draw(xp, weights, row.uniforms(len(draft.tokens) + 1))
    return ratios, tokens, sampling.pick(xp, logits, tokens) - logits.max(axis=1) + best_logprobs


def _drafter_distributions(xp: Any, draft: Draft, x: Small, vocab_size: int) -> Small:
    if not draft.distributions:  # a drafter with no probabilities is certain of its tokens
        return (xp.arange(vocab_size) == x[:, None]).astype(xp.float32)
    q = xp.concatenate([xp.array(each) for each in draft.distributions])
    return xp.pad(q, [(0, 0), (0, vocab_size - q.shape[1])])
