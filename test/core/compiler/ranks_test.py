"""Composites on values whose rank only the run knows. `check` and the backend test also run every
composite that way."""

import numpy as np
import pytest

import tenon
from harness import assert_close, build, check, noise, operators, session, without_ranks

# What PyTorch exports for x.squeeze(1).
SQUEEZE = """size = Shape <start = 1, end = 2> (x) is_one = Equal(size, one)
    s = If (is_one) <then_branch = fewer () => (float[] a) { a = Squeeze(x, one) },
                     else_branch = same () => (float[] b) { b = Identity(x) }> """
W = noise(4, 5)
AFTER_SQUEEZE = {
    'Einsum <equation = "...i,ij->...j"> (s, w)': lambda s: s @ W,
    'Einsum <equation = "...i,...j->i...j"> (s, s)': lambda s: np.einsum("...i,...j->i...j", s, s),
    "GlobalLpPool(s)": lambda s: np.sqrt((s * s).sum(tuple(range(2, s.ndim)), keepdims=True)),
    "Hardmax <axis = 1> (s)": lambda s: np.float32(s == s.max(1, keepdims=True)),
    "Gemm <transA = 1> (s, w)": lambda s: s.swapaxes(-1, -2) @ W,
    "com.microsoft.FusedMatMul <transA = 1, transB = 1> (s, s)": lambda s: (s @ s).swapaxes(-1, -2),
}


def after_squeeze(node):
    feeds = {"x": noise(2, 1, 4, 4)}
    return build(f"{SQUEEZE} y = {node}", feeds, {"one": [1], "w": W}, opset=29, free=True)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("node", AFTER_SQUEEZE)
def test_one_session_serves_each_rank(node, optimize):
    runner = session(after_squeeze(node), optimize=optimize)
    for size in 1, 3, 1:
        x = noise(2, size, 4, 4)
        expected = AFTER_SQUEEZE[node](x[:, 0] if size == 1 else x)
        assert_close(runner.run(None, {"x": x})[0], expected)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...j,j...->...i", [(2, 3), (3,)]),
        ("i...j,j...->...i", [(2, 1, 1, 3), (3, 0)]),
        ("...ii,...j,ij,...->j...", [(2, 3, 3), (4,), (3, 4), (5, 1)]),
    ],
)
def test_several_ellipses_broadcast_in_one_formula(equation, shapes):
    feeds = {f"x{i}": noise(*shape) for i, shape in enumerate(shapes)}
    model = build(f'y = Einsum <equation = "{equation}"> ({", ".join(feeds)})', feeds)
    check(model, feeds, [np.einsum(equation, *feeds.values())])
    assert "ByRank" not in operators(without_ranks(model))


def test_a_quantized_softmax():
    feeds = {"x": np.uint8([[[0, 0], [0, 200]]])}
    node = "y = com.microsoft.QLinearSoftmax <opset = 13> (x, step, zero, share, zero)"
    model = build(node, feeds, {"step": 1.0, "share": 1 / 256, "zero": np.uint8(0)})
    check(model, feeds, [np.uint8([[[128, 128], [0, 255]]])])


def test_the_highest_rank():
    feeds = {"x": noise(2, *[1] * 14, 4)}
    model = build('y = Einsum <equation = "...i,ij"> (x, w)', feeds, {"w": W})
    check(model, feeds, [feeds["x"] @ W])


def test_a_rank_that_changes_in_a_loop():
    nodes = """z, y = Loop (three, , x) <body = each (int64 i, bool go, float[] a)
        => (bool on, float[] b, float[] total) {
            on = Identity(go) b = Einsum <equation = "i...->..."> (a)
            total = ReduceSum <keepdims = 0> (b) }>"""
    feeds = {"x": noise(2, 3, 4, 5)}
    model = build(nodes, feeds, {"three": 3}, outputs="zy")
    check(model, feeds, [feeds["x"].sum((0, 1, 2)), np.full(3, feeds["x"].sum())])


def test_a_rank_that_does_not_fit_fails_only_its_run():
    runner = session(without_ranks(build("y = GlobalLpPool(x)", {"x": noise(1)})))
    with pytest.raises(tenon.Error, match=r'GlobalLpPool.*"x" has shape \[2, 3\].*an image'):
        runner.run(None, {"x": noise(2, 3)})
    assert runner.run(None, {"x": noise(2, 3, 4)})[0].shape == (2, 3, 1)


def test_a_node_that_no_rank_fits_is_refused_while_loading():
    model = build('y = Einsum <equation = "...i->j"> (x)', {"x": noise(1)})
    with pytest.raises(tenon.Error, match="unknown or repeated letter"):
        session(without_ranks(model))
