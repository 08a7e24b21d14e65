"""Runs ONNX models, through the same Python API as ONNX Runtime."""

from tenon import _native, errors
from tenon._binding import IOBinding
from tenon._kernels import Node, TensorInfo
from tenon._native import DeviceValue, Error
from tenon._operators import Provider
from tenon._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from tenon._plans import compile as compile
from tenon._providers import get_available_providers
from tenon._runtime import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_build_info,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from tenon._session import InferenceSession, ModelMetadata, NodeArg, State
from tenon._stand_in import replace_onnxruntime
from tenon._values import OrtValue

__version__ = _native.version
# `compile` is not listed, since `from tenon import *` would hide Python's own.
__all__ = [
    "DeviceValue",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "Node",
    "NodeArg",
    "OrtValue",
    "Provider",
    "RunOptions",
    "SessionOptions",
    "State",
    "TensorInfo",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "errors",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "preload_dlls",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
