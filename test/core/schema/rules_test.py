"""What the rules refuse."""

import re

import numpy as np
import pytest

import tenon
from harness import ROOT, build, noise, session

FEEDS = {"x": noise(1, 4, 5, 6)}
CONSTANTS = {
    "w": noise(8, 3, 1, 1),
    "big": noise(8, 4, 7, 7),
    "v": noise(7),
    "seven": [7, -1],
    "one": [1],
}
MISFITS = {
    "y = Conv(x, w)": "the weights expect 3 input channels, but the input has 4",
    "y = Conv(x, big)": "kernel [7, 7] is larger than the padded input [5, 6]",
    "y = Add(x, v)": "the shapes [1, 4, 5, 6] and [7] do not broadcast",
    "y = MatMul(x, v)": "the inner sizes are 6 and 7",
    "y = Reshape(x, seven)": "cannot reshape [1, 4, 5, 6] to [7, -1]",
    "y = Squeeze(x, one)": "cannot squeeze axis 1",
    "y = Concat <axis = 0> (x, w)": "cannot join [1, 4, 5, 6] and [8, 3, 1, 1]",
    "y = LayerNormalization(x, v)": "the scale of shape [7] does not broadcast",
    "y = BatchNormalization(x, v, v, v, v)": "the data has 4 channels",
}
MALFORMED = {
    "y = Clip(x, v)": "input 1 should be one value, but has shape [7]",
    "y = CumSum(x, seven)": "input 1 should be one value, but has shape [2]",
    "y = Add(x, one)": 'input 1 ("one") should be float32, but is int64',
    "y = Add(x)": "input 1 is missing",
    "y = Relu(x, x)": "expected at most 1 inputs",
    "y = Softmax <axis = 4> (x)": "axis 4 is out of range for rank 4",
    "y = Softmax <axis = 1.5> (x)": '"axis" should be int64, but is float32',
    "y = GlobalMaxPool <channels_last = 1> (x)": 'no attribute "channels_last"',
    'y = Conv <activation = "Relu"> (x, w)': 'no attribute "activation"',
    "y = Concat(x, x)": 'the attribute "axis" is missing',
    "y = Transpose <perm = [0, 0, 1, 2]> (x)": "is no permutation",
    "y = MaxPool <kernel_shape = [2, 2], strides = [0, 1]> (x)": "strides [0, 1] are out of range",
}


@pytest.mark.parametrize("nodes", MISFITS | MALFORMED)
def test_refused_at_load_with_the_node_named(nodes):
    model = build(nodes, FEEDS, CONSTANTS)
    model.graph.node[0].name = "culprit"
    label = f'node "culprit" ({model.graph.node[0].op_type}, opset 18): '
    with pytest.raises(
        tenon.Error, match=re.escape(label) + ".*" + re.escape((MISFITS | MALFORMED)[nodes])
    ):
        session(model)


@pytest.mark.parametrize("nodes", MISFITS)
def test_with_free_sizes_the_run_is_refused(nodes):
    runner = session(build(nodes, FEEDS, CONSTANTS, free=True))
    with pytest.raises(tenon.Error, match=r"^the node that makes"):
        runner.run(None, FEEDS)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ([-1], "negative"),
        ([1 << 40, 1 << 40], "limit"),
        ([1 << 46], "memory"),
        ([1] * 17, "limit of 16"),
    ],
)
def test_an_impossible_size_leaves_the_session_usable(shape, message):
    runner = session(build("y = ConstantOfShape(s)", {"s": np.int64([1])}, free=True))
    with pytest.raises(tenon.Error, match=message):
        runner.run(None, {"s": np.int64(shape)})
    assert runner.run(None, {"s": np.int64([2])})[0].tolist() == [0, 0]


def test_everything_missing_is_listed_at_once():
    feeds = {"x": noise(2, 2), "h": noise(2, 2).astype(np.int8)}
    nodes = "a = test.Unheard(x) b = test.Unheard(a) c = Relu(b) d = test.Other(c) e = MatMul(h, h)"
    with pytest.raises(tenon.Error) as caught:
        session(build(nodes, feeds, outputs=["d", "e"]))
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "MatMul, opset 18: cpu: no kernel for int8",
        "test.Other, opset 1: not implemented",
        "test.Unheard, opset 1: not implemented (2 nodes)",
    ]


def table(path, macro):
    lines = re.findall(rf"^{macro}\((\w+), (\w+), (\d+), ", (ROOT / path).read_text(), re.MULTILINE)
    return {(domain, op): int(first) for domain, op, first in lines}


def test_kernels_cover_the_opsets_of_their_rules():
    assert (
        table("providers/cpu/kernels.def", "KERNEL").items()
        <= table("core/schema/operators.def", "OPERATOR").items()
    )
