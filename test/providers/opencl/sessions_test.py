"""Compiling and caching, values that stay on the device, and what can go wrong."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import tenon
from harness import (
    BUILD,
    DIGITS,
    ROOT,
    assert_close,
    build,
    command,
    noise,
    run,
    session,
    write_case,
)

WEIGHTS = {"table": noise(10, 16), "w": noise(16, 16)}
TEXT = build(
    "e = Gather(table, ids) m = MatMul(e, w) a = Add(m, e) y = Softmax(a)",
    {"ids": np.zeros((1, 1), np.int64)},
    WEIGHTS,
    free=True,
)
STEP = build("m = MatMul(x, w) y = Tanh(m)", {"x": noise(2, 16)}, WEIGHTS)


def sentences(*lengths):
    feeds = [{"ids": np.arange(length).reshape(1, -1) % 10} for length in lengths]
    return [(each, session(TEXT).run(None, each)) for each in feeds]


def compiled(folder, cache, provider="opencl"):
    """How many programs the driver has to compile for the case in this folder."""
    result = command("verify", folder, "-p", provider, "--cache", cache, "-v")
    return result.stderr.count("opencl: compiling")


def test_new_lengths_compile_nothing_and_neither_does_a_later_session(tmp_path):
    write_case(tmp_path / "case", TEXT, sentences(3, 200, 1, 17))
    cache = tmp_path / "cache"
    assert compiled(tmp_path / "case", cache) == 3
    assert compiled(tmp_path / "case", cache, "opencl:device=cpu") == 0

    for number, file in enumerate(sorted(cache.iterdir())):
        file.write_bytes([file.read_bytes()[:-9], b"", b"junk" * 99][number])
    assert compiled(tmp_path / "case", cache) == 3
    assert compiled(tmp_path / "case", cache) == 0
    assert compiled(tmp_path / "case", tmp_path / "case/model.onnx/unwritable") == 3


def test_tuning_is_done_once_and_serves_later_sessions(tmp_path):
    def tunings(provider):
        write_case(tmp_path / "case", TEXT, sentences(70))
        arguments = [tmp_path / "case", "-p", provider, "--cache", tmp_path / "cache", "-v"]
        return command("verify", *arguments).stderr.count("opencl: the tile")

    assert [tunings(p) > 1 for p in ("opencl", "opencl:tune=on", "opencl:tune=on")] == [
        False,
        True,
        False,
    ]
    assert compiled(tmp_path / "case", tmp_path / "cache") == 0


def test_concurrent_runs():
    runner = session(TEXT, providers=["opencl"])
    cases = sentences(*range(1, 90, 7)) * 10
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda case: runner.run(None, case[0]), cases)
        for (actual,), (_, (expected,)) in zip(results, cases, strict=True):
            assert_close(actual, expected)


def test_state_stays_on_the_device_and_outlives_its_session():
    runner = session(STEP, providers=["opencl"])
    expected = noise(2, 16)
    state = runner.upload("x", expected)
    for _ in range(3):
        assert state.is_on_device
        (state,) = runner.run(None, {"x": state}, keep_on_device=["y"])
        (expected,) = session(STEP).run(None, {"x": expected})
    del runner
    assert_close(state.numpy(), expected, 1e-3)
    for provider in "cpu", "opencl":
        (y,) = session(STEP, providers=[provider]).run(None, {"x": state})
        assert_close(y, np.tanh(state.numpy() @ WEIGHTS["w"]))


@pytest.mark.parametrize("keep", [[], ["y"]])
def test_a_wrong_index_is_an_error_and_the_session_still_works(keep):
    runner = session(TEXT, providers=["opencl"])
    with pytest.raises(
        tenon.Error, match="index 1099511627776 is out of range for an axis of size 10"
    ):
        runner.run(None, {"ids": [[3, 1 << 40, -10]]}, keep_on_device=keep)
    ((feeds, (expected,)),) = sentences(5)
    assert_close(runner.run(None, feeds)[0], expected)


def test_exhausted_memory_is_an_error(tmp_path):
    feeds = {"x": np.float32([1]), "n": np.array([1])}
    onnx.save(build("e = Expand(x, n) y = ReduceSum(e)", feeds), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", feeds["x"])
    for count, message in (4e8, "the device is out of memory"), (3e9, "past the limit"):
        np.save(tmp_path / "n.npy", [int(count)])
        arguments = ["model.onnx", "-i", "x=x.npy", "-i", "n=n.npy", "-p", "opencl"]
        small = os.environ | {"POCL_MEMORY_LIMIT": "1"}
        assert message in command("run", *arguments, cwd=tmp_path, env=small, status=1).stderr


@pytest.mark.parametrize(
    ("provider", "variables", "message"),
    [
        ("opencl", {"OCL_ICD_VENDORS": str(ROOT / "docs")}, "no OpenCL driver is installed"),
        ("opencl", {"POCL_DEVICES": "none"}, "find no device"),
        ("opencl", {"POCL_EXTRA_BUILD_FLAGS": "-DValue=%"}, "cannot build a kernel:\n"),
        ("opencl:device=gpu", {}, "There are:\n  platform=0,device=0: "),
        ("opencl:platform=7", {}, 'no OpenCL device matches platform "7"'),
        ("opencl:storage=fp8", {}, 'storage is fp32 or fp16, not "fp8"'),
    ],
)
def test_what_is_wrong_is_named_and_cpu_still_works(provider, variables, message):
    environment = os.environ | variables
    arguments = ["inspect", DIGITS, "--cache", ""]
    assert message in command(*arguments, "-p", provider, env=environment, status=1).stderr
    command(*arguments, env=environment)
    command("providers", env=environment)


def test_devices_are_listed_and_chosen_by_name():
    assert "device: platform=0,device=0: " in command("providers", "-p", "opencl").stdout
    assert "opencl" in command("inspect", DIGITS, "-p", "opencl:platform=portable,device=0").stdout


def test_the_benchmark_checks_and_times_a_product():
    assert "GFLOP/s, in 1.00 of" in run(BUILD / "bin/tenon-sgemm", "7x9x11").stdout
