"""Makes a failing case smaller while it still fails."""

import onnx

import tenon
from differential.draft import declare, make_model
from differential.graphs import Case, needed
from differential.rounding import all_values


def rebuilt(case, nodes, outputs, new_inputs=None):
    """Without what the outputs do not need. `new_inputs` has their data for each set of inputs."""
    graph = case.model.graph
    nodes, names = needed(nodes, outputs)
    new_inputs = new_inputs or [{}] * len(case.feeds)
    ports = [*graph.input]
    for name, data in new_inputs[0].items():
        is_fixed = all(other[name].shape == data.shape for other in new_inputs)
        ports.append(declare(name, data, None if is_fixed else [None] * data.ndim))
    ports = [port for port in ports if port.name in names]
    constants = [tensor for tensor in graph.initializer if tensor.name in names]
    model = make_model(nodes, ports, outputs, constants, case.model.opset_import[0].version)
    feeds = [old | new for old, new in zip(case.feeds, new_inputs, strict=True)]
    feeds = [{name: x for name, x in each.items() if name in names} for each in feeds]
    return Case(model, feeds, case.nesting)


def smaller_cases(case):
    nodes = list(case.model.graph.node)
    outputs = [port.name for port in case.model.graph.output]
    if case.nesting:
        yield Case(case.model, case.feeds)
    for index in range(len(case.feeds) if len(case.feeds) > 1 else 0):
        yield Case(case.model, case.feeds[:index] + case.feeds[index + 1 :], case.nesting)
    for node in nodes:
        if len(outputs) > 1 or outputs[0] not in node.output:
            yield rebuilt(case, nodes, node.output[:1])
    for name in outputs if len(outputs) > 1 else []:
        yield rebuilt(case, nodes, [other for other in outputs if other != name])
    try:
        values = [all_values(case.model, feeds) for feeds in case.feeds]
    except tenon.Error:
        return
    for node in reversed(nodes):
        if not set(node.output) & set(outputs):
            results = [{name: each[name] for name in node.output} for each in values]
            yield rebuilt(case, [other for other in nodes if other is not node], outputs, results)


def shrink(case, fails):
    while smaller := next(filter(fails, smaller_cases(case)), None):
        case = smaller
    return case


def describe(case):
    """The graph as text, with long constants left out."""
    model = onnx.ModelProto()
    model.CopyFrom(case.for_rivals())
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) > 64:
            tensor.ClearField("raw_data")
    shapes = [{name: data.shape for name, data in feeds.items()} for feeds in case.feeds]
    return f"opset {model.opset_import[0].version} {onnx.printer.to_text(model.graph)} {shapes}"
