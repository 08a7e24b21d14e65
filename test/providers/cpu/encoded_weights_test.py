"""Quantized weights stay packed, however the model spells them."""

import ml_dtypes
import numpy as np
import pytest

import tenon
from harness import ISAS, assert_close, build, check, integers, noise, operators, session, steps

# Each type, with the range of its codes.
CODES = {
    "int8": (np.int8, -128, 127),
    "uint8": (np.uint8, 0, 255),
    "int4": (ml_dtypes.int4, -8, 7),
    "uint4": (ml_dtypes.uint4, 0, 15),
    "int2": (ml_dtypes.int2, -2, 1),
    "float4": (ml_dtypes.float4_e2m1fn, -4, 4),
    "float8": (ml_dtypes.float8_e4m3fn, -16, 16),
    "int16": (np.int16, -999, 999),
}


def quantized(kind, shape, axis, block, *, zeros=True):
    """Returns a DequantizeLinear that makes `w`, its constants, and the value of `w`."""
    dtype, low, high = CODES[kind]
    random = np.random.default_rng(0)
    sizes = [] if axis is None else [shape[axis]]
    if block:
        sizes = [-(-size // block) if i == axis else size for i, size in enumerate(shape)]
    constants = {"q": random.integers(low, high + 1, shape).astype(dtype)}
    constants["s"] = np.float32(random.uniform(0.5, 2, sizes) / high)
    if zeros and not kind.startswith("float"):
        constants["z"] = random.integers(low, high + 1, sizes).astype(dtype)

    def spread(parameter):
        parameter = np.float32(parameter)
        if block:
            return parameter.repeat(block, axis).take(range(shape[axis]), axis)
        return parameter.reshape([-1 if i == axis else 1 for i in range(len(shape))])

    value = (np.float32(constants["q"]) - spread(constants.get("z", 0 * constants["s"]))) * spread(
        constants["s"]
    )
    node = (
        f"w = DequantizeLinear <axis = {axis or 0}, block_size = {block}> ({', '.join(constants)})"
    )
    return node, constants, value


SCHEMES = [(None, 0), (0, 0), (1, 0), (0, 32), (1, 32), (0, 20), (1, 20), (0, 2), (0, 1000)]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("kind", CODES)
@pytest.mark.parametrize(("axis", "block"), SCHEMES)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_dequantized_weights(isa, kind, axis, block, is_transposed):
    node, constants, w = quantized(kind, (75, 75), axis, block, zeros=block != 32)
    product = "y = Gemm <transB = 1> (x, w)" if is_transposed else "y = MatMul(x, w)"
    model = build(f"{node} {product}", {"x": noise(1, 75)}, constants, opset=25, free=True)
    runner = session(model, isa=isa)
    for rows in (1, 2, 6, 7, 40):
        x = noise(rows, 75)
        assert_close(runner.run(None, {"x": x})[0], x @ (w.T if is_transposed else w))


@pytest.mark.parametrize(
    ("kind", "axis", "block", "note"),
    [
        ("int4", 0, 32, "kept at 4 bits, in blocks of 32"),
        ("uint8", 1, 0, "kept at 8 bits, in blocks of 1712"),
        ("int2", None, 0, "kept at 2 bits"),
        ("int8", 0, 0, "a panel at a time"),
    ],
)
@pytest.mark.parametrize("rows", [1, 30])
def test_it_gets_epilogues_and_siblings(kind, axis, block, note, rows):
    node, constants, _ = quantized(kind, (1700, 70), axis, block)
    constants |= {"b": noise(70), "dense": noise(1700, 70), "last": noise(70, 70)}
    nodes = f"""{node} m = MatMul(x, w) a = Add(m, b) g = Tanh(a) d = MatMul(x, dense) p = Mul(g, d)
        e = DequantizeLinear(codes, tenth) t = Transpose(e) n = MatMul(p, t)
        r = Add(n, d) y = Relu(r)"""
    constants |= {"codes": integers(np.int8, 70, 70), "tenth": 0.1}
    feeds = {"x": noise(rows, 1700) / 40}
    model = build(nodes, feeds, constants, opset=25)
    assert operators(model) == ["lowered.MatMuls", "Mul", "lowered.EncodedMatMul"]
    assert note in steps(model)[0]["note"]
    check(model, feeds, session(model, optimize=False).run(None, feeds))


@pytest.mark.parametrize("rows", [1, 9])
def test_an_infinity_meets_each_weight_as_in_float32(rows):
    node, constants, w = quantized("uint4", (64, 40), 0, 32)
    feeds = {"x": noise(rows, 64)}
    feeds["x"][0, 3] = np.inf
    with np.errstate(invalid="ignore"):
        expected = (feeds["x"][:, :, None] * w).sum(1)
    assert {str(x) for x in expected[0]} == {"nan", "inf", "-inf"}
    check(build(f"{node} y = MatMul(x, w)", feeds, constants, opset=25), feeds, [expected])


def test_shared_codes_may_have_different_scales():
    nodes = (
        "v = DequantizeLinear(q, s) w = DequantizeLinear(q, t) m = MatMul(x, v) y = MatMul(m, w)"
    )
    feeds = {"x": noise(2, 32)}
    check(
        build(nodes, feeds, {"q": integers(np.int8, 32, 32), "s": 0.5, "t": 3.0}, opset=21), feeds
    )


@pytest.mark.parametrize("kind", ["int8", "uint4", "float8"])
@pytest.mark.parametrize(("axis", "block"), SCHEMES)
def test_a_dequantized_embedding(kind, axis, block):
    node, constants, w = quantized(kind, (41, 301), axis, block)
    feeds = {"i": np.int64([[0, -1, 7], [40, 7, 21]])}
    model = build(f"{node} y = Gather(w, i)", feeds, constants, opset=25)
    assert operators(model) == ["lowered.EncodedGather"]
    check(model, feeds, [w[feeds["i"]]], tolerance=0)
    with pytest.raises(tenon.Error, match="the index 41 is out of range"):
        session(model).run(None, {"i": feeds["i"] + 1})


def test_in_a_float16_graph():
    node, constants, _ = quantized("int4", (64, 64), 0, 32)
    constants["s"] = np.float16(constants["s"])
    feeds = {"i": np.int64([3, 9])}
    model = build(
        f"{node} e = Gather(w, i) t = Transpose(w) y = MatMul(e, t)", feeds, constants, opset=25
    )
    assert {"DequantizeLinear", "Transpose"}.isdisjoint(operators(model))
    check(model, feeds, session(model, optimize=False).run(None, feeds), tolerance=2e-3)


def test_a_models_own_rounding_to_float16_stays():
    node, constants, _ = quantized("int8", (64, 64), 1, 0)
    constants["s"] = np.float16(constants["s"])
    feeds = {"x": noise(3, 64)}
    model = build(f"{node} c = Cast <to = 1> (w) y = MatMul(x, c)", feeds, constants, opset=25)
    check(model, feeds, session(model, optimize=False).run(None, feeds))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("groups", ["shuffled", "uneven", "none"])
def test_nbits_with_an_epilogue(isa, bits, groups):
    depth, columns, blocks = 90, 70, 3
    random = np.random.default_rng(0)
    index = {"shuffled": random.permutation(np.arange(depth) // 32), "none": np.arange(depth) // 32}
    index = np.int32(index.get(groups, random.choice([0, 2, 2], depth)))
    constants = {"w": integers(np.uint8, columns, blocks, 4 * bits), "s": noise(columns, blocks)}
    constants |= {"z": noise(columns, blocks, seed=1) + 2, "g": index, "b": noise(columns)}
    codes = constants["w"][..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1
    w = (codes.reshape(columns, -1)[:, :depth] - constants["z"][:, index]) * constants["s"][
        :, index
    ]
    sizes = f"K = {depth}, N = {columns}, bits = {bits}, block_size = 32"
    nodes = f"""m = com.microsoft.MatMulNBits <{sizes}> (x, w, s, z, {"g" * (groups != "none")}, b)
        a = Add(m, r) y = Relu(a)"""
    for rows in (1, 20):
        feeds = {"x": noise(rows, depth), "r": noise(rows, columns)}
        model = build(nodes, feeds, constants)
        assert operators(model) == ["lowered.EncodedMatMul"]
        expected = np.maximum(feeds["x"] @ w.T + constants["b"] + feeds["r"], 0)
        check(model, feeds, [expected], isa=isa)


def test_integer_products_get_epilogues_and_siblings():
    def layer(name):
        return f"""{name}s = Mul(sx, sw) {name}i = MatMulInteger(q, {name}w, zx)
            {name}c = Cast <to = 1> ({name}i) {name}m = Mul({name}c, {name}s)
            {name} = Add({name}m, bias)"""

    nodes = (
        f"q, sx, zx = DynamicQuantizeLinear(x) {layer('a')} {layer('b')} g = Tanh(a) p = Mul(g, b)"
    )
    nodes += f" {layer('c')} r = Add(c, p) y = Relu(r)"
    constants = {f"{name}w": np.roll(integers(np.int8, 50, 70), i) for i, name in enumerate("abc")}
    constants |= {"sw": abs(noise(70)) / 500, "bias": noise(70)}
    feeds = {"x": noise(2, 9, 50)}
    model = build(nodes, feeds, constants)
    assert operators(model)[1:] == ["lowered.MatMuls", "Mul", "lowered.EncodedMatMul"]
    check(model, feeds)
