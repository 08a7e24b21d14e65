"""A short differential run, and proof that a long one would notice and shrink a fault."""

import pytest

from differential import rivals
from differential.__main__ import main
from differential.graphs import generate
from differential.shrink import shrink
from harness import ISAS, PROVIDERS


def test_every_way_agrees_on_random_graphs(tmp_path):
    ways = [*ISAS, "unoptimized", "threads", *(name for name in PROVIDERS if name != "cpu")]
    assert main(["--graphs", "200", "--output", str(tmp_path), "--rivals", *ways]) == 0


def test_a_seed_gives_one_model():
    assert generate(5).model == generate(5).model != generate(6).model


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
