"""A convolution's infinite or NaN weight spoils the same outputs on every path."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from harness import PROVIDERS, assert_close, build, noise, session

# The node, the shape of its image, and that of its weights.
CASES = {
    "dense": ("Conv <pads = [1, 1, 1, 1]>", (2, 16, 9, 9), (16, 16, 3, 3)),
    "few outputs": ("Conv <pads = [1, 0, 0, 2]>", (1, 3, 9, 9), (2, 3, 3, 3)),
    "depthwise": ("Conv <pads = [1, 1, 1, 1], group = 16>", (1, 16, 9, 9), (16, 1, 3, 3)),
    "groups": ("Conv <pads = [2, 2], group = 4>", (1, 16, 30), (16, 4, 5)),
    "mostly padding": (
        "Conv <pads = [6, 6, 6, 6], dilations = [6, 6]>",
        (1, 32, 8, 8),
        (32, 32, 3, 3),
    ),
    "transposed": (
        "ConvTranspose <strides = [2, 2], pads = [0, 1, 1, 0]>",
        (2, 16, 5, 4),
        (16, 16, 3, 3),
    ),
    "transposed, few outputs": ("ConvTranspose <strides = [2, 2]>", (1, 4, 5, 5), (4, 2, 3, 3)),
    "transposed, dilated": ("ConvTranspose <dilations = [2]>", (1, 16, 7), (16, 8, 3)),
}


def assert_spoiled_as_in_onnx(case, is_constant, dtype=np.float32, **options):
    node, image, weights = CASES[case]
    x, w = noise(*image).astype(dtype), noise(*weights, seed=1).astype(dtype)
    bias = noise(weights["Transpose" in node], seed=2).astype(dtype)
    w.flat[0], w.flat[-1] = np.inf, np.nan
    feeds, constants = ({"x": x}, {"w": w}) if is_constant else ({"x": x, "w": w}, {})
    model = build(f"y = {node} (x, w, b)", feeds, constants | {"b": bias})
    with np.errstate(invalid="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, feeds)
    tolerance = 2**-8 if dtype == np.float16 else 1e-5
    assert_close(session(model, **options).run(None, feeds)[0], expected, tolerance)


@pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "blas"])
@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_every_provider(case, is_constant, provider):
    assert_spoiled_as_in_onnx(case, is_constant, providers=[provider])


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_other_types_from_a_plan(case, dtype):
    assert_spoiled_as_in_onnx(case, True, dtype, as_plan=True)


@pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "blas"])
def test_the_groups_of_a_transposed_convolution_stay_apart(provider):
    """ONNX's reference lacks such groups, so each is compared with a node of its own."""
    x, w = noise(2, 8, 4, 5), noise(8, 4, 3, 2, seed=1)
    w[5, 1, 0, 0] = -np.inf

    def convolve(runner, groups, **feeds):
        nodes = f"y = ConvTranspose <strides = [2, 3], group = {groups}> (x, w)"
        with np.errstate(invalid="ignore"):
            return runner(build(nodes, feeds)).run(None, feeds)[0]

    parts = [convolve(ReferenceEvaluator, 1, x=x[:, i : i + 4], w=w[i : i + 4]) for i in (0, 4)]
    actual = convolve(lambda model: session(model, providers=[provider]), 2, x=x, w=w)
    assert_close(actual, np.concatenate(parts, 1))
