"""The weights of DequantizePacked and Unpack stay packed before a product or a Gather. Each model
is compared with its unoptimized form, whose operators ONNX's own cases test."""

import functools
import re

import numpy as np
import pytest

from harness import ISAS, ROOT, assert_close, build, noise, operators, session, steps

# The number of elements and of bytes in a block of each format.
FORMATS = {
    name: (int(elements), int(size))
    for name, elements, size in re.findall(
        r'"gguf:(\w+)", (\d+), (\d+)', (ROOT / "core/include/tenon/packing.hpp").read_text()
    )
}
KEPT_BITS = dict.fromkeys(FORMATS, 4)
KEPT_BITS |= dict.fromkeys(["q1_0", "q2_0", "q2_k", "tq1_0", "tq2_0"], 2)
KEPT_BITS |= dict.fromkeys(["q5_0", "q5_1", "q5_k", "q6_k", "q8_0", "q8_1", "q8_k"], 8)
PRODUCT, GATHER = "lowered.EncodedMatMul", "lowered.EncodedGather"
DECODED = "dequantized a panel at a time"
INDICES = np.array([[3, 0, -1], [3, 17, 8]])


def evaluate(nodes, constants):
    return session(build(nodes, {}, constants, opset=29), optimize=False).run(None, {})[0]


def decoder(name, shape, output="w", dtype=1):
    attributes = f'format = "gguf:{name}", shape = {list(shape)}, output_dtype = {dtype}'
    return f"{output} = DequantizePacked <{attributes}> (blocks) "


@functools.cache
def usable_blocks(name):
    """Random blocks whose elements have a moderate size. Some have zeros for their first field."""
    elements, size = FORMATS[name]
    blocks = np.random.default_rng(size).integers(0, 256, (4000, size), np.uint8)
    blocks[::16, :2] = 0
    numbers = evaluate(decoder(name, (4000, elements), "y"), {"blocks": blocks.ravel()})
    largest = np.abs(numbers).max(axis=1)
    return blocks[(largest > 0.1) & (largest < 200)]


def blocks_for(name, shape):
    count = np.prod(shape) // FORMATS[name][0]
    return {"blocks": np.random.default_rng(count).choice(usable_blocks(name), count).ravel()}


def compare(nodes, feeds, constants, tolerance=1e-5, **options):
    """Returns the model."""
    model = build(nodes, feeds, constants, opset=29)
    (expected,) = session(model, optimize=False).run(None, feeds)
    (actual,) = session(model, **options).run(None, feeds)
    assert actual.dtype == expected.dtype
    assert_close(actual, expected, tolerance)
    return model


def check_product(nodes, depth, constants, note, isa):
    for rows in 1, 3, 40:
        model = compare(nodes, {"x": noise(rows, depth)}, constants, isa=isa)
    (step,) = steps(model)
    assert step["op"] == f"tenon.{PRODUCT}"
    assert note in step["note"]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", FORMATS)
def test_gguf_product(name, isa):
    shape = 70, 1024
    nodes, constants = decoder(name, shape), blocks_for(name, shape)
    kept = f"kept at {KEPT_BITS[name]} bits"
    check_product(nodes + "t = Transpose(w) y = MatMul(x, t)", 1024, constants, kept, isa)


@pytest.mark.parametrize("name", FORMATS)
def test_gguf_gather(name):
    shape = 20, 512
    nodes = decoder(name, shape) + "y = Gather(w, i)"
    model = compare(nodes, {"i": INDICES}, blocks_for(name, shape), tolerance=0)
    assert operators(model) == [GATHER]


@pytest.mark.parametrize("name", ["q4_1", "q6_k", "iq2_xxs", "tq1_0"])
@pytest.mark.parametrize(("depth", "note"), [(256, "kept"), (48, "blocks of 16"), (24, DECODED)])
def test_reshaped_rows_may_start_within_a_block(name, depth, note):
    shape = (32 * depth,)
    nodes = decoder(name, shape) + "r = Reshape(w, target) "
    constants = blocks_for(name, shape) | {"target": [-1, depth]}
    product = nodes + "p = Gemm <transB = 1> (x, r, bias) y = Relu(p)"
    check_product(product, depth, constants | {"bias": noise(32)}, note, ISAS[-1])
    model = compare(nodes + "y = Gather(r, i)", {"i": INDICES}, constants, tolerance=0)
    assert operators(model) == [GATHER]


HALF_WEIGHTS = {
    "decoded to float16": decoder("q4_k", (64, 256), dtype=10),
    "cast": decoder("q4_k", (64, 256), "v") + "w = Cast <to = 10> (v) ",
    "cast and reshaped": decoder("q4_k", (16384,), "v")
    + "u = Cast <to = 10> (v) w = Reshape(u, target) ",
    "reshaped and cast": decoder("q4_k", (16384,), "v")
    + "u = Reshape(v, target) w = Cast <to = 10> (u) ",
}


@pytest.mark.parametrize("case", HALF_WEIGHTS)
def test_float16_graph(case):
    constants = blocks_for("q4_k", (64, 256)) | {"target": [64, 256]}
    x = np.float16(noise(3, 256) / 16)
    # The optimized model does not round the weights, so its result may be one step of float16 away.
    for product in "t = Transpose(w) y = MatMul(x, t)", "y = Gemm <transB = 1> (x, w)":
        model = compare(HALF_WEIGHTS[case] + product, {"x": x}, constants, tolerance=2**-10)
        assert operators(model) == ["Cast", PRODUCT, "Cast"]
    model = compare(HALF_WEIGHTS[case] + "y = Gather(w, i)", {"i": INDICES}, constants, tolerance=0)
    assert operators(model) == [GATHER, "Cast"]


def test_one_table_serves_an_embedding_and_sibling_products():
    nodes = decoder("q4_0", (64, 64)) + "x = Gather(w, i) t = Transpose(w) "
    nodes += "a = MatMul(x, t) b = Gemm <transB = 1> (x, w) y = Mul(a, b)"
    model = compare(nodes, {"i": INDICES[1]}, blocks_for("q4_0", (64, 64)))
    assert operators(model) == [GATHER, "lowered.MatMuls", "Mul"]


@pytest.mark.parametrize(
    "reader",
    [
        "y = Add(x, w)",
        "y = MatMul(w, x)",
        "y = MatMul(x, w)",  # The blocks do not run along the axis that is summed.
        "y = Gemm <alpha = 2.0, transB = 1> (x, w)",
        "p = Gemm <transB = 1> (x, w) y = Add(p, w)",
        "h = Cast <to = 10> (w) f = Cast <to = 1> (h) y = Gemm <transB = 1> (x, f)",
    ],
)
def test_weights_with_other_readers_are_folded(reader):
    nodes = decoder("q4_0", (32, 32)) + reader
    model = compare(nodes, {"x": noise(32, 32)}, blocks_for("q4_0", (32, 32)))
    assert not {"DequantizePacked", PRODUCT} & set(operators(model))


# The attributes of Pack and Unpack, the number of different codes, and the bits that hold one.
PACKINGS = {
    **{f"bits = {n}": (2**n, 2 if n <= 2 else 4 if n <= 4 else 8) for n in range(1, 9)},
    "radix = 3, group_size = 5": (3, 2),
    "radix = 7, group_size = 22": (7, 4),
}


def unpacker(packing, shape, axis, word, block_axis):
    """Returns the nodes that make `w`, and their constants."""
    random = np.random.default_rng(shape)
    radix = PACKINGS[packing][0]
    attributes = f"{packing}, axis = {axis}"
    codes = {"codes": random.integers(0, radix, shape, np.uint8)}
    grid = [-(-size // 32) if i == block_axis else size for i, size in enumerate(shape)]
    constants = {
        "words": evaluate(f"y = Pack <{attributes}, output_type = {word}> (codes)", codes),
        "count": np.int64(shape[axis]),
        "scales": noise(*grid),
        # A zero point need not fit into the bits of a code.
        "zeros": random.integers(0, min(radix + 1, 256), grid, np.uint8),
    }
    nodes = f"codes = Unpack <{attributes}> (words, count) "
    nodes += f"w = DequantizeLinear <axis = {block_axis}, block_size = 32> (codes, scales, zeros) "
    return nodes, constants


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize(("axis", "word"), [(-1, 2), (0, 12)], ids=["uint8", "uint32"])
def test_unpacked_product(packing, axis, word, isa):
    kept = f"kept at {PACKINGS[packing][1]} bits"
    for block_axis, plain, transposed in (0, kept, DECODED), (1, DECODED, kept):
        nodes, constants = unpacker(packing, (75, 99), axis, word, block_axis)
        check_product(nodes + "y = MatMul(x, w)", 75, constants, plain, isa)
        check_product(nodes + "t = Transpose(w) y = MatMul(x, t)", 99, constants, transposed, isa)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("axis", [0, 1])
def test_unpacked_gather(packing, axis):
    nodes, constants = unpacker(packing, (21, 99), axis, 12, 1)
    model = compare(nodes + "y = Gather(w, i)", {"i": INDICES}, constants, tolerance=0)
    assert operators(model) == [GATHER]


def test_unpacked_weights_of_a_float16_graph():
    nodes, constants = unpacker("bits = 3", (64, 96), -1, 2, 1)
    constants["scales"] = np.float16(constants["scales"])
    nodes += "t = Transpose(w) y = MatMul(x, t)"
    model = compare(nodes, {"x": np.float16(noise(3, 96))}, constants, tolerance=2**-10)
    assert operators(model) == ["Cast", PRODUCT, "Cast"]


def test_codes_with_other_readers_are_folded():
    nodes, constants = unpacker("bits = 4", (32, 32), -1, 2, 1)
    model = compare(nodes + "y = Add(x, w)", {"x": noise(32, 32)}, constants)
    assert "Unpack" not in operators(model)
