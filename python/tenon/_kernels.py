"""Calls the Python functions of an operator for python/operators.cc, and checks their results."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import index
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenon import _elements
from tenon._parameters import MisfitError, Parameters

# ONNX's number for the element type, and the shape, in which an unknown size is negative.
_Operand: TypeAlias = tuple[int, list[int] | None] | None
_Attributes: TypeAlias = list[tuple[str, NDArray[Any]]]


@dataclass(frozen=True, init=False)
class TensorInfo:
    """What is known of a tensor. A size that is not known is None, and so is a shape."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None

    def __init__(self, dtype: DTypeLike, shape: Sequence[int | None] | None = None) -> None:
        sizes = None if shape is None else tuple(x if x is None else index(x) for x in shape)
        if any(size is not None and size < 0 for size in sizes or ()):
            raise ValueError(f"the shape {sizes} has a negative size")
        object.__setattr__(self, "dtype", _elements.dtype_of(_elements.number_of(dtype)))
        object.__setattr__(self, "shape", sizes)


@dataclass(frozen=True)
class Node:
    """What a function's parameter `node` gets. An output that the node leaves out is None."""

    name: str
    opset: int
    outputs: tuple[TensorInfo | None, ...]


class Operator(NamedTuple):
    """What Provider.operator has been told."""

    domain: str
    name: str
    first_opset: int
    last_opset: int
    type_bits: int
    output_types: tuple[int, ...]
    function: Callable[..., Any]
    infer: Callable[..., Any] | None
    decline: Callable[..., str | bool | None] | None


class RawNode(NamedTuple):
    name: str
    opset: int
    inputs: list[_Operand]
    outputs: list[_Operand]
    attributes: _Attributes
    defaults: _Attributes


def describe_exception(error: BaseException, with_traceback: bool) -> str:
    lines = traceback.format_exception_only(error)
    if with_traceback:
        frames = traceback.extract_tb(error.__traceback__)
        lines += traceback.format_list([frame for frame in frames if frame.filename != __file__])
    return _as_c_string("".join(lines).rstrip())


def _as_c_string(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", r"\x00")


def _info(operand: _Operand) -> TensorInfo | None:
    if operand is None:
        return None
    element, shape = operand
    sizes = None if shape is None else [size if size >= 0 else None for size in shape]
    return TensorInfo(_elements.dtype_of(element), sizes)


def _operand(info: object) -> _Operand:
    if not isinstance(info, TensorInfo):
        raise TypeError(f"infer must return a TensorInfo for each output, not {info!r}")
    sizes = None if info.shape is None else [-1 if size is None else size for size in info.shape]
    return _elements.number_of(info.dtype), sizes


def _attribute(array: NDArray[Any]) -> object:
    """Numbers and strings become Python's own, which adapt to the type of the arrays they meet."""
    if array.ndim <= 1 and array.dtype in (np.float32, np.int64, object):
        return tuple(array.tolist()) if array.ndim else array.item()
    array.flags.writeable = False
    return array


def _one_for_each(results: object, count: int, source: str) -> Sequence[object]:
    """A list stands for one array if it holds numbers, and for several if it holds arrays."""
    if isinstance(results, list) and results and isinstance(results[0], np.ndarray | TensorInfo):
        results = tuple(results)
    several = results if isinstance(results, tuple) else (results,)
    if len(several) != count:
        outputs = "1 output" if count == 1 else f"{count} outputs"
        raise ValueError(f"the node has {outputs}, but {source} returned {len(several)}")
    return several


def _result_feed(
    label: str, result: object, element: int, shape: list[int] | None
) -> _elements.Feed:
    if result is None:
        raise TypeError(f"{label} is None, where an array is needed")
    if isinstance(result, np.generic):  # np.float64 is also a float, which would be converted.
        result = np.asarray(result)
    if isinstance(result, np.ndarray) and result.dtype == bool:
        result = result.view(np.uint8) != 0  # Kernels rely on a bool being 0 or 1.
    feed = _elements.tensor_feed(label, result, element)
    assert isinstance(feed, tuple)
    _, found_element, found_shape, _ = feed
    if found_element != element:
        found, wanted = _type_name(found_element), _type_name(element)
        raise TypeError(
            f"{label} is {found}, but the output is {wanted}; convert it with astype, or give an "
            "operator of your own its output_types"
        )
    if shape is not None and (
        len(shape) != len(found_shape)
        or any(0 <= size != found for size, found in zip(shape, found_shape, strict=True))
    ):
        sizes = [size if size >= 0 else None for size in shape]
        raise ValueError(f"{label} has the shape {list(found_shape)}, but the output has {sizes}")
    return feed


def _type_name(element: int) -> str:
    dtype = _elements.dtype_of(element)
    return "string" if dtype.kind == "O" else dtype.name


class _Call:
    """One of an operator's functions, with the attributes of one node."""

    def __init__(self, function: Callable[..., Any], node: RawNode) -> None:
        attributes = {name: _attribute(value) for name, value in node.attributes}
        # Of two defaults with one name, the first holds.
        defaults = {name: _attribute(value) for name, value in reversed(node.defaults)}
        fitted = Parameters(function).fit(len(node.inputs), attributes, defaults)
        self._padding, self._keywords, self._wants_node = fitted
        self._function, self._name, self._opset = function, node.name, node.opset

    def __call__(self, inputs: Sequence[object], outputs: list[_Operand]) -> Any:
        keywords = self._keywords
        if self._wants_node:
            node = Node(self._name, self._opset, tuple(map(_info, outputs)))
            keywords = keywords | {"node": node}
        return self._function(*inputs, *self._padding, **keywords)

    def run(
        self, inputs: list[NDArray[Any] | None], outputs: list[_Operand]
    ) -> list[_elements.Feed | None]:
        for array in inputs:
            if array is not None:
                array.flags.writeable = False
        results = _one_for_each(self(inputs, outputs), len(outputs), "the function")
        return [
            None if output is None else _result_feed(f"result {i}", results[i], *output)
            for i, output in enumerate(outputs)
        ]


def _ask(function: Callable[..., Any], node: RawNode) -> Any:
    """Calls `infer` or `decline`, which need no parameters for attributes that they do not read."""
    names = Parameters(function).select(name for name, _ in node.attributes)
    attributes = [(name, value) for name, value in node.attributes if name in names]
    call = _Call(function, node._replace(attributes=attributes))
    return call([_info(operand) for operand in node.inputs], node.outputs)


class Kernel:
    """One operator in one session. Each method takes the fields of a RawNode."""

    def __init__(self, operator: Operator) -> None:
        self.output_types = operator.output_types
        self.has_infer = operator.infer is not None
        self._operator = operator
        self._prepared: list[object] = []

    def check(self, fields: Any) -> str | None:
        """Returns the reason to decline the node, or None."""
        node = RawNode(*fields)
        try:
            _Call(self._operator.function, node)
        except MisfitError as misfit:
            return _as_c_string(str(misfit))
        reason = self._operator.decline and _ask(self._operator.decline, node)
        if not reason:
            return None
        return _as_c_string(reason) if isinstance(reason, str) else "its decline returned True"

    def infer(self, fields: Any) -> list[_Operand]:
        node = RawNode(*fields)
        if any(operand is not None and operand[0] == 0 for operand in node.inputs):
            return []  # An earlier operator is unknown, which is the error to report.
        assert self._operator.infer is not None
        infos = _one_for_each(_ask(self._operator.infer, node), len(node.outputs), "infer")
        return [output and _operand(info) for output, info in zip(node.outputs, infos, strict=True)]

    def prepare(self, fields: Any) -> object:
        """Returns the function that runs the node, and keeps it alive."""
        run = _Call(self._operator.function, RawNode(*fields)).run
        self._prepared.append(run)
        return run
