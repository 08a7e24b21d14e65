"""ONNX's backend cases on the OpenCL provider."""

from harness import UNSUPPORTED, refused_backend_cases


def test_no_backend_case_is_lost():
    refused, _ = refused_backend_cases("-p", "opencl", "--cache", "")
    assert refused <= UNSUPPORTED


def test_most_need_no_fallback():
    _, report = refused_backend_cases("-p", "opencl", "--cache", "", "--no-fallback")
    assert report["passed"] >= 600
