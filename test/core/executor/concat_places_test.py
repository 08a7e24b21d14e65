"""Producers write into their places in a Concat, whatever the shapes of the runs before were."""

import numpy as np
import pytest

import tenon
from harness import build, noise, session

N = 8192


def join(*parts):
    return np.concatenate(parts, 1)


# Each model reads a and b, and has the outputs y and z.
MODELS = {
    "a result": (
        "p = Neg(a) q = Abs(b) y = Concat <axis = 1> (p, q) z = Neg(b)",
        lambda a, b: (join(-a, abs(b)), -b),
    ),
    "a part that outlives a whole that is overwritten": (
        "p = Neg(a) q = Abs(b) c = Concat <axis = 1> (p, q) y = Abs(c) z = Neg(p)",
        lambda a, b: (abs(join(a, b)), a),
    ),
    "a part that is a result": (
        "z = Neg(a) q = Abs(b) y = Concat <axis = 1> (z, q, q)",
        lambda a, b: (join(-a, abs(b), abs(b)), -a),
    ),
    "a part of two": (
        "p = Neg(a) q = Abs(b) y = Concat <axis = 1> (p, q) z = Concat <axis = 1> (q, p)",
        lambda a, b: (join(-a, abs(b)), join(abs(b), -a)),
    ),
    "nested, and through views": (
        """p = Neg(a) q = Abs(b) v = Flatten(q) c = Concat <axis = 1> (p, v) w = Flatten(c)
        r = Abs(a) y = Concat <axis = 1> (r, w, p) z = Neg(q)""",
        lambda a, b: (join(abs(a), -a, abs(b), -a), -abs(b)),
    ),
    "nested with equal totals": (
        """p = Abs(a) q = Neg(b) r = Neg(a) s = Abs(b) c = Concat <axis = 1> (q, p, s, r)
        t = Relu(a) u = Relu(b) y = Concat <axis = 1> (c, t, u) z = Neg(b)""",
        lambda a, b: (join(-b, abs(a), abs(b), -a, a.clip(0), b.clip(0)), -b),
    ),
    "beside an input": (
        "p = Neg(a) y = Concat <axis = 1> (b, p) z = Neg(b)",
        lambda a, b: (join(b, -a), -b),
    ),
}

# The rows, and the columns of a and b. Some changes keep the size of a part or of the whole.
SHAPES = [(1, N, 9), (1, N, N), (2, N // 2, N // 2), (1, N, 2 * N), (1, 2 * N, N), (1, N, 0)]


@pytest.mark.parametrize("name", MODELS)
def test_results_while_shapes_repeat_and_change(name):
    nodes, formula = MODELS[name]
    model = build(nodes, {"a": noise(1, 1), "b": noise(1, 1)}, outputs=("y", "z"), free=True)
    runner = session(model, optimize=False)
    kept = []
    for rows, first, second in SHAPES:
        for seed in range(3):
            feeds = {"a": noise(rows, first, seed=seed), "b": noise(rows, second, seed=seed + 3)}
            expected = formula(**feeds)
            kept += zip(runner.run(None, feeds), expected, strict=True)
            kept += zip(runner.run(["z"], feeds), expected[1:], strict=True)
    for actual, expected in kept:
        np.testing.assert_array_equal(actual, expected)


def test_a_run_that_fails_between_two_parts():
    feeds = {"a": noise(N), "i": np.arange(N)}
    runner = session(build("p = Neg(a) q = Gather(p, i) y = Concat <axis = 0> (p, q)", feeds))
    for _ in range(3):
        np.testing.assert_array_equal(runner.run(None, feeds)[0], np.tile(-feeds["a"], 2))
        with pytest.raises(tenon.Error, match="out of range"):
            runner.run(None, feeds | {"i": feeds["i"] + 1})
