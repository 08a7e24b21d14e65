"""Each rewrite, and its near misses: which operators remain, and that the results stand."""

import math

import numpy as np
import pytest

from harness import build, check, noise, operators, steps

CONSTANTS = {
    "half": 0.5,
    "one": 1.0,
    "two": 2.0,
    "three": 3.0,
    "root2": math.sqrt(2),
    "cubic": 0.044715,
    "slope": math.sqrt(2 / math.pi),
    "epsilon": 1e-3,
    "deep_half": np.full((1, 1, 1, 1), 0.5, np.float32),
    "scale": noise(4),
    "bias": noise(4, seed=1),
    "column": noise(3, 1),
    "last": [-1],
    "middle": [1],
    "zero": 0,
    "first": [0],
    "twelve": [12],
    "yes": True,
}
ERF = "d = Div(x, root2) e = Erf(d) g = Add(e, one)"


def layer_norm(axes="last", scale="scale"):
    return f"""m = ReduceMean(x, {axes}) c = Sub(x, m) p = Pow(c, two) v = ReduceMean(p, {axes})
        w = Add(v, epsilon) d = Sqrt(w) n = Div(c, d) s = Mul(n, {scale})"""


# Nodes, and the operators that should remain. None: the same as without the optimizer.
CASES = {
    "gelu": (f"{ERF} h = Mul(x, g) y = Mul(h, half)", ["Gelu"]),
    "gelu, halved first": (f"{ERF} h = Mul(half, x) y = Mul(g, h)", ["Gelu"]),
    "gelu with another constant": (f"{ERF} h = Mul(x, g) y = Mul(h, two)", None),
    "gelu of another value": (f"{ERF} z = Neg(x) h = Mul(z, g) y = Mul(h, half)", None),
    "gelu that adds an axis": (f"{ERF} h = Mul(x, g) y = Mul(h, deep_half)", None),
    "gelu with a second reader": (f"{ERF} h = Mul(x, g) k = Mul(h, half) y = Sub(k, e)", None),
    "tanh gelu": (
        """c = Pow(x, three) d = Mul(c, cubic) e = Add(x, d) f = Mul(e, slope) t = Tanh(f)
        g = Add(t, one) h = Mul(x, half) y = Mul(h, g)""",
        ["Gelu"],
    ),
    "swish": ("s = Sigmoid(x) y = Mul(s, x)", ["Swish"]),
    "hard swish": ("s = HardSigmoid <alpha = 0.16666667> (x) y = Mul(x, s)", ["HardSwish"]),
    "another hard gate": ("s = HardSigmoid(x) y = Mul(x, s)", None),
    "layer norm": (f"{layer_norm()} y = Add(s, bias)", ["LayerNormalization"]),
    "layer norm without bias": (f"{layer_norm()} y = Neg(s)", ["LayerNormalization", "Neg"]),
    "norm of a middle axis": (f"{layer_norm(axes='middle')} y = Add(s, bias)", None),
    "norm scaled by rows": (f"{layer_norm(scale='column')} y = Add(s, bias)", None),
    "layer norm and its input": (
        f"{layer_norm()} t = Add(s, bias) y = Sub(t, x)",
        ["LayerNormalization", "Sub"],
    ),
    "no-ops": (
        """a = Identity(x) b = Cast <to = 1> (a) c = Dropout(b)
        d = Transpose <perm = [0, 1, 2]> (c) y = Neg(d)""",
        ["Neg"],
    ),
    "lossy casts": ("a = Cast <to = 6> (x) b = Cast <to = 10> (a) y = Cast <to = 1> (b)", None),
    "transposes": (
        "a = Transpose <perm = [1, 2, 0]> (x) y = Transpose <perm = [0, 2, 1]> (a)",
        ["Transpose"],
    ),
    "transposes that cancel": ("a = Transpose(x) b = Transpose(a) y = Neg(b)", ["Neg"]),
    "constants": ("a = Add(scale, bias) b = Sqrt(two) c = Mul(a, b) y = Sub(x, c)", ["Sub"]),
    "shape arithmetic": (
        """s = Shape(x) n = Gather(s, zero) u = Unsqueeze(n, first)
        t = Concat <axis = 0> (u, twelve) y = Reshape(x, t)""",
        ["Reshape"],
    ),
    "a dimension that moves": (
        "n = Shape <end = 1> (x) t = Concat <axis = 0> (twelve, n) y = Reshape(x, t)",
        None,
    ),
    "constant condition": (
        """y = If(yes) <then_branch = a () => (float[?, 3, 4] t) { t = Neg(x) },
        else_branch = b () => (float[?, 3, 4] e) { e = Abs(x) }>""",
        ["Neg"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_rewrite(case):
    nodes, expected = CASES[case]
    model = build(nodes, {"x": noise(2, 3, 4)}, CONSTANTS)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    found = [step["op"] for step in steps(model) if not step["op"].endswith("Chain")]
    assert sorted(found) == sorted(expected or operators(model, "--no-optimize"))
    for batch in (1, 5):
        check(model, {"x": 3 * noise(batch, 3, 4)})


def test_equal_dimension_names_prove_nothing():
    feeds = {"a": noise(1), "b": noise(3)}
    model = build("s = Shape(b) y = Expand(a, s)", feeds)
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "n"
    check(model, feeds, [np.repeat(feeds["a"], 3)])


def test_chained_reshapes_keep_allowzero():
    feeds = {"x": noise(0, 6)}
    nodes = "a = Reshape(x, s) y = Reshape <allowzero = 1> (a, t)"
    check(build(nodes, feeds, {"s": [0, 2, 3], "t": [3, 0]}), feeds, [noise(3, 0)])


@pytest.mark.parametrize(
    ("shape", "rest", "expected"),
    [((6, 4), [4], [6, 4]), ((6, 4), [-1], [6, 4]), ((5, 0), [-1], [5, 0])],
)
def test_a_computed_size_of_zero_copies_that_of_the_input(shape, rest, expected):
    feeds = {"x": noise(*shape), "z": noise(0)}
    nodes = "n = Shape(z) t = Concat <axis = 0> (n, rest) r = Reshape(x, t) y = Shape(r)"
    check(build(nodes, feeds, {"rest": rest}, free=True), feeds, [np.int64(expected)])


def test_a_size_of_zero_that_moves_copies_that_of_the_input():
    feeds = {"x": noise(5, 0)}
    nodes = """n = Shape <start = 1> (x) t = Concat <axis = 0> (n, rest) r = Reshape(x, t)
        s = Shape <end = 1> (r) y = Sub(s, n)"""
    check(build(nodes, feeds, {"rest": [-1]}, free=True), feeds, [np.int64([5])])


def test_a_cast_through_float16_loses_both_ends_of_the_range():
    feeds = {"x": np.float32([1e-9, 1e6, -1e6, 2049])}
    model = build("h = Cast <to = 10> (x) y = Cast <to = 1> (h)", feeds)
    check(model, feeds, [np.float32([0, np.inf, -np.inf, 2048])], tolerance=0)


@pytest.mark.parametrize("columns", [4, 7])
@pytest.mark.parametrize(("operand", "product"), [("a", "MatMul(t, b)"), ("b", "MatMul(a, t)")])
def test_a_transpose_that_moves_nothing_leaves_a_product_alone(operand, product, columns):
    feeds = {"a": noise(4, columns), "b": noise(columns, 4, seed=1)}
    model = build(f"t = Transpose <perm = [0, 1]> ({operand}) y = {product}", feeds)
    check(model, feeds, [feeds["a"] @ feeds["b"]])


def test_a_dequantized_constant_keeps_its_sign_through_a_reshape():
    feeds = {"x": np.zeros((2, 2), np.float32)}
    constants = {"q": np.int8([-128, -1, 0, 127]), "s": 0.5, "shape": [2, 2]}
    model = build(
        "d = DequantizeLinear(q, s) r = Reshape(d, shape) y = Add(x, r)", feeds, constants
    )
    check(model, feeds, [np.float32([[-64, -0.5], [0, 63.5]])], tolerance=0)


def test_layer_norm_of_a_residual_sum_takes_a_scale_of_full_rank():
    feeds = {"x": noise(2, 3, 8), "r": noise(2, 3, 8, seed=1)}
    constants = {"scale": noise(1, 1, 8), "bias": noise(8)}
    check(build("s = Add(x, r) y = LayerNormalization(s, scale, bias)", feeds, constants), feeds)


def test_a_huge_constant_is_not_folded():
    model = build("c = ConstantOfShape(s) y = Add(x, c)", {"x": noise(1)}, {"s": [1 << 34]})
    assert operators(model) == ["ConstantOfShape", "Add"]
