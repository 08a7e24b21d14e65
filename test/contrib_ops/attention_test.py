"""Attention as exporters write it: that it fuses, and that the fused kernel is right."""

import numpy as np
import pytest

from harness import ISAS, build, check, noise, operators

HEADS = "qt = Transpose <perm = [0, 2, 1, 3]> (q) vt = Transpose <perm = [0, 2, 1, 3]> (v)"
KEYS = "kt = Transpose <perm = [0, 2, 3, 1]> (k)"
TAIL = "p = Softmax <axis = -1> (s) o = MatMul(p, vt) y = Transpose <perm = [0, 2, 1, 3]> (o)"
FORMS = {
    "scaled scores": f"{KEYS} a = MatMul(qt, kt) b = Div(a, three) s = Add(b, mask)",
    "scaled operands": f"""{KEYS} a = Mul(qt, half) b = Mul(half, kt)
        c = MatMul(a, b) s = Add(mask, c)""",
    "keys transposed by reshaping": """
        h = Transpose <perm = [0, 2, 1, 3]> (k)
        outer = Shape <end = 2> (h) rows = Shape <start = 2, end = 3> (h)
        depth = Shape <start = 3> (h)
        flat = Concat <axis = 0> (free, rows, depth) f = Reshape(h, flat)
        t = Transpose <perm = [0, 2, 1]> (f)
        whole = Concat <axis = 0> (outer, depth, rows) kt = Reshape(t, whole)
        a = MatMul(qt, kt) s = Add(a, mask)""",
}
CONSTANTS = {"three": 3.0, "half": 0.5, "free": [-1]}


def inputs(batch=2, heads=3, queries=5, keys=7, depth=4, mask=None):
    return {
        "q": noise(batch, queries, heads, depth, seed=1),
        "k": noise(batch, keys, heads, depth, seed=2),
        "v": noise(batch, keys, heads, depth + 1, seed=3),
        "mask": noise(*(mask or (batch, 1, 1, keys))),
    }


@pytest.mark.parametrize("form", FORMS)
def test_each_form_becomes_one_node(form):
    model = build(f"{HEADS} {FORMS[form]} {TAIL}", inputs(), CONSTANTS, free=True)
    # With free heads, the Reshapes stay, since a size of zero would change their meaning.
    assert operators(model)[-1] == "FusedAttention"
    assert len(operators(model)) == 1 or "Reshape" in FORMS[form]
    check(model, inputs())
    for axis, size in (2, 3), (3, 4):
        model.graph.input[1].type.tensor_type.shape.dim[axis].dim_value = size
    assert operators(model) == ["FusedAttention"]
    check(model, inputs())


SIZES = {
    "ragged": inputs(1, 2, 101, 67, 33),
    "one query": inputs(1, 12, 1, 130, 64),
    "one long head": inputs(1, 1, 200, 900, 8),
    "full mask": inputs(mask=(2, 3, 5, 7)),
    "mask of rank 2": inputs(mask=(5, 7)),
    "mask along queries": inputs(mask=(5, 1)),
    "mask widens the batch": inputs(batch=1, mask=(4, 1, 1, 7)),
    "mask widens the queries": inputs(queries=1, mask=(6, 7)),
    "shared keys": inputs() | {"k": noise(2, 7, 1, 4), "v": noise(1, 7, 1, 5)},
    "masked out": inputs() | {"mask": np.float32([0, -np.inf, 0, 0, -3e38, 0, -np.inf])},
    "no queries": inputs(queries=0),
}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("size", SIZES)
def test_fused_kernel(size, isa):
    feeds = SIZES[size]
    model = build(f"{HEADS} {FORMS['scaled scores']} {TAIL}", feeds, CONSTANTS, free=True)
    assert operators(model) == ["FusedAttention"]
    check(model, feeds, isa=isa)


def test_without_transposes_or_mask():
    feeds = {"q": noise(2, 3, 5, 4), "k": noise(2, 3, 4, 70), "v": noise(2, 3, 70, 6)}
    model = build("s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v)", feeds)
    assert operators(model) == ["FusedAttention"]
    check(model, feeds)


@pytest.mark.parametrize(
    ("tail", "outputs"), [(TAIL, ["y", "p"]), (TAIL.replace("axis = -1", "axis = 2"), ["y"])]
)
def test_near_misses_stay_apart(tail, outputs):
    model = build(f"{HEADS} {FORMS['scaled scores']} {tail}", inputs(), CONSTANTS, outputs)
    assert "FusedAttention" not in operators(model)
    check(model, inputs())


def spelled_out(q, k, v, mask):
    scores = q @ k.swapaxes(2, 3) + mask
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return weights / weights.sum(3, keepdims=True) @ v


HIDING = {
    "fused": """t = Transpose <perm = [0, 1, 3, 2]> (k) a = MatMul(q, t)
        s = Add(a, mask) p = Softmax(s) y = MatMul(p, v)""",
    "masked": "y = Attention <scale = 1.0> (q, k, v, mask)",
    "causal": "y = Attention <scale = 1.0, is_causal = 1> (q, k, v)",
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("queries", [1, 60])
@pytest.mark.parametrize("outlier", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("form", HIDING)
def test_a_hidden_key_or_value_passes_on_what_the_formula_does(form, outlier, queries):
    q, k, v = noise(1, 3, queries, 8), noise(1, 3, 100, 8), noise(1, 3, 100, 8, seed=1)
    q[..., 5] = np.where(np.arange(queries) % 2, -2, 2)
    k[0, 0, 99, 5] = v[0, 1, 99, 5] = outlier
    mask = np.float32(np.where(np.tri(queries, 100), 0, -np.inf))
    feeds = {"q": q, "k": k, "v": v, "mask": mask}
    expected = spelled_out(**feeds)
    assert np.isnan(expected[0, 0, 0]).all()
    assert np.isfinite(expected[0, 2]).all()
    check(build(HIDING[form], feeds, opset=23), feeds, [expected])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_causality_does_not_hide_a_nan_in_the_mask():
    x, mask = noise(1, 1, 5, 4), np.zeros((5, 5), np.float32)
    mask[1, 4] = np.nan
    feeds = {"x": x, "mask": mask}
    model = build("y = Attention <scale = 1.0, is_causal = 1> (x, x, x, mask)", feeds, opset=23)
    check(model, feeds, [spelled_out(x, x, x, mask + np.where(np.tri(5), 0, -np.inf))])


@pytest.mark.parametrize("queries", [1, 60])
@pytest.mark.parametrize("outputs", ["y", "y, , , scores"])
def test_the_rest_of_a_cache_may_hold_anything(outputs, queries):
    q, cache = noise(1, 2, queries, 8), noise(1, 2, 100, 8)
    expected = spelled_out(q, cache[:, :, :70], cache[:, :, :70], 0)
    cache[:, :, 70:] = np.nan
    feeds = {"q": q, "cache": cache, "length": np.int64([70])}
    nodes = f"{outputs} = Attention <scale = 1.0> (q, cache, cache, , , , length)"
    check(build(nodes, feeds, opset=24), feeds, [expected])
