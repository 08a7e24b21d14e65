"""The operators whose pattern is an input, against dense arithmetic and finite differences."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import tenon
from harness import ISAS, ROOT, assert_close, build, check, noise, run, session
from tenon import sparse

BLOCKS = pytest.mark.parametrize("block", [1, 4, 8, 16])
SIZES = pytest.mark.parametrize("size", [(3, 2), (64, 48), (83, 131)], ids=str)


def random_matrix(size, block, seed=0):
    """Has an empty row of blocks, and NaN in the parts of blocks that are past its edges."""
    kept = noise(*(-(-side // block) for side in size), seed=seed) > 0.4
    kept[0, 0], kept[1:2] = True, False
    mask = kept.repeat(block, 0).repeat(block, 1)[: size[0], : size[1]]
    matrix = sparse.from_dense(noise(*size, seed=seed + 1) * mask).to_csr(block)
    return replace(matrix, values=np.where(matrix.values == 0, np.nan, matrix.values)), mask


def at_pattern(dense, mask, block):
    rows, columns = np.nonzero(mask)
    return sparse.Coo(dense[rows, columns], rows, columns, mask.shape).to_csr(block).values


def model_of(op, block, feeds, more=""):
    node = f"y = tenon.{op} <block = {block}{more}> ({', '.join(feeds)})"
    return build(node, feeds, free=True)


def compute(op, block, feeds, more=""):
    return session(model_of(op, block, feeds, more)).run(None, feeds)[0]


def softmax(dense, mask):
    powers = np.exp(np.float64(dense)) * mask
    return powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)


@BLOCKS
@SIZES
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("transposes", [0, 1])
def test_sparse_times_dense(size, block, transposes, isa):
    matrix, _ = random_matrix(size, block)
    dense = matrix.to_dense().T if transposes else matrix.to_dense()
    for columns in 0, 1, 5, 29, 48, 150:
        feeds = matrix.feeds() | {"b": noise(dense.shape[1], columns)}
        model = model_of("SparseMatMul", block, feeds, f", transA = {transposes}")
        check(model, feeds, [dense @ feeds["b"]], isa=isa)


@BLOCKS
@SIZES
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("flags", [(0, 0), (0, 1), (1, 0)], ids=str)
def test_dense_times_dense_at_a_pattern(size, block, flags, isa):
    matrix, mask = random_matrix(size, block)
    for depth in 0, 1, 37:
        a, b = noise(size[0], depth), noise(depth, size[1], seed=1)
        feeds = {"a": a.T if flags[0] else a, "b": b.T if flags[1] else b}
        feeds |= {"indices": matrix.indices, "offsets": matrix.offsets}
        model = model_of("SampledMatMul", block, feeds, ", transA = {}, transB = {}".format(*flags))
        check(model, feeds, [at_pattern(a @ b, mask, block)], isa=isa)


@BLOCKS
@SIZES
@pytest.mark.parametrize("causal", [0, 1])
def test_softmax_and_its_gradient(size, block, causal):
    matrix, mask = random_matrix(size, block)
    y = softmax(matrix.to_dense(), np.tril(mask) if causal else mask)
    feeds, more = matrix.feeds(), f", causal = {causal}"
    check(model_of("SparseSoftmax", block, feeds, more), feeds, [at_pattern(y, mask, block)])

    dy = noise(*size, seed=5)
    feeds |= {"values": at_pattern(np.float32(y), mask, block), "dy": at_pattern(dy, mask, block)}
    dx = at_pattern(y * (dy - (y * dy).sum(-1, keepdims=True)), mask, block)
    check(model_of("SparseSoftmaxGrad", block, feeds, more), feeds, [dx])


@BLOCKS
@SIZES
def test_gathering_and_updating_rows(size, block):
    matrix, mask = random_matrix(size, block)
    rows = np.int32([[0, 2, -1], [1, 0, 0]])
    feeds = matrix.feeds() | {"rows": rows}
    check(model_of("SparseGather", block, feeds), feeds, [matrix.to_dense()[rows]])

    feeds |= {"updates": noise(2, 3, size[1]), "scale": np.float32(-0.5)}
    total = np.zeros(size)
    np.add.at(total, rows, feeds["updates"])
    expected = matrix.values - at_pattern(total, mask, block) / 2
    check(model_of("SparseUpdateRows", block, feeds), feeds, [expected])


@BLOCKS
def test_gradients_agree_with_finite_differences(block):
    """Of the loss sum(weights * (softmax(S) X)), in random directions."""
    matrix, mask = random_matrix((37, 41), block)
    feeds, x, weights = matrix.feeds(), noise(41, 6), noise(37, 6)
    pattern = {name: feeds[name] for name in ("indices", "offsets")}
    causal = ", causal = 1"

    def forward(values):
        return feeds | {
            "values": compute("SparseSoftmax", block, feeds | {"values": values}, causal)
        }

    def loss(values, x):
        return (
            np.float64(weights) * compute("SparseMatMul", block, forward(values) | {"x": x})
        ).sum()

    p = forward(matrix.values)
    dx = compute("SparseMatMul", block, p | {"dy": weights}, ", transA = 1")
    dp = compute("SampledMatMul", block, {"dy": weights, "x": x} | pattern, ", transB = 1")
    ds = compute("SparseSoftmaxGrad", block, p | {"dp": dp}, causal)
    for seed in range(4):
        step = at_pattern(noise(37, 41, seed=seed), mask, block) / 100
        change = loss(matrix.values + step, x) - loss(matrix.values - step, x)
        assert change / 2 == pytest.approx((ds * step).sum(), rel=1e-3, abs=2e-5)
        step = noise(41, 6, seed=seed) / 100
        change = loss(matrix.values, x + step) - loss(matrix.values, x - step)
        assert change / 2 == pytest.approx((dx * step).sum(), rel=1e-3, abs=2e-5)


@BLOCKS
@pytest.mark.parametrize("transposes", [0, 1])
def test_stacks_broadcast(block, transposes):
    matrix, mask = random_matrix((20, 20), block)
    stack = noise(3, 20, 20) * mask
    values = np.stack([at_pattern(each, mask, block) for each in stack])
    feeds = matrix.feeds() | {"values": values, "b": noise(2, 1, 20, 7)}
    product = compute("SparseMatMul", block, feeds, f", transA = {transposes}")
    assert_close(product, (stack.swapaxes(1, 2) if transposes else stack) @ feeds["b"])

    feeds = {"a": stack, "b": stack[1], "indices": matrix.indices, "offsets": matrix.offsets}
    expected = [at_pattern(each, mask, block) for each in stack @ stack[1]]
    assert_close(compute("SampledMatMul", block, feeds), expected)


def test_one_session_takes_any_pattern_in_int32_and_float16():
    def feeds_of(matrix):
        narrow = {name: np.int32(getattr(matrix, name)) for name in ("indices", "offsets")}
        b = np.float16(noise(matrix.shape[1], 9))
        return matrix.feeds() | narrow | {"values": np.float16(matrix.values), "b": b}

    matrices = [random_matrix((10 * n, 90 // n), 4, seed=n)[0] for n in (1, 5, 2)]
    matrices.append(sparse.from_dense(np.zeros((6, 7))).to_csr(4))
    runner = session(model_of("SparseMatMul", 4, feeds_of(matrices[0])))
    for matrix in matrices:
        feeds = feeds_of(matrix)
        dense = replace(matrix, values=np.float32(feeds["values"])).to_dense()
        (y,) = runner.run(None, feeds)
        assert y.dtype == np.float16
        assert_close(y, dense @ feeds["b"], 2**-10)


GOOD = sparse.Csr(noise(3), [0, 3, 1], [0, 2, 2, 3], (3, 4)).feeds()
ROWS = {"rows": np.int64([0, 1, 2])}
OPERANDS = {
    "SparseMatMul": GOOD | {"b": noise(4, 2)},
    "SampledMatMul": {"a": noise(3, 2), "b": noise(2, 4)}
    | {n: GOOD[n] for n in ("indices", "offsets")},
    "SparseSoftmax": GOOD,
    "SparseSoftmaxGrad": GOOD | {"dy": noise(3)},
    "SparseGather": GOOD | ROWS,
    "SparseUpdateRows": GOOD | ROWS | {"updates": noise(3, 4), "scale": np.float32(1)},
}


@pytest.mark.parametrize("op", OPERANDS)
@pytest.mark.parametrize(
    ("name", "numbers", "message"),
    [
        ("indices", [0, 4, 1], "index 1 is 4, which is out of range"),
        ("indices", [0, 1 << 32, 1], "out of range"),
        ("indices", [0, 3, -1], "out of range"),
        ("offsets", [0, 2, 1, 3], "out of order at 1"),
        ("offsets", [0, 9, 2, 3], "out of order at 0"),
        ("offsets", [1, 2, 2, 3], "should run from 0 to 3"),
        ("offsets", [0, 2, 3], "expected 4 offsets"),
    ],
)
def test_a_bad_pattern_is_refused(op, name, numbers, message):
    runner = session(model_of(op, 1, OPERANDS[op]))
    before = runner.run(None, OPERANDS[op])[0]
    with pytest.raises(tenon.Error, match=message):
        runner.run(None, OPERANDS[op] | {name: np.int64(numbers)})
    assert_close(runner.run(None, OPERANDS[op])[0], before)


@pytest.mark.parametrize(
    ("op", "block", "change", "message"),
    [
        ("SparseMatMul", 3, {}, "block must be 1, 4, 8 or 16"),
        ("SparseMatMul", 4, {}, "should end in"),
        ("SparseMatMul", 1, {"b": noise(5, 2)}, "cannot multiply"),
        ("SparseSoftmax", 1, {"shape": np.int64([3, -4])}, "rows and columns"),
        ("SparseSoftmax", 1, {"shape": np.int64([3, 1 << 40])}, "rows and columns"),
        ("SparseGather", 1, {"rows": np.int64([3])}, "row 3 is out of range"),
        ("SparseUpdateRows", 1, {"rows": np.int64([0, 1, -4])}, "row -4 is out of range"),
    ],
)
def test_bad_operands_are_refused(op, block, change, message):
    with pytest.raises(tenon.Error, match=message):
        compute(op, block, OPERANDS[op] | change)


def test_the_example_of_attention():
    output = run(sys.executable, ROOT / "examples/sparse_attention/attention.py").stdout
    assert float(output.split()[-1]) < 1e-5
