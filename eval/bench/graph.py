"""The ops in one decoding pass of the stock path, as a GPU gets them. It needs no GPU."""

import io
import re
from collections import Counter
from unittest import mock

import mlx.core as mx

from bench.setup import Setup, show
from t5spec.checkpoint.locate import locate
from t5spec.model.slots import History
from t5spec.model.stock.backend import StockBackend
from t5spec.model.t5 import T5
from t5spec.model.weights import Weights

# These describe the same memory anew, and mostly launch no kernel.
_VIEWS = {"Broadcast", "ExpandDims", "Reshape", "Slice", "Split", "Squeeze", "Transpose"}
_SOURCE_TOKENS = 40


def _one_op(first: mx.array, *others: object, **keywords: object) -> mx.array:
    """Stands for an `mx.fast` op, which is one kernel on a GPU and many ops on a CPU."""
    inputs = [each for each in (*others, *keywords.values()) if isinstance(each, mx.array)]
    result: mx.array = mx.depends(first, inputs)
    return result


def _count(network: T5, counts: list[int]) -> Counter[str]:
    cache, graph = network.ops.cache(network.config), io.StringIO()
    seats = [cache.open(_SOURCE_TOKENS + index, 1) for index in range(len(counts))]
    states = [mx.zeros((len(seat.source_slots), network.config.d_model)) for seat in seats]
    histories = [History(seat) for seat in seats]
    with mock.patch.multiple(mx.fast, rms_norm=_one_op, scaled_dot_product_attention=_one_op):
        mx.eval(list(network.store_sources(states, seats, cache)))
        mx.eval(network.decode([0] * len(counts), [1] * len(counts), histories, cache))
        mx.export_to_dot(graph, network.decode([0] * sum(counts), counts, histories, cache))
    return Counter(re.findall(r'label ="(\w+)"', graph.getvalue()))


def run(setup: Setup) -> None:
    rows = []
    passes = {"1 token": [1], "5 tokens": [5], "4 sequences of 2 to 5": [2, 3, 4, 5]}
    for name in (setup.model, setup.draft):
        checkpoint, ops = locate(name), StockBackend(mx.Device(mx.cpu), mx.bfloat16, as_gpu=True)
        with mx.stream(ops.device):
            network = T5(Weights(checkpoint.config, checkpoint.read, ops))
            for label, counts in passes.items():
                found = _count(network, counts)
                views = sum(found.pop(view, 0) for view in _VIEWS)
                rows.append([name, label, found.total(), found["Matmul"], views])
    show(["", "pass", "ops", "of them, products", "views"], rows)
