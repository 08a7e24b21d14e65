"""What becomes of a subgraph: its post-ops, its reorders, and its plans for changing shapes."""

import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tracing import is_one_subgraph, kinds, trace

import tenon
from harness import ROOT, assert_close, build, check, noise, run, session

BLOCK = """a = Conv <pads = [1, 1, 1, 1]> (x, w1, bias) r = Relu(a)
    b = Conv <pads = [1, 1, 1, 1]> (r, w2, bias) c = Clip(b, low, high)
    d = Conv <pads = [1, 1, 1, 1]> (c, w3, bias) s = Add(r, d) t = Relu(s)
    p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (t) g = GlobalAveragePool(p)
    f = Flatten(g) y = Gemm <transB = 1> (f, head, bias)"""
WEIGHTS = {f"w{i}": noise(32, 32, 3, 3, seed=i) / 16 for i in (1, 2, 3)}
WEIGHTS |= {"bias": noise(32), "head": noise(32, 32), "low": 0.0, "high": 6.0}
LAYER = "m = MatMul(x, w) b = Add(m, bias) g = Gelu(b) n = MatMul(g, v) y = Add(n, x)"
MATRICES = {"w": noise(96, 130) / 8, "v": noise(130, 96) / 8, "bias": noise(130)}


def on_cpu(model, *inputs):
    runner = session(model)
    return [({"x": x}, runner.run(None, {"x": x})) for x in inputs]


def layer():
    return build(LAYER, {"x": noise(1, 1, 96)}, MATRICES, opset=20, free=True)


def test_a_residual_block_fuses_and_is_reordered_only_at_its_edges():
    x = noise(1, 32, 12, 12)
    model = build(BLOCK, {"x": x}, WEIGHTS)
    assert is_one_subgraph(model)
    primitives = trace(model, on_cpu(model, x))
    steps = primitives[-7:]
    assert kinds(steps) == ["reorder", *["convolution"] * 3, "pooling", "pooling", "matmul"]
    assert "sum+eltwise_relu" in steps[3].attributes
    assert not any("ref" in primitive.implementation for primitive in primitives)


def test_a_residual_that_is_read_again_is_not_added_to():
    x = noise(1, 32, 6, 6)
    nodes = """a = Conv(x, w) b = Conv(a, w) c = Conv(b, w) s = Add(c, a) t = Relu(s)
        v = Transpose <perm = [0, 1, 3, 2]> (b) d = Conv(t, w) e = Add(d, b) y = Sum(e, a, v)"""
    for outputs in ["y"], ["y", "t", "a"]:
        check(
            build(nodes, {"x": x}, {"w": noise(32, 32, 1, 1)}, outputs),
            {"x": x},
            providers=["dnnl"],
        )


def test_attention_is_three_primitives():
    feeds = {name: noise(2, 9, 3, 16, seed=i) for i, name in enumerate("qkv")}
    feeds["mask"] = noise(2, 1, 1, 9)
    nodes = """qt = Transpose <perm = [0, 2, 1, 3]> (q) kt = Transpose <perm = [0, 2, 3, 1]> (k)
        vt = Transpose <perm = [0, 2, 1, 3]> (v) a = MatMul(qt, kt) b = Mul(a, half)
        c = Add(b, mask) p = Softmax(c) o = MatMul(p, vt) y = Transpose <perm = [0, 2, 1, 3]> (o)"""
    model = build(nodes, feeds, {"half": 0.5})
    primitives = trace(model, [(feeds, session(model).run(None, feeds))])
    assert kinds(primitives) == ["matmul", "softmax", "matmul"] * 2


ATTENTION = """kt = Transpose <perm = [0, 1, 3, 2]> (k) s = MatMul(q, kt) m = Add(s, mask)
    p = Softmax(m) y = MatMul(p, v)"""


@pytest.mark.parametrize(
    ("queries", "keys", "mask"),
    [
        ((5, 2, 400), (5, 2, 300), (5, 1, 1, 300)),
        ((1, 5, 700), (1, 1, 700), (700, 700)),
        ((2, 2, 1100), (2, 2, 1000), (2, 1, 1100, 1000)),
    ],
)
def test_long_attention_is_cut_by_batch_by_head_and_by_query(queries, keys, mask):
    feeds = {"q": noise(*queries, 4), "k": noise(*keys, 4), "v": noise(*keys, 3)}
    feeds["mask"] = noise(*mask)
    model = build(ATTENTION, feeds)
    primitives = trace(model, [(feeds, session(model).run(None, feeds))])
    sizes = [primitive.sizes for primitive in primitives if primitive.kind == "softmax"]
    assert max(math.prod(map(int, size.split("x"))) for size in sizes) <= 1 << 20


def test_long_attention_fits_a_small_memory_limit():
    feeds = {name: noise(1, 1, 6000, 8, seed=i) for i, name in enumerate("qkv")}
    feeds["mask"] = noise(6000)
    model = build(ATTENTION, feeds).SerializeToString()
    options = tenon.SessionOptions(memory_limit=20 << 20)  # All scores would take 144 MB.
    (y,) = tenon.InferenceSession(model, options, ["dnnl"]).run(None, feeds)
    weights = np.exp(feeds["q"][0, 0, ::500] @ feeds["k"][0, 0].T + feeds["mask"])
    assert_close(y[0, 0, ::500], weights @ feeds["v"][0, 0] / weights.sum(1, keepdims=True))


@pytest.mark.parametrize("options", [{}, {"memory": "engine"}, {"shapes": 1}], ids=str)
def test_a_run_with_a_nan_takes_a_second_plan_and_leaves_the_first_as_it_was(options):
    ordinary, odd = noise(1, 32, 12, 12), noise(1, 32, 12, 12)
    odd[0, 3, 4, 4] = np.nan
    model = build(BLOCK, {"x": odd}, WEIGHTS, outputs=["t"])
    runner = session(model, providers=[("dnnl", options)])
    for feeds, (expected,) in on_cpu(model, ordinary, odd, ordinary, odd):
        assert_close(runner.run(None, feeds)[0], expected)


@pytest.mark.parametrize("factor", [1e6, 1e20, np.nan])
def test_a_nan_that_arises_between_layers_is_kept(factor):
    """Overflows of both signs meet in the layer after them."""
    nodes = " ".join(f"m{i} = MatMul(r{i}, w) r{i + 1} = Relu(m{i})" for i in range(12))
    feeds = {"r0": noise(4, 32)}
    model = build(nodes, feeds, {"w": noise(32, 32) * np.float32(factor)}, outputs=["r12"])
    assert np.isnan(session(model, providers=["dnnl"]).run(None, feeds)[0]).all()


@pytest.mark.parametrize("axis", [1, 2, 4])
def test_a_stack_is_one_concat(axis):
    feeds = {"a": noise(2, 3, 4, 5), "b": noise(2, 3, 4, 5, seed=1)}
    model = build(f"y = tenon.Stack <axis = {axis}> (a, b)", feeds)
    assert kinds(trace(model, [(feeds, [np.stack(list(feeds.values()), axis)])])) == ["concat"] * 2


@pytest.mark.parametrize("provider", ["dnnl", "dnnl:shapes=1", "dnnl:memory=engine"])
def test_weights_are_reordered_once_for_all_shapes(provider):
    model = layer()
    inputs = [noise(batch, length, 96) for batch, length in [(1, 7), (1, 1), (2, 128), (1, 7)]]
    primitives = trace(model, on_cpu(model, *inputs), provider)
    assert kinds(primitives) == ["reorder"] * 2 + ["matmul"] * 16


def test_weights_that_are_also_data_stay():
    x = noise(96, 96)
    model = build("m = MatMul(x, w) y = Add(m, w)", {"x": x}, {"w": noise(96, 96, seed=1)})
    check(model, {"x": x}, providers=["dnnl"])


def test_axes_that_change_between_runs():
    feeds = {"x": noise(3, 3), "axes": np.array([0])}
    model = build("y = ReduceSum(x, axes)", feeds)
    assert is_one_subgraph(model)
    runner = session(model, providers=["dnnl"])
    for axis in 0, 1, 0:
        (y,) = runner.run(None, feeds | {"axes": np.array([axis])})
        assert_close(y, feeds["x"].sum(axis, keepdims=True))


@pytest.mark.parametrize("options", [{"shapes": 2}, {"memory": "engine"}], ids=str)
def test_concurrent_runs_with_changing_shapes(options):
    model = layer()
    cases = on_cpu(model, *(noise(1 + n % 3, n, 96) for n in range(1, 40, 3))) * 12
    runner = session(model, providers=[("dnnl", options)])
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda case: runner.run(None, case[0]), cases)
        for (actual,), (_, (expected,)) in zip(results, cases, strict=True):
            assert_close(actual, expected)


def test_a_failed_run_leaves_the_session_working():
    model = layer()
    runner = session(model, providers=["dnnl"])
    with pytest.raises(tenon.Error, match="inner sizes"):
        runner.run(None, {"x": noise(1, 2, 95)})
    ((feeds, (expected,)),) = on_cpu(model, noise(1, 2, 96))
    assert_close(runner.run(None, feeds)[0], expected)


COUNT_THREADS = """
import harness, numpy as np, os, sys

x = np.ones((512, 512), np.float32)
model = harness.build("y = MatMul(x, x)", {"x": x})
before = len(os.listdir("/proc/self/task"))
for provider in "dnnl", "cpu":
    harness.session(model, providers=[provider], threads=int(sys.argv[1])).run(None, {"x": x})
    print(len(os.listdir("/proc/self/task")) - before)
"""


@pytest.mark.parametrize("threads", [1, 3])
def test_it_has_no_threads_but_the_sessions(threads):
    result = run(sys.executable, "-c", COUNT_THREADS, threads, cwd=ROOT / "test", env=os.environ)
    assert result.stdout.split() == [str(threads - 1)] * 2
