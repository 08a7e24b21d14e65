"""The matrix product, at sizes below, at and above each tile, on every instruction set."""

import itertools

import numpy as np
import pytest

from harness import ISAS, build, check, noise, operators, session


def assert_product(actual, a, b, *addends):
    """Each term adds at most one rounding to the sum of magnitudes, and they mostly cancel."""
    exact = a.astype(np.float64) @ b + sum(addend.astype(np.float64) for addend in addends)
    bound = (
        (np.abs(a) @ np.abs(b) + sum(map(np.abs, addends))) * 2.0**-23 * (2 + np.sqrt(a.shape[-1]))
    )
    assert actual.shape == exact.shape
    assert (np.abs(actual - exact) <= bound).all()


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("depth", [0, 1, 7, 768, 769, 1600])
def test_every_tile_shape_with_bias_and_residual(depth, isa):
    for columns in [1, 3, 4, 8, 9, 16, 17, 32, 33, 48, 63, 64, 65, 130]:
        w, bias = noise(depth, columns), noise(columns)
        text = "p = MatMul(x, w) q = Add(p, bias) n = Neg(r) s = Add(q, n) y = Neg(s)"
        model = build(text, {"x": w, "r": w}, {"w": w, "bias": bias}, free=True)
        runner = session(model, isa=isa)
        for rows in [0, 1, 2, 3, 4, 5, 6, 7, 12, 13, 50, 301]:
            x, r = noise(rows, depth), noise(rows, columns, seed=1)
            assert_product(-runner.run(None, {"x": x, "r": r})[0], x, w, bias, -r)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((2, 3, 7, 5), (1, 1, 5, 70)),
        ((2, 1, 7, 5), (3, 5, 18)),
        ((7, 0), (2, 0, 3)),
    ],
)
def test_batches_broadcast_and_vectors_are_promoted(a, b, constant, isa):
    a, b = noise(*a), noise(*b, seed=1)
    feeds, constants = ({"a": a}, {"b": b}) if constant else ({"a": a, "b": b}, {})
    (y,) = session(build("y = MatMul(a, b)", feeds, constants), isa=isa).run(None, feeds)
    assert_product(y, a, b)


@pytest.mark.parametrize("bias", [(), (70,), (1, 70), (9, 1), (9, 70)])
@pytest.mark.parametrize("scales", ["", ", alpha = 0.5, beta = 2.0"])
@pytest.mark.parametrize(("flip_a", "flip_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm_with_constant_weights(flip_a, flip_b, scales, bias):
    feeds = {"a": noise(21, 9) if flip_a else noise(9, 21)}
    constants = {"b": noise(70, 21) if flip_b else noise(21, 70), "c": noise(*bias)}
    node = f"y = Gemm <transA = {flip_a}, transB = {flip_b}{scales}> (a, b, c)"
    check(build(node, feeds, constants), feeds)


def test_one_weight_packed_two_ways_and_read_whole():
    feeds = {"x": noise(3, 200)}
    text = "a = MatMul(x, w) b = Gemm <transB = 1> (x, w) c = MatMul(x, w) y = MatMul(w, w)"
    check(build(text, feeds, {"w": noise(200, 200)}, ["a", "b", "c", "y", "w"]), feeds)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("node", ["MatMul", "Gemm <transB = 1>"])
def test_fed_operands_of_every_type_and_shape(node, dtype, isa):
    """The numbers are whole, so that every sum is exact."""
    random = np.random.default_rng(0)
    feeds = dict.fromkeys("ab", np.zeros((1, 1), dtype))
    runner = session(build(f"y = {node} (a, b)", feeds, free=True), isa=isa, threads=3)
    for rows, depth, columns in itertools.product(
        [1, 3, 4, 17, 400], [0, 1, 3, 16, 67, 530], [1, 2, 3, 5, 16, 33, 131]
    ):
        a, b = (
            random.integers(0, 9, each).astype(dtype) for each in ((rows, depth), (depth, columns))
        )
        (y,) = runner.run(None, {"a": a, "b": b if node == "MatMul" else b.T.copy()})
        np.testing.assert_array_equal(y, (np.float64(a) @ np.float64(b)).astype(dtype), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("a", "b"),
    [((3000, 3, 3), (3000, 3, 3)), ((50, 1, 2, 4), (70, 4, 9)), ((4, 30, 800), (4, 800, 70))],
)
def test_stacks_of_fed_matrices(a, b, dtype):
    feeds = {"a": dtype(noise(*a)), "b": dtype(noise(*b, seed=1))}
    (y,) = session(build("y = MatMul(a, b)", feeds)).run(None, feeds)
    assert_product(y, *feeds.values())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("a", [(40,), (1, 40), (3, 1, 50, 40), (400, 40)])
def test_a_fed_operand_is_transposed_while_it_is_packed(a, dtype):
    feeds = {"a": dtype(noise(*a)), "b": dtype(noise(2, 70, 40, seed=1))}
    model = build("t = Transpose <perm = [0, 2, 1]> (b) y = MatMul(a, t)", feeds)
    assert operators(model) == ["lowered.TransposedMatMul"]
    assert_product(session(model).run(None, feeds)[0], feeds["a"], feeds["b"].swapaxes(1, 2))
