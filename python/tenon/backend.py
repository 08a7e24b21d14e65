"""Tenon as an `onnx.backend`. This module needs the package onnx."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from tenon import Error, InferenceSession

__all__ = ["Backend", "BackendRep", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._outputs = base.namedtupledict("Outputs", [o.name for o in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Runs the model on a dict of inputs, a list in the model's order, or a single array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            ports = self._session.get_inputs() + self._session.get_overridable_initializers()
            if len(values) > len(ports):
                raise Error(f"{len(values)} inputs are given, but the model has {len(ports)}")
            inputs = {port.name: value for port, value in zip(ports, values, strict=False)}
        return self._outputs(*self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto | str | os.PathLike[str] | bytes,
        device: str = "CPU",
        **kwargs: Any,
    ) -> BackendRep:
        """Opens a session, to which `sess_options`, `providers` and `provider_options` go."""
        if not cls.supports_device(device):
            raise Error(f"the device must be CPU, not {device}")
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        options = map(kwargs.get, ("sess_options", "providers", "provider_options"))
        return BackendRep(InferenceSession(source, *options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs a single node. The keyword `opset_version` sets the version of its domain."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        graph = onnx.GraphProto(name="node", node=[node])
        for name, array in arrays.items():
            element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
        version = kwargs.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        opset = onnx.helper.make_opsetid(node.domain, version)
        model = onnx.helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(arrays)


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
