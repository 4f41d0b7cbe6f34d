"""Beam search, with the scores and the stopping rule of `transformers`."""

from typing import NamedTuple

import mlx.core as mx
import numpy as np

from t5spec.decoding.request import Choice, Request
from t5spec.decoding.runner import Runner
from t5spec.model.backend import Backend, to_host
from t5spec.model.cache import DecoderCache

UNUSED_DRAFT = "beam search doesn't draft, so the draft went unused"


class _Beam(NamedTuple):
    choices: list[Choice]
    logprob: float
    cache: DecoderCache


def beam_search(runner: Runner, row: Request) -> list[Choice]:
    """Beams share the source's keys and values, and those of the tokens that they agree on."""
    config, width = runner.network.config, row.options.num_beams

    def score(beam: _Beam) -> float:
        return float(beam.logprob / len(beam.choices) ** row.options.length_penalty)

    runner.start([row])
    running = [_Beam([], 0.0, runner.caches[row])]
    finished: list[_Beam] = []
    with runner.working([row]):
        while running and (len(finished) < width or score(running[0]) > score(finished[-1])):
            row.stats.n_steps += 1
            beams = [beam._replace(cache=beam.cache.branch()) for beam in running]
            tokens = [b.choices[-1].token if b.choices else config.start_token for b in beams]
            logits = runner.network.decode(tokens, [1] * len(beams), [b.cache for b in beams])
            running = []
            # Twice the width leaves enough running even if every beam's best token is EOS.
            for place, beam in enumerate(_continuations(runner.ops, logits, beams, 2 * width)):
                if (
                    beam.choices[-1].token != config.eos_token
                    and len(beam.choices) < row.max_tokens
                ):
                    running.append(beam)
                elif place < width:
                    finished.append(beam)
            running = running[:width]
            finished = sorted(finished, key=score, reverse=True)[:width]
    return finished[0].choices


def _continuations(ops: Backend, logits: mx.array, beams: list[_Beam], count: int) -> list[_Beam]:
    """The `count` likeliest beams that are one token longer, best first."""
    xp, vocab_size = ops.xp, logits.shape[1]
    peaks = ops.rank(logits).best_logprob[:, None]
    scores = ops.export(logits)
    logprobs = scores - (scores.max(axis=1, keepdims=True) - peaks)
    totals = (logprobs + xp.array(np.array([[beam.logprob] for beam in beams]))).reshape(-1)
    count = min(count, totals.size)
    top = xp.argpartition(-totals, count - 1)[:count]
    longer = []
    for index, logprob in sorted(zip(*to_host(top, logprobs.reshape(-1)[top]), strict=True)):
        choices, total, cache = beams[index // vocab_size]
        longer.append(
            _Beam([*choices, Choice(index % vocab_size, logprob)], total + logprob, cache)
        )
    return sorted(longer, key=lambda beam: -beam.logprob)
