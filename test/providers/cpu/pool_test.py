"""The pools, on every instruction set."""

import numpy as np
import pytest
from windows import attributes, taps

from harness import ISAS, assert_close, build, check, integers, noise, session

CASES = {
    "3x3 strided": ((2, 35, 13, 30), [3, 3], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    "uneven": ((1, 16, 7, 9), [2, 4], {"pads": [1, 0, 0, 3]}),
    "dilated": ((1, 3, 9, 19), [2, 3], {"dilations": [3, 2], "pads": [1, 1, 1, 1]}),
    "1-D": ((2, 5, 33), [4], {"strides": [3]}),
    "3-D": ((1, 9, 4, 5, 6), [2, 2, 3], {"pads": [1, 0, 1, 0, 1, 1]}),
    "small planes": ((3, 70, 5, 6), [3, 3], {"pads": [1, 1, 1, 1]}),
    "bands": ((1, 2, 150, 171), [3, 2], {"strides": [2, 2], "pads": [1, 0, 1, 1]}),
    "large": ((1, 3, 20, 21), [13, 9], {"pads": [6, 4, 6, 4]}),
    "large, long rows": ((1, 2, 90, 530), [11, 1], {"pads": [3, 0, 10, 0]}),
    "large, many channels": ((1, 65, 19, 23), [7, 8], {"strides": [1, 2], "pads": [3, 7, 2, 0]}),
    "large and dilated": ((2, 2, 30, 70), [6, 7], {"dilations": [2, 3], "pads": [0, 5, 4, 1]}),
    "large 1-D": ((2, 3, 300), [103], {"strides": [3]}),
    "large 1-D, bands": ((1, 1, 20000), [27], {"pads": [13, 13]}),
    "long strides": ((2, 3, 200), [21], {"strides": [20], "pads": [1, 0]}),
    "idle axes": ((2, 3, 4, 9, 5), [1, 3, 1], {}),
    "empty windows": ((1, 2, 4, 70), [6, 2], {"pads": [7, 0, 8, 3]}),
    "enormous pads": ((1, 2, 3), [300], {"strides": [7], "pads": [299, 299]}),
}


def pool_models(op, x, **window):
    """The pool alone, and after a convolution that leaves the channels last."""
    feeds = {"x": x}
    yield build(f"y = {op} {attributes(**window)} (x)", feeds, opset=19)
    if x.dtype == np.float32:
        nodes = f"t = Conv <group = {x.shape[1]}> (x, w) y = {op} {attributes(**window)} (t)"
        yield build(nodes, feeds, {"w": np.ones([x.shape[1]] + [1] * (x.ndim - 1), "f")}, opset=19)


def seen_by_taps(x, kernel, fill, window):
    return np.stack([values for _, values in taps(x, kernel, fill, **window)])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_pools(case, dtype, isa):
    shape, kernel, window = CASES[case]
    x = dtype(noise(*shape))
    x.flat[5::1009] = np.inf  # No sum may carry it into another window.
    seen = seen_by_taps(x, kernel, np.nan, window)
    for op, extra, expected in [
        ("MaxPool", {}, np.fmax.reduce(seen, 0, initial=-np.inf)),
        ("AveragePool", {}, np.nanmean(seen, 0)),
        ("AveragePool", {"count_include_pad": 1}, np.nansum(seen, 0) / len(seen)),
        ("LpPool", {}, np.sqrt(np.nansum(seen**2, 0))),
    ]:
        for model in pool_models(op, x, kernel_shape=kernel, **window, **extra):
            one, two = (session(model, threads=n, isa=isa).run(None, {"x": x})[0] for n in (1, 2))
            assert_close(one, expected, 1e-6)
            np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("case", CASES)
def test_maxima_of_bytes(case, dtype, isa):
    shape, kernel, window = CASES[case]
    x = integers(dtype, *shape)
    expected = seen_by_taps(x, kernel, np.iinfo(dtype).min, window).max(0).astype(dtype)
    (model,) = pool_models("MaxPool", x, kernel_shape=kernel, **window)
    assert_close(session(model, isa=isa).run(None, {"x": x})[0], expected)


@pytest.mark.parametrize("case", CASES)
def test_a_maximum_is_the_first_of_its_value_and_ignores_nan_beside_numbers(case):
    shape, kernel, window = CASES[case]
    x = np.round(noise(*shape))
    x[x > 0.5] = np.nan
    x[:, 0] = np.nan
    values = seen_by_taps(x, kernel, np.nan, window)
    places = seen_by_taps(np.arange(x.size).reshape(shape), kernel, -1, window)
    best = np.where(places < 0, -200, np.nan_to_num(values, nan=-100)).argmax(0)[None]
    indices = np.take_along_axis(places, best, 0)[0].astype(np.int64)
    expected = np.where(indices < 0, -np.inf, x.flat[indices])
    for model in pool_models("MaxPool", x, kernel_shape=kernel, **window):
        assert_close(session(model).run(None, {"x": x})[0], expected)
    node = f"y, i = MaxPool {attributes(kernel_shape=kernel, **window)} (x)"
    check(build(node, {"x": x}, outputs="yi", opset=19), {"x": x}, [expected, indices])


def test_an_empty_image_with_padding_has_empty_windows():
    feeds = {"x": noise(1, 1, 8, 0)}
    node = "y = MaxPool <kernel_shape = [7, 1], pads = [0, 1, 0, 0]> (x)"
    check(build(node, feeds), feeds, [np.full((1, 1, 2, 1), -np.inf)])


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        # The last window hangs over the padding's end, and that part is not counted.
        ("strides = [3], pads = [1, 1], ceil_mode = 1", [3 / 3, 12 / 3, 6 / 2]),
        ('strides = [1], auto_pad = "SAME_LOWER"', [3 / 3, 6 / 3, 9 / 3, 12 / 3, 15 / 3, 11 / 3]),
    ],
)
def test_average_counts_padding_at_both_ends_and_no_further(window, expected):
    feeds = {"x": np.float32([[[1, 2, 3, 4, 5, 6]]])}
    node = f"y = AveragePool <kernel_shape = [3], count_include_pad = 1, {window}> (x)"
    check(build(node, feeds), feeds, [[[expected]]])
