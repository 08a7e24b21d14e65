"""The fusions of a float32 graph also fire in a graph of 16-bit floats."""

import ml_dtypes
import numpy as np
import pytest

from harness import assert_close, build, noise, operators, session

NUMBERS = {"one": 1, "two": 2, "half": 0.5, "root": 2**0.5, "epsilon": 1e-3, "three": 3}
NUMBERS |= {"cubic": 0.044715, "slope": 0.79788456}
WEIGHTS = {"w": noise(16, 16) / 4, "v": noise(16, 16, seed=1) / 4, "scale": noise(16)}
SIZES = {"heads": [0, 0, 2, 8], "last": [-1], "zero": [0], "middle": [4], "end": [8], "second": [2]}
SIZES |= {"doubled": [1, 2, 2, 9, 8], "merged": [1, 4, 9, 8]}
HEADS = "m = MatMul(x, w) r = Reshape(m, heads) q = Transpose <perm = [0, 2, 1, 3]> (r)"
GRAPHS = {
    "attention": f"""{HEADS} k = Transpose <perm = [0, 2, 3, 1]> (r) s = MatMul(q, k)
        d = Div(s, root) p = Softmax(d) o = MatMul(p, q) y = Transpose <perm = [0, 2, 1, 3]> (o)""",
    "gelu": """m = MatMul(x, w) a = Add(m, scale) d = Div(a, root) e = Erf(d) g = Add(e, one)
        p = Mul(a, g) y = Mul(p, half)""",
    "tanh gelu": """c = Pow(x, three) d = Mul(c, cubic) s = Add(x, d) u = Mul(s, slope) t = Tanh(u)
        g = Add(t, one) h = Mul(x, half) y = Mul(h, g)""",
    "layer norm": """m = ReduceMean(x, last) c = Sub(x, m) p = Pow(c, two) a = ReduceMean(p, last)
        e = Add(a, epsilon) r = Sqrt(e) n = Div(c, r) s = Mul(n, scale) y = Add(s, scale)""",
    "rotation": f"""{HEADS} a = Slice(q, zero, middle, last) b = Slice(q, middle, end, last)
        n = Neg(b) h = Concat <axis = -1> (n, a) c = Mul(q, angles)
        s = Mul(h, angles) y = Add(c, s)""",
    "siblings": "a = MatMul(x, w) b = MatMul(x, v) g = Sigmoid(a) s = Mul(a, g) y = Mul(s, b)",
    "cache": f"""{HEADS} present = Concat <axis = 2> (past, q) u = Unsqueeze(present, second)
        e = Expand(u, doubled) values = Reshape(e, merged)
        k = Transpose <perm = [0, 1, 3, 2]> (values) wide = Concat <axis = 1> (q, q)
        s = MatMul(wide, k) p = Softmax(s) y = MatMul(p, values)""",
}


def model_of(name, dtype, through):
    """The numbers are first rounded to the type `through`."""
    feeds = {"x": noise(1, 5, 16), "past": noise(1, 2, 4, 8), "angles": noise(5, 8)}
    feeds = {key: value.astype(through).astype(dtype) for key, value in feeds.items()}
    constants = {key: np.float32(value).astype(dtype) for key, value in NUMBERS.items()}
    constants |= {key: WEIGHTS[key].astype(through).astype(dtype) for key in ("w", "v", "scale")}
    return build(GRAPHS[name], feeds, constants | SIZES), feeds


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-3), (ml_dtypes.bfloat16, 2e-2)])
def test_the_same_fusions_fire(name, dtype, tolerance):
    narrow, feeds = model_of(name, dtype, dtype)
    wide, wide_feeds = model_of(name, np.float32, dtype)
    assert [op for op in operators(narrow) if op != "Cast"] == operators(wide)
    actual = np.float32(session(narrow).run(None, feeds)[0])
    assert_close(actual, session(wide).run(None, wide_feeds)[0], tolerance)


def test_a_float32_graph_with_a_coarse_constant_is_no_gelu():
    feeds = {"x": noise(1, 5, 16)}
    constants = {key: np.float32(np.float16(value)) for key, value in NUMBERS.items()}
    model = build(GRAPHS["gelu"], feeds, constants | {key: WEIGHTS[key] for key in ("w", "scale")})
    assert "Erf" in operators(model)
