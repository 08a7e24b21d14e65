"""What the optimizer looks for, as exporters write it. Each function adds one such pattern."""

import math

import numpy as np

from differential.draft import MisfitError
from differential.nodes import activation, binary, permutation, reshape, window


def layer_norm(d):
    x = d.source()
    count = d.randint(1, x.rank) if d.chance(0.3) else 1

    def mean(v):
        axes = [d.axis(v)] if d.slip() else range(-count, 0)
        return d.along("ReduceMean", v, axes, keepdims=int(not d.slip()))

    def parameter():
        return d.weights(*(d.narrowed(x.shape) if d.slip() else x.shape[-count:]))

    is_rms = d.chance(0.4)
    centred = x if is_rms else d.op("Sub", x, mean(x))
    square = d.op("Pow", centred, d.scalar(2)) if d.chance(0.6) else d.op("Mul", centred, centred)
    deviation = d.op("Sqrt", d.op("Add", mean(square), d.scalar(d.choice([1e-5, 1e-2]))))
    if is_rms and d.chance(0.6):
        inverse = d.choice([("Reciprocal", deviation), ("Div", d.scalar(1), deviation)])
        y = d.op("Mul", centred, d.op(*inverse))
    else:
        y = d.op("Div", centred, deviation)
    y = d.op("Mul", y, parameter())
    return d.op("Add", y, parameter()) if d.chance(0.7) else y


def log_softmax(d):
    x = d.source()
    axis = d.axis(x)

    def reduce(op, v):
        return d.along(op, v, [d.axis(v) if d.slip() else axis], keepdims=int(not d.slip()))

    shifted = d.op("Sub", x, reduce("ReduceMax", x))
    return d.op("Sub", shifted, d.op("Log", reduce("ReduceSum", d.op("Exp", shifted))))


def gate(d, x=None):
    x = x or d.source()
    kind = d.randrange(4)
    if kind == 0:
        return d.op("Mul", x, d.op("Sigmoid", x))
    if kind == 1:
        alpha, beta = (0.2 if d.slip() else 1 / 6), (0.4 if d.slip() else 0.5)
        return d.op("Mul", x, d.op("HardSigmoid", x, alpha=alpha, beta=beta))
    if kind == 2:
        op, factor = d.choice([("Div", 2**0.5), ("Mul", 0.5**0.5)])
        curve = d.op("Erf", d.op(op, x, d.scalar(factor)))
    else:
        cube = d.op("Pow", x, d.scalar(3)) if d.chance(0.5) else d.op("Mul", d.op("Mul", x, x), x)
        inner = d.op("Add", x, d.op("Mul", cube, d.scalar(0.044715)))
        curve = d.op("Tanh", d.op("Mul", inner, d.scalar((2 / math.pi) ** 0.5)))
    a, b, c = d.sample([x, d.op("Add", curve, d.scalar(1)), d.scalar(0.5)], 3)
    return d.op("Mul", d.op("Mul", a, b), c)


def batch_norm(d, x):
    scale, shift, mean = (d.weights(x.shape[1]) for _ in range(3))
    variance = d.constant(np.abs(d.noise(x.shape[1:2])) + np.float32(0.3))
    return d.op("BatchNormalization", x, scale, shift, mean, variance, epsilon=0.01)


def epilogue(d, y):
    """What may follow a product, in any order."""
    for _ in range(d.randint(0, 3)):
        kind = d.randrange(7)
        if kind == 0:
            y = d.op("Add", y, d.like(y.shape))
        elif kind == 1 and y.rank > 0:
            y = d.op("Add", y, d.weights(y.shape[-1]))
        elif kind == 2 and y.rank > 1:
            shape = [y.shape[1]] + [1] * (y.rank - 2)
            y = d.op(d.choice(["Add", "Mul"]), y, d.weights(*[1] * d.randint(0, 2), *shape))
        elif kind == 3 and y.rank > 1:
            y = batch_norm(d, y)
        else:
            y = d.choice([activation, activation, gate, binary])(d, y)
    return y


def filters(d, x, transposed=False):
    """The weights' shape, the attributes, and the number of outputs."""
    channels = x.shape[1]
    groups = d.choice([1, 1, channels, math.gcd(channels, d.choice([2, 3, 4]))])
    outputs = groups * (d.size() if groups == 1 else d.choice([1, 1, 2, 3]))
    attributes = window(d, x, transposed)
    first = [channels, outputs // groups] if transposed else [outputs, channels // groups]
    return first + attributes["kernel_shape"], attributes | {"group": groups}, outputs


def conv(d, x=None):
    x = x or d.source(*d.choice([[4], [4], [3, 4, 5]]))
    transposed = d.chance(0.15)
    shape, attributes, outputs = filters(d, x, transposed)
    weights = d.weights(*shape, depth=math.prod(shape) // outputs)
    bias = [d.weights(outputs)] if d.chance(0.6) else []
    if d.chance(0.1):
        d.op("ConvTranspose" if transposed else "Conv", x, weights, **attributes)
    y = d.op("ConvTranspose" if transposed else "Conv", x, weights, *bias, **attributes)
    return epilogue(d, y)


def conv_chain(d):
    """Large enough for Winograd, and to be taken through in bands."""
    shape = [d.randint(1, 2), d.choice([3, 8, 16, 32]), d.randint(20, 70), d.randint(20, 70)]
    y = d.fed(d.noise(shape))
    for _ in range(d.randint(2, 3)):
        y = conv(d, y)
        if y.rank != 4:
            break
    return y


def conv_block(d):
    """Squeeze-and-excite, or a BatchNormalization with its activation, between convolutions."""
    y = conv(d, d.fed(d.noise([d.randint(1, 2), d.size(), d.randint(3, 9), d.randint(3, 9)])))
    if y.rank != 4:
        raise MisfitError
    means = d.op("GlobalAveragePool", y)
    if d.chance(0.5):
        return conv(d, d.op("Mul", *d.sample([y, d.op("Sigmoid", means)], 2)))
    return conv(d, activation(d, batch_norm(d, y)))


def linear(d):
    x = d.source()
    if d.chance(0.1):
        x = d.fed(d.noise([d.size(), d.choice([96, 256, 300])]))
    depth = x.shape[-1]
    results = []
    for _ in range(d.choice([1, 1, 2, 3])):
        width = d.choice([d.size(), depth])
        if x.rank == 2 and d.chance(0.5):
            turned = d.randint(0, 1)
            weights = d.weights(*([width, depth] if turned else [depth, width]), depth=depth)
            shape = [width] if d.chance(0.6) else d.narrowed([x.shape[0], width])
            factors = {name: d.choice([0.5, -1.0]) for name in ("alpha", "beta") if d.chance(0.15)}
            bias = [d.weights(*shape)] if d.chance(0.8) else []
            y = d.op("Gemm", x, weights, *bias, transB=turned, **factors)
        else:
            batch = d.narrowed(x.shape[:-2]) if d.chance(0.15) else []
            shape = [depth] if d.chance(0.05) else [*batch, depth, width]
            y = d.op("MatMul", x, d.weights(*shape, depth=depth))
        results.append(epilogue(d, y))
    return results[-1]


def rotate(d, x=None):
    x = x or d.fed(d.noise([*d.sizes(3), 2 * d.randint(1, 9)]))
    if d.chance(0.3):
        x = d.op("Transpose", x, perm=[0, 2, 1, 3])
    half = x.shape[-1] // 2 + d.slip()

    def part(start, end):
        return d.op("Slice", x, d.ints(start), d.ints(end), d.ints(d.choice([3, -1])))

    first, second = part(0, half), part(half, d.choice([x.shape[-1], 2**63 - 1]))
    halves = [d.op("Neg", second), first]
    turned = d.op("Concat", *(halves[::-1] if d.slip() else halves), axis=-1)
    cos, sin = (d.like([*d.narrowed(x.shape[:-1]), 1 if d.slip() else x.shape[-1]]) for _ in "cs")
    return d.op("Add", d.op("Mul", x, cos), d.op("Mul", turned, sin))


def repeat_heads(d, x, group):
    batch, heads, length, size = x.shape
    axis = 1 if d.slip() else 2
    wide = [batch, heads, length, size]
    wide.insert(axis, group)
    y = d.op("Expand", d.along("Unsqueeze", x, [axis]), d.ints(*wide))
    return reshape(d, y, [batch, heads * group, length, size])


def attention(d):
    batch, heads, group = d.randint(1, 2), d.randint(1, 3), d.choice([1, 1, 2, 3])
    queries, keys, size = d.size(), d.size(), 2 * d.randint(1, 10)

    def operand(count, length, width, repeats=1):
        shape = [1 if d.slip() else batch, 1 if d.slip() else count, length, width]
        order = d.choice([[0, 1, 2, 3], [0, 2, 1, 3], permutation(d, 4)])
        stored = d.like([shape[order.index(axis)] for axis in range(4)])
        x = stored if order == sorted(order) else d.op("Transpose", stored, perm=order)
        return repeat_heads(d, x, repeats) if repeats > 1 else x

    def scaled(x, chance):
        if not d.chance(chance):
            return x
        return d.op(*d.choice([("Mul", x, d.scalar(0.5)), ("Div", x, d.scalar(size**0.5))]))

    q = scaled(operand(heads * group, queries, size), 0.3)
    k = scaled(operand(heads, keys, size, group), 0.2)
    v = operand(heads, keys, d.choice([size, d.size()]), group)
    if d.chance(0.3):
        folded = d.op("Transpose", reshape(d, k, [-1, keys, size]), perm=[0, 2, 1])
        k = reshape(d, folded, [*k.shape[:2], size, keys])
    else:
        k = d.op("Transpose", k, perm=[0, 1, 3, 2])
    scores = scaled(d.op("MatMul", q, scaled(k, 0.1)), 0.7)
    hides_nan = d.chance(0.2)
    if d.chance(0.7):
        shape = [2, *scores.shape[1:]] if d.slip() else d.narrowed(scores.shape)
        hidden = -np.inf if hides_nan else d.choice([-1e4, -3])
        mask = np.float32(np.where(d.noise(shape) > 0.7, hidden, 0))
        scores = d.op("Add", scores, d.choice([d.fed, d.fixed])(mask))
    weights = d.op("Softmax", scaled(scores, d.slips), axis=d.axis(scores) if d.slip() else -1)
    if hides_nan:
        weights = d.op("Where", d.op("IsNaN", weights), d.scalar(d.slip()), weights)
    y = d.op("MatMul", weights, v)
    order = d.choice([[0, 2, 1, 3], permutation(d, y.rank)])
    return d.op("Transpose", y, perm=order) if d.chance(0.6) else y


def stack(d):
    x = d.source(1, 2, 3, 4)
    axis = d.randint(0, x.rank)
    parts = [x, *(d.like(x.shape) for _ in range(d.randint(0, 3)))]
    raised = [d.along("Unsqueeze", v, [0 if d.slip() else axis]) for v in parts]
    return d.op("Concat", *raised, *raised[: d.slip()], axis=0 if d.slip() else axis)


def elementwise_chain(d):
    y = d.fed(d.noise([d.randint(1, 20), d.randint(900, 2100)]))
    for _ in range(d.randint(2, 6)):
        y = d.choice([activation, binary])(d, y)
    return y


def quantized(d):
    """An operator between DequantizeLinear and QuantizeLinear."""
    kind = d.choice([np.uint8, np.int8])

    def steps(scale):
        own = d.choice([np.uint8, np.int8]) if d.slip() else kind
        zero = d.randint(-20, 20) + (128 if own is np.uint8 else 0)
        return d.constant(np.float32(scale)), d.constant(own(zero))

    def rounded(x, parameters):
        return d.op("DequantizeLinear", d.op("QuantizeLinear", x, *parameters), *parameters)

    def stored(shape, axis, scale, dtype, most):
        values = d.constant(d.numbers.integers(-most, most, shape).astype(dtype))
        axes = {"axis": axis} if scale.ndim else {}
        return d.op("DequantizeLinear", values, d.constant(scale), **axes)

    def parameters(shape, axis, has_bias):
        axis = d.randrange(len(shape)) if d.slip() else axis
        count = [shape[axis]] if d.chance(0.5) else []
        scale = np.asarray(d.numbers.uniform(0.001, 0.004, count), np.float32)
        weights = stored(shape, axis, scale, np.int8, d.choice([60, 127]))
        factor = np.float32(0.05 if d.slip() else 0.031)
        if not has_bias or d.chance(0.3):
            return [weights]
        return [weights, stored([shape[axis]], 0, np.asarray(scale * factor), np.int32, 5000)]

    op = d.choice(["Conv", "Conv", "MatMul", "Gemm", "Add", "Mul", "MaxPool", "Transpose"])
    given = steps(0.031)
    x = rounded(d.source(*{"Conv": [3, 4], "MaxPool": [4], "Gemm": [2]}.get(op, [])), given)
    if op == "Conv":
        shape, attributes, _ = filters(d, x)
        y = d.op(op, x, *parameters(shape, 0, True), **attributes)
    elif op == "Gemm" and d.chance(0.5):
        y = d.op(op, x, *parameters([d.size(), x.shape[-1]], 0, True), transB=1)
    elif op in ("Gemm", "MatMul"):
        y = d.op(op, x, *parameters([x.shape[-1], d.size()], 1, op == "Gemm"))
    elif op in ("Add", "Mul"):
        y = d.op(op, x, rounded(d.like(d.narrowed(x.shape)), steps(0.023)))
    else:
        y = d.op(op, x, **(window(d, x, pool=True) if op == "MaxPool" else {}))
    if d.chance(0.4):
        y = d.op(*d.choice([("Relu", y), ("Clip", y, d.scalar(-0.4), d.scalar(1.3))]))
    return rounded(y, given if d.chance(0.5) else steps(0.047))


def dynamically_quantized(d):
    x = d.source(1, 2, 3)
    if not np.any(x.data):
        raise MisfitError
    values, scale, zero = d.ops("DynamicQuantizeLinear", [x], 3)
    width = d.size()
    weights = d.constant(d.numbers.integers(-60, 60, (x.shape[-1], width), np.int8))
    sums = d.op("Cast", d.op("MatMulInteger", values, weights, zero), to=1)
    shape = d.choice([[], [width], d.narrowed(sums.shape)])
    factors = d.op("Mul", scale, d.constant(np.abs(d.noise(shape, 0.003))))
    return epilogue(d, d.op("Mul", sums, factors))


PATTERNS = {
    layer_norm: 3,
    log_softmax: 0.5,
    gate: 2,
    conv: 5,
    conv_chain: 0.5,
    conv_block: 0.5,
    linear: 4,
    rotate: 1,
    attention: 3,
    stack: 1,
    elementwise_chain: 0.5,
    quantized: 3,
    dynamically_quantized: 0.7,
}
