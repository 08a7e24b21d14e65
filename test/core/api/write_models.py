"""Writes the models of the C++ tests into a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx

HEADER = '<ir_version: 10, opset_import: ["" : 18, "test" : 1, "local" : 1],'
HEADER += ' producer_name: "tests">'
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
    # Between them, these two go through most of what a load and a run can do.
    "network": """(float[n, 8, h, w] x) => (float[n, p, 16] y, float[n, 16] z)
        <int64[3] flat = {0, 16, -1}, int64[4] heads = {0, 0, 2, 8}, int64[3] rows = {0, 0, 16}> {
        a = Conv <pads = [1, 1, 1, 1]> (x, filter) b = BatchNormalization(a, s, s, s, s) r = Relu(b)
        m = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
        g = GlobalAveragePool(m) z = Flatten(g)
        f = Reshape(m, flat) t = Transpose <perm = [0, 2, 1]> (f)
        l = LayerNormalization(t, s) e = MatMul(l, matrix) u = Add(e, s) v = Reshape(u, heads)
        q = Transpose <perm = [0, 2, 1, 3]> (v) k = Transpose <perm = [0, 2, 3, 1]> (v)
        scores = MatMul(q, k) weights = Softmax(scores) o = MatMul(weights, q)
        back = Transpose <perm = [0, 2, 1, 3]> (o) joined = Reshape(back, rows)
        y = Add(joined, t) }""",
    "control": """(float[n, 8, h, w] x) => (float[2, n, 8, h, w] y, string[m] z)
        <int64 trips = {2}, int64 last = {-1}> {
        state, passes = Loop(trips, , x) <body = b (int64 i, bool c, float[] v)
            => (bool d, float[] next, float[] seen) { d = Identity(c) next = local.Half(v)
            seen = If(c) <then_branch = t () => (float[] p) { p = Neg(next) },
                          else_branch = e () => (float[] q) { q = Abs(next) }> }>
        list = SplitToSequence(passes) one = SequenceAt(list, last) y = Concat <axis = 0> (one, one)
        found = NonZero(state) count = Shape(found) z = Cast <to = 8> (count) }
        <domain: "local", opset_import: ["" : 18]> Half(a) => (b) {
            two = Constant <value_float = 2.0> () b = Div(a, two) }""",
}
RANDOM = np.random.default_rng(0)
WEIGHTS = {"filter": (16, 8, 3, 3), "matrix": (16, 16), "s": (16,)}

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for name, graph in GRAPHS.items():
    model = onnx.parser.parse_model(f"{HEADER} {name} {graph}")
    for weights, shape in WEIGHTS.items() if name == "network" else ():
        data = RANDOM.uniform(0.1 if weights == "s" else -0.3, 0.3, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(data, weights))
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
