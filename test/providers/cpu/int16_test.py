"""The option math=int16, against the same session in float32."""

import numpy as np
import pytest

import tenon
from harness import ISAS, build, noise, session, steps

# Each kernel: AVX-512 has one only with VNNI, and the baseline has no dot products.
KERNELS = [{"isa": isa} for isa in ISAS] + [{"isa": "avx2", "dot_products": "off"}] * (
    "avx2" in ISAS
)
each_kernel = pytest.mark.parametrize("options", KERNELS, ids=lambda x: "-".join(x.values()))
# About what rounding both operands to float16 costs a dot product.
ERROR = 5e-4


def both(model, feeds, options):
    return (session(model, math=x, **options).run(None, feeds)[0] for x in ("int16", "float32"))


def is_rounded(options):
    """Whether this processor has a kernel for these options."""
    flags = ",".join(f"{key}={value}" for key, value in options.items())
    model = build("y = MatMul(x, w)", {"x": noise(9, 64)}, {"w": noise(64, 64)})
    return "int16" in steps(model, "-p", f"cpu:math=int16,{flags}")[0]["note"]


def assert_rows_agree(actual, expected, error=ERROR):
    """Each row is judged by its own size, and what is not finite must be the same."""
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    actual, expected = (np.where(is_finite, np.float64(x), 0) for x in (actual, expected))
    sizes = np.linalg.norm(expected, axis=-1)
    assert (np.linalg.norm(actual - expected, axis=-1) <= error * sizes).all()


def test_some_kernel_rounds():
    assert is_rounded({"isa": "baseline"})


def test_another_value_is_refused():
    with pytest.raises(tenon.Error, match='math is float32 or int16, not "int8"'):
        session(build("y = Neg(x)", {"x": noise(1)}), math="int8")


@each_kernel
@pytest.mark.parametrize("rows", [1, 2, 3, 7, 8, 11, 50, 200])
@pytest.mark.parametrize(
    ("depth", "columns"), [(32, 32), (33, 70), (257, 50), (600, 129), (3100, 35)]
)
def test_a_layer_with_its_epilogue(options, rows, depth, columns):
    feeds = {"x": noise(rows, depth), "r": noise(rows, columns)}
    nodes = "m = MatMul(x, w) s = Add(m, b) t = Add(s, r) y = LeakyRelu <alpha = 0.5> (t)"
    model = build(nodes, feeds, {"w": noise(depth, columns), "b": noise(columns)})
    actual, expected = both(model, feeds, options)
    assert_rows_agree(actual, expected)
    assert np.array_equal(actual, expected) != is_rounded(options)


@each_kernel
@pytest.mark.parametrize("depth", [32, 255, 256, 2000])
def test_no_sum_overflows_where_the_operands_are_parallel(options, depth):
    x = np.stack(
        [np.ones(depth), -np.ones(depth), noise(depth), np.eye(depth)[0]], dtype=np.float32
    )
    model = build("y = MatMul(x, w)", {"x": x}, {"w": np.tile(x.T, 8)})
    assert_rows_agree(*both(model, {"x": x}, options))


def odd_rows(depth):
    sizes = [0, 1, 1e-42, 1e-36, 1e-25, 1e-16, 1e-14, 1e14, 1e16, 1e25, 1e36]
    x = noise(len(sizes) + 6, depth)
    x[: len(sizes)] *= np.float32(sizes)[:, None]
    x[-1, 0], x[-2, -1], x[-3, 5] = np.nan, np.inf, -np.inf
    x[-4, [3, -3]] = np.inf
    x[-5, : depth // 2] = 0
    x[-6, -1] = 1e30
    return x


@each_kernel
@pytest.mark.parametrize("depth", [41, 700, 1700])
def test_rows_that_are_zero_huge_tiny_or_not_finite(options, depth):
    weights = noise(depth, 45)
    weights[-1, :3] = 0, 1e-20, -1e-20  # These meet an infinity.
    feeds = {"x": odd_rows(depth)}
    actual, expected = both(build("y = MatMul(x, w)", feeds, {"w": weights}), feeds, options)
    is_subnormal = np.arange(len(expected)) == 2
    assert_rows_agree(actual[~is_subnormal], expected[~is_subnormal])
    assert_rows_agree(actual[is_subnormal], expected[is_subnormal], error=0.01)


@each_kernel
@pytest.mark.parametrize("size", [0, 1e-36, 1e-20, 1e25, 1e35, np.inf, np.nan])
def test_such_columns_of_weights(options, size):
    weights = noise(64, 40)
    weights[:, 7] *= size
    feeds = {"x": noise(20, 64)}
    actual, expected = both(build("y = MatMul(x, w)", feeds, {"w": weights}), feeds, options)
    assert_rows_agree(actual.T, expected.T)


CONVOLUTIONS = {
    "pointwise": ("", (2, 48, 15, 14), (40, 48, 1, 1)),
    "strided pointwise": ("strides = [2, 2], pads = [1, 0, 0, 1]", (1, 48, 30, 31), (40, 48, 1, 1)),
    "strided": ("strides = [2, 2], pads = [1, 1, 1, 1]", (1, 35, 15, 14), (20, 35, 3, 3)),
    "dilated": ("dilations = [2, 2]", (1, 300, 8, 8), (20, 300, 3, 2)),
    "grouped": ("group = 2, pads = [2, 2]", (2, 66, 40), (34, 33, 5)),
    "in bands": ("pads = [0, 1, 0, 1]", (1, 32, 100, 90), (32, 32, 1, 3)),
    "winograd 4": ("pads = [1, 1, 1, 1]", (1, 65, 26, 23), (50, 65, 3, 3)),
    "winograd 2": ("pads = [1, 1, 1, 1]", (1, 300, 7, 7), (64, 300, 3, 3)),
}


@each_kernel
@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize("pixel", [1, 0, 1e30, 1e-30, np.inf, np.nan])
def test_a_pixel_affects_only_its_own_windows(options, name, pixel):
    attributes, x, w = CONVOLUTIONS[name]
    feeds = {"x": noise(*x)}
    feeds["x"][0, :, ..., 4] *= pixel if np.isfinite(pixel) else 1
    feeds["x"][0, 3].flat[4] *= 1 if np.isfinite(pixel) else pixel
    node = f"y = Conv <{attributes}> (x, w)".replace("<>", "")
    actual, expected = both(build(node, feeds, {"w": noise(*w)}), feeds, options)
    error = 4 * ERROR if name.startswith("winograd") else ERROR
    assert_rows_agree(np.moveaxis(actual, 1, -1), np.moveaxis(expected, 1, -1), error)
    assert np.array_equal(actual, expected, equal_nan=True) != is_rounded(options)


def attention_feeds(keys):
    return {"q": noise(1, 4, 170, 50), "k": noise(1, 2, keys, 50), "v": noise(1, 2, keys, 70)}


@each_kernel
@pytest.mark.parametrize("keys", [65, 170, 600])
@pytest.mark.parametrize("attributes", ["scale = 0.1", "is_causal = 1", "softcap = 2.0"])
def test_attention(options, keys, attributes):
    feeds = attention_feeds(keys)
    model = build(f"y = Attention <{attributes}> (q, k, v)", feeds, opset=24)
    actual, expected = both(model, feeds, options)
    assert_rows_agree(actual, expected, 2 * ERROR)
    assert np.array_equal(actual, expected) != is_rounded(options)


@pytest.mark.parametrize("operand", "qkv")
@pytest.mark.parametrize("size", [0, 1e-30, 1e4, 1e30, np.inf, np.nan])
def test_attention_with_one_odd_token_that_the_mask_hides(operand, size):
    feeds = attention_feeds(300) | {"mask": np.arange(300)[None] != 100}
    if operand == "q" and size > 1:
        feeds["q"][:, :, 100] = 0
        feeds["q"][:, :, 100, 0] = size
    else:
        feeds[operand][:, :, 100] *= size
    model = build("y = Attention(q, k, v, mask)", feeds, opset=24)
    assert_rows_agree(*both(model, feeds, {}), 2 * ERROR)


def test_results_do_not_depend_on_the_threads():
    feeds = {"x": odd_rows(300).repeat(20, axis=0)}
    nodes = "a = MatMul(x, w) b = MatMul(x, v) y = Concat <axis = 1> (a, b)"
    model = build(nodes, feeds, {"w": noise(300, 70), "v": noise(300, 33)})
    first, *others = (
        session(model, math="int16", threads=n).run(None, feeds)[0] for n in (1, 2, 5)
    )
    for other in others:
        np.testing.assert_array_equal(other, first)
    assert_rows_agree(first[60:], session(model).run(None, feeds)[0][60:])
