"""On NaN, infinities, subnormals and outliers, the other providers give what cpu gives."""

import numpy as np
import pytest

from harness import PROVIDERS, build, noise, session, steps

SMALL = [0, 1e-45, 1e-40, 1e-20, 0.5, 1, 3, 20]
MAGNITUDES = [*SMALL, 87, 90, 100, 110, 12345, 1e9, 1e20, 1e30, 3e38, np.inf]
EXTREMES = np.float32([np.nan, *MAGNITUDES, *(-np.float32(MAGNITUDES))])
CONSTANTS = {
    "half": 0.5,
    "six": 6.0,
    "minus": -1.5,
    "last": [-1],
    "double": np.float32([1, 1, 2, 3]),
    "scales": noise(16),
    "biases": noise(16, seed=1),
    "slopes": noise(16, 1, 1),
    "identity": np.eye(16, dtype=np.float32),
    "ones": np.ones((16, 1, 1, 1), np.float32),
}
OTHERS = [name for name in PROVIDERS if name in ("dnnl", "opencl")]


def assert_like_cpu(provider, nodes, feeds, atol=0.0):
    """Each element is compared by its own size, so that an outlier hides nothing."""
    model = build(nodes, feeds[0], CONSTANTS, opset=24)
    if provider not in {step["provider"] for step in steps(model, "-p", provider)}:
        pytest.skip(f"{provider} does not take this")
    runner, reference = session(model, providers=[provider]), session(model, optimize=False)
    for each in feeds:
        (actual,), (expected,) = runner.run(None, each), reference.run(None, each)
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=atol + 3e-45)


# The error that each may have where its result is near zero, which a few must reach exactly.
FUNCTIONS = dict.fromkeys(
    ["Abs", "Exp", "Neg", "Reciprocal", "Relu", "Round", "Sigmoid", "Softplus", "Sqrt"], 0.0
) | dict.fromkeys(
    [
        *("Celu", "Elu", "Gelu", 'Gelu <approximate = "tanh">', "HardSigmoid", "HardSwish"),
        *("LeakyRelu", "LeakyRelu <alpha = 0.0>", "Mish", "Selu", "Swish", "Tanh"),
    ],
    1e-6,
)
FUNCTIONS["Log"] = 4e-6  # That of oneDNN's polynomial near 1.
CALLS = {f"{name}(t)": atol for name, atol in FUNCTIONS.items()} | dict.fromkeys(
    ["Clip(t, half, six)", "Clip(t, half)", "Pow(t, half)", "Pow(t, minus)", "PRelu(t, half)"], 0.0
)


@pytest.mark.parametrize("provider", OTHERS)
@pytest.mark.parametrize("call", CALLS)
def test_functions(provider, call):
    assert_like_cpu(provider, f"y = {call}", [{"t": np.tile(EXTREMES, 9)}], CALLS[call])


def each_extreme_in(*shape):
    """Ordinary data, then with each extreme value in one place, in a whole row, and everywhere."""
    feeds = [{"x": noise(*shape)}]
    for value in EXTREMES:
        for place in (0, 1, 2, 3)[-len(shape) :], (0, 1, 2)[1 - len(shape) :], ():
            feeds.append({"x": noise(*shape)})
            feeds[-1]["x"][place] = value
    return feeds


@pytest.mark.skipif("dnnl" not in PROVIDERS, reason="it is about oneDNN's post-ops")
@pytest.mark.parametrize("product", ["Conv <group = 16> (x, ones)", "MatMul(x, identity)"])
@pytest.mark.parametrize("call", CALLS)
def test_functions_after_a_product(call, product):
    feeds = each_extreme_in(1, 16, 3, 16)
    assert_like_cpu("dnnl", f"t = {product} y = {call}", feeds, CALLS[call])


@pytest.mark.parametrize("provider", OTHERS)
@pytest.mark.parametrize(
    "call", ["Max(a, b)", "Min(a, b)", "PRelu(a, b)", "Div(a, b)", "Clip(a, low, high)"]
)
def test_functions_of_two_values(provider, call):
    pairs = dict(zip("ab", np.meshgrid(EXTREMES, EXTREMES), strict=True))
    bounds = [(-1, 2), (np.nan, 2), (-np.inf, np.nan)] if "low" in call else [(0, 0)]
    feeds = [
        pairs | {"low": np.array(low, "f"), "high": np.array(high, "f")} for low, high in bounds
    ]
    assert_like_cpu(provider, f"y = {call}", feeds)


IMAGE_OPERATORS = {
    "MaxPool <kernel_shape = [2, 2], pads = [1, 0, 0, 1]> (t)": 0,
    "AveragePool <kernel_shape = [1, 2]> (t)": 1e-6,
    "GlobalMaxPool(t)": 0,
    "GlobalAveragePool(t)": 1e-6,
    'Resize <mode = "linear"> (t, "", double)': 1e-5,
    "PRelu(t, slopes)": 0,
    "LRN <size = 5, alpha = 0.3> (t)": 1e-6,
    "Softmax(t)": 0,
    "Softmax <axis = 1> (t)": 0,
    "LogSoftmax(t)": 1e-36,  # cpu leaves subnormal terms out of its sum.
    "LayerNormalization(t, scales, biases)": 1e-5,
    "InstanceNormalization(t, scales, biases)": 1e-5,
    "GroupNormalization <num_groups = 4> (t, scales, biases)": 1e-5,
    **{f"Reduce{op}(t, last)": 0 for op in ("L1", "L2", "Max", "Min", "Prod", "SumSquare")},
    **{f"Reduce{op}(t, last)": 1e-5 for op in ("LogSum", "Mean", "Sum")},
}


@pytest.mark.parametrize("provider", OTHERS)
@pytest.mark.parametrize("call", IMAGE_OPERATORS)
def test_operators_on_many_values(provider, call):
    feeds = each_extreme_in(1, 16, 3, 16)
    # After a convolution, oneDNN has the image in another layout.
    for before in ["Identity(x)"] + ["Conv <group = 16> (x, ones)"] * (provider == "dnnl"):
        assert_like_cpu(provider, f"t = {before} y = {call}", feeds, IMAGE_OPERATORS[call])


@pytest.mark.parametrize("provider", OTHERS)
def test_a_constant_row_is_normalized_to_exactly_the_bias(provider):
    feeds = {"x": np.float32([0.1, -7.7, 12345.678, 1e20])[:, None].repeat(1000, 1)}
    constants = {"scale": noise(1000), "bias": noise(1000, seed=1)}
    model = build("y = LayerNormalization(x, scale, bias)", feeds, constants)
    (y,) = session(model, providers=[provider]).run(None, feeds)
    assert (y == constants["bias"]).all()


@pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "cpu"])
@pytest.mark.parametrize("product", ["MatMul(x, identity)", "Gemm <alpha = 0.0> (x, identity)"])
def test_a_zero_in_a_product_does_not_hide_a_nan(provider, product):
    feeds = [{"x": noise(3, 16)} for _ in range(2)]
    feeds[0]["x"][1, 2], feeds[1]["x"][1, 2] = np.nan, np.inf
    assert_like_cpu(provider, f"y = {product}", feeds)


@pytest.mark.parametrize("provider", OTHERS)
def test_attention(provider):
    nodes = """k = Transpose <perm = [0, 1, 3, 2]> (x) s = MatMul(x, k) m = Add(s, mask)
        p = Softmax(m) y = MatMul(p, x)"""
    feeds = []
    for value in np.nan, np.inf, -np.inf, -3e38:
        feeds.append({"x": noise(1, 2, 5, 8), "mask": noise(5, 5)})
        feeds[-1]["mask"][1, 2] = feeds[-1]["mask"][3] = value
    assert_like_cpu(provider, nodes, feeds, 1e-5)
