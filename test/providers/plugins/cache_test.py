"""What the cache of compiled code tells apart, and how much it keeps."""

import hashlib
import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import build, command, noise, plugin


def product(weights):
    return build("y = MatMul(x, w)", {"x": noise(1, len(weights))}, {"w": weights})


def sparse_product(value, position):
    """Its weights would take 64 MB if they were dense."""
    model = build("y = MatMul(x, w)", {"x": noise(1, 4096)})
    values = numpy_helper.from_array(np.float32([value]), "w")
    positions = numpy_helper.from_array(np.int64([position]))
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, positions, [4096, 4096])
    )
    return model


@pytest.fixture
def load(tmp_path):
    """Loads a model with a cache in `tmp_path`, and returns the log."""

    def load(model, megabytes="10", status=0):
        onnx.save(model, tmp_path / "model.onnx")
        arguments = ["model.onnx", "-p", plugin("caching"), "--cache", ".", "-v"]
        variables = os.environ | {"TENON_CACHE_MEGABYTES": megabytes}
        return command("inspect", *arguments, cwd=tmp_path, env=variables, status=status).stderr

    return load


def test_weights_are_told_apart_by_sha_256(load, tmp_path):
    weights = noise(8, 8)
    load(product(weights))
    (file,) = tmp_path.glob("*.compiled")
    # The key's line for the weights is a hash of the hashes of all the constants.
    own = hashlib.sha256(weights).hexdigest().encode()
    assert hashlib.sha256(own).hexdigest().encode() in file.read_bytes()


def test_sparse_weights_are_told_apart_by_their_values_and_positions(load):
    entries = [(1, 5), (2, 5), (1, 6)]
    compiles = ["compiling" in load(sparse_product(*entry)) for entry in entries * 2]
    assert compiles == [True] * 3 + [False] * 3


def test_what_was_used_longest_ago_makes_room_and_other_files_stay(load, tmp_path):
    bystander = tmp_path / ("0" * 64)
    bystander.write_bytes(bytes(2 << 20))
    # A megabyte holds two of them.
    order = [0, 1, 0, 2, 0, 1]
    compiles = ["compiling" in load(product(noise(2, 2, seed=seed)), "1") for seed in order]
    assert compiles == [True, True, False, True, False, True]
    assert len(list(tmp_path.glob("*.compiled"))) == 2
    assert bystander.exists()


def test_code_past_the_limit_is_not_kept(load, tmp_path):
    assert "past TENON_CACHE_MEGABYTES" in load(product(noise(2, 2)), "0")
    assert not list(tmp_path.glob("*.compiled"))


def test_a_limit_that_is_no_number_is_refused(load):
    assert 'is a whole number, not "1G"' in load(product(noise(2, 2)), "1G", status=1)
