"""GroupQueryAttention of com.microsoft, against its formula."""

import numpy as np
import pytest

from contrib import attend, refused, rotate, run, split
from harness import assert_close, build, noise, session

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


# Two sequences of 12 tokens, with 4 heads of queries and 2 of keys and values.
Q, KV = noise(2, 4, 12, 8), noise(2, 2, 2, 12, 8)


def node_of(attributes="", inputs=""):
    return f"""GroupQueryAttention <num_heads = 4, kv_num_heads = 2{attributes}>
        (q, k, v, pk, pv, last, total{inputs})"""


def step(begin, end, cache=None):
    """The operands for these tokens. By default, the cache has exactly those before them."""
    q, k, v = (x[:, :, begin:end].swapaxes(1, 2).reshape(2, end - begin, -1) for x in (Q, *KV))
    pk, pv = KV[:, :, :, :begin] if cache is None else cache
    lengths = {"last": np.int32([end - 1] * 2), "total": np.array(end, np.int32)}
    return {"q": q, "k": k, "v": v, "pk": pk, "pv": pv} | lengths


def causal(begin, end, kv=KV, **more):
    return attend(Q[:, :, begin:end], *kv[:, :, :, :end], np.tri(end - begin, end, begin), **more)


def test_without_causality_a_query_sees_all_of_its_sequence():
    operands = step(0, 5) | {"last": np.int32([4, 2])}
    sees = (np.arange(5) <= operands["last"][:, None])[:, None, None]
    run(node_of(", causal = 0"), operands, [attend(Q[:, :, :5], *KV[:, :, :, :5], sees)])


@pytest.mark.parametrize("begin", [0, 3])
def test_a_first_prompt_counts_on_from_its_first_position(begin):
    tables, ids = noise(2, 12, 4), np.int64([[2, 2, 0, 1], [7, 1, 1, 5]])
    rows = ids if begin else 2 + np.arange(4)[None]
    q, k = (rotate(x[:, :, begin : begin + 4], *tables[:, rows]) for x in (Q, KV[0]))
    k = np.concatenate([KV[0, :, :, :begin], k], axis=2)
    expected = attend(q, k, KV[1, :, :, : begin + 4], np.tri(4, begin + 4, begin))
    operands = step(begin, begin + 4) | {"cos": tables[0], "sin": tables[1], "ids": ids}
    run(node_of(", do_rotary = 1", ", cos, sin, ids"), operands, [expected])


def test_a_node_without_keys_borrows_a_cache():
    cache = KV[:, :, :, :5]
    operands = step(3, 5, cache) | {"k": noise(2, 0, 16), "v": noise(2, 0, 16)}
    run(node_of(), operands, [causal(3, 5), *cache], "yab")


@pytest.mark.parametrize("capacity", [3, 5])
@pytest.mark.parametrize("ends", [range(1, 13), (2, 4, 6, 7, 12), (9, 12)])
def test_a_sliding_cache_keeps_the_latest_positions(ends, capacity):
    node = node_of(", local_window_size = 3, sliding_window_cache = 1", ", , , , bias")
    bias, sees = noise(2, 1, 12, 12), np.tri(12) - np.tri(12, k=-3)
    expected = attend(Q, *KV, sees, bias)
    begin, cache = 0, np.full((2, 2, 2, capacity, 8), np.nan, np.float32)
    feeds = step(0, 1, cache) | {"bias": bias}
    runner = session(build(f"y, a, b = com.microsoft.{node}", feeds, outputs="yab", free=True))
    for end in ends:
        y, *cache = runner.run(
            None, step(begin, end, cache) | {"bias": bias[:, :, begin:end, :end]}
        )
        assert_close(y, expected[:, begin:end])
        resident = end
        while resident > capacity:
            resident -= capacity - 2
        assert_close(np.stack(cache)[:, :, :, :resident], KV[:, :, :, end - resident : end])
        begin = end


def test_padded_tokens_stay_out_of_the_cache():
    cache = KV.copy()
    cache[:, :, :, 3:] = np.nan
    feeds = step(3, 7, cache) | {"last": np.int32([6, 4]), "tokens": np.int32([4, 2])}
    node = node_of(inputs=", " * 10 + "tokens")
    y, k = session(build(f"y, a = com.microsoft.{node}", feeds, outputs="ya")).run(None, feeds)
    assert_close(y[0], causal(3, 7)[0])
    assert_close(y[1, :2], causal(3, 5)[1])
    assert_close(k[1], KV[0, 1] * (np.arange(12) < 5)[:, None])


@pytest.mark.parametrize("mode", ["PER_TENSOR", "PER_CHANNEL"])
@pytest.mark.parametrize("bits", [8, 4])
def test_a_cache_of_integers(bits, mode):
    limit = 2 ** (bits - 1)
    scales = (
        abs(noise(2, 1, 2, 1, 8) if mode == "PER_CHANNEL" else noise(2, 1, 1, 1, 1)) + 1
    ) / limit
    steps = np.rint(KV / scales).clip(-limit, limit - 1)
    stored = (
        np.int8(steps) if bits == 8 else np.uint8(steps[..., ::2] + 8 + 16 * (steps[..., 1::2] + 8))
    )
    operands = step(3, 5, stored[:, :, :, :3]) | {"ks": scales[0], "vs": scales[1]}
    attributes = f', kv_cache_bit_width = {bits}, k_quant_type = "{mode}", v_quant_type = "{mode}"'
    expected = [causal(3, 5, steps * scales), *stored[:, :, :, :5]]
    run(node_of(attributes, ", " * 6 + "ks, vs"), operands, expected, "yab")


@pytest.mark.parametrize("stage", [1, 2])
def test_scores_before_and_after_the_softmax(stage):
    cache, sees = KV.copy(), np.tri(2, 5, 3)
    cache[:, :, :, 3:] = np.nan
    scores = Q[:, :, 3:5] @ KV[0, :, :, :5].repeat(2, axis=1).swapaxes(2, 3) / np.sqrt(8) * sees
    weights = np.exp(scores) * sees
    expected = [causal(3, 5), scores if stage == 1 else weights / weights.sum(3, keepdims=True)]
    run(node_of(f", qk_output = {stage}"), step(3, 5, cache), expected, "y__s")


MISFITS = {
    "a length past the cache": (node_of(), {"last": np.int32([9, 4])}, "seqlens_k of 9"),
    "a length before the tokens": (node_of(), {"last": np.int32([0, 4])}, "seqlens_k of 0"),
    "more tokens than there are": (
        node_of(inputs=", " * 10 + "n"),
        {"n": np.int32([3, 1])},
        "query_seqlens of 3",
    ),
    "a window past the cache": (
        node_of(", local_window_size = 4, sliding_window_cache = 1"),
        {},
        "sliding cache of 3",
    ),
    "a short bias": (
        node_of(inputs=", , , , bias"),
        {"bias": noise(1, 1, 2, 4)},
        "a bias of shape",
    ),
    "integers without scales": (
        node_of(", kv_cache_bit_width = 8"),
        {"pk": np.int8(KV[0]), "pv": np.int8(KV[1])},
        "k_quant_type",
    ),
}


@pytest.mark.parametrize("case", MISFITS)
def test_operands_that_do_not_fit_are_refused(case):
    node, operands, message = MISFITS[case]
    refused(node, step(3, 5) | operands, message)
