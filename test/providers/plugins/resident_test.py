"""Inputs and outputs that the caller keeps on a device."""

import numpy as np
import pytest

import tenon
from harness import DEVICE, assert_close, build, noise, session

FEEDS = {"x": noise(2, 3)}


def open_on_device(nodes, outputs=("y",)):
    model = build(nodes, FEEDS, {"flat": [-1]}, outputs, free=True)
    return session(model, providers=[DEVICE]), session(model).run(None, FEEDS)


@pytest.mark.parametrize(
    ("nodes", "input_stays", "output_stays"),
    [
        ("y = Relu(x)", True, True),
        ("f = Reshape(x, flat) y = Relu(f)", True, True),
        ("r = Relu(x) s = Shape(x) y = Reshape(r, s)", True, True),
        ("r = Relu(x) c = Cos(x) y = Add(r, c)", False, True),
        ("r = Relu(x) y = Cos(r)", True, False),
        ("y = Identity(x)", False, False),
    ],
)
def test_a_value_stays_unless_the_host_needs_it(nodes, input_stays, output_stays):
    runner, (expected,) = open_on_device(nodes)
    x = runner.upload("x", FEEDS["x"])
    (y,) = runner.run(None, {"x": x}, keep_on_device=["y"])
    assert (x.is_on_device, y.is_on_device) == (input_stays, output_stays)
    assert y.shape == list(expected.shape)
    assert_close(y.numpy(), expected)
    assert_close(runner.run(None, {"x": x})[0], expected)
    assert_close(x.numpy(), FEEDS["x"])


def test_an_output_that_the_host_also_reads_is_downloaded():
    runner, expected = open_on_device("r = Relu(x) y = Cos(r)", ["r", "y"])
    r, y = runner.run(None, FEEDS, keep_on_device=["r"])
    assert not r.is_on_device
    assert_close(r.numpy(), expected[0])
    assert_close(y, expected[1])


def test_an_empty_value():
    runner, _ = open_on_device("y = Relu(x)")
    x = runner.upload("x", np.zeros((0, 3), np.float32))
    assert runner.run(None, {"x": x}, keep_on_device=["y"])[0].numpy().shape == (0, 3)


def test_refusals():
    runner, _ = open_on_device("y = Relu(x)")
    with pytest.raises(tenon.Error, match='no input "z"'):
        runner.upload("z", FEEDS["x"])
    with pytest.raises(tenon.Error, match="should be float32, but is int64"):
        runner.run(None, {"x": runner.upload("x", np.zeros((2, 3), np.int64))})
    with pytest.raises(ValueError, match="keep_on_device"):
        runner.run(None, FEEDS, keep_on_device=["z"])
