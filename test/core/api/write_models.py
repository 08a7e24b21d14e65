"""Writes the models of the C++ tests into a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx

HEADER = '<ir_version: 10, opset_import: ["" : 18, "test" : 1], producer_name: "tests">'
GRAPHS = {
    "chain": """(float[n] x) => (float[n] y) <float[1] one = {1}> {
        a = Add(x, one) r = Relu(a) y = Mul(r, r) }""",
    "pair": """(float[n] a, float[n] b) => (float[n] c, float[n] d) {
        c = Identity(b) d = Identity(a) }""",
    "branch": """(float[2] x, bool c) => (float[2] y, float[2] z) { a = Neg(x)
        y = If(c) <then_branch = t () => (float[2] p) { p = Identity(a) },
                   else_branch = e () => (float[2] q) { q = Add(x, x) }>
        z = Mul(a, x) }""",
    "positive": "(float[n] x) => (float[m] y) { p = test.Positive(x) y = Neg(p) }",
    "view": "(float[2, 2] x) => (float[1, 4] y) { n = Neg(x) y = Flatten <axis = 0> (n) }",
}

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for name, graph in GRAPHS.items():
    model = onnx.parser.parse_model(f"{HEADER} {name} {graph}")
    onnx.helper.set_model_props(model, {"purpose": name})
    onnx.save(model, folder / f"{name}.onnx")

# Large enough to be borrowed, and in a folder of its own.
table = onnx.numpy_helper.from_array(np.arange(1 << 16, dtype=np.float32), "table")
model = onnx.parser.parse_model(
    f"{HEADER} g (int64[1] i) => (float[1] y) {{ y = Gather(table, i) }}"
)
model.graph.initializer.append(table)
(folder / "data").mkdir(exist_ok=True)
(folder / "data/table.bin").write_bytes(table.raw_data)
onnx.external_data_helper.set_external_data(model.graph.initializer[0], "table.bin")
model.graph.initializer[0].ClearField("raw_data")
(folder / "lookup.onnx").write_bytes(model.SerializeToString())
