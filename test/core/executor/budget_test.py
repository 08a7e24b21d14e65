"""The memory limit, the timeout, and the allowance for folding."""

import numpy as np
import onnx
import pytest

import tenon
from harness import DEVICE, build, command, operators, parse

MB = 1 << 20
PAST = "past the session's memory limit of"


def limited(model, limit, providers=None):
    options = tenon.SessionOptions(memory_limit=limit)
    return tenon.InferenceSession(model.SerializeToString(), options, providers)


def size(count):
    return {"s": np.int64([count])}


@pytest.mark.parametrize("provider", ["cpu", DEVICE])
def test_a_run_past_the_limit_fails_and_gives_back_all_that_it_took(provider):
    model = build("a = ConstantOfShape(s) b = Neg(a) y = Concat <axis = 0> (a, b)", size(1))
    runner = limited(model, 10 * MB, [provider])
    for _ in range(20):
        with pytest.raises(tenon.Error, match=f"{PAST} {10 * MB}"):
            runner.run(None, size(MB))
        assert runner.run(None, size(MB // 8))[0].shape == (MB // 4,)


def test_results_that_the_caller_holds_do_not_count():
    runner = limited(build("y = ConstantOfShape(s)", size(1)), 5 * MB)
    held = [runner.run(None, size(MB))[0] for _ in range(4)]
    assert sum(result.nbytes for result in held) == 16 * MB


def test_weights_count_while_loading_and_in_each_run():
    table = {"t": np.zeros(MB, np.float32)}
    model = build("a = ConstantOfShape(s) y = Gather(t, s)", size(1), table, ["a", "y"])
    with pytest.raises(tenon.Error, match=PAST):
        limited(model, 3 * MB)
    runner = limited(model, 6 * MB)
    runner.run(None, size(MB // 4))
    with pytest.raises(tenon.Error, match=PAST):
        runner.run(None, size(MB - 1))


def test_scratch_counts_and_the_error_says_so():
    feeds = {"x": np.ones((1, 1, 1, 1), np.float32)}
    conv = "y = Conv <pads = [2000, 2000, 2000, 2000], strides = [4000, 4000]> (x, x)"
    with pytest.raises(tenon.Error, match=f"Conv.*{PAST}"):
        limited(build(conv, feeds), MB).run(None, feeds)


def test_an_empty_tensor_counts_with_its_other_axes():
    feeds = {"s": np.int64([0, 2**40])}
    model = build("e = ConstantOfShape(s) y = Unique <axis = 1> (e)", feeds)
    with pytest.raises(tenon.Error, match=PAST):
        limited(model, MB).run(None, feeds)


def forever(collected):
    return parse(f"""(float x) => (float y, float[n] all) {{ y, all = Loop(, , x) <body = b
        (int64 i, bool c, float v) => (bool d, float z, float w) {{
        d = Identity(c) z = Identity(v) w = {collected} }}> }}""")


@pytest.mark.parametrize("collected", ["Neg(v)", "Identity(x)"])
def test_what_a_loop_collects_counts(collected):
    with pytest.raises(tenon.Error, match=PAST):
        limited(forever(collected), MB).run(None, {"x": 1.0})


def test_a_timeout_ends_a_loop_and_is_for_each_run():
    model = parse("""(int64 n, float x) => (float y) { y = Loop(n, , x) <body = b
        (int64 i, bool c, float v) => (bool d, float z) { d = Identity(c) z = Neg(v) }> }""")
    runner, options = limited(model, 0), tenon.RunOptions()
    options.timeout = 0.01
    with pytest.raises(tenon.Error, match="past its timeout"):
        runner.run(None, {"n": 2**62, "x": 3.0}, options)
    options.timeout = 600
    assert runner.run(None, {"n": 3, "x": 3.0}, options) == [-3]
    options.timeout = -1
    with pytest.raises(tenon.Error, match="timeout is negative"):
        runner.run(None, {"n": 3, "x": 3.0}, options)


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--timeout", 0.001], "past its timeout"), (["--memory-limit", "2MB"], f"{PAST} 2000000")],
)
def test_the_command_has_both(tmp_path, flags, message):
    onnx.save(forever("Neg(v)"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.float32(1))
    words = "run", tmp_path / "m.onnx", "-i", f"x={tmp_path}/x.npy", *flags
    assert message in command(*words, status=1).stderr


def test_folding_stops_at_its_allowance():
    count, feeds = 40, {"i": np.int64([0])}
    nodes = " ".join(f"c{n} = ConstantOfShape(s) y{n} = Gather(c{n}, i)" for n in range(count))
    model = build(nodes, feeds, size(4 * MB), [f"y{n}" for n in range(count)])
    assert operators(model).count("ConstantOfShape") == count - 256 // 16


@pytest.mark.parametrize(
    ("nodes", "left"),
    [
        ("a = ConstantOfShape(s) y = Conv <pads = [999, 999, 999, 999]> (a, a)", "Conv"),
        (
            "t0 = Cast <to = 8> (s) t1 = StringConcat(t0, t0) y = StringConcat(t1, t1)",
            "StringConcat",
        ),
    ],
)
def test_what_could_take_without_end_is_not_folded(nodes, left):
    model = build(nodes, {}, {"s": [1, 1, 1000, 1000]}, opset=20)
    assert any(op.endswith(left) for op in operators(model))
