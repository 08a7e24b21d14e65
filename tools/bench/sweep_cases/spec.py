"""Describes a case of the sweep: a small model, and how to make its inputs."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.random import Generator
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
OTHER_OPSETS = {"ai.onnx.ml": 3, "com.microsoft": 1}


@dataclasses.dataclass
class Operand:
    """An input that is made only when its case runs. A constant one becomes an initializer."""

    make: Callable[[Generator], Array | dict[Any, float]]
    constant: bool = False

    def fixed(self) -> "Operand":
        return Operand(self.make, constant=True)


def real(*shape: int, dtype: str = "float32", low: float = -1, high: float = 1) -> Operand:
    return Operand(lambda random: random.uniform(low, high, shape).astype(dtype))


def whole(*shape: int, high: int = 100, dtype: str = "int64") -> Operand:
    return Operand(lambda random: random.integers(0, high, shape).astype(dtype))


def mask(*shape: int) -> Operand:
    return Operand(lambda random: random.random(shape) < 0.5)


def weight(*shape: int, dtype: str = "float32") -> Operand:
    return real(*shape, dtype=dtype, low=-0.1, high=0.1).fixed()


def fed(value: object, dtype: str = "int64") -> Operand:
    return Operand(lambda _: np.array(value, dtype))


def const(value: object, dtype: str = "int64") -> Operand:
    return fed(value, dtype).fixed()


def floats(value: object) -> Operand:
    return const(value, "float32")


def distinct(count: int, *shape: int) -> Operand:
    """Different positions in a tensor of this shape, as ScatterND takes them."""

    def make(random: Generator) -> Array:
        flat = random.choice(math.prod(shape), count, replace=False)
        return np.stack(np.unravel_index(flat, shape), -1)

    return Operand(make)


def boxes(*shape: int) -> Operand:
    def make(random: Generator) -> Array:
        corner = random.uniform(0, 600, (*shape, 2))
        far = corner + random.uniform(20, 200, corner.shape)
        return np.concatenate([corner, far], -1).astype("float32")

    return Operand(make)


def texts(count: int, words: int = 1) -> Operand:
    """Strings of this many words, from a vocabulary of "w0" to "w999"."""

    def make(random: Generator) -> Array:
        rows = random.integers(0, 1000, (count, words))
        return np.array([" ".join(f"w{number}" for number in row) for row in rows], object)

    return Operand(make)


def type_of(feed: Array | dict[Any, float]) -> onnx.TypeProto:
    if isinstance(feed, dict):
        key = helper.np_dtype_to_tensor_dtype(np.array(list(feed)).dtype)
        return helper.make_map_type_proto(key, type_of(np.array(0, np.float32)))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(feed.dtype), feed.shape)


@dataclasses.dataclass
class Case:
    name: str
    nodes: list[onnx.NodeProto]
    operands: dict[str, Operand]
    opset: int
    steps: int = 0  # By how much an integer result may differ from ONNX Runtime's.

    def build(self) -> tuple[onnx.ModelProto, dict[str, Any]]:
        """Returns the model and its feeds. The last node's outputs are the model's."""
        random = np.random.default_rng(0)
        feeds: dict[str, Any] = {name: each.make(random) for name, each in self.operands.items()}
        feeds |= {name: np.asarray(x) for name, x in feeds.items() if not isinstance(x, dict)}
        fixed = [name for name, each in self.operands.items() if each.constant]
        constants = [numpy_helper.from_array(feeds.pop(name), name) for name in fixed]
        inputs = [helper.make_value_info(name, type_of(x)) for name, x in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.nodes[-1].output]
        opsets = {"": 21} | OTHER_OPSETS | {self.nodes[-1].domain: self.opset}
        model = helper.make_model(
            helper.make_graph(self.nodes, "case", inputs, outputs, constants),
            ir_version=10,
            opset_imports=[helper.make_opsetid(*pair) for pair in opsets.items()],
        )
        return model, feeds


def case(
    op: str,
    note: str,
    *operands: Operand | None,
    outputs: int = 1,
    opset: int | None = None,
    **attributes: Any,
) -> Case:
    """One node. `op` may start with a domain, as in "com.microsoft.FastGelu"."""
    domain, _, name = op.rpartition(".")
    inputs = [f"x{index}" if each else "" for index, each in enumerate(operands)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(name, inputs, results, domain=domain, **attributes)
    given = {input_name: each for input_name, each in zip(inputs, operands, strict=True) if each}
    return Case(f"{op} {note}", [node], given, opset or OTHER_OPSETS.get(domain, 21))


def graph(name: str, text: str, opset: int = 21, **operands: Operand) -> Case:
    """Several nodes in ONNX's text syntax, which the optimizer may rewrite."""
    return Case(
        name, list(onnx.parser.parse_graph(f"g () => () {{ {text} }}").node), operands, opset
    )


MAP = real(1, 64, 128, 128)  # A feature map.
TOKENS = real(8, 256, 768)  # A transformer's activations.
VOLUME = real(1, 16, 32, 64, 64)
MILLION = real(1000, 1000)
POSITIVE = real(1000, 1000, low=0.1, high=4)
PHOTO = whole(1, 3, 720, 1280, high=256, dtype="uint8")
DOUBLES = real(1000, 1000, dtype="float64")
HALVES = real(1000, 1000, dtype="float16")
LONGS = whole(1000, 1000)
MASK = mask(1000, 1000)
