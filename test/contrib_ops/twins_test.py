"""The operators of com.microsoft that resemble standard ones, and those that ONNX has retired."""

import numpy as np
import pytest

from contrib import refused, run
from harness import build, noise, session

X = noise(2, 3, 4, 5)
OPERANDS = {
    "x": X,
    "axis": np.int32(-2),
    "places": np.int32([[1, -1], [0, 2]]),
    "pads": np.int64([[0, 0, 1, 0, 0, 0, 0, -2]]),
    "seven": np.float32([7]),
    "two": np.float32(2),
    "k": np.int64([1]),
    "grid": np.float32([[[[0, -1], [9, 9]]]] * 2),
    "starts": np.int32([1, -3]),
    "ends": np.int32([9, -1]),
    "axes": np.int32([0, 3]),
}
TWINS = {
    "ExpandDims(x, axis)": X[:, :, :, None],
    "GatherND(x, places)": X[[1, 0], [-1, 2]],
    'GridSample <mode = "bilinear", padding_mode = "border", align_corners = 1> (x, grid)': X[
        :, :, None, [0, 3], [2, 4]
    ],
    "Pad(x, pads, seven)": np.pad(X[..., :3], [(0, 0), (0, 0), (1, 0), (0, 0)], constant_values=7),
    "Range(two, seven)": np.arange(2, 7),
    "Range(two, seven, two)": np.arange(2, 7, 2),
    "Trilu <upper = 0> (x, k)": np.tril(X, 1),
    "UnfoldTensor <dim = 2, size = 2, step = 2> (x)": X.reshape(2, 3, 2, 2, 5).swapaxes(3, 4),
}


@pytest.mark.parametrize("node", TWINS)
def test_twins(node):
    run(node, OPERANDS, [TWINS[node]], opset=11)


def test_unique_keeps_the_order_of_first_occurrences():
    expected = [[2, 1, 3], np.int64([0, 1, 1, 2, 0]), np.int64([2, 2, 1])]
    run("Unique(x)", {"x": np.float32([2, 1, 1, 3, 2])}, expected, "yic")


def test_a_transposed_convolution_takes_its_pads_in_the_run():
    operands = {"x": X, "w": noise(3, 2, 3, 3), "b": noise(2), "pads": np.int64([1, 0, 0, 2])}
    model = build("y = ConvTranspose <strides = [2, 1], pads = [1, 0, 0, 2]> (x, w, b)", operands)
    node = "ConvTransposeWithDynamicPads <strides = [2, 1]> (x, w, pads, b)"
    run(node, operands, session(model).run(None, operands))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 5, 5), (40, 40), (0, 2, 2), (2, 0, 0)])
def test_inverse(shape, dtype):
    x = (noise(*shape) + 9 * np.eye(shape[-1])[::-1]).astype(dtype)
    tolerance = 8 * np.finfo(dtype).eps
    run("Inverse(x)", {"x": x}, [np.linalg.inv(np.float64(x))], tolerance=tolerance)


def test_a_singular_matrix_has_no_finite_inverse():
    run("Inverse(x)", {"x": np.float32([[1, 2], [2, 4]])}, [np.inf * np.array([[-1, 1], [1, -1]])])


CENTRED = X - X.mean((0, 2, 3), keepdims=True)
RETIRED = {
    "Affine <alpha = 2.0, beta = 3.0> (x)": 2 * X + 3,
    "Crop <border = [1, 0, 2, 1]> (x)": X[:, :, :3, 1:3],
    "Crop <border = [1, 2, 0, 0], scale = [2, 3]> (x)": X[:, :, 2:, 1:4],
    "DynamicSlice(x, starts, ends, axes)": X[1:, ..., -3:-1],
    "ImageScaler <scale = 0.5, bias = [1.0, 2.0, 3.0]> (x)": X / 2 + [[[1]], [[2]], [[3]]],
    "MeanVarianceNormalization(x)": CENTRED / X.std((0, 2, 3), keepdims=True),
    "MeanVarianceNormalization <across_channels = 1> (x)": (X - X.mean()) / X.std(),
    "MeanVarianceNormalization <normalize_variance = 0> (x)": CENTRED,
    "ParametricSoftplus <alpha = 2.0, beta = 90.0> (x)": 2 * np.logaddexp(0, 90 * X),
    "Scale <scale = 3.0> (x)": 3 * X,
    "ScaledTanh <alpha = 2.0, beta = 3.0> (x)": 2 * np.tanh(3 * X),
    "ThresholdedRelu <alpha = 0.5> (x)": X * (X > 0.5),
}


@pytest.mark.parametrize("node", RETIRED)
def test_retired_operators(node):
    run(node, OPERANDS, [RETIRED[node]], domain="", opset=7)


MISFITS = {
    "Crop <border = [1, 1]> (x)": "not four sizes",
    "Crop <border = [3, 0, 3, 0]> (x)": "Crop",
    "Crop <border = [1, 1, 0, 0], scale = [4, 4]> (x)": "Crop",
    "ImageScaler <bias = [1.0, 2.0]> (x)": "do not broadcast",
    "ScaledTanh(x)": "alpha or beta is missing",
    "com.microsoft.Inverse(x)": "only square matrices",
    "com.microsoft.UnfoldTensor <size = 6> (x)": "out of range",
}


@pytest.mark.parametrize("node", MISFITS)
def test_operands_that_do_not_fit_are_refused(node):
    refused(node, OPERANDS, MISFITS[node], domain="")
