"""From a seed to a valid model, with several sets of inputs."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from differential.draft import Draft, MisfitError, declare, is_tame, make_model
from differential.extremes import extreme_feeds
from differential.fusions import PATTERNS
from differential.nesting import Nesting
from differential.nodes import NODES

BLOCKS = PATTERNS | NODES


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list[dict[str, np.ndarray]]  # The first fits the model. The others may not.
    nesting: Nesting | None = None

    def for_rivals(self):
        """The reference keeps the flat graph, where it can disturb each node's result."""
        return self.nesting.apply(self.model) if self.nesting else self.model


def reads(node):
    """Also what its graphs read."""
    inner = (inner for attribute in node.attribute for inner in attribute.g.node)
    return {*node.input, *(name for each in inner for name in reads(each))}


def needed(nodes, outputs):
    """The nodes that the outputs depend on, and all that those read."""
    names, kept = set(outputs), []
    for node in reversed(nodes):
        if names.intersection(node.output):
            kept.insert(0, node)
            names |= reads(node)
    return kept, names


def add_block(d):
    """Returns its result, or None and leaves the draft as it was."""
    lists = d.nodes, d.inputs, d.constants, d.results, d.exposed
    marks = [len(items) for items in lists]
    try:
        result = d.choices(list(BLOCKS), BLOCKS.values())[0](d)
        if is_tame(result.data) and not any(np.isnan(v.data).any() for v in d.exposed):
            return result
    except MisfitError:
        pass
    for items, mark in zip(lists, marks, strict=True):
        del items[mark:]
    return None


def other_feeds(d, inputs, elastic):
    """New numbers, with another size wherever an input has the elastic one."""
    size = d.choice([0, 1, 1, 2, elastic + 1, 2 * abs(elastic), 19])
    feeds = {}
    for value in inputs:
        own = 1 if d.chance(0.05) else size
        shape = [own if dim == elastic else dim for dim in value.shape]
        data = d.numbers.permutation(value.data.ravel()) if value.data.dtype.kind == "f" else None
        feeds[value.name] = value.data if data is None else np.resize(data, shape)
    return feeds


def generate(seed):
    d = Draft(seed)
    ends, wanted = [], d.randint(1, 5)
    while len(ends) < wanted:
        if result := add_block(d):
            ends.append(result)
    read = {name for node in d.nodes for name in reads(node)}
    loose = [v for v in d.results if v.name not in read and is_tame(v.data)]
    outputs = list(dict.fromkeys(v.name for v in [ends[-1], *loose, *d.exposed]))
    nodes, names = needed(d.nodes, outputs)
    inputs = [v for v in d.inputs if v.name in names]
    sizes = [dim for v in inputs if v.data.dtype.kind == "f" for dim in v.shape[:-1]]
    freedom = d.choice(["none", "one", "one", "all"])
    elastic = d.choice(sizes) if sizes and freedom != "none" else -1

    def port(value):
        shape = [None if freedom == "all" else "n" if n == elastic else n for n in value.shape]
        return declare(value.name, value.data, shape if value.data.dtype.kind == "f" else None)

    constants = [numpy_helper.from_array(v.data, v.name) for v in d.constants if v.name in names]
    model = make_model(nodes, list(map(port, inputs)), outputs, constants, d.opset)
    first = {value.name: value.data for value in inputs}
    others = [other_feeds(d, inputs, elastic) for _ in range(2)]
    feeds = [first, others[0], extreme_feeds(d, first), extreme_feeds(d, first), others[1]]
    inside = {name for node in nodes[d.randrange(len(nodes)) :] for name in node.output}
    types = {v.name: v.data.dtype for v in d.results if v.name in inside}
    return Case(model, feeds, Nesting(d.choice(["If", "Loop"]), types) if d.chance(0.25) else None)
