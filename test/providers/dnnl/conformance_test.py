"""The oneDNN provider in the conformance kit and in ONNX's backend cases."""

import json
import os
import re

import pytest

from harness import (
    BACKEND,
    NEWEST_ONNX,
    ROOT,
    command,
    newest_backend_cases,
    unlisted,
    verify_cases,
)


def verify(*arguments, **environment):
    return json.loads(command("verify", *arguments, "--json", env=os.environ | environment).stdout)


@pytest.mark.parametrize("count", [6, pytest.param(30, marks=pytest.mark.exhaustive)])
def test_the_kit_runs_every_operator_here(count, tmp_path):
    cases = verify("-p", "dnnl", "--cases", count, "-o", tmp_path)["cases"]
    passed = {case["case"].split("_")[0] for case in cases if case["status"] == "passed"}
    prefixes = {"Onnx": "", "Tenon": "tenon.", "Quantized": "tenon.quantized."}
    table = re.findall(
        r"^KERNEL\((\w+), (\w+),", (ROOT / "providers/dnnl/kernels.def").read_text(), re.MULTILINE
    )
    # A processor without either 16-bit float leaves nothing to cast between.
    lacked = set(re.findall(r"the device does not compute in (b?float16)", json.dumps(cases)))
    if len(lacked) == 1:  # The few Casts above may all have had that type.
        casts = verify("-p", "dnnl", "--only", "Cast_*", "-o", tmp_path)["cases"]
        passed |= {"Cast" for case in casts if case["status"] == "passed"}
    missing = {"Cast"} if lacked == {"float16", "bfloat16"} else set()
    assert {prefixes[domain] + op for domain, op in table} - passed == missing


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("provider", "isa"), [("dnnl:memory=engine,shapes=1", "DEFAULT"), ("dnnl", "AVX2")]
)
def test_the_kit_in_other_settings(provider, isa, tmp_path):
    arguments = ["-p", provider, "--cases", 6, "--seed", 1, "--threads", 3, "-o", tmp_path]
    assert verify(*arguments, ONEDNN_MAX_CPU_ISA=isa)["ran"] > 300


@pytest.mark.exhaustive
def test_no_backend_case_is_lost():
    assert unlisted(verify_cases(BACKEND, [""], "-p", "dnnl")[0]) == {}
    assert verify_cases(BACKEND, [""], "-p", "dnnl", "--no-fallback")[1]["passed"] >= 500


@pytest.mark.skipif(not NEWEST_ONNX.exists(), reason="run tools/dev test")
def test_no_case_of_the_newest_onnx_is_lost():
    """oneDNN's Gelu and LogSoftmax have a small absolute error, which some cases of results near
    zero do not allow."""
    cases = [case.removeprefix("1.24/") for case in unlisted(newest_backend_cases("-p", "dnnl"))]
    assert all(re.search("geglu|small_log_probability|small_loss", case) for case in cases), cases
    if cases:
        assert verify_cases(NEWEST_ONNX, cases, "-p", "dnnl", tolerance=(1e-3, 1e-5))[0] == {}
