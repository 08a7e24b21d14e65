"""The OpenCL provider in the conformance kit. Each new kernel takes the driver about a second."""

import json
import re
import shutil

import pytest

from harness import BUILD, ROOT, command, run

TABLE = (ROOT / "providers/opencl/kernels.def").read_text()
OPERATORS = set(re.findall(r"^KERNEL\(\w+, (\w+),", TABLE, re.MULTILINE))
# The provider declines some filters of Resize, so that gets a second chance.
FIRST_CASES = (
    "*_float32_0",
    "And_bool_0",
    "Not_bool_0",
    "Or_bool_0",
    "Xor_bool_0",
    "Resize_float32_1",
)
ONE_FOR_EACH = [word for name in FIRST_CASES for word in ("--only", name)]


@pytest.mark.parametrize(
    "only", [ONE_FOR_EACH, pytest.param([], marks=pytest.mark.exhaustive)], ids=["few", "all"]
)
def test_the_kit_runs_every_operator_here(only, tmp_path):
    report = command("verify", "-p", "opencl", "--cases", 2, *only, "--json", "-o", tmp_path).stdout
    passed = [case["case"] for case in json.loads(report)["cases"] if case["status"] == "passed"]
    assert {name.split("_")[0].removeprefix("tenon.") for name in passed} >= OPERATORS


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
def test_the_kit_finds_no_race_or_stray_access_in_the_gpu_kernels(tmp_path):
    verify = [BUILD / "bin/tenon", "verify", "-p", "opencl:tiles=gpu", "-o", tmp_path]
    verify += ["--cases", 2, "--elements", 300]
    result = run("oclgrind", "--data-races", "--uniform-writes", "--check-api", *verify)
    assert "Kernel:" not in result.stderr
    assert "OpenCL runtime error" not in result.stderr
