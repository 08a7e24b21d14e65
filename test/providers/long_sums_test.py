"""Rounding does not pile up in long sums. Equal terms are the worst case, as all round alike."""

import numpy as np
import pytest

from harness import PROVIDERS, build, noise, session, steps

pytestmark = pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "blas"])


def result(provider, nodes, x, constants):
    model = build(nodes, {"x": x}, constants, opset=21)
    assert {step["provider"] for step in steps(model, "-p", provider)} - {"host"} == {provider}
    return session(model, providers=[provider]).run(None, {"x": x})[0]


@pytest.mark.parametrize("length", [1025, 4096, 50_021, 2_100_001])
@pytest.mark.parametrize(("op", "function"), [("ReduceSum", np.sum), ("ReduceMean", np.mean)])
def test_reductions(provider, op, function, length):
    x = np.float32([[0.1], [-0.7], [3.3]]).repeat(length, axis=1)
    x[:, -1] = 50
    actual = result(provider, f"y = {op}(x, last)", x, {"last": [1]})
    np.testing.assert_allclose(actual, function(np.float64(x), axis=1, keepdims=True), 1e-5)


def normalized(x, rows):
    parts = x.reshape(rows, -1)
    deviations = parts - parts.mean(1, keepdims=True)
    return (deviations / np.sqrt(parts.var(1, keepdims=True) + 0.01)).reshape(x.shape) + 1


STATISTICS = {
    "GlobalAveragePool(t)": lambda x: x.mean((2, 3), keepdims=True),
    "InstanceNormalization <epsilon = 0.01> (t, ones, ones)": lambda x: normalized(x, 32),
    "GroupNormalization <num_groups = 4, epsilon = 0.01> (t, ones, ones)": lambda x: normalized(
        x, 8
    ),
    "LayerNormalization <axis = 2, epsilon = 0.01> (t, one, one)": lambda x: normalized(x, 32),
}


# After a convolution, the image is in another layout.
@pytest.mark.parametrize("before", ["Identity(x)", "Conv(x, w)"])
@pytest.mark.parametrize("size", [(150, 201), (3, 5000)])
@pytest.mark.parametrize("node", STATISTICS)
def test_statistics_of_large_images(provider, node, size, before):
    x = np.full((2, 16, *size), 1.1, np.float32)
    x[1] += noise(16, *size)
    constants = {
        "w": np.eye(16, dtype=np.float32)[..., None, None],
        "ones": np.ones(16, np.float32),
        "one": np.ones(size, np.float32),
    }
    actual = result(provider, f"t = {before} y = {node}", x, constants)
    expected = STATISTICS[node](np.float64(x))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
