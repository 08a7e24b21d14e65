"""Loop, Scan and sequences beyond ONNX's own cases, and bodies under the optimizer."""

import time

import numpy as np
import pytest

import tenon
from harness import DEVICE, assert_close, build, noise, operators, parse, session

W, B = noise(4, 4), noise(4)
LAYER = "m = MatMul(state, w) a = Add(m, b) next = Relu(a)"
LOOP = f"""y, all = Loop(n, , x) <body = body (int64 i, bool go, float[?, 4] state)
    => (bool on, float[?, 4] next, float[?, 4] copy) {{
        {LAYER} on = Identity(go) copy = Neg(next) }}>"""


def layers(x, count):
    states = [x]
    for _ in range(count):
        states.append(np.maximum(states[-1] @ W + B, 0))
    return states


@pytest.mark.parametrize("providers", [None, [DEVICE]])
@pytest.mark.parametrize("optimize", [True, False])
def test_a_loop_reads_outer_weights_at_any_count_and_size(optimize, providers):
    feeds = {"x": noise(2, 4), "n": np.int64(0)}
    model = build(LOOP, feeds, {"w": W, "b": B}, ["y", "all"], free=True)
    runner = session(model, optimize=optimize, providers=providers)
    for rows, count in (2, 3), (5, 1), (2, 0), (2, 4):
        x = noise(rows, 4)
        y, every = runner.run(None, {"x": x, "n": np.int64(count)})
        states = layers(x, count)
        assert_close(y, states[-1])
        assert len(every) == count
        for found, state in zip(every, states[1:], strict=True):
            assert_close(found, -state)
        assert_close(x, noise(rows, 4), tolerance=0)


def test_a_body_is_optimized_like_the_main_graph():
    feeds = {"x": noise(2, 4), "n": np.int64(2)}
    model = build(LOOP, feeds, {"w": W, "b": B}, ["y", "all"])
    assert operators(model) == ["Loop", "lowered.MatMul", "Neg"]


GROWING = """y, all = Loop( , yes, x) <body = body (int64 i, bool go, float[?] state)
    => (bool on, float[?] next, float[?] seen) {{
        next = Concat <axis = 0> (state, x) on = Less(i, two) seen = Identity({}) }}>"""


def test_a_state_may_grow_but_what_is_stacked_may_not():
    feeds, constants = {"x": noise(2)}, {"yes": True, "two": 2}
    y, every = session(build(GROWING.format("x"), feeds, constants, ["y", "all"])).run(None, feeds)
    assert_close(y, np.tile(noise(2), 4))
    assert every.shape == (3, 2)
    with pytest.raises(tenon.Error, match=r"\[4\].*\[6\]|\[6\].*\[4\]"):
        session(build(GROWING.format("next"), feeds, constants, ["y", "all"])).run(None, feeds)


def test_states_that_swap_places():
    nodes = """y, z = Loop(n, , a, b) <body = body (int64 i, bool go, float[2] p, float[2] q)
        => (bool on, float[2] r, float[2] s) { on = Identity(go) r = Identity(q) s = Add(p, q) }>"""
    feeds = {"a": np.float32([0, 2]), "b": np.float32([1, 1]), "n": np.int64(9)}
    y, z = session(build(nodes, feeds, outputs="yz")).run(None, feeds)
    assert (y.tolist(), z.tolist()) == ([34, 76], [55, 123])


def test_scan_along_other_axes_and_backwards():
    nodes = """y, all = Scan(zero, x) <num_scan_inputs = 1, scan_input_axes = [-1],
        scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
        body = body (float[3] sum, float[3] item) => (float[3] next, float[3] copy) {
            next = Add(sum, item) copy = Identity(next) }>"""
    feeds = {"x": noise(3, 5), "zero": np.zeros(3, np.float32)}
    y, every = session(build(nodes, feeds, outputs=["y", "all"])).run(None, feeds)
    assert_close(y, noise(3, 5).sum(1))
    assert_close(every, noise(3, 5)[:, ::-1].cumsum(1)[:, ::-1])


def test_a_sequence_keeps_its_items_when_their_memory_could_be_reused():
    nodes = """a = Neg(x) s = SequenceConstruct(a) b = Relu(a) t = SequenceInsert(s, b)
        c = SequenceAt(t, i) d = Exp(c) y = SequenceInsert(t, d)"""
    x = noise(40)
    runner = session(build(nodes, {"x": x, "i": np.int64(0)}))
    with pytest.raises(tenon.Error, match="out of range"):
        runner.run(None, {"x": x, "i": np.int64(2)})
    (y,) = runner.run(None, {"x": x, "i": np.int64(-2)})
    runner.run(None, {"x": -x, "i": np.int64(0)})
    assert_close(np.stack(y), [-x, np.maximum(-x, 0), np.exp(-x)])


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("declared", "expected"),
    [("[3, ?]", (0, 3, 5)), ("[k, 7]", (0, 0, 5)), ("[3]", (0, 0, 5)), ("[]", (0, 0, 5))],
)
def test_without_a_pass_the_declared_shape_fills_in_what_is_not_inferred(
    declared, expected, optimize
):
    model = parse(f"""(float[n, m, 5] x, int64 trips) => (float[] y, float[] z) {{
        y = Loop(trips, ) <body = loop (int64 i, bool go) => (bool on, float{declared} row) {{
            on = Identity(go) row = Gather(x, i) }}>
        z = Scan(x) <num_scan_inputs = 1, body = scan (float[] item) => (float{declared} line) {{
            line = Neg(item) }}> }}""")
    runner = session(model, optimize=optimize)
    y, z = runner.run(None, {"x": noise(0, 3, 5), "trips": np.int64(0)})
    assert y.shape == z.shape == expected
    assert_close(runner.run(None, {"x": noise(2, 4, 5), "trips": np.int64(2)})[0], noise(2, 4, 5))


def test_sequences_that_are_made_from_each_other_stay_apart():
    random = np.random.default_rng(0)
    nodes, lists = ["s0 = SequenceEmpty <dtype = 7> ()"], [[]]
    constants = {}
    for new in range(1, 300):
        old = new - 1 if random.random() < 0.7 else random.integers(max(new - 4, 0), new)
        items = list(lists[old])
        inserts = not items or random.random() < 0.6
        last = len(items) - (not inserts)
        position = random.choice([0, last, last, random.integers(last + 1)])
        constants |= {f"p{new}": position, f"v{new}": new}
        if inserts:
            nodes.append(f"s{new} = SequenceInsert(s{old}, v{new}, p{new})")
            items.insert(position, new)
        else:
            nodes.append(f"s{new} = SequenceErase(s{old}, p{new})")
            del items[position]
        lists.append(items)
    for step in 1, 13:  # All stay alive, or most die early.
        outputs = [f"s{i}" for i in range(0, len(lists), step)]
        assert (
            session(build(" ".join(nodes), {}, constants, outputs)).run(None, {}) == lists[::step]
        )


CHANGES = {
    "append": "next = SequenceInsert(items, v)",
    "prepend": "next = SequenceInsert(items, v, zero)",
    "branch": """next = If(go) <
        then_branch = t () => (seq(float) a) { a = SequenceInsert(items, v) },
        else_branch = e () => (seq(float) b) { b = Identity(items) }>""",
    "stack": "a = SequenceInsert(items, v) b = SequenceInsert(a, v) next = SequenceErase(b)",
    "queue": "a = SequenceInsert(items, v) b = SequenceInsert(a, v) next = SequenceErase(b, zero)",
}


@pytest.mark.large
@pytest.mark.parametrize("change", CHANGES)
def test_changing_a_sequence_at_its_ends_takes_linear_time(change):
    nodes = f"""none = SequenceEmpty()
        all, rows = Loop(n, , none) <body = body (int64 i, bool go, seq(float) items)
            => (bool on, seq(float) next, float row) {{
                on = Identity(go) v = Cast <to = 1> (i) row = Neg(v) {CHANGES[change]} }}>
        y = SequenceLength(all)"""
    runner = session(build(nodes, {"n": np.int64(0)}, {"zero": 0}))

    def seconds(count):
        start = time.thread_time()
        assert runner.run(None, {"n": np.int64(count)}) == [count]
        return time.thread_time() - start

    assert seconds(40_000) < 3 * sum(seconds(2_000) for _ in range(20))
