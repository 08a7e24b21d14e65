"""How far rounding can move a model's outputs.

A random graph may magnify an error without bound, as Floor does at a whole number. So the model is
run again with each node's result disturbed by some units in the last place, and an output element
may differ by as much as it moves then.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from differential.draft import open_session

# Trials by the share of the error that they apply. Weak ones come near a pole that strong ones jump
# over, as when a divisor is all rounding error.
TRIALS = {1: 40, 1e-1: 10, 1e-2: 10, 1e-3: 10}
ERROR = 2e-6
# These move elements, or round in the one way that IEEE 754 allows.
EXACT = {"Abs", "Ceil", "Clip", "Concat", "Dropout", "Expand", "Flatten", "Floor", "Gather"}
EXACT |= {"GlobalMaxPool", "Identity", "Max", "MaxPool", "Min", "Neg", "Pad", "ReduceMax"}
EXACT |= {"ReduceMin", "Relu", "Reshape", "Round", "Sign", "Slice", "Split", "Squeeze", "Tile"}
EXACT |= {"Transpose", "Unsqueeze", "Where", "ThresholdedRelu", "Cast"}
# The error of these is relative to each result. That of the others is relative to a whole tensor.
RELATIVE = {"Add", "Sub", "Sum", "Mul", "Div", "Sqrt", "Reciprocal", "Pow", "DequantizeLinear"}
RELATIVE |= {"Exp", "LeakyRelu", "PRelu", "ReduceProd"}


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
                scale = f"{name}/scale"
                inputs = (largest(values[x]) for x in node.input[:1] if x in values)
                size = max([largest(data), min(1, *inputs, 1)])
                graph.initializer.append(numpy_helper.from_array(np.float32(size), scale))
            moved = add(
                "Add", [exact, add("Mul", [noise, scale], f"{name}/error")], f"{name}/moved"
            )
            kept = add(
                "Where", [add("IsNaN", [moved], f"{name}/nan"), exact, moved], f"{name}/kept"
            )
            add("Cast", [kept], name, to=helper.np_dtype_to_tensor_dtype(data.dtype))
    return result


def spreads(model, feeds, expected):
    """For each output, how far each element moves. Infinite where it may be anything."""
    values = all_values(model, feeds)
    result = [np.zeros(output.shape) for output in expected]
    for share, count in TRIALS.items():
        session = open_session(disturbed(model, values, share), optimize=False)
        for _ in range(count):
            outputs = session.run(None, feeds)
            for spread, moved, output in zip(result, outputs, expected, strict=True):
                np.maximum(spread, distance(moved, output), out=spread)
    return result


def distance(a, b):
    a, b = a.astype(float), b.astype(float)
    with np.errstate(invalid="ignore"):
        apart = np.nan_to_num(np.abs(a - b), nan=np.inf)
    return np.where((a == b) | np.isnan(a) & np.isnan(b), 0, apart)
