"""DequantizeLinear, an operator and QuantizeLinear, claimed as one."""

import numpy as np
import pytest

from harness import assert_close, build, noise, placement, plugin, session, steps

INTEGER = plugin("integer")
FEEDS = {"x": np.arange(12, dtype=np.uint8).reshape(3, 4) * 9}
CONSTANTS = {
    "w": np.uint8(noise(4, 4) * 3 + 128),
    "scale": 0.037,
    "scales": np.float32([0.1, 0.2, 0.3, 0.4]),
    "zero": np.uint8(128),
}
OPERANDS = "a = DequantizeLinear(x, scale, zero) b = DequantizeLinear(w, scale, zero)"
GROUP = f"{OPERANDS} m = MatMul(a, b) q = QuantizeLinear(m, scale, zero)"
FLOATS = "DequantizeLinear DequantizeLinear MatMul QuantizeLinear"


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (f"{GROUP} y = Identity(q)", "Subgraph .quantized.MatMul"),
        (
            f"""{GROUP} c = DequantizeLinear(q, scale, zero) n = MatMul(c, b)
            y = QuantizeLinear(n, scale, zero)""",
            "Subgraph .quantized.MatMul .quantized.MatMul",
        ),
        (
            f"{GROUP} f = Cast <to = 1> (q) y = Add(f, a)",
            "DequantizeLinear Subgraph .quantized.MatMul lowered.ElementwiseChain .Cast .Add",
        ),
        (
            f"{GROUP} f = Cast <to = 1> (q) y = Add(f, m)",
            "DequantizeLinear lowered.EncodedMatMul QuantizeLinear "
            "lowered.ElementwiseChain .Cast .Add",
        ),
    ],
    ids=["one", "shared weights", "shared input", "product with another reader"],
)
def test_groups_are_claimed_whole(nodes, expected):
    model = build(nodes, FEEDS, CONSTANTS, free=True)
    assert placement(model, INTEGER) == expected
    for optimize in (True, False):
        (y,) = session(model, providers=[INTEGER], optimize=optimize).run(None, FEEDS)
        assert_close(y, session(model).run(None, FEEDS)[0])


def test_no_group_is_formed_without_the_optimizer():
    model = build(f"{GROUP} y = Identity(q)", FEEDS, CONSTANTS)
    found = [step["op"] for step in steps(model, "-p", INTEGER, "--no-optimize")]
    assert found == [*FLOATS.split(), "Identity"]


def test_a_declined_group_goes_to_the_next_provider():
    nodes = """a = DequantizeLinear(x, scale, zero) b = DequantizeLinear(w, scales)
        m = MatMul(a, b) y = QuantizeLinear(m, scale, zero)"""
    model = build(nodes, FEEDS, CONSTANTS)
    assert placement(model, INTEGER) == "QLinearMatMul"
    declined = steps(model, "-p", INTEGER)[0]["declined"]
    assert declined["integer as a quantized group"] == "it takes one scale for a tensor"


def test_an_earlier_provider_keeps_the_nodes_that_it_wants():
    model = build(f"{GROUP} y = Identity(q)", FEEDS, CONSTANTS)
    assert placement(model, "cpu", INTEGER) == "QLinearMatMul"
