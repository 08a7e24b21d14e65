"""Arm's vector code under qemu-user, on a processor with dot products and on one without."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from harness import assert_close, build, integers, noise, run, session
from op_reduction.samples import convolutions, pruned, save, transformer
from ports.target import RUNNER

PROCESSORS = pytest.mark.parametrize("processor", ["cortex-a53", "cortex-a76"])


@pytest.fixture
def emulate(processor, tmp_path):
    def compute(model, feeds):
        qemu = ["qemu-aarch64", "-cpu", processor, "-L", "/usr/aarch64-linux-gnu"]
        run(*qemu, RUNNER, *save(model, feeds, tmp_path), "-o", tmp_path)
        return np.load(tmp_path / "output_0.npy")

    return compute


@PROCESSORS
@pytest.mark.parametrize("sample", [convolutions, transformer, pruned])
def test_outputs(emulate, sample):
    model, feeds = sample()
    assert_close(emulate(model, feeds), ReferenceEvaluator(model).run(None, feeds)[0])


@PROCESSORS
@pytest.mark.parametrize("data", [np.uint8, np.int8])
@pytest.mark.parametrize("weights", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("MatMulInteger", [(9, 131), (131, 37)]),
        ("ConvInteger <pads = [1, 0, 2, 1]>", [(1, 5, 6, 7), (19, 5, 3, 3)]),
    ],
)
def test_integer_sums_are_exact(emulate, op, shapes, data, weights):
    feeds = {"x": integers(data, *shapes[0])}
    constants = {"w": integers(weights, *shapes[1]), "a": data(100), "b": weights(3)}
    model = build(f"y = {op} (x, w, a, b)", feeds, constants)
    assert_close(emulate(model, feeds), ReferenceEvaluator(model).run(None, feeds)[0])


@PROCESSORS
@pytest.mark.parametrize("bits", [4, 8])
def test_block_weights(emulate, processor, bits):
    """Only dot products round the input."""
    feeds = {"x": noise(4, 96)}
    constants = {"w": integers(np.uint8, 21, 3, 4 * bits), "s": noise(21, 3)}
    sizes = f"K = 96, N = 21, bits = {bits}, block_size = 32, accuracy_level = 4"
    model = build(f"y = com.microsoft.MatMulNBits <{sizes}> (x, w, s)", feeds, constants)
    blocks = feeds["x"].reshape(4, 3, 32)
    step = np.abs(blocks).max(-1, keepdims=True) / 127
    seen = np.rint(blocks / step) * step if processor == "cortex-a76" else blocks
    (expected,) = session(model, dot_products="off").run(None, {"x": seen.reshape(4, 96)})
    assert_close(emulate(model, feeds), expected)


@PROCESSORS
@pytest.mark.parametrize("rows", [2, 40])
@pytest.mark.parametrize(
    "node",
    [
        "y = MatMul(x, float16)",
        "y = MatMul(x, bfloat16)",
        "y = com.microsoft.MatMulNBits <K = 96, N = 50, bits = 2, block_size = 32> (x, two, s)",
        "y = com.microsoft.MatMulBnb4 <K = 96, N = 50, quant_type = 1, block_size = 32> "
        "(x, four, a)",
        """t = Transpose(cache) k = Reshape(t, keys) v = Reshape(cache, values)
        q = Reshape(x, queries) m = MatMul(q, k) p = Softmax(m) y = MatMul(p, v)""",
    ],
    ids=["float16", "bfloat16", "2 bits", "levels", "attention"],
)
def test_other_formats_agree_with_this_processor(emulate, rows, node):
    feeds = {"x": noise(rows, 96), "cache": noise(200, 96) / 4}
    weights = noise(96, 50)
    constants = {"float16": np.float32(np.float16(weights)), "s": noise(50, 3), "a": noise(150)}
    constants["bfloat16"] = (weights.view(np.uint32) & 0xFFFF0000).view(np.float32)
    constants |= {"two": integers(np.uint8, 50, 3, 8), "four": integers(np.uint8, 2400)}
    constants |= {"queries": [1, 1, -1, 96], "keys": [1, 1, 96, 200], "values": [1, 1, 200, 96]}
    model = build(node, feeds, constants)
    assert_close(emulate(model, feeds), session(model, optimize=False).run(None, feeds)[0])
