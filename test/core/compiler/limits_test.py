"""Models at each limit and past it. `tools/dev bench-server` times the refusals."""

import re
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from onnx import helper

import tenon
from harness import ROOT, build, session

oversized = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/bench/oversized.py")))
X = {"x": np.float32([1, -2])}
PAST = oversized.past_the_limits()


@pytest.mark.parametrize("name", PAST)
def test_a_model_past_a_limit_is_refused(name):
    model, message = PAST[name]
    with pytest.raises(tenon.Error, match=re.escape(message)):
        tenon.InferenceSession(model)


@pytest.mark.parametrize(
    ("model", "feeds", "sign"),
    [
        (oversized.nested_branches(64), X | {"c": np.array(True)}, 1),
        (oversized.calls(64, 1), X, -1),
        (oversized.calls(13, 2), X, 1),
        (oversized.many_attributes(1024), X, -1),
    ],
    ids=["graphs", "functions", "calls", "attributes"],
)
def test_a_model_at_a_limit_runs(model, feeds, sign):
    np.testing.assert_array_equal(tenon.InferenceSession(model).run(None, feeds), [sign * X["x"]])


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ([1] * 17, "17 axes are past the limit of 16"),
        ([2**32, 2**32], "past the limit of 2\\^48"),
        ([2**62, 4, 0], "past the limit of 2\\^48"),
        ([-3], "negative"),
    ],
)
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_shape_past_the_limits(shape, message, is_constant):
    given = {"s": np.int64(shape)}
    feeds, constants = ({}, given) if is_constant else (given, {})
    with pytest.raises(tenon.Error, match=message):
        session(build("y = ConstantOfShape(s)", feeds, constants)).run(None, feeds)


# A pass that recursed along a chain would overflow the stack.
@pytest.mark.large
@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("op", ["Identity", "Mul"])
def test_a_long_chain_before_attention(op, optimize):
    feeds, length = {"v0": np.ones((1, 1, 1, 1), np.float32)}, 30_000
    attention = f"s = MatMul(v{length}, v0) w = Softmax(s) y = MatMul(w, v0)"
    model = build(attention, feeds, {"one": 1.0})
    operands = ["one"] if op == "Mul" else []
    links = (helper.make_node(op, [f"v{i}", *operands], [f"v{i + 1}"]) for i in range(length))
    model.graph.node.extend(links)
    assert session(model, optimize=optimize).run(None, feeds)[0].item() == 1
