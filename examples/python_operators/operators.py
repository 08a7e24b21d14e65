"""A provider in Python, with an operator of its own and two that replace standard ones.

Run this file to see them work, or check the standard ones with `tenon verify -p operators.py`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tenon

mine = tenon.Provider("mine")


def infer_difference(x: tenon.TensorInfo, lag: int = 1) -> tenon.TensorInfo:
    if x.shape is None:
        return x
    *others, last = x.shape
    return tenon.TensorInfo(x.dtype, [*others, None if last is None else max(last - lag, 0)])


@mine.operator("Difference", domain="com.example", infer=infer_difference)
def difference(x: NDArray[Any], lag: int = 1) -> NDArray[Any]:
    """Along the last axis, y[i] = x[i + lag] - x[i]."""
    return np.asarray(x[..., lag:] - x[..., :-lag])


@mine.operator("LeakyRelu", types=[np.float32, np.float64])
def leaky_relu(x: NDArray[Any], alpha: float) -> NDArray[Any]:
    return np.where(x < 0, alpha * x, x)


# Before opset 13, Softmax flattened its input to a matrix.
@mine.operator("Softmax", opsets=13, types=np.float32)
def softmax(x: NDArray[Any], axis: int) -> NDArray[Any]:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


MODEL = """
<ir_version: 10, opset_import: ["" : 18, "com.example" : 1]>
steps (float[n] x) => (float[m] y) {
    d = com.example.Difference <lag = 2> (x)
    y = LeakyRelu <alpha = 0.5> (d)
}
"""

if __name__ == "__main__":
    import onnx

    model = onnx.parser.parse_model(MODEL).SerializeToString()
    session = tenon.InferenceSession(model, providers=[mine])
    print(session.run(None, {"x": [1, 4, 9, 2, 3]})[0])
