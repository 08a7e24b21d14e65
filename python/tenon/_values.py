"""OrtValue, which is ONNX Runtime's wrapper around a tensor or a container."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenon import _elements
from tenon._native import DeviceValue
from tenon.errors import InvalidArgument

if TYPE_CHECKING:
    from tenon._session import InferenceSession


def _type_name(data: Any) -> str:
    if isinstance(data, list):
        return f"seq({_type_name(data[0]) if data else 'tensor(undefined)'})"
    if isinstance(data, dict):
        key = "string" if isinstance(next(iter(data), 0), str) else "int64"
        item = {str: "string", int: "int64"}.get(type(next(iter(data.values()), 0.0)), "float")
        return f"map({key},tensor({item}))"
    return f"tensor({_elements.NAMES[OrtValue(data).element_type()]})"


class OrtValue:
    """A value for a run, or from one.

    A device type other than "cpu" stands for the device of the session that uses the value. Such a
    value moves there when a run first reads it, and then stays.
    """

    __slots__ = ("_data", "_device")

    def __init__(self, data: Any, device_type: str = "cpu") -> None:
        """`data` is a contiguous array, a DeviceValue, a list, a dict or None."""
        self._data = data
        self._device = device_type.lower()

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        """On "cpu", the value shares the memory of a contiguous array."""
        array = np.asarray(numpy_obj)
        array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
        _elements.number_of(array.dtype)
        return cls(array if device_type.lower() == "cpu" else array.copy(), device_type)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> "OrtValue":
        """Takes the bits of each element as another type, such as uint16 as bfloat16."""
        element = _elements.number_of(onnx_element_type)
        if 8 * data.itemsize != _elements.bits_of(element):
            raise InvalidArgument(f"{data.dtype} and {_elements.NAMES[element]} differ in size")
        return cls.ortvalue_from_numpy(data.view(_elements.dtype_of(element)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        dtype = _elements.dtype_of(_elements.number_of(element_type))
        is_text = dtype.kind == "O"
        return cls(np.full(shape, "", dtype) if is_text else np.zeros(shape, dtype), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def device_name(self) -> str:
        return self._device

    def has_value(self) -> bool:
        return self._data is not None

    def is_tensor(self) -> bool:
        return isinstance(self._data, np.ndarray | DeviceValue)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._data, list) and not any(isinstance(x, dict) for x in self._data)

    def data_type(self) -> str:
        """Returns the type in ONNX's notation, such as `tensor(float)`."""
        return _type_name(self._data)

    def element_type(self) -> int:
        """Returns ONNX's number for the type of a tensor's elements."""
        tensor = self._tensor()
        if isinstance(tensor, DeviceValue):
            return tensor._element
        return _elements.number_of(tensor.dtype)

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def tensor_size_in_bytes(self) -> int:
        return (math.prod(self.shape()) * _elements.bits_of(self.element_type()) + 7) // 8

    def data_ptr(self) -> int:
        tensor = self._tensor()
        if self._device != "cpu":
            raise InvalidArgument(f'a value on the device "{self._device}" has no address')
        return tensor._address if isinstance(tensor, DeviceValue) else tensor.ctypes.data

    def numpy(self) -> NDArray[Any]:
        """Returns the value's own array, or a copy if its memory is a device's or a caller's."""
        tensor = self._tensor()
        if isinstance(tensor, DeviceValue):
            return tensor.numpy()
        return tensor if self._device == "cpu" else tensor.copy()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Overwrites the elements with those of a tensor of the same type and size."""
        given = data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data)
        array, shape = given.numpy(), self.shape()
        if given.element_type() != self.element_type() or array.size != math.prod(shape):
            own = f"{self.data_type()} {shape}"
            raise InvalidArgument(f"{own} cannot take {given.data_type()} {given.shape()}")
        if self._device != "cpu":
            self._data = array.reshape(shape).copy()
        else:
            self._host_array()[...] = array.reshape(shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # The host.

    def __reduce__(self) -> tuple[type["OrtValue"], tuple[object, str]]:
        return OrtValue, (self.numpy() if self.is_tensor() else self._data, self._device)

    def _tensor(self) -> NDArray[Any] | DeviceValue:
        if not isinstance(self._data, np.ndarray | DeviceValue):
            raise InvalidArgument("the value is not a tensor")
        return self._data

    def _host_array(self) -> NDArray[Any]:
        """Returns an array that shares the memory of a tensor on the host."""
        tensor = self._tensor()
        if isinstance(tensor, np.ndarray):
            return tensor
        memory = (ctypes.c_char * self.tensor_size_in_bytes()).from_address(tensor._address)
        return np.frombuffer(memoryview(memory), _elements.dtype_of(tensor._element)).reshape(
            tensor.shape
        )

    def _as_input(self, session: "InferenceSession", name: str) -> object:
        if self._device != "cpu" and isinstance(self._data, np.ndarray):
            self._data = session.upload(name, self._data)
        return self._data
