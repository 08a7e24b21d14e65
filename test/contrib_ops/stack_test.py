"""tenon.Stack, and the Unsqueeze and Concat nodes that become it."""

import numpy as np
import pytest

import tenon
from harness import CPU_AND_DNNL, PLAIN, build, check, noise, operators, placement, session

FEEDS = {"a": noise(2, 3, 4, seed=1), "b": noise(2, 3, 4, seed=2)}
SPELLED = "p = Unsqueeze(a, i) q = Unsqueeze(b, j) y = Concat <axis = {}> (p, q, p)"


@pytest.mark.parametrize("provider", CPU_AND_DNNL)
@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4), (2, 1, 1), (3, 0)])
def test_every_axis(shape, provider):
    feeds = {name: noise(*shape, seed=seed) for seed, name in enumerate("abc")}
    for axis in range(-len(shape) - 1, len(shape) + 1):
        model = build(f"y = tenon.Stack <axis = {axis}> (a, b, c)", feeds, free=True)
        check(model, feeds, [np.stack(list(feeds.values()), axis)], providers=[provider])


@pytest.mark.parametrize("provider", CPU_AND_DNNL)
def test_very_many_parts(provider):
    feeds = {"a": noise(3), "b": noise(3, seed=1)}
    model = build(f"y = tenon.Stack({'a, ' * 2500} b)", feeds)
    check(model, feeds, [np.stack([feeds["a"]] * 2500 + [feeds["b"]])], providers=[provider])


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
@pytest.mark.parametrize(("first", "second", "axis"), [(0, 0, 0), (1, -3, 1), (3, -1, -1)])
def test_it_is_recognized(first, second, axis, dtype):
    feeds = {name: np.abs(value * 9).astype(dtype) for name, value in FEEDS.items()}
    model = build(SPELLED.format(axis), feeds, {"i": [first], "j": [second]})
    assert operators(model) == ["Stack"]
    check(model, feeds)


def test_near_misses_stay_as_they_are():
    constants = {"i": [1], "j": [1]}
    for model in (
        build(SPELLED.format(2), FEEDS, constants),
        build(SPELLED.format(1), FEEDS, constants, outputs=["y", "q"]),
    ):
        assert "Stack" not in operators(model)
        check(model, FEEDS)


def test_shape_arithmetic_stays_as_it_is():
    nodes = """s = Shape(a) m = Gather(s, one) n = Gather(s, two) k = Mul(m, n)
        p = Unsqueeze(k, i) q = Unsqueeze(free, i) t = Concat <axis = 0> (p, q) y = Reshape(a, t)"""
    feeds = FEEDS | {"free": np.array(-1)}
    model = build(nodes, feeds, {"one": 1, "two": 2, "i": [0]}, free=True)
    assert "Stack" not in operators(model)
    check(model, feeds)


def test_a_provider_without_it_leaves_it_whole():
    assert placement(build(SPELLED.format(0), FEEDS, {"i": [0], "j": [0]}), PLAIN) == "Stack"


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("(a, c)", r"cannot stack \[2, 3, 4\] and \[2, 3\]"),
        ("<axis = 4> (a, b)", "axis 4 is out of range for rank 4"),
    ],
)
def test_refusals(node, message):
    with pytest.raises(tenon.Error, match=message):
        session(build(f"y = tenon.Stack {node}", FEEDS | {"c": noise(2, 3)}))
