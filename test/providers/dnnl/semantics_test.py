"""Where oneDNN differs from ONNX, or has faults: the provider works around that, or declines."""

import numpy as np
import pytest
from tracing import is_one_subgraph

import tenon
from harness import assert_close, build, command, noise, session, steps

CONSTANTS = {"double": np.float32([1, 1, 2]), "more": np.float32([1, 1, 1.5]), "first": [0]}
HEADS = "kt = Transpose <perm = [0, 2, 3, 1]> (k) vt = Transpose <perm = [0, 2, 1, 3]> (k)"
ATTENTION = f"""qt = Transpose <perm = [0, 2, 1, 3]> (q) {HEADS} s = MatMul(qt, kt) p = Softmax(s)
    o = MatMul(p, vt) y = Transpose <perm = [0, 2, 1, 3]> (o)"""
CORNERS = {
    "post-op for each channel of one pixel": (
        "y = Min(a, b, c)",
        {"a": (5, 7, 1), "b": (5, 7, 1), "c": (1, 7, 1)},
    ),
    "broadcast over a transpose": (
        "t = Transpose <perm = [2, 0, 1]> (a) y = Sum(t, t, b)",
        {"a": (8, 32, 64), "b": (32,)},
    ),
    "broadcast both ways": ("y = Sub(a, b)", {"a": (3, 1, 5), "b": (4, 1)}),
    "group norm of a matrix": (
        "y = GroupNormalization <num_groups = 2> (a, b, b)",
        {"a": (17, 16), "b": (16,)},
    ),
    "resize of one pixel": ('y = Resize <mode = "linear"> (a, "", double)', {"a": (3, 3, 1)}),
    "resize of a transpose": (
        't = Transpose <perm = [2, 1, 0]> (a) y = Resize(t, "", double)',
        {"a": (3, 2, 1)},
    ),
    "attention of one query": (ATTENTION, {"q": (1, 1, 8, 3), "k": (1, 4, 1, 3)}),
    "attention without keys": (ATTENTION, {"q": (1, 2, 2, 3), "k": (1, 0, 2, 3)}),
    "groups along a line": ("y = Conv <group = 7> (a, w)", {"a": (2, 7, 9), "w": (7, 1, 3)}),
    "product of no depth": ("y = Gemm(a, b, c)", {"a": (2, 0), "b": (0, 3), "c": (3,)}),
    "sum of nothing": ("y = ReduceL2(a, first)", {"a": (0, 3)}),
    "maximum of nothing": ("y = ReduceMax(a, first)", {"a": (0, 3)}),
    "empty part": ("r = Relu(a) y = Concat <axis = 0> (r, b)", {"a": (0, 3), "b": (2, 3)}),
    "scale for each row": (
        "y = LayerNormalization(a, s, b)",
        {"a": (2, 3, 8), "s": (3, 1), "b": (8,)},
    ),
}


@pytest.mark.parametrize("case", CORNERS)
def test_corners(case):
    nodes, shapes = CORNERS[case]
    feeds = {name: noise(*shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}
    model = build(nodes, feeds, CONSTANTS, opset=21)
    assert is_one_subgraph(model)
    assert_close(
        session(model, providers=["dnnl"]).run(None, feeds)[0], session(model).run(None, feeds)[0]
    )


def on_dnnl(nodes, **feeds):
    model = build(nodes, feeds, opset=21)
    assert is_one_subgraph(model)
    return session(model, providers=["dnnl"]).run(None, feeds)[0]


def test_softplus_is_accurate_where_it_is_small():
    x = np.float32(np.linspace(-80, 100, 2000))
    np.testing.assert_allclose(
        on_dnnl("y = Softplus(x)", x=x), np.logaddexp(0, np.float64(x)), 1e-4
    )


@pytest.mark.parametrize("op", ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"])
def test_nothing_compares_with_nan(op):
    a, b = np.float32([np.nan, 1, np.nan] * 9), np.float32([1, np.nan, np.nan] * 9)
    assert not on_dnnl(f"y = {op}(a, b)", a=a, b=b).any()


def test_a_mask_of_minus_infinity():
    assert on_dnnl("y = Softmax(x)", x=np.float32([[3, -np.inf, 3]])).tolist() == [[0.5, 0, 0.5]]


@pytest.mark.parametrize("node", ["LayerNormalization(x, w, w)", "InstanceNormalization(x, s, s)"])
def test_a_large_mean_does_not_swallow_the_variance(node):
    feeds = {"x": noise(2, 16, 64) + 1000, "w": noise(64), "s": noise(16)}
    (expected,) = session(build(f"y = {node}", feeds)).run(None, feeds)
    assert_close(on_dnnl(f"y = {node}", **feeds), expected, 1e-3)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("LRN <size = 4> (x)", "even size"),
        ("MaxPool <kernel_shape = [2], dilations = [2]> (x)", "slow reference"),
        ("MaxPool <kernel_shape = [2], pads = [2, 0]> (x)", "wholly in the padding"),
        (
            """AveragePool <kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1,
            count_include_pad = 1> (x)""",
            "what ceil_mode adds",
        ),
        ('Resize <mode = "cubic"> (x, "", double)', "no cubic"),
        ('Resize <nearest_mode = "floor"> (x, "", more)', "other positions"),
        ("Pow(x, x)", "constant float32 exponent"),
        ("Cast <to = 3> (x)", "round to int8"),
    ],
)
def test_it_declines_with_the_reason(node, reason):
    model = build(f"y = {node}", {"x": noise(1, 8, 6)}, CONSTANTS, opset=22)
    assert any(reason in str(step) for step in steps(model, "-p", "dnnl", "--no-optimize"))
    options = tenon.SessionOptions(fallback=False)
    with pytest.raises(tenon.Error, match=reason):
        tenon.InferenceSession(model.SerializeToString(), options, ["dnnl"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("device=gpu", "no GPU runtime for OpenCL. To get one, configure Tenon with"),
        ("device=tpu", 'device is cpu, gpu or gpu.N, not "tpu"'),
        ("math=fast", 'math is strict or bf16, not "fast"'),
        ("shapes=-1", 'shapes is a positive number, not "-1"'),
    ],
)
def test_wrong_options(option, message):
    assert message in command("verify", "-p", f"dnnl:{option}", status=1).stderr
