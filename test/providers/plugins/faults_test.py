"""Providers that are broken, or built against other versions of the boundary."""

import os
import shutil

import numpy as np
import onnx
import pytest

import tenon
from harness import BUILD, DIGITS, PLAIN, build, command, noise, plugin, run, session, steps

FAULTY = plugin("faulty")
VINTAGE = plugin("vintage")
RELU = build("y = Relu(x)", {"x": noise(1)})


@pytest.mark.parametrize(
    ("providers", "message"),
    [
        (["absent"], 'no provider "absent".*found:.* cpu'),
        (["./absent.so"], "absent.so: cannot open shared object file"),
        ([str(DIGITS)], "cannot load a provider"),
        ([BUILD / "lib/libtenon.so"], "does not export TenonProviderEntry"),
        ([PLAIN, PLAIN], 'two of the providers are named "plain"'),
        ([("cpu", {"speed": 11})], 'no option "speed"; it has: isa'),
        ([("cpu", {"isa": "z80"})], 'isa "z80" is not available'),
        ([(FAULTY, {"fault": "create"})], 'provider "faulty": no chip is plugged in'),
        ([(FAULTY, {"fault": "prepare"})], r'\(Relu, opset 18\): provider "faulty": thrown while'),
        ([(FAULTY, {"fault": "nothing"})], '"faulty" prepared no function to run'),
    ],
)
def test_a_wrong_provider_leaves_the_process_usable(providers, message):
    with pytest.raises(tenon.Error, match=message):
        session(RELU, providers=providers)
    assert session(RELU, providers=[FAULTY]).run(None, {"x": np.float32([2])})[0] == 2


def test_a_missing_dependency_is_named(tmp_path):
    (tmp_path / "empty.c").touch()
    compiler = [os.environ.get("CC", "cc"), "-shared", "empty.c", "-Wl,--no-as-needed"]
    run(*compiler, "-o", "libdriver.so", cwd=tmp_path)
    run(*compiler, "-o", "needy.so", "-L.", "-ldriver", cwd=tmp_path)
    with pytest.raises(tenon.Error, match=r"needy\.so.*libdriver\.so: cannot open"):
        session(RELU, providers=[tmp_path / "needy.so"])


@pytest.mark.parametrize(
    ("fault", "message"),
    [("throw", "thrown across"), ("foreign", "unknown exception"), ("task", "thrown in a task")],
)
def test_a_kernel_that_throws_leaves_the_session_usable(fault, message):
    runner = session(RELU, providers=[(FAULTY, {"fault": fault})])
    with pytest.raises(tenon.Error, match=rf'\(Relu, opset 18\): provider "faulty": .*{message}'):
        runner.run(None, {"x": np.float32([4])})
    assert runner.run(None, {"x": np.float32([2])})[0] == 2


def test_a_kernel_that_fails_leaves_the_session_usable():
    runner = session(build("y = Neg(x)", {"x": noise(1)}), providers=[PLAIN])
    with pytest.raises(tenon.Error, match=r'\(Neg, opset 18\): provider "plain": unlucky number'):
        runner.run(None, {"x": np.float32([13])})
    assert runner.run(None, {"x": np.float32([12])})[0] == -12


@pytest.mark.parametrize("vintage", ["shorter", "longer"])
def test_structs_of_other_sizes(vintage, tmp_path, monkeypatch):
    monkeypatch.setenv("VINTAGE", vintage)
    library = shutil.copy(VINTAGE, tmp_path)  # A fresh copy is loaded anew.
    model = build("a = Abs(x) y = Neg(a)", {"x": noise(2)})
    assert [step["provider"] for step in steps(model, "-p", library)] == ["vintage"] * 2
    (y,) = session(model, providers=[library]).run(None, {"x": np.float32([-1, 2])})
    assert y.tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("vintage", "message"),
    [
        ("declining", "does not support ABI version 1"),
        ("newer", "it has ABI version 2, and this Tenon has 1"),
        ("nameless", "it has no name"),
        ("sizeless", "does not give their size"),
    ],
)
def test_a_table_that_cannot_be_used(vintage, message, tmp_path):
    onnx.save(RELU, tmp_path / "m.onnx")
    arguments = ["inspect", tmp_path / "m.onnx", "-p", VINTAGE]
    error = command(*arguments, status=1, env={"VINTAGE": vintage}).stderr
    assert f"{VINTAGE} is not a usable provider" in error
    assert message in error
