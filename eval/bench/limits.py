"""The machine's memory bandwidth and arithmetic peak, and how near each phase comes to them."""

import math
import time
from statistics import median
from typing import NamedTuple

import mlx.core as mx
import numpy as np

from bench.setup import WARM_UP_PROMPT, Setup, prompts, show
from t5spec import Model, Translator
from t5spec.checkpoint.fit import weight_bytes
from t5spec.checkpoint.locate import locate
from t5spec.decoding.results import Stats
from t5spec.model.backend import Backend, Norm
from t5spec.model.devices import select_backend
from t5spec.model.quantize import Weight, quantize
from t5spec.model.tensors import BFLOAT16, cast

_WIDTH = 1024
_CHAIN = 256
_TRIES = 60


class Machine(NamedTuple):
    bandwidth: float  # bytes/s
    peaks: dict[bool, float]  # operations/s, by whether the weights are int8


def _product_seconds(ops: Backend, weight: Weight, copies: int, rows: int) -> float:
    """The best time of one product, in a chain like a model's that cycles through the copies."""
    with mx.stream(ops.device):
        matrices = [ops.matrix([weight]) for _ in range(copies)]
        norm, times = Norm(mx.ones(_WIDTH), 1e-6), []
        for _ in range(_TRIES):
            x, started = mx.ones((rows, _WIDTH)), time.perf_counter()
            for index in range(_CHAIN):
                x = ops.linear(x, matrices[index % copies], norm=norm)
            mx.eval(ops.fuse(x))
            times.append(time.perf_counter() - started)
    return min(times) / _CHAIN


def measure_machine(ops: Backend) -> Machine:
    """One row against 0.5 GB of weights, and many rows against weights that stay cached."""
    weight = cast(np.random.default_rng(0).standard_normal((_WIDTH, _WIDTH), np.float32), BFLOAT16)
    width = 2 if ops.name == "cpu-tuned" else ops.dtype.size
    bandwidth = weight.size * width / _product_seconds(ops, weight, _CHAIN, 1)
    rows = {"cpu-tuned": 60, "cpu-stock": 1, "gpu": 1024}[ops.name]
    peaks = {
        int8: 2 * rows * weight.size / _product_seconds(ops, each, 1, rows)
        for int8, each in ((False, weight), (True, quantize(weight)))
    }
    return Machine(bandwidth, peaks)


def _weights(model: Model) -> tuple[int, int]:
    """How many a source's token meets, and an output's, less those that ReLU's zeros skip."""
    config = model.network.config
    counts = {True: 0, False: config.vocab_size * config.d_model}
    for name, shape in config.tensor_shapes().items():
        if ".layers." in name and config.is_matrix(name):
            is_skipped = config.is_sparse(name) and model.backend == "cpu-tuned"
            once = (
                "encoder" in name
                or "cross_attention.key" in name
                or "cross_attention.value" in name
            )
            counts[once] += 0 if is_skipped else math.prod(shape)
    return counts[True], counts[False]


def _phase(
    machine: Machine,
    name: str,
    model: Model,
    weights: int,
    passes: float,
    rows: int,
    seconds: float,
) -> list[str]:
    int8 = model.network.int8
    width = 1 if int8 else weight_bytes(locate(model.name), model.network.ops)
    memory = passes * weights * width / machine.bandwidth
    arithmetic = 2 * rows * weights / machine.peaks[int8]
    limit = "memory" if memory > arithmetic else "arithmetic"
    return [name, f"{seconds:.2f}", limit, f"{max(memory, arithmetic) / seconds:.0%}"]


def run(setup: Setup) -> None:
    machine = measure_machine(select_backend())
    print(
        f"{machine.bandwidth / 1e9:.0f} GB/s, {machine.peaks[False] / 1e9:.0f} GFLOP/s, "
        f"{machine.peaks[True] / 1e9:.0f} int8 GOP/s\n"
    )
    for quantization in (None, "int8"):
        decoder = Translator(
            setup.model, setup.draft, quantize=quantization, encoder_cache_bytes=0
        ).decoder
        target, draft = decoder.model, decoder.draft_model
        assert isinstance(draft, Model)
        decoder.speculative_decode(WARM_UP_PROMPT)
        work = prompts(setup.latency_set)
        rounds = [
            Stats.total(decoder.speculative_decode(p).stats for p in work)
            for _ in range(setup.rounds)
        ]
        typical = median(each.seconds for each in rounds)
        one = min(rounds, key=lambda each: abs(each.seconds - typical))
        many = Stats.total(each.stats for each in decoder.decode_batch(prompts(setup.batch_set)))
        encoding, decoding = _weights(target)
        drafting = one.draft.encode + one.draft.decode
        full_passes = many.n_steps / decoder.limits.batch_size
        phases = [
            ("latency: encode", target, encoding, len(work), one.n_prompt, one.target.encode),
            (
                "latency: verify",
                target,
                decoding,
                one.n_steps,
                one.n_steps + one.n_draft,
                one.target.decode,
            ),
            ("latency: draft", draft, _weights(draft)[1], one.n_draft, one.n_draft, drafting),
            ("batch: encode", target, encoding, 1, many.n_prompt, many.target.encode),
            (
                "batch: decode",
                target,
                decoding,
                full_passes,
                many.n_steps + many.n_draft,
                many.target.decode,
            ),
        ]
        show(
            [quantization or "default", "seconds", "bound by", "share of that limit"],
            [_phase(machine, *phase) for phase in phases if phase[-1]],
        )
