"""How far rounding can move a model's outputs.

A random graph may magnify an error without bound, as Floor does at a whole number. So the model is
run again with each node's result disturbed by some units in the last place, and an output element
may differ by as much as it moves then.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from differential.draft import MOST_TAME, open_session

TRIALS = 40
# Where a divisor is all rounding error, those trials jump over the pole. Further ones with these
# shares of the error come near it, and count only for the elements that depend on such a divisor.
WEAK_TRIALS = {1e-1: 10, 1e-2: 10, 1e-3: 10}
DIVISORS = {"Div": 1, "Reciprocal": 0, "Pow": 0}  # Which input each may divide by.
ERROR = 2e-6
# These move elements, or round in the one way that IEEE 754 allows.
EXACT = {"Abs", "Ceil", "Clip", "Concat", "Dropout", "Expand", "Flatten", "Floor", "Gather"}
EXACT |= {"GlobalMaxPool", "Identity", "Max", "MaxPool", "Min", "Neg", "Pad", "ReduceMax"}
EXACT |= {"ReduceMin", "Relu", "Reshape", "Round", "Sign", "Slice", "Split", "Squeeze", "Tile"}
EXACT |= {"Transpose", "Unsqueeze", "Where", "ThresholdedRelu", "Cast"}
# The error of these is relative to each result. That of the others is relative to a whole tensor.
RELATIVE = {"Add", "Sub", "Sum", "Mul", "Div", "Sqrt", "Reciprocal", "Pow", "DequantizeLinear"}
RELATIVE |= {"Exp", "LeakyRelu", "PRelu", "ReduceProd"}
# An outlier adds to the error of only those sums that it is a term of.
SUMS = {"AveragePool", "Conv", "ConvTranspose", "Gemm", "GlobalAveragePool", "MatMul"}
SUMS |= {"ReduceMean", "ReduceSum", "Resize"}


def all_values(model, feeds):
    """Every value that the main graph's nodes make, without the optimizer."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    names = [name for node in model.graph.node for name in node.output]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, open_session(exposed, optimize=False).run(None, feeds), strict=True))


def largest(data):
    return np.abs(data[np.isfinite(data)], dtype=float).max(initial=0)


def magnitudes(data):
    """What each element's error is relative to: the largest element, unless that is an outlier."""
    return np.maximum(
        np.nan_to_num(np.abs(data, dtype=float), posinf=0), min(largest(data), MOST_TAME)
    )


def with_wide_sums(model):
    """Takes sums and means of float32 in float64, for ONNX Runtime, whose long sums drift."""
    result = onnx.shape_inference.infer_shapes(model)
    graph = result.graph
    floats = {
        value.name
        for value in [*graph.input, *graph.value_info, *graph.output]
        if value.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    result.CopyFrom(model)
    nodes = result.graph.node
    for index, node in reversed(list(enumerate(nodes))):
        if node.op_type in ("ReduceSum", "ReduceMean") and node.input[0] in floats:
            x, y = node.input[0], node.output[0]
            node.input[0], node.output[0] = wide_x, wide_y = f"{y}/terms", f"{y}/wide"
            nodes.insert(index + 1, helper.make_node("Cast", [wide_y], [y], to=TensorProto.FLOAT))
            nodes.insert(index, helper.make_node("Cast", [x], [wide_x], to=TensorProto.DOUBLE))
    return result


def disturbed(model, values, share):
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    del graph.node[:]

    def add(op, inputs, output, **attributes):
        graph.node.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def constant(data, name):
        graph.initializer.append(numpy_helper.from_array(np.float32(data), name))
        return name

    def size_of_terms(node):
        """The node's result for the magnitudes of its operands."""
        twin = onnx.NodeProto()
        twin.CopyFrom(node)
        twin.output[0] += "/terms"
        for i in range(2 if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul") else 1):
            twin.input[i] = add("Abs", [node.input[i]], f"{twin.output[0]}/{i}")
        graph.node.append(twin)
        return add("Abs", twin.output, f"{twin.output[0]}/size")

    for original in model.graph.node:
        node = graph.node.add()
        node.CopyFrom(original)
        for index, name in enumerate(original.output):
            data = values[name]
            is_half = data.dtype == np.float16
            if not is_half and (data.dtype != np.float32 or node.op_type in EXACT):
                continue
            node.output[index] = exact = f"{name}/exact"
            if is_half:  # The optimizer may keep it in float32.
                exact = add("Cast", [exact], f"{name}/wide", to=TensorProto.FLOAT)
            error = share * (1e-3 if is_half else ERROR)
            noise = add("RandomUniformLike", [exact], f"{name}/noise", low=-error, high=error)
            scale = exact
            if node.op_type not in RELATIVE and not is_half:
                least = min(1, largest(values[node.input[0]]))
                # The nodes in a Loop's body are not disturbed, so their terms are unknown.
                sizes = largest(data) if node.op_type == "Loop" else magnitudes(data)
                scale = constant(np.maximum(sizes, least), f"{name}/scale")
                if node.op_type in SUMS and largest(values[node.input[0]]) > MOST_TAME:
                    scale = add("Max", [scale, size_of_terms(original)], f"{name}/larger")
            moved = add(
                "Add", [exact, add("Mul", [noise, scale], f"{name}/error")], f"{name}/moved"
            )
            kept = add(
                "Where", [add("IsNaN", [moved], f"{name}/nan"), exact, moved], f"{name}/kept"
            )
            add("Cast", [kept], name, to=helper.np_dtype_to_tensor_dtype(data.dtype))
    return result


def divisions(graph):
    """Each node that divides, also in a body, and the index of its divisor."""
    for node in graph.node:
        if node.op_type in DIVISORS:
            yield node, DIVISORS[node.op_type]
        for attribute in node.attribute:
            yield from divisions(attribute.g)


def movements(model, feeds, values, share, count):
    """How far each element of the model's outputs moves from its value."""
    session = open_session(disturbed(model, values, share), optimize=False)
    expected = [values[port.name] for port in model.graph.output]
    result = [np.zeros(output.shape) for output in expected]
    for _ in range(count):
        for spread, moved, output in zip(result, session.run(None, feeds), expected, strict=True):
            np.maximum(spread, distance(moved, output), out=spread)
    return result


def dependents(model, feeds, values, marked):
    """Which elements of the outputs change if the marked elements of some divisors do."""
    expected = [values[port.name] for port in model.graph.output]
    result = [np.zeros(output.shape, bool) for output in expected]
    for other in np.nan, 1:
        changed = onnx.ModelProto()
        changed.CopyFrom(model)
        for node, index in divisions(changed.graph):
            node.input[index] += "/other" if node.input[index] in marked else ""
        for name, mask in marked.items():
            data = np.where(mask, other, values[name]).astype(values[name].dtype)
            changed.graph.initializer.append(numpy_helper.from_array(data, f"{name}/other"))
        outputs = open_session(changed, optimize=False).run(None, feeds)
        for depends, moved, output in zip(result, outputs, expected, strict=True):
            depends |= distance(moved, output) > 0
    return result


def spreads(model, feeds):
    """For each output, how far each element moves. Infinite where it may be anything."""
    values = all_values(model, feeds)
    divisors = sorted({node.input[index] for node, index in divisions(model.graph)} & {*values})
    values |= feeds | {data.name: numpy_helper.to_array(data) for data in model.graph.initializer}
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    for name in divisors:
        watched.graph.node.append(helper.make_node("Identity", [name], [f"{name}/divisor"]))
        watched.graph.output.append(onnx.ValueInfoProto(name=f"{name}/divisor"))
        values[f"{name}/divisor"] = values[name]
    moved = movements(watched, feeds, values, 1, TRIALS)
    result = moved[: len(model.graph.output)]
    errors = zip(divisors, moved[len(result) :], strict=True)
    marked = {name: error > np.abs(values[name]) for name, error in errors}
    if any(mask.any() for mask in marked.values()):
        near_pole = dependents(model, feeds, values, marked)
        for share, count in WEAK_TRIALS.items():
            weak = movements(model, feeds, values, share, count)
            for spread, more, where in zip(result, weak, near_pole, strict=True):
                np.maximum(spread, more, out=spread, where=where)
    return result


def distance(a, b):
    a, b = a.astype(float), b.astype(float)
    with np.errstate(invalid="ignore"):
        apart = np.nan_to_num(np.abs(a - b), nan=np.inf)
    return np.where((a == b) | np.isnan(a) & np.isnan(b), 0, apart)
