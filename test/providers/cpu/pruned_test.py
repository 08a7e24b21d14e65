"""Constant weights that are mostly zeros: the planner's choices, and the results."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from windows import attributes, convolve

import tenon
from harness import (
    CPU_AND_DNNL,
    ISAS,
    PLAIN,
    assert_close,
    build,
    check,
    command,
    noise,
    operators,
    session,
    steps,
)

SHAPES = ["1x1", "1x4", "4x1", "4x4", "8x8", "16x16"]


def pruned(outputs=341, depth=405, block="1x1", zeros=0.93):
    """[outputs, depth], with some outputs that have no weights."""
    height, width = map(int, block.split("x"))
    kept = np.random.default_rng(0).random((-(-outputs // height), -(-depth // width))) > zeros
    kept[1:3] = False
    return noise(outputs, depth) * kept.repeat(height, 0).repeat(width, 1)[:outputs, :depth]


def notes(model, *flags):
    return "\n".join(step["note"] for step in steps(model, *flags))


def store_sparsely(model, name="w"):
    (tensor,) = (each for each in model.graph.initializer if each.name == name)
    dense = numpy_helper.to_array(tensor).ravel()
    positions = np.flatnonzero(dense)
    parts = numpy_helper.from_array(dense[positions], name), numpy_helper.from_array(positions)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, tensor.dims))
    model.graph.initializer.remove(tensor)
    return model


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("block", SHAPES)
def test_a_layer_with_its_epilogue(block, isa):
    w, b = pruned(block=block), noise(341)
    nodes = "m = MatMul(x, w) a = Add(m, b) n = Neg(r) s = Add(a, n) y = {}(s)"
    for rows in 0, 1, 3, 7, 17, 40, 64, 131:
        feeds = {"x": noise(rows, 405), "r": noise(rows, 341)}
        total = feeds["x"] @ np.float64(w.T) + b - feeds["r"]
        for activation, y in ("Relu", np.maximum(total, 0)), ("Tanh", np.tanh(total)):
            model = build(nodes.format(activation), feeds, {"w": w.T, "b": b}, free=True)
            check(model, feeds, [y], isa=isa)
    assert f"blocks of {block}," in notes(model, "-p", f"cpu:isa={isa}")


@pytest.mark.parametrize("is_stored_sparsely", [False, True])
@pytest.mark.parametrize(
    ("node", "shape", "transposed"),
    [
        ("MatMul(x, w)", (2, 35, 405), True),
        ("Gemm <transB = 1> (x, w, b)", (70, 405), False),
        ("Gemm <transA = 1, alpha = 2.0, beta = 0.5> (x, w, b)", (405, 70), True),
    ],
)
def test_each_product(node, shape, transposed, is_stored_sparsely):
    feeds, w = {"x": noise(*shape)}, pruned()
    model = build(f"y = {node}", feeds, {"w": w.T if transposed else w, "b": noise(341)})
    expected = session(model, sparse="off").run(None, feeds)
    if is_stored_sparsely:
        store_sparsely(model)
    assert "w: 93% zeros, blocks of 1x1, about " in notes(model)
    check(model, feeds, expected, sparse="off")
    for provider in CPU_AND_DNNL:
        check(model, feeds, expected, providers=[provider])


@pytest.mark.parametrize("is_stored_sparsely", [False, True])
@pytest.mark.parametrize("window", [{}, {"strides": [2, 3]}, {"pads": [1, 0, 2, 1]}], ids=str)
def test_a_pointwise_convolution_and_its_normalization(window, is_stored_sparsely):
    feeds, w = {"x": noise(2, 405, 11, 13)}, pruned(block="4x1")[..., None, None]
    constants = {"w": w, "b": noise(341), "scale": noise(341, 1, 1)}
    nodes = f"c = Conv {attributes(**window)} (x, w, b) m = Mul(c, scale) y = Relu(m)"
    model = build(nodes, feeds, constants)
    if is_stored_sparsely:
        store_sparsely(model)
    assert operators(model) == ["Transpose", "lowered.Conv", "Transpose"]
    assert "blocks of 4x1" in notes(model)
    y = convolve(feeds["x"], w, constants["b"], **window) * constants["scale"]
    check(model, feeds, [np.maximum(y, 0)])


@pytest.mark.parametrize("is_stored_sparsely", [False, True])
def test_float16(is_stored_sparsely):
    feeds, w = {"x": np.float16(noise(50, 405))}, np.float16(pruned().T)
    model = build("y = MatMul(x, w)", feeds, {"w": w})
    if is_stored_sparsely:
        store_sparsely(model)
    assert "blocks of 1x1" in notes(model)
    check(model, feeds, [np.float32(feeds["x"]) @ np.float32(w)], 2**-10)


def test_pruned_and_dense_siblings():
    feeds = {"x": noise(50, 405)}
    constants = {"u": noise(405, 70), "w": pruned().T, "v": noise(405, 9)}
    nodes = "a = MatMul(x, u) b = MatMul(x, w) c = MatMul(x, v) y = Concat <axis = 1> (a, b, c)"
    model = build(nodes, feeds, constants)
    assert operators(model) == ["lowered.MatMuls", "Concat"]
    assert "u: under 50% zeros, dense\nw: 93% zeros, blocks of" in notes(model)
    check(model, feeds)


@pytest.mark.parametrize(
    ("rows", "block", "zeros", "choice"),
    [
        (128, "1x1", 0.2, "under 50% zeros, dense"),
        (128, "1x1", 0.55, "% zeros, dense"),
        (128, "4x1", 0.6, "blocks of 4x1"),
        (1, "4x1", 0.6, "% zeros, dense"),
        (None, "4x1", 0.6, "on 128 rows; dense on a few"),
    ],
)
def test_the_planner_stays_dense_where_that_is_faster(rows, block, zeros, choice):
    w = pruned(block=block, zeros=zeros).T
    model = build("y = MatMul(x, w)", {"x": noise(rows or 1, 405)}, {"w": w}, free=rows is None)
    assert choice in notes(model)
    for count in [rows] if rows else [1, 128]:
        check(
            store_sparsely(onnx.load_from_string(model.SerializeToString())),
            {"x": noise(count, 405)},
            [noise(count, 405) @ w],
        )


def test_results_do_not_depend_on_the_thread_count():
    feeds, w = {"x": noise(100, 405)}, pruned(2000)
    w[:100] = noise(100, 405)
    model = build("y = MatMul(x, w)", feeds, {"w": w.T})
    one, *others = (session(model, threads=n).run(None, feeds)[0] for n in (1, 2, 3, 64))
    assert_close(one, feeds["x"] @ w.T)
    for other in others:
        np.testing.assert_array_equal(other, one)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("block", SHAPES)
@pytest.mark.parametrize("node", ["MatMul(x, w)", "Conv(x, w)"])
def test_a_skipped_zero_still_meets_an_infinity_or_nan(node, block, isa):
    x, w = noise(131, 405), pruned(block=block)
    x[5, 0] = x[6, 404] = x[7, 100] = x[7, 101] = np.inf
    x[70, 33], x[130, 200] = np.nan, -np.inf
    x[9] = 2e36 * np.abs(x[9])  # Its sum overflows, but no output does.
    x, w = (x, w.T) if node.startswith("MatMul") else (x.T.copy()[None], w[..., None])
    model = build(f"p = {node} y = Relu(p)", {"x": x}, {"w": w})
    assert f"blocks of {block}," in notes(model, "-p", f"cpu:isa={isa}")
    skipping, plain = (
        session(model, sparse=s, isa=isa).run(None, {"x": x})[0] for s in ("on", "off")
    )
    assert np.isnan(plain).any()
    assert np.isinf(plain).any()
    assert_close(skipping, plain)


@pytest.mark.parametrize("size", [5000, 200_000])
def test_a_provider_that_declines_leaves_weights_sparse(size):
    x = noise(64, size) if size < 10_000 else noise(1, size)
    parts = (
        numpy_helper.from_array(np.full(size, 2, np.float32), "w"),
        numpy_helper.from_array(np.arange(size) * (size + 1)),
    )
    model = build("y = MatMul(x, w)", {"x": x})
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [size, size]))
    options = tenon.SessionOptions(memory_limit=64 << 20, intra_op_num_threads=1)
    runner = tenon.InferenceSession(model.SerializeToString(), options, [PLAIN, "cpu"])
    assert_close(runner.run(None, {"x": x})[0], 2 * x)


def test_a_sparse_initializer_too_large_to_expand():
    size = 200_000
    x = noise(2, size)
    positions = np.arange(size) * size + np.arange(size)[::-1]
    parts = (
        numpy_helper.from_array(np.full(size, 2, np.float32), "w"),
        numpy_helper.from_array(positions),
    )
    model = build("y = MatMul(x, w)", {"x": x})
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [size, size]))
    check(model, {"x": x}, [2 * x[:, ::-1]])
    with pytest.raises(tenon.Error, match="past the limit of 2 GB"):
        session(model, sparse="off")


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MatMul(x, w) z = Identity(w)",
        "y = MatMul(x, w) z = Neg(w)",
        "y = MatMul(w, w) z = Add(x, w)",
        "y = MatMul(x, w) z = Cast <to = 6> (w)",
        "t = Transpose(w) y = MatMul(x, t) z = Gemm(x, w, w)",
    ],
)
def test_other_readers_of_a_sparse_initializer_see_it_dense(nodes):
    feeds = {"x": noise(200, 200)}
    model = build(nodes, feeds, {"w": pruned(200, 200)}, "yz")
    expected = session(model, sparse="off").run(None, feeds)
    check(store_sparsely(model), feeds, expected)


@pytest.mark.parametrize(("zeros", "is_named"), [(0.2, False), (0.9, True)])
@pytest.mark.parametrize("store", [lambda model: model, store_sparsely])
def test_a_config_names_the_kernels_for_a_pruned_model(store, zeros, is_named, tmp_path):
    model = build("y = MatMul(x, w)", {"x": noise(9, 405)}, {"w": pruned(zeros=zeros).T})
    onnx.save(store(model), tmp_path / "model.onnx")
    assert ("SparseMatMul" in command("reduce", "config", tmp_path).stdout) == is_named


@pytest.mark.parametrize(
    ("node", "x", "w"),
    [
        ("MatMul", noise(5, 300), np.zeros((300, 4), np.float32)),
        ("MatMul", noise(5, 300), pruned(1, 300)[0]),
        ("MatMul", noise(5, 300), pruned(600, 4).reshape(2, 300, 4)),
        ("MatMul", np.float64(noise(5, 300)), np.float64(pruned(300, 9))),
        ("Conv", noise(1, 64, 20, 20), pruned(64, 576).reshape(64, 64, 3, 3)),
        ("Conv <group = 2>", noise(1, 64, 5, 5), pruned(64, 32).reshape(64, 32, 1, 1)),
    ],
    ids=["no values", "vector", "stack", "float64", "3x3", "groups"],
)
def test_unusual_sparse_initializers(node, x, w):
    model = build(f"y = {node} (x, w)", {"x": x}, {"w": w})
    expected = session(model, sparse="off").run(None, {"x": x})
    check(store_sparsely(model), {"x": x}, expected)
