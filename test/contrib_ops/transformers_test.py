"""The float operators of com.microsoft, against their formulas."""

import math

import numpy as np
import pytest

from contrib import rotate, run, split
from harness import build, check, integers, noise, session


def normalize(x, centres=True):
    x = x - x.mean(-1, keepdims=True) if centres else x
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.01)


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


X, SKIP, G, B, C = noise(2, 3, 8), noise(2, 3, 8, seed=1), *(noise(8, seed=i) for i in range(3))
M, IMAGE, FILTERS = noise(8, 8), noise(1, 8, 3, 3), noise(8, 8, 1, 1)
OPERANDS = {"x": X, "skip": SKIP, "g": G, "b": B, "c": C, "m": M, "i": IMAGE, "w": FILTERS}
OPERANDS |= {"gate": noise(2, 3, 1), "half": G[:4], "points": SKIP[0]}
TANH = np.tanh(math.sqrt(2 / math.pi) * (X + B + 0.044715 * (X + B) ** 3))
CONV = np.einsum("nchw,mc->nmhw", IMAGE, FILTERS[..., 0, 0]) + B[:, None, None]
FORMULAS = {
    "Gelu(x)": gelu(X),
    "BiasGelu(x, b)": gelu(X + B),
    "FastGelu(x, b)": (X + B) / 2 * (1 + TANH),
    "QuickGelu(x)": X / (1 + np.exp(-1.702 * X)),
    "FusedMatMul <transB = 1, alpha = 0.5> (x, skip)": X @ SKIP.swapaxes(1, 2) / 2,
    "TransposeMatMul <transB = 1> (x, skip)": X @ SKIP.swapaxes(1, 2),
    'FusedGemm <activation="ScaledTanh", activation_alpha=2.0, activation_beta=0.5> (m, m)': 2
    * np.tanh(M @ M / 2),
    "GatedAdd(x, skip, gate)": X + SKIP * noise(2, 3, 1),
    "ScaledSiLU <alpha = 0.5> (x)": X / 2 / (1 + np.exp(-X / 2)),
    "LinearAttentionGate(x, b, c)": C * np.logaddexp(0, X + B),
    'GatedRMSNorm <epsilon = 0.01, activation = "sigmoid"> (x, half, skip)': (
        normalize(X.reshape(-1, 4), centres=False) * G[:4]
    ).reshape(X.shape)
    / (1 + np.exp(-SKIP)),
    "CDist(m, points)": np.square(M[:, None] - SKIP[0]).sum(2),
    'CDist <metric = "euclidean"> (m, points)': np.linalg.norm(M[:, None] - SKIP[0], axis=2),
    "FusedMatMul <transA = 1> (x, skip)": X.swapaxes(1, 2) @ SKIP,
    "FusedMatMul <transBatchA = 1, transBatchB = 1, transB = 1> (x, skip)": X.swapaxes(0, 1)
    @ SKIP.transpose(1, 2, 0),
    'FusedGemm <activation = "LeakyRelu", activation_alpha=0.5, transB=1> (m, m, b)': np.maximum(
        M @ M.T + B, (M @ M.T + B) / 2
    ),
    'FusedConv <activation = "Clip", activation_params = [-1.0, 2.0]> (i, w, b, i)': (
        CONV + IMAGE
    ).clip(-1, 2),
}


@pytest.mark.parametrize("node", FORMULAS)
def test_fused_operators(node):
    run(node, OPERANDS, [FORMULAS[node]])


def test_normalizations():
    total = X + SKIP + C
    node = "SkipLayerNormalization <epsilon = 0.01> (x, skip, g, b, c)"
    run(node, OPERANDS, [normalize(total) * G + B, total], "y__s")
    node = "SkipSimplifiedLayerNormalization <epsilon = 0.01> (x, skip, g, c)"
    run(node, OPERANDS, [normalize(total, centres=False) * G, total], "y__s")
    model = build("y = SimplifiedLayerNormalization <epsilon = 0.01> (x, g)", OPERANDS)
    check(model, OPERANDS, [normalize(X, centres=False) * G])


def test_rms_norms_give_their_inverse_deviation():
    def factor(x, axes):
        return 1 / np.sqrt(np.square(x).mean(axes, keepdims=True) + 0.01)

    node = "SimplifiedLayerNormalization <epsilon = 0.01, axis = 1> (x, g)"
    run(node, OPERANDS, [X * factor(X, (1, 2)) * G, factor(X, (1, 2))], "yf", domain="")
    node = "SkipSimplifiedLayerNormalization <epsilon = 0.01> (x, skip, g)"
    expected = [normalize(X + SKIP, centres=False) * G, np.zeros((2, 3, 1)), factor(X + SKIP, 2)]
    run(node, OPERANDS, expected, "yzf")


@pytest.mark.parametrize(
    ("data", "scale"), [("float16", "float32"), ("float32", "float64"), ("float32", "float16")]
)
def test_early_layer_normalization_has_the_type_of_its_scale(data, scale):
    feeds = {"x": X.astype(data), "g": G.astype(scale), "b": B.astype(scale)}
    model = build("y = LayerNormalization <epsilon = 0.01> (x, g, b)", feeds, opset=14)
    assert session(model).run(None, feeds)[0].dtype == scale
    expected = normalize(np.float64(feeds["x"])) * feeds["g"] + feeds["b"]
    check(model, feeds, [expected], 1e-3 if scale == "float16" else 1e-5)


def test_embed_layer_normalization():
    ids, kinds = np.int32([[4, 0, 7], [1, 1, 2]]), np.int32([[0, 0, 1], [1, 0, 0]])
    mask = np.int32([[1, 1, 1], [1, 0, 2]])
    operands = {"ids": ids, "kinds": kinds, "mask": mask, "p": noise(5, 8), "k": noise(2, 8)}
    total = M[ids] + noise(5, 8)[:3] + noise(2, 8)[kinds]
    node = "EmbedLayerNormalization <epsilon = 0.01> (ids, kinds, m, p, k, g, b, mask)"
    run(node, OPERANDS | operands, [normalize(total) * G + B, np.int32([3, 1]), total], "yns")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_quantized_embed_layer_normalization(dtype):
    ids, kinds = np.int32([[4, 0, 7], [1, 1, 2]]), np.int32([[0, 0, 1], [1, 0, 0]])
    operands, tables = {"ids": ids, "kinds": kinds}, []
    for i, shape in enumerate([(9, 8), (5, 8), (2, 8), (8,), (1, 8)]):
        table, scale = integers(dtype, *shape).squeeze(), np.float32((i + 1) / 64)
        operands |= {f"t{i}": table, f"s{i}": scale, f"z{i}": dtype(9 * i)}
        tables.append((table - 9.0 * i) * scale)
    words, places, segments, gain, shift = tables
    node = """QEmbedLayerNormalization <epsilon = 0.01>
        (ids, kinds, t0, t1, t2, t3, t4, , s0, s1, s2, s3, s4, z0, z1, z2, z3, z4)"""
    expected = normalize(words[ids] + places[:3] + segments[kinds]) * gain + shift
    run(node, operands, [expected, np.int32([0, 0])], "yn")


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [[4], [[0, 1, 2], [8, 3, 3]]])
def test_rotary_embedding(positions, interleaved):
    x, cos, sin = noise(2, 2, 3, 8), noise(9, 4), noise(9, 4, seed=1)
    rows = np.int64(positions) if len(positions) > 1 else 4 + np.arange(3)[None]
    operands = {"x": x, "p": np.int64(positions), "cos": cos, "sin": sin}
    expected = rotate(x, cos[rows], sin[rows], interleaved)
    run(f"RotaryEmbedding <interleaved = {interleaved}> (x, p, cos, sin)", operands, [expected])
    operands["x"] = x.swapaxes(1, 2).reshape(2, 3, 16)
    run(
        f"RotaryEmbedding <interleaved = {interleaved}> (x, p, cos, sin)",
        operands,
        [expected.swapaxes(1, 2).reshape(2, 3, 16)],
    )


@pytest.mark.parametrize(("query_heads", "key_heads"), [(4, 4), (8, 4), (2, 4), (4, 2), (2, 1)])
def test_linear_attention_repeats_the_heads_that_are_fewer(query_heads, key_heads):
    q, k, v = noise(2, 3, query_heads * 5), noise(2, 3, key_heads * 5, seed=1), noise(2, 3, 24)
    heads = max(query_heads, 4)
    qs, ks, vs = (
        split(x, n).repeat(heads // n, 1) for x, n in ((q, query_heads), (k, key_heads), (v, 4))
    )
    y = (qs @ ks.swapaxes(2, 3) * np.tri(3) @ vs / 2).swapaxes(1, 2).reshape(2, 3, -1)
    state = (ks.swapaxes(2, 3) @ vs)[:, :: heads // 4]
    node = f"""LinearAttention <q_num_heads = {query_heads}, kv_num_heads = 4, scale = 0.5,
        update_rule = "linear"> (q, k, v, , unused)"""
    run(node, {"q": q, "k": k, "v": v, "unused": noise(2, 3, 4)}, [y, state], "ys")


@pytest.mark.parametrize("channels_last", [0, 1])
def test_causal_convolution_with_a_dilation(channels_last):
    def laid_out(x):
        return x.swapaxes(1, 2).reshape(2, -1, 2, 3) if channels_last else x

    x, state, w = noise(2, 6, 5), noise(2, 6, 4), noise(6, 1, 3)
    whole = np.concatenate([state, x], axis=2)
    y = sum(whole[..., 2 * tap : 2 * tap + 5] * w[..., tap] for tap in range(3))
    node = f"CausalConvWithState <dilation = 2, channels_last = {channels_last}> (x, w, , state)"
    feeds = {"x": laid_out(x), "state": laid_out(state)}
    model = build(f"y, s = com.microsoft.{node}", feeds, {"w": w}, "ys", free=True)
    check(model, feeds, [laid_out(y), laid_out(whole[..., 5:])])
