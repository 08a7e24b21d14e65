"""The elementwise engine against NumPy: every way to broadcast, every type, and mixed chains."""

import itertools

import numpy as np
import pytest
from onnx import helper

from harness import ISAS, build, noise, operators, session

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
NUMBERS = [*INTEGERS, np.float32, np.float64]


def run(nodes, feeds, constants=None, **options):
    return session(build(nodes, feeds, constants, opset=28), **options).run(None, feeds)[0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def numbers(dtype, count=331, seed=0):
    """Small numbers, which have fast paths of their own, and then extreme ones."""
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        extremes = [0, -0.0, np.inf, -np.inf, np.nan, 2.0**31, -(2.0**31), 1e-40, 3e38, 0.5, 1.5]
        small = random.uniform(-100, 100, count)
    else:
        limits = np.iinfo(dtype)
        extremes = [limits.min, limits.max, limits.max // 3, 0, 1, max(-1, limits.min)]
        small = random.integers(max(-100, limits.min), 100, count)
    rest = random.choice(np.array(extremes, dtype), count - 192)
    return np.concatenate([small[:192].astype(dtype), rest])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64, np.complex128])
@pytest.mark.parametrize(
    "shape", [(700, 2, 3), (3, 5, 257), (2, 300, 7), (9, 4, 255), (2, 3, 1100)]
)
def test_each_operand_may_broadcast_along_any_axes(shape, dtype):
    random = np.random.default_rng(0)
    shapes = list(itertools.product(*((1, size) for size in shape)))
    feeds = {"c": np.ones(shape, bool), "a": np.ones(shape, dtype), "b": np.ones(shape, dtype)}
    opened = session(build("y = Where(c, a, b)", feeds, free=True), threads=3)
    for first, second in itertools.product(shapes, shapes):
        c = random.random(first) < 0.5
        a, b = (random.integers(0, 100, each).astype(dtype) for each in (second, (*first[:2], 1)))
        assert_same(opened.run(None, {"c": c, "a": a, "b": b})[0], np.where(c, a, b))


BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", NUMBERS)
def test_arithmetic_and_comparisons(dtype, isa):
    a, b = numbers(dtype), numbers(dtype, seed=1)
    for op, function in BINARY.items():
        for x, z in (a, b), (a, b[:1]), (a[-1:], b):
            assert_same(run(f"y = {op}(x, z)", {"x": x, "z": z}, isa=isa), function(x, z))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", NUMBERS)
def test_quotients_and_remainders_are_exact(dtype, isa):
    a, b = numbers(dtype), numbers(dtype, seed=1)
    b[b == 0] = 7
    feeds = {"a": a, "b": b}
    rest = np.fmod(a, b)
    assert_same(run("y = Mod <fmod = 1> (a, b)", feeds, isa=isa), rest)
    assert_same(run("y = Mod(a, b)", feeds, isa=isa), np.mod(a, b))
    quotient = a / b if np.dtype(dtype).kind == "f" else (a - rest) // b
    assert_same(run("y = Div(a, b)", feeds, isa=isa), quotient)


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_zero_among_many_divisors_is_refused(op):
    feeds = {"a": np.arange(300), "b": np.arange(300) - 70}
    with pytest.raises(RuntimeError, match="divided by zero"):
        run(f"y = {op}(a, b)", feeds)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_functions_keep_the_sign_of_zero(dtype, isa):
    x = np.concatenate([numbers(dtype), np.arange(-64, 64, dtype=dtype) / 4])
    exact = {"Abs": np.abs, "Ceil": np.ceil, "Floor": np.floor, "Round": np.rint, "Sqrt": np.sqrt}
    exact |= {"Neg": np.negative, "IsNaN": np.isnan, "IsInf": np.isinf, "Sum": np.copy}
    for op, function in exact.items():
        actual, expected = run(f"y = {op}(x)", {"x": x}, isa=isa, optimize=False), function(x)
        assert_same(actual, expected)
        assert_same(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("source", [*NUMBERS, np.float16, np.bool_])
def test_a_cast_gives_in_a_long_row_what_it_gives_alone(source, isa):
    x = numbers(np.int8) > 0 if source is np.bool_ else numbers(source)
    for target in [*NUMBERS, np.float16, np.bool_]:
        nodes = f"y = Cast <to = {helper.np_dtype_to_tensor_dtype(np.dtype(target))}> (x)"
        opened = session(build(nodes, {"x": x}, free=True), isa=isa)
        (y,) = opened.run(None, {"x": x})
        pieces = [opened.run(None, {"x": x[i : i + 7]})[0] for i in range(0, len(x), 7)]
        assert_same(y, np.concatenate(pieces))
        is_defined = np.ones(len(x), bool)
        if x.dtype.kind == "f" and y.dtype.kind in "iu":
            is_defined = (np.float64(x) >= np.iinfo(target).min) & (np.float64(x) < 127)
        assert_same(y[is_defined], x.astype(target)[is_defined])


def test_a_sum_of_many_inputs_that_broadcast():
    feeds = {f"x{i}": noise(*[(500, 1), (3,), (500, 3)][i % 3], seed=i) for i in range(40)}
    assert_same(run(f"y = Sum({', '.join(feeds)})", feeds), sum(feeds.values()))


CHAINS = {
    "photo": "f = Cast <to = 1> (bytes) d = Sub(f, three) y = Div(d, three)",
    "mask": "e = Equal(bytes, seven) n = Not(e) y = Where(n, x, three)",
    "to bytes": "m = Mul(x, column) r = Round(m) c = Clip(r, low, high) y = Cast <to = 2> (c)",
    "through halves": "h = Cast <to = 10> (x) i = Cast <to = 7> (h) y = Cast <to = 11> (i)",
    "several steps in a node": "a = Abs(x) m = Mean(column, three, a, a) y = Mod(three, m)",
    "snake": "a = Mul(x, column) s = Sin(a) p = Mul(s, s) q = Div(p, column) y = Add(x, q)",
}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain_of_mixed_types_has_the_bits_of_its_nodes(chain, isa):
    feeds = {"x": 9 * noise(30011, 3), "column": 9 * noise(30011, 1, seed=1)}
    feeds["bytes"] = np.random.default_rng(0).integers(0, 9, (30011, 3), np.uint8)
    constants = {"three": np.float32([1, 2, 3]), "seven": np.uint8(7)}
    constants |= {"low": np.float32(0), "high": np.float32(255)}
    model = build(CHAINS[chain], feeds, constants, opset=28)
    assert operators(model) == ["lowered.ElementwiseChain"]
    (expected,) = session(model, isa=isa, optimize=False).run(None, feeds)
    assert_same(session(model, isa=isa, threads=3).run(None, feeds)[0], expected)


EXTENDED_CHAINS = {
    "distances": "d = Sub(x, row) p = Mul(d, d) y = ReduceSum(p, last)",
    "two axes": "a = Abs(x) y = ReduceMax <keepdims = 0> (a, both)",
    "broadcast": "m = Mul(x, column) y = ReduceMean(m, last)",
    "requantized": "d = DequantizeLinear(bytes, scale, zero) y = QuantizeLinear(d, half)",
    "quantized function": "d = DequantizeLinear(bytes, scale) s = Softsign(d) a = Add(s, row) "
    "y = QuantizeLinear(a, scale, zero)",
}


@pytest.mark.parametrize("length", [2, 37, 1500])
@pytest.mark.parametrize("chain", EXTENDED_CHAINS)
def test_a_chain_may_quantize_or_end_with_a_reduction(chain, length):
    shape = 90000 // length, 3, length
    feeds = {"x": noise(*shape), "column": noise(shape[0], 1, 1, seed=1)}
    feeds["bytes"] = np.int8(noise(*shape) * 30)
    constants = {"row": noise(length), "last": [-1], "both": [2, 1]}
    constants |= {"scale": 0.03, "half": 0.5, "zero": np.int8(-3)}
    model = build(EXTENDED_CHAINS[chain], feeds, constants)
    assert operators(model) == ["lowered.ExtendedChain"]
    (expected,) = session(model, optimize=False).run(None, feeds)
    assert_same(session(model, threads=3).run(None, feeds)[0], expected)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("a = Abs(x) y = ReduceSum(a, first)", ["Abs", "ReduceSum"]),
        ("a = Abs(x) r = ReduceSum(a, last) y = Neg(r)", ["lowered.ExtendedChain", "Neg"]),
    ],
)
def test_only_the_last_axes_are_reduced_and_only_at_the_end(nodes, expected):
    feeds = {"x": noise(90000, 2)}
    assert operators(build(nodes, feeds, {"first": [0], "last": [1]})) == expected


@pytest.mark.parametrize("count", [5, 200])
def test_any_byte_but_zero_is_true(count):
    a, b = (np.resize(np.uint8(each), count) for each in ([0, 1, 2, 255, 128], [4, 0, 1, 128]))
    feeds = {"a": a.view(bool), "b": b.view(bool)}
    a, b = a != 0, b != 0
    results = {"And(a, b)": a & b, "Or(a, b)": a | b, "Xor(a, b)": a ^ b, "Not(a)": ~a}
    for node, expected in (results | {"Where(a, b, a)": a & b, "Equal(a, b)": a == b}).items():
        assert_same(run(f"y = {node}", feeds).view(np.uint8), expected.view(np.uint8))
