"""A run computes only what its outputs need, and needs only the inputs that those read."""

import json
from pathlib import Path

import numpy as np
import pytest

import tenon
from harness import PROVIDERS, assert_close, build, noise, operators, session

FEEDS = {"x": noise(4, 8), "z": noise(4, 8, seed=1)}
WEIGHTS = {"small": noise(8, 2), "large": noise(8, 64), "square": noise(8, 8)}
X, Z = FEEDS.values()
# In each model, the output `cheap` needs neither the input z nor any Tanh.
MODELS = {
    "apart": ("cheap = Neg(x) y = Tanh(z)", -X),
    "a shared start": ("cheap = Neg(x) s = Add(cheap, z) y = Tanh(s)", -X),
    "the last reader is skipped": ("n = Neg(x) cheap = Abs(n) s = Add(n, z) y = Tanh(s)", abs(X)),
    "a product's input": (
        "p = MatMul(x, large) q = MatMul(z, large) s = Add(p, q) y = Tanh(s)"
        " cheap = MatMul(x, small)",
        X @ WEIGHTS["small"],
    ),
    "a size that both measure": (
        "t = Tanh(x) first = Shape <end = 1> (t) y = Expand(z, first)"
        " again = Shape <end = 1> (x) cheap = Cast <to = 1> (again)",
        np.float32([4]),
    ),
    "read by a branch": (
        "n = Neg(x) t = Tanh(z) m = ReduceMax <keepdims = 0> (x) c = Cast <to = 9> (m)"
        " cheap = If(c) <then_branch = a () => (float[] p) { p = Abs(n) },"
        " else_branch = b () => (float[] q) { q = Neg(n) }> y = Neg(t)",
        abs(X),
    ),
    "an input itself": ("cheap = Identity(x) y = Tanh(z)", X),
}


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("case", MODELS)
def test_a_run_skips_the_nodes_and_inputs_of_other_outputs(case, provider, tmp_path):
    nodes, expected = MODELS[case]
    model = build(nodes, FEEDS, WEIGHTS, outputs=["y", "cheap"], free=True)
    options = tenon.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    runner = tenon.InferenceSession(model.SerializeToString(), options, [provider])
    assert_close(runner.run(["cheap"], {"x": X})[0], expected)
    events = json.loads(Path(runner.end_profiling()).read_text())
    assert "Tanh" not in json.dumps(events)
    with pytest.raises(tenon.Error, match='no value is given for the input "z"'):
        runner.run(None, {"x": X})


def test_requests_may_alternate():
    model = build("n = Neg(x) a = Abs(n) b = Add(n, z) c = Mul(b, b)", FEEDS, outputs="abc")
    expected = {"a": abs(X), "b": Z - X, "c": (Z - X) ** 2}
    runner = session(model)
    for names in "a", "c", "abc", "a", "ba", "b", "cba":
        feeds = {"x": X} if names == "a" else FEEDS
        for name, actual in zip(names, runner.run(list(names), feeds), strict=True):
            assert_close(actual, expected[name])


def test_an_input_that_is_not_needed_is_still_checked():
    runner = session(build(MODELS["apart"][0], FEEDS, outputs=["y", "cheap"]))
    with pytest.raises(tenon.Error, match='"z" should be float32'):
        runner.run(["cheap"], {"x": X, "z": Z.astype(np.float64)})


def test_products_of_one_input_merge_only_if_an_output_needs_them_all():
    nodes = "a = MatMul(x, square) b = MatMul(x, square) y = Mul(a, b)"
    assert "lowered.MatMuls" in operators(build(nodes, FEEDS, WEIGHTS, outputs="ay"))
    assert "lowered.MatMuls" not in operators(build(nodes, FEEDS, WEIGHTS, outputs="ab"))


def test_shapes_follow_the_data_of_shape_inputs_from_run_to_run():
    feeds = {"x": noise(24), "to": np.int64([2, -1])}
    runner = session(build("r = Reshape(x, to) y = Transpose(r)", feeds, free=True))
    for size, rows in (24, 2), (24, 2), (24, 3), (12, 3), (12, 3), (24, 2):
        x = noise(size)
        (y,) = runner.run(None, {"x": x, "to": np.int64([rows, -1])})
        np.testing.assert_array_equal(y, x.reshape(rows, -1).T, strict=True)
