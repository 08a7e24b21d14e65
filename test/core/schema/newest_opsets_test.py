"""The corners of opsets 25 to 29 that ONNX's cases leave out."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import tenon
from harness import CPU_AND_DNNL, PROVIDERS, build, check, integers, noise, operators, session


def check_node(node, feeds, expected, constants=None, free=False, **options):
    model = build(f"y = {node}", feeds, constants, opset=29, free=free)
    check(model, feeds, [expected], **options)


@pytest.mark.parametrize("queries", [1, 130])
@pytest.mark.parametrize(
    ("left", "right", "is_causal"),
    [(0, 0, 0), (7, -1, 1), (-1, 3, 0), (5, 9, 1), (2**63 - 1,) * 2 + (0,)],
)
def test_attention_in_a_window(left, right, is_causal, queries):
    q, k, v = (noise(2, 2, queries, 8, seed=seed) for seed in range(3))
    past = noise(2, 2, 70, 8)
    keys, values = np.concatenate([past, k], 2), np.concatenate([past, v], 2)
    ahead = np.arange(70 + queries) - np.arange(70, 70 + queries)[:, None]
    seen = ((left < 0) | (-ahead <= left)) & ((right < 0) | (ahead <= right))
    weights = np.exp(q @ keys.swapaxes(2, 3) / 8**0.5) * seen * ((ahead <= 0) | (not is_causal))
    check_node(
        f"""Attention <left_window_size = {left}, right_window_size = {right},
            is_causal = {is_causal}> (q, k, v, , past, past)""",
        {"q": q, "k": k, "v": v, "past": past},
        weights / weights.sum(3, keepdims=True) @ values,
    )


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint64])
@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_bit_shift_by_any_amount(direction, dtype):
    bits = np.iinfo(dtype).bits
    x, by = integers(dtype, 20, 1), np.int64([0, 1, bits - 1, bits, 127, -1, -bits]).astype(dtype)
    shift = np.left_shift if direction == "LEFT" else np.right_shift
    check_node(f'BitShift <direction = "{direction}"> (x, by)', {"x": x, "by": by}, shift(x, by))


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("transposes", [0, 1])
@pytest.mark.parametrize(
    ("a_shape", "c_shape"),
    [((4,), (5,)), ((4, 4), (4, 1)), ((3, 4, 4), ()), ((2, 3, 4, 4), (3, 1, 5)), ((0, 4, 4), (5,))],
)
def test_gemm_of_any_rank(a_shape, c_shape, transposes, provider):
    a, b, c = noise(*a_shape), noise(5, 4), np.asarray(noise(*c_shape))
    left = a.swapaxes(-1, -2) if transposes and a.ndim > 1 else a
    node = f"Gemm <alpha = 2.0, beta = 3.0, transA = {transposes}, transB = 1> (a, b, c)"
    check_node(node, {"a": a, "c": c}, 2 * left @ b.T + 3 * c, {"b": b}, providers=[provider])


def test_gemm_of_two_matrices_is_still_fused():
    model = build("p = Gemm(x, w) y = Relu(p)", {"x": noise(3, 4)}, {"w": noise(4, 5)}, opset=29)
    assert operators(model) == ["lowered.MatMul"]


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("transposes", [0, 1])
@pytest.mark.parametrize("depth", [0, 37])
def test_grouped_matmul(depth, transposes, is_constant):
    x, w, bias = noise(50, depth), noise(4, depth, 70), noise(4, 70)
    # Group 3 has more selections than there are tokens, and group 1 has none.
    groups = np.random.default_rng(0).choice(np.int32([0, 2, 3, 3, 3]), (50, 3))
    weights = {"w": w.swapaxes(1, 2).copy() if transposes else w}
    check_node(
        f"GroupedMatMul <transB = {transposes}> (x, w, groups, bias)",
        {"x": x, "groups": groups, "bias": bias} | ({} if is_constant else weights),
        np.einsum("mk,mskn->msn", x, w[groups]) + bias[groups],
        weights if is_constant else None,
    )


def test_log_cum_sum_exp_neither_drifts_nor_overflows():
    x = np.full(200_000, 500, np.float32)
    check_node("LogCumSumExp(x)", {"x": x}, 500 + np.log(np.arange(1, x.size + 1)), tolerance=1e-7)


@pytest.mark.parametrize(
    ("data", "updates", "mean"),
    [
        (np.int8([127]), [127, 126], 126),
        (np.int32([-1]), [0, 0], -1),
        (np.int64([2**63 - 1]), [2**63 - 1, 2**63 - 4], 2**63 - 2),
        (np.float32([3e38]), [3e38, 3e38], 3e38),
    ],
)
def test_a_scattered_mean_does_not_overflow(data, updates, mean):
    feeds = {"x": data, "i": np.int32([[0], [-1]]), "u": np.array(updates, data.dtype)}
    check_node('ScatterND <reduction = "mean"> (x, i, u)', feeds, np.array([mean], data.dtype))


@pytest.mark.parametrize("provider", CPU_AND_DNNL)
@pytest.mark.parametrize("length", [0, 1, 9])
def test_a_dilated_causal_convolution_of_any_length(length, provider):
    x, w = noise(2, 3, length), noise(3, 1, 3)
    padded = np.pad(x, [(0, 0), (0, 0), (4, 0)])
    expected = sum(w[:, :, j] * padded[:, :, 2 * j : 2 * j + length] for j in range(3))
    node = "CausalConvWithState <dilation = 2> (x, w)"
    check_node(node, {"x": x}, expected, {"w": w}, free=True, providers=[provider])


@pytest.mark.parametrize(("name", "number"), [("float6_e2m3fn", 27), ("float6_e3m2fn", 28)])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_float6_as_an_initializer_an_input_and_an_output(name, number, count):
    codes = np.uint8([63, 1, 42, 21, 30][:count])
    values = codes.view(getattr(ml_dtypes, name))
    model = build("y = Cast <to = 1> (x) z = Identity(w)", {"x": codes}, outputs="yz", opset=28)
    model.graph.input[0].type.tensor_type.elem_type = number
    stored = onnx.TensorProto(name="w", data_type=number, dims=[count], int32_data=codes.tolist())
    model.graph.initializer.append(stored)
    y, z = session(model).run(None, {"x": values})
    assert (y.tolist(), z.dtype, z.tolist()) == (values.tolist(), values.dtype, values.tolist())


BAD_FEEDS = {"x": noise(2, 4), "w": noise(3, 4, 5), "bytes": np.full(18, 9, np.uint8)}
BAD_CONSTANTS = {"beyond": [[0], [3]], "negative": [[-1], [0]], "many": 99}
BAD_NODES = {
    "GroupedMatMul(x, w, beyond)": "index 3 is out of range",
    "GroupedMatMul(x, w, negative)": "index -1 is out of range",
    "GroupedMatMul <transB = 1> (x, w, beyond)": "inner sizes",
    "Pack <bits = 3> (bytes)": "code 9 is not below 8",
    "Pack <bits = 4, radix = 16> (bytes)": "excludes",
    "Pack <radix = 256, group_size = 8> (bytes)": "does not fit into int64",
    "Pack <bits = 4, output_type = 1> (bytes)": "uint8 or uint32",
    "Unpack <bits = 4> (bytes, many)": "99 codes take 50 words",
    'DequantizePacked <format = "gguf:q4_0", shape = [64]> (bytes)': r"shape \[36\]",
    'DequantizePacked <format = "gguf:q4_0", shape = [2, 16]> (bytes)': "whole blocks",
    'DequantizePacked <format = "q4", shape = [32]> (bytes)': "unknown format",
    "LogCumSumExp <axis = 2> (x)": "out of range",
    "SwiGLU(x, w)": "the gate has shape",
    "Attention <left_window_size = -2, q_num_heads = 1, kv_num_heads = 1> (w, w, w)": "below -1",
}


@pytest.mark.parametrize("node", BAD_NODES)
def test_a_bad_node_names_its_fault(node):
    with pytest.raises(tenon.Error, match=BAD_NODES[node]):
        session(build(f"y = {node}", BAD_FEEDS, BAD_CONSTANTS, opset=29)).run(None, BAD_FEEDS)


@pytest.mark.parametrize(("opset", "expected"), [(25, [7, -8, 7, -8]), (28, [0, -8, 7, 0])])
def test_a_float_beyond_int4_is_cast_as_in_the_cases_of_its_opset(opset, expected):
    feeds = {"x": np.float32([-9, -8.5, 7.5, 8])}
    model = build("a = Cast <to = 22> (x) y = Cast <to = 3> (a)", feeds, opset=opset)
    check(model, feeds, [np.int8(expected)])


@pytest.mark.parametrize(("of_max", "of_sum"), [(1, 1), (0, -2), (0, 1)])
def test_a_spelled_out_log_softmax_is_fused_if_it_has_one_axis(of_max, of_sum):
    feeds = {"x": noise(3, 37)}
    nodes = (
        "m = ReduceMax(x, a) s = Sub(x, m) e = Exp(s) t = ReduceSum(e, b) l = Log(t) y = Sub(s, l)"
    )
    model = build(nodes, feeds, {"a": [of_max], "b": [of_sum]})
    assert (operators(model) == ["LogSoftmax"]) == ((of_max - of_sum) % 2 == 0)
    check(model, feeds)


def test_adam_corrects_its_rate_after_the_first_update():
    x, g, v, h = noise(4, 5)
    feeds = {"r": np.array(0.1, np.float32), "x": x, "g": g, "v": v, "h": h * h}
    node = (
        "y, a, b = ai.onnx.preview.training.Adam <norm_coefficient_post = 0.25> (r, t, x, g, v, h)"
    )
    model = build(node, feeds, {"t": 3}, outputs="yab")
    model.opset_import.add(domain="ai.onnx.preview.training", version=1)
    check(model, feeds, tolerance=1e-4)
