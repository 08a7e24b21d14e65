"""Nodes that run as one: chains of convolutions or elementwise operators, and sibling products."""

import numpy as np
import pytest
from windows import attributes, convolve

from harness import ISAS, build, check, noise, operators, session

WIDE = 72
EXPAND = ((WIDE, 8, 1, 1), {})
PROJECT = ((8, WIDE, 1, 1), {})


def depthwise(size, **window):
    return (WIDE, 1, size, size), {"group": WIDE, **window}


# Each convolution's weight shape and attributes. All maps overflow the cache.
CHAINS = {
    "inverted residual": [EXPAND, depthwise(3, pads=[1] * 4), PROJECT],
    "strided": [EXPAND, depthwise(5, pads=[2, 2, 1, 1], strides=[2, 1]), PROJECT],
    "rows that are skipped": [EXPAND, depthwise(2, strides=[3, 1])],
    "dilated": [EXPAND, depthwise(3, pads=[4, 0, 1, 3], dilations=[3, 2]), PROJECT],
    "rows of padding alone": [EXPAND, depthwise(3, pads=[30, 1, 30, 1]), PROJECT],
    "windows twice": [((WIDE, 8, 3, 2), {"pads": [1, 0, 2, 1]}), depthwise(3, pads=[1] * 4)],
}


def chain(layers, x):
    """Returns the nodes from x0 to y, their constants, and y."""
    nodes, constants = "", {}
    for i, (shape, window) in enumerate(layers):
        w, b = noise(*shape, seed=i) / 3, noise(shape[0], seed=i)
        constants |= {f"w{i}": w, f"b{i}": b}
        name = "y" if i == len(layers) - 1 else f"x{i + 1}"
        nodes += f" c{i} = Conv {attributes(**window)} (x{i}, w{i}, b{i}) {name} = Relu(c{i})"
        x = np.maximum(convolve(x, w, b, **window), 0)
    return nodes, constants, x


@pytest.mark.parametrize(("batch", "threads"), [(1, 1), (1, 3), (2, 2), (3, 2)])
@pytest.mark.parametrize("case", CHAINS)
def test_convolutions_in_bands(case, batch, threads):
    feeds = {"x0": noise(batch, 8, 83, 61)}
    nodes, constants, expected = chain(CHAINS[case], feeds["x0"])
    model = build(nodes, feeds, constants)
    assert operators(model) == ["Transpose", "lowered.ConvChain", "Transpose"]
    check(model, feeds, [expected], threads=threads)


@pytest.mark.parametrize("size", [(83, 61), (5, 4)])
@pytest.mark.parametrize("whole", [True, False])
def test_a_chain_of_free_size_with_a_residual(size, whole):
    feeds = {"x0": noise(2, 8, *size), "r": noise(2, 8, *(size if whole else (1, 1)), seed=1)}
    nodes, constants, before = chain(CHAINS["inverted residual"][:2], feeds["x0"])
    constants["w"] = noise(*PROJECT[0])
    model = build(f"{nodes} p = Conv(y, w) z = Add(p, r)", feeds, constants, "z", free=True)
    assert "lowered.ConvChain" in operators(model)
    check(model, feeds, [convolve(before, constants["w"]) + feeds["r"]])


def test_a_map_with_a_second_reader_exists():
    feeds = {"x0": noise(1, 8, 83, 61)}
    nodes, constants, _ = chain([EXPAND, PROJECT], feeds["x0"])
    assert "lowered.ConvChain" not in operators(build(nodes, feeds, constants, ["x1", "y"]))


@pytest.mark.parametrize("threads", [1, 2])
def test_one_large_convolution_pads_in_bands(threads):
    feeds = {"x0": noise(1, 3, 301, 257)}
    stem = (5, 3, 7, 7), {"strides": [2, 2], "pads": [3, 2, 4, 3]}
    nodes, constants, expected = chain([stem], feeds["x0"])
    check(build(nodes, feeds, constants), feeds, [expected], threads=threads)


def test_bands_give_the_same_bits_for_any_thread_count():
    feeds = {"x0": noise(1, 8, 83, 61)}
    nodes, constants, _ = chain(CHAINS["inverted residual"], feeds["x0"])
    model = build(nodes, feeds, constants)
    one, *others = (session(model, threads=n).run(None, feeds)[0] for n in (1, 2, 7))
    for other in others:
        np.testing.assert_array_equal(other, one)


ELEMENTWISE = [
    "a = Mul(x, row) b = Add(a, column) y = Tanh(b)",
    "a = Sub(row, x) b = Clip(a, low, high) c = Mul(b, x) y = Div(c, high)",
    "a = Relu(x) b = Mul(a, a) y = Sub(x, b)",
    "n = Neg(x) a = Sigmoid(n) b = Add(a, row) y = Mul(b, n)",
    "a = Add(x, row) y = Add(a, column)",
    "a = Mul(x, row) b = Mul(a, a) y = Mul(b, x)",
    "a = Relu(x) y = Sigmoid(a)",
    "a = Tanh(x) y = Tanh(a)",
    "a = Clip(x, low, high) b = Exp(a) y = Add(b, row)",
]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("nodes", ELEMENTWISE)
def test_elementwise_operators_in_strips(nodes, isa):
    feeds = {"x": noise(3, 7, 2501)}
    constants = {"row": noise(2501), "column": noise(7, 1), "low": -0.5, "high": 0.75}
    model = build(nodes, feeds, constants)
    assert [op for op in operators(model) if op != "Neg"] == ["lowered.ElementwiseChain"]
    check(model, feeds, isa=isa)


@pytest.mark.parametrize("nodes", ["a = Add(x, x) y = Add(a, x)", "a = Relu(x) y = Sigmoid(a)"])
def test_values_that_fit_the_cache_are_not_chained(nodes):
    feeds = {"x": noise(3, 7)}
    assert "lowered.ElementwiseChain" not in operators(build(nodes, feeds))


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 9)])
def test_the_start_of_a_chain_may_turn_out_to_broadcast(shape):
    feeds = {"x": noise(*shape), "z": noise(5, 9)}
    model = build("a = Tanh(x) y = Mul(a, z)", feeds, free=True)
    assert operators(model) == ["lowered.ElementwiseChain"]
    check(model, feeds)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("rows", [0, 1, 37])
def test_products_of_one_input(rows, isa):
    feeds = {"x": noise(2, rows, 50)}
    constants = {"wq": noise(50, 130), "wk": noise(50, 7), "wv": noise(50, 64), "b": noise(7)}
    nodes = "q = MatMul(x, wq) m = MatMul(x, wk) k = Add(m, b) n = MatMul(x, wv) v = Tanh(n)"
    model = build(
        nodes + " all = Concat <axis = 2> (q, k, v)", feeds, constants, ["all"], free=True
    )
    assert operators(model) == ["lowered.MatMuls", "Concat"]
    check(model, feeds, isa=isa)
