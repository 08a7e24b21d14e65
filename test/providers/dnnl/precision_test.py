"""8-bit products, which must be exact, and the 16-bit floats."""

import itertools
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from tracing import kinds, trace

from harness import assert_close, build, command, noise, session

FLAGS = Path("/proc/cpuinfo").read_text().split()
needs_vnni = pytest.mark.skipif({"avx512_vnni", "avx_vnni"}.isdisjoint(FLAGS), reason="no VNNI")
needs_bf16 = pytest.mark.skipif("avx512_bf16" not in FLAGS, reason="no bfloat16")


def quantized(op, dtype, weight):
    """Extreme data times equal weights. Saturated pairs would lose half of the result."""
    extreme = np.iinfo(dtype).max
    shapes = {"Conv": ((1, 64, 5, 5), (16, 64, 1, 1)), "MatMul": ((5, 64), (64, 16))}[op]
    feeds = {"x": np.full(shapes[0], extreme, dtype)}
    constants = {"w": np.full(shapes[1], weight, np.int8), "one": 1.0, "zero": dtype(0)}
    constants["step"] = 64.0 * extreme * weight / 100
    nodes = f"""a = DequantizeLinear(x, one) b = DequantizeLinear(w, one) m = {op}(a, b)
        y = QuantizeLinear(m, step, zero)"""
    model = build(nodes, feeds, constants)
    (expected,) = session(model).run(None, feeds)
    assert (expected == 100).all()
    return model, [(feeds, [expected])]


def runs_in_bytes(primitives):
    return any("wei:s8" in primitive.layouts for primitive in primitives)


@needs_vnni
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("op", ["Conv", "MatMul"])
def test_with_vnni_all_weights_run_in_bytes(op, dtype):
    assert runs_in_bytes(trace(*quantized(op, dtype, 127)))


@pytest.mark.parametrize(
    ("dtype", "weight", "is_exact"),
    [(np.uint8, 64, True), (np.uint8, 65, False), (np.int8, 3, False)],
)
@pytest.mark.parametrize("op", ["Conv", "MatMul"])
def test_without_vnni_only_what_cannot_saturate_does(op, dtype, weight, is_exact):
    primitives = trace(*quantized(op, dtype, weight), ONEDNN_MAX_CPU_ISA="AVX2")
    # For this MatMul, oneDNN has only its reference implementation.
    assert runs_in_bytes(primitives) == (is_exact and op == "Conv")


@needs_vnni
@pytest.mark.parametrize(("group", "inputs"), [(1, 8), (2, 4), (8, 1)])
def test_scales_for_each_channel_with_zero_points_and_a_bias(group, inputs):
    random = np.random.default_rng(group)
    feeds = {"x": random.integers(0, 256, (2, 8, 6, 7), np.uint8)}
    scales = np.float32(2.0 ** random.integers(-8, -5, 8))
    constants = {
        "w": random.integers(-128, 128, (8, inputs, 3, 3), np.int8),
        "bias": random.integers(-999, 999, 8, np.int32),
        "scales": scales,
        "products": scales / 4,
        "quarter": 0.25,
        "two": 2.0,
        "zero": np.uint8(117),
    }
    nodes = f"""a = DequantizeLinear(x, quarter, zero) b = DequantizeLinear <axis = 0> (w, scales)
        c = DequantizeLinear <axis = 0> (bias, products)
        m = Conv <group = {group}, pads = [1, 1, 1, 1]> (a, b, c)
        y = QuantizeLinear(m, two, zero)"""
    model = build(nodes, feeds, constants)
    (expected,) = session(model).run(None, feeds)
    (actual,) = session(model, providers=["dnnl"]).run(None, feeds)
    assert runs_in_bytes(trace(model, [(feeds, [actual])]))
    # oneDNN adds the zero point before it rounds, which can move a tie to the other even number.
    assert np.abs(np.int32(actual) - expected).max() <= 1
    assert (actual == expected).mean() > 0.99


@needs_bf16
def test_bf16_math_is_opt_in():
    feeds = {"x": np.float32([[1 + 2**-12] * 64])}
    model = build("y = MatMul(x, w)", feeds, {"w": np.ones((64, 16), np.float32)})
    for options, expected in ({}, 64 + 2**-6), ({"math": "bf16"}, 64):
        assert (session(model, providers=[("dnnl", options)]).run(None, feeds)[0] == expected).all()


@needs_bf16
@pytest.mark.parametrize("shape", list(itertools.product((1, 2), (1, 3), (1, 6), (1, 40))), ids=str)
def test_a_bf16_product_takes_an_addend_of_any_shape(shape):
    random = np.random.default_rng(0)
    shapes = {"a": (2, 3, 6, 64), "b": (2, 3, 64, 40), "c": shape}
    feeds = {name: np.float32(random.integers(-2, 3, each)) for name, each in shapes.items()}
    model = build("p = MatMul(a, b) y = Add(p, c)", feeds)
    (actual,) = session(model, providers=[("dnnl", {"math": "bf16"})]).run(None, feeds)
    np.testing.assert_array_equal(actual, feeds["a"] @ feeds["b"] + feeds["c"])


@needs_bf16
def test_a_model_in_bf16():
    feeds = {"x": noise(1, 16, 8, 8), "w": noise(16, 16, 3, 3)}
    (expected,) = session(build("c = Conv(x, w) y = Relu(c)", feeds)).run(None, feeds)
    nodes = "a = Cast <to = 16> (x) b = Cast <to = 16> (w) c = Conv(a, b) r = Relu(c)"
    model = build(f"{nodes} y = Cast <to = 1> (r)", feeds)
    (actual,) = session(model, providers=["dnnl"]).run(None, feeds)
    assert_close(actual, expected, 2**-7)
    assert "convolution" in kinds(trace(model, [(feeds, [actual])]))


def test_a_type_that_the_processor_lacks_is_declined(tmp_path):
    onnx.save(build("y = MatMul(x, x)", {"x": np.float16([[1]])}), tmp_path / "model.onnx")
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    result = command("inspect", tmp_path / "model.onnx", "-p", "dnnl", env=environment)
    assert "the device does not compute in float16" in result.stdout
