"""Libraries of custom operators that were written for ONNX Runtime.

They call ONNX Runtime's C API, so Tenon's libonnxruntime.so loads them, and makes each a provider.
"""

import ctypes
import functools
import os

from tenon import errors
from tenon._files import C_LIBRARY


@functools.cache
def load(path: str) -> int:
    """Returns the address of the provider's table. The library stays loaded."""
    if not C_LIBRARY.exists():
        raise errors.NotImplemented("this Tenon was built without ONNX Runtime's headers")
    # PyDLL keeps the GIL, which a library that is also a Python module may rely on.
    function = ctypes.PyDLL(str(C_LIBRARY)).TenonLoadOrtOperators
    function.restype = ctypes.c_void_p
    problem = ctypes.create_string_buffer(4096)
    table: int | None = function(os.fsencode(path), problem, ctypes.c_size_t(len(problem)))
    if table is None:
        raise errors.Fail(f"{path}: {os.fsdecode(problem.value)}")
    return table
