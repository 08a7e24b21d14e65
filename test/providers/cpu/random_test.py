"""The random operators, by their statistics. Each bound is five standard errors."""

import math

import ml_dtypes
import numpy as np
import pytest

from harness import build, session

COUNT = 100_000
FEEDS = {"x": np.full(COUNT, 0.3, np.float32)}


def draw(node, feeds=FEEDS):
    return session(build(f"y = {node}", feeds, opset=22)).run(None, feeds)[0].ravel()


def assert_shares(hits, shares):
    for hit, share in zip(hits, shares, strict=True):
        assert abs(hit.mean() - share) <= 5 * math.sqrt(share * (1 - share) / COUNT)


@pytest.mark.parametrize("op", ["NormalLike <mean = 0.5,", "UniformLike <"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_draws_like_a_narrow_float(op, dtype):
    y = draw(f"Random{op} seed = 3.0> (x)", {"x": FEEDS["x"].astype(dtype)})
    assert y.dtype == dtype
    assert_shares([np.float32(y) <= 0.5], [0.5])


@pytest.mark.parametrize("dtype", [1, 11])
@pytest.mark.parametrize("form", [f" <shape = [{COUNT}], {{}}> ()", "Like <{}> (x)"])
def test_distributions(form, dtype):
    y = draw("RandomUniform" + form.format(f"low = -1.0, high = 3.0, seed = 1.0, dtype = {dtype}"))
    assert_shares([y < edge for edge in range(-1, 4)], [0, 0.25, 0.5, 0.75, 1])
    y = draw("RandomNormal" + form.format(f"mean = 1.0, scale = 2.0, seed = 2.0, dtype = {dtype}"))
    edges = range(-3, 4)
    assert_shares([y < 1 + 2 * z for z in edges], [math.erfc(-z / math.sqrt(2)) / 2 for z in edges])
    assert abs(np.corrcoef(y[1:], y[:-1])[0, 1]) < 5 / math.sqrt(COUNT)


def test_bernoulli():
    y = draw("Bernoulli <seed = 3.0> (x)")
    assert_shares([y == 1, y == 0], [0.3, 0.7])


def test_multinomial():
    logits = {"x": np.float32([[math.log(0.2), -np.inf, math.log(0.8)]]) + 500}
    y = draw(f"Multinomial <sample_size = {COUNT}, seed = 4.0> (x)", logits)
    assert_shares([y == i for i in range(3)], [0.2, 0, 0.8])


def test_a_seed_fixes_a_series_that_is_neither_folded_nor_repeated():
    def series(seed):
        runner = session(build(f"y = RandomNormal <shape = [8]{seed}> ()", {}))
        return [runner.run(None, {})[0].tolist() for _ in range(2)]

    first, second = series(", seed = 1.0")
    assert first != second
    assert [first, second] == series(", seed = 1.0") != series(", seed = 2.0")
    assert series("") != series("")
