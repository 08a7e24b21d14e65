"""ONNX's backend cases on the OpenCL provider.

Those that spell an operator out in others are left to `tenon verify` by hand: the driver takes
longer to compile them than all the rest.
"""

from harness import BACKEND, UNSUPPORTED, refused_backend_cases


def test_no_backend_case_is_lost():
    names = {str(model.parent.relative_to(BACKEND)) for model in BACKEND.glob("*/*/model.onnx")}
    cases = sorted(name for name in names - UNSUPPORTED if "_expanded" not in name)
    refused, report = refused_backend_cases("-p", "opencl", "--cache", "", cases=cases)
    assert refused == set()
    assert report["ran"] >= 450
