"""The quantized operators of com.microsoft, against their formulas."""

import ml_dtypes
import numpy as np
import pytest

import tenon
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
    zero = "z" if "z" in constants else ""
    return (
        f"y = com.microsoft.MatMulNBits <{sizes}, accuracy_level = {level}> (x, w, s, {zero}, , b)"
    )


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, "none"), (4, "packed"), (4, "float"), (8, "none"), (8, "packed")]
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


Q, R = integers(np.uint8, 2, 3, 4, 37), integers(np.uint8, 3, 4, 1)
M, MATRIX, BIAS = integers(np.int8, 37, 5), Q[0, 0], np.int32(integers(np.int16, 4, 5))
S, T, Z, Y = np.float32(0.031), np.float32(0.047), np.uint8(120), np.uint8(99)
X, W = dequantize(Q, S, Z), dequantize(M, abs(noise(5)) / 99, 0)
OPERANDS = {"q": Q, "r": R, "m": M, "a": MATRIX, "at": MATRIX.T, "c": BIAS, "x": X}
CONSTANTS = {"s": S, "t": T, "z": Z, "zy": Y, "sm": abs(noise(5)) / 99, "b": noise(5)}
CONSTANTS |= {"zm": np.zeros(5, np.int8), "fine": np.float32(1 / 256)}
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
    "MatMulIntegerToFloat(q, m, s, sm, z, zm, b)": X @ W + noise(5),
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
