"""The strided copy and the indexing operators against NumPy, at the edges of their vectors."""

import itertools

import numpy as np
import pytest

import tenon
from harness import ISAS, build, session

TYPES = [np.uint8, np.int16, np.float32, np.int64, np.complex128]
each_isa = pytest.mark.parametrize("isa", ISAS)
each_type = pytest.mark.parametrize("dtype", TYPES)


def numbers(dtype, *shape, high=251, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, high, shape).astype(dtype)


def expect(nodes, feeds, constants, expected, isa=ISAS[-1], opset=19):
    expected = expected if isinstance(expected, list) else [expected]
    names = ["y"] if len(expected) == 1 else [f"y{i}" for i in range(len(expected))]
    model = build(nodes, feeds, constants, names, opset)
    for threads in (1, 3):
        results = session(model, optimize=False, threads=threads, isa=isa).run(None, feeds)
        for actual, wanted in zip(results, expected, strict=True):
            assert actual.shape == wanted.shape, nodes
            assert np.array_equal(actual, wanted), (nodes, [x.shape for x in feeds.values()])


@each_isa
@each_type
def test_transposes(dtype, isa):
    for channels, pixels in itertools.product([2, 3, 4, 5, 8, 15, 16, 17, 33], [7, 1031]):
        for shape in [(2, channels, pixels), (2, pixels, channels)]:
            x = numbers(dtype, *shape)
            expect("y = Transpose <perm = [0, 2, 1]> (x)", {"x": x}, {}, x.swapaxes(1, 2), isa)
    for shape, order in [
        ((530, 1100), [1, 0]),
        ((70, 90, 3), [1, 0, 2]),
        ((700, 3, 3), [0, 2, 1]),
        ((700, 7, 9), [0, 2, 1]),
        ((3, 2, 2, 19, 37), [0, 3, 1, 4, 2]),
        ((3, 19, 2, 37, 2), [2, 4, 0, 1, 3]),
    ]:
        x = numbers(dtype, *shape)
        expect(f"y = Transpose <perm = {order}> (x)", {"x": x}, {}, x.transpose(order), isa)


@each_isa
@each_type
def test_slices_with_steps(dtype, isa):
    for shape, steps in [
        *(((3, 4099), [1, step]) for step in (-3, -2, -1, 2, 3, 4, 5)),
        *(((1500, 3), steps) for steps in ([1, -1], [-1, 1], [2, 1], [1, 2], [-2, -1])),
        *(((700, width), [2, 1]) for width in (5, 9, 17, 33, 65)),
    ]:
        x = numbers(dtype, *shape)
        constants = {
            "starts": [0 if step > 0 else -1 for step in steps],
            "ends": [step * 10000 for step in steps],
            "steps": steps,
        }
        expected = x[:: steps[0], :: steps[1]]
        expect('y = Slice(x, starts, ends, "", steps)', {"x": x}, constants, expected, isa)


@each_isa
@each_type
@pytest.mark.parametrize("rows", [1, 1501])
def test_concat_and_split(rows, dtype, isa):
    for widths in [[1, 1], [1, 1, 1], [3, 1], [2, 0, 2], [4, 1, 1], [1] * 5, [70, 3, 9]]:
        parts = {f"x{i}": numbers(dtype, rows, width, seed=i) for i, width in enumerate(widths)}
        whole = np.concatenate(list(parts.values()), 1)
        expect(f"y = Concat <axis = 1> ({', '.join(parts)})", parts, {}, whole, isa)
        nodes = f"{', '.join(parts).replace('x', 'y')} = Split <axis = 1> (x, widths)"
        expect(nodes, {"x": whole}, {"widths": widths}, list(parts.values()), isa)
    x = numbers(dtype, rows, 1)
    expect("y = Concat <axis = 1> (x, x, x)", {"x": x}, {}, np.tile(x, 3), isa)


@each_isa
@each_type
def test_repeats(dtype, isa):
    for shape, repeats in [
        *(((1100, 1), [1, count]) for count in (2, 3, 4, 7, 16, 17, 130)),
        ((3, 1), [1, 9001]),
        ((1, 3), [9001, 1]),
        ((700, 3), [2, 2]),
    ]:
        x = numbers(dtype, *shape)
        expect("y = Tile(x, repeats)", {"x": x}, {"repeats": repeats}, np.tile(x, repeats), isa)


@each_type
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads(mode, dtype):
    for shape, pads in [
        ((900, 3), [(0, 0), (0, 1)]),
        ((9, 300, 3), [(3, 2), (2, 3), (0, 0)]),
        ((2, 3), [(11, 12), (1, 30)]),
        ((1, 4), [(2, 2), (9, 1)]),
        ((9000,), [(5000, 4000)]),
    ]:
        x = numbers(dtype, *shape)
        constants = {"pads": np.transpose(pads).flatten()}
        expect(f'y = Pad <mode = "{mode}"> (x, pads)', {"x": x}, constants, np.pad(x, pads, mode))


def test_pad_of_nothing_is_the_constant():
    constants = {"pads": [-3, 1, 4, 0], "value": np.int16(7)}
    feeds = {"x": numbers(np.int16, 2, 3)}
    expect("y = Pad(x, pads, value)", feeds, constants, np.full((3, 4), 7))


@each_isa
@each_type
def test_gathers(dtype, isa):
    x = numbers(dtype, 900, 7, 3)
    for axis, count in itertools.product(range(3), [1, 3, 17, 513]):
        if axis > 0 and count > 100:
            x = x[:20]
        size = x.shape[axis]
        indices = numbers(np.int32 if count == 17 else np.int64, count, high=2 * size) - size
        feeds = {"x": x, "i": indices}
        expect(f"y = Gather <axis = {axis}> (x, i)", feeds, {}, x.take(indices, axis), isa)
    x = numbers(dtype, 50, 37, 9)
    for axis in range(3):
        indices = numbers(np.int64, 49, 37, 8, high=18) - 9
        part = x[tuple(slice(None if i == axis else n) for i, n in enumerate(indices.shape))]
        expected = np.take_along_axis(part, indices, axis)
        nodes = f"y = GatherElements <axis = {axis}> (x, i)"
        expect(nodes, {"x": x, "i": indices}, {}, expected, isa)
    indices = numbers(np.int64, 50, 30, 2, high=18) - 9
    expected = x[np.arange(50)[:, None], indices[..., 0], indices[..., 1]]
    expect("y = GatherND <batch_dims = 1> (x, i)", {"x": x, "i": indices}, {}, expected, isa)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.int64])
@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters_apply_their_updates_in_order(reduction, dtype):
    def merged(x, where, updates):
        y = x.copy()
        if reduction == "none":
            y[where] = updates
        else:
            merge = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
            merge[reduction].at(y, where, updates)
        return y

    x = numbers(dtype, 300, 131, high=9)
    feeds = {
        "x": x,
        "i": numbers(np.int64, 700, 1, high=300),
        "u": numbers(dtype, 700, 131, high=3),
    }
    nodes = f'y = ScatterND <reduction = "{reduction}"> (x, i, u)'
    expect(nodes, feeds, {}, merged(x, feeds["i"][:, 0], feeds["u"]))
    feeds |= {"i": numbers(np.int32, 299, 70, high=131), "u": numbers(dtype, 299, 70, high=3)}
    for axis in (0, 1):
        where = list(np.indices(feeds["i"].shape))
        where[axis] = feeds["i"]
        nodes = f'y = ScatterElements <axis = {axis}, reduction = "{reduction}"> (x, i, u)'
        expect(nodes, feeds, {}, merged(x, tuple(where), feeds["u"]))


@each_isa
@pytest.mark.parametrize("index", [9, -10, np.iinfo(np.int64).max])
@pytest.mark.parametrize("node", ["Gather(x, i)", "ScatterElements(x, i, i)"])
def test_a_late_index_out_of_range_is_refused(node, index, isa):
    feeds = {"x": np.arange(9), "i": np.zeros(1000, np.int64)}
    feeds["i"][777] = index
    with pytest.raises(tenon.Error, match=f"index {index} is out of range"):
        session(build(f"y = {node}", feeds), isa=isa).run(None, feeds)


@pytest.mark.parametrize("dtype", [bool, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(2048,), (2049,), (3, 5000), (4001, 1, 3), (0, 4)])
def test_non_zero(shape, dtype):
    for share in (0, 0.002, 0.5, 1):
        x = (np.random.default_rng(0).random(shape) < share).astype(dtype)
        expect("y = NonZero(x)", {"x": x}, {}, np.array(np.nonzero(x)))


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2, -3])
def test_one_hot_leaves_an_index_out_of_range_off(axis):
    indices = np.int64([[0, 3, -1], [4, -4, -5]])
    hot = np.where(indices < 0, indices + 4, indices)[..., None] == np.arange(4)
    constants = {"depth": np.int64(4), "values": np.float32([2, 5])}
    expected = np.moveaxis(np.where(hot, 5, 2), -1, axis)
    expect(f"y = OneHot <axis = {axis}> (x, depth, values)", {"x": indices}, constants, expected)


def test_scatter_into_a_constant_of_one_value():
    feeds = {"i": np.int64([[3], [900]]), "u": np.float32([1, 2])}
    for last in (7, 8):
        data = np.float32([7] * 999 + [last])
        expected = data.copy()
        expected[[3, 900]] = feeds["u"]
        expect("y = ScatterND(x, i, u)", feeds, {"x": data}, expected)


@each_type
@pytest.mark.parametrize("shape", [(70, 90), (9001, 3, 5)])
def test_triangles(shape, dtype):
    feeds = {"x": numbers(dtype, *shape)}
    for k, (upper, cut) in itertools.product([-99, -1, 2], enumerate([np.tril, np.triu])):
        nodes = f"y = Trilu <upper = {upper}> (x, k)"
        expect(nodes, feeds, {"k": np.int64(k)}, cut(feeds["x"], k))


@pytest.mark.parametrize("k", [-9, -2, 0, 3, 9])
def test_eye_like(k):
    feeds = {"x": numbers(np.int16, 4, 6)}
    expect(f"y = EyeLike <k = {k}, dtype = 10> (x)", feeds, {}, np.eye(4, 6, k))


@each_isa
@pytest.mark.parametrize("width", [15, 16, 17, 35])
def test_col2im_adds_every_tap_once(width, isa):
    x = numbers(np.float32, 2, 3, 9, 5, width)
    padded = np.zeros((2, 3, 7, width + 2), np.float32)
    for tap in range(9):
        padded[..., tap // 3 :, tap % 3 :][..., :5, :width] += x[:, :, tap]
    feeds, constants = {"x": x.reshape(2, 27, -1)}, {"size": [5, width], "block": [3, 3]}
    nodes = "y = Col2Im <pads = [1, 1, 1, 1]> (x, size, block)"
    expect(nodes, feeds, constants, padded[..., 1:-1, 1:-1], isa)
