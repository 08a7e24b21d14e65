"""Unmodified libraries from PyPI, on Tenon and ONNX Runtime. Run by `tools/dev test-clients`."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenon

OPTIMUM = ["features", "causal", "seq2seq", "speech"]
PROGRAMS = [
    *("magika", "rapidocr", "silero_vad", "fastembed", "piper"),
    *(f"optimum_{task}-{variant}" for task in OPTIMUM for variant in ("plain", "bound")),
    *("sentence_transformers", "onnx_asr", "nudenet", "insightface", "spawned_worker"),
    *("sherpa_onnx", "genai", "embroider", "extensions"),
]
# sherpa-onnx links its own copy of the library, so only preloading can replace that.
CAPI = Path(tenon.__file__).parent / "stand_in/onnxruntime/capi"
PRELOAD = {"LD_LIBRARY_PATH": str(CAPI), "LD_PRELOAD": "libonnxruntime.so"}


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_results_are_onnx_runtimes(program, tmp_path):
    def results(*launcher, **variables):
        words = [sys.executable, *launcher, Path(__file__).parent / "programs.py", program, "out"]
        quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        subprocess.run(words, check=True, cwd=tmp_path, env=quiet | variables)
        return pickle.loads((tmp_path / "out").read_bytes())

    peer, expected, expected_numbers = results()
    own, actual, numbers = results(**PRELOAD) if "sherpa" in program else results("-m", "tenon")
    assert (peer, own) == ({"onnxruntime"}, {"tenon"})
    assert expected
    assert actual == expected
    np.testing.assert_allclose(
        numbers, expected_numbers, rtol=0, atol=1e-3 * abs(expected_numbers).max()
    )
