"""The quantized operators of com.microsoft, against their formulas."""

from statistics import NormalDist

import ml_dtypes
import numpy as np
import pytest

import tenon
from contrib import refused, run
from harness import ISAS, build, check, integers, noise, session


def pack(values, bits):
    """Along the last axis, from each byte's lowest bits up."""
    count = 8 // bits
    values = np.pad(values, [*[(0, 0)] * (values.ndim - 1), (0, -values.shape[-1] % count)])
    return np.uint8(sum(values[..., i::count] << bits * i for i in range(count)))


def quantize(x, scale, zero):
    limits = np.iinfo(zero.dtype)
    return (np.rint(x / scale) + zero).clip(limits.min, limits.max).astype(zero.dtype)


def dequantize(x, scale, zero):
    return (np.float32(x) - np.float32(zero)) * np.float32(scale)


def block_weights(depth, columns, bits, block, zeros):
    blocks = -(-depth // block)
    values = integers(np.uint8, columns, blocks, block) >> 8 - bits
    scales = noise(columns, blocks)
    zero = integers(np.uint8, columns, blocks) >> 8 - bits
    constants = {"w": pack(values, bits), "s": scales, "b": noise(columns)}
    if zeros == "none":
        zero = np.full_like(zero, 1 << bits - 1)
    else:
        constants["z"] = pack(zero, bits) if zeros == "packed" else np.float32(zero)
    matrix = dequantize(values, scales[..., None], zero[..., None]).reshape(columns, -1)
    return constants, np.float64(matrix[:, :depth].T)


def nbits(constants, depth, bits, block, level=0):
    sizes = f"K = {depth}, N = {len(constants['b'])}, bits = {bits}, block_size = {block}"
    sizes += ", weight_prepacked = 0"
    zero = "z" if "z" in constants else ""
    return (
        f"y = com.microsoft.MatMulNBits <{sizes}, accuracy_level = {level}> (x, w, s, {zero}, , b)"
    )


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("bits", "zeros"),
    [
        (2, "none"),
        (2, "packed"),
        (4, "none"),
        (4, "packed"),
        (4, "float"),
        (8, "none"),
        (8, "packed"),
    ],
)
@pytest.mark.parametrize(("depth", "columns", "block"), [(16, 1, 16), (96, 64, 32), (300, 83, 128)])
def test_matmul_nbits(depth, columns, block, bits, zeros, isa):
    constants, matrix = block_weights(depth, columns, bits, block, zeros)
    nodes = nbits(constants, depth, bits, block)
    for rows in 0, 1, 2, 4, 20:
        feeds = {"x": noise(1, rows, depth)}
        expected = [feeds["x"] @ matrix + constants["b"]]
        check(build(nodes, feeds, constants), feeds, expected, isa=isa)
    check(build(nodes, feeds | constants), feeds | constants, expected, isa=isa)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("bits", [4, 8])
def test_accuracy_level_4_loses_nothing_of_inputs_that_fit_int8(bits, isa):
    constants, matrix = block_weights(96, 70, bits, 32, "packed")
    x = np.float32(integers(np.int8, 8, 96).clip(-127))
    x[:, ::32] = 127
    x *= noise(8, 3).repeat(32, axis=1)
    x[1] = 0
    x[2, 5] = np.nan
    model = build(nbits(constants, 96, bits, 32, level=4), {"x": x}, constants)
    check(model, {"x": x}, [x @ matrix + constants["b"]], isa=isa)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_rows_may_name_their_blocks(bits):
    values, scales = integers(np.uint8, 70, 3, 16) >> 8 - bits, noise(70, 3)
    zeros, groups = integers(np.uint8, 70, 3) >> 8 - bits, np.int32(integers(np.uint8, 40) % 3)
    matrix = dequantize(values.reshape(70, 48)[:, :40], scales[:, groups], zeros[:, groups]).T
    operands = {"x": noise(2, 40), "w": pack(values, bits), "s": scales, "z": pack(zeros, bits)}
    node = f"MatMulNBits <K = 40, N = 70, bits = {bits}, block_size = 16> (x, w, s, z, g)"
    run(node, operands | {"g": groups}, [operands["x"] @ matrix])
    refused(node, operands | {"g": groups + 1}, "g_idx names block 3 of 3")
    refused(node, operands | {"g": groups[1:]}, "g_idx should have 40")


FP4 = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
# NF4 has evenly spaced quantiles of the normal distribution, seven below zero and eight above it.
LEVELS = [*np.linspace(1 - 0.9677083, 0.5, 8), *np.linspace(0.5, 0.9677083, 9)[1:]]
NF4 = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


@pytest.mark.parametrize("is_transposed", [0, 1])
@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize(("rows", "columns"), [(4, 16), (75, 131)])
def test_matmul_bnb4(rows, columns, kind, is_transposed):
    count = rows * columns
    w, scales = integers(np.uint8, -(-count // 2)), noise(-(-count // 32))
    numbers = (NF4 / NF4[-1] if kind else np.r_[FP4, -FP4])[np.stack([w >> 4, w & 15], 1).ravel()]
    matrix = (numbers[:count] * scales.repeat(32)[:count]).reshape(rows, columns)
    matrix = matrix.T if is_transposed else matrix
    operands = {"x": noise(2, 4, len(matrix)), "w": w, "s": scales}
    node = f"""MatMulBnb4 <N = {rows}, K = {columns}, block_size = 32, quant_type = {kind},
        transB = {is_transposed}> (x, w, s)"""
    run(node, operands, [operands["x"] @ matrix])
    refused(node, operands | {"w": w[1:]}, "input 1 should have")


@pytest.mark.parametrize("name", "wsz")
def test_weights_of_another_size_are_refused(name):
    constants, _ = block_weights(64, 8, 4, 32, "packed")
    constants[name] = constants[name][:-1]
    with pytest.raises(tenon.Error, match=f'"{name}" should have 8 by'):
        session(build(nbits(constants, 64, 4, 32), {"x": noise(1, 64)}, constants))


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("stored", ["int4", "uint4", 4, 8])
def test_gather_block_quantized(stored, has_zeros):
    values, zero = (integers(np.uint8, 9, n) >> (0 if stored == 8 else 4) for n in (48, 3))
    if isinstance(stored, str):
        kind, usual, bits = getattr(ml_dtypes, stored), 0, 4
        constants = {"w": values.astype(kind), "z": zero.astype(kind)}
        values, zero = constants.values()
    else:
        usual, bits = 1 << stored - 1, stored
        constants = {"w": pack(values, bits), "z": pack(zero, bits)}
    constants["s"] = noise(9, 3)
    table = dequantize(
        values, constants["s"].repeat(16, 1), zero.repeat(16, 1) if has_zeros else usual
    )
    feeds = {"i": np.int64([[8, 0], [-2, 0]])}
    operands = "w, i, s, z" if has_zeros else "w, i, s"
    nodes = f"y = com.microsoft.GatherBlockQuantized <block_size = 16, bits = {bits}> ({operands})"
    check(build(nodes, feeds, constants, opset=21), feeds, [table[feeds["i"]]])


def test_gathering_past_the_table_gives_zeros():
    operands = {"w": integers(np.uint8, 3, 16), "i": np.int32([3, -3, -4]), "s": noise(3, 1)}
    expected = dequantize(operands["w"], operands["s"], 128)[[0, 0, 0]] * [[0], [1], [0]]
    run("GatherBlockQuantized <block_size = 16, bits = 8> (w, i, s)", operands, [expected])


@pytest.mark.parametrize("stored", ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"])
@pytest.mark.parametrize(
    ("block", "scales"), [(16, (5, 2)), (16, (1, 2)), (0, (5, 1)), (0, (1, 1))]
)
def test_gathering_small_floats(block, scales, stored):
    constants = {"w": noise(5, 32).astype(getattr(ml_dtypes, stored)), "s": noise(*scales)}
    table = np.float32(constants["w"]) * constants["s"].repeat(32 // scales[1], axis=1)
    feeds = {"i": np.int64([4, 1])}
    nodes = f"y = com.microsoft.GatherBlockQuantized <block_size = {block}> (w, i, s)"
    check(build(nodes, feeds, constants, opset=23), feeds, [table[[4, 1]]])


Q, R = integers(np.uint8, 2, 3, 4, 37), integers(np.uint8, 3, 4, 1)
M, MATRIX, BIAS = integers(np.int8, 37, 5), Q[0, 0], np.int32(integers(np.int16, 4, 5))
S, T, Z, Y = np.float32(0.031), np.float32(0.047), np.uint8(120), np.uint8(99)
X, W = dequantize(Q, S, Z), dequantize(M, abs(noise(5)) / 99, 0)
OPERANDS = {"q": Q, "r": R, "m": M, "a": MATRIX, "at": MATRIX.T, "c": BIAS, "x": X}
OPERANDS |= {"picks": Q[0] > 99, "shorts": np.int16(M) * 9}
CONSTANTS = {"s": S, "t": T, "z": Z, "zy": Y, "sm": abs(noise(5)) / 99, "b": noise(5)}
CONSTANTS |= {"zm": np.zeros(5, np.int8), "fine": np.float32(1 / 256)}
CONSTANTS |= {"filters": M.T[..., None, None], "rows": np.int16(MATRIX), "each_row": noise(4, 1)}
GEMM = X[0, 0] @ W + BIAS * S * CONSTANTS["sm"]
SPREAD = (X.max() - X.min()) / np.float32(255)
ZERO = np.uint8(np.rint(-X.min() / SPREAD))
FORMULAS = {
    "QuantizeLinear(x, t, zy)": quantize(X, T, Y),
    "DequantizeLinear(q, s, z)": X,
    "QLinearAdd(q, s, z, r, t, zy, t, z)": quantize(X + dequantize(R, T, Y), T, Z),
    "QLinearMul(r, t, , q, s, z, t)": quantize(X * dequantize(R, T, 0), T, np.uint8(0)),
    "QLinearSigmoid(q, s, z, fine, zy)": quantize(1 / (1 + np.exp(-X)), 1 / 256, Y),
    "QLinearLeakyRelu <alpha = 0.5> (q, s, z, t, zy)": quantize(np.maximum(X, X / 2), T, Y),
    "QLinearConcat <axis = 1> (t, zy, q, s, z, q, t, zy)": np.hstack([quantize(X, T, Y), Q]),
    "QLinearAveragePool <kernel_shape = [1, 37]> (q, s, z, t, zy)": quantize(
        X.mean(3, keepdims=True), T, Y
    ),
    "QLinearGlobalAveragePool(q, s, z, t, zy)": quantize(X.mean((2, 3), keepdims=True), T, Y),
    "QLinearGlobalAveragePool <channels_last = 1> (q, s, z, t, zy)": quantize(
        X.mean((1, 2), keepdims=True), T, Y
    ),
    "QLinearWhere(picks, q, s, z, r, t, zy, t, z)": quantize(
        np.where(Q[0] > 99, X, dequantize(R, T, Y)), T, Z
    ),
    "NhwcMaxPool <kernel_shape = [3, 4]> (q)": Q.max((1, 2), keepdims=True),
    "QLinearConv <channels_last = 1> (q, s, z, filters, sm, zm, t, zy)": quantize(X @ W, T, Y),
    "MatMulInteger16(rows, shorts)": np.int32(MATRIX) * 9 @ np.int32(M),
    "MatMulIntegerToFloat(q, m, s, sm, z, zm, b)": X @ W + noise(5),
    "MatMulIntegerToFloat(q, m, sm, s, z)": X @ W,
    "MatMulIntegerToFloat(q, m, s, each_row, z)": X @ M * noise(4, 1),
    "QLinearAveragePool <kernel_shape = [1, 20], strides = [1, 20], ceil_mode = 1,"
    " count_include_pad = 1> (q, s, z, t, zy)": quantize(np.add.reduceat(X, [0, 20], 3) / 20, T, Y),
    "DynamicQuantizeMatMul(x, m, sm, , b)": dequantize(quantize(X, SPREAD, ZERO), SPREAD, ZERO) @ W
    + noise(5),
    "QGemm(a, s, z, m, sm, zm, c)": GEMM,
    "QGemm <transA = 1, alpha = 0.5> (at, s, z, m, sm, zm, c, t, zy)": quantize(GEMM / 2, T, Y),
}


@pytest.mark.parametrize("node", FORMULAS)
def test_formulas(node):
    check(build(f"y = com.microsoft.{node}", OPERANDS, CONSTANTS), OPERANDS, [FORMULAS[node]])


def test_dynamic_quantize_lstm_is_close_to_the_float_one():
    feeds = {"x": noise(5, 2, 6)}
    w, r = integers(np.int8, 2, 6, 16), integers(np.int8, 2, 4, 16)
    scales = abs(noise(2, 16)) / 300
    constants = {"w": w, "r": r, "s": scales, "z": np.zeros((2, 16), np.int8), "b": noise(2, 32)}
    constants |= {
        "fw": (w * scales[:, None]).swapaxes(1, 2),
        "fr": (r * scales[:, None]).swapaxes(1, 2),
    }
    given = '<hidden_size = 4, direction = "bidirectional">'
    expected = session(build(f"y = LSTM {given} (x, fw, fr, b)", feeds, constants)).run(None, feeds)
    nodes = f"y = com.microsoft.DynamicQuantizeLSTM {given} (x, w, r, b, , , , , s, z, s, z)"
    check(build(nodes, feeds, constants), feeds, expected)
