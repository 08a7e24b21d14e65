"""The kernels at sizes around their tiles, in both sets, and what is fused into them."""

import json
import shutil

import numpy as np
import onnx
import pytest

import tenon
from harness import BUILD, assert_close, build, command, noise, run, session, write_case

ATTENTION = """qt = Transpose <perm = [0, 2, 1, 3]> (q) kt = Transpose <perm = [0, 2, 3, 1]> (k)
    vt = Transpose <perm = [0, 2, 1, 3]> (v) s = MatMul(qt, kt) m = Add(s, mask) p = Softmax(m)
    o = MatMul(p, vt) y = Transpose <perm = [0, 2, 1, 3]> (o)"""
CASES = {
    "large tiles": ("y = MatMul(a, b)", {"a": (250, 19), "b": (19, 127)}),
    "small tiles": ("y = MatMul(a, b)", {"a": (2, 1, 33, 140), "b": (3, 140, 5)}),
    "no depth": ("y = MatMul(a, b)", {"a": (3, 0), "b": (0, 2)}),
    "turned": (
        "y = Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0> (a, b, c)",
        {"a": (9, 200), "b": (120, 9), "c": (200, 1)},
    ),
    "convolution": (
        "y = Conv <pads = [1, 0, 2, 1], strides = [1, 2], group = 2> (x, w, b)",
        {"x": (1, 4, 11, 19), "w": (220, 2, 3, 2), "b": (220,)},
    ),
    "transposed convolution": (
        "y = ConvTranspose <strides = [2], pads = [1, 0], dilations = [2]> (x, w)",
        {"x": (2, 5, 20), "w": (5, 7, 3)},
    ),
    "depthwise": ("y = Conv <group = 3> (x, w)", {"x": (2, 3, 4, 5, 6), "w": (6, 1, 2, 3, 2)}),
    "long rows": (
        "s = Softmax(x) n = LayerNormalization(s, w) y = ReduceL2(n)",
        {"x": (3, 4200), "w": (4200,)},
    ),
    "attention": (
        ATTENTION,
        {"q": (2, 37, 2, 13), "k": (2, 35, 1, 13), "v": (2, 35, 2, 6), "mask": (2, 1, 1, 35)},
    ),
    "attention with narrow heads": (
        ATTENTION,
        {"q": (1, 4, 2, 8), "k": (1, 6, 2, 8), "v": (1, 6, 2, 8), "mask": (4, 6)},
    ),
}


def make(case):
    nodes, shapes = CASES[case]
    feeds = {name: noise(*shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}
    model = build(nodes, feeds)
    return model, feeds, session(model).run(None, feeds)


def on_device(model, **options):
    only_here = tenon.SessionOptions(fallback=False, cache_folder="")
    return tenon.InferenceSession(model.SerializeToString(), only_here, [("opencl", options)])


@pytest.mark.parametrize("tiles", ["cpu", "gpu"])
@pytest.mark.parametrize("case", CASES)
def test_kernels(case, tiles):
    model, feeds, (expected,) = make(case)
    assert_close(on_device(model, tiles=tiles).run(None, feeds)[0], expected, 2e-5)


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
@pytest.mark.parametrize("limits", [[], ["--max-wgsize", 32, "--local-mem-size", 4096]], ids=str)
def test_the_gpu_kernels_have_no_race_on_a_large_or_a_tiny_device(limits, tmp_path):
    for number, case in enumerate(CASES):
        model, feeds, expected = make(case)
        write_case(tmp_path / str(number), model, [(feeds, expected)])
    verify = [
        BUILD / "bin/tenon",
        "verify",
        tmp_path,
        "-p",
        "opencl",
        "--no-fallback",
        "--cache",
        "",
    ]
    result = run("oclgrind", "--data-races", "--uniform-writes", *limits, *verify)
    assert "Kernel:" not in result.stderr
    assert f"{len(CASES)} passed" in result.stdout


def test_a_mask_may_hide_the_first_keys_with_minus_infinity():
    model, feeds, _ = make("attention")
    feeds["mask"][..., :33] = -np.inf
    assert_close(on_device(model).run(None, feeds)[0], session(model).run(None, feeds)[0])


def test_a_chain_is_compiled_into_its_producer_and_timed_on_the_device(tmp_path):
    nodes = """c = Conv(x, w) a = Add(c, x) r = Relu(a) f = Flatten(r) g = Greater(f, zero)
        y = Cast <to = 7> (g)"""
    feeds = {"x": noise(1, 8, 3, 3)}
    model = build(nodes, feeds, {"w": noise(8, 8, 1, 1), "zero": 0.0}, free=True)
    assert_close(on_device(model).run(None, feeds)[0], session(model).run(None, feeds)[0])
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", feeds["x"])
    arguments = ["model.onnx", "-i", "x=x.npy", "-p", "opencl", "--runs", 1, "--profile", "t.json"]
    rows = json.loads(command("bench", *arguments, "--json", cwd=tmp_path).stdout)["operators"]
    (row,) = (row for row in rows if row["provider"] == "opencl")
    assert (row["op"], row["device_time"], row["ms"] > 0) == ("Conv", True, True)
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert {event["name"] for event in events if event["tid"] == 2} == {"Conv"}


def test_a_chain_that_turns_out_to_broadcast():
    first = {"a": noise(3, 4), "b": noise(3, 4, seed=1)}
    runner = on_device(build("r = Relu(a) s = Add(r, b) y = Neg(s)", first, free=True))
    for shape in (3, 4), (1, 4), (3, 1), (3, 4):
        feeds = first | {"a": noise(*shape)}
        assert_close(runner.run(None, feeds)[0], -(np.maximum(feeds["a"], 0) + feeds["b"]))


def test_a_chain_with_more_operands_than_a_kernel_takes():
    feeds = {f"x{i}": noise(5, seed=i) for i in range(20)}
    nodes = " ".join(f"s{i} = Add({f's{i - 1}' if i > 1 else 'x0'}, x{i})" for i in range(1, 20))
    model = build(nodes, feeds, outputs=["s19"])
    assert_close(on_device(model).run(None, feeds)[0], sum(feeds.values()))


def test_nan_and_infinity_go_through():
    feeds = {"x": np.float32([np.nan, np.inf, -np.inf, 1])}
    nodes = """a = Relu(x) b = Max(x, one) c = Clip(x, one) d = Sigmoid(x)
        y = Concat <axis = 0> (a, b, c, d)"""
    model = build(nodes, feeds, {"one": 1.0})
    assert_close(on_device(model).run(None, feeds)[0], session(model).run(None, feeds)[0])


def test_fp16_storage_rounds_weights_and_inner_values_and_keeps_masks_finite():
    feeds = {"x": noise(5, 64), "mask": np.float32([0, 1] * 32)}
    nodes = """m = Mul(mask, lowest) h = MatMul(x, w) s = Add(h, m) p = Softmax(s)
        y = Add(p, p) z = Mul(m, zero)"""
    constants = {"w": noise(64, 64) / 8, "lowest": -3e38, "zero": 0.0}
    model = build(nodes, feeds, constants, outputs=["y", "z"])
    y, z = on_device(model, storage="fp16").run(None, feeds)
    expected = session(model).run(None, feeds)[0]
    assert_close(y, expected, 2**-8)
    assert np.abs(y - expected).max() > 1e-6
    assert not z.any()
