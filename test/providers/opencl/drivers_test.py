"""Drivers that are worse than PoCL, but within the specification. poor_driver.cc plays them."""

import os

import numpy as np
import onnx
import pytest

from harness import BUILD, build, command, noise

DRIVER = BUILD / "test/plugins/libpoor_driver.so"


@pytest.fixture
def run_with(tmp_path):
    """Runs nodes on one input, and returns their output, or the error if `status` is not 0."""

    def run_with(flaw, nodes, x, status=0):
        onnx.save(build(nodes, {"x": x}), tmp_path / "model.onnx")
        np.save(tmp_path / "x.npy", x)
        arguments = ["model.onnx", "-i", "x=x.npy", "-o", ".", "-p", "opencl", "--no-fallback"]
        variables = os.environ | {"LD_PRELOAD": str(DRIVER), "POOR_DRIVER": flaw}
        if flaw == "rough arithmetic":
            arguments += ["--cache", ""]  # The driver changes the source that the cache goes by.
        result = command("run", *arguments, cwd=tmp_path, env=variables, status=status)
        return result.stderr if status else np.load(tmp_path / "output_0.npy")

    return run_with


@pytest.mark.parametrize("flaw", ["none", "rough arithmetic"])
def test_quotients_and_roots_are_correctly_rounded_and_tanh_does_not_overflow(run_with, flaw):
    x = np.float32([*range(1, 2000), *np.abs(noise(2000))])
    nodes = """s = Mul(x, x) q = Div(s, x) r = Sqrt(s) t = Tanh(x)
        y = Concat <axis = 0> (q, r, t)"""
    quotients, roots, tangents = run_with(flaw, nodes, x).reshape(3, -1)
    np.testing.assert_array_equal(quotients, x * x / x)
    np.testing.assert_array_equal(roots, np.sqrt(x * x))
    np.testing.assert_allclose(tangents, np.tanh(x), atol=1e-6)


@pytest.mark.parametrize("flaw", ["failing upload", "failing kernel", "failing download"])
def test_a_command_that_fails_on_the_device_fails_the_run(run_with, flaw):
    assert "out of resources or has failed" in run_with(flaw, "y = Neg(x)", noise(4), status=1)


@pytest.mark.parametrize("flaw", ["silent gpu", "unavailable gpu", "busy gpu"])
def test_a_device_that_cannot_be_used_does_not_hide_the_others(run_with, flaw):
    np.testing.assert_array_equal(run_with(flaw, "y = Neg(x)", noise(4)), -noise(4))


def test_such_a_device_is_listed_with_the_reason():
    variables = os.environ | {"LD_PRELOAD": str(DRIVER), "POOR_DRIVER": "unavailable gpu"}
    listing = command("providers", "-p", "opencl", env=variables).stdout
    assert "platform=0,device=0 is unusable: it is not available" in listing
    assert "platform=0,device=1: " in listing
