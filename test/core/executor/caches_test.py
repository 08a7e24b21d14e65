"""Caches that grow in place, and states that carry them from one run to the next."""

import numpy as np
import pytest

import tenon
from harness import DEVICE, ISAS, assert_close, build, check, noise, parse, session

SPELLED_OUT = """k2 = Concat <axis = -2> (k, new) v2 = Concat <axis = 2> (v, new)
    t = Transpose <perm = [0, 1, 3, 2]> (k2) s = MatMul(new, t) p = Softmax(s) y = MatMul(p, v2)"""
FLAT = "u = Transpose <perm = [0, 2, 1, 3]> (new) f = Reshape(u, flat)"
LENGTHS = """a = Shape <start = 2, end = 3> (k) b = Shape <start = 2, end = 3> (new) c = Add(a, b)
    total = Cast <to = 6> (c) d = Sub(total, one) last = Concat <axis = 0> (d, d)"""
GROUPED = "com.microsoft.GroupQueryAttention <num_heads = 3, kv_num_heads = 3>"
BRANCH = (
    "() => (float[] a, float[] b) { a = Concat <axis = 2> (k, new) b = Concat <axis = 2> (v, new) }"
)
DECODERS = {
    "Concat": SPELLED_OUT,
    "Concat and Attention": "k2 = Concat <axis = 2> (k, new) v2 = Concat <axis = 2> (v, new)"
    " y = Attention(new, k2, v2)",
    "Attention": "y, k2, v2 = Attention <is_causal = 1> (new, new, new, , k, v)",
    "GroupQueryAttention": f"{FLAT} {LENGTHS} y, k2, v2 = {GROUPED} (f, f, f, k, v, last, total)",
    "MultiHeadAttention": f"{FLAT} y, k2, v2 = com.microsoft.MultiHeadAttention <num_heads = 3>"
    " (f, f, f, , , , k, v)",
    "If": "m = ReduceMax <keepdims = 0> (new) c = Cast <to = 9> (m) y = Neg(new)"
    f" k2, v2 = If(c) <then_branch = t {BRANCH}, else_branch = e {BRANCH}>",
}
# Neither of these can read a cache with spare room.
COPYING = {
    "the present": "k2 = Concat <axis = 2> (k, new) v2 = Concat <axis = 2> (v, new) "
    "y = Add(k2, v2)",
    "the past": "k2 = Concat <axis = 2> (k, new) v2 = Concat <axis = 2> (k, new, v) y = Neg(k)",
    "twice": "n = Neg(new) k2 = Concat <axis = 2> (k, new) v2 = Concat <axis = 2> (k, n) "
    "y = Neg(n)",
}
CARRY = {"k2": "k", "v2": "v"}
EMPTY = np.zeros((2, 3, 0, 8), np.float32)


def decoder(nodes):
    cache = "float[batch, 3, past, 8]"
    ports = (
        f"(float[batch, 3, n, 8] new, {cache} k, {cache} v) => (float[] y, float[] k2, float[] v2)"
    )
    constants = {"flat": [0, 0, 24], "one": np.int32([1])}
    return parse(f"{ports} {{ {nodes} }}".replace("float[] ", "float[?, ?, ?, ?] "), constants, 24)


def tokens():
    return [noise(2, 3, count, 8, seed=i) for i, count in enumerate([3, *[1] * 30, 20, 1])]


@pytest.mark.parametrize("name", DECODERS | COPYING)
def test_a_donated_cache_grows_in_its_spare_room(name):
    runner = session(decoder((DECODERS | COPYING)[name]))
    plain = {"k": EMPTY, "v": EMPTY}
    kept = {port: runner.upload(port, EMPTY) for port in "kv"}
    with_room = 0
    for new in tokens()[: 6 if name == "the past" else None]:
        if name == "GroupQueryAttention" and new.shape[2] == 20:
            continue
        y, kept["k"], kept["v"] = runner.run(
            None, kept | {"new": new}, keep_on_device=list(CARRY), donate=["k", "v"]
        )
        expected, plain["k"], plain["v"] = runner.run(None, plain | {"new": new})
        np.testing.assert_array_equal(y, expected)
        for port in "kv":
            assert kept[port].shape == list(plain[port].shape)
            np.testing.assert_array_equal(kept[port].numpy(), plain[port])
        with_room += kept["k"].is_on_device
    assert with_room > 25 if name in DECODERS else name != "the present" or with_room == 0


def test_a_cache_with_room_serves_like_any_other_value():
    runner = session(decoder(SPELLED_OUT))
    first, second = tokens()[:2]
    feeds = {"new": first, "k": runner.upload("k", EMPTY), "v": EMPTY}
    (cache,) = runner.run(["k2"], feeds, keep_on_device=["k2"], donate=["k"])
    assert cache.is_on_device
    for sign in (1, -1):  # It is only lent, so both runs continue from the same tokens.
        (longer,) = runner.run(["k2"], {"new": sign * second, "k": cache})
        np.testing.assert_array_equal(longer, np.concatenate([first, sign * second], 2))
    other = session(build("y = Neg(x)", {"x": first}))
    np.testing.assert_array_equal(other.run(None, {"x": cache})[0], -first)
    np.testing.assert_array_equal(other.upload("x", cache).numpy(), first)


@pytest.mark.parametrize("name", DECODERS | COPYING)
def test_a_state_gives_what_feeding_the_outputs_back_gives(name):
    runner = session(decoder((DECODERS | COPYING)[name]))
    state = runner.create_state(CARRY)
    plain = {"k": EMPTY, "v": EMPTY}
    for i, new in enumerate(tokens()[: 6 if name == "the past" else -2]):
        expected, plain["k"], plain["v"] = runner.run(None, plain | {"new": new})
        y, *keys = state.run(["y", "k2"] if i % 5 == 4 else None, {"new": new})
        np.testing.assert_array_equal(y, expected)
        for copy in keys:
            np.testing.assert_array_equal(copy, plain["k"])
            copy[...] = 0  # The state's own cache must not change.


def test_a_growing_cache_takes_no_further_memory():
    """The budget has room for the cache and its first, dense form, but for no copy in a step."""
    past = noise(1, 2, 4000, 64)
    feeds = {"k": past, "new": noise(1, 2, 1, 64)}
    model = build("k2 = Concat <axis = 2> (k, new)", feeds, outputs=["k2"], free=True)
    options = tenon.SessionOptions()
    options.memory_limit = past.nbytes * 11 // 4
    runner = tenon.InferenceSession(model.SerializeToString(), options)
    state = runner.create_state({"k2": "k"})
    state.run(None, feeds)
    for _ in range(100):
        state.run(None, {"new": feeds["new"]})
    assert state.run(["k2"], {"new": feeds["new"]})[0].shape == (1, 2, 4102, 64)


def test_a_failed_run_leaves_a_growing_cache_as_it_was():
    nodes = "k2 = Concat <axis = 1> (k, new) s = Shape(k2) y = Gather(s, i)"
    feeds = {"k": noise(2, 0), "new": noise(2, 1), "i": np.int64([1])}
    state = session(build(nodes, feeds, outputs=["y", "k2"], free=True)).create_state({"k2": "k"})
    state.run(None, feeds)
    del feeds["k"]
    for length in range(2, 6):
        with pytest.raises(tenon.Error, match="out of range"):
            state.run(None, {"new": -feeds["new"], "i": np.int64([5])})
        with pytest.raises(tenon.Error, match="no input"):
            state.run(None, {"old": feeds["new"]})
        y, cache = state.run(["y", "k2"], feeds)
        assert y == [length]
        np.testing.assert_array_equal(cache, feeds["new"].repeat(length, 1))


def counter():
    feeds = {"sum": noise(4), "x": noise(4), "i": np.int64([1])}
    return build("next = Add(sum, x) y = Gather(next, i)", feeds, outputs=["y", "next"]), feeds


def test_a_state_that_a_failed_run_has_overwritten_says_so():
    model, feeds = counter()
    step = {"x": feeds["x"], "i": feeds["i"]}
    state = session(model).create_state({"next": "sum"})
    for count in (1, 2, 3):
        assert_close(state.run(None, step)[0], count * feeds["x"][1:2])
    with pytest.raises(tenon.Error, match="out of range"):
        state.run(None, step | {"i": np.int64([9])})
    with pytest.raises(tenon.Error, match='overwritten the state; give the input "sum"'):
        state.run(None, step)
    state.run(None, feeds)
    assert_close(state.run(["next"], step)[0], feeds["sum"] + 2 * feeds["x"])


def test_a_state_stays_on_a_device_and_outlives_its_session():
    feeds = {"sum": noise(4), "x": noise(4)}
    model = build("next = Add(sum, x)", feeds, outputs=["next"])
    state = session(model, providers=[DEVICE]).create_state({"next": "sum"})
    state.run(None, feeds)
    state.run(None, {"x": feeds["x"]})
    assert_close(state.run(["next"], {"x": feeds["x"]})[0], feeds["sum"] + 3 * feeds["x"])


def test_two_values_may_change_places():
    feeds = {"a": noise(4), "b": noise(4, seed=1)}
    model = build("c = Identity(a) d = Neg(b)", feeds, outputs="cd")
    state = session(model).create_state({"c": "b", "d": "a"})
    state.run(None, feeds)
    for _ in range(6):
        state.run(None, {})
    assert_close(np.stack(state.run(["d", "c"], {})), np.stack([feeds["a"], feeds["b"]]))


@pytest.mark.parametrize(
    ("carry", "message"),
    [
        ({"absent": "sum"}, "no output"),
        ({"next": "absent"}, "no input"),
        ({"next": "i"}, 'the output "next" is float32, but the input "i" is int64'),
        ({"next": "sum", "y": "sum"}, "two outputs"),
    ],
)
def test_wrong_carries(carry, message):
    with pytest.raises(tenon.Error, match=message):
        session(counter()[0]).create_state(carry)


def test_a_first_value_of_unknown_shape_must_be_given():
    feeds = {"sum": noise(4), "x": noise(4)}
    runner = session(build("y = Add(sum, x)", feeds, free=True))
    with pytest.raises(tenon.Error, match="first run must be given"):
        runner.create_state({"y": "sum"}).run(None, {"x": feeds["x"]})


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("group", [1, 2, 7, 13])
@pytest.mark.parametrize(("queries", "keys", "size"), [(1, 700, 64), (3, 129, 21), (1, 5, 100)])
def test_few_queries_over_shared_keys(isa, group, queries, keys, size):
    feeds = {"q": noise(1, 3 * group, queries, size), "k": noise(1, 3, keys, size)}
    feeds |= {"v": noise(1, 3, keys, size + 3), "mask": noise(3 * group, queries, keys)}
    feeds["mask"][0, :, keys // 2 :] = -np.inf
    model = build("y = Attention(q, k, v, mask)", feeds, opset=24)
    check(model, feeds, isa=isa)
    one, five = (session(model, isa=isa, threads=n).run(None, feeds)[0] for n in (1, 5))
    np.testing.assert_array_equal(one, five)
