"""Writes the models of the tests of libonnxruntime.so into a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx

HEADER = """<ir_version: 10, opset_import: ["" : 20, "ai.onnx.ml" : 3, "com.microsoft" : 1,
    "test" : 1], producer_name: "maker", domain: "org.example",
    model_version: 7, doc_string: "größe">"""
GRAPHS = {
    "affine": """(float[batch, 2] x, float[2] shift) => (float[batch, 2] y, float[batch, 2] z)
        <float[2] scale = {2, 3}, float[2] shift = {10, 20}> {
        m = Mul(x, scale) y = Add(m, shift) z = Neg(x) }""",
    "texts": "(string[n] a) => (string[n] b) { b = StringConcat(a, a) }",
    "containers": """(seq(float[n]) list, map(int64, float) table, optional(float[2]) maybe)
        => (float[m] joined, seq(map(int64, float)) rows, optional(float[2]) same) {
        joined = ConcatFromSequence <axis = 0> (list)
        row = ai.onnx.ml.DictVectorizer <int64_vocabulary = [5, 7]> (table)
        rows = ai.onnx.ml.ZipMap <classlabels_int64s = [1, 2]> (row) same = Identity(maybe) }""",
    "endless": """(int64 n, float x) => (float y) { y = Loop(n, , x) <body = b
        (int64 i, bool c, float v) => (bool d, float z) { d = Identity(c) z = Neg(v) }> }""",
    "cached": """(float[1, 1, 8] q, float[1, 1, 4, 8] past_key, float[1, 1, 4, 8] past_value,
        int32[1] lengths, int32 total) => (float[1, 1, 8] y, float[1, 1, 4, 8] key,
        float[1, 1, 4, 8] value) { y, key, value = com.microsoft.GroupQueryAttention
        <num_heads = 1, kv_num_heads = 1> (q, q, q, past_key, past_value, lengths, total) }""",
    "custom": """(float[n] x, string[1] word) => (float[m] y, string[k] letters)
        <float[1] bias = {0.5}> {
        [repeat] r = test.Repeat <times = 2, gain = 3.0, label = "ab", picks = [4, 5],
            weights = [1.5],
            table = int32[2] {6, 7}> (x, bias)
        y = Neg(r) letters = test.Spell(word) }""",
    "unknown": "(float[2] x) => (float[2] y) { y = Relu <nonsense = 1> (x) }",
}

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for name, graph in GRAPHS.items():
    model = onnx.parser.parse_model(f"{HEADER} {name} {graph}")
    model.graph.doc_string = "inner"
    onnx.helper.set_model_props(model, {"purpose": name})
    if name == "affine":
        model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    onnx.save(model, folder / f"{name}.onnx")

# Its file of external data is missing.
model = onnx.parser.parse_model(f"{HEADER} g (float[2] x) => (float[2] y) {{ y = Add(x, w) }}")
model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(2, np.float32), "w"))
onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w.bin", 0, 8)
model.graph.initializer[0].ClearField("raw_data")
(folder / "external.onnx").write_bytes(model.SerializeToString())
