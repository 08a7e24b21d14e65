"""Quantized graphs become integer operators, and only those that may."""

import numpy as np
import pytest

from harness import assert_close, build, integers, noise, operators, session, steps

SCALES = np.float32(abs(noise(8)) / 999 + 1e-4)
CONSTANTS = {
    "s": 0.05,
    "s2": 0.07,
    "z": np.int8(-7),
    "least": np.int8(-128),
    "w": integers(np.int8, 8, 8, 3, 3),
    "m": integers(np.int8, 8, 8),
    "sw": SCALES,
    "b": np.int32(integers(np.int16, 8)),
    "sb": SCALES * np.float32(0.05),
    "f": noise(8),
    "two": 2.0,
}
FEEDS = {"x": integers(np.int8, 2, 8, 5, 8), "v": integers(np.int8, 3, 8)}
OPERANDS = """dx = DequantizeLinear(x, s, z) dv = DequantizeLinear(v, s, z)
    dw = DequantizeLinear <axis = 0> (w, sw) db = DequantizeLinear <axis = 0> (b, sb)
    rows = DequantizeLinear <axis = 0> (m, sw) columns = DequantizeLinear <axis = -1> (m, sw)"""
CONV = "Transpose lowered.QLinearConv"
TO_Y = "y = QuantizeLinear(r, s2, z)"
FUSED = {
    f"r = Conv(dx, dw, db) {TO_Y}": f"{CONV} Transpose",
    "c = Conv(dx, dw) r = Relu(c) y = QuantizeLinear(r, s2, least)": f"{CONV} Transpose",
    f"c = Conv(dx, dw) r = Relu(c) {TO_Y}": f"{CONV} Clip Transpose",
    f"c = MatMul(dx, columns) r = Clip(c, s, two) {TO_Y}": "QLinearMatMul Clip",
    f"r = Gemm <transB = 1> (dv, rows, db) {TO_Y}": "QGemm",
    f"r = Add(dx, dx) {TO_Y}": "QLinearAdd",
    f"k = DequantizeLinear(least, s) r = Mul(k, dx) {TO_Y}": "QLinearMul",
    "r = Flatten(dx) y = QuantizeLinear(r, s, z)": "Flatten",
    """c = Conv <pads = [1, 1, 1, 1]> (dx, dw) q = QuantizeLinear(c, s, z)
    d = DequantizeLinear(q, s, z) a = Add(d, d) p = QuantizeLinear(a, s2, z)
    e = DequantizeLinear(p, s2, z) r = MaxPool <kernel_shape = [2, 2]> (e)"""
    + TO_Y: f"{CONV} QLinearAdd lowered.MaxPool Transpose",
}
NOT_FUSED = [
    f"r = Conv(dx, dw, f) {TO_Y}",
    f"o = DequantizeLinear <axis = 0> (b, sw) r = Conv(dx, dw, o) {TO_Y}",
    f"i = DequantizeLinear <axis = 1> (w, sw) r = Conv(dx, i) {TO_Y}",
    f"r = MatMul(dx, rows) {TO_Y}",
    f"r = Gemm <beta = 2.0> (dv, columns, db) {TO_Y}",
    f"r = Flatten(dx) {TO_Y}",
    "r = Add(dx, dx) y = QuantizeLinear(r, s2)",
    "r = Conv(dx, dw) y = QuantizeLinear(r, sw)",
]


def nodes_of(model):
    return " ".join(op.removeprefix("com.microsoft.") for op in operators(model))


@pytest.mark.parametrize("nodes", [*FUSED, *NOT_FUSED])
def test_the_result_moves_by_one_rare_step_at_most(nodes):
    model = build(f"{OPERANDS} {nodes}", FEEDS, CONSTANTS, free=True)
    if nodes in FUSED:
        assert nodes_of(model) == FUSED[nodes]
    else:
        assert "DequantizeLinear" in [step["op"] for step in steps(model)]
    fused, plain = (session(model, optimize=on).run(None, FEEDS)[0] for on in (True, False))
    assert (fused.dtype, fused.shape) == (plain.dtype, plain.shape)
    moves = abs(np.int32(fused) - plain)
    assert moves.max() <= 1
    assert moves.mean() < 0.01


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [("y", "lowered.EncodedMatMul"), ("yc", "Mul MatMulInteger Cast Mul Add")],
)
def test_a_dynamically_quantized_layer(outputs, expected):
    feeds = {"x": noise(2, 5, 8)}
    nodes = """q, sx, zx = DynamicQuantizeLinear(x) both = Mul(sx, sw) i = MatMulInteger(q, m, zx)
        c = Cast <to = 1> (i) r = Mul(c, both) y = Add(f, r)"""
    model = build(nodes, feeds, CONSTANTS, outputs)
    assert nodes_of(model) == f"DynamicQuantizeLinear {expected}"
    fused, plain = (session(model, optimize=on).run(None, feeds)[0] for on in (True, False))
    assert_close(fused, plain, tolerance=0)
