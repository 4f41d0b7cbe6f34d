"""The path that GPUs run, on the CPU: its waits for the device, and its ops."""

import io
import re
from dataclasses import replace

import mlx.core as mx
import pytest
from conftest import load
from test_model import start

from t5spec import SpeculativeDecoder
from t5spec.checkpoint.locate import locate
from t5spec.model.stock import StockBackend
from t5spec.model.t5 import T5
from t5spec.model.weights import Weights


def as_on_a_gpu(folder, dtype=mx.float32, int8=False):
    ops, checkpoint = StockBackend(mx.Device(mx.cpu), dtype), locate(folder)
    ops.cheap_sync = False
    with mx.stream(mx.cpu):
        network = T5(Weights(checkpoint.config, checkpoint.read, ops, int8))
    return replace(load(folder, "stock"), network=network)


@pytest.mark.parametrize("options", [{}, {"temperature": 1.0, "seed": 0}])
@pytest.mark.parametrize(("num_draft", "waits"), [(0, 1), (2, 2), (7, 2)])
def test_a_step_waits_once_for_each_model(tiny_folders, monkeypatch, num_draft, waits, options):
    target, draft = (as_on_a_gpu(tiny_folders[role]) for role in ("target", "good"))
    batch = SpeculativeDecoder(target, draft, None, num_draft, **options).batch(max_tokens=40)
    rows = [batch.add("The ferry"), batch.add("No")]
    batch.step()

    calls, evaluated, real_eval = [], [], mx.eval

    def counted_eval(*arrays):
        calls.append("eval")
        evaluated.extend(arrays[0] if isinstance(arrays[0], list) else arrays)
        real_eval(*arrays)

    def counted(name):
        real = getattr(mx.array, name)

        def method(array, *arguments):
            if not any(array is each for each in evaluated):
                calls.append(name)
            return real(array, *arguments)

        return method

    monkeypatch.setattr(mx, "eval", counted_eval)
    for name in ("item", "tolist", "__bool__", "__int__", "__float__"):
        monkeypatch.setattr(mx.array, name, counted(name))
    batch.step()
    assert calls == ["eval"] * waits
    assert all(row.stats.n_steps == 2 for row in rows)


def test_drafting_without_waiting_is_lossless(tiny_folders):
    target, draft = (as_on_a_gpu(tiny_folders[role]) for role in ("target", "good"))
    decoder, prompts = SpeculativeDecoder(target, draft, None, 4), ["The ferry", "No"]
    results = decoder.decode_batch(prompts, 21)
    assert [r.tokens for r in results] == [decoder.generate(p, 21).tokens for p in prompts]
    assert all(result["n_accepted"] for result in results)


@pytest.mark.parametrize("int8", [False, True])
def test_bfloat16_translates(int8):
    decoder = SpeculativeDecoder(as_on_a_gpu("t5-small", mx.bfloat16, int8))
    assert decoder.generate("translate English to German: Thank you.").text.startswith("Vielen")


def test_a_lone_sequence_copies_no_keys_or_values(tiny_folders):
    model = as_on_a_gpu(tiny_folders["target"])
    graph = io.StringIO()
    with mx.stream(mx.cpu):
        mx.export_to_dot(graph, model.network.decode([0, 5, 6], [3], [start(model, [5, 6, 1])]))
    ops = re.findall(r'label ="(\w+)"', graph.getvalue())
    # One gather each for the embedding and the position bias, and one write for each layer.
    assert [ops.count(name) for name in ("Gather", "Scatter", "SliceUpdate")] == [2, 0, 3]
