"""Convolutions that take in the scaling of channels before them, and the pool after them."""

import numpy as np
import pytest
from windows import attributes, convolve

from harness import ISAS, build, check, noise, operators, session

CHANNELS = 40
# The first overflows the cache, and so runs in bands.
SIZES = [(2, 91, 83), (3, 5, 4), (1, 1, 1), (0, 3, 3)]
# The convolution that follows the scaling: its weight shape and attributes.
CONVS = {
    "pointwise": ((24, CHANNELS, 1, 1), {}),
    "strided": ((9, CHANNELS, 2, 3), {"strides": [2, 1], "pads": [1, 2, 0, 1]}),
    "winograd": ((CHANNELS, CHANNELS, 3, 3), {"pads": [1] * 4}),
    "depthwise": ((CHANNELS, 1, 3, 3), {"group": CHANNELS, "pads": [1] * 4}),
}
# This gives the image `m` its layout.
STEM = "m = Conv(x, stem)"
STEM_WEIGHTS = noise(CHANNELS, 3, 1, 1)


def normalized(case, size, activation="Relu"):
    """Returns a model with a BatchNormalization before a convolution, its feeds and its result."""
    shape, window = CONVS[case]
    feeds = {"x": noise(size[0], 3, *size[1:])}
    scale, shift, mean, deviation = noise(4, CHANNELS, 1, 1)
    constants = {"stem": STEM_WEIGHTS, "w": noise(*shape), "s": scale.ravel(), "b": shift.ravel()}
    constants |= {"mean": mean.ravel(), "variance": deviation.ravel() ** 2 + 1}
    # A second reader keeps the normalization from being folded into the stem.
    nodes = f"{STEM} n = BatchNormalization(m, s, b, mean, variance) a = {activation}(n)"
    nodes += (
        f" y = Conv {attributes(**window)} (a, w) z = GlobalMaxPool(m) p = GlobalAveragePool(y)"
    )
    m = convolve(feeds["x"], STEM_WEIGHTS)
    n = (m - mean) / np.sqrt(deviation**2 + 1 + 1e-5) * scale + shift
    y = convolve(np.maximum(n, 0) if activation == "Relu" else np.tanh(n), constants["w"], **window)
    expected = [y, m.max((2, 3), keepdims=True), y.mean((2, 3), keepdims=True)]
    return build(nodes, feeds, constants, ["y", "z", "p"]), feeds, expected


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("case", CONVS)
def test_a_normalization_and_a_pool_join_their_convolution(case, size):
    model, feeds, expected = normalized(case, size)
    assert not {"lowered.BatchNormalization", "Relu", "lowered.GlobalAveragePool"} & {
        *operators(model)
    }
    check(model, feeds, expected)


@pytest.mark.parametrize("isa", ISAS)
def test_any_activation_may_follow_the_normalization(isa):
    model, feeds, expected = normalized("strided", SIZES[1], "Tanh")
    assert "Tanh" not in operators(model)
    check(model, feeds, expected, isa=isa)


@pytest.mark.parametrize("case", CONVS)
def test_results_do_not_depend_on_the_thread_count(case):
    model, feeds, _ = normalized(case, (1, 130, 83))
    one, *others = (session(model, threads=n).run(None, feeds) for n in (1, 3, 16))
    for other in others:
        for actual, expected in zip(other, one, strict=True):
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("size", SIZES[:3])
def test_squeeze_and_excite_leaves_no_node_of_its_own(size, isa):
    feeds = {"x": noise(size[0], 3, *size[1:]), "r": noise(size[0], 24, *size[1:])}
    excite, w = noise(CHANNELS, CHANNELS, 1, 1), noise(*CONVS["pointwise"][0])
    nodes = f"{STEM} p = GlobalAveragePool(m) e = Conv(p, excite) g = Sigmoid(e) a = Mul(g, m)"
    nodes += " c = Conv(a, w) y = Add(c, r)"
    model = build(nodes, feeds, {"stem": STEM_WEIGHTS, "excite": excite, "w": w})
    assert not {"Mul", "lowered.GlobalAveragePool"} & {*operators(model)}
    m = convolve(feeds["x"], STEM_WEIGHTS)
    gate = 1 / (1 + np.exp(-convolve(m.mean((2, 3), keepdims=True), excite)))
    check(model, feeds, [convolve(m * gate, w) + feeds["r"]], isa=isa)


@pytest.mark.parametrize(("images", "gates"), [(1, 3), (3, 1)])
@pytest.mark.parametrize("size", [(91, 83), (5, 4)])
def test_either_factor_may_be_broadcast_to_the_batch(images, gates, size):
    feeds = {"x": noise(images, 3, *size), "g": noise(gates, CHANNELS, 1, 1)}
    w = noise(*CONVS["pointwise"][0])
    model = build(f"{STEM} a = Mul(m, g) y = Conv(a, w)", feeds, {"stem": STEM_WEIGHTS, "w": w})
    assert "Mul" not in operators(model)
    check(model, feeds, [convolve(convolve(feeds["x"], STEM_WEIGHTS) * feeds["g"], w)])


@pytest.mark.parametrize("size", SIZES[:2])
def test_a_map_that_is_only_pooled_is_not_kept(size):
    feeds = {"x": noise(size[0], 3, *size[1:])}
    model = build(f"{STEM} y = GlobalAveragePool(m)", feeds, {"stem": STEM_WEIGHTS}, free=True)
    assert "lowered.ConvBlock" in operators(model)
    check(model, feeds, [convolve(feeds["x"], STEM_WEIGHTS).mean((2, 3), keepdims=True)])


@pytest.mark.parametrize(
    ("gate", "outputs"), [((1, 1, 5, 4), ["y"]), ((1, CHANNELS, 1, 1), ["y", "a"])]
)
def test_other_products_stay(gate, outputs):
    feeds = {"x": noise(1, 3, 5, 4), "g": noise(*gate)}
    constants = {"stem": STEM_WEIGHTS, "w": noise(*CONVS["pointwise"][0])}
    model = build(f"{STEM} a = Mul(m, g) y = Conv(a, w)", feeds, constants, outputs)
    assert "Mul" in operators(model)
    check(model, feeds)
