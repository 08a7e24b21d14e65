"""The BLAS provider. The conformance kit covers its shapes."""

import json
import os
import sys

import numpy as np
import pytest

from harness import BUILD, ROOT, build, check, command, run, steps


def test_it_passes_the_kit(tmp_path):
    report = json.loads(command("verify", "-p", "blas", "--json", "-o", tmp_path).stdout)
    assert report["ran"] == report["passed"] > 100


@pytest.mark.parametrize(
    "nodes", ["y = MatMul(a, b)", "y = Gemm <alpha = 0.5, beta = 2.0> (a, b, c)"]
)
def test_doubles_keep_their_precision(nodes):
    random = np.random.default_rng(0)
    feeds = {"a": random.random((130, 70)), "b": random.random((70, 90)), "c": random.random(90)}
    model = build(nodes, feeds)
    assert steps(model, "-p", "blas")[0]["provider"] == "blas"
    check(model, feeds, tolerance=1e-14, providers=["blas"])


def test_the_library_is_named():
    assert "OpenBLAS" in command("providers", "-p", "blas").stdout


COUNT_THREADS = """
import ctypes, harness, numpy as np, os, time

def ticks():
    stats = [open(f"/proc/self/task/{task}/stat").read() for task in os.listdir("/proc/self/task")]
    return sorted(int(stat.rpartition(")")[2].split()[11]) for stat in stats)

x = np.ones((1024, 1024), np.float32)
runner = harness.session(harness.build("y = MatMul(x, x)", {"x": x}), providers=["blas"], threads=1)
count = ctypes.CDLL("libopenblas.so.0").openblas_get_num_threads
before = count()
while time.thread_time() < 2:
    runner.run(None, {"x": x})
assert count() == before
print(*ticks())
"""


def test_one_thread_means_one_and_others_keep_their_setting():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    result = run(sys.executable, "-c", COUNT_THREADS, cwd=ROOT / "test", env=environment)
    *others, busiest = map(int, result.stdout.split())
    assert sum(others) < busiest / 4


def test_an_option_chooses_the_library(tmp_path):
    tools = BUILD / "share/tenon/built_with.cmake"
    configure = ["cmake", "-S", ROOT, "-B", tmp_path, "-C", tools, "-DTENON_BUILD_CLI=OFF"]
    assert "libopenblas" in run(*configure, "-DTENON_BLAS=").stdout
    assert "libcblas" in run(*configure, "-DTENON_BLAS=reference").stdout
    assert "not atlas" in run(*configure, "-DTENON_BLAS=atlas", status=1).stderr

    # Something by MKL's names is preferred to all.
    mkl = tmp_path / "mkl"
    mkl.mkdir()
    (mkl / "mkl.h").touch()
    (mkl / "libmkl_rt.so").symlink_to(f"{sys.prefix}/lib/libopenblas.so")
    assert "libmkl_rt" in run(*configure, "-DTENON_BLAS=", f"-DTENON_BLAS_ROOT={mkl}").stdout
