"""Writes what the tests need of the installed ONNX into a folder.

node/            its node cases, in the layout of `tenon verify`. ONNX ships only their code.
reference/       more cases, whose outputs are those of its reference implementation
tolerances.json  the relative and absolute tolerance of each case, as ONNX's own runner has them
schemas.json     each version of each operator
"""

import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator


class Case(NamedTuple):
    name: str
    model: Any
    data_sets: Any  # Pairs of inputs and outputs.
    rtol: float = 0
    atol: float = 0


def node_cases() -> Iterator[Case]:
    # mypy sees ONNX 1.22, where the name of an operator is still required.
    for case in collect_testcases():  # type: ignore[call-arg]
        yield Case(f"node/{case.name}", case.model, case.data_sets, case.rtol, case.atol)


def reference_case(name: str, op: str, inputs: list[Any], **attributes: Any) -> Case:
    feeds = {f"x{i}": value for i, value in enumerate(inputs)}
    node = helper.make_node(op, list(feeds), ["y"], **attributes)
    (y,) = ReferenceEvaluator(node).run(None, feeds)
    *sources, result = (
        helper.make_tensor_value_info(port, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for port, x in (feeds | {"y": y}).items()
    )
    model = helper.make_model(helper.make_graph([node], name, sources, [result]))
    return Case(f"reference/{name}", model, [(inputs, [y])])


def reference_cases() -> Iterator[Case]:
    """The node cases have only five formats of DequantizePacked, and no float6."""
    random = np.random.default_rng(0)
    for line in str(onnx.defs.get_schema("DequantizePacked").doc).splitlines():
        if line.startswith("| gguf:"):
            name, _, elements, size = line.replace("|", " ").split()
            blocks = random.integers(0, 256, 256 * int(size), np.uint8)
            shape = [128, 2 * int(elements)]
            yield reference_case(name[5:], "DequantizePacked", [blocks], format=name, shape=shape)

    for radix, group_size in (2, 1), (8, 1), (256, 1), (3, 5), (7, 22), (256, 7):
        for word in "UINT8", "UINT32":
            name = f"{radix}_{group_size}_{word}"
            packing = {"radix": radix, "group_size": group_size, "axis": 1}
            codes = random.integers(0, radix, (2, 47, 3), np.uint8)
            output_type = getattr(onnx.TensorProto, word)
            case = reference_case(
                f"pack_{name}", "Pack", [codes], output_type=output_type, **packing
            )
            yield case
            words = case.data_sets[0][1][0]
            yield reference_case(f"unpack_{name}", "Unpack", [words, np.array(47)], **packing)

    numbers = np.array([*np.arange(-32, 32, 1 / 32), np.inf, -np.inf, -0.0], np.float32)
    for name in "FLOAT6E2M3", "FLOAT6E3M2":
        to = getattr(onnx.TensorProto, name)
        codes = (np.arange(67, dtype=np.uint8) % 64).view(helper.tensor_dtype_to_np_dtype(to))
        scale = np.array(0.5, np.float32)
        yield reference_case(f"cast_to_{name}", "Cast", [numbers], to=to)
        yield reference_case(f"cast_from_{name}", "Cast", [codes], to=onnx.TensorProto.FLOAT)
        yield reference_case(
            f"quantize_{name}", "QuantizeLinear", [numbers, scale], output_dtype=to
        )
        yield reference_case(f"dequantize_{name}", "DequantizeLinear", [codes, scale])


def serialize(value: Any, port: onnx.ValueInfoProto) -> bytes:
    if isinstance(value, onnx.TensorProto):
        return bytes(value.SerializeToString())
    converters: dict[str, Any] = {
        "tensor_type": numpy_helper.from_array,
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
        "map_type": numpy_helper.from_dict,
    }
    return bytes(converters[port.type.WhichOneof("value")](value, port.name).SerializeToString())


def write_case(case: Case, folder: Path) -> None:
    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir(parents=True, exist_ok=True)
        for kind, values, ports in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for i, value in enumerate(values):
                (data / f"{kind}_{i}.pb").write_bytes(serialize(value, ports[i]))
    onnx.save(case.model, folder / "model.onnx")


def tolerance_of(case: Case) -> tuple[float, float]:
    types = {port.type.tensor_type.elem_type for port in case.model.graph.output}
    return max(case.rtol, 2**-6) if types == {onnx.TensorProto.BFLOAT16} else case.rtol, case.atol


def default_of(attribute: onnx.defs.OpSchema.Attribute) -> int | float | str | None:
    """The attribute's default, if that is one number or one string."""
    value = attribute.default_value
    scalars: dict[int, int | float | str] = {
        value.INT: value.i,
        value.FLOAT: value.f,
        value.STRING: value.s.decode(),
    }
    return scalars.get(value.type)


def describe(schema: onnx.defs.OpSchema) -> dict[str, Any]:
    return {
        "domain": schema.domain,
        "op": schema.name,
        "version": schema.since_version,
        "attributes": [[name, default_of(each)] for name, each in schema.attributes.items()],
        "inputs": [parameter.type_str for parameter in schema.inputs],
        "types": {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints},
    }


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", RuntimeWarning)  # Some cases overflow on purpose.
    tolerances = {}
    for case in (*node_cases(), *reference_cases()):
        write_case(case, folder / case.name)
        tolerances[case.name] = tolerance_of(case)
    (folder / "tolerances.json").write_text(json.dumps(tolerances))
    schemas = [describe(schema) for schema in onnx.defs.get_all_schemas_with_history()]
    (folder / "schemas.json").write_text(json.dumps(schemas))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
