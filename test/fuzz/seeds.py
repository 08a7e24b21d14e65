"""seeds.py FUZZER FOLDER writes the inputs that a fuzzer starts from."""

import io
import itertools
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from differential.graphs import generate

import tenon

MOST_BYTES = 8000


def npy():
    codes = "<f2", "<f4", ">f8", "i1", "<u2", ">i4", "<i8", "?", "<c8", ">c16", "<U2"
    shapes = (), (0,), (3,), (2, 3), (1, 2, 0, 2), (2, 1, 2, 2)
    for number, (code, shape, order) in enumerate(itertools.product(codes, shapes, "CF")):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, code, order), (1 + number % 3, 0))
        yield file.getvalue()


def config():
    types = '{"inputs": {"0": ["float", "int64_t"]}, "outputs": {"0": ["MLFloat16"]}}'
    for schema in onnx.defs.get_all_schemas():
        yield f"{schema.domain or 'ai.onnx'};{schema.since_version};{schema.name}\n".encode()
    for text in (
        f"ai.onnx;13,18;Cast{types},Pow{types}, Relu # Remark\r\n",
        "\ufeff!globally_allowed_types;float,int8_t\nai.onnx;17;Conv,MatMul;\n",
        "!no_ops_specified_means_all_ops_are_required\n",
        "com.microsoft;1;FusedConv,QLinearAdd,Attention\ncom.microsoft.nchwc;1;Conv\n",
        'ai.onnx;11;OneHot{"custom": [["float", "int64_t", "float"]]}\nexample;1;Own\n',
    ):
        yield text.encode()


def with_constants(model, feeds, first):
    """With the inputs from the given one on as initializers, which a fuzzer can change."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    del result.graph.input[:]
    for index, port in enumerate(model.graph.input):
        value = feeds.get(port.name)
        if index < first or value is None:
            result.graph.input.append(port)
        else:
            result.graph.initializer.append(value)
            result.graph.initializer[-1].name = port.name
    del result.graph.value_info[:]
    for port in result.graph.output:
        port.ClearField("type")
    return result


def with_free_sizes(model):
    for port in model.graph.input:
        for dim in port.type.tensor_type.shape.dim:
            dim.Clear()
    return model


def backend_cases():
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/*/*/model.onnx")):
        if "expanded" in path.parent.name or path.stat().st_size > MOST_BYTES:
            continue
        model = onnx.load(path)
        files = sorted(path.parent.glob("test_data_set_0/input_*.pb"))
        ports = zip(model.graph.input, files, strict=False)
        tensors = ((port, file) for port, file in ports if port.type.HasField("tensor_type"))
        yield model, {port.name: onnx.load_tensor(file) for port, file in tensors}


def recorded_cases():
    """What the other tests have opened, if TENON_TEST_MODELS told them where to keep it."""
    if folder := os.environ.get("TENON_TEST_MODELS"):
        yield from (path.read_bytes() for path in sorted(Path(folder).iterdir()))


def model():
    for number, (case, feeds) in enumerate(backend_cases()):
        yield with_constants(case, feeds, 1).SerializeToString()
        if number % 2 == 0:
            yield with_free_sizes(with_constants(case, feeds, 1 + number % 3)).SerializeToString()
    for seed in range(300):
        yield generate(seed).model.SerializeToString()
    yield from recorded_cases()


def plan():
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(150):
            tenon.compile(generate(seed).model.SerializeToString(), f"{folder}/plan.tenon")
            yield Path(folder, "plan.tenon").read_bytes()


FUZZERS = {"config": config, "model": model, "npy": npy, "plan": plan}


def write(fuzzer, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(FUZZERS[fuzzer]()):
        if len(seed) <= MOST_BYTES:
            (folder / f"seed_{number}").write_bytes(seed)


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
