"""Folding into convolutions, epilogues and the channels-last layout."""

import numpy as np
import pytest

from harness import build, check, noise, operators, steps

CONSTANTS = {
    "w": noise(6, 6, 3, 3) / 5,
    "point": noise(6, 6, 1, 1),
    "matrix": noise(5, 5),
    "b": noise(6),
    "row": noise(5),
    "gamma": noise(6, seed=1),
    "mean": noise(6, seed=2),
    "variance": np.abs(noise(6, seed=3)) + np.float32(0.5),
    "channel": noise(6, 1, 1),
    "plane": noise(6, 1, 5),
    "low": -0.5,
    "high": 0.75,
    "scales": np.float32([1, 1, 2, 3]),
    "space": [2, 3],
    "pads": [0, 0, 1, 1, 0, 0, 1, 1],
}
CONV = "Conv <pads = [1, 1, 1, 1]> (x, w, b)"
NORM = "gamma, b, mean, variance"
# Nodes, and the operators that should remain, with T for Transpose and * for a lowered one.
CASES = {
    "batch norm": (f"c = {CONV} n = BatchNormalization(c, {NORM}) y = Relu(n)", "T *Conv T"),
    "batch norm after relu": (
        f"c = {CONV} r = Relu(c) y = BatchNormalization(r, {NORM})",
        "T *Conv *BatchNormalization T",
    ),
    "channel scale and shift": (f"c = {CONV} m = Mul(channel, c) y = Add(m, channel)", "T *Conv T"),
    "scale along the width": (f"c = {CONV} y = Mul(c, row)", "T *Conv Mul T"),
    "scale along channels and width": (f"c = {CONV} y = Mul(c, plane)", "T *Conv T Mul"),
    "residual that is also the input": (
        """a = Conv(x, point) c = Conv <pads = [1, 1, 1, 1]> (a, w)
        s = Add(a, c) y = Clip(s, low, high)""",
        "T *Conv *Conv T",
    ),
    "sum after the activation": (
        f"c = {CONV} r = Relu(c) d = Conv(x, point) y = Add(r, d)",
        "T *Conv *Conv T",
    ),
    "two readers": (f"c = {CONV} r = Relu(c) y = Sub(r, c)", "T *Conv Relu Sub T"),
    "activation without vector code": (f"c = {CONV} y = Elu(c)", "T *Conv Elu T"),
    "squeeze and excite": (
        f"c = {CONV} g = ReduceMean(c, space) d = Conv(g, point) s = Sigmoid(d) y = Mul(c, s)",
        "T *Conv ReduceMean *Conv Mul T",
    ),
    "concat and pools": (
        f"""c = {CONV} d = Conv(x, point) j = Concat <axis = 1> (c, d)
        p = MaxPool <kernel_shape = [2, 2]> (j) y = GlobalAveragePool(p)""",
        "T *Conv *Conv Concat *MaxPool *GlobalAveragePool T",
    ),
    "the model's own transpose": (
        f"c = {CONV} t = Transpose <perm = [0, 2, 3, 1]> (c) y = Softmax(t)",
        "T *Conv Softmax",
    ),
    "zeros from Pad count in a maximum": (
        "p = Pad(x, pads) y = MaxPool <kernel_shape = [3, 3]> (p)",
        "Pad MaxPool",
    ),
    "upsampling": (
        f"""c = ConvTranspose <strides = [2, 3]> (x, w) n = BatchNormalization(c, {NORM})
        y = Sigmoid(n)""",
        "T *ConvTranspose T",
    ),
    "upsampling and a residual": (
        "c = ConvTranspose <pads = [1, 1, 1, 1]> (x, w, b) s = Add(c, x) y = Relu(s)",
        "T *ConvTranspose T",
    ),
    "resize": (f"c = {CONV} r = Resize(c, , scales) y = Conv(r, point)", "T *Conv Resize *Conv T"),
    "linear": ("m = MatMul(x, matrix) a = Add(row, m) s = Add(a, x) y = Tanh(s)", "*MatMul"),
    "linear and a channel bias": ("m = MatMul(x, matrix) y = Add(m, channel)", "*MatMul Add"),
}


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_lowering(case, free):
    nodes, expected = CASES[case]
    feeds = {"x": noise(2, 6, 4, 5)}
    model = build(nodes, feeds, CONSTANTS, free=free)
    names = (step["op"] for step in steps(model) if not step["op"].endswith("Chain"))
    found = " ".join("T" if name == "Transpose" else name for name in names)
    assert found.replace("tenon.lowered.", "*") == expected
    check(model, feeds)


@pytest.mark.parametrize("shapes", [[(2, 6, 4, 5), (1, 6, 1, 1)], [(1, 6, 1, 5), (3, 6, 4, 5)]])
@pytest.mark.parametrize("product", ["Conv(x, point)", "MatMul(x, matrix)"])
def test_a_residual_may_turn_out_to_broadcast(product, shapes):
    feeds = {"x": noise(*shapes[0]), "r": noise(*shapes[1], seed=1)}
    model = build(f"p = {product} s = Add(p, r) y = Relu(s)", feeds, CONSTANTS, free=True)
    assert "Add" not in operators(model)
    check(model, feeds)
