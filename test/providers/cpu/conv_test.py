"""Every way to convolve, on every instruction set."""

import numpy as np
import pytest
from windows import attributes, convolve

from harness import ISAS, assert_close, build, check, noise, session

SAME = {"pads": [1, 1, 1, 1]}
# Input shape, weight shape, attributes.
CASES = {
    "pointwise": ((2, 24, 5, 7), (70, 24, 1, 1), {}),
    "pointwise strided": ((1, 16, 9, 8), (17, 16, 1, 1), {"strides": [2, 3]}),
    "pointwise padded": ((1, 5, 3, 4), (3, 5, 1, 1), {"pads": [1, 0, 2, 1]}),
    "pointwise deep": ((1, 1601, 3, 3), (9, 1601, 1, 1), {}),
    "stem": ((2, 3, 23, 19), (33, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "patches": ((1, 3, 32, 48), (20, 3, 16, 16), {"strides": [16, 16]}),
    "taps in several blocks": ((1, 130, 7, 6), (18, 130, 3, 3), {"strides": [2, 2], **SAME}),
    "taps cut in pieces": ((1, 400, 5, 5), (7, 400, 2, 3), {}),
    "dilated": ((1, 6, 11, 13), (5, 6, 3, 2), {"dilations": [2, 3], "pads": [2, 0, 1, 4]}),
    "grouped": ((2, 12, 6, 7), (30, 4, 3, 3), {"group": 3, **SAME}),
    "grouped pointwise": ((1, 12, 6, 7), (40, 6, 1, 1), {"group": 2}),
    "channel multiplier": ((1, 5, 6, 7), (10, 1, 3, 3), {"group": 5}),
    "depthwise": ((2, 35, 9, 17), (35, 1, 3, 3), {"group": 35, **SAME}),
    "depthwise strided": ((1, 48, 14, 31), (48, 1, 3, 3), {"group": 48, "strides": [2, 2], **SAME}),
    "depthwise 5x5": ((1, 16, 4, 12), (16, 1, 5, 5), {"group": 16, "pads": [2, 2, 2, 2]}),
    "depthwise 7x7": ((1, 20, 9, 15), (20, 1, 7, 7), {"group": 20, "pads": [3, 3, 3, 3]}),
    "depthwise dilated": ((1, 3, 8, 19), (3, 1, 2, 3), {"group": 3, "dilations": [3, 2], **SAME}),
    "depthwise in padding": ((1, 4, 2, 2), (4, 1, 2, 2), {"group": 4, "pads": [3, 3, 3, 3]}),
    "depthwise 1-D": ((2, 9, 40), (9, 1, 5), {"group": 9, "pads": [4, 0]}),
    "depthwise 5x5 strided": (
        (1, 19, 5, 71),
        (19, 1, 5, 5),
        {"group": 19, "strides": [2, 2], **SAME},
    ),
    "depthwise 7x7 strided": (
        (1, 17, 9, 40),
        (17, 1, 7, 7),
        {"group": 17, "strides": [1, 2], **SAME},
    ),
    "depthwise stride 3": ((1, 17, 4, 60), (17, 1, 2, 4), {"group": 17, "strides": [1, 3], **SAME}),
    "depthwise wide and dilated": (
        (1, 33, 3, 35),
        (33, 1, 1, 5),
        {"group": 33, "dilations": [1, 3], "pads": [1, 20, 0, 19]},
    ),
    "depthwise long": ((1, 18, 600), (18, 1, 31), {"group": 18, "pads": [15, 15]}),
    "depthwise 3-D": ((2, 17, 4, 5, 6), (17, 1, 3, 2, 3), {"group": 17, "pads": [1, 0, 1] * 2}),
    "groups of 2": ((1, 22, 5, 18), (22, 2, 3, 3), {"group": 11, **SAME}),
    "groups of 4": ((2, 36, 5, 17), (36, 4, 3, 3), {"group": 9, **SAME}),
    "groups of 4 in one vector": ((1, 8, 5, 17), (8, 4, 3, 3), {"group": 2, **SAME}),
    "groups of 2 to 6": ((1, 10, 5, 9), (30, 2, 3, 3), {"group": 5, **SAME}),
    "groups of 8 copied": ((1, 128, 4, 35), (128, 8, 3, 3), {"group": 16, "pads": [1, 4, 1, 5]}),
    "groups of 16 copied": (
        (1, 64, 5, 67),
        (64, 16, 3, 3),
        {"group": 4, "strides": [2, 2], **SAME},
    ),
    "blur": ((2, 3, 9, 93), (3, 1, 5, 5), {"group": 3, **SAME}),
    "blur strided": ((1, 3, 9, 43), (3, 1, 4, 4), {"group": 3, "strides": [2, 2]}),
    "one channel to two": ((1, 1, 7, 141), (2, 1, 3, 3), {}),
    "one long filter": ((2, 1, 4500), (1, 1, 41), {"pads": [3, 0]}),
    "one long filter strided": ((1, 1, 500), (1, 1, 41), {"strides": [3]}),
    **{f"to {n} channels": ((1, 37, 5, 11), (n, 37, 3, 3), SAME) for n in (1, 2, 3, 4, 7)},
    "groups to one channel": ((1, 60, 5, 7), (3, 20, 2, 2), {"group": 3}),
    "mostly padding": ((2, 33, 9, 8), (19, 33, 3, 3), {"dilations": [6, 9], "pads": [6, 9] * 2}),
    "1-D": ((2, 7, 40), (9, 7, 5), {"strides": [2], "pads": [2, 1]}),
    "3-D": ((2, 3, 5, 6, 7), (4, 3, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1], "strides": [1, 2, 1]}),
    "winograd 2x2": ((2, 70, 7, 7), (65, 70, 3, 3), SAME),
    "winograd 4x4": ((1, 33, 18, 23), (47, 33, 3, 3), SAME),
    "winograd unpadded": ((1, 32, 19, 17), (32, 32, 3, 3), {}),
    "winograd uneven padding": ((1, 32, 17, 17), (32, 32, 3, 3), {"pads": [0, 2, 3, 1]}),
    "winograd in blocks": ((2, 24, 53, 50), (24, 24, 3, 3), SAME),
    "winograd dilated": (
        (2, 40, 23, 25),
        (40, 40, 3, 3),
        {"dilations": [2, 3], "pads": [2, 3, 1, 0]},
    ),
    **{
        f"winograd of {k}": ((2, 49, 301), (50, 49, k), {"pads": [k // 2, 1]})
        for k in (3, 5, 8, 11)
    },
    "winograd of 7 dilated": ((1, 48, 903), (48, 48, 7), {"dilations": [5], "pads": [15, 15]}),
    "winograd of 7x1": ((2, 48, 23, 6), (48, 48, 7, 1), {"pads": [3, 0, 3, 0]}),
    "winograd of 1x7": ((2, 48, 6, 23), (48, 48, 1, 7), {"pads": [0, 3, 0, 3]}),
    "no images": ((0, 3, 5, 5), (4, 3, 3, 3), {}),
    "no input channels": ((1, 0, 5, 5), (4, 0, 3, 3), SAME),
}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("case", CASES)
def test_conv_with_and_without_an_epilogue(case, isa):
    image, kernel, window = CASES[case]
    x, constants = noise(*image), {"w": noise(*kernel, seed=1), "b": noise(kernel[0])}
    product = convolve(x, constants["w"], constants["b"], **window)
    conv = f"Conv {attributes(**window)} (x, w, b)"
    check(build(f"y = {conv}", {"x": x}, constants), {"x": x}, [product], isa=isa)

    # The residual is a temporary, which the kernel may overwrite.
    feeds = {"x": x, "r": noise(*product.shape, seed=2)}
    total = product - feeds["r"]
    for activation, expected in (
        ("Relu", np.maximum(total, 0)),
        ("LeakyRelu", np.maximum(total, total / 100)),
    ):
        nodes = f"c = {conv} n = Neg(r) s = Add(c, n) y = {activation}(s)"
        check(build(nodes, feeds, constants), feeds, [expected], isa=isa)


@pytest.mark.parametrize(
    "case",
    [
        "stem",
        "grouped",
        "depthwise",
        "to 3 channels",
        "mostly padding",
        "winograd in blocks",
        "winograd of 11",
    ],
)
def test_weights_may_be_inputs(case):
    image, kernel, window = CASES[case]
    feeds = {"x": noise(*image), "w": noise(*kernel, seed=1)}
    model = build(f"y = Conv {attributes(**window)} (x, w)", feeds, free=True)
    check(model, feeds, [convolve(feeds["x"], feeds["w"], **window)])


def test_one_session_takes_any_image_size():
    w = noise(64, 64, 3, 3)
    model = build(
        f"y = Conv {attributes(**SAME)} (x, w)", {"x": noise(1, 64, 1, 1)}, {"w": w}, free=True
    )
    runner = session(model)
    for shape in [(1, 64, 1, 1), (3, 64, 30, 41), (1, 64, 2, 9)]:
        x = noise(*shape)
        assert_close(runner.run(None, {"x": x})[0], convolve(x, w, **SAME))


WINOGRAD = [case for case in CASES if case.startswith("winograd")]


def assert_each_window_is_right(x, w, window, **options):
    """Each output may be off only by a share of its own terms. The residual is overwritten."""
    bias = noise(len(w))
    with np.errstate(invalid="ignore"):
        product = convolve(x, w, bias, **window)
        terms = convolve(np.abs(x), np.abs(w), np.abs(bias), **window) + 1
        feeds = {"x": x, "r": np.tanh(noise(*product.shape))}
        expected = np.maximum(product - feeds["r"], (product - feeds["r"]) / 100)
    nodes = f"c = Conv {attributes(**window)} (x, w, b) n = Neg(r) s = Add(c, n) y = LeakyRelu(s)"
    (y,) = session(build(nodes, feeds, {"w": w, "b": bias}), **options).run(None, feeds)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(y[~finite], expected[~finite])
    assert (np.abs(y[finite] - expected[finite]) <= 1e-5 * terms[finite]).all()


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("value", [300, 1e6, -1e30, np.inf, np.nan])
@pytest.mark.parametrize("case", WINOGRAD)
def test_an_extreme_pixel_stays_in_its_windows(case, value, isa):
    image, kernel, window = CASES[case]
    x = noise(*image)
    x[0, 3].flat[0] = x[-1, -1].flat[-2] = x[0, 5].flat[5 * image[-1] % x[0, 0].size + 3] = value
    x[0, 7].flat[77 % x[0, 0].size] = value
    assert_each_window_is_right(x, noise(*kernel, seed=1), window, isa=isa)


def test_a_large_channel_with_small_weights_does_not_hide_an_outlier():
    x, w = noise(1, 32, 20, 20), noise(32, 32, 3, 3)
    x[0, 0] *= 1e6
    w[:, 0] /= 1e6
    x[0, 1, 7, 7] = 1e6
    assert_each_window_is_right(x, w, {})


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("case", ["depthwise", "groups of 4", "blur", "to 3 channels"])
def test_lanes_do_not_leak_into_one_another(case, isa):
    image, kernel, window = CASES[case]
    x = noise(*image)
    x[0, 0, 2, 3] = x[-1, -1, -1, -1] = np.nan
    assert_each_window_is_right(x, noise(*kernel, seed=1), window, isa=isa)


@pytest.mark.parametrize("kernel", [(3, 3), (1, 7)])
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_weight_that_is_not_finite_spoils_only_its_own_channel(value, kernel):
    x, w = noise(1, 32, 20, 22), noise(32, 32, *kernel)
    w[3, 4, 0, 1] = value
    assert_each_window_is_right(x, w, {})


@pytest.mark.parametrize("case", WINOGRAD)
def test_these_cases_do_use_winograd(case):
    image, kernel, window = CASES[case]
    feeds = {"x": noise(*image)}
    model = build(f"y = Conv {attributes(**window)} (x, w)", feeds, {"w": noise(*kernel)})
    on, off = (session(model, winograd=state).run(None, feeds)[0] for state in ("on", "off"))
    assert (on != off).mean() > 0.5


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("scale", [1, 1e-30])
@pytest.mark.parametrize("case", WINOGRAD)
def test_a_window_of_zeros_gives_exactly_zero(case, scale, isa):
    image, kernel, window = CASES[case]
    x = noise(*image) * np.float32(scale) * (noise(*image[2:]) > 1.3)
    w = noise(*kernel, seed=1)
    model = build(f"y = Conv {attributes(**window)} (x, w)", {"x": x}, {"w": w})
    (y,) = session(model, isa=isa).run(None, {"x": x})
    expected = convolve(x, w, **window)
    assert (expected == 0).any()
    assert (y[expected == 0] == 0).all()
    assert_close(y, expected)


@pytest.mark.parametrize("step", [1, 1 / 16])
def test_weights_that_count_give_exact_sums(step):
    x = np.float32(noise(1, 32, 20, 20) > 0)
    w = np.round(3 * noise(32, 32, 3, 3)) * np.float32(step)
    check(build("y = Conv(x, w)", {"x": x}, {"w": w}), {"x": x}, [convolve(x, w)], tolerance=0)


@pytest.mark.parametrize(
    "case",
    [
        "pointwise deep",
        "winograd in blocks",
        "winograd of 7 dilated",
        "depthwise",
        "one long filter",
    ],
)
def test_results_do_not_depend_on_the_thread_count(case):
    image, kernel, window = CASES[case]
    feeds = {"x": noise(*image)}
    feeds["x"].flat[::9001] = 1e6
    model = build(f"y = Conv {attributes(**window)} (x, w)", feeds, {"w": noise(*kernel)})
    one, *others = (session(model, threads=n).run(None, feeds)[0] for n in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other, one)
