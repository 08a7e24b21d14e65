"""Weights that stay in 16 bits, and embeddings that are held once."""

import ml_dtypes
import numpy as np
import pytest

from harness import ISAS, assert_close, build, check, integers, noise, operators, session, steps

HALVES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def exact(kind, *shape):
    """Includes subnormal float16 numbers."""
    weights = noise(*shape) * np.where(noise(*shape, seed=1) > 2, np.float32(1e-6), np.float32(1))
    return weights.astype(HALVES[kind]).astype(np.float32)


def notes(model):
    return " ".join(step.get("note", "") for step in steps(model))


def assert_keeps_bits(nodes, feeds, constants, **options):
    """The weights `w` stay float32 if they are an input."""
    model = build(nodes, feeds, constants, free=True)
    fed = feeds | {"w": constants["w"]}
    others = {name: value for name, value in constants.items() if name != "w"}
    (expected,) = session(build(nodes, fed, others), **options).run(None, fed)
    (actual,) = session(model, **options).run(None, feeds)
    np.testing.assert_array_equal(actual, expected, strict=True)
    return notes(model)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("kind", HALVES)
@pytest.mark.parametrize("rows", [1, 5, 13, 25, 300])
@pytest.mark.parametrize(("depth", "columns"), [(64, 128), (801, 83), (2000, 3)])
def test_a_product_keeps_its_bits(isa, kind, rows, depth, columns):
    """One more column, which does not fit 16 bits, keeps the reference's weights in float32."""
    feeds, w = {"x": noise(rows, depth)}, exact(kind, depth, columns)
    narrow, wide = (
        build("y = MatMul(x, w)", feeds, {"w": each}, free=True)
        for each in (w, np.hstack([w, noise(depth, 1)]))
    )
    actual, expected = (session(each, isa=isa).run(None, feeds)[0] for each in (narrow, wide))
    np.testing.assert_array_equal(actual, expected[:, :-1], strict=True)
    assert f"kept as {kind}" in notes(narrow)
    assert "kept as" not in notes(wide)


@pytest.mark.parametrize("kind", HALVES)
@pytest.mark.parametrize(
    ("nodes", "x", "w"),
    [
        ("y = Gemm <transB = 1> (x, w)", (9, 70), (90, 70)),
        ("y = MatMul(x, w)", (3, 30, 50), (3, 50, 40)),
        ("y = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w)", (2, 24, 9, 8), (40, 24, 3, 3)),
        ("y = Conv <group = 2> (x, w)", (1, 80, 50), (36, 40, 3)),
    ],
)
def test_other_products_keep_their_bits(kind, nodes, x, w):
    assert f"kept as {kind}" in assert_keeps_bits(nodes, {"x": noise(*x)}, {"w": exact(kind, *w)})


@pytest.mark.parametrize("batch", [1, 30])
def test_a_recurrent_layer_keeps_its_bits(batch):
    constants = {"w": exact("float16", 2, 140, 35), "r": exact("float16", 2, 140, 35) / 8}
    nodes = 'y = LSTM <hidden_size = 35, direction = "bidirectional"> (x, r, w)'
    assert_keeps_bits(nodes, {"x": noise(7, batch, 35)}, constants)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("kind", HALVES)
def test_an_embedding_table(isa, kind):
    feeds = {"i": np.int64([[0, -1, 7], [299, 7, 150]])}
    found = assert_keeps_bits("y = Gather(w, i)", feeds, {"w": exact(kind, 300, 37)}, isa=isa)
    assert f"kept as {kind}" in found


@pytest.mark.parametrize("kind", HALVES)
@pytest.mark.parametrize(
    "odd", [1 + 2**-12, np.inf, np.nan, 2.0**-25 * 1.25 + 2**-34, 65536 * 1.001]
)
def test_one_weight_that_would_change_keeps_all_in_float32(kind, odd):
    weights = exact(kind, 100, 90)
    weights[-1, -1] = odd
    assert "kept as" not in assert_keeps_bits(
        "y = MatMul(x, w)", {"x": noise(3, 100)}, {"w": weights}
    )


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("kind", HALVES)
@pytest.mark.parametrize(
    ("nodes", "x", "w"),
    [
        ("y = MatMul(x, v)", (30, 100), (100, 70)),
        ("y = MatMul(x, v)", (2, 5), (5, 3)),
        ("y = Gemm <transB = 1> (x, v)", (2, 100), (70, 100)),
        ("y = Conv <strides = [2, 2]> (x, v)", (1, 24, 7, 7), (40, 24, 3, 3)),
        ("y = Conv(x, v)", (1, 32, 20, 20), (32, 32, 3, 3)),
        ("y = Conv <group = 8> (x, v)", (1, 8, 5, 5), (8, 1, 3, 3)),
        ("c = Conv(x, v) y = Mul(c, half)", (1, 64, 3, 3), (80, 64, 1, 1)),
        ("m = MatMul(x, v) y = Add(m, v)", (70, 70), (70, 70)),
    ],
)
def test_weights_that_the_model_stores_in_16_bits(isa, kind, nodes, x, w):
    feeds = {"x": noise(*x)}
    weights = exact(kind, *w)
    expected = session(build(nodes, feeds, {"v": weights, "half": 0.5}), isa=isa).run(None, feeds)
    constants = {"w": weights.astype(HALVES[kind]), "half": 0.5}
    model = build(f"v = Cast <to = 1> (w) {nodes}", feeds, constants)
    assert_close(session(model, isa=isa).run(None, feeds)[0], expected[0], tolerance=0)


def test_every_float16_widens_exactly():
    weights = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(1, -1)
    feeds = {"x": np.float32([[1]])}
    model = build("v = Cast <to = 1> (w) y = MatMul(x, v)", feeds, {"w": weights})
    np.testing.assert_array_equal(session(model).run(None, feeds)[0], np.float32(weights))


TOKENS = {"i": integers(np.uint8, 2, 9).astype(np.int32) - 100}
HEADS = {
    "transposed": "t = Transpose(table) y = MatMul(e, t)",
    "written twice": "y = MatMul(e, copy)",
    "by Gemm": "f = Flatten <axis = 2> (e) y = Gemm <transB = 1> (f, table)",
}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("table", [noise(1030, 65), exact("bfloat16", 1030, 65)], ids=["32", "16"])
@pytest.mark.parametrize("math", ["float32", "int16"])
def test_a_tied_embedding_reads_the_products_weights(head, table, math):
    constants = {"table": table, "copy": table.T.copy()}
    model = build(f"e = Gather(table, i) {HEADS[head]}", TOKENS, constants, outputs="ye")
    assert "lowered.TiedEmbedding" in operators(model)
    check(model, TOKENS, tolerance=1e-5 if math == "float32" else 1e-3, math=math)
    assert_close(session(model, math=math).run(["e"], TOKENS)[0], table[TOKENS["i"]], tolerance=0)


def test_a_tied_embedding_of_float16():
    table = np.float16(noise(1030, 65))
    model = build(f"e = Gather(table, i) {HEADS['transposed']}", TOKENS, {"table": table})
    assert "lowered.TiedEmbedding" in operators(model)
    check(model, TOKENS, [np.float32(table)[TOKENS["i"]] @ np.float32(table).T], tolerance=1e-3)


def test_a_table_that_differs_in_one_number_is_not_tied():
    table = noise(1030, 65)
    copy = table.T.copy()
    copy[-1, -1] += 1
    model = build(
        "e = Gather(table, i) y = MatMul(e, copy)", TOKENS, {"table": table, "copy": copy}
    )
    assert "Gather" in operators(model)
    check(model, TOKENS)
