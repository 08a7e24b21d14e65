"""The benchmark's check of outputs."""

import runpy

import numpy as np
import pytest

from harness import ROOT

compare = runpy.run_path(str(ROOT / "tools/bench/agreement.py"))["compare"]
EXPECTED = [np.float32([100, 0]), np.int64([1])]


@pytest.mark.parametrize(
    ("actual", "agrees"),
    [
        ([np.float32([100, 0.09]), np.int64([1])], True),
        ([np.float32([100, 0.11]), np.int64([1])], False),
        ([np.float32([100, np.nan]), np.int64([1])], False),
        ([np.float32([100, 0]), np.int64([2])], False),
        ([np.float32([[100, 0]]), np.int64([1])], False),
    ],
)
def test_agreement(tmp_path, actual, agrees):
    np.savez(tmp_path / "actual.npz", *actual)
    np.savez(tmp_path / "expected.npz", *EXPECTED)
    assert compare("model", tmp_path / "actual.npz", tmp_path / "expected.npz")[0] == agrees
