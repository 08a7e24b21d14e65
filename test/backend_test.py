"""ONNX's own backend cases, at ONNX's own tolerances."""

import pytest

from harness import ISAS, UNSUPPORTED, refused_backend_cases


@pytest.mark.parametrize(
    "flags", [["--no-optimize"], *(["-p", f"cpu:isa={isa}"] for isa in ISAS)], ids=" ".join
)
def test_every_case_passes_unless_listed_as_unsupported(flags):
    refused, _ = refused_backend_cases(*flags)
    assert sorted(refused - UNSUPPORTED) == [], "these should pass"
    if "--no-optimize" not in flags:
        assert sorted(UNSUPPORTED - refused) == [], "remove these from backend_unsupported.txt"
