"""Trees, linear models, support vector machines and encoders, in blocks and row by row."""

import operator

import numpy as np
import pytest
from onnx import helper, numpy_helper

from harness import ISAS, assert_close, build, noise, session


def predict(op, x, outputs=("y",), isa=ISAS[-1], **attributes):
    """Also checks that a row has the same results alone."""
    model = build("", {"x": x}, outputs=outputs, free=True)
    model.graph.node.append(helper.make_node(op, ["x"], outputs, domain="ai.onnx.ml", **attributes))
    (ml,) = (entry for entry in model.opset_import if entry.domain == "ai.onnx.ml")
    ml.version = 5 if op == "TreeEnsemble" else 3
    runner = session(model, isa=isa)
    results = runner.run(None, {"x": x})
    for row in 0, len(x) - 1:
        for alone, all_rows in zip(runner.run(None, {"x": x[row:][:1]}), results, strict=True):
            np.testing.assert_array_equal(alone[0], all_rows[row])
    return results


TESTS = {"LEQ": "le", "LT": "lt", "GTE": "ge", "GT": "gt", "EQ": "eq", "NEQ": "ne"}
VALUES = np.float32([-np.inf, -1, 0, 0.1, 1, np.inf, np.nan])


@pytest.mark.parametrize("tracks_missing", [0, 1])
@pytest.mark.parametrize("modes", [["LEQ"], ["LEQ", "LT", "GTE", "GT"], list(TESTS)])
def test_trees(modes, tracks_missing):
    """Each tree is a comb: its even nodes are tests, and the false branch of each is a leaf."""
    random = np.random.default_rng(0)
    x = random.choice(VALUES, (131, 3))
    expected = np.zeros((len(x), 1))
    rows = []
    for tree in range(21):
        goes_on = np.ones(len(x), bool)
        for node in range(0, 2 * (tree % 5), 2):
            mode, feature = random.choice(modes), random.integers(3)
            value, missing = random.choice(VALUES[:-1]), tracks_missing * random.integers(2)
            rows.append((tree, node, f"BRANCH_{mode}", feature, value, missing))
            rows.append((tree, node + 1, "LEAF", 0, 0, 0))
            holds = getattr(operator, TESTS[mode])(x[:, feature], value)
            goes_on &= holds | (np.isnan(x[:, feature]) & bool(missing))
            expected[goes_on] += 2 * (tree + 1)
        rows.append((tree, 2 * (tree % 5), "LEAF", 0, 0, 0))
    trees, nodes, names, features, values, missing = zip(*rows, strict=True)
    leaves = [(tree, node) for tree, node, name, *_ in rows if name == "LEAF"]
    (y,) = predict(
        "TreeEnsembleRegressor",
        x,
        n_targets=1,
        nodes_treeids=trees,
        nodes_nodeids=nodes,
        nodes_modes=names,
        nodes_featureids=features,
        nodes_values=list(map(float, values)),
        nodes_missing_value_tracks_true=missing,
        nodes_truenodeids=[node + 2 for node in nodes],
        nodes_falsenodeids=[node + 1 for node in nodes],
        target_treeids=[tree for tree, _ in leaves],
        target_nodeids=[node for _, node in leaves],
        target_ids=[0] * len(leaves),
        target_weights=[node // 2 * 2.0 * (tree + 1) for tree, node in leaves],
    )
    assert_close(y, expected, 0)


def test_a_tree_ensemble_needs_no_post_transform():
    one_test = dict.fromkeys(["nodes_featureids", "nodes_truenodeids", "tree_roots"], (0,))
    one_test |= dict.fromkeys(["nodes_trueleafs", "nodes_falseleafs", "nodes_falsenodeids"], (1,))
    tensors = {"nodes_modes": np.uint8([0]), "nodes_splits": np.float32([0])}
    tensors["leaf_weights"] = np.float32([5, 7])
    one_test |= {name: numpy_helper.from_array(value) for name, value in tensors.items()}
    x = np.float32([[-1], [1]])
    (y,) = predict("TreeEnsemble", x, n_targets=1, leaf_targetids=[0, 0], **one_test)
    assert y.tolist() == [[5], [7]]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(("rows", "width", "classes"), [(3, 1, 3), (9, 8, 4), (135, 21, 11)])
def test_linear_classifier(rows, width, classes, dtype, isa):
    x, weights, offsets = (
        (noise(rows, width) * 3).astype(dtype),
        noise(classes, width),
        noise(classes),
    )
    scores = np.float64(x) @ weights.T + offsets
    for transform, expected in {
        "LOGISTIC": 1 / (1 + np.exp(-scores)),
        "SOFTMAX": np.exp(scores) / np.exp(scores).sum(1, keepdims=True),
    }.items():
        labels, y = predict(
            "LinearClassifier",
            x,
            ("labels", "y"),
            isa,
            classlabels_ints=range(classes),
            coefficients=weights.ravel().tolist(),
            intercepts=offsets.tolist(),
            post_transform=transform,
        )
        assert_close(labels, scores.argmax(1))
        np.testing.assert_allclose(y, expected, 2e-7, 1e-44)


KERNELS = {
    ("LINEAR", 1): lambda x, y: x @ y.T,
    ("POLY", 3): lambda x, y: (x @ y.T / 8 + 0.5) ** 3,
    ("POLY", 8): lambda x, y: (x @ y.T / 8 + 0.5) ** 8,
    ("RBF", 1): lambda x, y: np.exp(-((x[:, None] - y) ** 2).sum(2) / 8),
    ("SIGMOID", 1): lambda x, y: np.tanh(x @ y.T / 8 + 0.5),
}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("kernel", "degree"), KERNELS)
def test_support_vector_machines(kernel, degree, isa):
    x, vectors, weights, offsets = noise(70, 11), noise(23, 11), noise(2, 23), noise(3)
    terms = KERNELS[kernel, degree](np.float64(x), vectors)[:, None] * weights
    shared = {"kernel_type": kernel, "kernel_params": [1 / 8, 0.5, float(degree)]}
    shared |= {"support_vectors": vectors.ravel().tolist(), "isa": isa}
    (y,) = predict("SVMRegressor", x, coefficients=weights[0].tolist(), rho=[2.0], **shared)
    assert_close(y, terms[:, :1].sum(2) + 2, 1e-7)

    shared |= {"coefficients": weights.ravel().tolist(), "rho": offsets.tolist()}
    shared |= {"classlabels_ints": [0, 1, 2], "vectors_per_class": [9, 1, 13]}
    shares = np.add.reduceat(terms, [0, 9, 10], 2)
    pairs = [shares[:, j - 1, i] + shares[:, i, j] for i, j in ((0, 1), (0, 2), (1, 2))]
    assert_close(
        predict("SVMClassifier", x, ("labels", "y"), **shared)[1],
        np.stack(pairs, 1) + offsets,
        1e-7,
    )

    # Pairwise probabilities that agree with one another are solved exactly, but for the early stop.
    odds = np.log([5 / 3, 5 / 2, 3 / 2])
    shared |= {"prob_a": [0.0] * 3, "prob_b": (-odds).tolist()}
    assert_close(
        predict("SVMClassifier", x, ("labels", "y"), **shared)[1], [[0.5, 0.3, 0.2]] * 70, 1e-2
    )


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("int64s", np.arange(-300, 300)),
        ("int64s", np.int64([-(2**63), -1, 0, 2**63 - 1]).repeat(2) ^ np.arange(8) % 2 * 8),
        ("floats", np.float32([np.nan, 0.5, np.inf, -1, 0, 1e30])),
        (
            "strings",
            np.array(["x" * (i % 23) + str(i // 23) * (i > 22) for i in range(900)], object),
        ),
    ],
)
def test_label_encoder(kind, keys):
    known = {f"keys_{kind}": keys[::2].tolist(), "values_int64s": range(0, len(keys), 2)}
    (y,) = predict("LabelEncoder", keys, default_int64=-7, **known)
    assert y.tolist() == [-7 if i % 2 else i for i in range(len(keys))]
