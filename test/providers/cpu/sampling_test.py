"""Interpolation and Fourier transforms on each instruction set, at the edges of their batches."""

import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from harness import ISAS, assert_close, build, integers, noise, session


def results(model, feeds):
    """Yields the output on each instruction set. The number of threads must not change it."""
    for isa in ISAS:
        one, three = (session(model, threads=n, isa=isa).run(None, feeds)[0] for n in (1, 3))
        assert one.tobytes() == three.tobytes()
        yield one


def expect(model, feeds, expected, tolerance=1e-5):
    for actual in results(model, feeds):
        assert_close(actual, expected, tolerance)


def resized(x, sizes, attributes):
    """Applies to each axis the matrix by which ONNX's reference resizes a line."""
    x = x.astype(np.float64)
    for axis, (old, new) in enumerate(zip(x.shape, sizes, strict=True)):
        if old == new:
            continue
        line = {"x": np.zeros(old)}
        nodes = f'y = Resize <{attributes}> (x, "", "", n)'
        reference = ReferenceEvaluator(build(nodes, line, {"n": [new]}))
        matrix = np.array([reference.run(None, {"x": unit})[0] for unit in np.eye(old)])
        x = np.moveaxis(np.tensordot(x, matrix, (axis, 0)), -1, axis)
    return x


@pytest.mark.parametrize(
    "attributes",
    ['mode = "nearest"', 'mode = "linear"', 'mode = "cubic"', 'mode = "linear", antialias = 1'],
)
@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((40, 9, 17), (40, 18, 34)),
        ((3, 20, 50), (3, 7, 17)),
        ((2, 5, 130), (2, 8, 19)),
        ((2, 140), (2, 2)),
        ((1, 9, 21, 3), (1, 5, 33, 3)),
        ((1, 4, 5, 83), (1, 9, 4, 83)),
        ((5, 6, 7), (9, 4, 11)),
        ((5, 3, 7, 2), (2, 3, 12, 2)),
        ((6, 40), (13, 40)),
    ],
)
def test_resize(shape, sizes, attributes):
    x = integers(np.uint8, *shape)
    expected = resized(x, sizes, attributes)
    for dtype in (np.float32, np.float64, np.uint8, np.int16, np.int64):
        feeds = {"x": x.astype(dtype)}
        model = build(f'y = Resize <{attributes}> (x, "", "", n)', feeds, {"n": sizes})
        wanted = expected.clip(0, 255) if dtype == np.uint8 else expected
        for actual in results(model, feeds):
            assert np.abs(actual - wanted).max() < (1e-3 if actual.dtype.kind == "f" else 0.501)


def test_resize_keeps_infinities_and_signed_zeros_in_their_places():
    feeds = {"x": np.full((20, 20), -0.0, np.float32)}
    feeds["x"][7, 7] = np.inf
    nodes = 'y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners">'
    expected = np.full((39, 39), -0.0, np.float32)
    expected[13:16, 13:16] = np.inf
    for actual in results(build(f'{nodes} (x, "", "", n)', feeds, {"n": [39, 39]}), feeds):
        assert actual.tobytes() == expected.tobytes()


def expect_by_channel(nodes, feeds, opset=20):
    """The operator treats channels alike, so the slow reference computes only the first. The others
    are multiples of it."""
    (expected,) = ReferenceEvaluator(build(nodes, feeds, opset=opset)).run(None, feeds)
    for channels, dtype in [(1, "f"), (3, "f"), (9, "d"), (21, "f"), (115, "f")]:
        factors = np.arange(1, channels + 1).reshape(-1, *[1] * (expected.ndim - 2))
        scaled = feeds | {"x": feeds["x"] * factors}
        scaled = {name: x.astype(dtype) if x.dtype.kind == "f" else x for name, x in scaled.items()}
        expect(build(nodes, scaled, opset=opset), scaled, (expected * factors).astype(dtype))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(corners, mode, padding):
    feeds = {"x": noise(2, 1, 6, 7), "grid": noise(2, 3, 23, 2)}
    if mode == "cubic":  # Outside the image, the reference pads the point as well as its taps.
        feeds["grid"] = feeds["grid"].clip(-0.8, 0.8)
    attributes = f'mode = "{mode}", padding_mode = "{padding}", align_corners = {corners}'
    expect_by_channel(f"y = GridSample <{attributes}> (x, grid)", feeds)


@pytest.mark.parametrize("channels", [1, 16])
def test_grid_sample_reads_nothing_for_a_point_outside(channels):
    grid = np.float32([np.nan, np.inf, -np.inf, 1e30, 3]).repeat(2).reshape(1, 1, 5, 2)
    feeds = {"x": np.full((1, channels, 2, 2), np.inf, np.float32), "grid": grid}
    for actual in results(build("y = GridSample(x, grid)", feeds, opset=20), feeds):
        assert actual.tobytes() == bytes(20 * channels)


@pytest.mark.parametrize("size", [[2, 1, 5, 70], [3, 1, 2, 3, 33]])
def test_affine_grid(size):
    feeds = {"theta": noise(size[0], len(size) - 2, len(size) - 1)}
    model = build("y = AffineGrid(theta, size)", feeds, {"size": size}, opset=20)
    expect(model, feeds, ReferenceEvaluator(model).run(None, feeds)[0])


@pytest.mark.parametrize(("mode", "ratio"), list(itertools.product(["avg", "max"], [0, 3])))
def test_roi_align(mode, ratio):
    boxes = np.float32([[1, 2, 9.5, 7], [-9, -4, 30, 20], [4, 4, 4.5, 4.2], [0.5, 0.5, 9.5, 8.5]])
    feeds = {"x": noise(2, 1, 10, 12) - 1, "boxes": boxes, "images": np.int64([1, 0, 0, 1])}
    attributes = f'mode = "{mode}", sampling_ratio = {ratio}, output_height = 8, output_width = 9'
    expect_by_channel(f"y = RoiAlign <{attributes}> (x, boxes, images)", feeds)


@pytest.mark.parametrize("channels", [2, 37])
def test_max_roi_pool(channels):
    x = noise(1, channels, 8, 12) - 3
    feeds = {"x": x, "boxes": np.float32([[0, 0, 0, 11, 7], [0, 6, 4, 17, 11]] * 4)}
    expected = np.zeros((8, channels, 2, 4), np.float32)
    expected[::2] = x.reshape(channels, 2, 4, 4, 3).max((2, 4))
    expected[1::2, :, 0, :2] = x[0, :, 4:, 6:].reshape(channels, 4, 2, 3).max((1, 3))
    expect(build("y = MaxRoiPool <pooled_shape = [2, 4]> (x, boxes)", feeds), feeds, expected, 0)


@pytest.mark.parametrize(("channels", "groups"), [(2, 1), (18, 2)])
def test_deform_conv_with_whole_offsets_is_a_conv(channels, groups):
    """Every tap moves one pixel down and to the right, as it would if the padding moved."""
    feeds = {"x": noise(2, channels, 9, 15), "w": noise(6, channels // groups, 3, 3), "b": noise(6)}
    conv = build(f"y = Conv <group = {groups}, pads = [0, 0, 2, 2]> (x, w, b)", feeds)
    (expected,) = session(conv).run(None, feeds)
    feeds["offsets"] = np.ones((2, 18 * groups, 9, 15), np.float32)
    attributes = f"group = {groups}, offset_group = {groups}, pads = [1, 1, 1, 1]"
    model = build(f"y = DeformConv <{attributes}> (x, w, offsets, b)", feeds, opset=19)
    expect(model, feeds, expected)


def as_pairs(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("signals", [1, 11])
@pytest.mark.parametrize("length", [1, 2, 6, 7, 22, 37, 64, 210, 400, 441, 1024])
def test_dft(length, signals):
    for parts, inverse, given in [(1, 0, length), (2, 0, length + 1), (2, 1, 3), (1, 1, 5)]:
        x = noise(2, given, signals, parts).astype(np.float64)
        z = x[..., 0] + 1j * x[..., 1:].sum(-1)
        expected = as_pairs((np.fft.ifft if inverse else np.fft.fft)(z, length, 1))
        nodes = f"y = DFT <inverse = {inverse}> (x, n)"
        expect(build(nodes, {"x": x}, {"n": np.int64(length)}), {"x": x}, expected, 1e-14)


@pytest.mark.parametrize("length", [45, 46, 400, 512])
def test_stft(length):
    feeds = {"x": noise(2, 2500, 1), "window": noise(length)}
    frames = np.lib.stride_tricks.sliding_window_view(feeds["x"][..., 0], length, 1)[:, ::160]
    expected = as_pairs(np.fft.rfft(frames.astype(np.float64) * feeds["window"]))
    model = build("y = STFT(x, step, window)", feeds, {"step": np.int64(160)})
    expect(model, feeds, expected.astype(np.float32), 1e-7)
