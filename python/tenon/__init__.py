"""Runs ONNX models, through the same Python API as ONNX Runtime."""

from tenon import _native
from tenon._native import DeviceValue, Error
from tenon._options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions
from tenon._providers import get_available_providers
from tenon._session import InferenceSession, ModelMetadata, NodeArg, State
from tenon._stand_in import (
    disable_telemetry_events,
    get_device,
    replace_onnxruntime,
    set_default_logger_severity,
)

__version__ = _native.version
__all__ = [
    "DeviceValue",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "State",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "replace_onnxruntime",
    "set_default_logger_severity",
]
