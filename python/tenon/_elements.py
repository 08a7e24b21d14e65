"""Element types between ONNX and NumPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenon._native import DeviceValue, Error

# As ONNX spells them, in the order in which it numbers them.
NAMES = (
    *("undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool"),
    *("float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4"),
    *("float4e2m1", "float8e8m0", "uint2", "int2"),
)
_DTYPES = {
    number: np.dtype("float32" if name == "float" else name)
    for number, name in enumerate(NAMES[: NAMES.index("bfloat16")])
    if name not in ("undefined", "string")
}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}


def to_feed(
    name: str, value: ArrayLike | DeviceValue, expected: int
) -> tuple[str, int, NDArray[Any] | DeviceValue]:
    """An input as the native layer takes it. A contiguous array is not copied."""
    if isinstance(value, DeviceValue):
        return name, expected, value
    try:
        array = np.asarray(value, order="C")
        # Python's own numbers have no width, so they take the input's.
        if isinstance(value, list | tuple | int | float) and expected in _DTYPES:
            wanted = _DTYPES[expected]
            both_whole = array.dtype.kind in "iu" and wanted.kind in "iu"
            if both_whole or array.size == 0 or np.can_cast(array.dtype, wanted, "same_kind"):
                array = np.asarray(value, wanted)
    except (ValueError, OverflowError) as error:
        raise Error(f'the input "{name}" cannot become an array: {error}') from error
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in _NUMBERS:
        raise Error(f'the input "{name}" has the unsupported type {array.dtype}')
    return name, _NUMBERS[array.dtype], array
