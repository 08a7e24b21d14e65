"""A graph under construction, in which every value is known."""

import random
import re
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tenon

# What a slip may put in an operator's place.
LOOKALIKES = {
    "Add": ("Sub", "Mul", "Sum", "Max"),
    "Sub": ("Add",),
    "Mul": ("Add", "Div"),
    "Div": ("Mul",),
    "Erf": ("Tanh",),
    "Tanh": ("Erf", "Sigmoid"),
    "Sigmoid": ("Tanh", "HardSigmoid"),
    "Sqrt": ("Abs",),
    "Neg": ("Abs",),
    "Softmax": ("LogSoftmax",),
    "ReduceMean": ("ReduceMax", "ReduceL2"),
}
MOST_ELEMENTS = 400_000
MOST_TAME = 100
INVALID = onnx.defs.SchemaError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError
# What a slip can cause and ONNX's checks overlook. Any other refusal of a node is a fault.
MISFITS = re.compile(
    "does not broadcast to|cannot reshape|the weights expect|kernel .* is larger|the scale should"
    "|but the data has . channels|should be one value|expected one bias|is no permutation"
)


class MisfitError(Exception):
    """The last node is not valid here, or its result is of no use."""


@dataclass(eq=False)
class Value:
    name: str
    data: np.ndarray

    @property
    def shape(self):
        return self.data.shape

    @property
    def rank(self):
        return self.data.ndim


def declare(name, data, shape=None):
    element = helper.np_dtype_to_tensor_dtype(data.dtype)
    return helper.make_tensor_value_info(name, element, data.shape if shape is None else shape)


def make_model(nodes, inputs, outputs, constants, opset):
    outputs = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(nodes, "random", inputs, outputs, constants)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def open_session(model, provider="cpu", optimize=True, threads=1, **options):
    settings = tenon.SessionOptions(intra_op_num_threads=threads, cache_folder="")
    if not optimize:
        settings.graph_optimization_level = tenon.GraphOptimizationLevel.ORT_DISABLE_ALL
    return tenon.InferenceSession(model.SerializeToString(), settings, [(provider, options)])


class Draft(random.Random):
    """Now and then it slips: a pattern then comes out nearly as an exporter writes it."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice([11, 13, 14, 17, 18, 18, 20, 21, 23])
        self.slips = self.choice([0, 0.02, 0.05, 0.12])
        self.nodes, self.inputs, self.constants, self.results, self.exposed = [], [], [], [], []
        self.count = 0

    def chance(self, probability):
        return self.random() < probability

    def slip(self):
        return self.chance(self.slips)

    def size(self):
        """Mostly small, and sometimes around the width of a vector or a tile."""
        return self.choice([1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 33, 64, 67])

    def sizes(self, rank):
        shape = [self.size() for _ in range(rank)]
        while np.prod(shape) > 20_000:
            shape[self.randrange(rank)] = self.randint(1, 3)
        return shape

    def noise(self, shape, scale=1.0):
        if np.prod(shape) > MOST_ELEMENTS:
            raise MisfitError
        return np.asarray(self.numbers.standard_normal(shape) * scale, np.float32)

    def named(self, data):
        self.count += 1
        return Value(f"v{self.count}", np.asarray(data))

    def fed(self, data):
        self.inputs.append(self.named(data))
        return self.inputs[-1]

    def fixed(self, data):
        self.constants.append(self.named(data))
        return self.constants[-1]

    def constant(self, data):
        return self.fed(data) if self.slip() else self.fixed(data)

    def ints(self, *values):
        return self.constant(np.array(values, np.int64))

    def weights(self, *shape, depth=1):
        data = self.noise(shape, max(depth, 1) ** -0.5)
        if len(shape) > 1 and self.chance(0.15):
            data *= self.numbers.random(shape) < 0.08
        return self.constant(data)

    def scalar(self, number):
        if self.slip():
            number *= self.choice([-1, 0.5, 1.002, 2])
        shape = [1] * self.randint(1, 5) if self.slip() else []
        return self.constant(np.full(shape, number, np.float32))

    def like(self, shape):
        """An earlier value of this shape, or a new one."""
        known = [v for v in self.floats() if v.shape == tuple(shape)]
        if known and self.chance(0.5):
            return self.choice(known)
        return (self.fed if self.chance(0.6) else self.fixed)(self.noise(shape))

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.randint(0, len(shape)) :]
        return [1 if self.chance(0.4) else size for size in kept]

    def floats(self):
        return [v for v in self.inputs + self.results if v.data.dtype == np.float32]

    def source(self, *ranks):
        """A float32 value to go on from: mostly the latest that has one of the ranks."""
        ranks = ranks or range(1, 6)
        known = [v for v in self.floats() if v.rank in ranks and is_tame(v.data)]
        if not known or self.chance(0.1):
            return self.fed(self.noise(self.sizes(self.choice(ranks))))
        return known[-1] if self.chance(0.75) else self.choice(known)

    def axis(self, x):
        return self.randrange(-x.rank, x.rank)

    def op(self, op, *inputs, **attributes):
        inputs = list(inputs)
        if op in LOOKALIKES and self.chance(self.slips / 2):
            op = self.choice(LOOKALIKES[op])
        if (op in ("Add", "Mul") and self.chance(0.3)) or (op in ("Sub", "Div") and self.slip()):
            inputs.reverse()
        if inputs[0].data.dtype == np.float32 and self.chance(self.slips / 3):
            inputs[0] = self.like(inputs[0].shape)
        return self.ops(op, inputs, 1, **attributes)[0]

    def along(self, op, x, axes, **attributes):
        """An operator whose axes became an input at some opset."""
        if self.opset >= (13 if op in ("ReduceSum", "Squeeze", "Unsqueeze") else 18):
            return self.op(op, x, self.ints(*axes), **attributes)
        return self.op(op, x, axes=list(axes), **attributes)

    def ops(self, op, inputs, count, reads=(), **attributes):
        """`reads` are the values that its graphs read."""
        outputs = [self.named(0) for _ in range(count)]
        names = [v.name if v else "" for v in inputs]
        node = helper.make_node(op, names, [v.name for v in outputs], **attributes)
        given = {v.name: v.data for v in [*inputs, *reads] if v}
        for output, data in zip(outputs, self.evaluate(node, given), strict=True):
            output.data = data
            if self.chance(self.slips / 2):
                self.exposed.append(output)
        self.nodes.append(node)
        self.results += outputs
        return outputs

    def evaluate(self, node, given):
        constants = [numpy_helper.from_array(data, name) for name, data in given.items()]
        model = make_model([node], [], node.output, constants, self.opset)
        try:
            onnx.defs.get_schema(node.op_type, self.opset)
            context = onnx.checker.C.CheckerContext()
            context.ir_version, context.opset_imports = 10, {"": self.opset}
            if not any(attribute.HasField("g") for attribute in node.attribute):
                onnx.checker.check_node(node, context)
            typed = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        except INVALID as error:
            raise MisfitError from error
        for output in typed.graph.output:
            sizes = [dim.dim_value for dim in output.type.tensor_type.shape.dim]
            if np.prod(sizes, dtype=float) > MOST_ELEMENTS or min(sizes, default=0) < 0:
                raise MisfitError
        try:
            return open_session(model, optimize=False).run(None, {})
        except tenon.Error as error:
            if not MISFITS.search(str(error)):
                raise
            raise MisfitError from error


def is_tame(data):
    """A graph grows only from such values, so that its first inputs test ordinary numbers."""
    return data.size > 0 and bool(np.all(np.abs(data) < MOST_TAME))
