"""Vectorised activations, softmax and normalization against float64, on every instruction set."""

import math

import numpy as np
import pytest

from harness import ISAS, build, check, noise, session

pytestmark = pytest.mark.parametrize("isa", ISAS)
LENGTHS = [1, 3, 4, 8, 15, 16, 17, 64, 197, 5000]


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


FUNCTIONS = {
    "Erf": np.vectorize(math.erf),
    "Exp": np.exp,
    "Gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
    'Gelu <approximate = "tanh">': lambda x: (
        x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    ),
    "HardSigmoid <alpha = 0.25, beta = 0.5>": lambda x: np.clip(x / 4 + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu <alpha = 0.5>": lambda x: np.maximum(x, x / 2),
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": sigmoid,
    "Swish <alpha = 2.0>": lambda x: x * sigmoid(2 * x),
    "Tanh": np.tanh,
}


def apply(function, x, isa):
    model = build(f"y = {function} (x)", {"x": x}, opset=24)
    return session(model, isa=isa).run(None, {"x": x})[0]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_activations_are_accurate(function, isa):
    sizes = np.concatenate([np.linspace(0, 13, 20000), np.geomspace(1e-30, 80, 1001)])
    x = np.float32([*sizes, *-sizes])
    exact = FUNCTIONS[function](x.astype(np.float64))
    # The absolute term is a few roundings of a factor near 1, such as GELU's gate.
    bound = 1e-6 * np.abs(exact) + 2e-7 * np.minimum(np.abs(x), 3)
    assert (np.abs(apply(function, x, isa) - exact) <= bound).all()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_activations_keep_nan_and_saturate(function, isa):
    x = np.float32([np.nan, np.inf, 3e38, 1e10, 200, -200, -1e10, -np.inf])
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[function](x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(apply(function, x, isa), exact, rtol=1e-6, atol=1e-37)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("axis", [0, -1])
def test_softmax(axis, length, isa):
    x = 10 * noise(3, length) - 1000
    x[1, 1::2] = -np.inf
    exact = x.astype(np.float64) - np.logaddexp.reduce(x.astype(np.float64), axis, keepdims=True)
    np.testing.assert_allclose(
        apply(f"Softmax <axis = {axis}>", x, isa), np.exp(exact), 2e-5, 1e-37
    )
    np.testing.assert_allclose(apply(f"LogSoftmax <axis = {axis}>", x, isa), exact, 1e-6, 1e-6)


def test_softmax_and_sigmoid_keep_subnormal_results(isa):
    x = np.float32([0, -80, -88, -95, -102, -110, -1e9])
    expected = np.float32(np.exp(np.float64(x)))
    for function in "Softmax", "Sigmoid":
        actual = apply(function, x, isa)
        np.testing.assert_allclose(actual[1:], expected[1:], rtol=2e-5, atol=1.5e-45)
        np.testing.assert_array_equal(actual > 0, expected > 0)


def test_softmax_of_a_very_long_row(isa):
    x = np.zeros(3_000_001, np.float32)
    x[0] = 2.3
    exact = np.float64(x) - np.logaddexp.reduce(np.float64(x))
    np.testing.assert_allclose(apply("Softmax", x, isa), np.exp(exact), 1e-5)
    np.testing.assert_allclose(apply("LogSoftmax", x, isa), exact, 0, 1e-5)


def test_softmax_before_opset_13_takes_all_later_axes(isa):
    feeds = {"x": noise(2, 3, 4)}
    weights = np.exp(feeds["x"])
    expected = weights / weights.sum((1, 2), keepdims=True)
    check(build("y = Softmax(x)", feeds, opset=11), feeds, [expected], isa=isa)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("leading", [(), (1, 1), (2, 1)])
def test_layer_norm_survives_a_large_mean(leading, length, isa):
    feeds = {"x": noise(2, 3, length) + 100}
    constants = {"scale": noise(*leading, length), "bias": noise(1)}
    x = feeds["x"].astype(np.float64)
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    expected = standard * constants["scale"] + constants["bias"]
    model = build("y = LayerNormalization(x, scale, bias)", feeds, constants)
    check(model, feeds, [expected], isa=isa)


# Each normalizes the last axis of [1, 3, length].
NORMALIZATIONS = {
    "layer": "y = LayerNormalization(x, one, bias)",
    "instance": "y = InstanceNormalization(x, ones, biases)",
    "group": "y = GroupNormalization <num_groups = 3> (x, ones, biases)",
    "batch": "y, m, v = BatchNormalization <training_mode = 1> (x, ones, biases, ones, ones)",
}


def normalize(kind, x, isa):
    constants = {"one": [1], "bias": [0.25], "ones": [1] * 3, "biases": [0.25] * 3}
    constants = {name: np.array(values, x.dtype) for name, values in constants.items()}
    model = build(NORMALIZATIONS[kind], {"x": x}, constants, opset=21)
    return session(model, isa=isa).run(None, {"x": x})[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", NORMALIZATIONS)
def test_a_constant_row_is_normalized_to_its_bias(kind, dtype, isa):
    for length in 1, 7, 100, 768, 5001:
        x = np.array([[[0.1], [1234567.8], [-3e38]]], dtype).repeat(length, axis=-1)
        np.testing.assert_array_equal(normalize(kind, x, isa), np.full_like(x, 0.25))


@pytest.mark.parametrize("kind", NORMALIZATIONS)
def test_rows_that_are_nearly_constant_or_huge_are_normalized(kind, isa):
    x = np.float32(noise(1, 3, 300) * [[[0.1], [1e-3], [1e30]]] + [[[1e6], [500], [0]]])
    exact = np.float64(x)
    exact = (exact - exact.mean(-1)[..., None]) / np.sqrt(exact.var(-1)[..., None] + 1e-5)
    np.testing.assert_allclose(normalize(kind, x, isa), exact + 0.25, 0, 1e-5)


def test_batch_normalization_subtracts_a_large_mean_first(isa):
    x = np.float32(noise(2, 1, 40) / 100 + 1e4)
    constants = {"one": np.float32([1]), "mean": np.float32([1e4]), "var": np.float32([1e-4])}
    model = build("y = BatchNormalization(x, one, one, mean, var)", {"x": x}, constants)
    check(model, {"x": x}, [(np.float64(x) - 1e4) / np.sqrt(1.1e-4) + 1], isa=isa)


@pytest.mark.parametrize("value", [0.1, 1234567.8, 3e38])
def test_the_mean_of_a_constant_column_is_its_value(value, isa):
    x = np.full((77, 35), value, np.float32)
    model = build("y = ReduceMean(x, first)", {"x": x}, {"first": [0]})
    check(model, {"x": x}, [x[:1]], tolerance=0, isa=isa)


@pytest.mark.parametrize(
    ("op", "term", "function"), [("CumSum", 0.1, np.cumsum), ("CumProd", 1.00001, np.cumprod)]
)
def test_a_running_total_does_not_drift(op, term, function, isa):
    x = np.full(500_000, term, np.float32)
    model = build(f"y = {op}(x, axis)", {"x": x}, {"axis": 0}, opset=26)
    (y,) = session(model, isa=isa).run(None, {"x": x})
    np.testing.assert_allclose(y, function(np.float64(x)), 1e-7)


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((), ()),
        ((37,), ()),
        ((1,), (3, 19)),
        ((5, 1, 33), (4, 1)),
        ((2, 1, 3), (2, 4, 3)),
        ((300, 101), (101,)),
        ((0, 3), (3,)),
    ],
)
def test_arithmetic_broadcasts(op, a, b, isa):
    feeds = {"a": noise(*a), "b": noise(*b, seed=1)}
    check(build(f"y = {op}(a, b)", feeds), feeds, tolerance=0, isa=isa)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("queries", [2, 40])
def test_causal_attention_ends_at_the_last_filled_key_and_hidden_rows_are_zero(queries, dtype, isa):
    lengths, seen = np.int64([45, 1]), np.ones((queries, 48), bool)
    seen[-1] = False
    q, k, v = (noise(2, 1, n, 8, seed=i).astype(dtype) for i, n in enumerate([queries, 48, 48]))
    feeds = {"q": q, "k": k, "v": v, "seen": seen, "lengths": lengths}
    last = np.arange(queries)[:, None] + lengths.reshape(2, 1, 1, 1) - queries
    weights = np.exp(q @ k.swapaxes(2, 3) / 8**0.5) * (np.arange(48) <= last) * seen
    expected = weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-30)
    model = build("y = Attention <is_causal = 1> (q, k, v, seen, , , lengths)", feeds, opset=24)
    check(model, feeds, [expected], isa=isa)
