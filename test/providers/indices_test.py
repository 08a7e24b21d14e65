"""Indices that only a run knows are checked, whichever provider comes first."""

import numpy as np
import pytest

import tenon
from harness import PROVIDERS, build, noise, session

DATA = noise(4, 3)
# Each has one index, on the axis of four.
NODES = {
    "Gather(a, i)": (1,),
    "GatherElements(a, i)": (1, 1),
    "GatherND(a, i)": (1, 1),
    "ScatterElements(a, i, one)": (1, 1),
    "ScatterND(a, i, row)": (1, 1),
}
UPDATES = {"one": noise(1, 1), "row": noise(1, 3)}


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("node", NODES)
def test_an_index_out_of_range_is_refused(provider, node):
    def feeds(index):
        return {"x": DATA, "i": np.full(NODES[node], index, np.int64)}

    model = build(f"a = Relu(x) b = {node} y = Neg(b)", feeds(0), UPDATES)
    runner, plain = session(model, providers=[provider]), session(model, optimize=False)
    for index in 4, -5, 2**32, 2**32 + 1, 2**63 - 1, -(2**63):
        with pytest.raises(tenon.Error, match="out of range for an axis of size 4"):
            runner.run(None, feeds(index))
        np.testing.assert_array_equal(runner.run(None, feeds(-4)), plain.run(None, feeds(0)))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_bounds_of_a_slice_are_clamped(provider):
    def feeds(start, end, step):
        return {"x": DATA, "s": np.int64([start]), "e": np.int64([end]), "t": np.int64([step])}

    model = build("a = Neg(x) y = Slice(a, s, e, , t)", feeds(0, 1, 1))
    runner, least, most = session(model, providers=[provider]), -(2**63), 2**63 - 1
    for bounds in (
        (least, most, 1),
        (most, least, -1),
        (1, most, most),
        (most, least, least),
        (9, 2**33, 1),
    ):
        (y,) = runner.run(None, feeds(*bounds))
        np.testing.assert_array_equal(y, -DATA[slice(*bounds)], strict=True)
    with pytest.raises(tenon.Error, match="a step is zero"):
        runner.run(None, feeds(0, 1, 0))
