"""Each tuned op against its stock twin, for every instruction set that this machine has."""

import os
import subprocess
import sys

import mlx.core as mx
import numpy as np
import pytest
from conftest import ON_LINUX, linux_only
from hypothesis import given
from hypothesis import strategies as st

from t5spec.model.backend import Layout, Norm
from t5spec.model.quantize import as_floats, quantize
from t5spec.model.stock import StockBackend
from t5spec.model.tensors import BFLOAT16, cast, to_mlx
from t5spec.model.tuned import TunedBackend, load_kernels

STOCK = StockBackend(mx.Device(mx.cpu), mx.float32)
ISAS = load_kernels().supported_isas() if ON_LINUX else []
pytestmark = linux_only
each_isa = pytest.mark.parametrize(
    "ops", [*map(TunedBackend, ISAS)], ids=[isa.name for isa in ISAS]
)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
weight_types = st.sampled_from(["float32", "bfloat16", "int8"])
activations = st.sampled_from(["none", "relu", "gelu", "gelu_tanh", "silu"])
rows = st.integers(1, 14) | st.integers(15, 200)
depths = st.integers(1, 300) | st.sampled_from([128, 1024, 1100, 2200])


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


def weights(random, kind, outputs, depth, sparse=False):
    values = normal(random, outputs, depth) / np.float32(depth**0.5)
    if kind == "int8":
        return quantize(values, sparse=sparse)
    return cast(values, BFLOAT16) if kind == "bfloat16" else values


def assert_close(ours, theirs, tolerance=2e-5):
    theirs = np.array(theirs)
    np.testing.assert_allclose(ours, theirs, atol=tolerance * (1 + np.abs(theirs).max()))


@each_isa
@given(seeds, weight_types, rows, depths, st.integers(1, 70), activations, *[st.booleans()] * 3)
def test_linear(ops, random, kind, count, depth, outputs, activation, gated, normed, added):
    parts = [weights(random, kind, outputs, depth) for _ in range(2)]
    x = mx.array(normal(random, count, depth))
    norm = Norm(mx.array(normal(random, depth)), 1e-6) if normed else None
    residual = mx.array(normal(random, count, outputs * (1 if gated else 2))) if added else None
    extras = {"norm": norm, "activation": activation, "residual": residual}
    matrix = ops.matrix(parts, gated=gated)
    ours = np.array(ops.linear(x, matrix, **extras))
    theirs = STOCK.linear(x, STOCK.matrix(parts, gated=gated), **extras)
    assert_close(ours, theirs, 0.03 if kind == "int8" else 2e-5)

    # A row's result is the same, bit for bit, whatever it is computed with.
    extras["residual"] = residual if residual is None else residual[-1:]
    np.testing.assert_array_equal(ops.linear(x[-1:], matrix, **extras), ours[-1:])


@each_isa
@given(seeds, weight_types, st.integers(1, 20), depths, depths, st.sampled_from([0, 0.02, 1]))
def test_sparse_linear(ops, random, kind, count, depth, outputs, density):
    part = weights(random, kind, outputs % 1200 + 1 * (outputs % 128 > 0), depth, sparse=True)
    x = mx.array(normal(random, count, depth) * (random.random((count, depth)) < density))
    residual = mx.array(normal(random, count, len(as_floats(part))))
    ours, theirs = (
        each.linear(x, each.matrix([part], sparse=True), residual=residual) for each in (ops, STOCK)
    )
    assert_close(np.array(ours), theirs, 1e-4)


@each_isa
@given(
    seeds,
    st.lists(st.tuples(st.integers(1, 40), st.integers(0, 40)), min_size=1, max_size=3),
    st.integers(1, 3),
    st.sampled_from([1, 5, 24, 64, 128, 150]),
    st.sampled_from([(False, None), (True, None), (True, 1), (True, 7)]),
    st.booleans(),
)
def test_attention_over_a_cache(ops, random, sequences, heads, size, visibility, biased):
    counts = [count for count, _ in sequences]
    order = iter(random.permutation(256).tolist())
    key_slots = [[next(order) for _ in range(count + past)] for count, past in sequences]
    slots = [slot for own in key_slots for slot in own]
    memory = mx.array(normal(random, len(slots), 2 * heads * size))
    queries = mx.array(normal(random, sum(counts), heads * size) / np.float32(size**0.5))
    bias = mx.array(normal(random, heads, 21)) if biased else None

    def attend(backend):
        cache = backend.grow(None, (2 * heads, 256, size))
        mx.eval(cache := backend.store(cache, memory, backend.slots(slots)))
        cache = backend.grow(cache, (2 * heads, 300, size))
        plan = backend.plan(Layout(counts, key_slots, *visibility))
        return np.array(backend.attend(queries, cache, plan, heads, bias))

    assert_close(attend(ops), attend(STOCK))


@each_isa
@given(seeds, st.integers(1, 50), st.integers(1, 50), st.sampled_from([3, 64]))
def test_attention_without_a_cache(ops, random, first, second, size):
    layout = Layout([first, second], [list(range(first)), list(range(first, first + second))])
    projected = mx.array(normal(random, first + second, 6 * size) / np.float32(size**0.25))
    bias = mx.array(normal(random, 2, 9))
    ours, theirs = (
        each.attend(projected, None, each.plan(layout), 2, bias) for each in (ops, STOCK)
    )
    assert_close(np.array(ours), theirs)


@each_isa
@given(seeds, st.integers(1, 6), st.integers(1, 3000), st.booleans())
def test_rank(ops, random, count, size, with_ties):
    logits = 10 * normal(random, count, size)
    logits = mx.array(np.round(logits / 10) if with_ties else logits)
    candidates = random.integers(size, size=count).tolist()
    ours, theirs = ops.rank(logits, candidates), STOCK.rank(logits, candidates)
    assert ours.best.tolist() == theirs.best.tolist()
    assert_close(ours.best_logprob, theirs.best_logprob)
    assert_close(ours.candidate_logprob, theirs.candidate_logprob)


@each_isa
@given(seeds, st.integers(1, 70), st.lists(st.integers(0, 9), min_size=1), st.booleans())
def test_take(ops, random, width, indices, narrow):
    table = to_mlx(cast(normal(random, 10, width), BFLOAT16 if narrow else np.dtype(np.float32)))
    np.testing.assert_array_equal(ops.take(table, indices), STOCK.take(table, indices))


@each_isa
def test_an_outlier_costs_only_its_neighbours_their_precision(ops):
    random = np.random.default_rng(0)
    values, x = normal(random, 32, 512), normal(random, 1, 512)
    values[:, :128], x[0, 5] = 0, 1e4
    part = quantize(values)
    assert_close(np.array(ops.linear(mx.array(x), ops.matrix([part]))), x @ values.T, 0.02)


@each_isa
def test_extreme_int8_values_do_not_saturate(ops):
    x = np.ones((1, 128), np.float32)
    x[0, 0] = 0
    part = quantize(np.ones((1, 128), np.float32))
    assert_close(np.array(ops.linear(mx.array(x), ops.matrix([part]))), x @ as_floats(part).T)


@each_isa
def test_shapes_and_indices_are_checked(ops):
    table = mx.zeros((4, 8))
    with pytest.raises(ValueError, match="out of range"):
        ops.take(table, [4])
    with pytest.raises(ValueError, match="depth"):
        ops.linear(table, ops.matrix([np.zeros((2, 9), np.float32)]))
    with pytest.raises(ValueError, match="out of range"):
        ops.store(ops.grow(None, (2, 3, 4)), table, ops.slots([0, 1, 2, 3]))


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("sys.modules['t5spec_kernels'] = None", "install g++"),
        ("import t5spec_kernels; t5spec_kernels.MLX_VERSION = '0.1'", "mlx[cpu]==0.1"),
    ],
)
def test_without_kernels_it_warns_once_and_works(fault, remedy, tiny_folders):
    flags = f"'--model', '{tiny_folders['target']}', '--model-draft', '{tiny_folders['good']}'"
    done = run_python(
        f"import sys; {fault}; from t5spec.cli import main; "
        f"sys.exit(main(['translate', {flags}, '--device', 'cpu', '--prompt', 'Hi', '--json']))"
    )
    assert done.returncode == 0
    assert '"backend": "cpu-stock"' in done.stdout
    assert done.stderr.count(remedy) == 1


def test_threads_follow_the_cpus_that_the_process_may_use():
    done = run_python(
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "import t5spec; from t5spec.model.tuned import load_kernels;"
        "print(load_kernels().thread_count()); t5spec.set_threads(3);"
        "print(load_kernels().thread_count())"
    )
    assert done.stdout.split() == ["1", "3"]
