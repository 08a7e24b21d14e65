"""Lets Tenon replace the package onnxruntime in programs that import it."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

from tenon import _native

_ERRORS = (
    *("Fail", "InvalidArgument", "InvalidGraph", "InvalidProtobuf", "NoSuchFile"),
    *("NotImplemented", "RuntimeException"),
)


def replace_onnxruntime() -> None:
    """Makes every later `import onnxruntime` in this process give Tenon."""
    tenon = sys.modules["tenon"]
    if sys.modules.setdefault("onnxruntime", tenon) is not tenon:
        raise _native.Error("onnxruntime is imported already; replace it before any library does")
    # Libraries import ONNX Runtime's exception classes from this module. Each becomes tenon.Error.
    name = "onnxruntime.capi.onnxruntime_pybind11_state"
    state = module_from_spec(ModuleSpec(name, None))
    vars(state).update(dict.fromkeys(_ERRORS, _native.Error))
    capi = module_from_spec(ModuleSpec("onnxruntime.capi", None, is_package=True))
    vars(capi)["onnxruntime_pybind11_state"] = state
    vars(tenon)["capi"] = capi
    sys.modules.update({capi.__name__: capi, name: state})


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Does nothing, since Tenon logs nothing."""


def disable_telemetry_events() -> None:
    """Does nothing, since Tenon has no telemetry."""
