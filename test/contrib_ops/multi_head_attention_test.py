"""MultiHeadAttention of com.microsoft, and the operators that are made of it."""

import numpy as np
import pytest

from contrib import attend, model_of, refused, run, split
from harness import assert_close, integers, noise, session

X = noise(2, 3, 8)
SEEN = np.array([[1, 1, 1], [1, 1, 0]], bool)
MASKS = {
    "lengths": (np.int32([3, 2]), SEEN[:, None, None]),
    "ends and starts": (np.int32([3, 2, 1, 0]), np.array([[0, 1, 1], [1, 1, 0]])[:, None, None]),
    "ends and offsets": (np.int32([3, 2, 0, 3, 6, 0, 3, 6]), SEEN[:, None, None]),
    "placeholder": (np.int32([[0], [1]]), True),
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


@pytest.mark.parametrize("queries", [1, 3])
def test_the_last_unidirectional_query_sees_every_key(queries):
    q, sees = X[:, :queries], np.tri(queries, 5)
    sees[-1] = 1
    node = "MultiHeadAttention <num_heads = 2, unidirectional = 1> (q, k, v)"
    run(node, {"q": q, "k": PAST[0], "v": PAST[1]}, [attend(split(q, 2), *PAST, sees)])


@pytest.mark.parametrize("inputs", ["qkv", "q, kv"])
def test_packed_operands(inputs):
    qkv = noise(2, 3, 2, 3, 4)
    operands = {"qkv": qkv, "q": qkv[:, :, :, 0].reshape(2, 3, 8), "kv": qkv[:, :, :, 1:]}
    expected = attend(*qkv.transpose(3, 0, 2, 1, 4))
    run(f"MultiHeadAttention <num_heads = 2> ({inputs})", operands, [expected])


def test_scores_are_given_with_their_masks():
    operands = {"x": X, "mask": np.int32(SEEN), "bias": noise(1, 2, 3, 3)}
    x, terms = split(X, 2), operands["bias"] - 5.0 * ~SEEN[:, None, None]
    scores = np.where(np.tri(3), x @ x.swapaxes(2, 3) / 2 + terms, np.finfo(np.float32).min)
    node = """MultiHeadAttention <num_heads = 2, unidirectional = 1, mask_filter_value = -5.0>
        (x, x, x, , mask, bias)"""
    y, given = session(model_of(node, operands, "y__s")).run(None, operands)
    assert_close(y, attend(x, x, x, np.tri(3), terms))
    np.testing.assert_allclose(given, scores, rtol=1e-5, atol=1e-5)


STEP = {
    "x": noise(4, 1, 8),
    "used": np.int32([3]),
    "pk": noise(4, 2, 6, 4),
    "pv": noise(4, 2, 6, 4, seed=1),
    "beams": np.int32(integers(np.uint8, 2, 2, 6) % 2),
}
BUFFERED = "MultiHeadAttention <num_heads = 2> (x, x, x, , , , pk, pv, used, beams)"


@pytest.mark.parametrize("has_beams", [False, True])
@pytest.mark.parametrize(
    "node",
    [
        BUFFERED,
        "DecoderMaskedMultiHeadAttention <num_heads = 2> (x, x, x, , , pk, pv, used, , beams)",
    ],
)
def test_a_step_writes_into_a_longer_cache(node, has_beams):
    x, present = split(STEP["x"], 2), np.stack([STEP["pk"], STEP["pv"]])
    present[:, :, :, 3:4] = x
    seen = present[:, :, :, :4].copy()
    for batch, t in np.ndindex(4, 3 if has_beams else 0):
        beam = batch // 2 * 2 + STEP["beams"].reshape(4, 6)[batch, t]
        seen[:, batch, :, t] = present[:, beam, :, t]
    node = node if has_beams else node.replace(", beams", "").replace(", )", ")")
    run(node, STEP, [attend(x, *seen), *present], "ykv")


MISFITS = {
    "do not fit a cache of 6": {"used": np.int32([6])},
    "past_sequence_length is -1": {"used": np.int32([-1])},
    "names beam 2 of 2": {"beams": STEP["beams"] + 1},
    "a row of cache_indirection": {"beams": STEP["beams"][:1]},
}


@pytest.mark.parametrize("message", MISFITS)
def test_a_step_that_does_not_fit_is_refused(message):
    refused(BUFFERED, STEP | MISFITS[message], message)


@pytest.mark.parametrize("shape", [(3,), (2, 4), (2, 2, 3), (2, 1, 3, 3)])
def test_a_mask_of_another_shape_is_refused(shape):
    operands = {"x": X, "mask": np.ones(shape, np.int32)}
    refused("MultiHeadAttention <num_heads = 2> (x, x, x, , mask)", operands, "mask of shape")
