"""Tenon, under the name of ONNX Runtime's package."""

import os
import sys

from tenon import *  # noqa: F403

from . import capi as capi
from .capi.onnxruntime_pybind11_state import InferenceSession as InferenceSession
from .capi.onnxruntime_pybind11_state import SessionIOBinding as SessionIOBinding
from .capi.onnxruntime_pybind11_state import get_version_string

__version__ = get_version_string()

# Where the real package is installed, its tools in pure Python, such as onnxruntime.quantization,
# stay importable. Its engine does not, because the package `capi` here hides the real one.
_folders = sys.modules[__name__].__path__
_folders.extend(
    folder
    for folder in dict.fromkeys(os.path.abspath(os.path.join(each, __name__)) for each in sys.path)
    if os.path.isdir(folder) and folder not in _folders
)
