"""What exporters spell out in a language model: RMS norm, rotary embedding and repeated heads."""

import itertools

import numpy as np
import pytest

import tenon
from harness import ISAS, build, check, noise, operators, session

CONSTANTS = {
    "one": 1.0,
    "two": 2.0,
    "nothing": 0.0,
    "epsilon": 1e-3,
    "scale": noise(6),
    "last": [-1],
    "zero": [0],
    "second": [2],
    "half": [3],
    "end": [1 << 40],
    "thrice": [3],
    "heads": [6],
    "third": 2,
}
ROOT = "p = Pow(x, two) m = ReduceMean(p, last) e = Add(m, epsilon) r = Sqrt(e)"


@pytest.mark.parametrize(
    "division",
    ["n = Div(x, r)", "i = Div(one, r) n = Mul(x, i)", "i = Reciprocal(r) n = Mul(i, x)"],
)
def test_rms_norm(division):
    feeds = {"x": noise(2, 5, 6)}
    model = build(f"{ROOT} {division} y = Mul(scale, n)", feeds, CONSTANTS)
    assert operators(model) == ["RMSNormalization"]
    check(model, feeds)


def test_another_numerator_is_no_rms_norm():
    feeds = {"x": noise(2, 5, 6)}
    model = build(f"{ROOT} i = Div(two, r) n = Mul(x, i) y = Mul(scale, n)", feeds, CONSTANTS)
    assert "RMSNormalization" not in operators(model)
    check(model, feeds)


def rotation(cut="half", order="n, a"):
    return f"""t = Transpose <perm = [0, 2, 1, 3]> (x)
        a = Slice(t, zero, {cut}, last) b = Slice(t, {cut}, end, last) n = Neg(b)
        h = Concat <axis = -1> ({order}) c = Mul(t, cos) s = Mul(h, sin) y = Add(c, s)"""


@pytest.mark.parametrize("table", [(2, 1, 5, 6), (5, 6), (6,), (2, 3, 5, 6)])
def test_rotary_embedding(table):
    feeds = {"x": noise(2, 5, 3, 6), "cos": noise(*table), "sin": noise(*table, seed=1)}
    model = build(rotation(), feeds, CONSTANTS)
    assert operators(model) == ["Rotate"]
    check(model, feeds)


@pytest.mark.parametrize("nodes", [rotation(cut="second"), rotation(order="a, n")])
def test_near_misses_of_rotary_embedding(nodes):
    feeds = {"x": noise(2, 5, 3, 6), "cos": noise(5, 6), "sin": noise(5, 6, seed=1)}
    model = build(nodes, feeds, CONSTANTS)
    assert "Rotate" not in operators(model)
    check(model, feeds)


def repeated(x):
    """As PyTorch writes it, with the sizes measured and -1 replaced in the target of Expand."""
    return f"""{x}b = Shape <end = 1> ({x}) {x}h = Shape <start = 1, end = 2> ({x})
        {x}t = Shape <start = 2> ({x}) {x}u = Unsqueeze({x}, second)
        {x}s = Concat <axis = 0> ({x}b, {x}h, thrice, {x}t)
        {x}n = Equal({x}s, last) {x}w = Where({x}n, zero, {x}s) {x}e = Expand({x}u, {x}w)
        {x}f = Concat <axis = 0> ({x}b, heads, {x}t) {x}r = Reshape({x}e, {x}f)"""


def attention(feeds, weights="p = Softmax(s)"):
    nodes = f"""{repeated("k")} {repeated("v")} t = Transpose <perm = [0, 1, 3, 2]> (kr)
        a = MatMul(q, t) s = Add(a, mask) {weights} y = MatMul(p, vr)"""
    model = build(nodes, feeds, CONSTANTS)
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[-2].dim_param = "tokens"
    return model


def causal(queries, keys):
    mask = np.triu(np.full((queries, keys), -np.inf, np.float32), keys - queries + 1)
    heads = {name: noise(2, 2, keys, 8, seed=ord(name)) for name in "kv"}
    return {"q": noise(2, 6, queries, 8), **heads, "mask": mask}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("queries", "keys"), [(1, 70), (3, 9), (150, 150)])
def test_repeated_heads_are_read_in_place(queries, keys, isa):
    feeds = causal(queries, keys)
    assert operators(attention(feeds)) == ["FusedAttention"]
    check(attention(feeds), feeds, isa=isa)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize(
    "weights", ["p = Softmax(s)", "w = Softmax(s) n = IsNaN(w) p = Where(n, nothing, w)"]
)
def test_a_query_that_sees_no_key(weights, queries):
    feeds = causal(queries, 40)
    feeds["mask"][0] = -np.inf
    assert operators(attention(feeds, weights)) == ["FusedAttention"]
    check(attention(feeds, weights), feeds)


def test_repeated_heads_without_attention():
    feeds = {"k": noise(2, 2, 5, 4)}
    model = build(f"{repeated('k')} y = Neg(kr)", feeds, CONSTANTS)
    assert operators(model) == ["Gather", "Neg"]
    check(model, feeds)


def with_free_batch_and_length(model):
    for port in model.graph.input:
        for axis in 0, 3 if port.name == "mask" else 2:
            port.type.tensor_type.shape.dim[axis].dim_param = "free"
    return model


def test_attention_is_fused_when_the_mask_is_cut_to_the_repeated_keys():
    feeds = causal(3, 9) | {"mask": noise(2, 1, 3, 12)}
    nodes = f"""{repeated("k")} {repeated("v")} t = Transpose <perm = [0, 1, 3, 2]> (kr)
        sizes = Shape(kr) length = Gather(sizes, third) ends = Unsqueeze(length, zero)
        cut = Slice(mask, zero, ends, last)
        a = MatMul(q, t) s = Add(a, cut) p = Softmax(s) y = MatMul(p, vr)"""
    model = with_free_batch_and_length(build(nodes, feeds, CONSTANTS))
    assert set(operators(model)) == {"Reshape", "Shape", "Slice", "FusedAttention"}
    check(model, feeds)


FOLDED_TRANSPOSE = """inner = Shape <start = 2> ({x}) flat = Concat <axis = 0> (last, inner)
    stack = Reshape({x}, flat) turned = Transpose <perm = [0, 2, 1]> (stack)
    outer = Shape <end = 2> ({x}) rows = Shape <start = 2, end = 3> ({x})
    columns = Shape <start = 3> ({x}) target = Concat <axis = 0> (outer, columns, rows)
    y = Reshape(turned, target)"""


@pytest.mark.parametrize(
    "nodes",
    [
        f"{repeated('k')} y = Neg(kr)",
        f"{repeated('k')} n = Shape(kr) l = Gather(n, second) y = Range(nil, l, unit)",
        FOLDED_TRANSPOSE.format(x="k"),
        f"{repeated('k')} {FOLDED_TRANSPOSE.format(x='kr')}",
    ],
    ids=["repeated heads", "their length", "folded transpose", "both"],
)
def test_sizes_of_zero_give_the_shapes_that_reshape_defines(nodes):
    full = (2, 2, 5, 4)
    compared = 0
    for free in itertools.product([False, True], repeat=4):
        model = build(nodes, {"k": noise(*full)}, CONSTANTS | {"nil": 0, "unit": 1})
        for dim in itertools.compress(model.graph.input[0].type.tensor_type.shape.dim, free):
            dim.dim_param = "free"
        plain, optimized = session(model, optimize=False), session(model)
        choices = ([size, 0][: 1 + is_free] for size, is_free in zip(full, free, strict=True))
        for shape in itertools.product(*choices):
            feeds = {"k": noise(*shape)}
            try:
                (expected,) = plain.run(None, feeds)
            except tenon.Error:
                continue
            compared += 0 in shape
            np.testing.assert_array_equal(optimized.run(None, feeds)[0], expected, strict=True)
    assert compared > 0


def test_a_size_is_measured_once():
    feeds = {"x": noise(2, 3), "one": noise(1)}
    nodes = "n = Neg(x) s = Shape(x) t = Shape(n) y = Expand(one, s) z = Expand(one, t)"
    model = build(nodes, feeds, outputs="yz", free=True)
    assert operators(model) == ["Shape", "Expand", "Expand"]
    check(model, feeds)
