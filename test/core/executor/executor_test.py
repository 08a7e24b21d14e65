"""Branches, buffer reuse and changing shapes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from harness import assert_close, build, check, noise, session


def branch(name, nodes, output):
    return f"{name} = g () => (float[] {output}) {{ {nodes} }}"


def choose(condition, then, otherwise):
    return f"If({condition}) <{branch('then_branch', *then)}, {branch('else_branch', *otherwise)}>"


@pytest.mark.parametrize("second", [False, True])
@pytest.mark.parametrize("first", [False, True])
def test_nested_branches_read_outer_values_and_initializers(first, second):
    inner = choose("second", ("p = MatMul(a, w)", "p"), ("q = Identity(a)", "q"))
    outer = choose("first", (f"i = {inner} t = Neg(i)", "t"), ("m = MatMul(x, w) e = Relu(m)", "e"))
    x, w = noise(2, 3), noise(3, 3)
    feeds = {"x": x, "first": np.array(first), "second": np.array(second)}
    a = np.abs(x)
    chosen = -(a @ w if second else a) if first else np.maximum(x @ w, 0)
    model = build(f"a = Abs(x) b = {outer} c = Exp(b) y = Add(c, a)", feeds, {"w": w})
    check(model, feeds, [np.exp(chosen) + a])


def test_a_branch_that_does_not_fit_fails_only_if_taken():
    node = choose("c", ("t = Squeeze(x, axes)", "t"), ("e = Neg(x)", "e"))
    feeds = {"x": noise(2, 3), "c": np.array(False)}
    runner = session(build(f"y = {node}", feeds, {"axes": [0]}))
    with pytest.raises(tenon.Error, match="cannot squeeze"):
        runner.run(None, {**feeds, "c": np.array(True)})
    assert_close(runner.run(None, feeds)[0], -feeds["x"])


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Neg(x) b = Relu(a) c = Exp(a) y = Add(b, c)",
        "a = Neg(x) v = Flatten <axis = 0> (a) b = Relu(a) y = Add(b, v)",
        "a = Neg(x) b = Mul(a, a) y = Sum(b, a, b)",
    ],
)
def test_a_value_is_not_overwritten_while_someone_needs_it(nodes):
    feeds = {"x": noise(1, 9)}
    check(build(nodes, feeds), feeds)


def test_outputs_share_memory_with_nothing():
    feeds = {"x": noise(2, 3)}
    nodes = "a = Neg(x) v = Flatten(a) i = Identity(x)"
    runner = session(build(nodes, feeds, {"c": noise(3)}, ["x", "i", "c", "a", "v", "a"]))
    expected = [output.copy() for output in runner.run(None, feeds)]
    outputs = runner.run(None, feeds)
    for index, output in enumerate(outputs):
        np.testing.assert_array_equal(output, expected[index])
        output[...] = 7
    for output, wanted in zip(runner.run(None, feeds), expected, strict=True):
        np.testing.assert_array_equal(output, wanted)


def test_a_shape_may_depend_on_the_data():
    model = build("i = NonZero(x) g = Gather(x, i) y = Neg(g)", {"x": noise(4)})
    runner = session(model)
    for x in ([0, 1, 0, 2], [0, 0, 0, 0], [1, 2, 3, 4]):
        assert runner.run(None, {"x": np.float32(x)})[0].tolist() == [[-v for v in x if v]]


def test_concurrent_runs_get_the_results_of_one_caller():
    constants = {"w": noise(32, 32, 3, 3) / 16, "m": noise(32, 10)}
    nodes = """c = Conv <pads = [1, 1, 1, 1]> (x, w) r = Relu(c) g = GlobalAveragePool(r)
        f = Flatten(g) p = MatMul(f, m) y = Softmax(p)"""
    images = [noise(1 + i % 3, 32, 5 + i, 40 - i) for i in range(16)]
    runner = session(build(nodes, {"x": images[0]}, constants, free=True))
    expected = [runner.run(None, {"x": x})[0] for x in images]
    with ThreadPoolExecutor(6) as callers:
        results = callers.map(lambda x: runner.run(None, {"x": x})[0], images * 20)
    for result, wanted in zip(results, expected * 20, strict=True):
        np.testing.assert_array_equal(result, wanted)
