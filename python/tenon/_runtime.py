"""ONNX Runtime's functions about the runtime as a whole. Most have nothing to do in Tenon."""

from tenon import _native, _providers
from tenon._options import warn_of_no_effect


def get_device() -> str:
    return "CPU"


def get_all_providers() -> list[str]:
    """Lists the providers that have a name in ONNX Runtime, whether or not they are installed."""
    return list(_providers.OWN_NAMES)


def get_build_info() -> str:
    return f"Tenon {_native.version}, in place of ONNX Runtime {_native.peer_version}"


def set_default_logger_severity(severity: int) -> None:
    """Does nothing, since Tenon logs nothing."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing, since Tenon logs nothing."""


def disable_telemetry_events() -> None:
    """Does nothing, since Tenon has no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing, since Tenon has no telemetry."""


def preload_dlls(*_: object, **__: object) -> None:
    """Does nothing, since Tenon needs none of CUDA's libraries."""


def set_seed(seed: int) -> None:
    warn_of_no_effect("set_seed")


def set_global_thread_pool_sizes(*_: object, **__: object) -> None:
    warn_of_no_effect("set_global_thread_pool_sizes")
