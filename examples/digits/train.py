"""Trains digits.onnx, beside this script. Needs scikit-learn and onnx.

The data are scikit-learn's digits: 8x8 images with values from 0 to 16, from "Optical Recognition
of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository).
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

BRIGHTEST = 16


def main() -> None:
    pixels, digits = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(pixels / BRIGHTEST, digits, random_state=0)
    network = MLPClassifier((48,), alpha=0.01, max_iter=1000, random_state=0).fit(train_x, train_y)
    print(f"accuracy on held-out digits: {network.score(test_x, test_y):.3f}")

    weights = {
        "w1": network.coefs_[0] / BRIGHTEST,
        "b1": network.intercepts_[0],
        "w2": network.coefs_[1],
        "b2": network.intercepts_[1],
    }
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["pixels"], ["row"]),
            helper.make_node("Gemm", ["row", "w1", "b1"], ["sums"]),
            helper.make_node("Relu", ["sums"], ["hidden"]),
            helper.make_node("Gemm", ["hidden", "w2", "b2"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["probabilities"]),
        ],
        "digits",
        [helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, ["batch", 8, 8])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", 10])],
        [
            numpy_helper.from_array(value.astype(np.float32), name)
            for name, value in weights.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("digits.onnx"))


if __name__ == "__main__":
    main()
