"""Unmodified libraries from PyPI, on Tenon and ONNX Runtime. Run by `tools/dev test-clients`."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("library", ["magika", "rapidocr", "silero_vad", "fastembed", "piper"])
def test_the_results_are_onnx_runtimes(library, tmp_path):
    def results(*launcher):
        words = [sys.executable, *launcher, Path(__file__).parent / "programs.py", library, "out"]
        quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        subprocess.run(words, check=True, cwd=tmp_path, env=quiet)
        return pickle.loads((tmp_path / "out").read_bytes())

    peer, expected, expected_numbers = results()
    own, actual, numbers = results("-m", "tenon")
    assert (peer, own) == ("onnxruntime", "tenon")
    assert expected
    assert actual == expected
    np.testing.assert_allclose(
        numbers, expected_numbers, rtol=0, atol=1e-3 * abs(expected_numbers).max()
    )
