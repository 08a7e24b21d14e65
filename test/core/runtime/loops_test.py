"""Loop, Scan and sequences beyond ONNX's own cases, and bodies under the optimizer."""

import numpy as np
import pytest

import tenon
from harness import DEVICE, assert_close, build, noise, operators, session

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
