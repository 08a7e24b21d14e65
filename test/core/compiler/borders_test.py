"""No rewrite reaches from the body of a Loop or an If into the graph around it."""

import numpy as np
import pytest

from harness import build, check, noise, session, steps

CONSTANTS = {
    "w": noise(4, 4),
    "b": noise(4),
    "filter": noise(4, 4, 1, 1),
    "gains": noise(4, 1, 1),
    "bytes": np.int8(20 * noise(4, 4)),
    "scale": 0.05,
    "zero": np.int8(0),
    "trips": 3,
}
DEQUANTIZED = "q = QuantizeLinear(x, scale, zero) d = DequantizeLinear(q, scale, zero)"
REQUANTIZED = "r = QuantizeLinear(p, scale, zero) z = DequantizeLinear(r, scale, zero)"
# The nodes outside, those inside, and an operator that must stay outside.
CASES = {
    "bias": ("p = MatMul(x, w)", "z = Add(p, b)", "MatMul"),
    "through an identity": ("p = MatMul(x, w) i = Identity(p)", "z = Add(i, x)", "MatMul"),
    "activation": ("p = Conv(x, filter)", "z = Relu(p)", "Conv"),
    "folded scale": ("p = Conv(x, filter)", "z = Mul(p, gains)", "Conv"),
    "transposes": (
        "t = Transpose <perm = [0, 1, 3, 2]> (x) i = Identity(t)",
        "z = Transpose <perm = [0, 2, 1, 3]> (i)",
        "Transpose",
    ),
    "swish": ("s = Sigmoid(x)", "z = Mul(x, s)", "Sigmoid"),
    "attention": ("s = MatMul(x, x) p = Softmax(s)", "z = MatMul(p, x)", "Softmax"),
    "quantized": (
        f"{DEQUANTIZED} v = DequantizeLinear(bytes, scale, zero) p = MatMul(d, v)",
        REQUANTIZED,
        "MatMul",
    ),
}
CONTROLS = {
    "Loop": """y = Loop(trips, ) <body = pass (int64 i_, bool on) => (bool on, float[1, 4, 4, 4] z)
        {{ {} }}>""",
    "If": """y = If(taken) <then_branch = yes () => (float[1, 4, 4, 4] z) {{ {} }},
        else_branch = no () => (float[1, 4, 4, 4] e) {{ e = Neg(x) }}>""",
}


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize("case", CASES)
def test_what_is_outside_runs_once(case, control):
    outside, inside, op = CASES[case]
    feeds = {"x": noise(1, 4, 4, 4), "taken": np.array(True)}
    model = build(f"{outside} {CONTROLS[control].format(inside)}", feeds, CONSTANTS)
    assert any(step["depth"] == 0 and step["op"].endswith(op) for step in steps(model))
    check(model, feeds, session(model, optimize=False).run(None, feeds))
