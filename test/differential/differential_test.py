"""A short differential run, and proof that a long one would notice and shrink a fault."""

import numpy as np
import pytest

from differential import rivals
from differential.__main__ import main
from differential.graphs import generate
from differential.rounding import spreads
from differential.shrink import shrink
from harness import ISAS, PROVIDERS, build, noise


@pytest.mark.parametrize("first", [0, pytest.param(100, marks=pytest.mark.exhaustive)])
def test_every_way_agrees_on_random_graphs(first, tmp_path):
    ways = [*ISAS, "unoptimized", "threads", *(name for name in PROVIDERS if name != "cpu")]
    assert (
        main(
            ["--first", str(first), "--graphs", "100", "--output", str(tmp_path), "--rivals", *ways]
        )
        == 0
    )


def test_a_seed_gives_one_model():
    assert generate(5).model == generate(5).model != generate(6).model


def test_only_a_quotient_by_rounding_error_may_be_far_off():
    feeds = {"x": np.float32([1, 1]), "t": np.float32([np.tanh(1), 0.3])}
    (spread,) = spreads(build("a = Tanh(x) d = Sub(a, t) y = Div(x, d)", feeds), feeds)
    assert spread[0] > 1e7
    assert spread[1] < 1e-4


def test_an_outlier_does_not_excuse_an_error_outside_its_windows():
    feeds = {"x": noise(1, 1, 8, 8)}
    feeds["x"][0, 0, 0, 0] = 1e7
    model = build("y = Conv(x, w)", feeds, {"w": noise(1, 1, 3, 3)})
    reference = rivals.Reference(model, feeds)
    for place, is_found in ((0, 0, 0, 0), False), ((0, 0, 1, 1), True):
        wrong = reference.outputs[0].copy()
        wrong[place] += 0.3
        assert (reference.difference([wrong]) is not None) == is_found


@pytest.mark.parametrize(("op", "mistake"), [("Sigmoid", "HardSigmoid"), ("Erf", "Tanh")])
def test_a_fault_is_found_and_shrunk_to_its_node(monkeypatch, op, mistake):
    def faulty(model):
        copy = type(model).FromString(model.SerializeToString())
        for node in copy.graph.node:
            node.op_type = mistake if node.op_type == op else node.op_type
        return rivals.RIVALS["baseline"](copy)

    def fails(case):
        return rivals.finding(case, "faulty") is not None

    monkeypatch.setitem(rivals.RIVALS, "faulty", faulty)
    case = next(filter(fails, map(generate, range(200))))
    assert [node.op_type for node in shrink(case, fails).model.graph.node] == [op]
