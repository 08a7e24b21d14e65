"""Integer products and quantizing, which are exact with every instruction set."""

import ml_dtypes
import numpy as np
import pytest
from windows import attributes, convolve

import tenon
from harness import ISAS, build, check, integers, noise, session

TARGETS = [{"isa": isa, "dot_products": dots} for isa in ISAS for dots in ("on", "off")]
SIGNS = [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8), (np.int8, np.uint8)]
everywhere = pytest.mark.parametrize("target", TARGETS, ids=lambda t: "-".join(t.values()))


def requantize(sums, scale, zero):
    limits = np.iinfo(zero.dtype)
    steps = np.rint(sums.astype(np.float32) * scale) + zero
    return steps.clip(limits.min, limits.max).astype(zero.dtype)


def check_fed_and_constant(nodes, operands, expected, **options):
    feeds = {"x": operands["x"]}
    constants = {name: value for name, value in operands.items() if name != "x"}
    check(build(nodes, feeds, constants, opset=21), feeds, [expected], **options)
    check(build(nodes, operands, opset=21, free=True), operands, [expected], **options)


@everywhere
@pytest.mark.parametrize(("a", "b"), [(255, 127), (255, -128)])
def test_sums_of_pairs_do_not_saturate_at_16_bits(a, b, target):
    operands = {"x": np.full((7, 64), a, np.uint8), "w": np.full((64, 33), b, np.int8)}
    expected = np.full((7, 33), 64 * a * b, np.int32)
    check_fed_and_constant("y = MatMulInteger(x, w)", operands, expected, **target)


@everywhere
@pytest.mark.parametrize(("left", "right"), SIGNS)
def test_matmul_around_each_tile(left, right, target):
    for rows, depth, columns in [(1, 1, 1), (2, 0, 3), (3, 7, 17), (4, 64, 64), (13, 1030, 99)]:
        x, w = integers(left, rows, depth), integers(right, depth, columns)
        zx, zw = integers(left), integers(right, columns)
        expected = (np.int32(x) - zx) @ (np.int32(w) - zw)
        operands = {"x": x, "w": w, "zx": zx, "zw": zw}
        check_fed_and_constant("y = MatMulInteger(x, w, zx, zw)", operands, expected, **target)


# The shapes of the operands and of their zero points.
STACKS = {
    "rows": ((5, 9), (9, 4), (5,), ()),
    "stacks": ((2, 1, 5, 9), (3, 9, 4), (2, 1, 5, 1), (3, 1, 4)),
    "one matrix": ((2, 5, 9), (9, 4), (2, 5, 1), (4,)),
    "vectors": ((9,), (9,), (), ()),
}


@pytest.mark.parametrize("case", STACKS)
def test_matmul_with_zero_points_for_rows_and_columns(case):
    x, w, zx, zw = (integers(np.int8, *shape) for shape in STACKS[case])
    expected = (np.int32(x) - (zx[:, None] if zx.ndim == 1 else zx)) @ (np.int32(w) - zw)
    operands = {"x": x, "w": w, "zx": zx, "zw": zw}
    check_fed_and_constant("y = MatMulInteger(x, w, zx, zw)", operands, expected)


@pytest.mark.parametrize("name", ["zx", "zw"])
def test_a_zero_point_of_another_size_is_refused(name):
    feeds = {"x": integers(np.int8, 2, 3), "w": integers(np.int8, 3, 4)}
    feeds |= {"zx": integers(np.int8), "zw": integers(np.int8), name: integers(np.int8, 3)}
    with pytest.raises(tenon.Error, match=f'"{name}" should be one value or one for each'):
        session(build("y = MatMulInteger(x, w, zx, zw)", feeds)).run(None, feeds)


SAME = {"pads": [1, 1, 1, 1]}
WINDOWS = {
    "wide": ((1, 9, 5, 6), (70, 9, 3, 3), {"pads": [1] * 4}),
    "depthwise in bands": ((1, 35, 70, 45), (35, 1, 3, 3), {"group": 35, "pads": [1] * 4}),
    "depthwise beyond float32": ((1, 3, 310), (3, 1, 300), {"group": 3}),
    "groups of 2 to 4": ((2, 10, 5, 6), (20, 2, 2, 3), {"group": 5, "pads": [1] * 4}),
    "pointwise": ((2, 23, 5, 7), (70, 23, 1, 1), {}),
    "stem": ((2, 3, 23, 19), (33, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "3x3": ((1, 32, 7, 6), (18, 32, 3, 3), SAME),
    "dilated": ((1, 5, 11, 13), (5, 5, 3, 2), {"dilations": [2, 3], "pads": [2, 0, 1, 4]}),
    "grouped": ((2, 9, 6, 7), (30, 3, 3, 3), {"group": 3, **SAME}),
    "depthwise": ((2, 67, 9, 17), (67, 1, 3, 3), {"group": 67, "strides": [1, 2], **SAME}),
    "1-D": ((2, 7, 40), (9, 7, 5), {"strides": [2], "pads": [2, 1]}),
    "no input channels": ((1, 0, 5, 5), (4, 0, 3, 3), SAME),
}


@everywhere
@pytest.mark.parametrize("case", WINDOWS)
def test_convolutions_pad_with_the_zero_point(case, target):
    image, kernel, window = WINDOWS[case]
    for left, right in SIGNS:
        x, w = integers(left, *image), integers(right, *kernel)
        zx, zw = integers(left), integers(right, kernel[0])
        centred = np.int32(x) - zx, (np.int32(w).T - zw).T
        operands = {"x": x, "w": w, "zx": zx, "zw": zw}
        nodes = f"y = ConvInteger {attributes(**window)} (x, w, zx, zw)"
        sums = np.int32(convolve(*centred, **window))
        check_fed_and_constant(nodes, operands, sums, **target)

        bias, scales = np.int32(integers(np.int16, kernel[0])), abs(noise(kernel[0])) / 999
        operands |= {"b": bias, "one": np.float32(1), "sw": scales}
        nodes = f"y = QLinearConv {attributes(**window)} (x, one, zx, w, sw, zw, one, zx, b)"
        along = (-1, *[1] * (x.ndim - 2))
        expected = requantize(sums + bias.reshape(along), scales.reshape(along), zx)
        check_fed_and_constant(nodes, operands, expected, **target)


def test_the_alpha_of_a_fused_activation_does_not_scale_the_product():
    feeds = {"x": integers(np.uint8, 3, 64)}
    constants = {"w": integers(np.int8, 64, 5), "s": np.float32(0.5)}
    nodes = "p = MatMulInteger(x, w) c = Cast <to = 1> (p) m = Mul(c, s) y = LeakyRelu(m)"
    check(build(nodes, feeds, constants), feeds)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("stored", [np.uint8, np.int8, np.int16])
def test_quantizing_rounds_to_even_and_saturates(stored, isa):
    x = np.float32([*np.arange(-20, 20) / 4, 1e30, -1e30, np.inf, -np.inf])
    operands = {"x": np.append(x, np.float32("nan")), "s": np.float32(0.5), "z": stored(3)}
    expected = requantize(np.append(x, 0), 2, stored(3))
    check_fed_and_constant("y = QuantizeLinear(x, s, z)", operands, expected, isa=isa)


@pytest.mark.parametrize("stored", [np.int8, ml_dtypes.int4, ml_dtypes.uint2])
@pytest.mark.parametrize(("axis", "block"), [(0, 0), (1, 0), (2, 0), (1, 4), (2, 16)])
def test_each_element_finds_its_scale(axis, block, stored):
    x = noise(3, 101, 67)
    shape = [-(-n // block) if i == axis else n for i, n in enumerate(x.shape)] if block else None
    scale = np.float32(2.0 ** np.rint(noise(*shape or [x.shape[axis]])))
    constants = {"s": scale, "z": np.ones(scale.shape, stored)}
    if block:
        scale = scale.repeat(block, axis)[:, :101, :67]
    else:
        scale = scale.reshape(-1, *[1] * (2 - axis))
    limits = ml_dtypes.iinfo(stored)
    expected = ((np.rint(x / scale) + 1).clip(limits.min, limits.max) - 1) * scale
    both = f"<axis = {axis}, block_size = {block}>"
    nodes = f"q = QuantizeLinear {both} (x, s, z) y = DequantizeLinear {both} (q, s, z)"
    check(build(nodes, {"x": x}, constants, opset=25), {"x": x}, [expected], tolerance=0)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("x", [noise(301, 299), abs(noise(5)), -abs(noise(5)), noise(3) * 0])
def test_dynamic_quantization(x, isa):
    model = build("y, s, z = DynamicQuantizeLinear(x)", {"x": x}, outputs="ysz")
    low, high = x.min(initial=0), x.max(initial=0)
    scale = (high - low) / np.float32(255) or np.float32(1)
    zero = np.uint8(np.rint(-low / scale))
    check(model, {"x": x}, [requantize(x / scale, 1, zero), scale, zero], tolerance=0, isa=isa)
