"""The operators that stand between patterns. Each function adds one, or a few."""

import math

import numpy as np
from onnx import TensorProto, helper

from differential.draft import declare

FUNCTIONS = ["Abs", "Cos", "Erf", "Exp", "Identity", "Mish", "Neg", "Relu", "Relu", "Sigmoid"]
FUNCTIONS += ["Sin", "Softplus", "Softsign", "Tanh", "Ceil", "Floor", "Gelu", "HardSwish", "Round"]
FUNCTIONS += ["Selu", "Sign", "Dropout"]
REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Mean", "Min", "Sum", "SumSquare"]


def permutation(d, rank):
    return d.sample(range(rank), rank)


def activation(d, x=None):
    x = x or d.source()
    if d.chance(0.2):
        low, high = (d.scalar(bound) if d.chance(0.8) else None for bound in (-0.5, 1.5))
        return d.op("Clip", x, *(b if b is None or b.rank == 0 else None for b in (low, high)))
    if d.chance(0.25):
        op = d.choice(["LeakyRelu", "Elu", "Celu", "HardSigmoid", "ThresholdedRelu"])
        return d.op(op, x, **({"alpha": d.choice([0.1, 1.5])} if d.chance(0.7) else {}))
    return d.op(d.choice(FUNCTIONS), x)


def binary(d, x=None):
    x = x or d.source()
    wider = [d.randint(2, 3) if size == 1 else size for size in (1, *x.shape)]
    other = d.like(d.choice([x.shape, d.narrowed(x.shape), d.narrowed(x.shape), d.narrowed(wider)]))
    op = d.choice(["Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "Sum", "Where", "PRelu"])
    if op == "Div":
        other = d.op("Add", d.op("Abs", other), d.scalar(0.5))
    if op == "PRelu":
        other = d.weights(*d.narrowed(x.shape))
    if op == "Where":
        return d.op(op, d.op(d.choice(["Less", "Greater", "GreaterOrEqual"]), x, other), x, other)
    return d.op(op, *((other, x) if op == "Sub" and d.chance(0.5) else (x, other)))


def window(d, x, transposed=False, pool=False):
    """Attributes with which every window has some of the image in it."""
    space = x.shape[2:]
    if not pool and not transposed and d.chance(0.4):
        size = d.choice([1, 3])
        return {"kernel_shape": [size] * len(space), "pads": [size // 2] * 2 * len(space)}
    kernel = [d.randint(1, min(size, 4)) for size in space]
    attributes = {"kernel_shape": kernel}
    if d.chance(0.5):
        attributes["strides"] = [d.randint(1, k if pool else 3) for k in kernel]
    if d.chance(0.15) and not transposed:
        return attributes | {"auto_pad": d.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    if d.chance(0.6):
        attributes["pads"] = [d.randint(0, k // 2) for k in kernel * 2]
    if d.chance(0.2):
        pairs = zip(space, kernel, strict=True)
        attributes["dilations"] = [d.randint(1, 2) if size >= 2 * k else 1 for size, k in pairs]
    return attributes


def pool(d):
    x = d.source(*d.choice([[4], [3, 4, 5]]))
    op = d.choice(["MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"])
    if op.startswith("Global"):
        return d.op(op, x)
    attributes = window(d, x, pool=True)
    if op == "AveragePool":
        attributes["count_include_pad"] = d.randint(0, 1)
    if "auto_pad" not in attributes and "pads" not in attributes:
        attributes["ceil_mode"] = d.randint(0, 1)
    return d.op(op, x, **attributes)


def reshape(d, x, shape):
    """With a target that is a constant, or is partly measured from some value."""
    if d.chance(0.4):
        return d.op("Reshape", x, d.ints(*shape))
    items = []
    for size in shape:
        source = x if d.chance(0.7) else d.choice(d.floats())
        if size in source.shape:
            axis = d.choice([i for i, own in enumerate(source.shape) if own == size])
            items.append(d.op("Gather", d.op("Shape", source), d.fixed(np.int64([axis]))))
        else:
            items.append(d.ints(size))
    return d.op("Reshape", x, d.op("Concat", *items, axis=0))


def view(d):
    x = d.source()
    shape, axis = list(x.shape), d.randrange(x.rank)
    kind = d.randrange(5)
    if kind == 0:
        return d.op("Flatten", x, axis=axis)
    if kind == 1 and shape[axis] == 1:
        return d.along("Squeeze", x, [axis])
    if kind == 1:
        return d.along("Unsqueeze", x, [axis])
    if kind == 2:
        factor = math.gcd(shape[axis], d.choice([2, 3, 4]))
        shape[axis : axis + 1] = [factor, d.choice([-1, shape[axis] // factor])]
    elif kind == 3:
        shape[axis : axis + 2] = [-1]
    elif d.chance(0.5):
        d.shuffle(shape)
    return reshape(d, x, shape)


def transpose(d):
    y = d.source()
    for _ in range(d.randint(1, 2)):
        usual = [[0, *range(2, y.rank), 1], [0, y.rank - 1, *range(1, y.rank - 1)]]
        y = d.op(
            "Transpose", y, perm=d.choice([permutation(d, y.rank), *usual[: 2 * (y.rank > 2)]])
        )
    return y


def move(d):
    x = d.source()
    axis = d.axis(x)
    size = x.shape[axis]
    op = d.choice(["Concat", "Concat", "Slice", "Gather", "Split", "Pad", "Expand", "Tile"])
    if op == "Concat":
        return d.op(op, x, *(d.like(x.shape) for _ in range(d.randint(0, 2))), axis=axis)
    if op == "Slice":
        start, step = d.randrange(-size, size), d.choice([1, 1, 2, -1, -3])
        end = d.choice([d.randint(-size - 1, size + 1), 2**62 if step > 0 else -(2**62)])
        return d.op(op, x, *(d.ints(number) for number in (start, end, axis, step)))
    if op == "Gather":
        indices = d.numbers.integers(-size, size, [d.randint(1, 4) for _ in range(d.randint(0, 2))])
        return d.op(op, x, d.constant(indices), axis=axis)
    if op == "Split":
        first = d.randint(0, size)
        return d.choice(d.ops(op, [x, d.ints(first, size - first)], 2, axis=axis))
    if op == "Pad":
        pads = [d.randrange(min(own, 3)) if d.chance(0.4) else 0 for own in x.shape * 2]
        return d.op(op, x, d.ints(*pads), mode=d.choice(["constant", "reflect", "edge"]))
    counts = [
        d.randint(1, 3) if op == "Tile" or own == 1 else d.choice([1, own]) for own in x.shape
    ]
    return d.op(op, x, d.ints(*counts))


def reduce(d):
    x = d.source()
    axes = [axis - x.rank * d.randint(0, 1) for axis in permutation(d, x.rank)]
    if d.chance(0.15):
        index = d.op(d.choice(["ArgMax", "ArgMin"]), x, axis=axes[0], keepdims=d.randint(0, 1))
        return d.op("Cast", index, to=TensorProto.FLOAT)
    # A long product overflows in one order and not in another.
    op = "Reduce" + d.choice(REDUCTIONS + ["Prod"] * 3 * (x.data.size < 30))
    return d.along(op, x, axes[: d.randint(1, x.rank)], keepdims=d.randint(0, 1))


def normalize(d):
    op = d.choice(["Softmax", "LogSoftmax", "InstanceNormalization", "LayerNormalization", "LRN"])
    x = d.source(*{"InstanceNormalization": [3, 4], "LRN": [4]}.get(op, []))
    axis = d.axis(x)
    if op == "InstanceNormalization":
        return d.op(op, x, d.weights(x.shape[1]), d.weights(x.shape[1]), epsilon=0.01)
    if op == "LayerNormalization":
        parameters = (d.weights(*x.shape[axis:]) for _ in range(d.randint(1, 2)))
        return d.op(op, x, *parameters, axis=axis, epsilon=0.01)
    return (
        d.op(op, x, size=d.choice([1, 3, 5]), alpha=0.3) if op == "LRN" else d.op(op, x, axis=axis)
    )


def resize(d):
    x = d.source(4)
    scales = np.float32([1, 1, *(d.choice([0.5, 0.75, 1, 1.5, 2, 2, 3]) for _ in range(2))])
    mapping = d.choice(["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"])
    mode = "linear" if mapping == "align_corners" else d.choice(["nearest", "linear"])
    roi = d.fixed(np.float32([]))
    return d.op(
        "Resize", x, roi, d.constant(scales), mode=mode, coordinate_transformation_mode=mapping
    )


def cast(d):
    kinds = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.BOOL
    kind = d.choice([*kinds, TensorProto.FLOAT16])
    y = d.op("Cast", d.source(), to=kind)
    if d.chance(0.5):
        y = d.op("Transpose", y) if kind == TensorProto.BOOL else d.op("Add", y, y)
    return d.op("Cast", y, to=TensorProto.FLOAT)


def body(d, inputs, make_outputs):
    """A graph of the nodes that a function adds. Returns it and the outer values."""
    marks = len(d.nodes), len(d.results), len(d.exposed)
    outputs = [d.ops("Identity", [value], 1)[0] for value in make_outputs()]
    nodes, inner = d.nodes[marks[0] :], {v.name for v in d.results[marks[1] :] + inputs}
    del d.nodes[marks[0] :], d.results[marks[1] :], d.exposed[marks[2] :]
    ports = (
        [declare(v.name, v.data, [None] * v.rank) for v in values] for values in (inputs, outputs)
    )
    read = {name for node in nodes for name in node.input} - inner
    outer = [v for v in d.inputs + d.constants + d.results if v.name in read]
    return helper.make_graph(nodes, "body", *ports), outer


def branch(d):
    x = d.source()
    (yes, a), (no, b) = (body(d, [], lambda: [d.choice([activation, binary])(d, x)]) for _ in "yn")
    condition = d.choice([d.fed, d.fixed])(np.array(d.chance(0.5)))
    return d.ops("If", [condition], 1, reads=a + b, then_branch=yes, else_branch=no)[0]


def loop(d):
    x = d.source(1, 2, 3, 4)
    trip, goes_on, state = (d.named(data) for data in (np.int64(0), True, x.data))

    def one_pass():
        width = x.shape[-1]
        product = d.ops("MatMul", [state, d.weights(width, width, depth=width)], 1)[0]
        mixed = d.ops("Add", [product, d.like(x.shape)], 1)[0]
        return [goes_on, d.ops("Tanh", [mixed], 1)[0], d.choice([state, mixed, x])]

    graph, outer = body(d, [trip, goes_on, state], one_pass)
    trips = d.constant(np.int64(d.randint(1, 3)))
    return d.choice(d.ops("Loop", [trips, None, x], 2, reads=outer, body=graph))


NODES = {
    activation: 2,
    binary: 3,
    pool: 2,
    view: 2,
    transpose: 2,
    move: 3,
    reduce: 1.5,
    normalize: 1.5,
    resize: 0.7,
    cast: 0.7,
    branch: 0.7,
    loop: 0.4,
}
