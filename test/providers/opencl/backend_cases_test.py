"""ONNX's backend cases on the OpenCL provider."""

from harness import UNSUPPORTED, refused_backend_cases


def test_no_backend_case_is_lost():
    refused, report = refused_backend_cases("-p", "opencl", "--cache", "")
    assert refused <= UNSUPPORTED
    assert report["ran"] >= 750
