"""Converts values and element types between ONNX and Python."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenon._native import DeviceValue, Texts
from tenon.errors import InvalidArgument

# ONNX's names of the element types. A name's index is ONNX's number for the type.
NAMES = (
    *("undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool"),
    *("float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4"),
    *("float4e2m1", "float8e8m0", "uint2", "int2", "float6e2m3", "float6e3m2"),
)
_STRING = NAMES.index("string")
_FIRST_EXTRA = NAMES.index("bfloat16")  # This type and all later ones need the package ml_dtypes.
_DTYPES = {
    number: np.dtype("float32" if name == "float" else name)
    for number, name in enumerate(NAMES[:_FIRST_EXTRA])
    if name not in ("undefined", "string")
}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
_EXTRA_NAMES = (
    *("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
    *("uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2"),
    *("float6_e2m3fn", "float6_e3m2fn"),
)
# The bits per element of the types that are narrower than a byte. ONNX packs them, starting at a
# byte's lowest bit, whereas ml_dtypes gives each element a whole byte.
_PACKED_BITS = {"uint4": 4, "int4": 4, "float4e2m1": 4, "uint2": 2, "int2": 2}
_PACKED_BITS |= {"float6e2m3": 6, "float6e3m2": 6}

_TENSOR, _SEQUENCE, _MAP, _NONE = range(4)

Feed: TypeAlias = tuple[int, int, tuple[int, ...], object] | DeviceValue


class Port(NamedTuple):
    """An input or output of a model. `element` and a map's `key` are indices into NAMES."""

    name: str
    element: int = 0
    shape: list[int | str | None] | None = None
    has_default: bool = False
    kind: int = _TENSOR
    is_optional: bool = False
    key: int = 0

    @property
    def type(self) -> str:
        """The type in ONNX's notation, such as `seq(tensor(float))`."""
        text = f"tensor({NAMES[self.element]})"
        if self.key:
            text = f"map({NAMES[self.key]},{text})"
        if self.kind == _SEQUENCE:
            text = f"seq({text})"
        return f"optional({text})" if self.is_optional else text


def _extra_dtype(element: int) -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError as error:
        raise InvalidArgument(f"arrays of {NAMES[element]} need the package ml_dtypes") from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _EXTRA_NAMES[element - _FIRST_EXTRA]))
    return dtype


def number_of(given: object) -> int:
    """Returns ONNX's number for an element type, which may be a NumPy type or that number."""
    if isinstance(given, int) and 0 < given < len(NAMES):
        return given
    dtype = np.dtype(cast("DTypeLike", given))
    if dtype in _NUMBERS:
        return _NUMBERS[dtype]
    if dtype.kind in "OSTU":
        return _STRING
    if dtype.name in _EXTRA_NAMES:
        return _FIRST_EXTRA + _EXTRA_NAMES.index(dtype.name)
    raise InvalidArgument(f"there is no element type {dtype}")


def dtype_of(element: int) -> np.dtype[Any]:
    if element >= _FIRST_EXTRA:
        return _extra_dtype(element)
    return _DTYPES.get(element, np.dtype(object))


def bits_of(element: int) -> int:
    return _PACKED_BITS.get(NAMES[element]) or 8 * dtype_of(element).itemsize


def is_laid_out_as_in_onnx(array: NDArray[Any]) -> bool:
    """Whether a kernel can write straight into an array."""
    element = number_of(array.dtype)
    return element != _STRING and NAMES[element] not in _PACKED_BITS


def from_flat(flat: Any, element: int, shape: list[int]) -> NDArray[Any]:
    """Builds an output whose type NumPy lacks, from an array of bytes."""
    if bits := _PACKED_BITS.get(NAMES[element]):
        count = np.prod(shape, dtype=int)
        fields = np.unpackbits(flat, count=count * bits, bitorder="little").reshape(count, bits)
        flat = fields @ (1 << np.arange(bits, dtype=np.uint8))
    array: NDArray[Any] = flat.view(_extra_dtype(element))
    return array.reshape(shape)


def _extra_feed(array: NDArray[Any]) -> Feed:
    element = _FIRST_EXTRA + _EXTRA_NAMES.index(array.dtype.name)
    data = array.reshape(-1).view(np.uint8)
    if bits := _PACKED_BITS.get(NAMES[element]):
        fields = np.unpackbits(data, bitorder="little").reshape(-1, 8)[:, :bits]
        data = np.packbits(fields, bitorder="little")
    return _TENSOR, element, array.shape, data


def _to_array(value: object, expected: int) -> NDArray[Any]:
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        value = np.from_dlpack(value)
    if not isinstance(value, list | tuple | int | float | str):
        return np.asarray(value, order="C")
    if expected == _STRING:
        return np.asarray(value, object)
    # Python's numbers have no fixed width, so they are converted to the type of the model's input.
    array = np.asarray(value)
    if expected >= _FIRST_EXTRA:
        return array.astype(_extra_dtype(expected))
    wanted = _DTYPES.get(expected, array.dtype)
    if wanted == array.dtype or wanted.kind == array.dtype.kind == "f":
        return array.astype(wanted, order="C", copy=False)
    both_whole = array.dtype.kind in "iu" and wanted.kind in "iu"
    if both_whole or array.size == 0 or np.can_cast(array.dtype, wanted, "same_kind"):
        return np.asarray(value, wanted)
    return array


def tensor_feed(label: str, value: object, expected: int) -> Feed:
    """`label` names the value in errors. Python's numbers become the type `expected`."""
    try:
        array = _to_array(value, expected)
        if array.dtype.kind in "OSTU" and (texts := Texts.of(array.ravel().tolist())):
            return _TENSOR, _STRING, array.shape, texts
    except (ValueError, OverflowError, BufferError, RuntimeError) as error:
        raise InvalidArgument(f"{label} cannot become an array: {error}") from error
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype in _NUMBERS:
        return _TENSOR, _NUMBERS[array.dtype], array.shape, array
    if array.dtype.name in _EXTRA_NAMES:
        return _extra_feed(array)
    raise InvalidArgument(f"{label} has the unsupported type {array.dtype}")


def to_feed(port: Port, value: object) -> Feed:
    """Converts an input for the native layer. A contiguous array of numbers is not copied."""
    if isinstance(value, DeviceValue):
        return value
    label = f'the input "{port.name}"'
    if value is None and port.is_optional:
        return _NONE, port.element, (), []
    if port.kind == _SEQUENCE and isinstance(value, list | tuple):
        items = [tensor_feed(label, item, port.element) for item in value]
        return _SEQUENCE, port.element, (), items
    if port.kind == _MAP and isinstance(value, Mapping):
        keys = tensor_feed(label, list(value), port.key)
        values = tensor_feed(label, list(value.values()), port.element)
        return _MAP, port.element, (), [keys, values]
    return tensor_feed(label, value, port.element)
