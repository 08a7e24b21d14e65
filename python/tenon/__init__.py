"""Runs ONNX models, with the calls of ONNX Runtime."""

from tenon import _native
from tenon._native import DeviceValue, Error
from tenon._session import GraphOptimizationLevel, InferenceSession, NodeArg, SessionOptions

__version__ = _native.version
__all__ = [
    "DeviceValue",
    "Error",
    "GraphOptimizationLevel",
    "InferenceSession",
    "NodeArg",
    "SessionOptions",
]
