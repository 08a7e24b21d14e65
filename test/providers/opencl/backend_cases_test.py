"""ONNX's backend cases on the OpenCL provider.

Cases that expand an operator into others, or that use an operator which the provider lacks, are
left out, because the driver takes longer to compile them than all the rest. Run them with
`tenon verify`. Compiled programs stay in $TENON_CACHE, so later runs only load them.
"""

import re

import onnx
import pytest

from harness import BACKEND, ROOT, UNSUPPORTED, verify_cases

TABLE = (ROOT / "providers/opencl/kernels.def").read_text()
OPERATORS = set(re.findall(r"^KERNEL\(Onnx, (\w+),", TABLE, re.MULTILINE))


@pytest.mark.exhaustive
def test_no_backend_case_is_lost():
    names = {
        str(model.parent.relative_to(BACKEND))
        for model in BACKEND.glob("*/*/model.onnx")
        if {node.op_type for node in onnx.load(model).graph.node} <= OPERATORS
    }
    cases = sorted(name for name in names - set(UNSUPPORTED) if "_expanded" not in name)
    refused, report = verify_cases(BACKEND, cases, "-p", "opencl")
    assert refused == {}
    assert report["ran"] >= 450
