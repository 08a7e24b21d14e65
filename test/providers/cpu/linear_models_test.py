"""How the linear models of ai.onnx.ml read their coefficients."""

import numpy as np
import pytest

import tenon
from harness import build, session

FEEDS = {"x": np.float32([[1, 2]])}


def scores(op, count, **attributes):
    attributes["coefficients"] = [1.0 + i for i in range(count)]
    listed = ", ".join(f"{name} = {value}" for name, value in attributes.items())
    outputs = "labels, y" if op == "LinearClassifier" else "y"
    model = build(f"{outputs} = ai.onnx.ml.{op} <{listed}> (x)", FEEDS)
    return session(model).run(None, FEEDS)[0].tolist()


@pytest.mark.parametrize("spares", [0, 6])
def test_spare_coefficients_are_ignored(spares):
    three = {"classlabels_ints": [0, 1, 2], "intercepts": [0.5, 0.0, 0.0]}
    assert scores("LinearClassifier", 6 + spares, **three) == [[5.5, 11, 17]]
    binary = {"classlabels_ints": [0, 1], "intercepts": [0.5]}
    assert scores("LinearClassifier", 2 + spares, **binary) == [[-5.5, 5.5]]
    assert scores("LinearRegressor", 4 + spares, targets=2) == [[5, 11]]


def test_too_few_coefficients_are_refused():
    with pytest.raises(tenon.Error, match="3 coefficients do not fit 2 features and 2 scores"):
        scores("LinearRegressor", 3, targets=2)
