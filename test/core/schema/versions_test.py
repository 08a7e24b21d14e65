"""The oldest opsets, newer ones than Tenon knows, and sparse initializers."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import tenon
from harness import build, check, noise, session

X, V = noise(2, 3, 4), noise(3)
FEEDS = {"x": X, "v": V, "w": noise(4)}
OLD = {
    "Add <broadcast = 1, axis = 1> (x, v)": X + V[:, None],
    "Mul <broadcast = 1, consumed_inputs = [0, 0]> (x, w)": X * noise(4),
    "Less <broadcast = 1, axis = 1> (x, v)": np.less(X, V[:, None]),
    "PRelu(x, v)": np.where(X > 0, X, X * V[:, None]),
    'Cast <to = "INT32"> (x)': np.int32(X),
    "Concat(x, x)": np.concatenate([X, X], axis=1),
    "Reshape <shape = [0, -1]> (x)": X.reshape(2, 12),
    "Pad <paddings = [0, 1, 0, 0, 0, 2]> (x)": np.pad(X, [(0, 0), (1, 0), (0, 2)]),
    "Dropout <is_test = 1> (x)": X,
    "Split <axis = 1> (x)": X,
    "Tile(x, two, two)": np.tile(X, 2),
}


@pytest.mark.parametrize("node", OLD)
def test_opset_1(node):
    check(build(f"y = {node}", FEEDS, {"two": 2.0}, opset=1), FEEDS, [OLD[node]])


def test_a_newer_opset_that_is_allowed_is_refused_only_for_what_is_new():
    def load(node):
        model = build(f"y = {node}", FEEDS, opset=99)
        options = tenon.SessionOptions(allow_newer_opsets=True)
        return tenon.InferenceSession(model.SerializeToString(), options)

    assert load("Neg(x)").run(None, FEEDS)[0].tolist() == (-X).tolist()
    with pytest.raises(tenon.Error, match="novelty"):
        load("Neg <novelty = 1> (x)")
    with pytest.raises(tenon.Error, match="Novel, opset 99"):
        load("Novel(x)")


@pytest.mark.parametrize("opset", [7, 9, 13])
def test_batch_normalization_trains_if_it_has_five_outputs(opset):
    """As in ONNX Runtime, the last one is the inverse deviation."""
    names = ["y", "mean", "variance", "own_mean", "inverse"]
    node = f"{', '.join(names)} = BatchNormalization <momentum = 0.75> (x, v, v, v, v)"
    mean, variance = X.mean((0, 2)), X.var((0, 2))
    inverse = (variance + 1e-5) ** -0.5
    y = (X - mean[:, None]) * (V * inverse)[:, None] + V[:, None]
    expected = [y, 0.75 * V + mean / 4, 0.75 * V + variance / 4, mean, inverse]
    check(build(node, FEEDS, outputs=names, opset=opset), FEEDS, expected)
    check(build(node, FEEDS, opset=opset), FEEDS, [y])


def with_sparse_weights(indices):
    model = build("y = MatMul(x, s)", FEEDS)
    parts = numpy_helper.from_array(V, "s"), numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [4, 2]))
    return model


@pytest.mark.parametrize("indices", [[1, 2, 7], [[0, 1], [1, 0], [3, 1]]])
def test_a_sparse_initializer(indices):
    dense = np.zeros(8)
    dense[[1, 2, 7]] = V
    check(with_sparse_weights(indices), FEEDS, [X @ dense.reshape(4, 2)])


@pytest.mark.parametrize("indices", [[1, 2, 8], [1, 2, -1], [[0, 1], [1, 0], [1, 2]], [1, 2]])
def test_indices_that_miss_a_sparse_initializer(indices):
    with pytest.raises(tenon.Error, match=r"ind(ex|ices)"):
        session(with_sparse_weights(indices))
