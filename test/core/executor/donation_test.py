"""Caches that the caller gives away, and the memory of results."""

import numpy as np
import pytest

import tenon
from harness import assert_close, build, noise, session

CACHE = noise(1, 2, 5000, 8)
NEW = noise(1, 2, 1, 8)
GROUPED = """y, k2, v2 = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 2>
    (new, new, new, k, v, last, total)"""
# The node, and its inputs besides the cache k.
STEPS = {
    "TensorScatter": ("k2 = TensorScatter(k, new, at)", {"new": NEW, "at": np.int64([5])}),
    "ScatterND": ("k2 = ScatterND(k, at, new)", {"new": NEW[0, 0], "at": np.int64([[0, 1, 5]])}),
    "GroupQueryAttention": (
        GROUPED,
        {"new": noise(1, 1, 16), "v": -CACHE, "last": np.int32([5]), "total": np.int32(6)},
    ),
}


def open_step(op):
    nodes, feeds = STEPS[op]
    feeds = feeds | {"k": CACHE}
    outputs = ["k2", "v2", "y"] if "v" in feeds else ["k2"]
    return session(build(nodes, feeds, outputs=outputs, opset=24)), feeds


def address(array):
    return array.ctypes.data


@pytest.mark.parametrize("op", STEPS)
def test_a_donated_cache_becomes_the_result(op):
    """So the result is in none of the blocks that other runs' results keep returning to."""
    runner, feeds = open_step(op)
    caches = {name: runner.upload(name, feeds[name]) for name in "kv" if name in feeds}

    def places(results):
        return set(map(address, results[: len(caches)]))

    runner.run(None, feeds)  # The blocks of a first run are not kept.
    usual = places(runner.run(None, feeds))
    assert places(runner.run(None, feeds | caches)) == usual
    results = runner.run(None, feeds | caches, donate=list(caches))
    assert places(results).isdisjoint(usual)
    for actual, expected in zip(results, runner.run(None, feeds), strict=True):
        assert_close(actual[:, :, :6], expected[:, :, :6])
    with pytest.raises((tenon.Error, ValueError), match="donated"):
        runner.run(None, feeds | caches)


def test_an_array_cannot_be_donated():
    runner, feeds = open_step("TensorScatter")
    with pytest.raises(ValueError, match="DeviceValues"):
        runner.run(None, feeds, donate=["k"])


def test_a_result_keeps_its_memory_until_it_is_dropped():
    x = noise(1 << 18)
    runner = session(build("y = Neg(x)", {"x": x}))
    first, second = (runner.run(None, {"x": x * factor})[0] for factor in (1, 2))
    place = address(second)
    del second
    (third,) = runner.run(None, {"x": x * 3})
    assert address(third) == place
    del runner
    assert_close(first, -x)
    assert_close(third, -3 * x)
