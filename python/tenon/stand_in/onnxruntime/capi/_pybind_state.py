"""Has the same names as onnxruntime_pybind11_state, as in ONNX Runtime."""

from .onnxruntime_pybind11_state import *  # noqa: F403
