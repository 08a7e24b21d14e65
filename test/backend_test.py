"""ONNX's own backend cases, at ONNX's own tolerances."""

import pytest

from harness import BACKEND, ISAS, UNSUPPORTED, refused_backend_cases


@pytest.fixture(
    params=[["--no-optimize"], *(["-p", f"cpu:isa={isa}"] for isa in ISAS)], ids=" ".join
)
def flags(request):
    return request.param


@pytest.mark.large
def test_the_whole_networks_pass(flags):
    refused, _ = refused_backend_cases(*flags, cases=["real"])
    assert refused == set()


def test_every_other_case_passes_unless_listed_as_unsupported(flags):
    folders = {folder.name for folder in BACKEND.iterdir()} - {"real"}
    refused, _ = refused_backend_cases(*flags, cases=folders)
    assert sorted(refused - UNSUPPORTED) == [], "these should pass"
    if "--no-optimize" not in flags:
        assert sorted(UNSUPPORTED - refused) == [], "remove these from backend_unsupported.txt"
