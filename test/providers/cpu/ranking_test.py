"""TopK, Unique and NonMaxSuppression, on every instruction set."""

import numpy as np
import pytest

from harness import ISAS, build, check, noise, session


def orders(dtype, shape):
    """Random data, data with many ties or NaNs, and data that is constant or sorted."""
    x = noise(*shape)
    yield (x * 1000).astype(np.int64).astype(dtype)
    yield np.round(x).astype(np.int64).astype(dtype)
    yield np.zeros(shape, dtype)
    yield np.arange(x.size).reshape(shape).astype(dtype)
    if np.dtype(dtype).kind == "f":
        for share in 2.5, -1.5:
            yield np.where(x > share, np.nan, np.where(x < -2, -np.inf, np.round(x))).astype(dtype)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.uint16, np.int64, np.uint64])
def test_top_k(dtype, largest, isa):
    node = f"values, indices = TopK <axis = 1, largest = {largest}> (x, k)"
    like = {"x": np.zeros((1, 1, 1), dtype), "k": np.int64([1])}
    runner = session(build(node, like, outputs=("values", "indices"), free=True), isa=isa)
    for shape in (
        (9, 1, 1),
        (3, 8, 1),
        (70, 8, 1),
        (30, 40, 3),
        (3, 33, 2),
        (2, 100, 1),
        (1, 1001, 3),
        (1, 5003, 1),
    ):
        for x in orders(dtype, shape):
            ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
            order = np.argsort(-ranks if largest else ranks, 1, kind="stable")
            for k in {min(k, shape[1]) for k in (1, 2, 5, 16, 50, 700, shape[1])}:
                values, indices = runner.run(None, {"x": x, "k": np.int64([k])})
                np.testing.assert_array_equal(indices, order[:, :k])
                np.testing.assert_array_equal(values, np.take_along_axis(x, indices, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int64, np.bool_, str])
@pytest.mark.parametrize(
    ("shape", "axis"), [((40,), 0), ((3000,), 0), ((500, 3), 0), ((2, 99, 2), 1)]
)
def test_unique(shape, axis, dtype):
    x = np.round(noise(*shape) * 200 / 10 ** len(shape) ** 1.3).astype(np.int64).astype(dtype)
    if dtype is str:
        x = np.char.multiply(x, 5)
    expected = list(np.unique(x, True, True, True, axis))
    if dtype is str:
        x, expected[0] = x.astype(object), expected[0].astype(object)
    model = build(f"y, a, b, c = Unique <axis = {axis}> (x)", {"x": x}, outputs="yabc")
    check(model, {"x": x}, expected)


def suppress(boxes, scores, most, overlap, least):
    chosen = []
    for index in np.argsort(-scores, kind="stable"):
        kept = boxes[chosen]
        sides = np.minimum(kept[:, 2:], boxes[index, 2:]) - np.maximum(
            kept[:, :2], boxes[index, :2]
        )
        shared = np.maximum(sides, 0).prod(1)
        areas = (kept[:, 2:] - kept[:, :2]).prod(1) + (boxes[index, 2:] - boxes[index, :2]).prod()
        if scores[index] > least and not (shared / (areas - shared) > overlap).any():
            chosen.append(index)
    return chosen[:most]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("most", "overlap"), [(0, 0.5), (3, 0.5), (12, 0.0), (33, 0.25), (2**62, 0.5)]
)
def test_non_max_suppression(most, overlap, isa):
    corners = np.round(noise(400, 2) * 4)
    boxes = np.concatenate([corners, corners + np.round(np.abs(noise(400, 2, seed=1)) * 4 + 3)], 1)
    scores = np.round(noise(2, 400) * 20)
    scores[:, ::17] = np.nan
    feeds = {"boxes": boxes[None], "scores": scores[None]}
    constants = {"most": [most], "overlap": np.float32([overlap]), "least": np.float32([-25])}
    model = build("y = NonMaxSuppression(boxes, scores, most, overlap, least)", feeds, constants)
    rows = [(0, c, i) for c in (0, 1) for i in suppress(boxes, scores[c], most, overlap, -25)]
    check(model, feeds, [np.int64(rows).reshape(-1, 3)], isa=isa)
