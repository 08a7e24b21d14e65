"""Corners of the standard operators that every provider must agree on."""

import numpy as np
import pytest

import tenon
from harness import PROVIDERS, build, check, noise, session

pytestmark = pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "blas"])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("before", ["Identity(x)", "Add(x, x)", "MatMul(x, one)"])
def test_clip_without_a_bound_stops_at_the_end_of_its_type(provider, dtype, before):
    feeds = {"x": np.array([[-np.inf], [np.inf], [np.nan]], dtype)}
    constants = {"one": np.ones((1, 1), dtype), "bound": np.array(1, dtype)}
    largest = np.finfo(dtype).max
    for bounds, expected in ('"", bound', [-largest, 1]), ("bound", [1, largest]):
        model = build(f"t = {before} y = Clip(t, {bounds})", feeds, constants)
        check(model, feeds, [np.array([[*expected, np.nan]], dtype).T], 0, providers=[provider])


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("axis", "shape"), [(0, (0, 0)), (0, (0, 5)), (1, (7, 0)), (-1, (0,))])
def test_concat_skips_a_part_of_no_length(provider, axis, shape, free):
    feeds = {"none": noise(*shape), "x": noise(2, 3)}
    for parts in "none, x", "x, none, x":
        nodes = f"c = Concat <axis = {axis}> ({parts}) y = Neg(c) s = Shape(c)"
        y = -np.concatenate([feeds["x"]] * parts.count("x"), axis)
        model = build(nodes, feeds, outputs="ys", free=free)
        check(model, feeds, [y, np.int64(y.shape)], providers=[provider])


def test_a_part_that_may_be_empty_does_not_fix_the_shape_of_a_concat(provider):
    feeds = {"none": noise(0, 5), "x": noise(2, 3)}
    model = build("c = Concat <axis = 0> (none, x) y = Shape <start = 1> (c)", feeds, free=True)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 5
    check(model, feeds, [np.int64([3])], providers=[provider])
    with pytest.raises(tenon.Error, match=r"cannot join \[1, 5\] and \[2, 3\]"):
        session(model, providers=[provider]).run(None, feeds | {"none": noise(1, 5)})


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(
    ("op", "window", "expected"),
    [
        ("MaxPool", "kernel_shape = [3]", []),
        ("MaxPool", "kernel_shape = [7], strides = [3]", []),
        ("MaxPool", "kernel_shape = [7], strides = [7]", [4]),
        ("AveragePool", "kernel_shape = [5], strides = [2], ceil_mode = 1", []),
        ("AveragePool", "kernel_shape = [7], strides = [7]", [3]),
        ("AveragePool", "kernel_shape = [5], strides = [2], pads = [1, 1]", [3]),
        (
            "AveragePool",
            "kernel_shape = [5], strides = [2], pads = [1, 1], count_include_pad = 1",
            [1.5],
        ),
    ],
)
def test_a_pool_longer_than_its_input_has_one_window_or_none(provider, op, window, expected, free):
    feeds = {"x": np.float32([[[2, 4], [2, 4]]])}
    model = build(f"y = {op} <{window}> (x)", feeds, opset=22, free=free)
    check(model, feeds, [np.float32([[expected] * 2])], providers=[provider])


def test_a_pool_two_strides_longer_than_its_input_is_refused(provider):
    model = build("y = MaxPool <kernel_shape = [4]> (x)", {"x": noise(1, 1, 2)})
    with pytest.raises(tenon.Error, match="larger than the padded input"):
        session(model, providers=[provider])


@pytest.mark.parametrize(
    ("coordinates", "rounding", "scale", "expected"),
    [
        ("asymmetric", "floor", 1 / 3, range(0, 18, 3)),
        ("asymmetric", "floor", 0.1, [0, 10]),
        ("half_pixel", "floor", 0.2, range(2, 20, 5)),
        ("half_pixel", "round_prefer_ceil", 1 / 6, [3, 9, 15]),
        ("half_pixel", "round_prefer_ceil", 0.3, [1, 5, 8, 11, 15, 18]),
    ],
)
def test_the_rounding_of_a_scale_picks_no_other_pixel(
    provider, coordinates, rounding, scale, expected
):
    feeds = {"x": np.arange(20, dtype=np.float32)[None, None]}
    modes = f'coordinate_transformation_mode = "{coordinates}", nearest_mode = "{rounding}"'
    model = build(f'y = Resize <{modes}> (x, "", s)', feeds, {"s": np.float32([1, 1, scale])})
    check(model, feeds, [np.float32([[expected]])], 0, providers=[provider])
