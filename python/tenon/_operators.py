"""Provider, a collection of operators that are written in Python."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from numpy.typing import DTypeLike

from tenon import _elements, _native
from tenon._kernels import Kernel, Operator

_Function = TypeVar("_Function", bound=Callable[..., Any])

_LAST_OPSET = 2**31 - 1
_EVERY_TYPE = 2**64 - 1
# Tenon runs these itself, and never offers them to a provider.
_NOT_OFFERED = (
    *("Constant", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Shape", "Size"),
    *("If", "Loop", "Scan", "Optional", "OptionalGetElement", "OptionalHasElement"),
    *("ConcatFromSequence", "SequenceAt", "SequenceConstruct", "SequenceEmpty", "SequenceErase"),
    *("SequenceInsert", "SequenceLength", "SequenceMap", "SplitToSequence", "ai.onnx.ml.ZipMap"),
)


def _require_name(kind: str, name: object, example: str) -> None:
    if not isinstance(name, str) or not name or "\0" in name:
        raise TypeError(f'{kind} needs a name, such as "{example}", not {name!r}')


def _element_types(types: DTypeLike | Sequence[DTypeLike] | None) -> tuple[int, ...]:
    if types is None:
        return ()
    listed = types if isinstance(types, list | tuple | set) else [types]
    if not listed:
        raise ValueError("the list of types is empty")
    return tuple(map(_elements.number_of, listed))


class Provider:
    """Operators in Python. A session uses those that exist when it opens.

    mine = tenon.Provider("mine")

    @mine.operator("Scale", domain="com.example")
    def scale(x, factor=2.0):
        return x * factor

    session = tenon.InferenceSession("model.onnx", providers=[mine])
    """

    def __init__(self, name: str = "python") -> None:
        _require_name("a provider", name, "mine")
        if name == "cpu":
            raise ValueError('the name "cpu" belongs to Tenon\'s own provider')
        self.name = name
        self._operators: tuple[Operator, ...] = ()

    def __repr__(self) -> str:
        return f"Provider({self.name!r})"

    def operator(
        self,
        op: str,
        *,
        domain: str = "",
        opsets: int | tuple[int, int] = 1,
        types: DTypeLike | Sequence[DTypeLike] | None = None,
        output_types: DTypeLike | Sequence[DTypeLike] | None = None,
        infer: Callable[..., Any] | None = None,
        decline: Callable[..., str | bool | None] | None = None,
    ) -> Callable[[_Function], _Function]:
        """Returns a decorator that makes a function compute the operator `op`.

        The function gets a node's inputs as read-only arrays and its attributes as keyword
        arguments, and returns an array, or a tuple with one for each output. Of several functions
        for one operator, the latest that takes a node runs it.

        `opsets` is the first opset, or the first and the last. `types` are the element types that
        the first input may have. `output_types` are those of an operator that Tenon does not know.
        `infer` and `decline` are called like the function, but with a TensorInfo for each input.
        `infer` returns a TensorInfo for each output, and `decline` the reason to leave a node to
        the next provider, if there is one.
        """
        _require_name("an operator", op, "Relu")
        domain = "" if domain == "ai.onnx" else domain
        if (f"{domain}.{op}" if domain else op) in _NOT_OFFERED:
            raise ValueError(f"Tenon runs {op} itself, so no provider can replace it")
        first, last = (opsets, _LAST_OPSET) if isinstance(opsets, int) else opsets
        if not 1 <= first <= last <= _LAST_OPSET:
            raise ValueError(f"opsets must be the first one, or the first and last, not {opsets}")
        if infer is not None and output_types is not None:
            raise ValueError("infer gives the types too, so output_types must be left out")
        bits = sum(1 << element for element in set(_element_types(types))) or _EVERY_TYPE
        outputs = _element_types(output_types)

        def register(function: _Function) -> _Function:
            if not all(callable(x) for x in (function, infer or function, decline or function)):
                raise TypeError(f"the function of {op}, its infer and its decline must be callable")
            added = Operator(domain, op, first, last, bits, outputs, function, infer, decline)
            self._operators = (added, *self._operators)
            return function

        return register


class Table:
    """What one session has of a provider. It must outlive the session."""

    def __init__(self, provider: Provider) -> None:
        self._kernels = [Kernel(operator) for operator in provider._operators]
        lines = [
            (op.domain, op.name, op.first_opset, op.last_opset, op.type_bits, kernel)
            for op, kernel in zip(provider._operators, self._kernels, strict=True)
        ]
        self._native = _native.Table(provider.name, lines)
        self.address = self._native.address
