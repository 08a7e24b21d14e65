"""Indexing, reductions and integer arithmetic, where the backend cases leave corners out."""

import itertools

import numpy as np
import pytest

import tenon
from harness import build, check, noise, session

INT64 = np.iinfo(np.int64)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128])
@pytest.mark.parametrize("shape", [(2, 3, 1, 5), (3, 70, 2, 131), (1, 3, 50, 60)])
def test_transpose_in_every_order(shape, dtype):
    feeds = {"x": (np.arange(np.prod(shape)) % 251).reshape(shape).astype(dtype)}
    for order in itertools.permutations(range(4)):
        model = build(f"y = Transpose <perm = {list(order)}> (x)", feeds)
        check(model, feeds, [feeds["x"].transpose(order)], tolerance=0)


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (-1, INT64.min, -1, [4, 3, 2, 1, 0]),
        (-1, INT64.max, -1, []),
        (INT64.min, INT64.max, INT64.max, [0]),
        (INT64.max, INT64.min, INT64.min, [4]),
        (1, -1, 2, [1, 3]),
        (7, 9, 1, []),
    ],
)
def test_slice_clamps_its_bounds(start, end, step, expected):
    feeds = {"x": np.arange(5)}
    constants = {"start": [start], "end": [end], "axis": [0], "step": [step]}
    check(
        build("y = Slice(x, start, end, axis, step)", feeds, constants), feeds, [np.int64(expected)]
    )


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_crops_first_and_may_exceed_the_axis(mode):
    feeds = {"x": noise(5, 3)}
    model = build(f'y = Pad <mode = "{mode}"> (x, pads)', feeds, {"pads": [-1, 7, 2, 1]}, opset=19)
    check(model, feeds, [np.pad(feeds["x"][1:], [(0, 2), (7, 1)], mode)], tolerance=0)


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "L2", "LogSumExp"])
@pytest.mark.parametrize("axes", [[0], [1], [3], [0, 2], [1, 3], [1, 2], [0, 1, 2, 3]])
def test_reductions_over_any_axes(op, axes):
    feeds = {"x": noise(3, 20, 7, 37) + 1}
    check(build(f"y = Reduce{op}(x, axes)", feeds, {"axes": axes}), feeds)


def test_sum_of_nothing_is_zero():
    feeds = {"x": noise(0)}
    check(build("y = ReduceSum(x)", feeds), feeds, [[0.0]])


@pytest.mark.parametrize("op", ["Gather", "GatherElements"])
@pytest.mark.parametrize("index", [3, -4, INT64.min])
def test_an_index_out_of_range_is_refused(op, index):
    feeds = {"x": noise(3), "i": np.int64([index])}
    runner = session(build(f"y = {op}(x, i)", feeds))
    with pytest.raises(tenon.Error, match=f"index {index} is out of range for an axis of size 3"):
        runner.run(None, feeds)
    assert runner.run(None, {**feeds, "i": np.int64([-3])})[0] == feeds["x"][0]


@pytest.mark.parametrize(("op", "expected"), [("Div", INT64.min), ("Mod", 0)])
def test_integer_division_never_traps(op, expected):
    feeds = {"a": np.int64([INT64.min]), "b": np.int64([-1])}
    runner = session(build(f"y = {op}(a, b)", feeds))
    assert runner.run(None, feeds)[0] == expected
    with pytest.raises(tenon.Error, match="divided by zero"):
        runner.run(None, {**feeds, "b": np.int64([0])})


def test_integer_power_is_exact():
    feeds = {"a": np.int64([3, -7]), "b": np.int64([39, 21])}
    check(build("y = Pow(a, b)", feeds), feeds, [np.int64([3**39, (-7) ** 21])])


def test_every_float16_converts_both_ways():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = (finite[1:] + finite[:-1]) / 2
    floats = np.float32([*ties, *np.nextafter(ties, np.inf), 65520, 1e9, -np.inf, np.nan, 1e-30])
    with np.errstate(over="ignore", invalid="ignore"):
        cases = [(halves, 1, halves.astype(np.float32)), (floats, 10, floats.astype(np.float16))]
    for x, to, expected in cases:
        (y,) = session(build(f"y = Cast <to = {to}> (x)", {"x": x})).run(None, {"x": x})
        np.testing.assert_array_equal(y, expected, strict=True)
