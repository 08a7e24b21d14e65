"""Moves the last nodes of a graph into a Loop or an If, so that patterns straddle its border."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from differential.draft import declare, make_model


@dataclass
class Nesting:
    op: str
    types: dict[str, np.dtype]  # Of the values that are made inside.

    def apply(self, model):
        """A model that computes the same outputs. The Loop computes them twice."""
        graph = model.graph
        inner = [node for node in graph.node if node.output[0] in self.types]
        outer = [node for node in graph.node if node.output[0] not in self.types]
        made = [port.name for port in graph.output if port.name in self.types]
        if not made:
            return model
        inputs, constants = [*graph.input], [*graph.initializer]
        if self.op == "Loop":
            outer += self.loop(inner, made)
            constants += [numpy_helper.from_array(np.int64(n), f"count{n}") for n in (1, 2)]
        else:
            outer.append(self.branch(inner, made))
            # As the default of an input, the condition is not folded.
            inputs.append(declare("taken", np.True_))
            constants.append(numpy_helper.from_array(np.True_, "taken"))
        outputs = [f"{p.name}/outside" if p.name in made else p.name for p in graph.output]
        return make_model(outer, inputs, outputs, constants, model.opset_import[0].version)

    def ports(self, names, suffix=""):
        elements = (helper.np_dtype_to_tensor_dtype(self.types[name]) for name in names)
        return [
            helper.make_tensor_value_info(name + suffix, element, None)
            for name, element in zip(names, elements, strict=True)
        ]

    def loop(self, nodes, made):
        trip, goes_on = declare("trip", np.int64(0)), declare("goes_on", np.True_)
        still = helper.make_tensor_value_info("still", TensorProto.BOOL, [])
        nodes = [*nodes, helper.make_node("Identity", ["goes_on"], ["still"])]
        body = helper.make_graph(nodes, "body", [trip, goes_on], [still, *self.ports(made)])
        passes = [f"{name}/passes" for name in made]
        return [helper.make_node("Loop", ["count2", ""], passes, body=body)] + [
            helper.make_node("Gather", [f"{name}/passes", "count1"], [f"{name}/outside"])
            for name in made
        ]

    def branch(self, nodes, made):
        zeros = [numpy_helper.from_array(np.zeros((), self.types[name])) for name in made]
        others = [
            helper.make_node("Constant", [], [f"{name}/else"], value=zero)
            for name, zero in zip(made, zeros, strict=True)
        ]
        return helper.make_node(
            "If",
            ["taken"],
            [f"{name}/outside" for name in made],
            then_branch=helper.make_graph(nodes, "then", [], self.ports(made)),
            else_branch=helper.make_graph(others, "else", [], self.ports(made, "/else")),
        )
