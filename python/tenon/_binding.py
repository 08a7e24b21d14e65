"""IOBinding, which keeps the inputs and outputs of a run from one run to the next."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenon import _elements, _native
from tenon._options import RunOptions
from tenon._values import OrtValue
from tenon.errors import InvalidArgument

if TYPE_CHECKING:
    from tenon._session import InferenceSession


def _wrap(
    name: str, device_type: str, element_type: DTypeLike | int, shape: Sequence[int], address: int
) -> OrtValue:
    if device_type.lower() != "cpu":
        raise InvalidArgument(f'"{name}" is bound to an address on "{device_type}", not on "cpu"')
    element = _elements.number_of(element_type)
    if _elements.NAMES[element] == "string":
        raise InvalidArgument(f'"{name}" holds strings, which cannot be bound by an address')
    return OrtValue(_native.wrap(element, shape, address))


def _is_written_directly(value: OrtValue) -> bool:
    data = value._data
    if value._device != "cpu" or not value.is_tensor():
        return False
    return not isinstance(data, np.ndarray) or _elements.is_laid_out_as_in_onnx(data)


def _receive(name: str, value: OrtValue, result: Any) -> None:
    """Puts a run's result into a bound value that no kernel could write to."""
    given = OrtValue(result)
    if given.is_tensor() != value.is_tensor() or (
        value.is_tensor()
        and (given.data_type(), given.shape()) != (value.data_type(), value.shape())
    ):
        raise InvalidArgument(f'the output "{name}" does not fit the value that is bound to it')
    if value._device == "cpu" and value.is_tensor():
        value._data[...] = result
    else:
        value._data = result


class IOBinding:
    """A run writes an output straight into the memory that is bound to it.

    The same memory may be bound to an input too, as a decoder's cache is. It is then updated in
    place. Memory that is bound by its address must stay alive while it is bound.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._input_names = session._inputs
        self._output_names = set(session._output_names)
        self._inputs: dict[str, OrtValue] = {}
        # A device type stands for a new value on that device from each run.
        self._outputs: dict[str, OrtValue | str] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        if name not in self._input_names:
            raise InvalidArgument(f'the model has no input "{name}"')
        if not isinstance(ortvalue, OrtValue):
            raise TypeError(f'"{name}" must be bound to an OrtValue')
        self._inputs[name] = ortvalue

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_ortvalue_input(name, _wrap(name, device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        if not isinstance(ortvalue, OrtValue):
            raise TypeError(f'"{name}" must be bound to an OrtValue')
        if isinstance(ortvalue._data, np.ndarray) and not ortvalue._data.flags.writeable:
            raise InvalidArgument(f'the array for the output "{name}" is read-only')
        self._bind_output(name, ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run makes a new value on the device."""
        if buffer_ptr is None:
            self._bind_output(name, device_type.lower())
        elif element_type is None or shape is None:
            raise ValueError("buffer_ptr needs element_type and shape")
        else:
            self._bind_output(name, _wrap(name, device_type, element_type, shape, buffer_ptr))

    def get_outputs(self) -> list[OrtValue]:
        """Returns the outputs in the order in which they were bound."""
        values = []
        for name, bound in self._outputs.items():
            value = bound if isinstance(bound, OrtValue) else self._results.get(name)
            if value is None:
                raise InvalidArgument(f'the output "{name}" has no value until the session has run')
            values.append(value)
        return values

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [np.array(x.numpy()) if x.is_tensor() else x._data for x in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing, since a run waits for its own copies."""

    def synchronize_outputs(self) -> None:
        """Does nothing, since a run has finished when it returns."""

    def _bind_output(self, name: str, bound: OrtValue | str) -> None:
        if name not in self._output_names:
            raise InvalidArgument(f'the model has no output "{name}"')
        self._outputs[name] = bound

    def _run(self, session: "InferenceSession", options: RunOptions | None) -> None:
        if not self._outputs:
            raise InvalidArgument("no output is bound")
        feeds = {name: value._as_input(session, name) for name, value in self._inputs.items()}
        targets: dict[str, object] = {}
        kept = []
        for name, bound in self._outputs.items():
            if isinstance(bound, OrtValue) and _is_written_directly(bound):
                targets[name] = bound._data
            elif (bound if isinstance(bound, str) else bound._device) != "cpu":
                kept.append(name)
        names = list(self._outputs)
        results = session._run(session._session, names, feeds, options, kept, (), targets)
        for (name, bound), result in zip(self._outputs.items(), results, strict=True):
            if isinstance(bound, str):
                self._results[name] = OrtValue(result, bound)
            elif name not in targets:
                _receive(name, bound, result)
