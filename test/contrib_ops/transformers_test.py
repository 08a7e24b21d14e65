"""The float operators of com.microsoft, against their formulas."""

import math

import numpy as np
import pytest

import tenon
from harness import build, check, integers, noise, session


def run(node, operands, expected, outputs="y"):
    operands = {name: np.asarray(value) for name, value in operands.items()}
    text = f"{', '.join(name.strip('_') for name in outputs)} = com.microsoft.{node}"
    wanted = outputs.replace("_", "")
    for free in False, True:
        check(build(text, operands, outputs=wanted, free=free), operands, expected)


def normalize(x, centres=True):
    x = x - x.mean(-1, keepdims=True) if centres else x
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.01)


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


X, SKIP, G, B, C = noise(2, 3, 8), noise(2, 3, 8, seed=1), *(noise(8, seed=i) for i in range(3))
M, IMAGE, FILTERS = noise(8, 8), noise(1, 8, 3, 3), noise(8, 8, 1, 1)
OPERANDS = {"x": X, "skip": SKIP, "g": G, "b": B, "c": C, "m": M, "i": IMAGE, "w": FILTERS}
TANH = np.tanh(math.sqrt(2 / math.pi) * (X + B + 0.044715 * (X + B) ** 3))
CONV = np.einsum("nchw,mc->nmhw", IMAGE, FILTERS[..., 0, 0]) + B[:, None, None]
FORMULAS = {
    "Gelu(x)": gelu(X),
    "BiasGelu(x, b)": gelu(X + B),
    "FastGelu(x, b)": (X + B) / 2 * (1 + TANH),
    "QuickGelu(x)": X / (1 + np.exp(-1.702 * X)),
    "FusedMatMul <transB = 1, alpha = 0.5> (x, skip)": X @ SKIP.swapaxes(1, 2) / 2,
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


def test_embed_layer_normalization():
    ids, kinds = np.int32([[4, 0, 7], [1, 1, 2]]), np.int32([[0, 0, 1], [1, 0, 0]])
    mask = np.int32([[1, 1, 1], [1, 0, 0]])
    operands = {"ids": ids, "kinds": kinds, "mask": mask, "p": noise(5, 8), "k": noise(2, 8)}
    total = M[ids] + noise(5, 8)[:3] + noise(2, 8)[kinds]
    node = "EmbedLayerNormalization <epsilon = 0.01> (ids, kinds, m, p, k, g, b, mask)"
    run(node, OPERANDS | operands, [normalize(total) * G + B, np.int32([3, 1]), total], "yns")


def split(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def attend(q, k, v, sees=True, bias=0.0, cap=0.0):
    """From [batch, heads, positions, width] to [batch, positions, heads * width]."""
    k, v = (np.float64(x).repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / math.sqrt(q.shape[3])
    weights = np.exp((cap * np.tanh(scores / cap) if cap else scores) + bias) * sees
    y = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(1, 2)
    return y.reshape(*y.shape[:2], -1)


def rotate(x, cos, sin, interleaved=False):
    """The tables are [batch, positions, pairs]."""
    pairs, y = cos.shape[-1], x.copy()
    a, b = np.s_[: 2 * pairs : 2], np.s_[1 : 2 * pairs : 2]
    if not interleaved:
        a, b = np.s_[:pairs], np.s_[pairs : 2 * pairs]
    y[..., a] = x[..., a] * cos[:, None] - x[..., b] * sin[:, None]
    y[..., b] = x[..., a] * sin[:, None] + x[..., b] * cos[:, None]
    return y


SEEN = np.array([[1, 1, 1], [1, 1, 0]], bool)
MASKS = {
    "lengths": (np.int32([3, 2]), SEEN[:, None, None]),
    "ends and starts": (np.int32([3, 2, 1, 0]), np.array([[0, 1, 1], [1, 1, 0]])[:, None, None]),
    "keys": (np.int32(SEEN), SEEN[:, None, None]),
    "pairs": (np.int32(np.tri(3) * SEEN[:, None]), (np.tri(3) * SEEN[:, None])[:, None]),
}
W3, B3 = noise(8, 24) / 2, noise(24)
PAST = noise(2, 2, 2, 5, 4)


def project(x):
    return [split(part, 2) for part in np.split(x, 3, axis=-1)]


@pytest.mark.parametrize("mask", MASKS)
def test_attention_with_a_mask(mask):
    given, sees = MASKS[mask]
    bias = noise(1, 2, 3, 3)
    operands = {"x": X, "w": W3, "b": B3, "mask": given, "bias": bias}
    expected = attend(*project(X @ W3 + B3), sees, bias)
    run("Attention <num_heads = 2> (x, w, b, mask, , bias)", operands, [expected])


def test_causal_attention_with_a_past():
    q, *new = project(X @ W3 + B3)
    present = np.concatenate([PAST, new], axis=3)
    node = "Attention <num_heads = 2, unidirectional = 1> (x, w, b, , past)"
    expected = [attend(q, *present, np.tri(3, 8, 5)), present]
    run(node, {"x": X, "w": W3, "b": B3, "past": PAST}, expected, "yp")


def test_quantized_attention():
    x, w, s = integers(np.uint8, 2, 3, 8), integers(np.int8, 8, 24), np.float32(0.007)
    operands = {"x": x, "w": w, "b": B3, "s": s, "mask": np.int32([3, 2]), "z": np.uint8(130)}
    expected = attend(*project((x - 130.0) * s @ (w * s) + B3), SEEN[:, None, None])
    run("QAttention <num_heads = 2> (x, w, b, s, s, mask, z)", operands, [expected])


def test_multi_head_attention():
    k, v = noise(2, 3, 8, seed=2), noise(2, 3, 8, seed=3)
    operands = {
        "x": X,
        "k": k,
        "v": v,
        "b": B3,
        "mask": np.int32(SEEN),
        "pk": PAST[0],
        "pv": PAST[1],
    }
    q, *new = project(np.concatenate([X, k, v], axis=2) + B3)
    expected = attend(q, *new, SEEN[:, None, None])
    run("MultiHeadAttention <num_heads = 2> (x, k, v, b, mask)", operands, [expected])
    run("MultiHeadAttention <num_heads = 2> (x, pk, pv)", operands, [attend(split(X, 2), *PAST)])
    present = np.concatenate([PAST, new], axis=3)
    node = "MultiHeadAttention <num_heads = 2, unidirectional = 1> (x, k, v, b, , , pk, pv)"
    run(node, operands, [attend(q, *present, np.tri(3, 8, 5)), *present], "ypq")


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [[4], [[0, 1, 2], [8, 3, 3]]])
def test_rotary_embedding(positions, interleaved):
    x, cos, sin = noise(2, 2, 3, 8), noise(9, 4), noise(9, 4, seed=1)
    rows = np.int64(positions) if len(positions) > 1 else 4 + np.arange(3)[None]
    operands = {"x": x, "p": np.int64(positions), "cos": cos, "sin": sin}
    expected = rotate(x, cos[rows], sin[rows], interleaved)
    run(f"RotaryEmbedding <interleaved = {interleaved}> (x, p, cos, sin)", operands, [expected])


GROUPED = {
    "prompt": (5, 0, ""),
    "next token": (1, 6, ""),
    "more of a prompt": (3, 6, ""),
    "rotary": (3, 6, ", do_rotary = 1"),
    "window": (3, 6, ", local_window_size = 4"),
    "capped": (1, 6, ", softcap = 2.0"),
}


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("case", GROUPED)
def test_group_query_attention(case, is_packed):
    count, past, more = GROUPED[case]
    total, cache, tables = past + count, noise(2, 1, 2, past, 16), noise(2, 1, 12, 8)
    q, k, v = noise(1, count, 64), noise(1, count, 32), noise(1, count, 32, seed=1)
    operands = {"q": q, "k": k, "v": v, "all": np.concatenate([q, k, v], axis=2)}
    operands |= {"pk": cache[0], "pv": cache[1], "cos": tables[0, 0], "sin": tables[1, 0]}
    operands |= {"last": np.int32([total - 1]), "total": np.int32(total)}
    q, k, v = split(q, 4), split(k, 2), split(v, 2)
    if case == "rotary":
        q, k = (rotate(x, *tables[:, :, past:total]) for x in (q, k))
    present = np.concatenate([cache, [k, v]], axis=3)
    sees = np.tri(count, total, past) - (np.tri(count, total, past - 4) if case == "window" else 0)
    expected = [attend(q, *present, sees, cap=2 if case == "capped" else 0), *present]
    inputs = ("all, , " if is_packed else "q, k, v") + ", pk, pv, last, total"
    inputs += ", cos, sin" if case == "rotary" else ""
    node = f"GroupQueryAttention <num_heads = 4, kv_num_heads = 2{more}> ({inputs})"
    run(node, operands, expected, "yab")


def test_a_length_past_the_cache_is_refused():
    feeds = {"x": noise(1, 1, 16), "p": noise(1, 1, 3, 16), "last": np.int32([9])}
    nodes = """y = com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1>
        (x, x, x, p, p, last, total)"""
    with pytest.raises(tenon.Error, match="seqlens_k"):
        session(build(nodes, feeds, {"total": np.int32(4)})).run(None, feeds)
