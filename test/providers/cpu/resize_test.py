"""Resize where ONNX's backend cases leave off."""

import numpy as np
import pytest

import tenon
from harness import CPU_AND_DNNL, build, check, noise, session

LINE = {"x": np.float32([[[10, 20, 30, 40, 50]]])}


@pytest.mark.parametrize(
    ("mode", "scale", "expected"),
    [
        ("nearest", 1.5, [10, 10, 20, 30, 30, 40, 50]),
        ("nearest", 0.7, [10, 30, 40]),
        ("linear", 2, [10, 15, 20, 25, 30, 35, 40, 45, 50, 50]),
    ],
)
def test_opset_10(mode, scale, expected):
    constants = {"s": np.float32([1, 1, scale])}
    model = build(f'y = Resize <mode = "{mode}"> (x, s)', LINE, constants, opset=10)
    check(model, LINE, [np.float32([[expected]])])


def test_a_size_is_rounded_as_in_shape_inference():
    feeds = {"x": noise(10)}
    model = build('y = Resize(x, "", s)', feeds, {"s": np.float32([0.7])}, free=True)
    assert session(model).run(None, feeds)[0].shape == (7,)


def test_an_infinity_spreads_no_further_than_its_weight():
    feeds = {"x": np.float32([1, np.inf, 3])}
    nodes = 'y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners">'
    model = build(f'{nodes} (x, "", "", n)', feeds, {"n": [5]})
    check(model, feeds, [np.float32([1, np.inf, np.inf, np.inf, 3])])


@pytest.mark.parametrize("scale", [0.5, 1.5])
def test_corners_align_where_a_scale_gives_no_whole_length(scale):
    feeds = {"x": np.arange(7, dtype=np.float32)}
    nodes = 'y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners">'
    model = build(f'{nodes} (x, "", s)', feeds, {"s": np.float32([scale])})
    check(model, feeds, [np.linspace(0, 6, int(7 * scale), dtype=np.float32)])


def test_sizes_computed_from_shapes():
    feeds = {"x": noise(2, 3, 4, 5), "like": noise(1, 1, 7, 3)}
    nodes = """a = Shape <end = 2> (x) b = Shape <start = 2> (like) n = Concat <axis = 0> (a, b)
        y = Resize <mode = "linear"> (x, "", "", n)"""
    for provider in CPU_AND_DNNL:
        check(build(nodes, feeds, free=True), feeds, providers=[provider])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_fixed_sizes_beside_a_free_batch(mode):
    feeds = {"x": noise(2, 3, 4, 5)}
    nodes = f"""a = Shape <end = 2> (x) n = Concat <axis = 0> (a, space)
        y = Resize <mode = "{mode}"> (x, "", "", n)"""
    model = build(nodes, feeds, {"space": [8, 10]})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    for provider in CPU_AND_DNNL:
        check(model, feeds, providers=[provider])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("(x)", "either scales or sizes"),
        ('(x, "", s, n)', "either scales or sizes"),
        ('(x, "", short)', "expected 3 scales, but found 1"),
        ('(x, "", zero)', "scale 2 is not positive"),
        ('(x, "", huge)', "would grow too long"),
        ('(x, "", "", negative)', "negative"),
        ('<mode = "best"> (x, "", s)', 'unknown mode "best"'),
        ('<coordinate_transformation_mode = "tf_crop_and_resize"> (x, "", s)', "needs a roi"),
    ],
)
def test_refusals(node, message):
    scales = {"s": [1, 1, 2], "short": [2], "zero": [1, 1, 0], "huge": [1, 1, 1e30]}
    constants = {name: np.float32(value) for name, value in scales.items()}
    constants |= {"n": [1, 1, 3], "negative": [1, 1, -3]}
    with pytest.raises(tenon.Error, match=message):
        session(build(f"y = Resize {node}", LINE, constants))


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("round_prefer_ceil", [20, 40, 60]), ("round_prefer_floor", [10, 30, 50])],
)
def test_a_tie_between_two_cells(rounding, expected):
    """Halving puts the coordinates at 0.5, 2.5 and 4.5."""
    feeds = {"x": np.float32([10, 20, 30, 40, 50, 60])}
    model = build(f'y = Resize <nearest_mode = "{rounding}"> (x, "", "", n)', feeds, {"n": [3]})
    check(model, feeds, [np.float32(expected)])


@pytest.mark.parametrize(
    ("coordinates", "expected"),
    [
        ("half_pixel", [15, 35, 55]),
        ("half_pixel", [35]),
        ("pytorch_half_pixel", [15, 35, 55]),
        ("pytorch_half_pixel", [10]),
    ],
)
def test_shrinking_needs_neither_roi_nor_scales(coordinates, expected):
    feeds = {"x": np.float32([10, 20, 30, 40, 50, 60])}
    attributes = f'mode = "linear", coordinate_transformation_mode = "{coordinates}"'
    model = build(f'y = Resize <{attributes}> (x, "", "", n)', feeds, {"n": [len(expected)]})
    check(model, feeds, [np.float32(expected)])
