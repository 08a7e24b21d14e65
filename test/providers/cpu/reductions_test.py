"""Reductions, scans, ArgMax and Softmax along any axis, on every instruction set."""

import numpy as np
import pytest

from harness import ISAS, build, noise, session

# Each is a shape and its reduced axes. They lie around the sizes of vectors, tiles and pieces.
LAYOUTS = [
    *(((37, length), [1]) for length in (1, 2, 3, 4, 5, 8, 9, 39, 40, 47, 48, 65, 127, 1025)),
    *(((3, size, inner), [1]) for size in (2, 7, 70) for inner in (2, 7, 8, 16, 67)),
    ((2100, 3), [1]),
    ((700, 3, 3), [1]),
    ((2, 32771), [1]),
    ((11000, 3), [0]),
    ((130, 1100), [0]),
]
SEVERAL_AXES = [
    ((3, 5, 4, 6), [0, 2, 3]),
    ((3, 5, 4, 6), [0, 2]),
    ((2, 3, 2, 3, 2, 3, 2), [1, 3, 5]),
    ((2, 3, 1, 2, 3, 2, 13), [0, 2, 3, 6]),
    ((3, 0, 4), [1]),
    ((0, 3, 4, 2), [0, 2]),
    ((1, 1), [0]),
]


def runner(node, dtype, rank, isa, constants=None, outputs=("y",), **options):
    feeds = {"x": np.zeros([1] * rank, dtype)}
    model = build(node, feeds, constants, outputs, opset=26, free=True)
    ready = session(model, isa=isa, **options)
    return lambda x: ready.run(None, {"x": x})


def sample(dtype, shape):
    """Data with many ties."""
    x = noise(*shape)
    return (
        np.round(x * 3).astype(np.int64).astype(dtype) if np.dtype(dtype).kind != "f" else dtype(x)
    )


def with_specials(x):
    x = x.copy()
    for number, value in enumerate([np.nan, np.inf, -np.inf]):
        x.flat[number * 53 + 7 :: 401] = value
    return x


def log_sum_exp(x, axes):
    return np.logaddexp.reduce(x, axes, initial=-np.inf)


REDUCTIONS = {
    "Sum": np.sum,
    "L1": lambda x, axes: np.abs(x).sum(axes),
    "SumSquare": lambda x, axes: (x * x).sum(axes),
    "Prod": np.prod,
    "Max": lambda x, axes: x.max(axes, initial=-np.inf if x.dtype.kind == "f" else x.min()),
    "Min": lambda x, axes: x.min(axes, initial=np.inf if x.dtype.kind == "f" else x.max()),
}
OF_FLOATS = {"L2": lambda x, axes: np.sqrt((x * x).sum(axes)), "LogSumExp": log_sum_exp}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("op", [*REDUCTIONS, *OF_FLOATS])
def test_reductions(op, isa):
    types = [np.float32, np.float64]
    types += [np.int32, np.int64, np.uint32, np.uint64] * (op in REDUCTIONS)
    types += [np.int8, np.uint8, np.bool_] * (op in ("Max", "Min"))
    for dtype in types:
        is_float = np.dtype(dtype).kind == "f"
        for shape, axes in LAYOUTS[:: 1 if is_float else 2] + SEVERAL_AXES:
            x = sample(dtype, shape)
            if x.size == 0 and not is_float:
                continue
            node = f"y = Reduce{op} <keepdims = 0> (x, axes)"
            run = runner(node, dtype, len(shape), isa, {"axes": axes})
            if is_float and op == "Prod":
                x = 1 + x / 100
            for data in [x, with_specials(x)] if is_float else [x]:
                wide = np.float64(data) if is_float else data
                expected = (REDUCTIONS | OF_FLOATS)[op](wide, tuple(axes)).astype(dtype)
                if is_float:
                    rtol = 2e-7 if dtype is np.float32 else 1e-12
                    np.testing.assert_allclose(run(data)[0], expected, rtol, atol=1e-12)
                else:
                    np.testing.assert_array_equal(run(data)[0], expected)


@pytest.mark.parametrize(
    "node",
    [
        "ReduceSumSquare(x, axes)",
        "ReduceLogSumExp(x, axes)",
        "Softmax <axis = 1> (x)",
        "LayerNormalization <axis = 1> (x, one)",
    ],
)
@pytest.mark.parametrize("shape", [(9001, 3, 1), (1, 70001, 1), (1, 9001, 7), (2, 150, 1001)])
def test_threads_do_not_change_the_bits(node, shape):
    x = np.float64(noise(*shape)) / 3
    constants = {"axes": [1], "one": np.ones(1)}
    one, three = (runner(f"y = {node}", x.dtype, 3, ISAS[-1], constants, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one(x), three(x))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_positions_of_extremes(op, last, isa):
    for dtype in np.float32, np.float64, np.int8, np.uint16, np.int32, np.uint64:
        for shape, (axis,) in [*LAYOUTS[::2], ((1, 300_001), [1])]:
            node = f"y = {op} <axis = {axis}, keepdims = 0, select_last_index = {last}> (x)"
            run = runner(node, dtype, len(shape), isa)
            x = sample(np.int64, shape).astype(dtype)
            for data in [x, with_specials(x)] if x.dtype.kind == "f" else [x]:
                found = getattr(np, op.lower())(np.flip(data, axis) if last else data, axis)
                np.testing.assert_array_equal(
                    run(data)[0], shape[axis] - 1 - found if last else found
                )


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
def test_cumulative_sums(exclusive, reverse, isa):
    for dtype in np.float32, np.int64:
        for shape, (axis,) in LAYOUTS:
            x = sample(dtype, shape)
            ordered = np.flip(np.float64(x), axis) if reverse else np.float64(x)
            sums = np.cumsum(ordered, axis) - exclusive * ordered
            node = f"y = CumSum <exclusive = {exclusive}, reverse = {reverse}> (x, axis)"
            (actual,) = runner(node, dtype, len(shape), isa, {"axis": axis})(x)
            np.testing.assert_allclose(
                actual, np.flip(sums, axis) if reverse else sums, 1e-7, 1e-12
            )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 4e-6), (np.float64, 1e-13)])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_softmax(op, dtype, rtol, isa):
    for shape, (axis,) in LAYOUTS:
        run = runner(f"y = {op} <axis = {axis}> (x)", dtype, len(shape), isa)
        x = dtype(noise(*shape) * 3)
        for data in x, with_specials(x):
            shifted = np.float64(data) - data.max(axis, keepdims=True)
            rest = np.where(shifted == 0, 0, np.exp(shifted)).sum(axis, keepdims=True)
            expected = shifted - np.log1p(rest + ((shifted == 0).sum(axis, keepdims=True) - 1))
            np.testing.assert_allclose(
                run(data)[0], np.exp(expected) if op == "Softmax" else expected, rtol
            )


@pytest.mark.parametrize("isa", ISAS)
def test_exponentials_of_doubles_have_their_last_digit(isa):
    x = np.stack([np.zeros(5001), np.linspace(-760, -40, 5001)], 1)
    (y,) = runner("y = Softmax(x)", np.float64, 2, isa)(x)
    np.testing.assert_allclose(y[:, 1], np.exp(x[:, 1]), rtol=3e-16, atol=5e-324)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("shape", [(70, 6, 1), (3, 140, 3), (2, 6, 50), (1, 2, 5000)])
def test_normalizations_in_batches_of_rows(shape, dtype, atol, isa):
    x = dtype(noise(*shape) + 3)
    scale, bias = dtype(noise(2, shape[1], 1))

    def standard(rows):
        parts = np.float64(x).reshape(rows, -1)
        centred = parts - parts.mean(1, keepdims=True)
        return (centred / np.sqrt(parts.var(1, keepdims=True) + 0.5)).reshape(shape)

    constants = {"s": scale, "b": bias, "flat_s": scale[:, 0], "flat_b": bias[:, 0]}
    for node, rows in [
        ("LayerNormalization <axis = 1, epsilon = 0.5> (x, s, b)", shape[0]),
        ("LayerNormalization <epsilon = 0.5> (x, s, b)", shape[0] * shape[1]),
        ("InstanceNormalization <epsilon = 0.5> (x, flat_s, flat_b)", shape[0] * shape[1]),
        ("GroupNormalization <num_groups = 2, epsilon = 0.5> (x, flat_s, flat_b)", shape[0] * 2),
    ]:
        (actual,) = runner(f"y = {node}", dtype, 3, isa, constants)(x)
        np.testing.assert_allclose(actual, standard(rows) * scale + bias, rtol=0, atol=atol)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("beta", [0.75, 0.5])
def test_local_response_normalization(beta, isa):
    x = noise(2, 5, 3, 13)
    squares = np.pad(np.float64(x) ** 2, [(0, 0), (1, 1), (0, 0), (0, 0)])
    sums = squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]
    (y,) = runner(f"y = LRN <size = 3, alpha = 1.5, beta = {beta}> (x)", x.dtype, 4, isa)(x)
    np.testing.assert_allclose(y, x * (1 + sums / 2) ** -beta, 1e-6)
